"""Why work with a model stopped, as a notice with the actions that may cure it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal

from fewshift.data.dataset import UnreadableClass
from fewshift.data.index import PhotoChanged
from fewshift.errors import Cancelled, FewshiftError, Int8Refused
from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE, NoPretrainedWeights
from fewshift.models.spec import OWN_METHOD, ModelSpec
from fewshift.plugins import NotRegistered
from fewshift.storage.hub import DownloadNotAgreed
from fewshift.words.lookup import UnknownWords, Words
from fewshift_app.prompts import Notice, Question
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part, Preferences, download_name
from fewshift_app.workspace.model.chosen import ChosenModel
from fewshift_app.workspace.session import OpenDataset

_Action = Callable[[], object]


class Recovery(Part):
    paper_wanted = Signal(object)
    """The user wants to train this `ModelSpec` by the Paper recipe."""
    class_unwanted = Signal(str)
    plugin_wanted = Signal()

    def __init__(
        self, jobs: Jobs, preferences: Preferences, data: OpenDataset, model: ChosenModel
    ) -> None:
        super().__init__(jobs)
        self._preferences, self._data, self._model = preferences, data, model
        self.model_problem: Notice | None = None
        """Why no model is loaded, when none is loading either."""
        model.changed.connect(self._follow_model)

    def explain(self, error: Exception, retry: _Action) -> Notice:
        """For work with the chosen model."""
        model, data = self._model, self._data
        if isinstance(error, Cancelled):
            return Notice("Stopped before there were predictions.", {"Retry": retry})
        if isinstance(error, DownloadNotAgreed):
            return self._offer_download(error.repository, retry)
        text, actions = str(error), self._retries(error, retry)
        if isinstance(error, UnknownWords):
            text = f"The word vectors lack {', '.join(error.names[:8])}."
            actions = {"Give substitutes…": partial(self._ask_words, error, model.spec, model.use)}
        elif isinstance(error, PhotoChanged) and data.dataset:
            actions = {"Open it again": data.reopen}
        elif isinstance(error, UnreadableClass):
            text = f"No example of the class {error.name} can be read, so nothing is predicted."
            actions = {"Remove the class": partial(self.class_unwanted.emit, error.name), **actions}
        elif isinstance(error, NotRegistered):
            if error.plugins:
                files = " or ".join(error.plugins)
                text = f"The {error.kind} {error.name} comes from {files}. Load it if you trust it."
            actions = {"Load a plugin…": self.plugin_wanted.emit}
        elif isinstance(error, NoPretrainedWeights):
            text = f"{model.spec.backbone} has no pretrained weights, so it must be trained first."
            actions = {
                "Use the Paper recipe": partial(self.paper_wanted.emit, model.spec),
                "Use the default backbone": partial(model.use_backbone, ""),
            }
        return Notice(text, actions, is_problem=True)

    def report(
        self,
        error: Exception,
        spec: ModelSpec,
        choose: Callable[[ModelSpec], object],
        start: _Action,
    ) -> None:
        """For a long job that ``start`` runs with ``spec``, which ``choose`` replaces."""

        def restart(cured: ModelSpec) -> None:
            choose(cured)
            start()

        if isinstance(error, UnknownWords):
            self._ask_words(error, spec, restart)
        elif isinstance(error, FewshiftError) and not isinstance(error, Cancelled):
            self._prompts.refuse(str(error), self._retries(error, start))

    def download_default_backbone(self) -> None:
        backbone, reload = BACKBONES[DEFAULT_BACKBONE], self._model.reload
        title = f"Downloading {backbone.title}"
        self._preferences.agree_to_download(backbone.repository)
        if not self._jobs.find(self):
            self._jobs.downloads.submit(
                Job(title, backbone.weights_file, lambda _: reload(), self, can_retry=True)
            )

    def _follow_model(self) -> None:
        error = self._model.error
        self.model_problem = self.explain(error, self._model.reload) if error else None

    def _retries(self, error: Exception, retry: _Action) -> dict[str, _Action]:
        def without_int8() -> None:
            self._model.use_precision("auto")
            retry()

        is_int8 = isinstance(error, Int8Refused)
        return {"Use floating point": without_int8} if is_int8 else {"Retry": retry}

    def _ask_words(
        self, error: UnknownWords, spec: ModelSpec, then: Callable[[ModelSpec], object]
    ) -> None:
        def answered(given: dict[str, str]) -> None:
            then(replace(spec, words=Words(spec.words.files, {**spec.words.substitutes, **given})))

        text = "The word vectors lack these names. Give an English word to stand in for each."
        rows = dict.fromkeys(error.names, ())
        self._prompts.asked.emit(Question("Unknown words", text, rows, answered))

    def _offer_download(self, repository: str, retry: _Action) -> Notice:
        model, preferences = self._model, self._preferences
        best, smaller = BACKBONES[model.best_backbone], BACKBONES["dinov2"]

        partner = BACKBONES.get(best.record.partner) if model.spec.method == OWN_METHOD else None
        wanted = [repository]
        if repository == best.repository and partner and partner.needs_download:
            wanted.append(partner.repository)

        def download() -> None:
            for one in wanted:
                preferences.agree_to_download(one)
            retry()

        def use_smaller() -> None:
            preferences.agree_to_download(smaller.repository)
            preferences.prefer_backbone(smaller.name)
            model.use_backbone("" if model.spec.method == OWN_METHOD else smaller.name)

        text = f"{model.title} needs one download. Your photos stay on this computer."
        actions: dict[str, _Action] = {f"Download {download_name(repository)}": download}
        if len(wanted) > 1:
            text += f" {best.title} comes with {download_name(wanted[1])}."
        if repository == best.repository and not model.run:
            text += f" {best.title} is the most accurate; {smaller.title} is smaller and faster."
            name = download_name(smaller.repository) if smaller.needs_download else smaller.title
            actions[f"Use {name}"] = use_smaller
        return Notice(text, actions)
