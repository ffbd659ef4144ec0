"""Running a frozen backbone over the photos that the cache does not have yet."""

import functools
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor

from fewshift import cluster
from fewshift.data.index import file_digest
from fewshift.devices import DTYPES, float_precision, seeded
from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone, int8
from fewshift.features.backbones.networks import InFittingBatches, Network, build_network
from fewshift.features.backbones.weights import load_weights
from fewshift.features.pixels import KnownPhoto, pixel_batches
from fewshift.features.store import Batch, Features, FeatureStore
from fewshift.jobs import JobContext
from fewshift.storage.cache import trim_cache
from fewshift.storage.database import DamagedCache, remove_database

_PREPROCESSING_VERSION = 1
_FEWEST_TO_SHARE = 64
"""Fewer photos than this are done before another process has loaded the network."""

_loading = threading.Lock()


@dataclass(frozen=True)
class Extractor:
    backbone: Backbone
    weights: Path
    identity: str
    """Changes with the weights or the preprocessing. A run accepts only its own."""
    device: torch.device
    precision: str
    """A key of `DTYPES`, or ``int8``, or ``int7`` where the weights have one bit less."""

    @classmethod
    def open(
        cls, backbone: Backbone, device: torch.device, context: JobContext, precision: str = "auto"
    ) -> "Extractor":
        """``precision`` is as ``--precision`` takes it."""
        weights = backbone.weights_file(context)
        parts = (
            backbone.architecture,
            backbone.size,
            backbone.crop_from,
            backbone.mean,
            backbone.std,
        )
        text = repr((_PREPROCESSING_VERSION, *parts, file_digest(weights)))
        identity = xxhash.xxh3_64_hexdigest(text.encode())
        bits = int8.weight_bits() if device.type == "cpu" else 0
        if precision == "auto" and bits and int8.shipped_ranges(identity):
            precision = f"int{bits}"
        elif precision != "fp32":
            precision = float_precision(device)
        return cls(backbone, weights, identity, device, precision)

    def in_floating_point(self) -> "Extractor":
        if self.precision in DTYPES:
            return self
        return replace(self, precision=float_precision(self.device))

    @functools.cached_property
    def store(self) -> FeatureStore:
        """Its file stays in the cache for as long as this extractor exists."""
        name = self.backbone.name.partition(".")[0]
        return FeatureStore(f"{name}-{self.identity}-{self.precision}")

    def float_network(self) -> Network:
        """A new network on the device, in fp32 if this extractor computes in integers."""
        with seeded(0):
            network = build_network(self.backbone)
        load_weights(network, self.backbone, self.weights)
        network.prepare_for_inference(DTYPES.get(self.precision, torch.float32))
        return network.to(self.device)

    def features(
        self, paths: Sequence[str], digests: Sequence[int], *, maps: bool, context: JobContext
    ) -> Features:
        """Read from `store`, computing whatever it has lost or never had."""
        for attempt in range(3):
            with suppress(DamagedCache):
                return self.store.read(digests, maps=maps)
            if attempt == 1:  # The damage is in the file's structure, and not in single rows.
                remove_database(self.store.path)
            self.extract(paths, digests, maps=maps, context=context)
        return self.store.read(digests, maps=maps)

    def extract(
        self, paths: Sequence[str], digests: Sequence[int], *, maps: bool, context: JobContext
    ) -> None:
        """Make sure that `store` has these photos. An interrupted call keeps what it finished."""
        try:
            self._extract(paths, digests, maps, context)
        except DamagedCache:
            self._extract(paths, digests, maps, context)

    def _extract(
        self, paths: Sequence[str], digests: Sequence[int], maps: bool, context: JobContext
    ) -> None:
        present = self.store.present(digests, maps=maps)
        missing = {
            key: path for key, path in zip(digests, paths, strict=True) if key not in present
        }
        if not missing:
            return
        context.progress(f"Loading {self.backbone.title}")
        unheld = replace(self)  # A copy keeps no store in use.
        context.wait_for(functools.partial(_shared_network, unheld))
        photos = [(path, key) for key, path in missing.items()]
        work = functools.partial(_computed, unheld, maps)
        batches = (
            cluster.in_shards(work, photos) if len(photos) >= _FEWEST_TO_SHARE else work(photos)
        )
        done = 0
        with closing(batches), self.store.writing() as write:
            for batch in batches:
                write(batch)
                done += len(batch.digests)
                context.progress("Extracting features", done, len(photos))
        trim_cache()


def _computed(
    extractor: Extractor, maps: bool, photos: Sequence[KnownPhoto]
) -> Generator[Batch, None, None]:
    device = cluster.own_device(extractor.device)
    forward = InFittingBatches(_shared_network(replace(extractor, device=device)), device)
    for batch, pixels in pixel_batches(photos, extractor.backbone, device):
        with torch.inference_mode():
            whole = forward(pixels)
            pooled = whole.mean((1, 2), keepdim=True, dtype=torch.float32).cpu().numpy()
        finite = np.isfinite(pooled).all((1, 2, 3))
        if not finite.all():
            raise FewshiftError(
                f"{extractor.backbone.title} gives features that are not numbers for "
                f"{batch[finite.argmin()][0]}. Its weights ({extractor.weights}) are damaged or "
                "too large for 16 bits; choose other weights or another backbone."
            )
        yield Batch([key for _, key in batch], pooled, whole.cpu().numpy() if maps else None)


def _shared_network(extractor: Extractor) -> Callable[[Tensor], Tensor]:
    with _loading:
        return _network(extractor)


@functools.lru_cache(maxsize=3)
def _network(extractor: Extractor) -> Callable[[Tensor], Tensor]:
    network = extractor.float_network()
    if extractor.precision in DTYPES:
        return network
    ranges = int8.shipped_ranges(extractor.identity)
    assert ranges is not None
    return int8.Int8ResNet(network, ranges, int(extractor.precision.removeprefix("int")))
