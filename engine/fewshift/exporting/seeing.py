"""Photos as the small model's 8-bit network sees them, so that its head fits what it will get."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fewshift.exporting import onnx_session
from fewshift.features.backbones import int8
from fewshift.features.changes import CHANGES
from fewshift.features.extraction import Extractor
from fewshift.features.pixels import KnownPhoto, Pixels, pixel_batches
from fewshift.heads.kernel import thinned
from fewshift.jobs import JobContext
from fewshift.models.encoded import EncodedEpisode
from fewshift.runtime.second_process import SecondProcess

CROPS = 2
"""A photo's variants are the changes taught, these crops, its mirror image and a quarter turn."""
_MOST_LABELLED = 2000
_MOST_VARIED = 300
"""With more photos than this in all, variants are not worth their time."""


@dataclass(frozen=True, eq=False)
class Seen:
    members: Tensor
    is_used: Tensor
    """By support."""
    labelled: Tensor
    """``[supports, width]``, and zero for those that are not used."""
    variants: Tensor
    """``[kinds, supports, width]``"""
    loose: Tensor
    rejected: Tensor


def small_network(extractor: Extractor, context: JobContext) -> Path:
    key = f"{extractor.store.path.stem}-small{int8.VERSION}"
    write = partial(_write_network, replace(extractor))  # A copy has no store to pickle.
    return int8.cached_network(key, "Compressing the network", write, context)


def see(
    extractor: Extractor,
    network: Path,
    supports: EncodedEpisode,
    loose: EncodedEpisode,
    rejected: EncodedEpisode,
    context: JobContext,
) -> Seen:
    members = supports.members.cpu()
    used = thinned(members, _MOST_LABELLED)
    tables = supports.support_table, loose.query_table, rejected.query_table
    own, unlabelled, foreign = ([*zip(t.paths, t.digests.tolist(), strict=True)] for t in tables)
    own = [own[row] for row in used.tolist()]
    photos = [*own, *unlabelled, *foreign]
    is_varied = len(own) + len(unlabelled) <= _MOST_VARIED
    vary = partial(_with_variants, supports.model.robust_to, is_varied, np.random.default_rng(0))
    rows = _vectors(extractor, network, photos, len(own), vary, context)
    plain = torch.stack([row[0] for row in rows]).split([len(own), len(unlabelled), len(foreign)])
    labelled = plain[0].new_zeros(members.shape[1], plain[0].shape[1]).index_copy(0, used, plain[0])
    varied = torch.stack(rows[: len(own)], 1)[1:]
    variants = labelled.new_zeros(len(varied), *labelled.shape).index_copy(1, used, varied)
    is_used = torch.isin(torch.arange(len(labelled)), used)
    return Seen(members, is_used, labelled, variants, *plain[1:])


def _vectors(
    extractor: Extractor,
    network: Path,
    photos: list[KnownPhoto],
    varied: int,
    vary: Callable[[Pixels], Pixels],
    context: JobContext,
) -> list[Tensor]:
    """For each photo its own vector, and for the first ``varied`` those of their variants too."""
    rows: list[Tensor] = []
    batches = pixel_batches(photos, extractor.backbone, extractor.device)
    try:
        with SecondProcess() as process, closing(batches):
            for photo in (photo for _, batch in batches for photo in batch):
                context.progress("Teaching the small model", len(rows), len(photos))
                pixels = vary(photo) if len(rows) < varied else photo[None]
                work = partial(onnx_session.vectors, network, pixels)
                rows.append(torch.from_numpy(process.run(work, context)))
    finally:
        onnx_session.classifier.cache_clear()
    return rows


def _write_network(extractor: Extractor, path: Path) -> None:
    from fewshift.exporting.graph import write_quantised  # Importing onnx would freeze a window.

    write_quantised(extractor, path)


def _with_variants(
    changes: Sequence[str], is_varied: bool, generator: np.random.Generator, square: Pixels
) -> Pixels:
    image, crops = Image.fromarray(square), []
    changed = [np.asarray(CHANGES[name].draw(image, 1)) for name in changes]
    if not is_varied:
        return np.stack([square, *changed])
    for side in generator.uniform(0.75, 0.9, CROPS) * len(square):
        left, top = generator.uniform(0, len(square) - side, 2)
        box = (left, top, left + side, top + side)
        crops.append(np.asarray(image.resize(image.size, Image.Resampling.BILINEAR, box)))
    return np.stack([square, *changed, *crops, square[:, ::-1], np.rot90(square)])
