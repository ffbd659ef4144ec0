"""The base class of every method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.errors import FewshiftError
from fewshift.features.backbones import DEFAULT_BACKBONE, record_of
from fewshift.heads.inputs import BaseClasses, Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.metric import class_means, pool
from fewshift.heads.semantics import WordProjection
from fewshift.heads.settings import MethodParams
from fewshift.heads.whitening import Whitening
from fewshift.params import Value
from fewshift.plugins import Origin

QueryFunction = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Landmarks:
    """One episode's supports in the space where the method compares."""

    supports: Tensor
    """``[supports, width]``"""
    prototypes: Tensor
    """``[ways, width]``"""
    generated: Tensor | None = None
    """``[ways, samples, width]``"""


@dataclass(frozen=True)
class TrainingOptions:
    """How a method is trained, where that is not for the user to set."""

    schedule: str = "mcd"
    """The Paper recipe's default for its setting of this name."""
    paper_uses_sgd: bool = False
    gradient_limit: float | None = None
    quick_validations: int = 10


class CannotScore(FewshiftError):
    def __init__(self, method: "Method") -> None:
        super().__init__(
            f"{type(method).__name__} has no way to score queries. Override `score` or `scorer`."
        )


class Method(nn.Module):
    """A few-shot classifier over backbone features.

    Each photo is encoded once, alone, however many episodes it appears in; `score` then compares
    codes for a batch of episodes. No support is ever kept on the instance.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    Params: ClassVar[type[MethodParams]] = MethodParams
    default_backbone: ClassVar[str] = DEFAULT_BACKBONE
    confidence_kind: ClassVar[str] = ""
    """Which of a backbone's ``confidence_scales`` to use until training fits a scale."""
    shots_exponent: ClassVar[float] = 0.25
    """More supports make a steadier prototype, so the same lead earns more confidence."""
    revision: ClassVar[int] = 1
    """Stands for a shipped class's source in the key of a training. Raise it in the class whose
    behaviour changes, and here when training or calibration changes for all methods."""
    registered_from: ClassVar[Origin] = Origin()
    """Set by `register`."""
    is_transductive: ClassVar[bool] = False
    """Whether a query's logits depend on the other queries of its episode."""
    takes_slices: ClassVar[bool] = False
    """Whether queries may come a few at a time and unshuffled, which is faster."""
    is_exportable: ClassVar[bool] = False
    """Whether `encode_queries` and the function from `scorer` can be traced to ONNX."""
    training_options: ClassVar[TrainingOptions] = TrainingOptions()
    is_replayable: ClassVar[bool] = False
    """Whether `losses` runs the same kernels every time and reads no value on the CPU."""
    confidence_scale: Tensor

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        own = set(vars(cls))
        if own & {"score", "scorer"}:  # A parent's promises were about the code that this replaces.
            for promise in {"takes_slices", "is_exportable"} - own:
                setattr(cls, promise, False)
        if cls.is_transductive:
            cls.takes_slices = cls.is_exportable = False

        # Each follows the other of the same class, so that either may be extended with `super()`.
        def score(self: Method, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
            return cls.scorer(self, supports, members)(queries)

        def scorer(self: Method, supports: Tensor, members: Tensor) -> QueryFunction:
            return partial(cls.score, self, supports, members)

        if len(missing := {"score", "scorer"} - own) == 1:
            (name,) = missing
            setattr(cls, name, {"score": score, "scorer": scorer}[name])

    def __init__(self, params: MethodParams, shape: Shape) -> None:
        super().__init__()
        if (type(self).score, type(self).scorer) == (Method.score, Method.scorer):
            raise CannotScore(self)
        if shape.side < (smallest := self.needs(params).smallest_map):
            raise FewshiftError(
                f"{self.title} needs feature maps of at least {smallest}×{smallest}, "
                f"and these are {shape.side}×{shape.side}. Use a larger image_size or another "
                "backbone, or give precomputed features as [photos, channels, side, side]."
            )
        self.params = params
        self.shape = shape
        self.prepare = Whitening(shape.channels) if params.whiten else nn.Identity()
        scale = record_of(shape.architecture).confidence_scales.get(self.confidence_kind, 1.0)
        self.register_buffer("confidence_scale", torch.tensor(scale))

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        return Needs()

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        """Where the published recipe differs from the defaults, additions aside."""
        return {}

    def fit(self, base: BaseClasses) -> None:
        """Compute what needs no gradients from the training classes."""
        if isinstance(self.prepare, Whitening):
            self.prepare.fit(base.pooled, base.class_ids)
        for module in self.modules():
            if isinstance(module, WordProjection):
                module.fit(base, self.prepare)

    def prepared(self, examples: Examples) -> Examples:
        return replace(examples, maps=self.prepare(examples.maps))

    def encode_supports(self, supports: Examples) -> Tensor:
        """``[n, ...]`` codes of prepared supports."""
        return self.encode_queries(supports.maps)

    def encode_queries(self, maps: Tensor) -> Tensor:
        """``[n, ...]`` codes of prepared maps."""
        return pool(maps)

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        """Return ``[episodes, queries, ways]`` logits.

        ``supports`` is ``[episodes, supports, ...]``, ``members`` is ``[ways, supports]`` and
        ``queries`` is ``[episodes, queries, ...]``: all of each episode's, shuffled, unless the
        method `takes_slices`. No query may affect another's logits unless it `is_transductive`.
        """
        raise CannotScore(self)

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        """`score` as a function of the queries. A method overrides one of the two: this one if
        the supports' share of the work is worth doing once, as an exported model needs.
        """
        return partial(self.score, supports, members)

    @property
    def values_per_class(self) -> int:
        """What `scorer` holds for each class beyond its supports, which limits a batch."""
        return 0

    def evidence(self, logits: Tensor) -> Tensor:
        """Logits in a form that one scale can calibrate. It must keep their order."""
        return logits

    def calibrated(self, logits: Tensor, shots: float) -> Tensor:
        """Logits whose softmax is honest. Training fits the scale on validation episodes."""
        scale: Tensor = self.confidence_scale.to(logits.device) * shots**self.shots_exponent
        return scale * self.evidence(logits)

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        """The weighted terms of the loss on a prepared episode. Training minimises their sum."""
        logits = self.episode_logits(episode, self.encode_supports(episode.supports))
        return {"class": functional.cross_entropy(logits, episode.targets)}

    def episode_logits(self, episode: TrainingEpisode, supports: Tensor) -> Tensor:
        queries = self.encode_queries(episode.queries.maps)
        return self.scorer(supports[None], episode.members)(queries[None])[0].float()

    def word_attention(self, supports: Examples) -> dict[str, tuple[Tensor, Tensor]]:
        """For ``class`` and ``attribute``: ``[n, side, side]`` attention and ``[n]`` gates."""
        return {}

    def decoupled_features(self, photos: Examples) -> dict[str, Tensor]:
        """For ``class`` and ``attribute``: the ``[n, channels]`` that the word takes from each
        prepared photo, without the word's own vector.
        """
        return {}

    def points(self, codes: Tensor) -> Tensor:
        """``[n, width]`` vectors to draw for query codes."""
        vectors = pool(codes) if codes.ndim == 4 else codes
        return functional.normalize(vectors) if getattr(self.params, "cosine", False) else vectors

    def landmarks(self, supports: Tensor, members: Tensor) -> Landmarks:
        prototypes = class_means(supports[None], members)[0]
        return Landmarks(self.points(supports), self.points(prototypes))
