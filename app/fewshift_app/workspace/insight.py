"""Why the episode's predictions are as they are, and what would improve them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.jobs import JobContext
from fewshift_app.prompts import Notice
from fewshift_app.workspace.derived import Derived
from fewshift_app.workspace.part import Part

if TYPE_CHECKING:
    from fewshift.explain.advice import Advice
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

    def _set_up(self) -> None:
        self._why: Derived[Explanation] = Derived(self._jobs.lookups, "Explaining", self.changed)
        self._views = Derived[SupportViews](
            self._jobs.lookups, "Reading the supports", self.changed
        )
        self._advice: Derived[Advice] = Derived(
            self._jobs.advice, "Ranking photos to add", self.changed
        )
        self._health: Derived[Health] = Derived(
            self._jobs.lookups, "Checking supports", self.changed
        )
        self._workspace.scoring.changed.connect(self._follow_scoring)

    @property
    def advice_problem(self) -> Notice | None:
        return self._advice.problem

    def explanation(self, query: Photo) -> "Explanation | None":
        if (model := self._ready_model()) is None or self._workspace.scoring.of(query) is None:
            return None
        from fewshift.explain.explanation import explain_query

        return self._why.get(
            query, partial(explain_query, model, self._workspace.episode.current, query)
        )

    def support_views(self) -> SupportViews | None:
        if (model := self._ready_model()) is None:
            return None
        return self._views.get(
            model, partial(_support_views, model, self._workspace.episode.current)
        )

    def advice(self) -> "Advice | None":
        if (model := self._ready_model()) is None:
            return None
        from fewshift.explain.advice import advise

        dataset = self._workspace.data.dataset
        return self._advice.get(
            (model, dataset), partial(advise, model, self._workspace.episode.current, dataset)
        )

    def health(self) -> "Health | None":
        if (model := self._ready_model()) is None:
            return None
        episode = self._workspace.episode.current
        return self._health.get((model, episode.supports), partial(_health, model, episode))

    def _ready_model(self) -> "Model | None":
        return self._workspace.model.loaded if self._workspace.scoring.is_current else None

    def _follow_scoring(self) -> None:
        if not self._workspace.scoring.is_current:
            for answer in (self._why, self._views, self._advice):
                answer.forget()
        self.changed.emit()


def _support_views(model: "Model", episode: Episode, context: JobContext) -> SupportViews:
    from fewshift.explain.explanation import generated_clouds, support_attention

    return SupportViews(
        support_attention(model, episode, context), generated_clouds(model, episode, context)
    )


def _health(model: "Model", episode: Episode, context: JobContext) -> "Health":
    """The only support with its attribute looks odd because of the shift, not of its label."""
    from fewshift.explain.health import check_supports

    def is_alone(photo: Photo) -> bool:
        attributes = [other.attribute for other in episode.supports[photo.label]]
        return bool(photo.attribute) and attributes.count(photo.attribute) == 1

    health = check_supports(model, episode, context)
    return replace(health, suspects=tuple(s for s in health.suspects if not is_alone(s.photo)))
