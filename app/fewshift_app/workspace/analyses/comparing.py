"""Several models on identical episodes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.jobs import JobContext
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.reports.matrices import Matrix, difference_matrix
from fewshift.reports.scores import scores_table, shots_table
from fewshift.reports.tables import Table
from fewshift.results.breakdown import PhotoRecord
from fewshift.results.comparison import Comparison, Side
from fewshift_app.prompts import PageId
from fewshift_app.workspace.analyses.failures import Focus
from fewshift_app.workspace.analyses.training import Curves
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Recovery, Runs, Sampling
from fewshift_app.workspace.model.chosen import without_features
from fewshift_app.workspace.session import EditedEpisode, OpenDataset, Selection

if TYPE_CHECKING:
    from fewshift.api.keywords import CompareOptions, ModelOptions

Disagreements = tuple[Side, Side]
"""The photos on which a model does better than the baseline, and those on which it does worse."""


@dataclass(frozen=True)
class Design:
    """What a comparison does beyond one training and one set of episodes."""

    seeds: int = 1
    train_on: str = ""
    """The path of another data set."""
    by_shots: tuple[int, ...] = ()

    @property
    def options(self) -> dict[str, object]:
        """Those in use, by their keywords."""
        usual = asdict(Design())
        return {name: value for name, value in asdict(self).items() if value != usual[name]}


@dataclass(frozen=True)
class ComparisonRequest:
    dataset: Dataset
    entries: tuple[ModelSpec, ...]
    shared: ModelSpec
    settings: EpisodeSettings
    design: Design


@dataclass(frozen=True, eq=False)
class Repeat:
    """One seed's share of a comparison."""

    comparison: Comparison
    differences: dict[int, Matrix]
    curves: dict[str, Curves]
    runs: list[Run | None]


@dataclass(frozen=True, eq=False)
class Outcome:
    request: ComparisonRequest
    comparison: Comparison
    table: Table
    by_shots: Table | None
    verdicts: dict[int, str]
    repeats: list[Repeat]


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
        self.design = Design()
        self._outcome: Outcome | None = None
        self._photos = Derived[Disagreements](jobs.lookups, "Comparing photos", self.changed)
        for part in (data, sampling, model, runs):
            part.changed.connect(self.changed)
        jobs.long.changed.connect(self.changed)
        model.features_outdated.connect(self._drop_features)

    @property
    def entries(self) -> tuple[ModelSpec, ...]:
        """The first is the baseline. Until the user chooses, it faces what they have trained."""
        if self._chosen is not None:
            return self._chosen
        newest = self._runs.newest_by_method()
        trains_again = self.design.seeds > 1 or self.design.train_on
        rivals = [
            (recipe_of(run) if trains_again else None) or ModelSpec(run=str(run.path))
            for run in newest
        ]
        return ModelSpec(DEFAULT_METHOD), *(rivals or [ModelSpec("mcd")])

    @property
    def request(self) -> ComparisonRequest | None:
        dataset = self._data.dataset
        if dataset is None or len(self.entries) < 2:
            return None
        shared = self._model.with_precision(self.shared)
        return ComparisonRequest(
            dataset, self.entries, shared, self._sampling.settings, self.design
        )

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

    def change_design(self, **changes: Any) -> None:
        self.design = replace(self.design, **changes)
        self.changed.emit()

    def _drop_features(self) -> None:
        if self._chosen:
            specs = [*map(without_features, self._chosen)]
            self.choose([spec for place, spec in enumerate(specs) if spec not in specs[:place]])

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

    def disagreements(self, repeat: Repeat, index: int, focus: Focus) -> Disagreements | None:
        comparison = repeat.comparison

        def work(_: JobContext) -> Disagreements:
            within = comparison.breakdowns[0].select(**focus.filters)
            return comparison.better_in(index, 0, within), comparison.better_in(0, index, within)

        return self._photos.get((repeat, index, focus), work)

    def open(self, repeat: Repeat, index: int, record: PhotoRecord) -> None:
        """Show the episode of a record, as model ``index`` predicts it."""
        if (outcome := self.outcome) is None:
            return
        episode = repeat.comparison.evaluations[index].episodes.episode(record.episode)
        name = f"Episode {record.episode + 1:,} of the comparison"
        self._episode.show("opening a failure", episode, name=name)
        run = repeat.runs[index]
        spec = ModelSpec(run=str(run.path)) if run else outcome.request.entries[index]
        self._model.use(replace(spec, words=outcome.request.shared.words), run)
        self._selection.set([record.photo])
        self._prompts.go(PageId.EPISODE)

    def _arrived(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def _stopped(self, error: Exception) -> None:
        choose = partial(self.choose, self.entries)
        self._recovery.report(error, self.shared, choose, self.start)


def recipe_of(run: Run) -> ModelSpec | None:
    """What trains a Quick run again, unless that needs files of the user's own."""
    from fewshift.training.descriptions import training_fields

    if run.recipe != "quick" or run.backbone.origin != "pretrained" or run.words.files:
        return None
    defaults = {field.name: field.default for field in training_fields(run.method, run.recipe)}
    settings = {name: value for name, value in run.settings.items() if value != defaults.get(name)}
    return ModelSpec(run.method, backbone=run.backbone.name, settings=settings)


def _compare(request: ComparisonRequest, context: JobContext) -> Outcome:
    from fewshift.api.benchmarking import compare

    entries: list[ModelOptions] = [
        {"method": s.method, "model": s.run, "backbone": s.backbone, "settings": s.settings}
        for s in request.entries
    ]
    options = cast("CompareOptions", asdict(request.settings) | request.design.options)
    options["precision"] = request.shared.precision
    options["settings"] = request.shared.settings
    options["substitutes"] = request.shared.words.substitutes
    comparison = compare(request.dataset, entries, context=context, **options)
    others = range(1, len(entries))

    def repeat(seed: Comparison) -> Repeat:
        return Repeat(
            seed,
            {index: difference_matrix(seed, index) for index in others},
            {e.title: Curves(e.curves) for e in seed.evaluations if e.curves},
            [open_run(path) if (path := e.provenance["run"]) else None for e in seed.evaluations],
        )

    return Outcome(
        request,
        comparison,
        scores_table(comparison),
        shots_table(comparison) if request.design.by_shots else None,
        {index: comparison.verdict(index) for index in others},
        [*map(repeat, comparison.seeds or [comparison])],
    )
