"""Several models on identical episodes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.jobs import JobContext
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.reports.matrices import Matrix, difference_matrix
from fewshift.reports.summaries import scores_table
from fewshift.reports.tables import Table
from fewshift.results.breakdown import PhotoRecord
from fewshift.results.comparison import Comparison
from fewshift_app.prompts import PageId
from fewshift_app.workspace.analyses.failures import Focus
from fewshift_app.workspace.analyses.training import Curves
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Recovery, Runs, Sampling
from fewshift_app.workspace.session import EditedEpisode, OpenDataset, Selection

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
    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        selection: Selection,
        model: ChosenModel,
        recovery: Recovery,
        sampling: Sampling,
        runs: Runs,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._selection, self._model = data, episode, selection, model
        self._recovery, self._sampling, self._runs = recovery, sampling, runs
        self._chosen: tuple[ModelSpec, ...] | None = None
        self.shared = ModelSpec()
        """The settings and words of every entry that can use them."""
        self._outcome: Outcome | None = None
        self._photos = Derived[Disagreements](jobs.lookups, "Comparing photos", self.changed)
        for part in (data, sampling, model, runs):
            part.changed.connect(self.changed)
        jobs.long.changed.connect(self.changed)

    @property
    def entries(self) -> tuple[ModelSpec, ...]:
        """The first is the baseline. Until the user chooses, it faces what they have trained."""
        if self._chosen is not None:
            return self._chosen
        newest = self._runs.newest_by_method()
        rivals = [ModelSpec(run=str(run.path)) for run in newest] or [ModelSpec("mcd")]
        return ModelSpec(DEFAULT_METHOD), *rivals

    @property
    def request(self) -> ComparisonRequest | None:
        dataset = self._data.dataset
        if dataset is None or len(self.entries) < 2:
            return None
        shared = self._model.with_precision(self.shared)
        return ComparisonRequest(dataset, self.entries, shared, self._sampling.settings)

    @property
    def outcome(self) -> Outcome | None:
        """None unless it answers the current request."""
        return self._outcome if self._outcome and self._outcome.request == self.request else None

    @property
    def is_running(self) -> bool:
        return self._jobs.find(self) is not None

    def choose(self, entries: Sequence[ModelSpec], shared: ModelSpec | None = None) -> None:
        self._chosen, self.shared = tuple(entries), shared or self.shared
        self.changed.emit()

    def forget(self) -> None:
        """A plugin has been loaded, so the same request may have another answer."""
        self._jobs.long.drop(self)
        self._outcome = None
        self.changed.emit()

    def start(self) -> None:
        if request := self.request:
            self._prompts.withdraw()
            if not any(spec.run for spec in request.entries):
                self._chosen = request.entries  # What it trains must not change the list.
            title = f"Comparing {len(request.entries)} models"
            self._start(self._jobs.long, title, partial(_compare, request), self._arrived)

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
        self._episode.show("opening a failure", episode, name=name)
        run = outcome.runs[index]
        spec = ModelSpec(run=str(run.path)) if run else outcome.request.entries[index]
        self._model.use(replace(spec, words=outcome.request.shared.words), run)
        self._selection.set([record.photo])
        self._prompts.go(PageId.EPISODE)

    def _arrived(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def _stopped(self, error: Exception) -> None:
        choose = partial(self.choose, self.entries)
        self._recovery.report(error, self.shared, choose, self.start)


def _compare(request: ComparisonRequest, context: JobContext) -> Outcome:
    from fewshift.api.benchmarking import compare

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
