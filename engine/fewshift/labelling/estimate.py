"""How many of the unanswered photos are guessed right.

Answered photos were chosen for being hard, so their score says little. What they do show is how
often a guess of a given confidence comes true, and that carries over to the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from fewshift.labelling.guesses import Guesses
from fewshift.labelling.paths import Chosen
from fewshift.labelling.review import Label, Review
from fewshift.results.evaluation import Z_95, Floats

_SHIFTS = np.linspace(-6, 6, 121)
"""What may have to be added to the log odds of a confidence to make it true."""
_USUAL_SHIFT, _DOUBT_IN_SHIFT = 0.15, 0.6
_DOUBT_IF_UNKNOWN, _USUALLY_UNKNOWN = 2.0, 0.25
"""Whether unknown photos really belong to no class depends on the folder, so answers decide."""
_DRIFT = 0.25
"""Answers test earlier classifiers on unusual photos, so some doubt always stays."""
_OVERLOOKED = 0.07
"""The share that may be misjudged together, as one group, at one answer a class."""
_UNMET_PER_DISCOVERY, _DOUBT_IN_UNMET, _MEMORY = 0.6, 0.5, 0.8
_MOST_POINTS = 60
_WORTHWHILE_GAIN, _NEXT_ANSWERS = 1.0, 30


@dataclass(frozen=True, eq=False)
class Estimate:
    """For the photos not yet answered. Accuracies are in percent."""

    accuracy: float
    interval: tuple[float, float]
    """Its 95% interval."""
    photos: int
    classes: tuple[str, ...]
    by_class: Mapping[str, float]
    """Of the photos guessed to be in each class. One with no such photo is left out."""
    confusion: Floats = field(repr=False)
    """``[true class, guessed class]``: the expected numbers of photos."""
    curve: tuple[tuple[int, float], ...] = field(repr=False)
    """The accuracy after each number of answers."""
    would_more_help: bool
    _guesses: Guesses = field(repr=False)
    _unanswered: Chosen = field(repr=False)

    def photos_in(self, true: str, guessed: str) -> Chosen:
        """A cell's photos: those whose second likeliest class is ``true``, least certain first."""
        chosen = self._guesses.labelled(self._unanswered, guessed)
        if true == guessed:
            return chosen
        seconds = self._guesses.table["second"][chosen.rows]
        return Chosen(chosen.paths, chosen.rows[seconds == self.classes.index(true)])


def label_confidence(table: NDArray[np.void]) -> Floats:
    """The chance that each guess's label is right, before any correction by answers."""
    return np.where(table["is_unknown"], _USUALLY_UNKNOWN, table["confidence"]).astype(float)


class Correction:
    """What the answers say of the confidence in a class, and of that in "unknown"."""

    def __init__(self, review: Review, answers: Mapping[str, Label]) -> None:
        tested = [(old, answers[path]) for path, old in review.forecasts.items() if path in answers]
        self._unmet = _unmet_share([old.met_new_class for old, _ in tested])
        tested = [(old, new) for old, new in tested if not old.met_new_class]
        known = [(old.confidence, old.label == new) for old, new in tested if old.label is not None]
        unknown = [(old.confidence, new is None) for old, new in tested if old.label is None]
        self._known = _likely_shift(known, _DOUBT_IN_SHIFT)
        self._unknown = _likely_shift(unknown, _DOUBT_IF_UNKNOWN)

    def __call__(self, table: NDArray[np.void], deviations: float = 0) -> Floats:
        """The chance that each guess's label is right."""
        known, unknown = (mean + deviations * sd for mean, sd in (self._known, self._unknown))
        right = _shifted(label_confidence(table), np.where(table["is_unknown"], unknown, known))
        return right * max(0, 1 - self._unmet * (1 - deviations * _DOUBT_IN_UNMET))


