"""What to train, and the training in progress."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings, plan_episodes
from fewshift.errors import Cancelled, FewshiftError
from fewshift.features.backbones import NoPretrainedWeights
from fewshift.jobs import CurvePoint, Event, JobContext, Note
from fewshift.models.runs import Run, import_run
from fewshift.models.spec import ModelSpec
from fewshift.params import Field
from fewshift.training.outline import Outline, outline_task
from fewshift.training.progress_log import follow_training
from fewshift_app.prompts import Notice, PageId
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Derived, Engine, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Recovery, Runs, Sampling
from fewshift_app.workspace.model.chosen import without_features
from fewshift_app.workspace.session import OpenDataset


@dataclass(frozen=True)
class TrainingRequest:
    """Everything that decides a training. Equal requests resume one another."""

    dataset: Dataset
    spec: ModelSpec
    settings: EpisodeSettings


@dataclass(frozen=True)
class Preview:
    outline: Outline
    test: EpisodePlan | None
    problem: str = ""
    """Why the test classes cannot fill the episodes that were asked for."""


def _preview(
    dataset: Dataset, settings: EpisodeSettings, is_wide: bool, context: JobContext
) -> Preview:
    dataset_groups(dataset, context)  # Here the search for copies can be cancelled.
    outline = outline_task(dataset, settings, is_wide=is_wide)
    try:
        return Preview(outline, plan_episodes(dataset, outline.split.test, settings))
    except FewshiftError as error:
        return Preview(outline, None, f"The run could not be tested as set. {error}")


@dataclass
class Series:
    steps: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    kept: int | None = None
    """The step that a finished run kept, which passes over a gain that may be chance."""

    @property
    def best(self) -> tuple[int, float]:
        """Of validation scores, the one that is kept: until then, the first of the highest."""
        if self.kept in self.steps:
            return self.kept, self.values[self.steps.index(self.kept)]
        value = max(self.values)
        return self.steps[self.values.index(value)], value


class Curves:
    def __init__(self, points: Iterable[CurvePoint] = ()) -> None:
        self.stages: dict[str, dict[str, Series]] = defaultdict(lambda: defaultdict(Series))
        self.revision = 0
        for point in points:
            self.add(point)

    @classmethod
    def of(cls, run: Run) -> "Curves":
        curves = cls(run.curves())
        for stage in [*curves.stages.values()][-1:]:
            stage["validation"].kept = run.best_step
        return curves

    def add(self, point: CurvePoint) -> None:
        for name, value in point.values.items():
            series = self.stages[point.stage][name]
            # A resumed stage repeats the steps since its checkpoint.
            kept = bisect_left(series.steps, point.step)
            series.steps[kept:], series.values[kept:] = [point.step], [value]
        self.revision += 1


class Training(Part):
    curves_replaced = Signal()

    def __init__(
        self,
        jobs: Jobs,
        engine: Engine,
        data: OpenDataset,
        model: ChosenModel,
        recovery: Recovery,
        sampling: Sampling,
        runs: Runs,
    ) -> None:
        super().__init__(jobs)
        self._engine, self._data, self._model, self._recovery = engine, data, model, recovery
        self._sampling, self._runs = sampling, runs
        self.spec = ModelSpec(method="mcd")
        self.curves = Curves()
        self.curves_title = ""
        self.notes: list[str] = []
        self.shown_run: Run | None = None
        """The one that ``curves`` are of, unless they are live."""
        self._overlaid: dict[Path, Curves] = {}
        self._preview: Derived[Preview] = Derived(jobs.files, "Planning the task", self.changed)
        self._submitted: list[TrainingRequest] = []
        self._interrupted: list[TrainingRequest] = []
        self._estimated: tuple[TrainingRequest, dict[str, float]] | None = None
        self._live: TrainingRequest | Path | None = None
        for signal in (data.changed, sampling.changed, jobs.long.changed, jobs.analysis.changed):
            signal.connect(self.changed)
        model.changed.connect(self.changed)
        model.features_outdated.connect(self._drop_features)
        recovery.paper_wanted.connect(self.use_paper)

    @property
    def request(self) -> TrainingRequest | None:
        dataset, given = self._data.dataset, self._sampling.settings
        settings = replace(given, protocol=None, queries=None, episodes=EpisodeSettings.episodes)
        spec = self._model.with_precision(self.spec)
        return TrainingRequest(dataset, spec, settings) if dataset else None

    @property
    def is_running(self) -> bool:
        return bool(self._submitted) or self.is_following

    @property
    def is_following(self) -> bool:
        return self._jobs.find("following") is not None

    @property
    def is_submitted(self) -> bool:
        return self.request in self._submitted

    @property
    def would_resume(self) -> bool:
        return self.request in self._interrupted

    @property
    def is_estimating(self) -> bool:
        return self._jobs.find("estimate") is not None

    @property
    def estimate(self) -> dict[str, float] | None:
        """Seconds by stage for the current request, once they have been measured."""
        is_current = self._estimated and self._estimated[0] == self.request
        return self._estimated[1] if self._estimated and is_current else None

    @property
    def preview_problem(self) -> Notice | None:
        return self._preview.problem

    @property
    def overlaid(self) -> list[tuple[Run, Curves]]:
        """The saved runs to draw over ``curves``."""
        shown = self.shown_run and self.shown_run.path
        runs = (run for run in self._runs.all if run.path in self._overlaid and run.path != shown)
        return [(run, self._overlaid[run.path]) for run in runs]

    def preview(self) -> Preview | None:
        """The task that the request comes to, once that is known."""
        if (dataset := self._data.dataset) is None:
            return None
        settings = self._sampling.settings
        is_wide = any(field.name == "wide_episodes" and field.default for field in self.fields())
        asked = dataset, settings, is_wide
        return self._preview.get(asked, partial(_preview, *asked))

    def fields(self) -> tuple[Field, ...]:
        from fewshift.training.descriptions import training_fields

        spec = self.spec
        return training_fields(
            spec.method, spec.recipe, self._sampling.settings.shots, spec.settings
        )

    def choose(self, spec: ModelSpec) -> None:
        """Take a new spec, unless its settings do not go together."""
        previous, self.spec = self.spec, spec
        try:
            self.fields()
        except FewshiftError as error:
            self.spec = previous
            self._prompts.refuse(str(error))
        self.changed.emit()

    def use_paper(self, spec: ModelSpec) -> None:
        self.choose(replace(spec, recipe="paper", settings={}))
        self._prompts.go(PageId.TRAIN)

    def train_method(self, method: str) -> None:
        """Train a method with its defaults, on the backbone that is in use."""
        self.choose(ModelSpec(method=method, backbone=self._model.training_backbone))
        self.start()

    def proceed(self) -> None:
        """Start, except that the Paper recipe is first estimated."""
        if self.spec.recipe == "quick" or self.estimate or self.would_resume:
            self.start()
        elif request := self.request:
            from fewshift.training.estimate import estimate_seconds

            self._jobs.analysis.submit(
                Job(
                    "Estimating the time",
                    partial(estimate_seconds, request.dataset, request.spec, request.settings),
                    partial(self._timed, request),
                    key="estimate",
                    stopped=partial(self._explain, request),
                    explains=(FewshiftError,),
                )
            )

    def start(self) -> None:
        from fewshift.training.train import train_run

        request = self.request
        if request is None or self.is_submitted:
            return
        self._prompts.withdraw()
        self._submitted.append(request)
        title = f"{self._engine.methods[request.spec.method].title} on {request.dataset.name}"
        self._jobs.long.submit(
            Job(
                f"Training {title}",
                lambda context: train_run(
                    request.dataset, request.spec, request.settings, None, context
                ),
                partial(self._trained, request),
                heard=partial(self._draw_event, request, title),
                stopped=partial(self._interrupt, request),
                explains=(FewshiftError,),
            )
        )

    def follow(self, path: Path) -> None:
        """Show the curves of a training that a command is running, and then use its run."""
        title = path.name

        def work(context: JobContext) -> Run:
            return import_run(follow_training(path, context).path)

        heard = partial(self._draw_event, path, title)
        self._live = None
        self._jobs.long.submit(
            Job(f"Following {title}", work, self._finished, key="following", heard=heard)
        )
        self._prompts.go(PageId.TRAIN)

    def show_run(self, run: Run) -> None:
        """Show a saved run's curves, unless live ones are on show."""

        def done(curves: Curves) -> None:
            if not self.is_running:
                self._live = None
                self._show(run.title, curves, list(run.notes), run)

        self._jobs.files.submit(Job("Reading curves", lambda _: Curves.of(run), done, key="curves"))

    def toggle_overlay(self, run: Run) -> None:
        def done(curves: Curves) -> None:
            self._overlaid[run.path] = curves
            self.changed.emit()

        if self._overlaid.pop(run.path, None):
            self.changed.emit()
        else:
            self._jobs.files.submit(Job("Reading curves", lambda _: Curves.of(run), done))

    def clear_overlay(self) -> None:
        self._overlaid = {}
        self.changed.emit()

    def _drop_features(self) -> None:
        self.spec = without_features(self.spec)

    def _show(self, title: str, curves: Curves, notes: list[str], run: Run | None = None) -> None:
        self.shown_run = run
        self.curves_title, self.curves, self.notes = title, curves, notes
        self.curves_replaced.emit()
        self.changed.emit()

    def _draw_event(self, request: TrainingRequest | Path, title: str, event: Event) -> None:
        if request != self._live:
            self._live = request
            self._show(title, Curves(), [])
        if isinstance(event, CurvePoint):
            self.curves.add(event)
        elif isinstance(event, Note) and event.text not in self.notes:
            self.notes.append(event.text)
            self.changed.emit()

    def _timed(self, request: TrainingRequest, seconds: dict[str, float]) -> None:
        self._estimated = (request, seconds)

    def _trained(self, request: TrainingRequest, run: Run) -> None:
        self._submitted.remove(request)
        self._interrupted = [other for other in self._interrupted if other != request]
        self._finished(run)

    def _finished(self, run: Run) -> None:
        self._live = None
        self._runs.refresh()
        self._model.use_run(run)
        self._prompts.tell(
            f"{run.title} is saved, and now makes the predictions.",
            {
                "See where it fails": partial(self._prompts.go, PageId.FAILURES),
                "Compare it": partial(self._prompts.go, PageId.COMPARE),
            },
        )

    def _interrupt(self, request: TrainingRequest, error: Exception) -> None:
        self._submitted.remove(request)
        if isinstance(error, Cancelled) and request == self._live and self.curves.stages:
            self._interrupted.append(request)
        self._explain(request, error)

    def _explain(self, request: TrainingRequest, error: Exception) -> None:
        if isinstance(error, NoPretrainedWeights):
            self._prompts.refuse(
                f"{request.spec.backbone} has no pretrained weights for the Quick recipe to build "
                "on. The Paper recipe trains it from pixels.",
                {"Use the Paper recipe": partial(self.use_paper, request.spec)},
            )
        else:
            self._recovery.report(error, request.spec, self.choose, self.proceed)
