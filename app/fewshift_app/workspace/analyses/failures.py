"""Where the chosen model fails, and the photos behind each number."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fewshift.data.copies import rows_unlike
from fewshift.data.dataset import Dataset, Photo
from fewshift.data.names import photos_of
from fewshift.episodes.edits import all_photos
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.reports.matrices import Matrix, confusion_matrix, error_matrix
from fewshift.results.breakdown import NO_ATTRIBUTE, Breakdown, Cell, Examples, PhotoRecord
from fewshift.results.evaluation import Evaluation
from fewshift.results.findings import Finding, find_weak_pairs, headline
from fewshift_app.prompts import Notice, PageId
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.analyses.evaluation import Evaluator
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.session import EditedEpisode, Selection

if TYPE_CHECKING:
    from fewshift.models.model import Model

_CURES = 2


class Section(StrEnum):
    """Of the Failures page, by title."""

    MISTAKES = "Mistakes"
    ATTRIBUTES = "Attributes in words"
    GAPS = "Gaps and shortcuts"
    BREAKS = "What would break it"


@dataclass(frozen=True)
class Focus:
    """Some of an evaluation's queries."""

    title: str = "All queries"
    filters: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of `Breakdown.select`."""

    @classmethod
    def on_pair(cls, label: str | None, support: str, query: str) -> "Focus":
        sides = ((support, "supports"), (query, "queries"))
        pair = ", ".join(f"{name} {side}" for name, side in sides if name != NO_ATTRIBUTE)
        return cls(
            ": ".join(filter(None, (label or "All classes", pair))),
            {"label": label, "support_attribute": support, "query_attribute": query},
        )

    @classmethod
    def on_cell(cls, cell: Cell) -> "Focus":
        return cls.on_pair(cell.label, cell.support_attribute, cell.query_attribute)

    @classmethod
    def on_metric(cls, name: str) -> "Focus":
        if name == "ssa":
            return cls("Queries with their supports' attribute", {"shifted": False})
        if name in ("dsa", "gap"):
            return cls("Queries with a shifted attribute", {"shifted": True})
        return cls()


@dataclass(frozen=True, eq=False)
class Analysis:
    breakdown: Breakdown
    headline: str
    findings: list[tuple[Finding, Examples]]
    worst: tuple[Cell, Examples]
    errors: Matrix
    confusion: Matrix


class Failures(Part):
    def __init__(
        self,
        jobs: Jobs,
        episode: EditedEpisode,
        selection: Selection,
        model: ChosenModel,
        evaluator: Evaluator,
    ) -> None:
        super().__init__(jobs)
        self._episode, self._selection, self._evaluator = episode, selection, evaluator
        self._model, self.section = model, Section.MISTAKES
        self._analysis = Derived[Analysis](jobs.lookups, "Looking for weak pairs", self.changed)
        self._records = Derived[list[PhotoRecord]](jobs.lookups, "Gathering photos", self.changed)
        self._focus: tuple[Evaluation | None, Focus] | None = None
        evaluator.changed.connect(self.changed)

    @property
    def problem(self) -> Notice | None:
        return self._analysis.problem if self._evaluator.result else self._evaluator.problem

    def show(self, section: Section) -> None:
        self.section = section
        self._prompts.go(PageId.FAILURES)
        self.changed.emit()

    def analysis(self) -> Analysis | None:
        """Scores the episodes first, if that has not been done."""
        evaluator = self._evaluator
        if result := evaluator.result:
            return self._analysis.get(result, lambda _: _analyse(result))
        if evaluator.can_start and not evaluator.problem:
            evaluator.start()
        return None

    def focus(self, analysis: Analysis) -> Focus:
        """What the user clicked, or else the worst failure."""
        if self._focus and self._focus[0] is analysis.breakdown.evaluation:
            return self._focus[1]
        return Focus.on_cell(
            analysis.findings[0][0].cell if analysis.findings else analysis.worst[0]
        )

    def look_at(self, focus: Focus) -> None:
        self._focus = (self._evaluator.result, focus)
        self.changed.emit()

    def records(self, analysis: Analysis) -> list[PhotoRecord] | None:
        breakdown, focus = analysis.breakdown, self.focus(analysis)
        return self._records.get(
            (breakdown, focus), lambda _: breakdown.photos(breakdown.select(**focus.filters))
        )

    def open(self, record: PhotoRecord) -> None:
        """Show the episode of a record, with its photo selected."""
        if result := self._evaluator.result:
            episode = result.episodes.episode(record.episode)
            self._episode.show("opening a failure", episode, record.episode)
            self._selection.set([record.photo])
            self._prompts.go(PageId.EPISODE)

    def cure(self, record: PhotoRecord) -> None:
        """Open a record's episode, and add supports with its photo's class and attribute."""
        result, model = self._evaluator.result, self._model.loaded
        if result and model:
            self.open(record)
            episode, dataset = self._episode.current, result.episodes.plan.dataset
            work = partial(_cures, model, episode, dataset, record.photo)
            done = partial(self._add_cures, episode)
            self._jobs.advice.submit(Job("Choosing photos", work, done, self, edits_project=True))

    def _add_cures(self, episode: Episode, photos: list[Photo]) -> None:
        if episode == self._episode.current:
            self._episode.add_examples(photos)


def _cures(
    model: "Model", episode: Episode, dataset: Dataset, query: Photo, context: JobContext
) -> list[Photo]:
    """Those that cure the query most surely. Other queries are taken as a last resort."""
    from fewshift.explain.advice import advise

    rows = dataset.rows_of([query.label])
    rows = rows[dataset.attribute_ids[rows] == dataset.attributes.index(query.attribute)]
    merit: dict[str, tuple[float, float]] = {}
    if not model.method.is_transductive:
        additions = advise(model, episode, dataset, context).additions
        merit = {c.photo.path: (c.fixes.get(query.path, 0), c.gain) for c in additions}
    order = sorted(rows, key=lambda row: merit.get(dataset.paths[row], (-1, 0)), reverse=True)
    chosen: list[Photo] = []
    for taken in (all_photos(episode), [query, *episode.supports[query.label]]):
        while len(chosen) < _CURES and len(
            spare := rows_unlike(dataset, np.array(order), [*taken, *chosen])
        ):
            chosen.append(dataset.photo(spare[0]))
    if not chosen:
        what = photos_of(query.label, query.attribute)
        raise FewshiftError(f"{dataset.name} has no other {what}. Drop in some of your own.")
    return chosen


def _analyse(evaluation: Evaluation) -> Analysis:
    breakdown = Breakdown(evaluation)
    errors, confusion = error_matrix(breakdown), confusion_matrix(breakdown)
    _ = errors.names, confusion.names  # Computed once, and here, away from the GUI thread.
    return Analysis(
        breakdown,
        headline(breakdown),
        [(finding, breakdown.examples(finding.cell)) for finding in find_weak_pairs(breakdown)],
        (breakdown.worst_group, breakdown.examples(breakdown.worst_group)),
        errors,
        confusion,
    )
