"""What TFFCN and TFH share: both enlarge a class's supports with generated feature maps."""

from collections.abc import Mapping
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from fewshift.heads.attributes import AttributeChange
from fewshift.heads.classifiers import classifier_evidence, fit_classifier
from fewshift.heads.inputs import BaseClasses, Examples, Needs, Shape, TrainingEpisode
from fewshift.heads.method import Landmarks, Method, QueryFunction, TrainingOptions
from fewshift.heads.metric import class_means, pool
from fewshift.heads.settings import GeneratorParams, MethodParams
from fewshift.jobs import check_cancelled
from fewshift.params import Value
from fewshift.runtime.devices import mixed_precision

_CLASSES_AT_ONCE = 32
_MOST_REMEMBERED = 10_000
_STEADINESS = 1.25
"""Generating steadies a lone support's prototype, as more supports would."""
_RESIDUAL_START = 0.01
"""Shrinks the last layer, so that a residual generator starts near the identity."""
_MARGIN = 0.02
"""Kept free at both ends of [0, 1], which a sigmoid never reaches."""


class Generator(Method):
    """A subclass gives the network, as `condition`, `shape_noise` and `sample`.

    Maps are ``[n, channels, side, side]`` inside the network, and channels-last outside it.
    """

    Params = GeneratorParams
    confidence_kind = "distance"
    shots_exponent = 0.05
    revision = 2
    takes_slices = True
    training_options = TrainingOptions(schedule="tffcn")
    is_replayable = True
    params: GeneratorParams
    values_in_cache: ClassVar[int] = 2**20
    noise_shape: tuple[int, ...]
    low: Tensor
    span: Tensor

    def __init__(self, params: GeneratorParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.register_buffer("low", torch.zeros(shape.channels))
        self.register_buffer("span", torch.ones(shape.channels))
        self.change = AttributeChange(shape.channels) if params.other_attributes else None
        self._bank: Tensor | None = None
        self._sums: dict[bytes, Tensor] = {}

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        return Needs(maps=True, smallest_map=3)

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-4, "train_generated": 50, "train_queries": max(1, 20 - shots)}

    def initialise(self, output: nn.Module) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.xavier_uniform_(layer.weight)
        if self.params.residual:
            for tensor in output.parameters():
                tensor.data *= _RESIDUAL_START
        self.to(memory_format=torch.channels_last)

    def condition(self, prototypes: Tensor) -> Tensor:
        """The part of the network that runs once per class."""
        raise NotImplementedError

    def shape_noise(self, noise: Tensor) -> Tensor:
        """The part that runs once per noise tensor."""
        raise NotImplementedError

    def sample(self, conditions: Tensor, skips: Tensor, shaped_noise: Tensor) -> Tensor:
        """The rest, to ``[classes, samples, side, side, channels]``. All three are channels-last.

        ``skips`` are added just before the final sigmoid.
        """
        raise NotImplementedError

    def banked(self, shaped_noise: Tensor) -> Tensor:
        """The noise in whatever form makes `sample_banked` cheapest."""
        return shaped_noise

    def sample_banked(self, conditions: Tensor, skips: Tensor, banked: Tensor) -> Tensor:
        return self.sample(conditions, skips, banked)

    def fit(self, base: BaseClasses) -> None:
        super().fit(base)
        if self.change is not None:
            self.change.fit(base, self.prepare)
        if self.params.rescale:
            values = self.prepare(base.sample_maps).flatten(0, 2)
            low, high = values.amin(0), values.amax(0)
            if self.params.residual:  # A new class may excite a channel that these never did.
                low, high = low.min().expand_as(low), high.max().expand_as(high)
            self.span = (high - low).clamp_min(1e-6) / (1 - 2 * _MARGIN)
            self.low = low - _MARGIN * self.span

    def train(self, mode: bool = True) -> Self:
        self._bank, self._sums = None, {}  # They came from weights that may have changed.
        return super().train(mode)

    def generate(self, prototypes: Tensor, shaped_noise: Tensor) -> Tensor:
        """``[classes, samples, side, side, channels]`` maps in [0, 1], from scaled prototypes."""
        return self.sample(*self._class_parts(prototypes), shaped_noise.permute(0, 2, 3, 1))

    @torch.no_grad()
    def generated_vectors(self, prototypes: Tensor) -> Tensor:
        """``[classes, B, channels]`` pooled features, from ``[classes, side, side, channels]``."""
        vectors = self.pooled_samples(prototypes, self.params.generated)
        return vectors + self.attribute_changes(prototypes)

    def generated_sums(self, prototypes: Tensor) -> Tensor:
        """Over the B `generated_vectors`, which is all that a prototype needs."""
        return self.generated_vectors(prototypes).sum(1)

    def attribute_changes(self, prototypes: Tensor) -> Tensor:
        """What is added to each of the B samples. With no noise there is no variety of any kind."""
        if self.change is None:
            return prototypes.new_zeros(len(prototypes), self.params.generated, 1)
        changes: Tensor = self.change(pool(prototypes), self.params.generated)
        return min(1, self.params.noise) * changes

    @torch.no_grad()
    def pooled_samples(self, prototypes: Tensor, count: int) -> Tensor:
        """``[classes, count, channels]`` from the network, with the first of the noise bank."""
        vectors = prototypes.new_empty(len(prototypes), count, self.shape.channels)
        if not count:
            return vectors
        # A CPU is fastest while one block of samples stays in its cache.
        on_cpu = prototypes.device.type == "cpu"
        maps_at_once = max(1, (self.values_in_cache if on_cpu else 2**26) // prototypes[0].numel())
        banks = self._noise_bank()[:count].split(maps_at_once)
        classes = max(1, maps_at_once // count)
        with mixed_precision(prototypes.device):
            for inputs, outputs in zip(
                *(part.split(_CLASSES_AT_ONCE) for part in (prototypes, vectors)), strict=True
            ):
                conditions, skips = self._class_parts(self._scaled(inputs))
                for first in range(0, len(inputs), classes):
                    rows = slice(first, first + classes)
                    blocks = outputs[rows].split(maps_at_once, 1)
                    for bank, block in zip(banks, blocks, strict=True):
                        check_cancelled()
                        maps = self.sample_banked(conditions[rows], skips[rows], bank)
                        block[:] = maps.sum((2, 3))
        return torch.addcmul(self.low, vectors, self.span / self.shape.side**2)

    def encode_supports(self, supports: Examples) -> Tensor:
        return supports.maps

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        classifier, each = self.params.classifier, torch.eye(len(members)).to(members)
        means = class_means(supports, members)
        if classifier == "prototype":
            shots = members.sum(1).repeat(len(supports))[:, None]
            prototypes = self._prototypes(means.flatten(0, 1), shots)
            return fit_classifier(classifier, prototypes.view(*means.shape[:2], -1), each)
        generated = self.generated_vectors(means.flatten(0, 1))
        owners = each.repeat_interleave(generated.shape[1], 1)
        vectors = torch.cat([pool(supports), generated.view(len(means), -1, means.shape[-1])], 1)
        return fit_classifier(classifier, vectors, torch.cat([members, owners], 1))

    @property
    def values_per_class(self) -> int:
        if self.params.classifier == "prototype":
            return 0
        return self.params.generated * self.shape.channels

    def evidence(self, logits: Tensor) -> Tensor:
        evidence = classifier_evidence(self.params.classifier, logits, whitened=self.params.whiten)
        return _STEADINESS * evidence

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        """Equation 2 of the TFFCN paper, as a mean over elements."""
        supports, queries, members = episode.supports.maps, episode.queries.maps, episode.members
        ways = torch.arange(len(members), device=members.device)
        query_members = (ways[:, None] == episode.targets).float()
        with torch.autocast(members.device.type, enabled=False):
            # `class_means` of both would first copy all of the maps into one tensor.
            sums = members @ supports.flatten(1) + query_members @ queries.flatten(1)
            counts = members.sum(1) + query_members.sum(1)
            target = (sums / counts[:, None]).view(-1, *supports.shape[1:])
            source = class_means(supports[None], members)[0] if self.params.residual else target
        # One draw serves every class. The loss is a sum over classes, so its expectation holds.
        noise = torch.randn(self.params.train_generated, *self.noise_shape, device=source.device)
        maps = self.generate(self._scaled(source), self.shape_noise(noise))
        errors = (maps.float() - self._scaled(target)[:, None]) * self.span
        loss = errors.square().mean()
        if self.params.residual:  # As a share of the input's own error, which varies by episode.
            loss = loss / (source - target).square().mean().clamp_min(1e-6)
        return {"generation": loss}

    def landmarks(self, supports: Tensor, members: Tensor) -> Landmarks:
        means = class_means(supports[None], members)[0]
        prototypes = self._prototypes(means, members.sum(1)[:, None])
        return Landmarks(pool(supports), prototypes, self.generated_vectors(means))

    def _prototypes(self, means: Tensor, shots: Tensor) -> Tensor:
        """Equation 5: the mean of the K real and B generated vectors.

        The same supports come back in episode after episode and edit after edit, so the sum of
        what they generate is remembered.
        """
        pooled = pool(means)
        keys = [row.tobytes() for row in pooled.cpu().numpy()]
        sums = {key: known for key in keys if (known := self._sums.get(key)) is not None}
        new = list({key: row for row, key in enumerate(keys) if key not in sums}.values())
        for start in range(0, len(new), _CLASSES_AT_ONCE):
            rows = new[start : start + _CLASSES_AT_ONCE]
            sums |= zip((keys[row] for row in rows), self.generated_sums(means[rows]), strict=True)
        if len(self._sums) > _MOST_REMEMBERED:
            self._sums = {}
        self._sums |= sums
        generated = torch.stack([sums[key] for key in keys])
        return (pooled * shots + generated) / (shots + self.params.generated)

    def _scaled(self, maps: Tensor) -> Tensor:
        return (maps - self.low) / self.span

    def _class_parts(self, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        inputs = prototypes.logit(_MARGIN / 2) if self.params.residual else prototypes
        conditions = self.condition(inputs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float()
        return conditions, inputs if self.params.residual else torch.zeros_like(inputs)

    def _noise_bank(self) -> Tensor:
        """B fixed noise tensors, so that a class's features depend on its supports alone."""
        if self._bank is None:
            generator = torch.Generator().manual_seed(0)
            noise = torch.randn(self.params.generated, *self.noise_shape, generator=generator)
            parts = (noise.to(self.low.device) * self.params.noise).split(100)
            bank = torch.cat([self.shape_noise(part) for part in parts]).detach()
            self._bank = self.banked(bank.permute(0, 2, 3, 1).contiguous())
        return self._bank
