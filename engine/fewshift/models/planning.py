"""Which classes a model is scored on. It needs no torch, so the window can draw episodes early."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fewshift.data.dataset import Dataset
from fewshift.data.names import listing
from fewshift.data.splits import NONE_CHOSEN, ClassSplit, given_split, scored_classes
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings, plan_episodes
from fewshift.errors import FewshiftError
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
    return plan_episodes(dataset, classes_to_score(models, dataset, settings), settings, context)


def classes_to_score(
    models: Sequence["Model"], dataset: Dataset, settings: EpisodeSettings
) -> tuple[str, ...]:
    chosen = settings.chosen_classes
    if chosen == NONE_CHOSEN:
        chosen = _recorded_choice(models, dataset)
    avoided = classes_to_avoid(models, dataset, chosen)
    if seen := [name for name in settings.test_classes if name in avoided]:
        raise FewshiftError(
            f"The run trained or validated on {listing(seen)}, so it cannot be tested on them. "
            "Choose other test classes, or train a new run."
        )
    return scored_classes(dataset, avoided, chosen)


def _recorded_choice(models: Sequence["Model"], dataset: Dataset) -> ClassSplit:
    """A run whose classes the user chose is tested as they meant, on the data that it came from."""
    tested = {
        name
        for model in models
        if (run := model.run) and run.chosen_splits
        if np.isin(dataset.digests, model.seen_photos).any()
        for name in run.classes["test"]
    }
    return ClassSplit(test=tuple(name for name in dataset.classes if name in tested))


def class_parts(
    models: Sequence["Model"], dataset: Dataset, settings: EpisodeSettings
) -> dict[str, str]:
    """Each class's split, or "" for none. What any of ``models`` has seen is never ``test``."""
    chosen = settings.chosen_classes
    given = given_split(
        dataset, _recorded_choice(models, dataset) if chosen == NONE_CHOSEN else chosen
    )
    parts = dict.fromkeys(dataset.classes, "" if given.test else "test")
    parts |= {name: split for split, names in given.parts.items() for name in names}
    validated, trained = set[str](), set[str]()
    for model in models:
        if model.run:
            seen = model.seen_classes(dataset)
            validated |= seen.intersection(model.run.classes["val"])
            trained |= seen.difference(model.run.classes["val"])
    parts |= dict.fromkeys(validated & parts.keys(), "val")
    return parts | dict.fromkeys(trained & parts.keys(), "train")


def classes_to_avoid(
    models: Sequence["Model"], dataset: Dataset, chosen: ClassSplit = NONE_CHOSEN
) -> set[str]:
    seen = {name for model in models for name in model.seen_classes(dataset)}
    only_names = not any(np.isin(dataset.digests, model.seen_photos).any() for model in models)
    if only_names and len(set(scored_classes(dataset, (), chosen)) - seen) < 2:
        return set()  # New photos of the same classes can be scored, and a note says what they are.
    return seen
