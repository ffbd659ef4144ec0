"""Why the episode's predictions are as they are, and what would improve them."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fewshift.data.dataset import Dataset, Photo
from fewshift.episodes.episode import Episode
from fewshift.jobs import JobContext
from fewshift_app.prompts import Notice
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, LiveScoring, Sampling
from fewshift_app.workspace.session import EditedEpisode, OpenDataset

if TYPE_CHECKING:
    from fewshift.explain.advice import Advice
    from fewshift.explain.decoupling import Decoupling
    from fewshift.explain.explanation import Attention, Cloud, Explanation
    from fewshift.explain.health import Health
    from fewshift.models.model import Model


@dataclass(frozen=True, eq=False)
class SupportViews:
    """What a method made of the supports. Both are empty for most methods."""

    attention: dict[str, tuple["Attention", ...]]
    clouds: list["Cloud"]


class Insight(Part):
    """Each answer is None until it is ready. None is begun before the predictions are in."""

    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        model: ChosenModel,
        scoring: LiveScoring,
        sampling: Sampling,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._model, self._scoring = data, episode, model, scoring
        self._why: Derived[Explanation] = Derived(jobs.lookups, "Explaining", self.changed)
        self._views = Derived[SupportViews](jobs.lookups, "Reading the supports", self.changed)
        self._advice: Derived[Advice] = Derived(jobs.advice, "Ranking photos to add", self.changed)
        self._health: Derived[Health] = Derived(jobs.lookups, "Checking supports", self.changed)
        self._sampling = sampling
        self._decoupling: Derived[Decoupling] = Derived(jobs.analysis, "Probing", self.changed)
        scoring.changed.connect(self._follow_scoring)

    @property
    def advice_problem(self) -> Notice | None:
        return self._advice.problem

    def explanation(self, query: Photo) -> "Explanation | None":
        if (model := self._ready_model()) is None or self._scoring.of(query) is None:
            return None
        from fewshift.explain.explanation import explain_query

        return self._why.get(query, partial(explain_query, model, self._scoring.episode, query))

    def support_views(self) -> SupportViews | None:
        if (model := self._ready_model()) is None:
            return None
        work = partial(_support_views, model, self._scoring.episode, self._data.dataset)
        return self._views.get(model, work)

    def decoupling(self) -> "Decoupling | None":
        model, dataset = self._model.loaded, self._data.dataset
        if model is None or dataset is None:
            return None
        from fewshift.explain.decoupling import probe_decoupling

        asked = model, dataset, self._sampling.settings
        return self._decoupling.get(asked, partial(probe_decoupling, *asked))

    @property
    def decoupling_problem(self) -> Notice | None:
        return self._decoupling.problem

    def advice(self) -> "Advice | None":
        if (model := self._ready_model()) is None:
            return None
        from fewshift.explain.advice import advise

        dataset = self._data.dataset
        return self._advice.get(
            (model, dataset), partial(advise, model, self._scoring.episode, dataset)
        )

    def health(self) -> "Health | None":
        if (model := self._ready_model()) is None:
            return None
        from fewshift.explain.health import check_supports

        episode = self._episode.current
        if sum(map(bool, episode.supports.values())) < 2:
            return None
        return self._health.get((model, episode.supports), partial(check_supports, model, episode))

    def _ready_model(self) -> "Model | None":
        return self._model.loaded if self._scoring.is_current else None

    def _follow_scoring(self) -> None:
        if not self._scoring.is_current:
            for answer in (self._why, self._views, self._advice):
                answer.forget()
        self.changed.emit()


def _support_views(
    model: "Model", episode: Episode, dataset: Dataset | None, context: JobContext
) -> SupportViews:
    from fewshift.explain.explanation import generated_clouds, support_attention

    return SupportViews(
        support_attention(model, episode, context),
        generated_clouds(model, episode, context, dataset),
    )
