"""Models on identical episodes. Every difference is the later one's score minus the first's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.results.breakdown import Breakdown, Cell, PhotoRecord
from fewshift.results.evaluation import (
    METRIC_NAMES,
    Estimate,
    Evaluation,
    Floats,
    bootstrap,
    harmonic_mean,
)


@dataclass(frozen=True, eq=False)
class Comparison:
    evaluations: tuple[Evaluation, ...]

    def __post_init__(self) -> None:
        first = self.evaluations[0].episodes
        for other in (evaluation.episodes for evaluation in self.evaluations):
            if not all(
                map(
                    np.array_equal, (first.supports, first.queries), (other.supports, other.queries)
                )
            ):
                raise ValueError("Only evaluations of the same episodes can be compared.")

    @cached_property
    def breakdowns(self) -> tuple[Breakdown, ...]:
        return tuple(map(Breakdown, self.evaluations))

    def difference(self, index: int = 1) -> Estimate:
        """In HM or accuracy, with the interval of the paired difference."""

        def gain(means: Floats) -> Floats:
            first, other = np.split(means, 2, axis=-1)
            return harmonic_mean(other) - harmonic_mean(first)

        return bootstrap(np.hstack([self.evaluations[i].per_episode for i in (0, index)]), gain)

    def verdict(self, index: int = 1) -> str:
        first, other, gain = self.evaluations[0], self.evaluations[index], self.difference(index)
        size = f"{abs(gain.value):.1f} ± {gain.ci95:.1f} points of {METRIC_NAMES[first.metric]}"
        if abs(gain.value) <= gain.ci95:
            return f"{other.title} and {first.title} are too close to tell apart: {size}."
        better, worse = (other, first) if gain.value > 0 else (first, other)
        return f"{better.title} beats {worse.title} by {size}."

    def paired_cells(self, index: int = 1, label: str | None = None) -> list[tuple[Cell, Cell]]:
        return list(zip(*(self.breakdowns[i].cells(label) for i in (0, index)), strict=True))

    def only_wrong_in(self, wrong: int, right: int, within: Ids | None = None) -> list[PhotoRecord]:
        """The photos that model ``wrong`` missed in episodes where model ``right`` did not."""
        missed = self.breakdowns[wrong].wrong & ~self.breakdowns[right].wrong
        selection = np.arange(len(missed)) if within is None else within
        return [r for r in self.breakdowns[wrong].photos(selection, missed) if r.errors]
