"""A training request, checked and resolved before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from fewshift.data.copies import episodes_fingerprint
from fewshift.data.dataset import Dataset, Ids
from fewshift.data.splits import ClassSplit, rows_apart
from fewshift.episodes.plan import LIMITS, EpisodePlan, EpisodeSettings
from fewshift.episodes.sampler import Episodes, sample_episodes
from fewshift.errors import FewshiftError, Int8Refused
from fewshift.features.backbones import DEFAULT_BACKBONE, Backbone, choose_backbone
from fewshift.heads.inputs import Needs
from fewshift.heads.method import Method
from fewshift.heads.settings import MethodParams, SemanticParams, TrainedParams, WideParams
from fewshift.jobs import JobContext
from fewshift.methods import method_class
from fewshift.models.source import Vocabulary, look_up_words
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.params import Value
from fewshift.runtime import gpu_workers
from fewshift.runtime.devices import choose_device
from fewshift.training.keys import backbone_key, behaviour_of, key_of
from fewshift.training.outline import Outline, outline_task
from fewshift.training.settings import PaperParams, resolve_settings
from fewshift.words.lookup import Words
from fewshift.words.table import Vector
from fewshift.words.tower import word_source

_VALIDATION_EPISODES = {"shift": 600, "standard": 200}
_MOST_PHOTOS_DRAWN = 200_000_000


@dataclass(frozen=True, eq=False)
class Task:
    dataset: Dataset
    outline: Outline
    method: type[Method]
    params: MethodParams
    """With defaults for whatever may change after training, so that one run serves them all."""
    scoring: Mapping[str, Value]
    """The user's values for those."""
    paper: PaperParams | None
    backbone: Backbone
    words: Words
    device: torch.device
    precision: str
    validation: Episodes
    begun_on: torch.device
    """Keys name this device, so that the CPU can go on from a failed GPU worker's checkpoint."""
    behaviour: list[object]
    """Of the method, as the process that loaded its code knows it."""

    @property
    def split(self) -> ClassSplit:
        return self.outline.split

    @property
    def plan(self) -> EpisodePlan:
        """Training episodes; how many is up to the stage."""
        return self.outline.training

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.outline.remarks, *self.outline.cautions)

    @property
    def seed(self) -> int:
        return self.plan.seed

    @property
    def needs(self) -> Needs:
        return self.method.needs(self.params)

    @property
    def optimisation(self) -> TrainedParams:
        return _optimisation(self.params)

    @property
    def episode_steps(self) -> int:
        return _episode_steps(self.paper, self.optimisation)

    @cached_property
    def episode_rows(self) -> Ids:
        """``[steps, photos]``: each episode's supports, then its queries, class by class."""
        episodes = sample_episodes(replace(self.plan, episodes=max(1, self.episode_steps)))
        parts = (episodes.supports, episodes.queries)
        return np.concatenate([rows.reshape(len(episodes), -1) for rows in parts], 1)

    @property
    def train_rows(self) -> Ids:
        return rows_apart(self.dataset, self.split.train, self.split.val + self.split.test)

    @property
    def validation_rows(self) -> Ids:
        return np.union1d(self.validation.supports, self.validation.queries)

    @property
    def words_identity(self) -> str:
        return self.words.identity() if self.needs.class_words and not self.reads_tower else ""

    @property
    def reads_tower(self) -> bool:
        return self.needs.text_tower and self.backbone.has_text_tower and not self.paper

    def word_vectors(self, names: Sequence[str], context: JobContext) -> Vector:
        source = word_source(self.words, self.backbone.record, by_tower=self.reads_tower)
        return source(names, context)

    def vocabulary(self, context: JobContext) -> Vocabulary:
        learns_words = self.needs.class_words or self.needs.attribute_words
        learned = self.train_rows if learns_words else self.train_rows[:0]
        rows = np.union1d(learned, self.validation.supports)
        return look_up_words(
            self.word_vectors,
            self.dataset,
            class_rows=rows if self.reads_tower or self.needs.class_words else None,
            attribute_rows=rows if self.needs.attribute_words else None,
            device=self.device,
            context=context,
        )

    def backbone_key(self) -> str:
        """Names everything that decides a backbone trained here, the recipe's lengths aside."""
        backbone = self.backbone
        if self.paper:  # Pretraining learns the same however test photos are cropped.
            backbone = replace(backbone, crop_from=_side_before_crop(backbone.size))
        return backbone_key(self.dataset, self.split, self.seed, backbone, self.begun_on)

    def key(self) -> str:
        """Names everything that decides the trained run, including how the method behaves."""
        names = (*self.split.train, *self.split.val, *self.dataset.attributes)
        return key_of(
            self.backbone_key(),
            self.backbone.crop_from,
            episodes_fingerprint(self.dataset),
            self.behaviour,
            self.method.name,
            self.params,
            self.paper,
            self.precision,
            (self.plan.ways, self.plan.shots),
            self.words_identity,
            self.needs.class_words and [self.words.substitutes.get(name) for name in names],
        )


