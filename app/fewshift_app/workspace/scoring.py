"""Predictions that follow the episode and the model by themselves."""

from functools import partial

from fewshift.data.dataset import Photo
from fewshift.errors import FewshiftError
from fewshift.projects.project import Project
from fewshift.results.predictions import Prediction, Predictions
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.part import Part


class LiveScoring(Part):
    def _set_up(self) -> None:
        self.predictions: Predictions | None = None
        """The latest answer, kept while the next is computed so that the page does not flicker."""
        self.is_current = False
        self.strictness = Project().strictness
        self.flips: dict[str, bool] = {}
        """The queries that the last edit turned right (True) or wrong (False), by path."""
        self._origin: object = None
        self._was_edited = False
        self.problem: Notice | None = None
        self._workspace.episode.changed.connect(self.rescore)
        self._workspace.model.changed.connect(self.rescore)

    @property
    def has_enough_classes(self) -> bool:
        return sum(map(bool, self._workspace.episode.current.supports.values())) >= 2

    def of(self, photo: Photo) -> Prediction | None:
        return self.predictions.by_path.get(photo.path) if self.predictions else None

    def set_strictness(self, strictness: float) -> None:
        self.strictness = strictness
        self.rescore()

    def rescore(self) -> None:
        model, self.problem, self.is_current = (
            self._workspace.model.loaded,
            self._workspace.model.problem,
            False,
        )
        self._jobs.predictions.drop("scoring")
        if self.problem or not self.has_enough_classes:
            self.predictions = None
        elif model:
            from fewshift.models.classify import classify_episode

            self._jobs.predictions.submit(
                Job(
                    "Predicting",
                    partial(
                        classify_episode,
                        model,
                        self._workspace.episode.current,
                        strictness=self.strictness,
                    ),
                    self._scored,
                    key="scoring",
                    stopped=self._stopped,
                    explains=(FewshiftError,),
                )
            )
        self.changed.emit()

    def _scored(self, predictions: Predictions) -> None:
        episode, before = self._workspace.episode, self.predictions
        origin = (self._workspace.model.loaded, episode.index)
        is_edit = origin == self._origin and (episode.is_edited or self._was_edited)
        self.flips = predictions.flips_since(before) if before and is_edit else {}
        self._origin, self._was_edited = origin, episode.is_edited
        self.predictions, self.is_current = predictions, True
        if skipped := predictions.skipped:
            photos = [Photo(item.path) for item in skipped]
            more = f" {len(skipped) - 1:,} more were left out too." if len(skipped) > 1 else ""
            self.problem = Notice(
                f"Left out {skipped[0].path}: {skipped[0].reason}.{more}",
                {"Remove from the episode": partial(self._workspace.episode.remove, photos)},
            )
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.predictions, self.problem = None, self._workspace.recovery.explain(error, self.rescore)
        self.changed.emit()
