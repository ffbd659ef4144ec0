"""MAP-Net, the modal-alternating propagation network."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import Landmarks, Method
from fewshift.heads.metric import Metric, class_means, pool
from fewshift.heads.mixtures import mixed, mixture
from fewshift.heads.semantics import WordProjection, gate, support_words
from fewshift.heads.settings import AttributeParams, MethodParams, SemanticParams
from fewshift.methods import register
from fewshift.params import Value

_SPREAD = 0.2


@dataclass(frozen=True)
class MapNetParams(AttributeParams, SemanticParams):
    weight_decay: float = 5e-4


@register
class MapNet(Method):
    """Ji, Hou, Liu, Pang and Han, "Information Symmetry Matters: A Modal-Alternating Propagation
    Network for Few-Shot Learning" (2022), arXiv:2109.01295.

    Each query joins the supports in a graph of its own, and receives semantics from them.
    """

    name = "mapnet"
    title = "MAP-Net"
    summary = "Spreads the supports' word vectors to each query over a visual graph."
    revision = 2
    takes_slices = True
    Params = MapNetParams
    params: MapNetParams

    def __init__(self, params: MapNetParams, shape: Shape) -> None:
        super().__init__(params, shape)
        width, words = shape.channels, shape.word_width * (2 if params.use_attribute else 1)
        self.g = WordProjection(words, shape, params)
        self.relation_in = nn.Sequential(nn.Linear(width, width // 2), nn.LeakyReLU())
        self.relation_out = nn.Linear(width // 2, width)
        self.fusion = gate(2 * width, params.dropout)
        self.metric = Metric(cosine=params.cosine, squared=True)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        assert isinstance(params, MapNetParams)
        both = params.use_attribute
        return Needs(
            every_support=True,
            class_words=True,
            attribute_words=both,
            support_attribute_words=both,
            text_tower=params.text_tower,
        )

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-3}

    def encode_supports(self, supports: Examples) -> Tensor:
        """The visual vector, then the semantic one."""
        semantic = self.g(support_words(supports, self.params.use_attribute))
        return torch.cat([pool(supports.maps), semantic], 1)

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        query_nodes = torch.cat([queries, torch.zeros_like(queries)], -1)[:, :, None]
        shared_nodes = supports[:, None].expand(-1, queries.shape[1], -1, -1)
        propagation = self._propagation(supports.chunk(2, -1)[0], queries)
        nodes = propagation @ torch.cat([shared_nodes, query_nodes], 2)
        visual, semantic = nodes.chunk(2, -1)
        shots = members.shape[1] / len(members) if self.params.fade_names else 1
        fused = mixed(mixture(visual, semantic, self.fusion(nodes)), shots).flatten(0, 1)
        logits: Tensor = self.metric(fused[:, -1:], class_means(fused[:, :-1], members))
        return logits.view(*queries.shape[:2], -1)

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        supports = self.encode_supports(episode.supports)
        logits = self.episode_logits(episode, supports)
        visual, semantic = _squared_differences(supports, supports).chunk(2, -1)
        related = self.relation_out(self.relation_in(visual))
        return {
            "class": functional.cross_entropy(logits, episode.targets),
            "relation": functional.mse_loss(related.float(), semantic),
        }

    def landmarks(self, supports: Tensor, members: Tensor) -> Landmarks:
        """The visual halves: the fused vectors differ for every query."""
        return super().landmarks(supports.chunk(2, -1)[0], members)

    def _propagation(self, supports: Tensor, queries: Tensor) -> Tensor:
        """``[episodes, queries, nodes, nodes]``, with the query as the last node."""
        among = self._remoteness(supports, supports)[:, None].expand(-1, queries.shape[1], -1, -1)
        to_query = self._remoteness(queries, supports)
        to_itself = self._remoteness(queries[:1, :1], queries[:1, :1]).expand(*queries.shape[:2], 1)
        last_row = torch.cat([to_query, to_itself], -1)[:, :, None]
        remoteness = torch.cat([torch.cat([among, to_query[..., None]], -1), last_row], -2)
        identity = torch.eye(remoteness.shape[-1], device=remoteness.device)
        spread = remoteness.std((-2, -1), keepdim=True).clamp_min(1e-6)
        # D^(-1/2) W D^(-1/2), in logarithms because W itself can underflow.
        log_weights = (-remoteness / spread).masked_fill(identity.bool(), -torch.inf)
        half_degrees = log_weights.logsumexp(-1, keepdim=True) / 2
        normalised = (log_weights - half_degrees - half_degrees.mT).exp()
        propagation: Tensor = (1 - _SPREAD) * torch.linalg.inv(identity - _SPREAD * normalised)
        return propagation

    def _remoteness(self, first: Tensor, second: Tensor) -> Tensor:
        """The channel mean of R, with the mean taken on its last layer's weights."""
        hidden: Tensor = self.relation_in(_squared_differences(first, second))
        mean = hidden @ self.relation_out.weight.mean(0) + self.relation_out.bias.mean()
        return mean.float()


def _squared_differences(first: Tensor, second: Tensor) -> Tensor:
    return (first[..., :, None, :] - second[..., None, :, :]).square()
