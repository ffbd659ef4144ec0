"""MCD, multimodal cross-decoupling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import Method
from fewshift.heads.metric import Metric, class_means, pool
from fewshift.heads.semantics import WordProjection, gate
from fewshift.heads.settings import MethodParams, SemanticParams
from fewshift.methods import register
from fewshift.params import Value, param


@dataclass(frozen=True)
class McdParams(SemanticParams):
    learning_rate: float = 1e-5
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
        "Begin near ProtoNet: with even attention and unchanged values.",
        addition=True,
        advanced=True,
    )


@dataclass(frozen=True)
class Decoupled:
    """One word's view of each photo: equation 5 for a class, or 6 for an attribute."""

    features: Tensor
    """``[n, channels]``"""
    attention: Tensor
    """``[n, positions]``"""
    gate: Tensor
    """``[n, 1]``: the share that comes from the photo rather than the word."""


@register
class MCD(Method):
    """Ji, Wang and Yu, "Multimodal cross-decoupling for few-shot learning".

    A support's class word attends over its map to pick out the object, and its attribute word to
    pick out the attribute. Only the class part forms the prototype. See docs/mcd.md.
    """

    name = "mcd"
    title = "MCD"
    summary = "Uses class and attribute words to separate an object from its attribute."
    Params = McdParams
    paper_optimizer = "sgd"
    params: McdParams

    def __init__(self, params: McdParams, shape: Shape) -> None:
        super().__init__(params, shape)
        width = shape.channels
        self.g = WordProjection(shape.word_width, width, params.dropout, prior=params.name_prior)
        self.h = gate(width, params.dropout)
        self.w_query, self.w_key, self.w_value = (
            nn.Linear(width, width, bias=False) for _ in range(3)
        )
        self.norm = nn.LayerNorm(width)
        self.metric = Metric(cosine=params.cosine, squared=False)
        if params.warm_start:
            nn.init.zeros_(self.w_query.weight)
            nn.init.eye_(self.w_value.weight)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, McdParams)
        return Needs(
            maps=True,
            class_words=True,
            attribute_words=params.ablation != "scf",
            support_attribute_words=params.ablation == "scf_saf",
        )

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-4, "weight_decay": 1e-3, "gamma": 0.4 if shots == 1 else 0.3}

    def decouple(self, words: Tensor, maps: Tensor) -> Decoupled:
        """Equations 1 to 6."""
        semantic = self.g(words)
        attended, attention = self._attend(semantic[:, None], maps.flatten(1, 2))
        share = self.h(semantic)
        return Decoupled(share * attended[:, 0] + (1 - share) * semantic, attention[:, 0], share)

    def reconstruct(self, class_features: Tensor, supports: Examples) -> Tensor:
        """Equation 12. A photo with no attribute is its class features alone."""
        attribute_features = self.decouple(supports.attribute_words, supports.maps).features
        share = self.h(attribute_features) * supports.has_attribute[:, None]
        rebuilt: Tensor = share * attribute_features + (1 - share) * class_features
        return rebuilt

    def encode_supports(self, supports: Examples) -> Tensor:
        features = self.decouple(supports.class_words, supports.maps).features
        return (
            self.reconstruct(features, supports) if self.params.ablation == "scf_saf" else features
        )

    def encode_queries(self, maps: Tensor) -> Tensor:
        """Equations 7 to 11, then pooling."""
        positions = maps.flatten(1, 2)
        decoupled: Tensor = self.norm(positions + self._attend(positions, positions)[0])
        return decoupled.mean(1)

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        """Equations 15 and 16."""
        logits: Tensor = self.metric(queries, class_means(supports, members))
        return logits

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        """Equations 13, 14, 17 and 18."""
        supports = episode.supports
        features = self.encode_supports(supports)
        logits = self.episode_logits(episode, features)
        terms = {"class": functional.cross_entropy(logits, episode.targets)}
        if self.params.ablation == "none":
            errors = (self.reconstruct(features, supports) - pool(supports.maps)).square().mean(1)
            counted = supports.has_attribute
            mean_error = (errors * counted).sum() / counted.sum().clamp_min(1)
            terms["reconstruction"] = self.params.gamma * mean_error
        return terms

    def word_attention(self, supports: Examples) -> dict[str, tuple[Tensor, Tensor]]:
        words = {"class": supports.class_words, "attribute": supports.attribute_words}
        views = {kind: self.decouple(vectors, supports.maps) for kind, vectors in words.items()}
        grid = supports.maps.shape[:3]
        return {kind: (view.attention.view(grid), view.gate[:, 0]) for kind, view in views.items()}

    def _attend(self, askers: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 4, grouped so that the map itself is never projected.

        ``(X Wq)(F Wk)ᵀ = (X Wq Wkᵀ) Fᵀ`` and ``A (F Wv) = (A F) Wv``.
        """
        matrices = [askers.flatten(0, 1), self.w_query.weight.T, self.w_key.weight]
        if len(matrices[0]) > self.shape.channels:
            probes = matrices[0] @ (matrices[1] @ matrices[2])
        else:
            probes = (matrices[0] @ matrices[1]) @ matrices[2]
        logits = probes.view(askers.shape) @ positions.mT / math.sqrt(self.shape.channels)
        attention = torch.softmax(logits, -1)
        return self.w_value(attention @ positions), attention
