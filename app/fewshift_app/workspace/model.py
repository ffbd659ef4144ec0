"""The method or run that the user chose, loaded in the background."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fewshift.data.dataset import Dataset
from fewshift.data.index import PhotoChanged
from fewshift.episodes.edits import all_photos
from fewshift.episodes.episode import Episode
from fewshift.errors import Cancelled, FewshiftError
from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE, NoPretrainedWeights
from fewshift.jobs import JobContext
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.params import Field
from fewshift.storage.hub import DownloadNotAgreed
from fewshift.storage.runs import Run, open_run
from fewshift.words.lookup import UnknownWords, Words
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.engine import Engine
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.jobs import Jobs, download_name
from fewshift_app.workspace.preferences import Preferences
from fewshift_app.workspace.prompts import Notice, Prompts, Question
from fewshift_app.workspace.review import EditedReview

if TYPE_CHECKING:
    from fewshift.models.model import Model

_OWN_METHOD, _SMALLER_BACKBONE = "auto", "dinov2"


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
        preferences: Preferences,
        engine: Engine,
        data: Data,
        episode: EditedEpisode,
        review: EditedReview,
    ) -> None:
        super().__init__(parent)
        self._jobs, self._prompts, self._engine = jobs, prompts, engine
        self._data, self._episode, self._review = data, episode, review
        self._preferences = preferences
        self.is_chosen = False
        """Until the user picks a method, it is Auto for their own photos and else ProtoNet."""
        self._backbone = ""
        """The one that the user picked, if any."""
        self.spec = ModelSpec(method=DEFAULT_METHOD)
        self.run: Run | None = None
        self.loaded: Model | None = None
        self.problem: Notice | None = None
        """Why nothing is loaded, when nothing is loading either."""
        self.is_own = False
        """Whether the photos are the user's own, rather than a data set's."""
        self._for_demo = True
        self._adapted_to: Dataset | None = None
        self._data_paths: frozenset[str] = frozenset()
        self._compared: tuple[object, object, bool] = (None, None, False)
        engine.ready.connect(self.reload)
        data.changed.connect(self._follow_data)
        review.changed.connect(self._follow_photos)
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

    @property
    def training_backbone(self) -> str:
        """Heads are trained on the backbone in use. Empty is the default."""
        if self.run:
            return "" if self.run.backbone.weights else self.run.backbone.name
        method = self._engine.methods.get(self.spec.method)
        own = method.default_backbone if method and not self.uses_demo_backbone else ""
        return self.spec.backbone or ("" if own == DEFAULT_BACKBONE else own)

    def scoring_fields(self) -> tuple[Field, ...]:
        if self.loaded is None:
            return ()
        from fewshift.catalogue import scoring_fields

        return scoring_fields(self.loaded.method.name, self.loaded.method.params.as_dict())

    def use_method(self, name: str) -> None:
        self.use(self._spec_of(name))

    def use_run(self, run: Run) -> None:
        self.run = run
        self.use(ModelSpec(run=str(run.path)))

    def use_backbone(self, name: str) -> None:
        self.run, self._backbone = None, name
        if name == "siglip2":
            self._preferences.prefer_backbone("")
        self.spec = self._spec_of(self.spec.method or self._default_method())
        self.reload()

    def change_settings(self, settings: Mapping[str, object]) -> None:
        self.use(replace(self.spec, settings={**self.spec.settings, **settings}))

    def use(self, spec: ModelSpec) -> None:
        self.spec, self.is_chosen, self.run = spec, True, self.run if spec.run else None
        self.reload()

    def restore(self, spec: ModelSpec, is_chosen: bool) -> None:
        self.spec, self.is_chosen, self.run = spec, is_chosen, None
        self._backbone = "" if spec.backbone == self._preferences.own_backbone else spec.backbone
        if spec.run:
            with suppress(FewshiftError):  # Loading it says why.
                self.run = open_run(spec.run)
        self._follow_photos()
        self.reload()

    def download_default_backbone(self) -> None:
        backbone = BACKBONES[DEFAULT_BACKBONE]
        title = f"Downloading {backbone.title}"
        self._preferences.agree_to_download(backbone.repository)
        if not self._jobs.find(title):
            self._jobs.downloads.submit(
                Job(title, backbone.weights_file, lambda _: self.reload(), title, can_retry=True)
            )

    def reload(self) -> None:
        self.loaded = self.problem = None
        self._adapted_to = self._data_to_adapt_to()
        if self._engine.is_ready:
            work = partial(_load, self.spec, self._for_demo, self._adapted_to)
            self._jobs.live.drop("scoring")
            self._jobs.live.submit(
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

    def explain(self, error: Exception, retry: Callable[[], object]) -> Notice:
        """Describe why work with this model stopped, with the actions that may cure it."""
        actions: dict[str, Callable[[], object]] = {"Retry": retry}
        text = (
            "Stopped before there were predictions." if isinstance(error, Cancelled) else str(error)
        )
        if isinstance(error, DownloadNotAgreed):
            return self._offer_download(error.repository, retry)
        if isinstance(error, UnknownWords):
            ask = partial(ask_for_words, self._prompts, error, self.spec, self.use)
            text = f"The word vectors lack {', '.join(error.names[:8])}."
            actions = {"Give substitutes…": ask}
        elif isinstance(error, PhotoChanged) and self._data.source:
            actions = {"Open it again": self._data.reopen}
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

    def _offer_download(self, repository: str, retry: Callable[[], object]) -> Notice:
        smaller = BACKBONES[_SMALLER_BACKBONE]

        def download() -> None:
            self._preferences.agree_to_download(repository)
            retry()

        def use_smaller() -> None:
            self._preferences.agree_to_download(smaller.repository)
            self._preferences.prefer_backbone(smaller.name)
            self.use_backbone("" if self.spec.method == _OWN_METHOD else smaller.name)

        text = f"{self.title} needs one download. Your photos stay on this computer."
        actions: dict[str, Callable[[], object]] = {
            f"Download {download_name(repository)}": download
        }
        if repository == BACKBONES["siglip2"].repository and not self.run:
            text += " SigLIP 2 is the most accurate; DINOv2 is smaller and faster."
            name = download_name(smaller.repository) if smaller.needs_download else smaller.title
            actions[f"Use {name}"] = use_smaller
        return Notice(text, actions)

    def _default_method(self) -> str:
        return _OWN_METHOD if self.is_own else DEFAULT_METHOD

    def _spec_of(self, method: str) -> ModelSpec:
        preferred = self._preferences.own_backbone if method == _OWN_METHOD else ""
        return ModelSpec(method, backbone=self._backbone or ("" if self._for_demo else preferred))

    def _data_to_adapt_to(self) -> Dataset | None:
        """Auto learns from a data set's training classes, but only for that set's episodes."""
        return self._data.untagged if self.spec.method == _OWN_METHOD and not self.is_own else None

    def _follow_data(self) -> None:
        self._data_paths = frozenset(self._data.dataset.paths if self._data.dataset else ())
        self._follow_photos()

    def _lacks_any(self, paths: tuple[str, ...]) -> bool:
        """Whether the data set does. The list may be huge, and is asked about at every edit."""
        if paths is not self._compared[0] or self._data_paths is not self._compared[1]:
            self._compared = paths, self._data_paths, not self._data_paths.issuperset(paths)
        return self._compared[2]

    def _follow_photos(self) -> None:
        """The demo's own backbone knows only the demo's drawings, so it never scores others."""
        dataset, episode = self._data.dataset, self._episode
        is_demo = dataset is not None and dataset.is_demo
        # A stray query does not make a data set's episode the user's own, but it does the demo's.
        photos = all_photos(episode.current if is_demo else Episode(episode.current.supports))
        is_foreign = any(photo.path not in self._data_paths for photo in photos)
        to_label = () if episode.is_sample else self._review.current.photos
        is_labelling = self._lacks_any(to_label)
        self.is_own = is_labelling or (is_foreign and episode.is_edited)
        before = (self.spec, self._for_demo, self._adapted_to)
        # With no photos at all, the demo's backbone spares a download that nothing needs yet.
        self._for_demo = (is_demo or dataset is None) and not is_foreign and not is_labelling
        if not self.is_chosen:
            self.spec = self._spec_of(self._default_method())
        if not self.run and (self.spec, self._for_demo, self._data_to_adapt_to()) != before:
            self.reload()


def _load(spec: ModelSpec, for_demo: bool, dataset: Dataset | None, context: JobContext) -> "Model":
    from fewshift.models.adaptation import adapted
    from fewshift.models.model import load_model

    model = load_model(spec, context, for_demo=for_demo)
    return adapted(model, dataset, context) if dataset else model
