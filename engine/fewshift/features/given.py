"""Features that the user computed elsewhere, standing in for a backbone."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray

from fewshift.data.dataset import Dataset, Ids
from fewshift.errors import FewshiftError, Int8Refused
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.networks import Network, with_mean
from fewshift.features.extraction import Extractor
from fewshift.features.store import Features
from fewshift.jobs import QUIET, JobContext
from fewshift.storage.cached_folders import cached_folder
from fewshift.storage.file_index import file_digest
from fewshift.storage.home import cache_folder

_VALUES_PER_CHECK = 2**22
_SHAPES = "[photos, channels] or [photos, channels, side, side]"


def features_file(given: object) -> str:
    """The path of an .npy file. An array or a tensor is first saved in the cache."""
    if isinstance(given, str | Path):
        if Path(given).suffix.lower() != ".npy":
            raise FewshiftError(f"Features come in an .npy file, not in {given}. Use numpy.save.")
        return str(given)
    if isinstance(given, torch.Tensor):
        given = given.detach().cpu().float()
    try:
        array = np.asarray(given, order="C")
    except ValueError as error:
        raise FewshiftError(f"The features are not one array of {_SHAPES}.") from error
    _check_form(array, "The array of features")
    digest = xxhash.xxh3_64(f"{array.shape}{array.dtype.str}".encode())
    digest.update(array.data)
    folder = cache_folder("arrays") / digest.hexdigest()
    save = functools.partial(_save, array)
    return str(cached_folder(folder, save, QUIET) / "features.npy")


def _save(array: NDArray[Any], folder: Path) -> None:
    np.save(folder / "features.npy", array)


@dataclass(frozen=True)
class GivenFeatures(Extractor):
    """Its rows mean nothing until `of` ties them to a data set, and then they fit no other.

    `identity` is empty until then, and afterwards covers the photos and their order.
    """

    digest: int = 0
    dataset: Dataset | None = None

    def of(self, dataset: Dataset) -> "GivenFeatures":
        if dataset is self.dataset or dataset.lines is None:
            return self
        tied = replace(self, dataset=dataset)
        order = np.concatenate([[self.digest], dataset.digests, tied._lines]).astype("<i8")
        identity = xxhash.xxh3_64_hexdigest(order.tobytes())
        if self.identity not in ("", identity):
            raise FewshiftError(
                f"The rows of {self.backbone.title} belong to other photos than those of "
                f"{dataset.name}. Features serve only the data set that they were computed for; "
                "for any other, use a backbone."
            )
        if (row := _first_bad_row(self.weights, self.digest, tied._lines.tobytes())) is not None:
            raise FewshiftError(
                f"{self.backbone.title} holds NaN or infinity at index {tied._lines[row]}, the row "
                f"of {dataset.paths[row]}. Compute that row again."
            )
        return replace(tied, identity=identity)

    def rows(self, rows: Ids, *, maps: bool) -> Features:
        """``[n, side, side, channels]`` for rows of the data set."""
        values = torch.from_numpy(self._table()[self._lines[rows]].astype(np.float32))
        values = values if values.ndim == 4 else values[..., None, None]
        values = with_mean(values if maps else values.mean((2, 3), keepdim=True), None)
        if maps and not values.half().isfinite().all():
            raise FewshiftError(
                f"This method holds features in 16 bits, and {self.backbone.title} has values "
                "beyond 65,504. Scale them down."
            )
        return values.contiguous().numpy()

    def features(
        self, paths: Sequence[str], digests: Sequence[int], *, maps: bool, context: JobContext
    ) -> Features:
        self.extract(paths, digests, maps=maps, context=context)
        return self.rows(np.array([self._row_of[path] for path in paths], np.int64), maps=maps)

    def extract(
        self, paths: Sequence[str], digests: Sequence[int], *, maps: bool, context: JobContext
    ) -> None:
        if other := next((path for path in paths if path not in self._row_of), None):
            raise FewshiftError(
                f"{self.backbone.title} has no row for {other}. Precomputed features score the "
                "episodes of their own data set. For other photos, choose a backbone."
            )

    def own_network(self) -> Network:
        raise FewshiftError(
            f"{self.backbone.title} holds features, and no network for new photos. Choose a "
            "backbone."
        )

    @functools.cached_property
    def _row_of(self) -> dict[str, int]:
        return {path: row for row, path in enumerate(self.dataset.paths if self.dataset else ())}

    @functools.cached_property
    def _lines(self) -> Ids:
        """The file may have a row for all that was listed, or only for what is usable."""
        dataset, length = self.dataset, len(self._table())
        assert dataset is not None
        assert dataset.lines is not None
        if length == dataset.listed:
            return dataset.lines
        if length == len(dataset):
            return np.arange(length)
        usable = f", of which {len(dataset):,} are usable" if len(dataset) < dataset.listed else ""
        raise FewshiftError(
            f"{self.backbone.title} has {length:,} rows, and {dataset.name} lists "
            f"{dataset.listed:,} photos{usable}. Give one row for each, in the order of the "
            "manifest, or of the paths in `fewshift inspect DATA --json`."
        )

    def _table(self) -> NDArray[Any]:
        """Mapped anew each time, so that the user stays free to replace the file."""
        if file_digest(self.weights) != self.digest:
            raise FewshiftError(f"{self.weights} has changed since it was read. Choose it again.")
        return _mapped(self.weights)


def _mapped(file: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(file, "r")
    except ValueError as error:
        raise FewshiftError(
            f"{file} is not an array of numbers ({error}). Write one with numpy.save."
        ) from error
    _check_form(array, str(file))
    return array


def _check_form(array: NDArray[Any], name: str) -> None:
    if array.dtype.kind not in "fiub":
        raise FewshiftError(f"{name} holds {array.dtype} values. Give real numbers.")
    is_map = array.ndim == 4 and array.shape[2] == array.shape[3]
    if not array.size or not (array.ndim == 2 or is_map):
        raise FewshiftError(f"{name} has the shape {list(array.shape)}. Give {_SHAPES}.")


@functools.lru_cache(maxsize=8)
def _first_bad_row(file: Path, digest: int, lines: bytes) -> int | None:
    """A skipped photo's row may hold anything. ``digest`` keeps the answer current."""
    table, used = _mapped(file), np.frombuffer(lines, np.int64)
    step = max(1, _VALUES_PER_CHECK // table[0].size)
    for start in range(0, len(used), step):
        with np.errstate(over="ignore"):
            part = table[used[start : start + step]].astype(np.float32)
        if not (finite := np.isfinite(part.reshape(len(part), -1)).all(1)).all():
            return start + int(finite.argmin())
    return None


def open_extractor(
    backbone: Backbone, device: torch.device, context: JobContext, precision: str, wanted: str = ""
) -> Extractor:
    """`Extractor.open`, for precomputed features too."""
    if not backbone.is_precomputed:
        return Extractor.open(backbone, device, context, precision, wanted)
    if precision == "int8":
        raise Int8Refused("int8 is a backbone's precision. With features, leave it out.")
    file = Path(backbone.weights)
    return GivenFeatures(backbone, file, wanted, device, "fp32", digest=file_digest(file))
