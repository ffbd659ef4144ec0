"""Scoring many episodes: each photo is encoded once, and episodes are compared in batches."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.dataset import Ids
from fewshift.episodes.sampler import Episodes
from fewshift.errors import FewshiftError
from fewshift.heads.centring import Centred
from fewshift.heads.inputs import membership
from fewshift.heads.method import Method
from fewshift.heads.points import Points
from fewshift.jobs import JobContext
from fewshift.models.source import MapReader, Source

Scores = NDArray[np.float32]

_MAPS_PER_BATCH = 64
_VECTORS_PER_BATCH = 1024
_VALUES_PER_BATCH = 2**22
_FEWEST_QUERIES = 10
_MOST_CODE_BYTES = 2**29
_MOST_LOOKED_UP, _PRODUCTS_PER_USE = 200, 30
"""A table of products pays up to this many photos an episode, and entries for each photo drawn."""
_PRODUCTS_PER_BATCH = 2**21
_ORDER_STREAM = 0x0DE2
"""Keeps the order of queries apart from the other numbers that a seed gives."""


class NotNumbers(FewshiftError):
    def __init__(self, title: str) -> None:
        super().__init__(
            f"{title} gives scores that are not numbers. Its weights are damaged or have "
            "diverged; train it again, with a lower learning rate."
        )


def support_codes(method: Method, source: Source, rows: Ids, context: JobContext) -> Tensor:
    def encode(part: Ids) -> Tensor:
        return method.encode_supports(method.prepared(source.examples(part)))

    return _in_batches(method, encode, rows, context)


def query_codes(method: Method, maps: MapReader, rows: Ids, context: JobContext) -> Tensor:
    """Queries bring only their maps: this is why no method can see a query's label."""
    return _in_batches(
        method, lambda part: method.encode_queries(method.prepare(maps(part))), rows, context
    )


@torch.no_grad()
def _in_batches(
    method: Method, encode: Callable[[Ids], Tensor], rows: Ids, context: JobContext
) -> Tensor:
    size = _MAPS_PER_BATCH if method.needs(method.params).maps else _VECTORS_PER_BATCH
    parts = []
    for start in range(0, len(rows), size):
        context.check()
        parts.append(encode(rows[start : start + size]))
    return torch.cat(parts)


def query_order(seed: int, episode: int, count: int) -> Ids:
    """The order in which a method meets a training episode's queries. It says nothing of them."""
    return np.random.default_rng((seed, episode, _ORDER_STREAM)).permutation(count)


def _query_orders(seed: int, numbers: Ids, count: int) -> Ids:
    """The same for scoring, where seeding a generator for each episode would take a fifth of the
    time. Each episode has its own stretch of one stream.
    """
    first, last = int(numbers.min()), int(numbers.max())
    stream = np.random.PCG64((seed, _ORDER_STREAM)).advance(first * count)
    keys = np.random.Generator(stream).random((last + 1 - first, count))
    return keys[numbers - first].argsort(1)


