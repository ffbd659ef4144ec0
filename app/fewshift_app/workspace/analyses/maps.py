"""The t-SNE map of the episode, the data set or the project."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from fewshift.data.dataset import Dataset
from fewshift.episodes.episode import Episode
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import Event, JobContext, Note, Partial
from fewshift.models.planning import class_parts
from fewshift.models.spec import ModelSpec
from fewshift.results.evaluation import Evaluation
from fewshift.results.mistakes import Mistakes
from fewshift.results.predictions import Prediction
from fewshift_app.prompts import Notice
from fewshift_app.workspace.analyses.evaluation import Evaluator
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Known, Recovery, Sampling
from fewshift_app.workspace.model.chosen import without_features
from fewshift_app.workspace.session import EditedEpisode, OpenDataset

if TYPE_CHECKING:
    from fewshift.explain.maps import Map
    from fewshift.models.model import Model


class MapLayout(Part):
    """Computes nothing until `update`, so that a map out of view costs nothing."""

    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        model: ChosenModel,
        recovery: Recovery,
        evaluator: Evaluator,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._model, self._recovery = data, episode, model, recovery
        self._evaluator = evaluator
        self.current: Map | None = None
        self.is_finished = False
        self.problem: Notice | None = None
        self.note = ""
        self._space: object = None
        self._subject: object = None
        self._held: object = None

    def update(
        self, model: "Model | None", of_dataset: bool, hidden: frozenset[str] = frozenset()
    ) -> None:
        """Start a new map if anything that the last one shows has changed."""
        episode = self._episode.current
        dataset = self._data.dataset if of_dataset else None
        evaluation = self._evaluator.result if of_dataset and model is self._model.loaded else None
        work = partial(_lay_out, model, dataset, episode, evaluation, hidden) if model else None
        self._update((model, dataset, hidden), (episode, evaluation), work)

    def update_project(
        self,
        model: "Model | None",
        known: Known,
        guesses: Mapping[str, Prediction] | None,
        answers: Mapping[str, Prediction] | None,
        mistakes: Mistakes | None,
    ) -> None:
        """``guesses`` are for the photos to label, and ``answers`` for the episode's queries."""
        work = (
            partial(_lay_out_project, model, known, guesses, answers, mistakes) if model else None
        )
        self._held = guesses, answers  # Compared by identity, as they may be huge.
        self._update((model,), (known, id(guesses), id(answers), mistakes), work)

    def _update(
        self,
        space: object,
        subject: object,
        work: Callable[["Map | None", JobContext], "Map"] | None,
    ) -> None:
        if (space, subject) == (self._space, self._subject):
            return
        if space != self._space or not self.is_finished:
            self.current, self.note = None, ""
        self._space, self._subject, self.problem = space, subject, None
        self._jobs.analysis.drop(self)
        if work:
            lay_out, show = partial(work, self.current), partial(self._show, True)
            self._start(self._jobs.analysis, "Laying out the map", lay_out, show)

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
        self.current, self.problem = None, self._recovery.explain(error, self._retry)
        if isinstance(error, Cancelled):
            self.problem = Notice("The layout was cancelled.", {"Lay it out": self._retry})
        self.changed.emit()


def _lay_out(
    model: "Model",
    dataset: Dataset | None,
    episode: Episode,
    evaluation: Evaluation | None,
    hidden: frozenset[str],
    previous: "Map | None",
    context: JobContext,
) -> "Map":
    from fewshift.explain.maps import map_dataset, map_episode

    if dataset is None:
        return map_episode(model, episode, context, previous, hidden)
    return map_dataset(model, dataset, episode, context, evaluation, previous, hidden)


def _lay_out_project(
    model: "Model",
    known: Known,
    guesses: Mapping[str, Prediction] | None,
    answers: Mapping[str, Prediction] | None,
    mistakes: Mistakes | None,
    previous: "Map | None",
    context: JobContext,
) -> "Map":
    from fewshift.explain.maps import map_project

    def predicted(path: str) -> str:
        guess = (guesses or {}).get(path) or (answers or {}).get(path)
        return (guess and guess.label) or ""

    unsorted = [replace(photo, label=predicted(photo.path)) for photo in known.to_sort]
    is_wrong = {row.photo.path: not row.correct for row in mistakes.rows} if mistakes else {}
    labelled = [*known.labelled, *known.rejected]
    return map_project(model, labelled, unsorted, is_wrong, context, previous)


class SecondModel(Part):
    """The model whose map is shown beside the chosen one's. It is trained first if it must be."""

    def __init__(
        self, jobs: Jobs, data: OpenDataset, model: ChosenModel, sampling: Sampling
    ) -> None:
        super().__init__(jobs)
        self._data, self._model, self._sampling = data, model, sampling
        self.spec: ModelSpec | None = None
        self._parts: tuple[object, dict[str, str]] = None, {}
        self._loading: Derived[Model] = Derived(jobs.long, "Preparing the second map", self.changed)
        model.features_outdated.connect(
            lambda: self.choose(self.spec and without_features(self.spec))
        )

    @property
    def problem(self) -> Notice | None:
        return self._loading.problem

    def choose(self, spec: ModelSpec | None) -> None:
        self.spec = spec
        self._loading.forget()
        self.changed.emit()

    def reload(self) -> None:
        self.choose(self.spec)

    def loaded(self) -> "Model | None":
        if self.spec is None:
            return None
        from fewshift.training.train import ready_model

        spec = self._model.with_precision(self.spec)
        settings = self._sampling.settings
        work = partial(ready_model, self._data.dataset, spec, settings)
        split = settings.chosen_classes, settings.split_seed
        return self._loading.get((spec, self._data.untagged, split), work)

    def class_parts(self) -> dict[str, str]:
        """Each class's split, as the two mapped models met it."""
        dataset, settings = self._data.dataset, self._sampling.settings
        models = [model for model in (self._model.loaded, self.loaded()) if model]
        if (subject := (dataset, settings, models)) != self._parts[0]:
            self._parts = subject, {}
            with suppress(FewshiftError):  # Drawing an episode says why.
                self._parts = subject, class_parts(models, dataset, settings) if dataset else {}
        return self._parts[1]
