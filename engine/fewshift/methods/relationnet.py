"""RelationNet, which learns the comparison itself."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import Method, TrainingOptions
from fewshift.heads.metric import class_means
from fewshift.heads.settings import MethodParams, TrainedParams
from fewshift.methods import register
from fewshift.params import Value, param


@dataclass(frozen=True)
class RelationNetParams(TrainedParams):
    steps: int = 150
    train_queries: int = 2
    warm_start: bool = param(
        True,
        "Warm start",
        "Begin with the first layer taking the smoothed difference of the two maps.",
        addition=True,
        advanced=True,
    )


@register
class RelationNet(Method):
    """Sung et al., "Learning to Compare: Relation Network for Few-Shot Learning" (2018),
    arXiv:1711.06025.

    Supports are averaged, as in the ResNet version of "A Closer Look at Few-shot Classification".
    A convolution of two concatenated maps is the sum of one convolution of each, so the first
    layer runs once per photo instead of once per pair.
    """

    name = "relationnet"
    title = "RelationNet"
    summary = "A small network scores how alike a query's map and a class's map are."
    revision = 1
    takes_slices = True
    Params = RelationNetParams
    training_options = TrainingOptions(gradient_limit=0.5, quick_validations=3)

    def __init__(self, params: RelationNetParams, shape: Shape) -> None:
        super().__init__(params, shape)
        width = shape.channels
        self.class_half = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.query_half = nn.Conv2d(width, width, 3, padding=1)
        self.relation = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.MaxPool2d(2),  # Before ReLU: the same result for a quarter the work.
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.BatchNorm2d(width),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(width * (shape.side // 4) ** 2, 8),
            nn.ReLU(),
            nn.Linear(8, 1),
        )
        if params.warm_start:
            kernel = self.class_half.weight.data
            kernel[:] = kernel[..., 1:2, 1:2].clone()
            self.query_half.weight.data[:] = -kernel
        self.to(memory_format=torch.channels_last)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        return Needs(maps=True, smallest_map=4)

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-3, "train_queries": 4}

    def encode_supports(self, supports: Examples) -> Tensor:
        return _convolve(self.class_half, supports.maps)

    def encode_queries(self, maps: Tensor) -> Tensor:
        return _convolve(self.query_half, maps)

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        """The logarithm of each relation score."""
        pairs = queries[:, :, None] + class_means(supports, members)[:, None]
        related = self.relation(pairs.flatten(0, 2).permute(0, 3, 1, 2))
        return functional.logsigmoid(related.float()).view(pairs.shape[:3])

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        relations = self.episode_logits(episode, self.encode_supports(episode.supports)).exp()
        wanted = functional.one_hot(episode.targets, len(episode.members)).float()
        return {"relation": functional.mse_loss(relations, wanted)}


def _convolve(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    output: Tensor = layer(maps.permute(0, 3, 1, 2))
    return output.permute(0, 2, 3, 1)
