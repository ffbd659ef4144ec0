"""Training curves, gathered point by point."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from fewshift.jobs import CurvePoint


@dataclass
class Series:
    steps: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)


class Curves:
    def __init__(self, points: Iterable[CurvePoint] = ()) -> None:
        self.stages: dict[str, dict[str, Series]] = defaultdict(lambda: defaultdict(Series))
        self.revision = 0
        for point in points:
            self.add(point)

    def add(self, point: CurvePoint) -> None:
        for name, value in point.values.items():
            series = self.stages[point.stage][name]
            # A resumed stage repeats the steps since its checkpoint.
            kept = bisect_left(series.steps, point.step)
            series.steps[kept:], series.values[kept:] = [point.step], [value]
        self.revision += 1
