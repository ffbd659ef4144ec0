"""The chosen model's score over many episodes."""

from functools import partial
from typing import TYPE_CHECKING

from fewshift.episodes.plan import EpisodePlan
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import Event, JobContext, Note
from fewshift.results.evaluation import Evaluation
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.part import Part

if TYPE_CHECKING:
    from fewshift.models.model import Model


class Evaluator(Part):
    """A result is dropped as soon as the model or the settings that it describes change."""

    def _set_up(self) -> None:
        self.result: Evaluation | None = None
        self.notes: list[str] = []
        self.problem: Notice | None = None
        """Why the last attempt at these settings gave no result."""
        self._subject: object = None
        self._workspace.model.changed.connect(self._drop_if_outdated)
        self._workspace.sampling.changed.connect(self._drop_if_outdated)

    @property
    def can_start(self) -> bool:
        return (
            bool(self._workspace.model.loaded and self._workspace.sampling.plan)
            and not self.is_running
        )

    @property
    def is_running(self) -> bool:
        return self._jobs.find("evaluation") is not None

    def start(self) -> None:
        model, plan = self._workspace.model.loaded, self._workspace.sampling.plan
        if model and plan:
            self.notes, self.problem = [], None
            self._jobs.analysis.submit(
                Job(
                    f"Scoring {plan.episodes:,} episodes",
                    partial(_evaluate, model, plan),
                    self._arrived,
                    key="evaluation",
                    heard=self._heard,
                    stopped=self._stopped,
                    explains=(FewshiftError,),
                )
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
            self.problem = self._workspace.recovery.explain(error, self.start)
            self._prompts.noticed.emit(self.problem)
        self.changed.emit()

    def _drop_if_outdated(self) -> None:
        plan = self._workspace.sampling.plan
        subject = (
            self._workspace.model.loaded,
            plan and plan.dataset,
            self._workspace.sampling.settings,
        )
        if subject != self._subject:
            self._subject, self.result, self.problem = subject, None, None
            self._jobs.analysis.drop("evaluation")
        self.changed.emit()


def _evaluate(model: "Model", plan: EpisodePlan, context: JobContext) -> Evaluation:
    from fewshift.models.adaptation import adapted
    from fewshift.models.evaluation import evaluate_model

    result = evaluate_model(adapted(model, plan.dataset, context), plan, context)
    _ = result.estimates  # Computed once, and here, away from the GUI thread.
    return result
