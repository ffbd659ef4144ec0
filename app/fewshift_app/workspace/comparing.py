"""Several models on identical episodes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.reports.matrices import Matrix, difference_matrix
from fewshift.reports.summaries import scores_table
from fewshift.reports.tables import Table
from fewshift.results.breakdown import PhotoRecord
from fewshift.results.comparison import Comparison
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.curves import Curves
from fewshift_app.workspace.derived import Derived
from fewshift_app.workspace.failures import Focus
from fewshift_app.workspace.part import Part

if TYPE_CHECKING:
    from fewshift.api.keywords import ModelOptions, SharedOptions

Disagreements = tuple[list[PhotoRecord], list[PhotoRecord]]
"""The photos that only the first model got wrong, and those that only the other did."""


@dataclass(frozen=True)
class ComparisonRequest:
    dataset: Dataset
    entries: tuple[ModelSpec, ...]
    shared: ModelSpec
    settings: EpisodeSettings


@dataclass(frozen=True, eq=False)
class Outcome:
    request: ComparisonRequest
    comparison: Comparison
    table: Table
    differences: dict[int, Matrix]
    verdicts: dict[int, str]
    curves: dict[str, Curves]
    runs: list[Run | None]


class Comparing(Part):
    def _set_up(self) -> None:
        self._chosen: tuple[ModelSpec, ...] | None = None
        self.shared = ModelSpec()
        """The settings and words of every entry that can use them."""
        self._outcome: Outcome | None = None
        self._photos = Derived[Disagreements](self._jobs.lookups, "Comparing photos", self.changed)
        workspace = self._workspace
        for part in (workspace.data, workspace.sampling, workspace.model, workspace.runs):
            part.changed.connect(self.changed)
        self._jobs.long.changed.connect(self.changed)

    @property
    def entries(self) -> tuple[ModelSpec, ...]:
        """The first is the baseline. Until the user chooses, it faces what they have trained."""
        if self._chosen is not None:
            return self._chosen
        newest = self._workspace.runs.newest_by_method()
        rivals = [ModelSpec(run=str(run.path)) for run in newest] or [ModelSpec("mcd")]
        return ModelSpec(DEFAULT_METHOD), *rivals

    @property
    def request(self) -> ComparisonRequest | None:
        dataset = self._workspace.data.dataset
        if dataset is None or len(self.entries) < 2:
            return None
        shared = self._workspace.model.with_precision(self.shared)
        return ComparisonRequest(dataset, self.entries, shared, self._workspace.sampling.settings)

    @property
    def outcome(self) -> Outcome | None:
        """None unless it answers the current request."""
        return self._outcome if self._outcome and self._outcome.request == self.request else None

    @property
    def is_running(self) -> bool:
        return self._jobs.find("comparison") is not None

    def choose(self, entries: Sequence[ModelSpec], shared: ModelSpec | None = None) -> None:
        self._chosen, self.shared = tuple(entries), shared or self.shared
        self.changed.emit()

    def start(self) -> None:
        if request := self.request:
            self._prompts.withdraw()
            if not any(spec.run for spec in request.entries):
                self._chosen = request.entries  # What it trains must not change the list.
            self._jobs.long.submit(
                Job(
                    f"Comparing {len(request.entries)} models",
                    partial(_compare, request),
                    self._arrived,
                    key="comparison",
                    stopped=self._stopped,
                    explains=(FewshiftError,),
                )
            )

    def disagreements(self, outcome: Outcome, index: int, focus: Focus) -> Disagreements | None:
        comparison = outcome.comparison

        def work(_: JobContext) -> Disagreements:
            within = comparison.breakdowns[0].select(**focus.filters)
            only_wrong_in = partial(comparison.only_wrong_in, within=within)
            return only_wrong_in(0, index), only_wrong_in(index, 0)

        return self._photos.get((outcome, index, focus), work)

    def open(self, index: int, record: PhotoRecord) -> None:
        """Show the episode of a record, as model ``index`` predicts it."""
        if (outcome := self.outcome) is None:
            return
        episode = outcome.comparison.evaluations[index].episodes.episode(record.episode)
        name = f"Episode {record.episode + 1:,} of the comparison"
        self._workspace.episode.show("opening a failure", episode, name=name)
        self._workspace.model.run = run = outcome.runs[index]
        spec = ModelSpec(run=str(run.path)) if run else outcome.request.entries[index]
        self._workspace.model.use(replace(spec, words=outcome.request.shared.words))
        self._workspace.selection.set([record.photo])
        self._prompts.go("Episode")

    def _arrived(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def _stopped(self, error: Exception) -> None:
        choose = partial(self.choose, self.entries)
        self._workspace.recovery.report(error, self.shared, choose, self.start)


def _compare(request: ComparisonRequest, context: JobContext) -> Outcome:
    from fewshift.api import compare

    entries: list[ModelOptions] = [
        {"method": spec.method, "model": spec.run, "backbone": spec.backbone}
        for spec in request.entries
    ]
    options = cast("SharedOptions", asdict(request.settings))
    options["precision"] = request.shared.precision
    options["settings"] = request.shared.settings
    options["substitutes"] = request.shared.words.substitutes
    comparison = compare(request.dataset, entries, context=context, **options)
    evaluations = comparison.evaluations
    return Outcome(
        request,
        comparison,
        scores_table(evaluations),
        {index: difference_matrix(comparison, index) for index in range(1, len(evaluations))},
        {index: comparison.verdict(index) for index in range(1, len(evaluations))},
        {e.title: Curves(e.curves) for e in evaluations if e.curves},
        [open_run(path) if (path := e.provenance["run"]) else None for e in evaluations],
    )
