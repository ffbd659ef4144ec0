"""The classes and episodes that a training will really have. It needs no torch and no features."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import Dataset
from fewshift.data.names import listing
from fewshift.data.splits import FEWEST_TO_LEARN_FROM, ClassSplit, rows_apart
from fewshift.episodes.plan import (
    USUAL_WAYS,
    WIDE_WAYS,
    EpisodePlan,
    EpisodeSettings,
    Pool,
    plan_episodes,
)
from fewshift.errors import FewshiftError

_VALIDATION_QUERIES = 5


@dataclass(frozen=True, eq=False)
class Outline:
    settings: EpisodeSettings
    split: ClassSplit
    training: EpisodePlan
    validation: EpisodePlan
    cautions: tuple[str, ...]
    """Where the task falls short of what was asked for, or of what it takes to learn."""
    remarks: tuple[str, ...]
    """How the split and the validation episodes came about."""

    @property
    def validation_task(self) -> str:
        plan = self.validation
        kind = "training classes" if plan.classes[0] in self.split.train else "classes"
        return f"{plan.ways}-way on {len(plan.classes):,} {kind}"

    @property
    def has_too_few_classes(self) -> bool:
        return len(self.training.classes) < FEWEST_TO_LEARN_FROM

    @property
    def notes(self) -> tuple[str, ...]:
        """All that a training says before its first step."""
        return self._description, *self.remarks, *self.cautions

    @property
    def _description(self) -> str:
        return (
            f"Trains on {episode_kind(self.training)} episodes of {len(self.training.classes):,} "
            f"classes, and validates on {episode_kind(self.validation)} episodes of "
            f"{len(self.validation.classes):,}. {len(self.split.test):,} classes are kept to test."
        )


def episode_kind(plan: EpisodePlan) -> str:
    return f"{plan.ways}-way {plan.shots}-shot {plan.protocol}"


def outline_task(
    dataset: Dataset, settings: EpisodeSettings, queries: int = 1, *, is_wide: bool = False
) -> Outline:
    """``queries`` is the most for each class of a training episode; it changes no ways."""
    split = settings.split(dataset)
    plain = replace(settings, dirichlet=0.0, all_classes=False)  # These two are for scoring.
    asked = replace(plain, ways=max(WIDE_WAYS, plain.ways or 0)) if is_wide else plain
    training = _fitted_plan(dataset, split.train, split.val + split.test, asked, queries)
    validation, note = _validation_plan(dataset, split, plain)
    cautions, wanted = [], settings.ways or USUAL_WAYS
    if (count := len(training.classes)) < FEWEST_TO_LEARN_FROM:
        fewer = f", and make episodes {training.ways}-way, not {wanted}-way"
        cautions.append(
            f"{count} training classes are too few to learn from"
            f"{fewer if training.ways < wanted else ''}. Train on {FEWEST_TO_LEARN_FROM} or more, "
            "from other data if need be, or use a method that needs no training."
        )
    elif training.ways < wanted:
        cautions.append(f"The classes make training {training.ways}-way, not {wanted}-way.")
    if validation.ways < wanted:
        cautions.append(
            f"Validation is only {validation.ways}-way, so its score is a poor guide to the test's."
        )
    remarks = list(split.notes)
    if note:
        (cautions if validation.classes[0] in split.train else remarks).append(note)
    return Outline(settings, split, training, validation, tuple(cautions), tuple(remarks))


def _fitted_plan(
    dataset: Dataset,
    classes: tuple[str, ...],
    held_out: tuple[str, ...],
    settings: EpisodeSettings,
    queries: int,
) -> EpisodePlan:
    """Standard episodes, which mix same and shifted queries, and which most classes can fill."""
    rows = rows_apart(dataset, classes, held_out)
    spare = Pool.of(dataset, rows, "standard").sizes[:, 0] - settings.shots
    spare = np.sort(spare[spare > 0])[::-1]
    ways = max(2, min(settings.ways or USUAL_WAYS, len(spare)))
    fitting = int(spare[max(ways - 1, len(spare) // 2)]) if len(spare) >= ways else 1
    fitted = replace(
        settings, protocol="standard", ways=ways, queries=min(queries, fitting), episodes=1
    )
    try:
        return plan_episodes(dataset, classes, fitted, held_out=held_out)
    except FewshiftError as error:
        raise FewshiftError(f"The training classes are too small. {error}") from error


def _short_classes(dataset: Dataset, classes: tuple[str, ...], shots: int) -> str:
    groups = dataset_groups(dataset)
    short = [n for n in classes if len(set(groups[dataset.rows_of([n])])) <= shots]
    return f" To validate, {listing(short)} would need {shots + 1} photos." if short else ""


def _validation_plan(
    dataset: Dataset, split: ClassSplit, settings: EpisodeSettings
) -> tuple[EpisodePlan, str]:
    ways = max(2, min(settings.ways or USUAL_WAYS, len(split.val)))
    shift = replace(settings, protocol="shift", ways=ways, queries=1, episodes=1)
    with suppress(FewshiftError):
        return plan_episodes(dataset, split.val, shift, held_out=split.test), ""
    with suppress(FewshiftError):
        return _fitted_plan(dataset, split.val, split.test, settings, _VALIDATION_QUERIES), (
            "Too few validation classes have two attributes, so validation uses standard episodes."
            + _short_classes(dataset, split.val, settings.shots)
        )
    return _fitted_plan(dataset, split.train, split.test, settings, _VALIDATION_QUERIES), (
        "There are too few classes to validate on, so the validation score comes from the "
        f"training classes and is optimistic.{_short_classes(dataset, split.val, settings.shots)}"
    )
