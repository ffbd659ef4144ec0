"""A person's answers about a folder of photos. Each change returns a new review."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.paths import Chosen, PathList

Label = str | None
"""A class, or None for "none of these"."""

_MOST_TAUGHT = 6000
"""Refitting holds every example in memory, so beyond this the largest classes are thinned."""


class Forecast(NamedTuple):
    """What was guessed for a photo just before its answer."""

    label: Label
    confidence: float
    overall: float
    """The mean confidence of all the unanswered photos at the time."""
    met_new_class: bool = False
    """Whether the answer was a class that had not been named before."""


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
    is_audit_stale: bool = False
    """Whether photos have been added since the sample was drawn."""
    forecasts: Mapping[str, Forecast] = field(default_factory=dict)
    """For the photos that were answered one at a time, oldest first."""
    rechecked: tuple[str, ...] = ()
    """Photos that were answered a second time, and so are not doubted again."""
    batch: tuple[str, ...] = ()
    """The files that last turned up in the `sources`."""


def with_photos(review: Review, sources: Iterable[str], photos: Iterable[str]) -> Review:
    listed = PathList(dict.fromkeys((*review.photos, *photos)))
    has_grown = len(listed) > len(review.photos)
    return replace(
        review,
        sources=tuple(dict.fromkeys((*review.sources, *sources))),
        photos=listed,
        is_audit_stale=bool(review.audit) and (review.is_audit_stale or has_grown),
    )


def with_batch(review: Review, photos: Iterable[str]) -> Review:
    """Add files that have turned up, and remember them in place of the last batch."""
    batch = tuple(path for path in photos if path not in review.photos)
    return replace(with_photos(review, (), batch), batch=batch) if batch else review


def with_classes(episode: Episode, names: Iterable[str]) -> Episode:
    """Classes that have a name and no example yet."""
    new = {name: () for name in names if name not in episode.supports}
    return replace(episode, supports={**episode.supports, **new}) if new else episode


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
    supports = {photo.path for held in episode.supports.values() for photo in held}
    given: dict[Label, list[str]] = {name: [] for name in episode.supports}
    for path, label in review.answers.items():
        if label in given and path in review.photos and path not in supports:
            given[label].append(path)
    most = _MOST_TAUGHT
    if sum(map(len, given.values())) > _MOST_TAUGHT:
        most = max(1, _MOST_TAUGHT // len(given))

    def examples(name: str) -> Iterable[Photo]:
        paths = given[name]
        if len(paths) > most:  # Those that were asked about teach the most.
            paths = sorted(paths, key=review.forecasts.__contains__)[-most:]
        return (Photo(path, name) for path in paths)

    taught = {name: (*held, *examples(name)) for name, held in episode.supports.items()}
    return replace(episode, supports=taught)


def review_queue(review: Review, episode: Episode, guesses: Guesses) -> Chosen:
    """The unconfirmed photos: the least certain first, and the postponed last."""
    answers = confirmed(review, episode)
    later = [path for path in review.postponed if path in guesses and path not in answers]
    sooner = guesses.ranked.without([*answers, *later])
    return Chosen(sooner.paths, np.concatenate([sooner.rows, sooner.paths.rows_of(later)]))


def answer_photos(
    review: Review, episode: Episode, paths: Iterable[str], label: Label
) -> tuple[Review, Episode]:
    """Give any number of photos one answer, making its class if that is new."""
    given = dict.fromkeys(paths, label)
    answers = dict(review.answers)
    for path in given.keys() & answers.keys():
        del answers[path]
    answers.update(given)
    supports = {
        name: held if name == label else tuple(p for p in held if p.path not in given)
        for name, held in episode.supports.items()
    }
    episode = with_classes(replace(episode, supports=supports), () if label is None else [label])
    return replace(review, answers=answers), episode


def postpone(review: Review, path: str) -> Review:
    return replace(review, postponed=(*(p for p in review.postponed if p != path), path))


def rename_label(review: Review, old: str, new: str) -> Review:
    def renamed(labels: Mapping[str, Label]) -> dict[str, Label]:
        return {path: new if label == old else label for path, label in labels.items()}

    forecasts = {
        path: forecast._replace(label=new) if forecast.label == old else forecast
        for path, forecast in review.forecasts.items()
    }
    return replace(
        review, answers=renamed(review.answers), audit=renamed(review.audit), forecasts=forecasts
    )
