"""MCD, multimodal cross-decoupling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.attributes import AttributeSpace
from fewshift.heads.inputs import BaseClasses, Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import TrainingOptions
from fewshift.heads.metric import Metric, pool
from fewshift.heads.mixtures import MixingMethod, mixed, mixture
from fewshift.heads.semantics import WordProjection, gate
from fewshift.heads.settings import MethodParams, MixingParams
from fewshift.methods import register
from fewshift.params import Value, param
from fewshift.runtime.devices import to_autocast_dtype

_FIRST_SHARPNESS = 12.0
"""The attention logit of a position that is just like a word of a photo's length."""


@dataclass(frozen=True)
class McdParams(MixingParams):
    gamma: float = param(
        0.4,
        "Reconstruction weight (γ)",
        "How much the loss asks class and attribute features to rebuild the photo's features.",
        high=100,
    )
    ablation: str = param(
        "none",
        "Ablation",
        "scf uses class words only. scf_saf adds attribute words. Neither has reconstruction.",
        choices=("none", "scf", "scf_saf"),
        advanced=True,
    )
    warm_start: bool = param(
        True,
        "Warm start",
        "Begin near ProtoNet: a word attends to what resembles it, and values are unchanged.",
        addition=True,
        advanced=True,
    )
    even_keys: bool = param(
        True,
        "Even keys",
        "Give every position one length as a key, so that the strongest do not take all attention.",
        addition=True,
        advanced=True,
        is_recent=True,
    )
    plain_queries: bool = param(
        True,
        "Plain queries",
        "Pool a query's map at once, with no self-attention.",
        addition=True,
        advanced=True,
        is_recent=True,
    )
    split_attributes: bool = param(
        True,
        "Split off attributes",
        "Give the directions in which attributes vary most to the attribute feature alone.",
        addition=True,
        advanced=True,
        is_recent=True,
    )


@dataclass(frozen=True)
class Decoupled:
    """A word's view of a photo: equation 5 for a class, or 6 for an attribute."""

    seen: Tensor
    """``[n, channels]``: what the word takes from the photo."""
    named: Tensor
    """``[n, channels]``: the word's own vector."""
    attention: Tensor
    """``[n, positions]``"""
    gate: Tensor
    """``[n, 1]``: the share that comes from the photo rather than the word."""

    @property
    def code(self) -> Tensor:
        return mixture(self.seen, self.named, self.gate)


