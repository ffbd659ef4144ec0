"""Running a frozen backbone over the photos that the cache does not have yet."""

import functools
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor, nn

from fewshift.data.dataset import Dataset
from fewshift.errors import FewshiftError, Int8Refused
from fewshift.features import changes
from fewshift.features.backbones import Backbone, choose_backbone, int8
from fewshift.features.backbones.fused import FusedResNet, can_fuse
from fewshift.features.backbones.layers import SideBySide
from fewshift.features.backbones.networks import InFittingBatches, Network, build_network
from fewshift.features.backbones.weights import load_weights
from fewshift.features.pixels import KnownPhoto, Pixels, photo_batches, pixel_batches, read_pixels
from fewshift.features.qualities import remember_qualities
from fewshift.features.store import Batch, Features, FeatureStore
from fewshift.jobs import QUIET, JobContext
from fewshift.runtime import cluster, gpu_workers
from fewshift.runtime.devices import DTYPES, float_precision, seeded
from fewshift.runtime.parallel import map_on_own_cores
from fewshift.storage.cache import trim_cache
from fewshift.storage.database import DamagedCache, remove_database
from fewshift.storage.file_index import file_digest

_PREPROCESSING_VERSION = 1
_FEWEST_TO_SHARE = 64
"""Fewer photos than this are not worth dealing out to cores or processes."""

_PooledAndMaps = tuple[NDArray[np.float32], NDArray[np.float16] | None]

_loading = threading.Lock()


@dataclass(frozen=True)
class Extractor:
    backbone: Backbone
    weights: Path
    identity: str
    """Changes with the weights or the preprocessing. A run accepts only its own."""
    device: torch.device
    precision: str
    """A key of `DTYPES`, or ``int8``."""
    layered: tuple["Extractor", ...] = ()
    """If set, the features are those of each of these in turn: pooled vector, then layers."""
    change: str = ""
    """If set, it sees every photo with this one of `CHANGES`."""
    code: str = ""
    """A digest of a network that is not shipped. An edit outdates features, but not runs."""

    @classmethod
    def open(
        cls,
        backbone: Backbone,
        device: torch.device,
        context: JobContext,
        precision: str = "auto",
        wanted: str = "",
    ) -> "Extractor":
        """``precision`` is as ``--precision`` takes it. If weights on disk give the identity
        ``wanted``, they are used, whichever commit they came from.
        """
        versions = backbone.downloaded_versions() if wanted else []
        matching = (path for path in versions if _identity(backbone, path, context) == wanted)
        weights = next(matching, None) or backbone.weights_file(context)
        identity = _identity(backbone, weights, context)
        if precision in ("auto", "float"):
            # A caller's module is known to work only as they run it.
            precision = "fp32" if backbone.origin == "module" else float_precision(device)
        elif precision == "int8" and not (backbone.has_int8 and device.type == "cpu"):
            raise Int8Refused(
                "The precision int8 is only for the pretrained resnet18, dinov2 and siglip2 on a "
                "CPU. Leave it out, or choose one of those and the device cpu."
            )
        return cls(backbone, weights, identity, device, precision, code=backbone.record.origin.code)

    def of(self, dataset: Dataset) -> "Extractor":
        """One for the rows of ``dataset``. A network needs to know nothing of them."""
        return self

    def with_layers(self, precision: str, context: JobContext) -> "Extractor":
        """One that also gives the record's layers and its partner's, if there are any.

        ``precision`` is the one that was asked for.
        """
        record = self.backbone.record
        if not record.layers:
            return self
        on_cpu = self.device.type == "cpu" and not gpu_workers.device()
        takes_int8 = precision == "auto" and record.prefers_int8 and self.backbone.has_int8
        first = replace(self, precision="int8") if takes_int8 and on_cpu else self
        members = [first]
        if record.partner:
            partner = Extractor.open(choose_backbone(record.partner), self.device, context)
            members.append(replace(partner, precision=first.precision))
        return replace(first, layered=tuple(members))

    def on(self, device: torch.device) -> "Extractor":
        return replace(self, device=device, layered=tuple(one.on(device) for one in self.layered))

    @property
    def is_int8(self) -> bool:
        return self.precision == "int8"

    @functools.cached_property
    def store(self) -> FeatureStore:
        """Its file stays in the cache for as long as this extractor exists."""
        return FeatureStore(self._cache_name)

    @property
    def _cache_name(self) -> str:
        name = self.backbone.name.partition(".")[0]
        sources = [
            (one.identity, [(layer.block, layer.pooling) for layer in one.backbone.record.layers])
            for one in self.layered
        ]
        identity = xxhash.xxh3_64_hexdigest(repr(sources).encode()) if sources else self.identity
        codes = [one.code for one in self.layered or [self] if one.code]
        seen = [f"{self.change}{changes.VERSION}"] if self.change else []
        precision = f"int8v{int8.VERSION}" if self.is_int8 else self.precision
        return "-".join([name, identity, *codes, precision, *seen])

    def int8_files(self, context: JobContext) -> list[Path]:
        """One for each backbone. It has the layers too, so it serves every method."""
        members = [replace(one, change="") for one in self.layered or [self]]
        keys = [replace(one, layered=(one,))._cache_name for one in members]
        return [
            int8.network_file(one.backbone, key, one.own_network, context)
            for one, key in zip(members, keys, strict=True)
        ]

    @property
    def map_shape(self) -> tuple[int, ...]:
        """``[side, side, channels]``, found by running the network."""
        side = self.backbone.size
        blank = torch.zeros(1, side, side, 3, dtype=torch.uint8, device=self.device)
        return tuple(_shared_network(self)(blank).shape[1:])

    def float_network(self) -> nn.Module:
        """A new network on the device."""
        if not self.layered:
            return self.own_network()
        networks = [one.own_network() for one in self.layered]
        for network, one in zip(networks, self.layered, strict=True):
            network.layers = one.backbone.record.layers
        return SideBySide(networks).eval()

    def own_network(self) -> Network:
        if self.code != self.backbone.record.origin.code:
            raise FewshiftError(
                f"{self.backbone.title} has been registered again since this model was loaded. "
                "Start the work again."
            )
        with seeded(0):
            network = build_network(self.backbone)
        load_weights(network, self.backbone, self.weights)
        if not all(tensor.sum().isfinite() for tensor in network.state_dict().values()):
            raise FewshiftError(
                f"{self.weights} holds values that are not numbers. Choose other weights."
            )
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
        if self.is_int8:
            self.int8_files(context)
        context.progress(f"Loading {self.backbone.title}")
        unheld = replace(self)  # A copy keeps no store in use.
        load: Callable[[torch.device], None] = functools.partial(_load_network, unheld)
        if not self.is_int8:
            load = functools.partial(gpu_workers.compute, load)
        context.wait_for(functools.partial(load, self.device))
        photos = [(path, key) for key, path in missing.items()]
        work = functools.partial(_computed, unheld, maps)
        batches = (
            cluster.in_shards(work, photos) if len(photos) >= _FEWEST_TO_SHARE else work(photos)
        )
        done = 0
        plain, width = replace(self, layered=()).store, self.backbone.record.width
        with closing(batches), self.store.writing() as write, plain.writing() as write_plain:
            for batch in batches:
                write(batch)
                if self.layered:  # The same pass then serves methods that read no layers.
                    write_plain(Batch(batch.digests, batch.pooled[..., :width]))
                done += len(batch.digests)
                context.progress("Extracting features", done, len(photos))
        trim_cache()


