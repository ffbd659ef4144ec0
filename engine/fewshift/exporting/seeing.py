"""Photos as the small model's 8-bit network sees them, so that its head fits what it will get."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fewshift.exporting import onnx_session
from fewshift.features.extraction import Extractor
from fewshift.features.pixels import KnownPhoto, Pixels, pixel_batches
from fewshift.heads.kernel import thinned
from fewshift.jobs import JobContext
from fewshift.models.encoded import EncodedEpisode
from fewshift.runtime.second_process import SecondProcess

CROPS = 2
"""The first variants of a photo. The others are its mirror image and a quarter turn."""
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


def see(
    extractor: Extractor,
    network: Path,
    supports: EncodedEpisode,
    loose: EncodedEpisode,
    rejected: EncodedEpisode,
    context: JobContext,
) -> Seen:
    """Writes the ``network`` first."""
    members = supports.members.cpu()
    used = thinned(members, _MOST_LABELLED)
    tables = supports.support_table, loose.query_table, rejected.query_table
    own, unlabelled, foreign = ([*zip(t.paths, t.digests.tolist(), strict=True)] for t in tables)
    own = [own[row] for row in used.tolist()]
    photos = [*own, *unlabelled, *foreign]
    varied = len(own) if len(own) + len(unlabelled) <= _MOST_VARIED else 0
    rows = _vectors(extractor, network, photos, varied, context)
    plain = torch.stack([row[0] for row in rows]).split([len(own), len(unlabelled), len(foreign)])
    labelled = plain[0].new_zeros(members.shape[1], plain[0].shape[1]).index_copy(0, used, plain[0])
    variants = torch.stack(rows[:varied], 1)[1:] if varied else labelled[None][:0]
    is_used = torch.isin(torch.arange(len(labelled)), used)
    return Seen(members, is_used, labelled, variants, *plain[1:])


def _vectors(
    extractor: Extractor, network: Path, photos: list[KnownPhoto], varied: int, context: JobContext
) -> list[Tensor]:
    """For each photo its own vector, and for the first ``varied`` those of their variants too."""
    rows: list[Tensor] = []
    generator = np.random.default_rng(0)
    batches = pixel_batches(photos, extractor.backbone, extractor.device)
    context.progress("Compressing the network")
    try:
        with SecondProcess() as process, closing(batches):
            process.run(partial(_write_network, extractor, network), context)
            for photo in (photo for _, batch in batches for photo in batch):
                context.progress("Teaching the small model", len(rows), len(photos))
                pixels = _with_variants(photo, generator) if len(rows) < varied else photo[None]
                work = partial(onnx_session.vectors, network, pixels)
                rows.append(torch.from_numpy(process.run(work, context)))
    finally:
        onnx_session.classifier.cache_clear()
    return rows


def _write_network(extractor: Extractor, path: Path) -> None:
    from fewshift.exporting.graph import write_quantised  # Importing onnx would freeze a window.

    write_quantised(extractor, path)


def _with_variants(square: Pixels, generator: np.random.Generator) -> Pixels:
    image, crops = Image.fromarray(square), []
    for side in generator.uniform(0.75, 0.9, CROPS) * len(square):
        left, top = generator.uniform(0, len(square) - side, 2)
        box = (left, top, left + side, top + side)
        crops.append(np.asarray(image.resize(image.size, Image.Resampling.BILINEAR, box)))
    return np.stack([square, *crops, square[:, ::-1], np.rot90(square)])
