"""The attribute pairs that fail more than chance explains, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.data.names import photos_of
from fewshift.results.breakdown import MIXED, NO_ATTRIBUTE, Breakdown, Cell

_FALSE_ALARM_RATE = 0.05
"""For the whole page, however many cells it has."""
_SMALLEST_EXCESS = 0.05
_FEWEST_PHOTOS = 3


@dataclass(frozen=True)
class Finding:
    cell: Cell
    usual_rate: float
    """The error rate of comparable queries outside this pair."""
    taken_for: str
    """The commonest wrong answer."""
    sentence: str
    evidence: str
    advice: str = ""


@dataclass(frozen=True)
class _Tally:
    queries: float = 0
    errors: float = 0
    sample_size: float = 0

    @classmethod
    def of(cls, cells: Iterable[Cell]) -> "_Tally":
        rows = [(cell.queries, cell.errors, cell.sample_size) for cell in cells]
        return cls(*map(sum, zip(*rows, strict=True)))

    def without(self, other: "_Tally") -> "_Tally":
        return _Tally(
            *(a - b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def rate(self) -> float:
        """Smoothed, so that a rest with no errors does not make every error remarkable."""
        return (self.errors / self.queries * self.sample_size + 0.5) / (self.sample_size + 1)


def find_weak_pairs(breakdown: Breakdown, most: int = 5) -> list[Finding]:
    """Find the pairs of support and query attributes that fail by more than chance.

    Parameters
    ----------
    breakdown : Breakdown
        From `failures`.
    most : int, default 5
        How many to return at most.

    Returns
    -------
    list of Finding
        Worst first, each with a ``sentence`` and its ``evidence``. Empty when no pair stands out.

    Examples
    --------
    >>> breakdown = fewshift.failures(fewshift.demo_dataset())
    >>> [finding.sentence for finding in fewshift.find_weak_pairs(breakdown)]
    """
    from scipy.special import betainc

    candidates = [] if breakdown.dataset.has_arbitrary_attributes else _candidates(breakdown)
    found = []
    for cell, usual, rest_size in candidates:
        size = 1 / (1 / cell.sample_size + 1 / rest_size)
        if cell.rate - usual >= _SMALLEST_EXCESS and cell.photos >= _FEWEST_PHOTOS:
            # The binomial tail, for counts that need not be whole.
            chance = betainc(cell.rate * size, size * (1 - cell.rate) + 1, usual)
            if chance < _FALSE_ALARM_RATE / len(candidates):
                found.append((cell, usual))
    found.sort(key=lambda pair: pair[0].low, reverse=True)
    return [_describe(breakdown, cell, usual) for cell, usual in found[:most]]


def headline(breakdown: Breakdown) -> str:
    """What attribute shift costs overall."""
    estimates, task = breakdown.evaluation.estimates, breakdown.evaluation.task
    if not breakdown.evaluation.is_shift:
        return f"{task}: {estimates['accuracy'].value:.0f}% of queries are classified correctly."
    if breakdown.dataset.has_arbitrary_attributes:
        gap = estimates["gap"].value
        return f"{task}: a gap of {gap:.0f} points, but any groups would show one."
    return (
        f"{task}: {estimates['ssa'].value:.0f}% right with the supports' attribute, "
        f"{estimates['dsa'].value:.0f}% without."
    )


def no_findings(breakdown: Breakdown) -> str:
    if breakdown.found and len(breakdown.found[0].values) < 2:
        return "These photos are too few, or too alike, to fall into groups."
    if breakdown.dataset.has_arbitrary_attributes:
        return (
            "The groups are no more distinct than those that noise gives. Any groups cut from the "
            "features show a gap, so no finding is claimed."
        )
    return "No attribute pair stands out from the others beyond chance."


def _candidates(breakdown: Breakdown) -> list[tuple[Cell, float, float]]:
    """Each cell with the rate that it has to beat, and that rate's own sample size.

    A cell must beat both the other queries of its kind and those of its class, so that neither
    shift in general nor a hard class passes for a weak pair. A pair and its reverse often fail
    together, so neither counts among the other's comparisons.
    """
    groups: defaultdict[object, list[Cell]] = defaultdict(list)
    for cell in breakdown.class_cells:
        for scope in (None, cell.label):
            groups[scope, cell.is_shifted].append(cell)
            groups[scope, _pair(cell)].append(cell)
        groups[cell.label].append(cell)
    tallies = {key: _Tally.of(cells) for key, cells in groups.items()}

    def rest(cell: Cell) -> _Tally | None:
        own, everywhere = tallies[cell.label, _pair(cell)], tallies[None, _pair(cell)]
        of_kind = tallies[None, cell.is_shifted]
        choices = (
            (of_kind.without(everywhere), of_kind.without(own)),
            (tallies[cell.label, cell.is_shifted].without(own), tallies[cell.label].without(own)),
        )
        rests = [found for pair in choices for found in [t for t in pair if t.queries][:1]]
        return max(rests, key=lambda tally: tally.rate, default=None)

    candidates = []
    parts = defaultdict(list)
    for cell in breakdown.class_cells:
        if others := rest(cell):
            candidates.append((cell, others.rate, others.sample_size))
            parts[cell.support_attribute, cell.query_attribute].append(candidates[-1])
    for cell in breakdown.cells():
        if len(pooled := parts[cell.support_attribute, cell.query_attribute]) > 1:
            cells, rates, sizes = zip(*pooled, strict=True)
            usual = float(np.average(rates, weights=[part.queries for part in cells]))
            candidates.append((cell, usual, sum(sizes)))
    return candidates


def _pair(cell: Cell) -> frozenset[str]:
    return frozenset((cell.support_attribute, cell.query_attribute))


def _wrong_answers(breakdown: Breakdown, cell: Cell) -> Ids:
    """How often each class was the wrong answer."""
    selection = breakdown.select_cell(cell)
    return np.bincount(breakdown.predicted_ids[selection[breakdown.wrong[selection]]])


def _describe(breakdown: Breakdown, cell: Cell, usual: float) -> Finding:
    sentence, evidence = describe_cell(breakdown, cell)
    taken_for = breakdown.dataset.classes[_wrong_answers(breakdown, cell).argmax()]
    evidence += f" Comparable queries are wrong {usual:.0%} of the time."
    is_lacking = cell.is_shifted and cell.query_attribute != NO_ATTRIBUTE
    advice = f"Add {photos_of(cell.label, cell.query_attribute)} as support." if is_lacking else ""
    return Finding(cell, usual, taken_for, sentence, evidence, advice)


def describe_cell(breakdown: Breakdown, cell: Cell) -> tuple[str, str]:
    """A sentence about a cell that has errors, and the counts behind it."""
    answers = _wrong_answers(breakdown, cell)
    taken_for = breakdown.dataset.classes[answers.argmax()]

    def photos(attribute: str) -> str:
        return photos_of(cell.label, "" if attribute in (MIXED, NO_ATTRIBUTE) else attribute)

    rate = cell.rate if cell.errors == cell.queries else min(cell.rate, 0.99)
    sentence = f"{photos(cell.query_attribute)} are wrong {rate:.0%} of the time"
    if cell.support_attribute in (MIXED, NO_ATTRIBUTE):
        sentence = f"Whatever the supports, {sentence}"
    else:
        opening = "With only" if cell.is_shifted else "Even with"
        sentence = f"{opening} {photos(cell.support_attribute)} as support, {sentence}"
    often = "mostly" if answers.max() > cell.errors / 2 else "most often"
    return (
        f"{sentence}, {often} taken for {taken_for}.",
        f"{cell.errors:,} of {cell.queries:,} queries, on {cell.photos:,} different photos.",
    )
