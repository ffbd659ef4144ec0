"""The chosen model's score over many episodes."""

from functools import partial
from typing import TYPE_CHECKING

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import Cancelled
from fewshift.jobs import Event, JobContext, Note
from fewshift.results.evaluation import Evaluation
from fewshift_app.prompts import Notice
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import ChosenModel, ProjectPhotos, Recovery, Sampling

if TYPE_CHECKING:
    from fewshift.models.model import Model


class Evaluator(Part):
    """A result is dropped as soon as the model or the settings that it describes change."""

    def __init__(
        self,
        jobs: Jobs,
        model: ChosenModel,
        recovery: Recovery,
        sampling: Sampling,
        photos: ProjectPhotos,
    ) -> None:
        super().__init__(jobs)
        self._model, self._recovery, self._sampling = model, recovery, sampling
        self._photos = photos
        self.result: Evaluation | None = None
        self.notes: list[str] = []
        self.problem: Notice | None = None
        """Why the last attempt at these settings gave no result."""
        self._subject: object = None
        model.changed.connect(self._drop_if_outdated)
        sampling.changed.connect(self._drop_if_outdated)

    @property
    def can_start(self) -> bool:
        return bool(self._model.loaded and self._sampling.plan) and not self.is_running

    @property
    def is_running(self) -> bool:
        return self._jobs.find(self) is not None

    def start(self) -> None:
        model, plan = self._model.loaded, self._sampling.plan
        if model and plan:
            self._photos.prefer_episodes()
            self.notes, self.problem = [], None
            work = partial(_evaluate, model, plan.dataset, self._sampling.settings)
            self._start(
                self._jobs.analysis, f"Scoring {plan.episodes:,} episodes", work, self._arrived
            )

    def _heard(self, event: Event) -> None:
        if isinstance(event, Note):
            self.notes.append(event.text)

    def _arrived(self, result: Evaluation) -> None:
        self.result = result
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.problem = Notice("Scoring was cancelled.", {"Score the episodes": self.start})
        if not isinstance(error, Cancelled):
            self.problem = self._recovery.explain(error, self.start)
            self._prompts.noticed.emit(self.problem)
        self.changed.emit()

    def _drop_if_outdated(self) -> None:
        plan = self._sampling.plan
        subject = (self._model.loaded, plan and plan.dataset, self._sampling.settings)
        if subject != self._subject:
            self._subject, self.result, self.problem = subject, None, None
            self._jobs.analysis.drop(self)
        self.changed.emit()


def _evaluate(
    model: "Model", dataset: Dataset, settings: EpisodeSettings, context: JobContext
) -> Evaluation:
    from fewshift.models.evaluation import evaluate_on

    result = evaluate_on(model, dataset, settings, context)
    _ = result.estimates  # Computed once, and here, away from the GUI thread.
    return result
