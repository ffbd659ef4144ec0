"""Several models on identical episodes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QObject, Signal

from fewshift.analysis.breakdown import PhotoRecord
from fewshift.analysis.comparison import Comparison
from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.jobs import JobContext
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.reports.matrices import Matrix, difference_matrix
from fewshift.reports.summaries import scores_table
from fewshift.reports.tables import Table
from fewshift.storage.runs import Run, open_run
from fewshift.words.lookup import UnknownWords
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.curves import Curves
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.derived import Derived
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.failures import Focus
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.model import ChosenModel, ask_for_words
from fewshift_app.workspace.prompts import Prompts
from fewshift_app.workspace.sampling import Sampling
from fewshift_app.workspace.selection import Selection

if TYPE_CHECKING:
    from fewshift.api import Options

Disagreements = tuple[list[PhotoRecord], list[PhotoRecord]]
"""The photos that only the first model got wrong, and those that only the other did."""


@dataclass(frozen=True)
class Request:
    dataset: Dataset
    entries: tuple[ModelSpec, ...]
    shared: ModelSpec
    settings: EpisodeSettings


@dataclass(frozen=True, eq=False)
class Outcome:
    request: Request
    comparison: Comparison
    table: Table
    differences: dict[int, Matrix]
    verdicts: dict[int, str]
    curves: dict[str, Curves]
    runs: list[Run | None]


class Comparing(QObject):
    changed = Signal()

    def __init__(
        self,
        parent: QObject,
        jobs: Jobs,
        prompts: Prompts,
        data: Data,
        sampling: Sampling,
        model: ChosenModel,
        episode: EditedEpisode,
        selection: Selection,
    ) -> None:
        super().__init__(parent)
        self._jobs, self._prompts, self._data, self._sampling = jobs, prompts, data, sampling
        self._model, self._episode, self._selection = model, episode, selection
        self.entries: tuple[ModelSpec, ...] = (ModelSpec(DEFAULT_METHOD), ModelSpec("mcd"))
        """The first is the baseline."""
        self.shared = ModelSpec()
        """The settings and words of every entry that can use them."""
        self._outcome: Outcome | None = None
        self._photos = Derived[Disagreements](jobs.lookups, "Comparing photos", self.changed)
        for signal in (data.changed, sampling.changed, jobs.long.changed):
            signal.connect(self.changed)

    @property
    def request(self) -> Request | None:
        dataset = self._data.dataset
        if dataset is None or len(self.entries) < 2:
            return None
        return Request(dataset, self.entries, self.shared, self._sampling.settings)

    @property
    def outcome(self) -> Outcome | None:
        """None unless it answers the current request."""
        return self._outcome if self._outcome and self._outcome.request == self.request else None

    @property
    def is_running(self) -> bool:
        return self._jobs.find("comparison") is not None

    def choose(self, entries: Sequence[ModelSpec], shared: ModelSpec | None = None) -> None:
        self.entries, self.shared = tuple(entries), shared or self.shared
        self.changed.emit()

    def start(self) -> None:
        if request := self.request:
            self._prompts.withdraw()
            self._jobs.long.submit(
                Job(
                    f"Comparing {len(request.entries)} models",
                    partial(_compare, request),
                    self._arrived,
                    key="comparison",
                    stopped=self._stopped,
                    explains=(UnknownWords,),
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
        self._episode.show("opening a failure", episode, name=name)
        self._model.run = run = outcome.runs[index]
        spec = ModelSpec(run=str(run.path)) if run else outcome.request.entries[index]
        self._model.use(replace(spec, words=outcome.request.shared.words))
        self._selection.set([record.photo])
        self._prompts.page_wanted.emit("Episode")

    def _arrived(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def _stopped(self, error: Exception) -> None:
        def restart(shared: ModelSpec) -> None:
            self.choose(self.entries, shared)
            self.start()

        if isinstance(error, UnknownWords):
            ask_for_words(self._prompts, error, self.shared, restart)


def _compare(request: Request, context: JobContext) -> Outcome:
    from fewshift.api import compare

    entries: list[Options] = [
        {"method": spec.method, "model": spec.run, "backbone": spec.backbone}
        for spec in request.entries
    ]
    options = cast("Options", asdict(request.settings))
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
