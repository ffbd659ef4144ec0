"""The method or run that the user chose, loaded in the background."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fewshift.data.dataset import Dataset
from fewshift.errors import FewshiftError
from fewshift.features.backbones import DEFAULT_BACKBONE
from fewshift.jobs import JobContext
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.params import Field
from fewshift.storage.hub import DownloadNotAgreed
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.part import Part

if TYPE_CHECKING:
    from fewshift.models.model import Model

OWN_METHOD = "auto"


class ChosenModel(Part):
    def _set_up(self) -> None:
        self.is_chosen = False
        """Until the user picks a method, it is Auto for their own photos and else ProtoNet."""
        self._backbone = ""
        """The one that the user picked, if any."""
        self.spec = ModelSpec(method=DEFAULT_METHOD)
        self.run: Run | None = None
        self.loaded: Model | None = None
        self.problem: Notice | None = None
        """Why nothing is loaded, when nothing is loading either."""
        self._loaded_for: object = None
        self._workspace.engine.ready.connect(self.reload)
        self._workspace.ownership.changed.connect(self._follow_photos)

    @property
    def title(self) -> str:
        method = self._workspace.engine.methods.get(self.spec.method)
        return self.run.name if self.run else method.title if method else "Loading…"

    @property
    def uses_demo_backbone(self) -> bool:
        """Whether the shipped Conv-4 is standing in for the default backbone."""
        if self.loaded is None or self.spec.backbone or self.run:
            return False
        return bool(self.loaded.extractor.backbone.weights)

    @property
    def training_backbone(self) -> str:
        """Heads are trained on the backbone in use. Empty is the default."""
        if self.run:
            return "" if self.run.backbone.weights else self.run.backbone.name
        method = self._workspace.engine.methods.get(self.spec.method)
        own = method.default_backbone if method and not self.uses_demo_backbone else ""
        return self.spec.backbone or ("" if own == DEFAULT_BACKBONE else own)

    def scoring_fields(self) -> tuple[Field, ...]:
        if self.loaded is None:
            return ()
        from fewshift.training.descriptions import scoring_fields

        return scoring_fields(self.loaded.method.name, self.loaded.method.params.as_dict())

    def use_method(self, name: str) -> None:
        self.use(self._spec_of(name))

    def use_run(self, run: Run) -> None:
        self.run = run
        self.use(ModelSpec(run=str(run.path)))

    def use_backbone(self, name: str) -> None:
        self.run, self._backbone = None, name
        if name == "siglip2":
            self._workspace.preferences.prefer_backbone("")
        self.spec = self._spec_of(self.spec.method or self._default_method())
        self.reload()

    def change_settings(self, settings: Mapping[str, object]) -> None:
        self.use(replace(self.spec, settings={**self.spec.settings, **settings}))

    def use_precision(self, precision: str) -> None:
        self.spec = replace(self.spec, precision=precision)
        self.reload()

    def with_precision(self, spec: ModelSpec) -> ModelSpec:
        """One precision serves the whole window, but int8 cannot serve the Paper recipe."""
        precision = self.spec.precision
        is_possible = (precision, spec.recipe) != ("int8", "paper")
        return replace(spec, precision=precision if is_possible else "auto")

    def use(self, spec: ModelSpec) -> None:
        self.spec, self.is_chosen = self.with_precision(spec), True
        self.run = self.run if spec.run else None
        self.reload()

    def restore(self, spec: ModelSpec, is_chosen: bool) -> None:
        self.spec, self.is_chosen, self.run = spec, is_chosen, None
        self._backbone = (
            "" if spec.backbone == self._workspace.preferences.own_backbone else spec.backbone
        )
        if spec.run:
            with suppress(FewshiftError):  # Loading it says why.
                self.run = open_run(spec.run)
        self._follow_photos()
        self.reload()

    def reload(self) -> None:
        self.loaded = self.problem = None
        self._loaded_for = subject = self._subject()
        if self._workspace.engine.is_ready:
            work = partial(_load, *subject)
            self._jobs.predictions.drop("scoring")
            self._jobs.predictions.submit(
                Job(
                    f"Loading {self.title}",
                    work,
                    self._arrived,
                    key="model",
                    stopped=self._stopped,
                    explains=(FewshiftError, DownloadNotAgreed),
                )
            )
        self.changed.emit()

    def _arrived(self, model: "Model") -> None:
        self.loaded = model
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.problem = self._workspace.recovery.explain(error, self.reload)
        self.changed.emit()

    def _default_method(self) -> str:
        return OWN_METHOD if self._workspace.ownership.is_own else DEFAULT_METHOD

    def _spec_of(self, method: str) -> ModelSpec:
        is_preferred = method == OWN_METHOD and not self._workspace.ownership.is_demo
        preferred = self._workspace.preferences.own_backbone * is_preferred
        return self.with_precision(ModelSpec(method, backbone=self._backbone or preferred))

    def _subject(self) -> tuple[ModelSpec, bool, Dataset | None]:
        """Auto learns from a data set's training classes, but only for that set's episodes."""
        ownership = self._workspace.ownership
        adapts = self.spec.method == OWN_METHOD and not ownership.is_own
        return self.spec, ownership.is_demo, self._workspace.data.untagged if adapts else None

    def _follow_photos(self) -> None:
        if not self.is_chosen:
            self.spec = self._spec_of(self._default_method())
        if not self.run and self._subject() != self._loaded_for:
            self.reload()


def _load(spec: ModelSpec, for_demo: bool, dataset: Dataset | None, context: JobContext) -> "Model":
    from fewshift.models.adaptation import adapted
    from fewshift.models.model import load_model

    model = load_model(spec, context, for_demo=for_demo)
    return adapted(model, dataset, context) if dataset else model
