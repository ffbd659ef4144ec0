"""Which classes a model is scored on. It needs no torch, so the window can draw episodes early."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fewshift.data.dataset import Dataset
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings, plan_episodes
from fewshift.jobs import QUIET, JobContext

if TYPE_CHECKING:
    from fewshift.models.model import Model


def plan_for(
    models: Sequence["Model"],
    dataset: Dataset,
    settings: EpisodeSettings,
    context: JobContext = QUIET,
) -> EpisodePlan:
    """One plan for all of ``models``, over classes that none of them has seen."""
    classes = scored_classes(dataset, classes_to_avoid(models, dataset))
    return plan_episodes(dataset, classes, settings, context)


def classes_to_avoid(models: Sequence["Model"], dataset: Dataset) -> set[str]:
    seen = {name for model in models for name in model.seen_classes(dataset)}
    only_names = not any(np.isin(dataset.digests, model.seen_photos).any() for model in models)
    if only_names and len(set(scored_classes(dataset)) - seen) < 2:
        return set()  # New photos of the same classes can be scored, and a note says what they are.
    return seen