def prepare_task(dataset: Dataset, spec: ModelSpec, settings: EpisodeSettings) -> Task:
    method = method_class(spec.method or DEFAULT_METHOD)
    params, paper = resolve_settings(method, spec.recipe, settings.shots, spec.settings)
    device = choose_device(spec.device)
    if paper and spec.precision == "int8":
        raise Int8Refused("int8 is only for pretrained weights, so not for the Paper recipe.")
    if paper:
        backbone = _from_pixels(choose_backbone(spec.backbone or DEFAULT_BACKBONE), paper)
    else:
        backbone = choose_backbone(
            spec.backbone, for_demo=dataset.is_demo, default=method.default_backbone
        )
    if isinstance(params, SemanticParams) and (spec.words.files or not backbone.has_text_tower):
        params = replace(params, text_tower=False)
    is_wide = isinstance(params, WideParams) and params.wide_episodes
    outline = outline_task(dataset, settings, _optimisation(params).train_queries, is_wide=is_wide)
    plan, validation = outline.training, outline.validation
    _check_length(plan, paper, _optimisation(params))
    free = [field for field in params.fields() if field.after_training]
    return Task(
        dataset,
        outline,
        method,
        params.updated({field.name: field.default for field in free}),
        {field.name: getattr(params, field.name) for field in free},
        paper,
        backbone,
        replace(spec.words, files=tuple(str(Path(file).absolute()) for file in spec.words.files)),
        device,
        spec.precision,
        sample_episodes(replace(validation, episodes=_VALIDATION_EPISODES[validation.protocol])),
        gpu_workers.device() or device,
        behaviour_of(method),
    )


def _episode_steps(paper: PaperParams | None, quick: TrainedParams) -> int:
    return paper.episode_epochs * paper.episodes_per_epoch if paper else quick.steps


def _check_length(plan: EpisodePlan, paper: PaperParams | None, quick: TrainedParams) -> None:
    """Every training episode is drawn before the first step."""
    steps = _episode_steps(paper, quick)
    most = min(
        LIMITS["episodes"][1], _MOST_PHOTOS_DRAWN // (plan.ways * (plan.shots + plan.queries))
    )
    if steps > most:
        name = "episode_epochs × episodes_per_epoch" if paper else "steps"
        raise FewshiftError(f"{name} must be at most {most:,} for these episodes, not {steps:,}.")


def _optimisation(params: MethodParams) -> TrainedParams:
    return params if isinstance(params, TrainedParams) else TrainedParams(steps=0)


def _side_before_crop(size: int) -> int:
    return 92 if size == 84 else int(size * 1.15)


def _from_pixels(backbone: Backbone, paper: PaperParams) -> Backbone:
    if backbone.origin != "pretrained":
        raise FewshiftError(
            f"The Paper recipe trains a network from pixels, and {backbone.title} is frozen. Use "
            "the Quick recipe, or name a backbone, with its weights as the setting checkpoint."
        )
    if 0 < paper.image_size < 32:
        raise FewshiftError(f"image_size must be at least 32, not {paper.image_size}.")
    size = paper.image_size or backbone.size
    origin = (
        "checkpoint" if paper.checkpoint else "pretrained" if paper.imagenet else "from scratch"
    )
    if paper.checkpoint and not Path(paper.checkpoint).is_file():
        raise FewshiftError(f"The backbone checkpoint {paper.checkpoint} does not exist.")
    if origin == "pretrained" and not backbone.has_pretrained_weights:
        raise FewshiftError(f"{backbone.name} has no pretrained weights; set imagenet to false.")
    crop_from = _side_before_crop(size) if paper.stages.crops_test_photos else 0
    return replace(
        backbone, size=size, crop_from=crop_from, weights=paper.checkpoint, origin=origin
    )
