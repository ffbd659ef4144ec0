"""Running a frozen backbone over the photos that the cache does not have yet."""

import functools
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.index import file_digest
from fewshift.devices import fast_dtype, precision_name, seeded
from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.networks import InFittingBatches, Network, build_network
from fewshift.features.backbones.weights import load_weights
from fewshift.features.pixels import map_ahead, read_pixels
from fewshift.features.store import Features, FeatureStore
from fewshift.jobs import JobContext
from fewshift.storage.cache import trim_cache
from fewshift.storage.database import DamagedCache, remove_database

_PREPROCESSING_VERSION = 1
_SPARE_MAP_BYTES = 256 * 2**20
"""Unrequested maps are kept up to this size, so that trying another method extracts nothing."""
_IMAGES_PER_WRITE = 128
_IMAGES_PER_TRIM = 4096

_loading = threading.Lock()


@dataclass(frozen=True)
class Extractor:
    backbone: Backbone
    weights: Path
    identity: str
    """Changes with the weights or the preprocessing. A run accepts only its own."""
    device: torch.device

    @classmethod
    def open(cls, backbone: Backbone, device: torch.device, context: JobContext) -> "Extractor":
        weights = backbone.weights_file(context)
        parts = (
            backbone.architecture,
            backbone.size,
            backbone.crop_from,
            backbone.mean,
            backbone.std,
        )
        text = repr((_PREPROCESSING_VERSION, *parts, file_digest(weights)))
        return cls(backbone, weights, xxhash.xxh3_64_hexdigest(text.encode()), device)

    @functools.cached_property
    def store(self) -> FeatureStore:
        """Its file stays in the cache for as long as this extractor exists."""
        name = self.backbone.name.partition(".")[0]
        return FeatureStore(f"{name}-{self.identity}-{precision_name(fast_dtype(self.device))}")

    def network(self) -> Network:
        with _loading:  # Filed under a copy, which keeps no store in use.
            return _shared_network(replace(self), self.device, fast_dtype(self.device))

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
        store = self.store
        present = store.present(digests, maps=maps)
        missing = {
            key: path for key, path in zip(digests, paths, strict=True) if key not in present
        }
        if not missing:
            return
        context.progress(f"Loading {self.backbone.title}")
        forward = InFittingBatches(self.network(), self.device)
        keys, photos = list(missing), [(path, key) for key, path in missing.items()]
        size = self._batch_size()
        batches = (photos[start : start + size] for start in range(0, len(photos), size))
        unsaved: list[NDArray[np.float16]] = []
        saved = done = 0

        def save() -> None:
            nonlocal saved
            if unsaved:
                features = np.concatenate(unsaved)
                unsaved.clear()
                keep_maps = maps or features[0].nbytes * len(digests) <= _SPARE_MAP_BYTES
                store.write(keys[saved : saved + len(features)], features, maps=keep_maps)
                saved += len(features)

        try:
            for pixels in map_ahead(
                functools.partial(read_pixels, backbone=self.backbone), batches
            ):
                with torch.inference_mode():
                    output = forward(pixels)
                    self._require_numbers(output, photos[done : done + len(output)])
                    unsaved.append(output.cpu().numpy())
                done += len(pixels)
                context.progress("Extracting features", done, len(photos))
                if done - saved >= _IMAGES_PER_WRITE:
                    save()
                    if saved % _IMAGES_PER_TRIM < _IMAGES_PER_WRITE:
                        trim_cache()
        finally:
            save()
        trim_cache()

    def _require_numbers(self, output: Tensor, photos: Sequence[tuple[str, int]]) -> None:
        finite = output.flatten(1).sum(1, dtype=torch.float32).isfinite().tolist()
        if not all(finite):
            raise FewshiftError(
                f"{self.backbone.title} gives features that are not numbers for "
                f"{photos[finite.index(False)][0]}. Its weights ({self.weights}) are damaged or "
                "too large for 16 bits; choose other weights or another backbone."
            )

    def _batch_size(self) -> int:
        # A CPU is fastest while a batch's activations stay in its cache.
        images_at_224 = 8 if self.device.type == "cpu" else 64
        return max(1, min(256, images_at_224 * 224**2 // self.backbone.size**2))


def frozen_network(extractor: Extractor, device: torch.device, dtype: torch.dtype) -> Network:
    with seeded(0):
        network = build_network(extractor.backbone)
    load_weights(network, extractor.backbone, extractor.weights)
    network.prepare_for_inference(dtype)
    return network.to(device)


_shared_network = functools.lru_cache(maxsize=2)(frozen_network)
