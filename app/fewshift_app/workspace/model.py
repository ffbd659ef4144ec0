"""The method or run that the user chose, loaded in the background."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fewshift.episodes.edits import all_photos
from fewshift.errors import Cancelled, FewshiftError
from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE, NoPretrainedWeights
from fewshift.jobs import JobContext
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.params import Field
from fewshift.storage.runs import Run
from fewshift.words.lookup import UnknownWords, Words
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.engine import Engine
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.prompts import Notice, Prompts, Question

if TYPE_CHECKING:
    from fewshift.models.model import Model


def ask_for_words(
    prompts: Prompts, error: UnknownWords, spec: ModelSpec, then: Callable[[ModelSpec], object]
) -> None:
    """Ask for words to stand in for unknown names, and go on with a spec that has them."""

    def answered(words: dict[str, str]) -> None:
        then(replace(spec, words=Words(spec.words.files, {**spec.words.substitutes, **words})))

    text = "The word vectors lack these names. Give an English word to stand in for each."
    prompts.asked.emit(Question("Unknown words", text, dict.fromkeys(error.names, ()), answered))


class ChosenModel(QObject):
    changed = Signal()
    paper_wanted = Signal(object)
    """The spec of a backbone with no weights, which the user chose to train from pixels."""

    def __init__(
        self,
        parent: QObject,
        jobs: Jobs,
        prompts: Prompts,
        engine: Engine,
        data: Data,
        episode: EditedEpisode,
    ) -> None:
        super().__init__(parent)
        self._jobs, self._prompts, self._engine = jobs, prompts, engine
        self._data, self._episode = data, episode
        self.spec = ModelSpec(method=DEFAULT_METHOD)
        self.run: Run | None = None
        self.loaded: Model | None = None
        self.problem: Notice | None = None
        """Why nothing is loaded, when nothing is loading either."""
        self._for_demo = True
        self._demo_paths: frozenset[str] = frozenset()
        engine.ready.connect(self.reload)
        data.changed.connect(self._follow_photos)
        episode.changed.connect(self._follow_photos)

    @property
    def title(self) -> str:
        method = self._engine.methods.get(self.spec.method)
        return self.run.name if self.run else method.title if method else "Loading…"

    @property
    def uses_demo_backbone(self) -> bool:
        """Whether the shipped Conv-4 is standing in for the default backbone."""
        if self.loaded is None or self.spec.backbone or self.run:
            return False
        return bool(self.loaded.extractor.backbone.weights)

    def scoring_fields(self) -> tuple[Field, ...]:
        if self.loaded is None:
            return ()
        from fewshift.catalogue import scoring_fields

        return scoring_fields(self.loaded.method.name, self.loaded.method.params.as_dict())

    def use_method(self, name: str) -> None:
        self.run = None
        self.use(ModelSpec(method=name, backbone=self.spec.backbone))

    def use_run(self, run: Run) -> None:
        self.run = run
        self.use(ModelSpec(run=str(run.path)))

    def use_backbone(self, name: str) -> None:
        self.run = None
        self.use(ModelSpec(method=self.spec.method or DEFAULT_METHOD, backbone=name))

    def change_settings(self, settings: Mapping[str, object]) -> None:
        self.use(replace(self.spec, settings={**self.spec.settings, **settings}))

    def use(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.reload()

    def download_default_backbone(self) -> None:
        backbone = BACKBONES[DEFAULT_BACKBONE]
        title = f"Downloading {backbone.title}"
        if not self._jobs.find(title):
            self._jobs.downloads.submit(
                Job(title, backbone.weights_file, lambda _: self.reload(), title, can_retry=True)
            )

    def reload(self) -> None:
        self.loaded = self.problem = None
        if self._engine.is_ready:
            work = partial(_load, self.spec, self._for_demo)
            self._jobs.live.drop("scoring")
            self._jobs.live.submit(
                Job(
                    f"Loading {self.title}",
                    work,
                    self._arrived,
                    key="model",
                    stopped=self._stopped,
                    explains=(FewshiftError,),
                )
            )
        self.changed.emit()

    def explain(self, error: Exception, retry: Callable[[], object]) -> Notice:
        """Describe why work with this model stopped, with the actions that may cure it."""
        actions: dict[str, Callable[[], object]] = {"Retry": retry}
        text = (
            "Stopped before there were predictions." if isinstance(error, Cancelled) else str(error)
        )
        if isinstance(error, UnknownWords):
            ask = partial(ask_for_words, self._prompts, error, self.spec, self.use)
            text = f"The word vectors lack {', '.join(error.names[:8])}."
            actions = {"Give substitutes…": ask}
        elif isinstance(error, NoPretrainedWeights):
            text = f"{self.spec.backbone} has no pretrained weights, so it must be trained first."
            actions = {
                "Use the Paper recipe": partial(self.paper_wanted.emit, self.spec),
                "Use the default backbone": partial(self.use_backbone, ""),
            }
        return Notice(text, actions, is_problem=not isinstance(error, Cancelled))

    def _arrived(self, model: "Model") -> None:
        self.loaded = model
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.problem = self.explain(error, self.reload)
        self.changed.emit()

    def _follow_photos(self) -> None:
        """The demo's own backbone knows only the demo's drawings, so it never scores others."""
        dataset = self._data.dataset
        if dataset and dataset.is_demo:
            self._demo_paths = frozenset(dataset.paths)
        for_demo = (dataset is None or dataset.is_demo) and all(
            photo.path in self._demo_paths for photo in all_photos(self._episode.current)
        )
        if for_demo != self._for_demo:
            self._for_demo = for_demo
            if not self.run:
                self.reload()


def _load(spec: ModelSpec, for_demo: bool, context: JobContext) -> "Model":
    from fewshift.models.model import load_model

    return load_model(spec, context, for_demo=for_demo)
