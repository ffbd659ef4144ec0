"""What to train, and the training in progress."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import Cancelled, FewshiftError
from fewshift.features.backbones import NoPretrainedWeights
from fewshift.jobs import CurvePoint, Event, JobContext, Note
from fewshift.models.runs import Run, import_run
from fewshift.models.spec import ModelSpec
from fewshift.params import Field
from fewshift.training.progress_log import follow_training
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.curves import Curves
from fewshift_app.workspace.part import Part


@dataclass(frozen=True)
class TrainingRequest:
    """Everything that decides a training. Equal requests resume one another."""

    dataset: Dataset
    spec: ModelSpec
    settings: EpisodeSettings


class Training(Part):
    curves_replaced = Signal()

    def _set_up(self) -> None:
        self.spec = ModelSpec(method="mcd")
        self.curves = Curves()
        self.curves_title = ""
        self.notes: list[str] = []
        self._submitted: list[TrainingRequest] = []
        self._interrupted: list[TrainingRequest] = []
        self._estimated: tuple[TrainingRequest, dict[str, float]] | None = None
        self._live: TrainingRequest | Path | None = None
        for signal in (
            self._workspace.data.changed,
            self._workspace.sampling.changed,
            self._jobs.long.changed,
            self._jobs.analysis.changed,
        ):
            signal.connect(self.changed)
        self._workspace.model.changed.connect(self.changed)

    @property
    def request(self) -> TrainingRequest | None:
        dataset, given = self._workspace.data.dataset, self._workspace.sampling.settings
        settings = EpisodeSettings(ways=given.ways, shots=given.shots, seed=given.seed)
        spec = self._workspace.model.with_precision(self.spec)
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

    def fields(self) -> tuple[Field, ...]:
        from fewshift.training.descriptions import training_fields

        spec = self.spec
        return training_fields(
            spec.method, spec.recipe, self._workspace.sampling.settings.shots, spec.settings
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
        self._prompts.go("Train")

    def train_method(self, method: str) -> None:
        """Train a method with its defaults, on the backbone that is in use."""
        self.choose(ModelSpec(method=method, backbone=self._workspace.model.training_backbone))
        self.start()

    def proceed(self) -> None:
        """Start, except that the Paper recipe is first estimated."""
        if self.spec.recipe == "quick" or self.estimate or self.would_resume:
            self.start()
        elif request := self.request:
            self._jobs.analysis.submit(
                Job(
                    "Estimating the time",
                    partial(_estimate, request),
                    partial(self._timed, request),
                    key="estimate",
                    stopped=partial(self._explain, request),
                    explains=(FewshiftError,),
                )
            )

    def start(self) -> None:
        from fewshift.methods import method_class

        request = self.request
        if request is None or self.is_submitted:
            return
        self._prompts.withdraw()
        self._submitted.append(request)
        title = f"{method_class(request.spec.method).title} on {request.dataset.name}"
        self._jobs.long.submit(
            Job(
                f"Training {title}",
                partial(_train, request),
                partial(self._trained, request),
                heard=partial(self._heard, request, title),
                stopped=partial(self._stopped, request),
                explains=(FewshiftError,),
            )
        )

    def follow(self, path: Path) -> None:
        """Show the curves of a training that a command is running, and then use its run."""
        title = path.name

        def work(context: JobContext) -> Run:
            return import_run(follow_training(path, context).path)

        heard = partial(self._heard, path, title)
        self._live = None
        self._jobs.long.submit(
            Job(f"Following {title}", work, self._finished, key="following", heard=heard)
        )
        self._prompts.go("Train")

    def show_run(self, run: Run) -> None:
        """Show a saved run's curves, unless live ones are on show."""

        def done(curves: Curves) -> None:
            if not self.is_running:
                self._live = None
                self._show(run.name, curves, list(run.notes))

        self._jobs.files.submit(
            Job("Reading curves", lambda _: Curves(run.curves()), done, key="curves")
        )

    def _show(self, title: str, curves: Curves, notes: list[str]) -> None:
        self.curves_title, self.curves, self.notes = title, curves, notes
        self.curves_replaced.emit()
        self.changed.emit()

    def _heard(self, request: TrainingRequest | Path, title: str, event: Event) -> None:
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
        self._workspace.runs.refresh()
        self._workspace.model.use_run(run)
        self._prompts.tell(
            f"{run.name} is saved, and now makes the predictions.",
            {
                "See where it fails": partial(self._prompts.go, "Failures"),
                "Compare it": partial(self._prompts.go, "Compare"),
            },
        )

    def _stopped(self, request: TrainingRequest, error: Exception) -> None:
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
            self._workspace.recovery.report(error, request.spec, self.choose, self.proceed)


def _train(request: TrainingRequest, context: JobContext) -> Run:
    from fewshift.training.train import train_run

    return train_run(request.dataset, request.spec, request.settings, context=context)


def _estimate(request: TrainingRequest, context: JobContext) -> dict[str, float]:
    from fewshift.training.estimate import estimate_seconds

    return estimate_seconds(request.dataset, request.spec, request.settings, context)
