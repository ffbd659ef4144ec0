"""Edits of an episode. Each returns a new episode, which is what makes them easy to undo."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count

from fewshift.data.dataset import Photo
from fewshift.data.names import clean_name
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError

Place = str | None
"""The supports of the class with this name, or the queries for None."""


def photos_at(episode: Episode, place: Place) -> tuple[Photo, ...]:
    return episode.queries if place is None else episode.supports.get(place, ())


def all_photos(episode: Episode) -> list[Photo]:
    return [photo for place in (*episode.supports, None) for photo in photos_at(episode, place)]


def add_photos(episode: Episode, photos: Iterable[Photo], place: Place) -> Episode:
    """Add those that are not there yet, making the class if it is new.

    A photo supports one class at most, so it leaves any other.
    """
    present = {photo.path for photo in photos_at(episode, place)}
    added = {photo.path: photo for photo in photos if photo.path not in present}
    if place is None:
        return replace(episode, queries=(*episode.queries, *added.values()))
    supports = {
        name: tuple(photo for photo in held if photo.path not in added)
        for name, held in episode.supports.items()
    }
    labelled = (replace(photo, label=place) for photo in added.values())
    return replace(episode, supports=supports | {place: (*supports.get(place, ()), *labelled)})


def remove_photos(episode: Episode, photos: Iterable[Photo], place: Place) -> Episode:
    paths = {photo.path for photo in photos}
    kept = tuple(photo for photo in photos_at(episode, place) if photo.path not in paths)
    if place is None:
        return replace(episode, queries=kept)
    if place not in episode.supports:
        return episode
    return replace(episode, supports={**episode.supports, place: kept})


def move_photos(episode: Episode, photos: Iterable[Photo], place: Place) -> Episode:
    """Put photos in one place, and take them from every other."""
    moved = tuple(photos)
    for other in (*episode.supports, None):
        if other != place:
            episode = remove_photos(episode, moved, other)
    return add_photos(episode, moved, place)


def unused_name(episode: Episode, name: str = "") -> str:
    name = clean_name(name) or "New class"
    numbered = (f"{name} {number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in numbered if candidate not in episode.supports)


def new_class(episode: Episode, name: str = "", photos: Iterable[Photo] = ()) -> Episode:
    """Add a class, numbering its name if that is taken."""
    return move_photos(episode, photos, unused_name(episode, name))


def remove_class(episode: Episode, name: str) -> Episode:
    return replace(episode, supports={n: held for n, held in episode.supports.items() if n != name})


def rename_class(episode: Episode, old: str, new: str) -> Episode:
    """Queries of the class follow it, so they stay right or wrong."""
    new = clean_name(new)
    if not new:
        raise FewshiftError("A class needs a name.")
    if new != old and new in episode.supports:
        raise FewshiftError(
            f"There is already a class named {new}. Choose another name, or drag the photos there."
        )

    def relabelled(photos: tuple[Photo, ...]) -> tuple[Photo, ...]:
        return tuple(replace(p, label=new) if p.label == old else p for p in photos)

    return Episode(
        {new if name == old else name: relabelled(held) for name, held in episode.supports.items()},
        relabelled(episode.queries),
    )


def set_attributes(episode: Episode, attributes: Mapping[str, str]) -> Episode:
    """``attributes`` are by path. Other photos keep theirs."""

    def tagged(photos: tuple[Photo, ...]) -> tuple[Photo, ...]:
        return tuple(replace(p, attribute=attributes.get(p.path, p.attribute)) for p in photos)

    supports = {name: tagged(held) for name, held in episode.supports.items()}
    return Episode(supports, tagged(episode.queries))
