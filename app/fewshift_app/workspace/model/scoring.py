"""Predictions that follow the episode and the model by themselves."""

from functools import partial

from fewshift.data.dataset import Photo
from fewshift.labelling.review import taught_episode
from fewshift.projects.project import Project
from fewshift.results.predictions import Prediction, Predictions
from fewshift_app.prompts import Notice
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model.chosen import ChosenModel
from fewshift_app.workspace.model.recovery import Recovery
from fewshift_app.workspace.session import EditedEpisode, EditedReview


class LiveScoring(Part):
    def __init__(
        self,
        jobs: Jobs,
        episode: EditedEpisode,
        review: EditedReview,
        model: ChosenModel,
        recovery: Recovery,
    ) -> None:
        super().__init__(jobs)
        self._episode, self._model, self._recovery = episode, model, recovery
        self._review, self._answers = review, review.current.answers
        self.episode = episode.current
        """What is scored: the episode, with the photos answered on Label among its supports."""
        self.predictions: Predictions | None = None
        """The latest answer, kept while the next is computed so that the page does not flicker."""
        self.is_current = False
        self.strictness = Project().strictness
        self.flips: dict[str, bool] = {}
        """The queries that the last edit turned right (True) or wrong (False), by path."""
        self._origin: object = None
        self._was_edited = False
        self.problem: Notice | None = None
        episode.changed.connect(self.rescore)
        review.changed.connect(self._follow_answers)
        model.changed.connect(self.rescore)

    @property
    def has_enough_classes(self) -> bool:
        return sum(map(bool, self.episode.supports.values())) >= 2

    @property
    def is_running(self) -> bool:
        return self._jobs.find(self) is not None

    def of(self, photo: Photo) -> Prediction | None:
        return self.predictions.by_path.get(photo.path) if self.predictions else None

    def set_strictness(self, strictness: float) -> None:
        self.strictness = strictness
        self.rescore()

    def rescore(self) -> None:
        model, episode = self._model.loaded, self._episode.current
        self._answers = self._review.current.answers
        if self._answers and not self._episode.is_from_data:
            episode = taught_episode(self._review.current, episode)
        self.episode = episode
        self.problem, self.is_current = self._recovery.model_problem, False
        self._jobs.predictions.drop(self)
        if self.problem or not self.has_enough_classes:
            self.predictions = None
        elif model:
            from fewshift.models.classify import classify_episode

            work = partial(classify_episode, model, episode, strictness=self.strictness)
            self._start(self._jobs.predictions, "Predicting", work, self._scored)
        self.changed.emit()

    def _follow_answers(self) -> None:
        """With no queries, a fit after each answer would only compete with Label's own."""
        is_wanted = self._episode.current.queries or not self.has_enough_classes
        if is_wanted and self._review.current.answers is not self._answers:
            self.rescore()

    def _scored(self, predictions: Predictions) -> None:
        episode, before = self._episode, self.predictions
        origin = (self._model.loaded, episode.index)
        is_edit = origin == self._origin and (episode.is_edited or self._was_edited)
        self.flips = predictions.flips_since(before) if before and is_edit else {}
        self._origin, self._was_edited = origin, episode.is_edited
        self.predictions, self.is_current = predictions, True
        if skipped := predictions.skipped:
            photos = [Photo(item.path) for item in skipped]
            more = f" {len(skipped) - 1:,} more were left out too." if len(skipped) > 1 else ""
            self.problem = Notice(
                f"Left out {skipped[0].path}: {skipped[0].reason}.{more}",
                {"Remove from the episode": partial(self._episode.remove, photos)},
            )
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.predictions, self.problem = None, self._recovery.explain(error, self.rescore)
        self.changed.emit()