def estimate_accuracy(
    guesses: Guesses, unanswered: Chosen, review: Review, answers: Mapping[str, Label]
) -> Estimate | None:
    """None while there is nothing to guess, or nothing to guess from."""
    table, ways = guesses.table[unanswered.rows], len(guesses.classes)
    if ways < 2 or not len(table) or (table["nearest"] == ways).all():
        return None
    corrected = Correction(review, answers)
    right = corrected(table)
    accuracy = float(right.mean())
    # Even true chances leave the count of mistakes to luck, and it moves in whole photos.
    luck = (Z_95 * np.sqrt((right * (1 - right)).sum()) + 1) / len(right)
    luck = np.hypot(luck, _OVERLOOKED / np.sqrt(max(1, len(answers) / ways)))
    low, high = (
        accuracy + side * np.hypot(corrected(table, side * Z_95).mean() - accuracy, luck)
        for side in (-1, 1)
    )

    confusion, is_known = np.zeros((ways, ways)), ~table["is_unknown"]
    nearest, second = table["nearest"][is_known], table["second"][is_known]
    np.add.at(confusion, (nearest, nearest), right[is_known])
    np.add.at(confusion, (second, nearest), 1 - right[is_known])
    sizes = zip(guesses.classes, confusion.diagonal(), confusion.sum(0), strict=True)
    curve = _curve(review, answers, float(label_confidence(table).mean()), accuracy)
    return Estimate(
        100 * accuracy,
        (100 * max(0.0, float(low)), 100 * min(1.0, float(high))),
        len(table),
        guesses.classes,
        {name: float(100 * hits / size) for name, hits, size in sizes if size},
        confusion,
        curve,
        _is_rising(curve, ways) or _gain_from_next_answers(right) > _WORTHWHILE_GAIN,
        guesses,
        unanswered,
    )


def _odds(chances: Floats) -> Floats:
    kept = chances.clip(0.005, 0.9995)
    odds: Floats = np.log(kept / (1 - kept))
    return odds


def _shifted(chances: Floats, shift: Floats | float) -> Floats:
    shifted: Floats = 1 / (1 + np.exp(-_odds(chances) - shift))
    return shifted


def _likely_shift(outcomes: Sequence[tuple[float, bool]], doubt: float) -> tuple[float, float]:
    """Its mean and deviation. Later outcomes count more, since they tested a later classifier."""
    confidences, was_right = np.array(outcomes, float).reshape(-1, 2).T
    chances = _shifted(confidences, _SHIFTS[:, None])
    weights = np.linspace(0, 1, len(outcomes) + 1)[1:]
    logs = np.log(np.where(was_right, chances, 1 - chances)) @ weights
    logs -= ((_SHIFTS - _USUAL_SHIFT) / doubt) ** 2 / 2
    belief = np.exp(logs - logs.max())
    mean = np.average(_SHIFTS, weights=belief)
    return float(mean), float(
        np.sqrt(np.average((_SHIFTS - mean) ** 2, weights=belief) + _DRIFT**2)
    )


def _unmet_share(discoveries: Sequence[bool]) -> float:
    """Of photos in classes that nobody has named, going by how often answers lately found one."""
    weights = _MEMORY ** np.arange(len(discoveries))[::-1]
    return (
        _UNMET_PER_DISCOVERY * float(np.average(discoveries, weights=weights)) if discoveries else 0
    )


def _curve(
    review: Review, answers: Mapping[str, Label], overall: float, accuracy: float
) -> tuple[tuple[int, float], ...]:
    """Earlier confidences get today's correction, which is better informed than theirs was."""
    counts = [count for count, path in enumerate(answers) if path in review.forecasts]
    levels = [old.overall for path, old in review.forecasts.items() if path in answers]
    before, after = _odds(np.array([overall, accuracy]))
    points = [
        *zip(counts, (100 * _shifted(np.array(levels), after - before)).tolist(), strict=True)
    ]
    return (*points[:: 1 + len(points) // _MOST_POINTS], (len(answers), 100 * accuracy))


def _gain_from_next_answers(right: Floats) -> float:
    """In points, from settling the most doubtful photos, even if the classifier learned nothing."""
    count = min(_NEXT_ANSWERS, len(right) // 2)
    return 100 * float(np.partition(right, count)[count:].mean() - right.mean())


def _is_rising(curve: tuple[tuple[int, float], ...], ways: int) -> bool:
    """Whether the last third of the answers gained a point. Too few to tell count as rising."""
    answers, accuracy = curve[-1]
    if accuracy > 100 - _WORTHWHILE_GAIN:
        return False
    earlier = [level for count, level in curve if answers / 2 <= count <= answers * 3 / 4]
    return answers < 5 * ways or not earlier or accuracy - fmean(earlier) > _WORTHWHILE_GAIN