@register
class MCD(MixingMethod):
    """Ji, Wang and Yu, "Multimodal cross-decoupling for few-shot learning" (2024).

    A support's class word attends over its map to pick out the object, and its attribute word to
    pick out the attribute. Only the class part forms the prototype. See docs/mcd.md.
    """

    name = "mcd"
    title = "MCD"
    summary = "Uses class and attribute words to separate an object from its attribute."
    revision = 3
    takes_slices = True
    is_exportable = True
    Params = McdParams
    training_options = TrainingOptions(paper_uses_sgd=True)
    is_replayable = True
    params: McdParams

    def __init__(self, params: McdParams, shape: Shape) -> None:
        super().__init__(params, shape)
        width = shape.channels
        self.g = WordProjection(shape.word_width, shape, params)
        self.h = gate(width, params.dropout)
        self.w_query, self.w_key, self.w_value = (
            nn.Linear(width, width, bias=False) for _ in range(3)
        )
        self.norm = nn.LayerNorm(width)
        self.metric = Metric(cosine=params.cosine, squared=False)
        splits = params.split_attributes and params.ablation != "scf"
        self.attributes = AttributeSpace(shape.word_width, width) if splits else None
        if params.warm_start:
            for layer in (self.w_query, self.w_key, self.w_value):
                nn.init.eye_(layer.weight)
            sharpness = _FIRST_SHARPNESS / math.sqrt(width) if params.even_keys else 0
            self.w_query.weight.data *= sharpness

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, McdParams)
        return Needs(
            maps=True,
            class_words=True,
            attribute_words=params.ablation != "scf",
            support_attribute_words=params.ablation == "scf_saf",
            text_tower=params.text_tower,
        )

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        gamma = 0.4 if shots == 1 else 0.3
        return {"learning_rate": 1e-4, "weight_decay": 1e-3, "gamma": gamma, "train_queries": 4}

    def fit(self, base: BaseClasses) -> None:
        super().fit(base)
        if self.attributes is not None:
            self.attributes.fit(base, self.prepare)

    def decouple_class(self, photos: Examples) -> Decoupled:
        """Equations 1 to 5."""
        named = self.g(photos.class_words)
        attended, attention = self._attend(named, photos.maps)
        seen = self.w_value(self._class_part(attended))
        return Decoupled(seen, named, attention, self.photo_share(named))

    def decouple_attribute(self, photos: Examples) -> Decoupled:
        """Equation 6."""
        words, space = photos.attribute_words, self.attributes
        named = self.g(words) if space is None else self.g.layers(words) + space.direction(words)
        attended, attention = self._attend(named, photos.maps)
        seen = self.w_value(attended) if space is None else space(attended)
        return Decoupled(seen, named, attention, self.h(named))

    def reconstruct(self, supports: Examples) -> tuple[Tensor, Tensor]:
        """The class codes, and equation 12. A photo with no attribute is the first alone."""
        classes, attributes = (view.code for view in self._views(supports).values())
        share = self.h(mixed(attributes)) * supports.has_attribute[:, None]
        return classes, share * attributes + (1 - share) * classes

    def encode_supports(self, supports: Examples) -> Tensor:
        if self.params.ablation == "scf_saf":
            return self.reconstruct(supports)[1]
        return self.decouple_class(supports).code

    def encode_queries(self, maps: Tensor) -> Tensor:
        """Equations 7 to 11, then pooling."""
        if self.params.plain_queries:
            positions = attended = self._class_part(pool(maps))[:, None]
        else:
            positions = self._class_part(to_autocast_dtype(maps.flatten(1, 2)))
            keys = self._keys(positions)
            probes = keys @ (self.w_query.weight.T @ self.w_key.weight)
            attended = self._attention(probes, keys) @ positions
        decoupled: Tensor = self.norm(positions + self.w_value(attended))
        return decoupled.mean(1)

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        """Equations 13, 14, 17 and 18."""
        supports, counted = episode.supports, episode.supports.has_attribute
        if self.params.ablation != "none":
            return super().losses(episode)
        codes, rebuilt = self.reconstruct(supports)
        errors = (mixed(rebuilt) - pool(supports.maps)).square().mean(1)
        mean_error = (errors * counted).sum() / counted.sum().clamp_min(1)
        logits = self.episode_logits(episode, codes)
        return {
            "class": functional.cross_entropy(logits, episode.targets),
            "reconstruction": self.params.gamma * mean_error,
        }

    def word_attention(self, supports: Examples) -> dict[str, tuple[Tensor, Tensor]]:
        return {
            kind: (view.attention.unflatten(1, supports.maps.shape[1:3]), view.gate[:, 0])
            for kind, view in self._views(supports).items()
        }

    def decoupled_features(self, photos: Examples) -> dict[str, Tensor]:
        return {kind: view.seen for kind, view in self._views(photos).items()}

    def _views(self, photos: Examples) -> dict[str, Decoupled]:
        return {"class": self.decouple_class(photos), "attribute": self.decouple_attribute(photos)}

    def _class_part(self, vectors: Tensor) -> Tensor:
        return vectors if self.attributes is None else vectors - self.attributes(vectors)

    def _attend(self, named: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 4 before Wv, which is cheaper to apply to the result.

        ``(X Wq)(F Wk)ᵀ = (X Wq Wkᵀ) Fᵀ`` and ``A (F Wv) = (A F) Wv``.
        """
        positions, probes = maps.flatten(1, 2), self.w_query(named) @ self.w_key.weight
        attention = self._attention(probes[:, None], self._keys(positions))
        return (attention @ positions)[:, 0], attention[:, 0]

    def _keys(self, positions: Tensor) -> Tensor:
        if not self.params.even_keys:
            return positions
        return functional.normalize(positions, dim=-1) * math.sqrt(self.shape.channels)

    def _attention(self, probes: Tensor, keys: Tensor) -> Tensor:
        return torch.softmax((probes @ keys.mT).float() / math.sqrt(self.shape.channels), -1)
