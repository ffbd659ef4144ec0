"""The t-SNE map of the episode or the data set."""

from functools import partial
from typing import TYPE_CHECKING, cast

from fewshift.data.dataset import Dataset
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import Event, JobContext, Note, Partial
from fewshift.models.spec import ModelSpec
from fewshift.results.evaluation import Evaluation
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.derived import Derived
from fewshift_app.workspace.part import Part

if TYPE_CHECKING:
    from fewshift.explain.maps import Map
    from fewshift.models.model import Model


class MapLayout(Part):
    """Computes nothing until `update`, so that a map out of view costs nothing."""

    def _set_up(self) -> None:
        self.current: Map | None = None
        self.is_finished = False
        self.problem: Notice | None = None
        self.note = ""
        self._space: object = None
        self._subject: object = None

    def update(self, model: "Model | None", of_dataset: bool) -> None:
        """Start a new map if anything that the last one shows has changed."""
        episode = self._workspace.episode.current
        dataset = self._workspace.data.dataset if of_dataset else None
        evaluation = (
            self._workspace.evaluator.result
            if of_dataset and model is self._workspace.model.loaded
            else None
        )
        space, subject = (model, dataset), (episode, evaluation)
        if (space, subject) == (self._space, self._subject):
            return
        if space != self._space or not self.is_finished:
            self.current, self.note = None, ""
        self._space, self._subject, self.problem = space, subject, None
        key = f"map {id(self)}"
        self._jobs.analysis.drop(key)
        if model:
            self._jobs.analysis.submit(
                Job(
                    "Laying out the map",
                    partial(_lay_out, model, dataset, episode, evaluation, self.current),
                    partial(self._show, True),
                    key=key,
                    heard=self._heard,
                    stopped=self._stopped,
                    explains=(FewshiftError,),
                )
            )

    def _retry(self) -> None:
        self._subject = None
        self.changed.emit()

    def _show(self, is_finished: bool, laid_out: "Map") -> None:
        self.current, self.is_finished = laid_out, is_finished
        self.changed.emit()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Partial):
            self._show(False, cast("Map", event.value))
        elif isinstance(event, Note):
            self.note = event.text

    def _stopped(self, error: Exception) -> None:
        self.current, self.problem = None, self._workspace.recovery.explain(error, self._retry)
        if isinstance(error, Cancelled):
            self.problem = Notice("The layout was cancelled.", {"Lay it out": self._retry})
        self.changed.emit()


def _lay_out(
    model: "Model",
    dataset: Dataset | None,
    episode: Episode,
    evaluation: Evaluation | None,
    previous: "Map | None",
    context: JobContext,
) -> "Map":
    from fewshift.explain.maps import map_dataset, map_episode

    if dataset is None:
        return map_episode(model, episode, context, previous)
    return map_dataset(model, dataset, episode, context, evaluation, previous)


class SecondModel(Part):
    """The model whose map is shown beside the chosen one's. It is trained first if it must be."""

    def _set_up(self) -> None:
        self.spec: ModelSpec | None = None
        self._loading: Derived[Model] = Derived(
            self._jobs.long, "Preparing the second map", self.changed
        )

    @property
    def problem(self) -> Notice | None:
        return self._loading.problem

    def choose(self, spec: ModelSpec | None) -> None:
        self.spec = spec
        self._loading.forget()
        self.changed.emit()

    def loaded(self) -> "Model | None":
        if self.spec is None:
            return None
        workspace = self._workspace
        spec = workspace.model.with_precision(self.spec)
        work = partial(_prepare, spec, workspace.data.dataset, workspace.sampling.settings)
        return self._loading.get((spec, workspace.data.untagged), work)


def _prepare(
    spec: ModelSpec, dataset: Dataset | None, settings: EpisodeSettings, context: JobContext
) -> "Model":
    from fewshift.models.model import load_model
    from fewshift.training.train import ready_model

    return ready_model(dataset, spec, settings, context) if dataset else load_model(spec, context)
