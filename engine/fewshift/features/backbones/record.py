"""Every fact about one backbone. See docs/adding-a-backbone.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.plugins import Origin
from fewshift.storage.hub import HubModel, hub_file

if TYPE_CHECKING:
    from torch import Tensor, nn

    from fewshift.features.backbones import Backbone

WEIGHTS_FILE = "model.safetensors"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class NoPretrainedWeights(FewshiftError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} has no pretrained weights. Train it from pixels with the Paper recipe "
            "(--recipe paper), or choose a pretrained backbone such as resnet18."
        )


@dataclass(frozen=True)
class TextTower:
    """Puts phrases in the space of a backbone's pooled image vectors."""

    encode: "Callable[[Sequence[str], JobContext], Tensor]"
    """From class names or nouns to ``[phrases, channels]``. It adds its own prompt."""
    logit_scale: float = 100.0
    """Turns a cosine between an image and a phrase into a logit."""
    nouns: str | Path = ""
    """A safetensors file with unit vectors as ``nouns``. Without one, they are computed."""
    attributes: str | Path = ""
    """The same for the vocabulary of attributes, as ``attributes``."""
    everyday_likeness: float = -1.0
    """Photos of everyday things have a lower mean cosine to the nouns than this, and pictures from
    instruments, which are vaguely like everything, a higher one. -1 if it has not been measured."""
    cache_name: str = ""
    """What its vectors are cached under. By default, the backbone's name and weights."""


class Pooling(Enum):
    """Of a block's tokens: their mean, a mean that favours the centre, or their deviation."""

    MEAN = auto()
    CENTRE = auto()
    SPREAD = auto()


@dataclass(frozen=True)
class Layer:
    """A summary of one transformer block that a backbone offers beside its pooled vector."""

    block: int
    """Counted from 1."""
    pooling: Pooling
    weight: float
    """Its worth before any support is seen, where the pooled vector's is 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BackboneRecord:
    name: str
    title: str
    size: int
    """The side of the square that the network sees."""
    build: "Callable[[Backbone], nn.Module]"
    """Makes the network, with any weights: a `Network`, or a module from normalised
    ``[n, 3, size, size]`` images to ``[n, channels, side, side]`` or ``[n, channels]``.
    """
    architecture: str = ""
    """What runs and cached features know the network by, if not by ``name``."""
    hub: HubModel | None = None
    """Where the pretrained `WEIGHTS_FILE` downloads from."""
    megabytes: int = 0
    """The size of that download."""
    weights: str | Path = ""
    """Pretrained weights on this computer, in place of ``hub``."""
    adapt_weights: "Callable[[dict[str, Tensor], Mapping[str, Tensor]], None] | None" = None
    """Given a file's tensors and the network's, changes the former to fit."""
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    text_tower: TextTower | None = None
    layers: tuple[Layer, ...] = ()
    """For a `Network` that has `encode_blocks`."""
    width: int = 0
    """Of the pooled vector and of each of ``layers``, if there are any."""
    partner: str = ""
    """A second backbone with layers and the same size, which is read along with this one's."""
    confidence_scales: Mapping[str, float] = field(default_factory=dict)
    """By a method's ``confidence_kind``, where it is not 1: the scale until training fits one."""
    cpu_batch: int = 8
    """Photos in a batch at 224 pixels. A CPU is fastest while they stay in its cache."""
    fusable: bool = False
    """Whether the network is a ResNet of basic blocks, which `FusedResNet` can stand in for."""
    prefers_int8: bool = False
    """Whether 8 bits cost Auto under 0.3 points on it, and so are Auto's default on a CPU."""
    origin: Origin = field(default_factory=Origin)
    """Set by `register_backbone`."""

    def weights_file(self, context: JobContext) -> Path:
        """The pretrained weights, downloaded if they must be."""
        if self.weights:
            if not Path(self.weights).is_file():
                raise FewshiftError(
                    f"The weights of {self.name}, {self.weights}, do not exist. Restore them, or "
                    "correct the path where the backbone is registered."
                )
            return Path(self.weights)
        if self.hub is None:
            raise NoPretrainedWeights(self.name)
        return hub_file(self.hub, WEIGHTS_FILE, context)
