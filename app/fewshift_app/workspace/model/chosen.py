"""The method or run that the user chose, loaded in the background."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from fewshift.data.dataset import Dataset
from fewshift.data.splits import NONE_CHOSEN, ClassSplit
from fewshift.errors import FewshiftError
from fewshift.features.backbones import DEFAULT_BACKBONE, is_features_file
from fewshift.jobs import JobContext
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, OWN_METHOD, ModelSpec
from fewshift.params import Field
from fewshift.plugins import naming
from fewshift.projects.project import Project
from fewshift.storage.hub import DownloadNotAgreed
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Engine, Jobs, Part, Preferences
from fewshift_app.workspace.session import OpenDataset, Ownership
from fewshift_app.workspace.session.data import is_plain

if TYPE_CHECKING:
    from fewshift.models.model import Model
    from fewshift.training.descriptions import MethodInfo


def without_features(spec: ModelSpec) -> ModelSpec:
    """For another data set: their rows would silently fit any of the same length."""
    return replace(spec, backbone="") if is_features_file(spec.backbone) else spec


class ChosenModel(Part):
    features_outdated = Signal()
    """Another data set has opened, so whoever holds a spec must drop its precomputed features."""

    def __init__(
        self,
        jobs: Jobs,
        preferences: Preferences,
        engine: Engine,
        data: OpenDataset,
        ownership: Ownership,
    ) -> None:
        super().__init__(jobs)
        self._preferences, self._engine, self._data = preferences, engine, data
        self._ownership = ownership
        self.is_chosen = False
        """Until the user picks a method, it is Auto for own or plain photos and else ProtoNet."""
        self._backbone = ""
        """The one that the user picked, if any."""
        self._spec = ModelSpec(method=DEFAULT_METHOD)
        self.robust_to: tuple[str, ...] = ()
        """The changes that the user had taught. They wait while the model cannot learn them."""
        self.run: Run | None = None
        self.loaded: Model | None = None
        self.error: Exception | None = None
        """What stopped the last loading."""
        self._loaded_for: object = None
        self._classes = NONE_CHOSEN
        self.plugins: tuple[str, ...] = ()
        """The files that gave the last model, for a project to name when they are not loaded."""
        self._features_for = ""
        """The data set that precomputed features were chosen for."""
        self._source = ""
        data.changed.connect(self._follow_data)
        engine.ready.connect(self.reload)
        engine.changed.connect(self.reload)
        engine.device_chosen.connect(self.reload)
        ownership.changed.connect(self._follow_photos)

    @property
    def spec(self) -> ModelSpec:
        return replace(self._spec, robust_to=self.robust_to if self.can_be_taught else ())

    @spec.setter
    def spec(self, spec: ModelSpec) -> None:
        self._spec = spec

    @property
    def can_be_taught(self) -> bool:
        return self._spec.method == OWN_METHOD and not is_features_file(self._spec.backbone)

    @property
    def title(self) -> str:
        if self.run or self.method:
            return self.run.title if self.run else self._engine.methods[self.spec.method].title
        # A method whose plugin is not loaded has only its name.
        return self.spec.method if self._engine.is_ready and self.spec.method else "Loading…"

    @property
    def method(self) -> "MethodInfo | None":
        """What the chosen method declares. None for a run, and until the engine is ready."""
        return self._engine.methods.get(self.spec.method)

    @property
    def has_plain_data(self) -> bool:
        return self._data.untagged is not None and is_plain(self._data.untagged)

    @property
    def best_backbone(self) -> str:
        """The default for the user's own photos, once the engine is ready."""
        return self._engine.methods[OWN_METHOD].default_backbone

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
        own = self.method.default_backbone if self.method and not self.uses_demo_backbone else ""
        return self.spec.backbone or ("" if own == DEFAULT_BACKBONE else own)

    def scoring_fields(self) -> tuple[Field, ...]:
        if self.loaded is None:
            return ()
        from fewshift.training.descriptions import scoring_fields

        return scoring_fields(self.loaded.method.name, self.loaded.method.params.as_dict())

    def use_method(self, name: str) -> None:
        self.use(self._spec_of(name))

    def use_run(self, run: Run) -> None:
        self.use(ModelSpec(run=str(run.path)), run)

    def use_backbone(self, name: str) -> None:
        self.run, self._backbone, self._features_for = None, name, ""
        if name == self.best_backbone:
            self._preferences.prefer_backbone("")
        self.spec = self._spec_of(self.spec.method or self._default_method())
        self.reload()

    def change_settings(self, settings: Mapping[str, object]) -> None:
        self.use(replace(self.spec, settings={**self.spec.settings, **settings}))

    def teach(self, changes: tuple[str, ...]) -> None:
        self.robust_to = changes
        self.reload()

    def use_precision(self, precision: str) -> None:
        self.spec = replace(self.spec, precision=precision)
        self.reload()

    def with_precision(self, spec: ModelSpec) -> ModelSpec:
        """One precision serves the whole window, but int8 cannot serve the Paper recipe."""
        precision = self.spec.precision
        is_possible = (precision, spec.recipe) != ("int8", "paper")
        return replace(spec, precision=precision if is_possible else "auto")

    def use(self, spec: ModelSpec, run: Run | None = None) -> None:
        """``run`` is the one that ``spec`` names, unless that is in use already."""
        self.spec, self.is_chosen = self.with_precision(spec), True
        self.run = (run or self.run) if spec.run else None
        self.reload()

    def restore(self, project: Project) -> None:
        spec = replace(project.model, device="auto")
        self.spec, self.is_chosen, self.run = spec, project.is_method_chosen, None
        self.robust_to = spec.robust_to or project.changes_on_hold
        self.plugins, self._features_for = project.plugins, ""
        self._backbone = "" if spec.backbone == self._preferences.own_backbone else spec.backbone
        if spec.run:
            with suppress(FewshiftError):  # Loading it says why.
                self.run = open_run(spec.run)
        self._follow_photos()
        self.reload()

    def follow_split(self, chosen: ClassSplit) -> None:
        """A method that adapts must forget the classes that have become test classes."""
        if chosen != self._classes:
            self._classes = chosen
            self._follow_photos()

    def reload(self) -> None:
        self.loaded = self.error = None
        self._loaded_for = spec, for_demo, dataset, chosen = self._subject()
        if self._engine.is_ready:
            work = partial(_load, spec, dataset, for_demo, chosen, self.plugins)
            self._jobs.predictions.submit(
                Job(
                    f"Loading {self.title}",
                    work,
                    self._arrived,
                    key=self,
                    stopped=self._stopped,
                    explains=(FewshiftError, DownloadNotAgreed),
                )
            )
        self.changed.emit()

    def _arrived(self, model: "Model") -> None:
        self.loaded, self.plugins = model, tuple(model.plugins)
        if model.extractor.backbone.is_precomputed and self._data.dataset:
            self._features_for = str(self._data.dataset.source)
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.error = error
        self.changed.emit()

    def _default_method(self) -> str:
        return OWN_METHOD if self._ownership.is_own or self.has_plain_data else DEFAULT_METHOD

    def _spec_of(self, method: str) -> ModelSpec:
        is_preferred = method == OWN_METHOD and not self._ownership.is_demo
        preferred = self._preferences.own_backbone if is_preferred else ""
        return self.with_precision(ModelSpec(method, backbone=self._backbone or preferred))

    def _subject(self) -> tuple[ModelSpec, bool, Dataset | None, ClassSplit]:
        """A method may learn from a data set's training classes, but only for its episodes."""
        ownership = self._ownership
        adapts = self.method and self.method.adapts and not ownership.is_own
        reads_data = adapts or self._has_features()
        dataset = self._data.untagged if reads_data else None
        return self.spec, ownership.is_demo, dataset, self._classes if adapts else NONE_CHOSEN

    def _has_features(self) -> bool:
        return (
            self.run.backbone.is_precomputed if self.run else is_features_file(self.spec.backbone)
        )

    def _follow_data(self) -> None:
        if dataset := self._data.dataset:
            last, self._source = self._source, str(dataset.source)
            if last not in ("", self._source):
                self.features_outdated.emit()

    def _follow_photos(self) -> None:
        dataset = self._data.dataset
        if dataset and self._features_for not in ("", str(dataset.source)):
            self._features_for = ""
            if is_features_file(self._backbone):
                self._backbone = ""
            self.spec = without_features(self.spec)
        if not self.is_chosen:
            self.spec = self._spec_of(self._default_method())
        if (not self.run or self._has_features()) and self._subject() != self._loaded_for:
            self.reload()


def _load(
    spec: ModelSpec,
    dataset: Dataset | None,
    for_demo: bool,
    chosen: ClassSplit,
    plugins: Sequence[str],
    context: JobContext,
) -> "Model":
    from fewshift.models.adaptation import load_adapted

    with naming(plugins):
        return load_adapted(spec, dataset, context, for_demo=for_demo, chosen=chosen)