def _identity(backbone: Backbone, weights: Path, context: JobContext) -> str:
    parts = backbone.architecture, backbone.size, backbone.crop_from, backbone.mean, backbone.std
    digest = context.wait_for(functools.partial(file_digest, weights))
    return xxhash.xxh3_64_hexdigest(repr((_PREPROCESSING_VERSION, *parts, digest)).encode())


def _computed(
    extractor: Extractor, maps: bool, photos: Sequence[KnownPhoto]
) -> Generator[Batch, None, None]:
    device = cluster.own_device(extractor.device)
    read = (
        functools.partial(_read_by_worker, extractor, maps)
        if gpu_workers.device() and not extractor.is_int8
        else _reader(extractor.on(device), maps)
    )
    backbone = extractor.backbone

    def compute(batch: Sequence[KnownPhoto], pixels: Pixels) -> Batch:
        pooled, halves = read(pixels)
        finite = np.isfinite(pooled if halves is None else halves).all((1, 2, 3))
        if not finite.all():
            raise FewshiftError(
                f"{backbone.title} gives features that are not numbers for "
                f"{batch[int(finite.argmin())][0]}. Its weights ({extractor.weights}) are damaged "
                "or too large for 16 bits; choose other weights or another backbone."
            )
        digests, is_plain = [key for _, key in batch], not (extractor.change or backbone.crop_from)
        if extractor.layered and is_plain and device.type == "cpu":
            remember_qualities(digests, pixels)  # Beside these networks it costs little.
        return Batch(digests, pooled, halves)

    is_worth_sharing = len(photos) >= _FEWEST_TO_SHARE and can_fuse(backbone, device)
    if not (is_worth_sharing or extractor.is_int8):
        yield from starmap(compute, pixel_batches(photos, backbone, device, extractor.change))
        return
    cores = torch.get_num_threads()
    # Decoding takes much of the time, and would keep threads that share a layer waiting.
    yield from map_on_own_cores(
        lambda batch: compute(batch, read_pixels(batch, backbone, extractor.change)),
        photo_batches(photos, backbone, device, cores),
    )


def _reader(extractor: Extractor, maps: bool) -> Callable[[Pixels], _PooledAndMaps]:
    # The user's network may give values too small for 16 bits, or too large.
    dtype = torch.float32 if extractor.code else torch.float16
    forward = InFittingBatches(_shared_network(extractor), extractor.device, dtype)

    def read(pixels: Pixels) -> _PooledAndMaps:
        with torch.inference_mode():
            whole = forward(pixels)
            pooled = whole.mean((1, 2), keepdim=True, dtype=torch.float32).cpu().numpy()
            return pooled, whole.half().cpu().numpy() if maps else None

    return read


def _read_by_worker(extractor: Extractor, maps: bool, pixels: Pixels) -> _PooledAndMaps:
    return gpu_workers.compute(
        lambda device: _reader(extractor.on(device), maps)(pixels), extractor.device
    )


def _load_network(extractor: Extractor, device: torch.device) -> None:
    _shared_network(extractor.on(device))


def _shared_network(extractor: Extractor) -> Callable[[Tensor], Tensor]:
    with _loading:
        return _network(replace(extractor, change=""))


@functools.lru_cache(maxsize=3)
def _network(extractor: Extractor) -> Callable[[Tensor], Tensor]:
    if extractor.is_int8:
        parts = [int8.Int8Network(file) for file in extractor.int8_files(QUIET)]
        width = None if extractor.layered else extractor.backbone.record.width or None
        return lambda pixels: torch.cat([part(pixels) for part in parts], -1)[..., :width]
    if extractor.layered:
        return extractor.float_network()
    network = extractor.own_network()
    # In fp32 these kernels gain little, and under AVX2 they are far slower.
    if extractor.precision == "bf16" and can_fuse(extractor.backbone, extractor.device):
        network.body = FusedResNet(network.body)
    return network
