"""The Label page's loop, for scripts. See docs/labelling.md."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

from fewshift.api.inputs import DatasetLike, classifier_spec, image_paths, read_supports
from fewshift.api.keywords import ClassifierOptions, PathLike, PathsLike, listed, operation
from fewshift.data.dataset import Skipped
from fewshift.data.folders import has_class_folders, read_folders
from fewshift.data.images import walk_images
from fewshift.data.names import clean_name
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError, explaining
from fewshift.jobs import QUIET, JobContext
from fewshift.labelling.estimate import Estimate
from fewshift.labelling.loop import Fit, answer_question, next_question, refit
from fewshift.labelling.oddities import Suspect
from fewshift.labelling.review import (
    Label,
    Review,
    answer_photos,
    confirmed,
    with_classes,
    with_photos,
)
from fewshift.results.predictions import Predictions


class Labeller:
    @operation()
    def __init__(
        self,
        paths: PathsLike,
        classes: Iterable[str] | None = None,
        *,
        support: DatasetLike | Mapping[str, PathsLike] | None = None,
        unlabelled: PathsLike = (),
        strictness: float = 0.5,
        context: JobContext = QUIET,
        **options: Unpack[ClassifierOptions],
    ) -> None:
        """Label a folder by answering the questions that teach the most.

        It needs no examples, and no class names. Photos in class folders count as answered.
        `next` gives a question and `answer` takes its answer. `predictions` labels the rest, and
        `estimate` says how well.

        Parameters
        ----------
        $paths
        classes : iterable of str, optional
            The names of classes. Answers can add more.
        $support
        $unlabelled
        $strictness
        $context
        $keywords

        Examples
        --------
        >>> labeller = fewshift.Labeller("inbox", classes=["cat", "dog"])
        >>> labeller.answer(labeller.next(), "cat")
        >>> labeller.predictions().rows
        """
        from fewshift.models.model import load_model

        if isinstance(classes, str):
            raise FewshiftError(f"classes is a list of names, such as [{classes!r}], not one text.")
        if not 0 <= strictness <= 1:
            raise FewshiftError(f"strictness must be from 0 to 1, not {strictness}.")
        given, names = listed(paths), [*map(_class_name, () if classes is None else classes)]
        review = with_photos(Review(), map(str, given), image_paths(given))
        supports, self._skipped = ({}, ()) if support is None else read_supports(support, context)
        self._spellings = {clean_name(name): name for name in (*names, *supports)}
        episode = with_classes(Episode(supports), map(self._spelled, names))
        for name, photos in _class_folders(given, names, context).items():
            review, episode = answer_photos(review, episode, photos, self._spelled(name))
        self._review, self._episode = review, episode
        self._by_place = {os.path.abspath(path): path for path in review.photos}  # noqa: PTH100
        extra = listed(unlabelled or ())
        self._unlabelled = image_paths(extra) if extra else []
        self._model = load_model(classifier_spec(options), context)
        self._strictness, self._context = strictness, context
        self._last, self._is_fitted = Fit(), False

    __doc__ = __init__.__doc__

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that were given, and then those that answers have added."""
        return tuple(self._episode.supports)

    @property
    def answers(self) -> dict[str, Label]:
        """By path."""
        return confirmed(self._review, self._episode)

    def next(self) -> str | None:
        """The photo most worth answering, or None when every readable photo is answered."""
        return next_question(self._fit(), self._review, self._episode)

    def answer(self, path: PathLike, label: Label) -> None:
        """Give a photo a class, a new class, or None for "none of these"."""
        photo, label = self._listed(path), self._spelled_label(label)
        # An older fit's guess says nothing of the classifier as it is now.
        fit = self._last if self._is_fitted else Fit()
        self._review, self._episode = answer_question(
            fit, self._review, self._episode, photo, label
        )
        self._is_fitted = False

    def confirm(self, paths: Iterable[PathLike], label: Label) -> None:
        """Give many photos the same answer."""
        photos, label = [*map(self._listed, listed(paths))], self._spelled_label(label)
        self._review, self._episode = answer_photos(self._review, self._episode, photos, label)
        self._is_fitted = False

    def predictions(self) -> Predictions:
        """As from `predict`, for every photo not yet answered."""
        guesses, answers = self._fit().guesses, self.answers
        paths = [path for path in self._review.photos if path not in answers and path in guesses]
        return Predictions(
            guesses.classes,
            tuple(guesses[path] for path in paths),
            guesses.probabilities[self._review.photos.rows_of(paths)],
            (*self._skipped, *(Skipped(*item) for item in guesses.unreadable.items())),
        )

    def estimate(self) -> Estimate | None:
        """The `predictions`' ``accuracy`` and its ``interval``, in percent, if there are any."""
        return self._fit().estimate

    def new_class(self) -> tuple[str, ...]:
        """A group of photos that fits no class, if there is one."""
        return self._fit().new_class

    def suspects(self) -> tuple[Suspect, ...]:
        """Answers that look wrong, each with ``path``, ``label`` and the ``likelier`` class."""
        return self._fit().suspects

    def _fit(self) -> Fit:
        if not self._is_fitted:
            state = self._model, self._review, self._episode, self._strictness
            with explaining():
                self._last = refit(*state, self._context, self._last, self._unlabelled)
            self._is_fitted = True
        return self._last

    def _listed(self, path: PathLike) -> str:
        place = os.path.abspath(str(path))  # noqa: PTH100 (settles ".." and follows no link)
        if place not in self._by_place:
            raise FewshiftError(f"{path} is not among the photos. Answer one that next() gives.")
        return str(path) if str(path) in self._review.photos else self._by_place[place]

    def _spelled(self, name: str) -> str:
        """Names that differ only in spacing or encoding are one class, spelled as it first was."""
        return self._spellings.setdefault(clean_name(name), name)

    def _spelled_label(self, label: Label) -> Label:
        return None if label is None else self._spelled(_class_name(label))


def _class_name(name: object) -> str:
    if not isinstance(name, str) or not clean_name(name):
        raise FewshiftError(f"{name!r} is not a class name. Give some text.")
    return str(name)


def _class_folders(
    given: Iterable[PathLike], names: Iterable[str], context: JobContext
) -> dict[str, list[str]]:
    """A lone subfolder is a class only if it has the name of one. File names are never read."""
    photos: dict[str, list[str]] = {}
    named = set(map(clean_name, names))
    for folder in (path for path in given if Path(path).is_dir()):
        tree = list(walk_images(str(folder), context))
        found = read_folders(tree)
        are_classes = has_class_folders(found, tree)
        for entry in found.entries:
            if are_classes or entry.label in named:
                photos.setdefault(entry.label, []).append(entry.path)
    return photos
