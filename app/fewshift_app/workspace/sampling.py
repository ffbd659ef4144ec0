"""Drawing episodes from the open data set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fewshift.data.splits import scored_classes
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings, plan_episodes
from fewshift.episodes.sampler import pick_episode, sample_episodes
from fewshift.jobs import JobContext
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.part import Part

_DEMO_SETTINGS = EpisodeSettings(queries=3, seed=24)
"""The seed's first episode has a plain mistake that one more support cures."""


class Sampling(Part):
    """Settings that the data cannot meet are refused, and the last that it could meet stay."""

    def _set_up(self) -> None:
        self.settings = self._wanted = EpisodeSettings()
        self.plan: EpisodePlan | None = None
        self._wanted_index: int | None = 0
        self._seen: set[str] = set()
        self._resuming = ""
        self._workspace.data.changed.connect(self._start_over)
        self._workspace.data.retagged.connect(self._replan)
        self._workspace.model.changed.connect(self._avoid_seen_classes)

    @property
    def is_drawing(self) -> bool:
        return self._jobs.find("episode") is not None

    def resume(self, settings: EpisodeSettings, source: str) -> None:
        """When ``source`` has opened, keep these settings and the episode on screen."""
        self.settings = self._wanted = settings
        self._resuming = source
        self.changed.emit()

    def change(self, changes: Mapping[str, Any]) -> None:
        self._wanted = replace(self._wanted, **changes)
        self.draw(None if changes.keys() == {"episodes"} else self._workspace.episode.index or 0)

    def step(self, by: int) -> None:
        index = self._index_to_come()
        self.draw(0 if index is None else max(0, index + by))

    def draw(self, index: int | None) -> None:
        """Plan afresh, and show episode ``index`` unless that is None."""
        dataset, settings, seen = self._workspace.data.dataset, self._wanted, self._seen
        if dataset is None:
            return

        def work(context: JobContext) -> tuple[EpisodePlan, Episode | None]:
            plan = plan_episodes(dataset, scored_classes(dataset, seen), settings, context)
            if index is None:
                return plan, None
            return plan, sample_episodes(replace(plan, episodes=index + 1)).episode(index)

        def done(drawn: tuple[EpisodePlan, Episode | None]) -> None:
            self.settings, (self.plan, episode) = settings, drawn
            if episode:
                self._workspace.episode.show("change of episode", episode, index)
            self.changed.emit()

        self._wanted_index = index
        self._jobs.files.submit(
            Job("Drawing an episode", work, done, key="episode", stopped=self._keep_settings)
        )

    def pick(self, attributes: Mapping[str, str]) -> None:
        """Show an episode of these classes, each with its support attribute or "" for any."""
        if plan := self.plan:
            self._jobs.files.submit(
                Job(
                    "Drawing an episode",
                    lambda _: pick_episode(plan, attributes),
                    lambda episode: self._workspace.episode.show("picking classes", episode),
                    key="episode",
                )
            )

    def _is_replacing(self) -> bool:
        return self.is_drawing and self._wanted_index is not None

    def _index_to_come(self) -> int | None:
        return self._wanted_index if self._is_replacing() else self._workspace.episode.index

    def _keep_settings(self, _: Exception) -> None:
        self._wanted = self.settings
        if self.plan is None and not self._workspace.episode.is_edited:
            self._workspace.episode.clear()
        self.changed.emit()

    def _start_over(self) -> None:
        dataset = self._workspace.data.dataset
        is_demo = dataset is not None and dataset.is_demo
        is_resumed, self._resuming = dataset and self._resuming == self._workspace.data.source, ""
        if not is_resumed:
            self.settings = self._wanted = _DEMO_SETTINGS if is_demo else EpisodeSettings()
        self.plan, self._seen = None, self._seen_classes()
        self._jobs.files.drop("episode")
        if dataset is None and not self._workspace.episode.is_edited:
            self._workspace.episode.clear()
        if is_resumed and self._workspace.episode.current != Episode():
            self.draw(None if self._workspace.episode.is_edited else self._workspace.episode.index)
        else:
            self.draw(0)
        self.changed.emit()

    def _replan(self) -> None:
        self.plan = None
        self.draw(None)
        self.changed.emit()

    def _seen_classes(self) -> set[str]:
        dataset, model = self._workspace.data.dataset, self._workspace.model.loaded
        return model.seen_classes(dataset) if dataset and model else set()

    def _avoid_seen_classes(self) -> None:
        if self._workspace.model.loaded and (seen := self._seen_classes()) != self._seen:
            self._seen, self.plan = seen, None
            is_kept = self._workspace.episode.is_edited and not self._is_replacing()
            self.draw(None if is_kept else self._index_to_come())
            self.changed.emit()
