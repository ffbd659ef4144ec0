"""How many of the unanswered photos are guessed right.

Answered photos were chosen for being hard, so their score says little. What they do show is how
often a guess of a given confidence comes true, and that carries over to the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.paths import Chosen
from fewshift.labelling.review import Label, Review
from fewshift.results.evaluation import Z_95, Floats

_SHIFTS = np.linspace(-4, 4, 81)
"""What may have to be added to the log odds of a confidence to make it true."""
_USUAL_SHIFT, _DOUBT_IN_SHIFT = 0.0, 0.6
_DRIFT = 0.2
"""Answers test earlier classifiers on unusual photos, so some doubt always stays."""
_MOST_POINTS = 60
_WORTHWHILE_GAIN = 1.0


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


def label_confidence(guesses: Guesses, rows: Ids) -> Floats:
    """The chance that each photo's label is right, before any correction by answers."""
    table = guesses.table[rows]
    return np.where(table["is_unknown"], 0.1, table["confidence"]).astype(float)


def estimate_accuracy(
    guesses: Guesses, unanswered: Chosen, review: Review, answers: Mapping[str, Label]
) -> Estimate | None:
    """None while there is nothing to guess, or nothing to guess from."""
    table, ways = guesses.table[unanswered.rows], len(guesses.classes)
    if ways < 2 or not len(table) or (table["nearest"] == ways).all():
        return None
    tested = [(old, answers[path]) for path, old in review.forecasts.items() if path in answers]
    shift, doubt = _correction(
        np.array([old.confidence for old, _ in tested]),
        np.array([old.label == answer for old, answer in tested], bool),
    )
    raw = label_confidence(guesses, unanswered.rows)
    right = _shifted(raw, shift)
    accuracy = float(right.mean())
    low, high = (float(_shifted(raw, shift + side * Z_95 * doubt).mean()) for side in (-1, 1))
    luck = Z_95 * np.sqrt((right * (1 - right)).sum()) / len(right)
    low, high = (
        accuracy - np.hypot(accuracy - low, luck),
        accuracy + np.hypot(high - accuracy, luck),
    )

    confusion, is_known = np.zeros((ways, ways)), ~table["is_unknown"]
    nearest, second = table["nearest"][is_known], table["second"][is_known]
    np.add.at(confusion, (nearest, nearest), right[is_known])
    np.add.at(confusion, (second, nearest), 1 - right[is_known])
    sizes = zip(guesses.classes, confusion.diagonal(), confusion.sum(0), strict=True)
    curve = _curve(review, answers, float(raw.mean()), accuracy)
    return Estimate(
        100 * accuracy,
        (100 * max(0.0, float(low)), 100 * min(1.0, float(high))),
        len(table),
        guesses.classes,
        {name: float(100 * hits / size) for name, hits, size in sizes if size},
        confusion,
        curve,
        _is_rising(curve, ways),
        guesses,
        unanswered,
    )


def _odds(chances: Floats) -> Floats:
    kept = chances.clip(0.005, 0.9995)
    return np.log(kept / (1 - kept))


def _shifted(chances: Floats, shift: Floats | float) -> Floats:
    return 1 / (1 + np.exp(-_odds(chances) - shift))


def _correction(confidences: Floats, was_right: np.typing.NDArray[np.bool_]) -> tuple[float, float]:
    """The shift's mean and deviation. Later answers count more: they tested a later classifier."""
    chances = _shifted(confidences, _SHIFTS[:, None])
    weights = np.linspace(0, 1, len(confidences) + 1)[1:]
    logs = np.log(np.where(was_right, chances, 1 - chances)) @ weights
    logs -= ((_SHIFTS - _USUAL_SHIFT) / _DOUBT_IN_SHIFT) ** 2 / 2
    belief = np.exp(logs - logs.max())
    mean = np.average(_SHIFTS, weights=belief)
    return float(mean), float(
        np.sqrt(np.average((_SHIFTS - mean) ** 2, weights=belief) + _DRIFT**2)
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


def _is_rising(curve: tuple[tuple[int, float], ...], ways: int) -> bool:
    """Whether the last third of the answers gained a point. Too few to tell count as rising."""
    answers, accuracy = curve[-1]
    if accuracy > 100 - _WORTHWHILE_GAIN:
        return False
    earlier = [level for count, level in curve if ways <= count <= answers * 2 / 3]
    return answers < 3 * ways or not earlier or accuracy - earlier[-1] > _WORTHWHILE_GAIN