@torch.no_grad()
def score_codes(
    method: Method,
    supports: Tensor,
    support_positions: Ids,
    counts: list[int],
    queries: Tensor,
    query_positions: Ids,
    context: JobContext,
    advance: Callable[[int], None] = lambda count: None,
    *,
    seed: int = 0,
    numbers: Ids | None = None,
) -> Scores:
    """Return ``[episodes, queries, ways]`` logits.

    The positions are ``[episodes, n]`` indices into the codes. Every episode lists its supports
    class by class, ``counts`` of each. ``advance`` hears how many episodes each batch finished.
    ``seed`` and the episodes' ``numbers`` decide the queries' order. Without numbers, the episodes
    are variations of one, and share its order.
    """
    members = membership(counts, supports.device)
    (episodes, per_episode), shots = query_positions.shape, sum(counts)
    compared = shots if method.needs(method.params).every_support else len(counts)
    per_query = queries[0].numel() * compared
    # Fitting a classifier gains most from many episodes, so queries give way first.
    fewest = min(per_episode, _FEWEST_QUERIES) if method.takes_slices else per_episode
    cost = per_query * fewest + shots * supports[0].numel()
    cost += len(counts) * method.values_per_class
    episode_step = min(episodes, max(1, _VALUES_PER_BATCH // cost))
    query_step = max(1, _VALUES_PER_BATCH // (per_query * episode_step))

    def gather(codes: Tensor, positions: Ids) -> Tensor:
        index = torch.from_numpy(positions.ravel()).to(codes.device)
        return codes.index_select(0, index).view(*positions.shape, *codes.shape[1:])

    numbers = np.zeros(episodes, np.int64) if numbers is None else numbers
    scores = np.empty((episodes, per_episode, len(counts)), np.float32)
    for start in range(0, episodes, episode_step):
        batch = slice(start, start + episode_step)
        with context.watched():
            score = method.scorer(gather(supports, support_positions[batch]), members)
        if method.takes_slices:
            for first in range(0, per_episode, query_step):
                context.check()
                part = (batch, slice(first, first + query_step))
                scores[part] = score(gather(queries, query_positions[part])).cpu().numpy()
        else:
            context.check()
            order = _query_orders(seed, numbers[batch], per_episode)
            places = np.arange(start, start + len(order))[:, None], order
            shuffled = gather(queries, query_positions[places])
            with context.watched():
                scores[places] = score(shuffled).cpu().numpy()
        advance(len(scores[batch]))
    return _checked(method, scores)


@torch.no_grad()
def _score_products(
    method: Centred,
    codes: Tensor,
    positions: Ids,
    episodes: Episodes,
    advance: Callable[[int], None],
) -> Scores:
    """`score_codes` from one table of dot products. ``positions`` list supports, then queries."""
    ways, shots = episodes.supports.shape[1:]
    known, count = ways * shots, positions.shape[1]
    table, members = (codes @ codes.T).flatten(), membership([shots] * ways, codes.device)
    scores = np.empty((len(episodes), count - known, ways), np.float32)
    weighed = count if method.is_transductive else known
    step = max(1, _PRODUCTS_PER_BATCH // (weighed * count))
    for numbers in np.split(np.arange(len(episodes)), range(step, len(episodes), step)):
        places = numbers[:, None], _query_orders(episodes.plan.seed, numbers, count - known)
        shuffled = np.hstack([positions[numbers, :known], positions[:, known:][places]])
        index = torch.from_numpy(shuffled).to(codes.device, torch.int32)
        pairs = len(codes) * index[:, :weighed, None] + index[:, None]
        points = Points(table.index_select(0, pairs.flatten()).view(pairs.shape), are_products=True)
        scores[places] = method.score_points(points, members).cpu().numpy()
        advance(len(numbers))
    return _checked(method, scores)


def _checked(method: Method, scores: Scores) -> Scores:
    if np.isnan(scores).any():
        raise NotNumbers(method.title)
    return scores


def score_episodes(
    method: Method, source: Source, episodes: Episodes, context: JobContext, stage: str = ""
) -> Scores:
    """Return ``[episodes, ways × queries, ways]`` logits; reports progress if given a stage."""
    ways, shots = episodes.supports.shape[1:]
    supports, queries = (
        rows.reshape(len(episodes), -1) for rows in (episodes.supports, episodes.queries)
    )
    code_bytes = (
        support_codes(method, source, supports[0, :1], context).nbytes,
        query_codes(method, source.maps, queries[0, :1], context).nbytes,
    )
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        context.progress(stage, done, len(episodes)) if stage else context.check()

    def score(numbers: Ids) -> Scores:
        support_rows, support_positions = _distinct(supports[numbers])
        query_rows, query_positions = _distinct(queries[numbers])
        size = len(support_rows) * code_bytes[0] + len(query_rows) * code_bytes[1]
        if size > _MOST_CODE_BYTES and len(numbers) > 1:
            return np.concatenate([score(half) for half in np.array_split(numbers, 2)])
        return score_codes(
            method,
            support_codes(method, source, support_rows, context),
            support_positions,
            [shots] * ways,
            query_codes(method, source.maps, query_rows, context),
            query_positions,
            context,
            advance,
            seed=episodes.plan.seed,
            numbers=numbers,
        )

    advance(0)
    if isinstance(method, Centred) and method.takes_products:
        rows, positions = _distinct(np.hstack([supports, queries]))
        is_small = positions.shape[1] <= _MOST_LOOKED_UP
        if is_small and len(rows) ** 2 < min(
            _PRODUCTS_PER_USE * positions.size, _MOST_CODE_BYTES // 4
        ):
            codes = query_codes(method, source.maps, rows, context)
            with context.watched():
                return _score_products(method, codes, positions, episodes, advance)
    return score(np.arange(len(episodes)))


def _distinct(rows: Ids) -> tuple[Ids, Ids]:
    """`np.unique` with its inverse, in linear time because rows are small integers."""
    used = np.zeros(rows.max() + 1, bool)
    used[rows] = True
    return np.flatnonzero(used), (used.cumsum() - 1)[rows]
