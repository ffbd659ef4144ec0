"""MCD, multimodal cross-decoupling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import Method, TrainingOptions
from fewshift.heads.metric import Metric, class_means, pool
from fewshift.heads.semantics import WordProjection, gate
from fewshift.heads.settings import MethodParams, SemanticParams
from fewshift.methods import register
from fewshift.params import Value, param
from fewshift.runtime.devices import to_autocast_dtype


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
    """Each word's view of a photo: equation 5 for a class, or 6 for an attribute."""

    features: Tensor
    """``[n, words, channels]``"""
    attention: Tensor
    """``[n, words, positions]``"""
    gate: Tensor
    """``[n, words, 1]``: the share that comes from the photo rather than the word."""


@register
class MCD(Method):
    """Ji, Wang and Yu, "Multimodal cross-decoupling for few-shot learning" (2024).

    A support's class word attends over its map to pick out the object, and its attribute word to
    pick out the attribute. Only the class part forms the prototype. See docs/mcd.md.
    """

    name = "mcd"
    title = "MCD"
    summary = "Uses class and attribute words to separate an object from its attribute."
    revision = 1
    takes_slices = True
    is_exportable = True
    Params = McdParams
    training_options = TrainingOptions(paper_uses_sgd=True)
    is_replayable = True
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
        """Equations 1 to 6, for ``[n, words, width]``."""
        semantic = self.g(words)
        attended, attention = self._attend(semantic, maps.flatten(1, 2))
        share = self.h(semantic)
        return Decoupled(share * attended + (1 - share) * semantic, attention, share)

    def reconstruct(self, supports: Examples) -> tuple[Tensor, Tensor]:
        """The class features, and equation 12. A photo with no attribute is the first alone."""
        words = torch.stack([supports.class_words, supports.attribute_words], 1)
        classes, attributes = self.decouple(words, supports.maps).features.unbind(1)
        share = self.h(attributes) * supports.has_attribute[:, None]
        return classes, share * attributes + (1 - share) * classes

    def encode_supports(self, supports: Examples) -> Tensor:
        if self.params.ablation == "scf_saf":
            return self.reconstruct(supports)[1]
        return self.decouple(supports.class_words[:, None], supports.maps).features[:, 0]

    def encode_queries(self, maps: Tensor) -> Tensor:
        """Equations 7 to 11, then pooling."""
        positions = to_autocast_dtype(maps.flatten(1, 2))
        decoupled: Tensor = self.norm(positions + self._attend(positions, positions)[0])
        return decoupled.mean(1)

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        """Equations 15 and 16."""
        logits: Tensor = self.metric(queries, class_means(supports, members))
        return logits

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        """Equations 13, 14, 17 and 18."""
        supports, counted = episode.supports, episode.supports.has_attribute
        if self.params.ablation != "none":
            return super().losses(episode)
        features, rebuilt = self.reconstruct(supports)
        errors = (rebuilt - pool(supports.maps)).square().mean(1)
        mean_error = (errors * counted).sum() / counted.sum().clamp_min(1)
        logits = self.episode_logits(episode, features)
        return {
            "class": functional.cross_entropy(logits, episode.targets),
            "reconstruction": self.params.gamma * mean_error,
        }

    def word_attention(self, supports: Examples) -> dict[str, tuple[Tensor, Tensor]]:
        words = torch.stack([supports.class_words, supports.attribute_words], 1)
        views = self.decouple(words, supports.maps)
        attention = views.attention.unflatten(2, supports.maps.shape[1:3])
        kinds = enumerate(("class", "attribute"))
        return {kind: (attention[:, index], views.gate[:, index, 0]) for index, kind in kinds}

    def _attend(self, askers: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 4, grouped in the cheaper way for a few words or for a whole map.

        ``(X Wq)(F Wk)ᵀ = (X Wq Wkᵀ) Fᵀ`` and ``A (F Wv) = (A F) Wv``.
        """
        query, key, width = self.w_query.weight, self.w_key.weight, self.shape.channels
        is_many = len(askers) * askers.shape[1] > width
        probes = askers @ (query.T @ key) if is_many else self.w_query(askers) @ key
        attention = torch.softmax(probes @ positions.mT / math.sqrt(width), -1)
        if is_many:
            return attention @ self.w_value(positions), attention
        return self.w_value(attention @ positions), attention
