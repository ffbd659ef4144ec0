"""Models on identical episodes. Every difference is the later one's score minus the first's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.results.breakdown import Breakdown, Cell, PhotoRecord
from fewshift.results.credit import Share, differing_parts
from fewshift.results.evaluation import (
    METRIC_NAMES,
    Estimate,
    Evaluation,
    Floats,
    bootstrap,
    harmonic_mean,
    mean_over_seeds,
    over_seeds,
)


@dataclass(frozen=True)
class Side:
    """The photos on which one model does better than another. Their records are the other's."""

    records: list[PhotoRecord]
    points: float
    """Of the score. One side's less the other's is the difference."""


@dataclass(frozen=True, eq=False)
class Comparison:
    evaluations: tuple[Evaluation, ...]
    controls: Mapping[int, tuple[Evaluation, ...]] = field(default_factory=dict)
    """By a model's index, the steps to it from the baseline, such as the whitened baseline."""
    seeds: tuple["Comparison", ...] = ()
    """Each seed's own, if it was repeated. Photos and cells are then the first seed's."""

    def __post_init__(self) -> None:
        first = self.evaluations[0].episodes
        for other in (evaluation.episodes for evaluation in self.evaluations):
            if not all(
                map(
                    np.array_equal, (first.supports, first.queries), (other.supports, other.queries)
                )
            ):
                raise ValueError("Only evaluations of the same episodes can be compared.")

    @classmethod
    def over(cls, seeds: Sequence["Comparison"]) -> "Comparison":
        def joined(rows: Sequence[Sequence[Evaluation]]) -> tuple[Evaluation, ...]:
            return tuple(map(over_seeds, zip(*rows, strict=True)))

        controls = {i: joined([seed.controls[i] for seed in seeds]) for i in seeds[0].controls}
        return cls(joined([seed.evaluations for seed in seeds]), controls, tuple(seeds))

    @cached_property
    def breakdowns(self) -> tuple[Breakdown, ...]:
        return tuple(Breakdown(evaluation.repeats[0]) for evaluation in self.evaluations)

    @cached_property
    def rows(self) -> list[tuple[int, Evaluation]]:
        """Each model after its controls, with its index. No control repeats another row."""
        shown, rows = list(self.evaluations), []
        for index, evaluation in enumerate(self.evaluations):
            for control in self.controls.get(index, ()):
                if all(e.score != control.score or differing_parts(e, control) for e in shown):
                    shown.append(control)
                    rows.append((index, control))
            rows.append((index, evaluation))
        return rows

    def difference(self, index: int = 1) -> Estimate:
        """In HM or accuracy, with the intervals of the paired difference."""
        return gain(self.evaluations[0], self.evaluations[index])

    def shares(self, index: int = 1) -> list[Share]:
        """The parts of `difference`, which add up to it."""
        steps = (self.evaluations[0], *self.controls.get(index, ()), self.evaluations[index])
        return [Share(differing_parts(*pair), gain(*pair)) for pair in pairwise(steps)]

    def verdict(self, index: int = 1) -> str:
        """Who wins, allowing for other photos, and which part earns how much of the lead."""
        first, other, lead = self.evaluations[0], self.evaluations[index], self.difference(index)
        better, worse, sign = (other, first, 1) if lead.value >= 0 else (first, other, -1)
        kind = f"95% interval over {'episodes' if lead.sd is None else 'seeds'} and photos: "
        size = _points(lead, sign, f" points of {METRIC_NAMES[first.metric]}", kind)
        text = f"{better.title} beats {worse.title} by {size}."
        if not lead.is_clear:
            text = f"{better.title} and {worse.title} are too close to tell apart, at {size}."
        shares = self.shares(index)
        if len(shares) > 1:
            # The parts belong to the model that has them, even where it loses.
            methods = (row.provenance.get("method") for row in (first, self.controls[index][0]))
            is_others = len({*methods}) == 1 and len(other.additions) >= len(first.additions)
            owner, sign = (other, 1) if is_others else (first, -1)
            opening = "That is" if owner is better else f"{owner.title} gets"
            credits = (
                f"{_points(share.gain, sign)} from {share.name}"
                + ("" if share.gain.is_clear else ", which could be chance")
                for share in shares[::sign]
            )
            return f"{text} {opening} {', plus '.join(credits)}."
        if len(shares[0].parts) > 1:
            return f"{text} That is the joint effect of {shares[0].name}."
        return text

    def summary(self) -> dict[str, Any]:
        others = range(1, len(self.evaluations))
        differences = [self.difference(index).summary() for index in others]
        shares = [
            [{"parts": share.parts, **share.gain.summary()} for share in self.shares(index)]
            for index in others
        ]
        first = dict(differences[0])
        record = {
            "difference": first.pop("value"),
            **first,
            "metric": self.evaluations[0].metric,
            "differences": differences,
            "shares": shares,
            "verdicts": [*map(self.verdict, others)],
            "results": [evaluation.summary() for evaluation in self.evaluations],
            "controls": [[c.summary() for c in self.controls.get(i, ())] for i in others],
        }
        if self.seeds:
            record |= {"sd": self.difference().sd, "seeds": [s.summary() for s in self.seeds]}
        return record

    def paired_cells(self, index: int = 1, label: str | None = None) -> list[tuple[Cell, Cell]]:
        return list(zip(*(self.breakdowns[i].cells(label) for i in (0, index)), strict=True))

    def better_in(self, better: int, worse: int, within: Ids | None = None) -> Side:
        """The photos on which one model gains more than it loses, the largest gain first."""
        winner, loser = self.breakdowns[better], self.breakdowns[worse]
        selection = np.arange(len(loser.rows)) if within is None else within
        gains = _exact_shares(loser.evaluation, winner.evaluation)[selection]
        by_row = np.bincount(loser.rows[selection], gains, len(loser.dataset)).round(12)
        selection = selection[by_row[loser.rows[selection]] > 0]
        points = {loser.dataset.paths[row]: by_row[row] for row in np.flatnonzero(by_row > 0)}
        # A record counts all of the loser's errors, but leads to one that the winner avoided.
        errors = {record.photo: record.errors for record in loser.photos(selection)}
        records = [
            replace(record, errors=errors[record.photo])
            for record in loser.photos(selection, loser.wrong & ~winner.wrong)
        ]
        records.sort(key=lambda record: -points[record.photo.path])
        return Side(records, float(sum(points.values())))


