"""What a classifier called its own labelled photos, each while it was held out."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from fewshift.data.names import natural_key
from fewshift.results.predictions import Prediction


@dataclass(frozen=True)
class Tally:
    name: str
    photos: int
    errors: int
    taken_for: str
    """The commonest wrong answer, if there is any."""


@dataclass(frozen=True, eq=False)
class Mistakes:
    rows: tuple[Prediction, ...]
    """The surest mistakes first, and then the least sure of the right answers."""
    untested: tuple[str, ...]
    """The classes of which no photo could be held out, as none would have been left."""

    @classmethod
    def of(cls, rows: Iterable[Prediction], classes: Iterable[str]) -> "Mistakes":
        ranked = sorted(rows, key=lambda row: row.confidence if row.correct else -row.confidence)
        tested = {row.photo.label for row in ranked}
        return cls(tuple(ranked), tuple(name for name in classes if name not in tested))

    def select(
        self,
        *,
        label: str | None = None,
        predicted: str | None = None,
        attribute: str | None = None,
        correct: bool | None = None,
    ) -> list[Prediction]:
        """The rows that match everything given."""
        return [
            row
            for row in self.rows
            if label in (None, row.photo.label)
            and predicted in (None, row.nearest)
            and attribute in (None, row.photo.attribute)
            and correct in (None, row.correct)
        ]

    @cached_property
    def by_path(self) -> dict[str, Prediction]:
        return {row.photo.path: row for row in self.rows}

    @cached_property
    def by_class(self) -> list[Tally]:
        return self._tallies(lambda row: row.photo.label)

    @cached_property
    def by_attribute(self) -> list[Tally]:
        """Photos with no attribute are tallied under an empty name."""
        return self._tallies(lambda row: row.photo.attribute)

    @cached_property
    def confusion(self) -> Counter[tuple[str, str]]:
        """Photos by their label and their predicted class."""
        return Counter((row.photo.label, row.nearest) for row in self.rows)

    def _tallies(self, group: Callable[[Prediction], str]) -> list[Tally]:
        """The highest error rate first."""
        sizes = Counter(map(group, self.rows))
        wrong = {name: Counter[str]() for name in sorted(sizes, key=natural_key)}
        for row in self.select(correct=False):
            wrong[group(row)][row.nearest] += 1
        tallies = [
            Tally(
                name,
                sizes[name],
                answers.total(),
                max(answers, key=answers.__getitem__, default=""),
            )
            for name, answers in wrong.items()
        ]
        return sorted(tallies, key=lambda tally: -tally.errors / tally.photos)
