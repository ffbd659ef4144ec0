"""What a method is given."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class View:
    """One stretch of a photo's vector: a backbone's pooled output, or one of its layers."""

    width: int = 0
    """0 for a view that is the whole vector."""
    weight: float = 1.0
    is_top: bool = True


@dataclass(frozen=True)
class Shape:
    """The sizes that a method builds its layers for."""

    side: int = 0
    channels: int = 0
    word_width: int = 0
    architecture: str = ""
    text_tower: bool = False
    """Whether the backbone can put phrases in the space of its features."""
    views: tuple[View, ...] = ()
    """For a `Learner` that is not a trained run."""


@dataclass(frozen=True)
class Needs:
    """What a method requires beyond pooled features."""

    training: bool = True
    maps: bool = False
    smallest_map: int = 0
    """The least side of a map that its layers can take."""
    every_support: bool = False
    """Whether `score` holds values per query and support, not per query and class."""
    class_words: bool = False
    attribute_words: bool = False
    """In training."""
    support_attribute_words: bool = False
    """In scoring too."""
    text_tower: bool = False
    """Class words from the backbone's own text tower, if it has one."""
    adapts: bool = False
    """Whether `fit` should see the training classes, where there are any, without training."""


@dataclass(frozen=True)
class Examples:
    """Labelled photos: supports, or the queries of a training episode."""

    maps: Tensor
    """``[n, side, side, channels]``; the side may be 1 unless the method needs maps."""
    class_words: Tensor
    """``[n, word_width]``"""
    attribute_words: Tensor
    """``[n, word_width]``; meaningless where ``has_attribute`` is false."""
    has_attribute: Tensor

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.maps, self.class_words, self.attribute_words, self.has_attribute

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, **{name: tensor[rows] for name, tensor in vars(self).items()})


@dataclass(frozen=True)
class TrainingEpisode:
    supports: Examples
    members: Tensor
    """``[ways, supports]``: 1 where a support belongs to a class."""
    queries: Examples
    targets: Tensor
    """``[queries]``: the row of ``members`` that each belongs to."""


@dataclass(frozen=True)
class BaseClasses:
    """The training classes, for statistics that are computed before any gradient step."""

    pooled: Tensor
    """``[n, channels]``"""
    class_ids: Tensor
    sample_maps: Tensor
    noun_words: Tensor | None = None
    """``[nouns, word_width]``: names that the pretrained backbone itself can recognise."""
    noun_directions: Tensor | None = None
    """``[nouns, channels]``"""
    attribute_ids: Tensor | None = None
    """``[n]``, negative for a photo with no attribute."""
    attribute_words: Tensor | None = None
    """``[attributes, word_width]``, by id."""


def membership(counts: list[int], device: torch.device) -> Tensor:
    """``[ways, supports]`` for supports listed class by class, ``counts`` of each."""
    return torch.eye(len(counts), device=device).repeat_interleave(
        torch.tensor(counts, device=device), dim=1
    )
