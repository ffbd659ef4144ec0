"""The labelling loop. `refit` is slow, and the rest is quick on whichever `Fit` finished last."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import QUIET, JobContext
from fewshift.labelling.estimate import Correction, Estimate, estimate_accuracy, label_confidence
from fewshift.labelling.guesser import Guesser
from fewshift.labelling.guesses import Guesses, guess_labels
from fewshift.labelling.oddities import Suspect, strange_group, suspect_labels
from fewshift.labelling.paths import Chosen, PathList
from fewshift.labelling.questions import doubts, plan_questions
from fewshift.labelling.review import (
    Forecast,
    Label,
    Review,
    answer_photos,
    confirmed,
    rejected,
    taught_episode,
)
from fewshift.labelling.survey import Survey, survey_photos

if TYPE_CHECKING:
    from fewshift.models.model import Model

_SAMPLED, _DOUBTFUL, _ANSWERED = 1000, 300, 1200
"""How many photos of each kind are surveyed in a large folder."""


@dataclass(frozen=True, eq=False)
class Fit:
    """All that one refit found. It never changes, and holds nothing of torch."""

    guesses: Guesses = field(default_factory=Guesses)
    questions: Chosen = field(default_factory=lambda: Guesses().ranked)
    """Every guessed photo: those most worth answering first, and the answered last."""
    estimate: Estimate | None = None
    new_class: tuple[str, ...] = ()
    """A group of photos that fits no class, the most typical first."""
    suspects: tuple[Suspect, ...] = ()
    """Confirmed labels that look wrong, the worst first."""
    overall: float = 0.0
    """The mean confidence of the unanswered photos."""
    survey: Survey | None = None


def refit(
    model: "Model",
    review: Review,
    episode: Episode,
    strictness: float,
    context: JobContext = QUIET,
    earlier: Fit | None = None,
    unlabelled: Sequence[str] = (),
) -> Fit:
    """Learn from every answer. ``earlier`` is this model's last fit, if its files are unchanged.

    While photos are being read, it reports `Partial` fits that have only guesses and questions.
    It learns from the ``unlabelled`` photos too, but asks nothing about them.
    """
    earlier = earlier or Fit()
    answers, taught = confirmed(review, episode), taught_episode(review, episode)
    foreign = rejected(review, episode)

    def so_far(guesses: Guesses) -> Fit:
        return Fit(guesses, guesses.ranked)

    guesses = guess_labels(
        model,
        taught,
        review.photos,
        strictness,
        context,
        earlier.guesses,
        foreign,
        so_far,
        unlabelled,
    )
    if not guesses:
        return so_far(guesses)
    # An answer whose class has been removed teaches nothing, but is not asked for again.
    unanswered = guesses.ranked.without(answers)
    labels = {photo.path: name for name, held in taught.supports.items() for photo in held}
    surveyed = _surveyed(guesses, unanswered, [*labels, *foreign])
    survey = survey_photos(model, surveyed, context.part(), earlier.survey)
    is_open = np.array([p in guesses and p not in answers for p in survey.paths], bool)
    rows = np.array([review.photos.places.get(path, 0) for path in survey.paths], np.int64)
    is_shown = np.array([bool(held) for held in taught.supports.values()], bool)
    table, chances = guesses.table[rows], guesses.probabilities[rows]
    doubt = doubts(table, chances, Correction(review, answers)(table), is_shown)
    planned = rows[plan_questions(survey, doubt, chances[:, ~is_shown].sum(1), is_open)]

    is_strange = is_open & table["is_unknown"] & (is_shown.sum() > 1)
    is_strange[survey.paths.rows_of(foreign)] = True
    rechecked = set(review.rechecked)
    return Fit(
        guesses,
        _in_order(review.photos, planned, unanswered.rows, guesses.ranked.rows),
        estimate_accuracy(guesses, unanswered, review, answers),
        strange_group(survey, is_strange),
        tuple(
            suspect
            for suspect in suspect_labels(survey, labels)
            if suspect.path in answers and suspect.path not in rechecked
        ),
        float(label_confidence(guesses.table[unanswered.rows]).mean()) if unanswered else 0.0,
        survey,
    )


class GuessAhead:
    """The guesses that `refit` will make, for a few photos at a time."""

    def __init__(self, model: "Model", review: Review, episode: Episode, strictness: float) -> None:
        self._model, self._review, self._episode = model, review, episode
        self._strictness = strictness
        self._guesser: Guesser | None = None

    def __call__(self, paths: Sequence[str], context: JobContext) -> Guesses:
        if self._guesser is None:
            review, episode = self._review, self._episode
            others = OtherPhotos(review.photos, rejected(review, episode))
            taught = taught_episode(review, episode)
            self._guesser = Guesser(self._model, taught, others, self._strictness, context.part())
        part = self._guesser.guess(paths, context.part())
        return Guesses(self._guesser.classes, PathList(part.paths), part.table)


def next_question(
    fit: Fit, review: Review, episode: Episode, only: Collection[Label] | None = None
) -> str | None:
    """The unanswered photo most worth answering, among those guessed as one of ``only``."""
    guesses, rows, paths = fit.guesses, fit.questions.rows, fit.questions.paths
    if only is not None:
        wanted = np.array([label in only for label in (*guesses.classes, None)])
        rows = rows[wanted[guesses.label_ids[rows]]]
    supports = {photo.path for held in episode.supports.values() for photo in held}
    postponed = set(review.postponed)
    sooner = (path for path in map(paths.__getitem__, rows) if path not in postponed)
    later = (p for p in review.postponed if p in guesses and (not only or guesses[p].label in only))
    for path in chain(sooner, later):
        if path not in review.answers and path not in supports and path in review.photos:
            return path
    return None


def question_queue(fit: Fit, review: Review, episode: Episode) -> Chosen:
    """Every unanswered photo, in the order that `next_question` would give them."""
    answers = confirmed(review, episode)
    later = [path for path in review.postponed if path in fit.guesses and path not in answers]
    sooner = fit.questions.without([*answers, *later])
    return Chosen(sooner.paths, np.concatenate([sooner.rows, sooner.paths.rows_of(later)]))


def answer_question(
    fit: Fit, review: Review, episode: Episode, path: str, label: Label, copies: Iterable[str] = ()
) -> tuple[Review, Episode]:
    """`answer_photos` for one photo and its ``copies``, noting what had been guessed for it."""
    guess = fit.guesses.get(path)
    if path in review.answers or (guess and guess.is_support):
        review = replace(review, rechecked=tuple(dict.fromkeys((*review.rechecked, path))))
    elif guess and fit.estimate:
        row = fit.guesses.table[fit.questions.paths.rows_of([path])]
        [confidence] = label_confidence(row).tolist()
        is_new = label is not None and label not in fit.guesses.classes
        forecast = Forecast(guess.label, round(confidence, 4), round(fit.overall, 4), is_new)
        review = replace(review, forecasts={**review.forecasts, path: forecast})
    return answer_photos(review, episode, (*copies, path), label)


def _surveyed(guesses: Guesses, unanswered: Chosen, answered: Sequence[str]) -> list[str]:
    rows = guesses.ranked.rows
    if len(rows) > _SAMPLED + _DOUBTFUL:  # Digests are as good as random, and the same each time.
        sample = rows[np.argpartition(guesses.table["digest"][rows], _SAMPLED)[:_SAMPLED]]
        rows = np.concatenate([sample, unanswered.rows[:_DOUBTFUL]])
    spaced = answered[:: 1 + len(answered) // _ANSWERED]
    return [*dict.fromkeys((*Chosen(unanswered.paths, rows), *spaced))]


def _in_order(paths: PathList, *groups: Ids) -> Chosen:
    """Each row where it first occurs."""
    rows = np.concatenate(groups)
    return Chosen(paths, rows[np.sort(np.unique(rows, return_index=True)[1])])
