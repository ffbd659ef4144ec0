"""Why a model gave a query its class, and what it made of the supports."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshift.data.dataset import Dataset, Ids, Photo
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model
from fewshift.models.scoring import Scores, score_codes
from fewshift.models.source import cached_maps

_MOST_REAL_PHOTOS = 32

Grid = NDArray[np.float32]
"""``[side, side]``, covering the part of the photo that `Backbone.visible_share` gives."""


@dataclass(frozen=True, eq=False)
class Explanation:
    probabilities: tuple[tuple[str, float], ...]
    """Every class, best first."""
    nearest_supports: tuple[tuple[Photo, float], ...]
    """Every support with its distance in the method's space, nearest first."""
    heat: Grid
    """From 0 to 1: how much each region spoke for the best class over the others."""

    @property
    def margin(self) -> float:
        return self.probabilities[0][1] - self.probabilities[1][1]


@dataclass(frozen=True, eq=False)
class Attention:
    """Where one word looked on one support."""

    kind: str
    """``class`` or ``attribute``."""
    word: str
    weights: Grid
    """They sum to 1."""
    gate: float
    """The share of the result that came from the photo rather than from the word."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """One class's real and generated features, on the plane where they spread the most."""

    label: str
    photos: tuple[Photo, ...]
    """Its supports."""
    supports: NDArray[np.float32]
    generated: NDArray[np.float32]
    prototype: NDArray[np.float32]
    other_photos: tuple[Photo, ...]
    """Real photos of the class that the generator was not given."""
    others: NDArray[np.float32]
    nearest: Ids
    """For each generated feature, the nearest of those in the method's space. Empty if none."""


@torch.no_grad()
def explain_query(
    model: Model, episode: Episode, query: Photo, context: JobContext = QUIET
) -> Explanation:
    """A transductive method sees the query among the episode's others, as when it predicts."""
    others = list(episode.queries) if model.method.is_transductive else []
    if query in others:
        others.remove(query)
    encoded = encode_episode(model, Episode(episode.supports, (query, *others)), context)
    if query not in encoded.queries:
        reason = next(item.reason for item in encoded.skipped if item.path == query.path)
        raise FewshiftError(f"Cannot read {query.path}: {reason}.")
    probabilities = (
        encoded.verdicts(encoded.classifier(context), context).probabilities[0].cpu().numpy()
    )
    order = np.argsort(-probabilities, kind="stable")
    marks = model.method.landmarks(encoded.support_codes, encoded.members)
    point = model.method.points(encoded.query_codes[:1])
    distances = (marks.supports - point).norm(dim=1).tolist()
    return Explanation(
        tuple((encoded.classes[index], float(probabilities[index])) for index in order),
        tuple(sorted(zip(encoded.supports, distances, strict=True), key=lambda pair: pair[1])),
        _heat(encoded, int(order[0]), context),
    )


def _heat(encoded: EncodedEpisode, best: int, context: JobContext) -> Grid:
    """Blank each position of the map in turn, and see how much of the lead is lost.

    This needs nothing from a method but its scores, so it works for all of them.
    """
    model, row = encoded.model, np.array([0])
    whole = cached_maps(model.extractor, encoded.query_table, row, whole=True, context=context)(row)
    side = whole.shape[1]
    positions = whole.flatten(1, 2).repeat(side**2 + 1, 1, 1)
    each = torch.arange(side**2)
    positions[each, each] = positions[-1].mean(0)
    variants = model.method.prepare(positions.view(-1, *whole.shape[1:]))
    logits = torch.from_numpy(
        _in_place_of_first(encoded, model.method.encode_queries(variants), context)
    )
    lead = logits[:, best] - logits[:, torch.arange(logits.shape[1]) != best].logsumexp(1)
    lost = (lead[-1] - lead[:-1]).clamp_min(0).view(side, side)
    return (lost / lost.max().clamp_min(1e-12)).numpy()


def _in_place_of_first(encoded: EncodedEpisode, codes: Tensor, context: JobContext) -> Scores:
    """``[codes, classes]``: the logits that each would get as the episode's first query."""
    if not encoded.model.method.is_transductive:
        return encoded.logits(context, codes)
    count = len(encoded.queries)
    positions = np.tile(np.arange(count), (len(codes), 1))
    positions[:, 0] = count + np.arange(len(codes))
    return score_codes(
        encoded.model.method,
        encoded.support_codes,
        np.tile(np.arange(len(encoded.supports)), (len(codes), 1)),
        encoded.counts,
        torch.cat([encoded.query_codes, codes]),
        positions,
        context,
    )[:, 0]


@torch.no_grad()
def support_attention(
    model: Model, episode: Episode, context: JobContext = QUIET
) -> dict[str, tuple[Attention, ...]]:
    """By support path. Empty for a method whose words do not attend."""
    if not model.needs.class_words:
        return {}
    encoded = encode_episode(model, Episode(episode.supports), context)
    rows = np.arange(len(encoded.supports))
    vocabulary = model.vocabulary(encoded.support_table, rows, context, with_attributes=True)
    examples = model.method.prepared(vocabulary.examples(rows, encoded.source.maps(rows)))
    views = model.method.word_attention(examples)
    return {
        photo.path: tuple(
            Attention(kind, word, views[kind][0][row].cpu().numpy(), float(views[kind][1][row]))
            for kind, word in (("class", photo.label), ("attribute", photo.attribute))
            if word and kind in views
        )
        for row, photo in enumerate(encoded.supports)
        if views
    }


@torch.no_grad()
def generated_clouds(
    model: Model, episode: Episode, context: JobContext = QUIET, dataset: Dataset | None = None
) -> list[Cloud]:
    """Empty for a method that generates nothing. Other photos are the episode's labelled queries,
    and those of ``dataset``.
    """
    encoded = encode_episode(model, Episode(episode.supports), context)
    marks = model.method.landmarks(encoded.support_codes, encoded.members)
    if marks.generated is None:
        return []
    clouds = []
    for label, supports, generated, prototype in zip(
        encoded.classes,
        marks.supports.split(encoded.counts),
        marks.generated,
        marks.prototypes,
        strict=True,
    ):
        real = encoded.with_queries(_photos_of(label, episode, dataset), context)
        others = model.method.points(real.query_codes[torch.from_numpy(~real.is_support)])
        parts = [(part - prototype).cpu() for part in (supports, generated, others)]
        # As many generated features as photos, so that neither kind alone chooses the plane.
        both = torch.cat([parts[0], parts[1][: max(2, len(others))], parts[2]]).numpy()
        plane = np.linalg.svd(both - both.mean(0), full_matrices=False)[2][:2].T
        at_supports, at_generated, at_others = (part.numpy() @ plane for part in parts)
        distances = torch.cdist(parts[1], parts[2]).numpy()
        clouds.append(
            Cloud(
                label,
                tuple(photo for photo in encoded.supports if photo.label == label),
                at_supports,
                at_generated,
                np.zeros(plane.shape[1], np.float32),
                tuple(compress(real.queries, ~real.is_support)),
                at_others,
                distances.argmin(1) if len(others) else np.zeros(0, np.int64),
            )
        )
    return clouds


def _photos_of(label: str, episode: Episode, dataset: Dataset | None) -> list[Photo]:
    photos = [photo for photo in episode.queries if photo.label == label]
    if dataset is not None and label in dataset.classes:
        rows = np.random.default_rng(0).permutation(dataset.rows_of([label]))
        photos += map(dataset.photo, rows[:_MOST_REAL_PHOTOS].tolist())
    return list({photo.path: photo for photo in photos}.values())[:_MOST_REAL_PHOTOS]
