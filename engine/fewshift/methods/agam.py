"""AGAM, the attributes-guided attention module."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import Method
from fewshift.heads.metric import Metric, class_means, pool
from fewshift.heads.semantics import support_words
from fewshift.heads.settings import AttributeParams, MethodParams, WideParams
from fewshift.methods import register
from fewshift.params import Value, param

_CHANNEL_ALIGNMENT, _SPATIAL_ALIGNMENT = 1.0, 0.1


@dataclass(frozen=True)
class AgamParams(AttributeParams, WideParams):
    weight_decay: float = 5e-4
    pooled: bool = param(
        True,
        "Pool maps",
        "Compare pooled vectors, as the MCD paper's baselines do. AGAM's authors flatten the maps.",
        advanced=True,
        is_recent=True,
    )


class _Branch(nn.Module):
    """Channel attention, then spatial attention. The plain branch gets words of width 0."""

    def __init__(self, channels: int, words: int) -> None:
        super().__init__()
        self.channel = nn.Sequential(
            nn.Linear(channels + words, channels // 4, bias=False),
            nn.ReLU(),
            nn.Linear(channels // 4, channels, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def channel_weights(self, maps: Tensor, words: Tensor) -> Tensor:
        mean, peak = (torch.cat([v, words], 1) for v in (pool(maps), maps.amax((1, 2))))
        return torch.sigmoid(self.channel(mean) + self.channel(peak))[:, None, None]

    def spatial_weights(self, maps: Tensor, words: Tensor) -> Tensor:
        joined = torch.cat([maps, words[:, None, None].expand(*maps.shape[:3], -1)], -1)
        summary = torch.stack([joined.mean(-1), joined.amax(-1)], 1)
        return torch.sigmoid(self.spatial(summary))[:, 0, :, :, None]

    def forward(self, maps: Tensor, words: Tensor) -> Tensor:
        maps = maps * self.channel_weights(maps, words)
        return maps * self.spatial_weights(maps, words)


@register
class AGAM(Method):
    """Huang, Zhang, Kang and Wang, "Attributes-Guided and Pure-Visual Attention Alignment for
    Few-Shot Recognition" (2021), arXiv:2009.04724.

    Word vectors take the place of its attribute annotations.
    """

    name = "agam"
    title = "AGAM"
    summary = "Words guide attention on supports, and queries learn to attend alike."
    revision = 2
    takes_slices = True
    Params = AgamParams
    params: AgamParams

    def __init__(self, params: AgamParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.guided = _Branch(shape.channels, shape.word_width * (2 if params.use_attribute else 1))
        self.plain = _Branch(shape.channels, 0)
        self.metric = Metric(cosine=params.cosine, squared=True)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, AgamParams)
        both = params.use_attribute
        return Needs(
            maps=True, class_words=True, attribute_words=both, support_attribute_words=both
        )

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-3, "train_queries": 4}

    def encode_supports(self, supports: Examples) -> Tensor:
        words = support_words(supports, self.params.use_attribute)
        return self._code(self.guided(supports.maps, words))

    def encode_queries(self, maps: Tensor) -> Tensor:
        return self._code(self.plain(maps, maps.new_zeros(len(maps), 0)))

    def _code(self, maps: Tensor) -> Tensor:
        return pool(maps) if self.params.pooled else maps

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        logits: Tensor = self.metric(queries.flatten(2), class_means(supports, members).flatten(2))
        return logits

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        maps, words = (
            episode.supports.maps,
            support_words(episode.supports, self.params.use_attribute),
        )
        channel = self.guided.channel_weights(maps, words)
        weighted = maps * channel
        spatial = self.guided.spatial_weights(weighted, words)
        logits = self.episode_logits(episode, self._code(weighted * spatial))
        plain_channel = self.plain.channel_weights(maps, words[:, :0])
        plain_spatial = self.plain.spatial_weights(weighted, words[:, :0])
        return {
            "class": functional.cross_entropy(logits, episode.targets),
            "channel alignment": _CHANNEL_ALIGNMENT * _misalignment(plain_channel, channel),
            "spatial alignment": _SPATIAL_ALIGNMENT * _misalignment(plain_spatial, spatial),
        }


def _misalignment(plain: Tensor, guided: Tensor) -> Tensor:
    first, second = (functional.normalize(w.flatten(1).float()) for w in (plain, guided.detach()))
    return functional.softplus(-first * second).mean()
