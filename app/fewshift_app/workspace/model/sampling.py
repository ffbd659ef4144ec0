"""Drawing episodes from the open data set."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fewshift.data.splits import ClassSplit
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import CLASS_CHOICES, EpisodePlan, EpisodeSettings
from fewshift.episodes.sampler import pick_episode, sample_episodes
from fewshift.jobs import JobContext
from fewshift.models.planning import classes_to_avoid, plan_for
from fewshift.models.spec import DEFAULT_METHOD
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model.chosen import ChosenModel
from fewshift_app.workspace.session import EditedEpisode, OpenDataset, Source

if TYPE_CHECKING:
    from fewshift.models.model import Model

_DEMO_SETTINGS = EpisodeSettings(queries=3, seed=24)
"""The seed's first episode has a plain mistake that one more support cures."""


class Sampling(Part):
    """Settings that the data cannot meet are refused, and the last that it could meet stay."""

    def __init__(
        self, jobs: Jobs, data: OpenDataset, episode: EditedEpisode, model: ChosenModel
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._model = data, episode, model
        self.settings = self._wanted = EpisodeSettings()
        self.plan: EpisodePlan | None = None
        self._wanted_index: int | None = 0
        self._avoided: object = None
        self._planned_for: list[Model] = []
        """The last model that loaded, if any."""
        self._resuming: Source | None = None
        data.changed.connect(self._start_over)
        self.changed.connect(lambda: model.follow_split(self.settings.chosen_classes))
        data.retagged.connect(self._replan)
        model.changed.connect(self._avoid_seen_classes)

    @property
    def is_drawing(self) -> bool:
        return self._jobs.find(self) is not None

    def resume(self, settings: EpisodeSettings, source: Source) -> None:
        """When ``source`` has opened, keep these settings and the episode on screen."""
        self.settings = self._wanted = settings
        self._resuming = source
        self.changed.emit()

    def change(self, changes: Mapping[str, Any]) -> None:
        self._wanted = replace(self._wanted, **changes)
        self.draw(None if changes.keys() == {"episodes"} else self._episode.index or 0)

    def choose_split(self, chosen: ClassSplit, seed: int | None) -> None:
        """A run that has seen the new test classes gives way, as do more ways than they allow."""
        dataset, ways = self._data.dataset, self._wanted.ways
        if dataset and classes_to_avoid(self._planned_for, dataset).intersection(chosen.test):
            self._prompts.tell(f"{self._model.title} has seen these test classes, so is set aside.")
            self._planned_for, self._avoided = [], None
            self._model.use_method(DEFAULT_METHOD)
        fits = not chosen.test or (ways or 0) <= len(chosen.test)
        classes = dict(zip(CLASS_CHOICES, chosen.parts.values(), strict=True))
        self.change({**classes, "split_seed": seed, "ways": ways if fits else None})

    def step(self, by: int) -> None:
        index = self._index_to_come()
        self.draw(0 if index is None else max(0, index + by))

    def draw(self, index: int | None) -> None:
        """Plan afresh, and show episode ``index`` unless that is None."""
        dataset, settings, models = self._data.dataset, self._wanted, self._planned_for
        if dataset is None:
            return

        def work(context: JobContext) -> tuple[EpisodePlan, Episode | None]:
            plan = plan_for(models, dataset, settings, context)
            if index is None:
                return plan, None
            return plan, sample_episodes(replace(plan, episodes=index + 1)).episode(index)

        def done(drawn: tuple[EpisodePlan, Episode | None]) -> None:
            self.settings, (self.plan, episode) = settings, drawn
            if episode:
                self._episode.show("change of episode", episode, index)
            self.changed.emit()

        self._wanted_index = index
        self._submit(work, done, self._keep_settings)

    def pick(self, attributes: Mapping[str, str]) -> None:
        """Show an episode of these classes, each with its support attribute or "" for any."""
        if plan := self.plan:
            show = partial(self._episode.show, "picking classes")
            self._submit(lambda _: pick_episode(plan, attributes), show)

    def _submit(
        self,
        work: Callable[[JobContext], Any],
        done: Callable[[Any], object],
        stopped: Callable[[Exception], object] | None = None,
    ) -> None:
        self._jobs.files.submit(
            Job("Drawing an episode", work, done, key=self, stopped=stopped, edits_project=True)
        )

    def _is_replacing(self) -> bool:
        return self.is_drawing and self._wanted_index is not None

    def _index_to_come(self) -> int | None:
        return self._wanted_index if self._is_replacing() else self._episode.index

    def _keep_settings(self, _: Exception) -> None:
        self._wanted = self.settings
        if self.plan is None and not self._episode.is_edited:
            self._episode.clear()
        self.changed.emit()

    def _start_over(self) -> None:
        dataset = self._data.dataset
        is_demo = dataset is not None and dataset.is_demo
        is_resumed, self._resuming = dataset and self._resuming == self._data.source, None
        if not is_resumed:
            self.settings = self._wanted = _DEMO_SETTINGS if is_demo else EpisodeSettings()
        self.plan, self._avoided = None, self._follow_model()
        self._jobs.files.drop(self)
        if dataset is None and not self._episode.is_edited:
            self._episode.clear()
        if is_resumed and self._episode.current != Episode():
            self.draw(None if self._episode.is_edited else self._episode.index)
        else:
            self.draw(0)
        self.changed.emit()

    def _replan(self) -> None:
        self.plan = None
        self.draw(None)
        self.changed.emit()

    def _follow_model(self) -> object:
        """What the model has to say about the classes of an episode, if anything."""
        dataset, model = self._data.dataset, self._model.loaded
        self._planned_for = [model] if model else []
        if dataset and model and (run := model.run):
            avoided = classes_to_avoid([model], dataset)
            return (avoided, run.classes["test"]) if run.chosen_splits else avoided or None
        return None

    def _avoid_seen_classes(self) -> None:
        if self._model.loaded and (avoided := self._follow_model()) != self._avoided:
            self._avoided, self.plan = avoided, None
            is_kept = self._episode.is_edited and not self._is_replacing()
            self.draw(None if is_kept else self._index_to_come())
            self.changed.emit()
