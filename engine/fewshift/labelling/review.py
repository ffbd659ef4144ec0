"""A person's answers about a folder of photos. Each change returns a new review."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fewshift.data.dataset import Photo
from fewshift.episodes import edits
from fewshift.episodes.episode import Episode
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.paths import Chosen, PathList

Label = str | None
"""A class, or None for "none of these"."""


@dataclass(frozen=True)
class Review:
    sources: tuple[str, ...] = ()
    """The folders and files that were given."""
    photos: PathList = field(default_factory=PathList)
    answers: Mapping[str, Label] = field(default_factory=dict)
    """By path, oldest first. Those of replaced pictures wait here, and are not in `photos`."""
    postponed: tuple[str, ...] = ()
    audit: Mapping[str, Label] = field(default_factory=dict)
    """A random sample in the order drawn, with each photo's prediction at that moment."""
    audit_population: int = 0


def with_photos(review: Review, sources: Iterable[str], photos: Iterable[str]) -> Review:
    return replace(
        review,
        sources=tuple(dict.fromkeys((*review.sources, *sources))),
        photos=PathList(dict.fromkeys((*review.photos, *photos))),
    )


def confirmed(review: Review, episode: Episode) -> dict[str, Label]:
    """The listed photos' answers. A support has its class, wherever it has been moved since."""
    answers = {path: label for path, label in review.answers.items() if path in review.photos}
    supports = {
        photo.path: name
        for name, held in episode.supports.items()
        for photo in held
        if photo.path in review.photos
    }
    return answers | supports


def rejected(review: Review, episode: Episode) -> list[str]:
    """The photos that were answered "none of these"."""
    return [path for path, label in confirmed(review, episode).items() if label is None]


def taught_episode(review: Review, episode: Episode) -> Episode:
    """The supports, and with them every photo that has been given one of their classes."""
    answers = confirmed(review, episode)
    for name in episode.supports:
        photos = [Photo(path) for path, label in answers.items() if label == name]
        episode = edits.add_photos(episode, photos, name)
    return episode


def review_queue(review: Review, episode: Episode, guesses: Guesses) -> Chosen:
    """The unconfirmed photos: the least certain first, and the postponed last."""
    answers = confirmed(review, episode)
    later = [path for path in review.postponed if path in guesses and path not in answers]
    sooner = guesses.ranked.without([*answers, *later])
    return Chosen(sooner.paths, np.concatenate([sooner.rows, sooner.paths.rows_of(later)]))


def answer_photo(
    review: Review,
    episode: Episode,
    path: str,
    label: Label,
    predicted: Label,
    copies: Iterable[str] = (),
) -> tuple[Review, Episode]:
    """An answer that differs from the prediction makes the photo a support of its class.

    It holds for ``copies`` too, which are other files with the same picture.
    """
    given = dict.fromkeys((*copies, path), label)
    earlier = {other: answer for other, answer in review.answers.items() if other not in given}
    for name in episode.supports.keys() - {label}:
        episode = edits.remove_photos(episode, map(Photo, given), name)
    if label is not None and label != predicted:
        episode = edits.add_photos(episode, [Photo(path)], label)
    return replace(review, answers=earlier | given), episode


def postpone(review: Review, path: str) -> Review:
    return replace(review, postponed=(*(p for p in review.postponed if p != path), path))


def rename_label(review: Review, old: str, new: str) -> Review:
    def renamed(labels: Mapping[str, Label]) -> dict[str, Label]:
        return {path: new if label == old else label for path, label in labels.items()}

    return replace(review, answers=renamed(review.answers), audit=renamed(review.audit))
