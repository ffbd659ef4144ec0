"""t-SNE layouts, and placing a few new points in one that already exists."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import Ids
from fewshift.jobs import JobContext

Points = NDArray[np.float32]

_MOST_FOR_ONE_GO = 300
"""scikit-learn lays this many out within a second, but can neither report nor be stopped."""
_COMPONENTS = 50
_EARLY_STEPS, _LATE_STEPS = 75, 300
_STEPS_PER_REPORT = 15
_PERPLEXITY = 20
_MOST_FOR_EXACT_NEIGHBOURS = 20_000
"""The search is quadratic, so larger maps search among fewer components."""
_SECONDS_PER_PREVIEW = 0.2
_NEIGHBOURS = 4
_SAME = 1e-3
"""As a share of the vectors' spread."""
_STAGE = "Laying out the map"


def tsne(vectors: Points, context: JobContext, preview: Callable[[Points], None]) -> Points:
    """``[n, 2]``, the same for the same vectors. Large layouts call ``preview`` as they form."""
    firsts, owners = _distinct(vectors)
    return _tsne(vectors[firsts], context, lambda layout: preview(layout[owners]))[owners]


def _distinct(vectors: Points) -> tuple[Ids, Ids]:
    """Vectors that differ only by rounding count as one, or t-SNE would push them apart."""
    sketch = vectors @ np.random.default_rng(0).standard_normal((vectors.shape[1], 4), np.float32)
    coarse = np.round(sketch / (_SAME * sketch.std(0).max() or 1)).astype(np.int64)
    _, firsts, owners = np.unique(coarse, axis=0, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[owners.ravel()]


def _tsne(vectors: Points, context: JobContext, preview: Callable[[Points], None]) -> Points:
    from sklearn.decomposition import PCA

    context.progress(_STAGE)
    count = len(vectors)
    if count < 3 or not np.ptp(vectors, axis=0).any():
        return np.column_stack([np.arange(count), np.zeros(count)]).astype(np.float32)
    reduced = PCA(min(_COMPONENTS, *vectors.shape), random_state=0).fit_transform(vectors)
    if count > _MOST_FOR_ONE_GO:
        searched = vectors if count <= _MOST_FOR_EXACT_NEIGHBOURS else reduced
        return _progressive_tsne(searched, reduced[:, :2], context, preview)
    from sklearn.manifold import TSNE

    # The usual least rate of 50 flings the points of a small map apart.
    rate, perplexity = max(10, count / 6), min(30, max(1, (count - 1) / 3))
    solver = TSNE(perplexity=perplexity, learning_rate=rate, max_iter=500, random_state=0)
    layout: Points = solver.fit_transform(reduced)
    return layout


def _progressive_tsne(
    vectors: Points, start: Points, context: JobContext, preview: Callable[[Points], None]
) -> Points:
    from openTSNE import TSNEEmbedding, affinity, initialization, nearest_neighbors

    layout = initialization.rescale(np.ascontiguousarray(start, np.float64))
    preview(layout.astype(np.float32))
    index = nearest_neighbors.PrecomputedNeighbors(*_nearest(vectors, 3 * _PERPLEXITY, context))
    embedding = TSNEEmbedding(
        layout,
        affinity.PerplexityBasedNN(perplexity=_PERPLEXITY, knn_index=index),
        negative_gradient_method="fft" if len(vectors) > 3000 else "bh",
        # A coarser grid than the usual one keeps as many neighbours in under half the time.
        n_interpolation_points=2,
        min_num_intervals=20,
        random_state=0,
        n_jobs=-1,
    )
    total, shown_at = _EARLY_STEPS + _LATE_STEPS, 0.0
    for done in range(0, total, _STEPS_PER_REPORT):
        context.progress(_STAGE, done, total)
        exaggeration = 12 if done < _EARLY_STEPS else 1
        embedding.optimize(_STEPS_PER_REPORT, exaggeration=exaggeration, inplace=True)
        if time.monotonic() - shown_at > _SECONDS_PER_PREVIEW:
            shown_at = time.monotonic()
            preview(np.array(embedding, np.float32))
    return np.array(embedding, np.float32)


def _nearest(vectors: Points, count: int, context: JobContext) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest others and their distances, found in blocks that can be cancelled."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(vectors)
    blocks = []
    for start in range(0, len(vectors), 1024):
        context.progress("Finding neighbours", start, len(vectors))
        blocks.append(search.kneighbors(vectors[start : start + 1024]))
    distances, neighbours = (np.concatenate(part)[:, 1:] for part in zip(*blocks, strict=True))
    return neighbours, distances.astype(np.float64)


def place_among(new: Points, known: Points, layout: Points) -> Points:
    """Put each new vector among its nearest ``known`` ones, which keep their ``layout``."""
    distances = (new**2).sum(1)[:, None] + (known**2).sum(1) - 2 * new @ known.T
    nearest = np.argsort(distances, 1)[:, :_NEIGHBOURS]
    weights = 1 / np.take_along_axis(distances, nearest, 1).clip(min=1e-9) ** 2
    weights[:, 0] *= _NEIGHBOURS  # Or a point between two clusters lands in the gap.
    placed: Points = ((weights / weights.sum(1, keepdims=True))[..., None] * layout[nearest]).sum(1)
    return placed