def gain(first: Evaluation, other: Evaluation) -> Estimate:
    """``other`` less ``first``, paired by episode, by photo and by seed."""
    if first.seeds:
        return mean_over_seeds([gain(*p) for p in zip(first.seeds, other.seeds, strict=True)])

    def statistic(means: Floats) -> Floats:
        before, after = np.split(means, 2, axis=-1)
        return harmonic_mean(after) - harmonic_mean(before)

    estimate = bootstrap(np.hstack([first.per_episode, other.per_episode]), statistic)
    return first.allowing_for_photos(estimate, other.score_shares - first.score_shares)


def _exact_shares(first: Evaluation, other: Evaluation) -> Floats:
    """Each query's part of the difference, such that they add up to it even for HM."""
    before, after = first.per_episode.mean(0), other.per_episode.mean(0)
    weights = np.ones(1)
    if first.is_shift:
        sums = before.sum() * after.sum()
        weights = 2 * (before * after)[::-1] / sums if sums else np.zeros(2)
    return other.shares(weights) - first.shares(weights)


def _points(estimate: Estimate, sign: int, unit: str = "", kind: str = "") -> str:
    value, reach = sign * estimate.value, estimate.widest
    shown, low, high = (
        f"{number:z.1f}".replace("-", "−") for number in (value, value - reach, value + reach)
    )
    return f"{shown}{unit} ({kind}{low} to {high})"
