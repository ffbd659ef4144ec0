"""What a set of supports says about itself, by leaving each one out in turn."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classifier import Classifier, learns_from_unlabelled
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model
from fewshift.models.scoring import query_codes, score_codes
from fewshift.results.sample_size import percent_interval

_SURELY_ELSEWHERE = 0.8
_MOST_TRIED = 300


@dataclass(frozen=True)
class Suspect:
    photo: Photo
    looks_like: str
    confidence: float


@dataclass(frozen=True)
class Health:
    tried: int
    """How many supports were left out, each with its near copies. A class's only one cannot be."""
    right: int
    interval: tuple[float, float]
    """The 95% interval of the accuracy, in percent."""
    confused: tuple[tuple[str, str, int], ...]
    """Pairs of classes and how often one was taken for the other, most often first."""
    suspects: tuple[Suspect, ...]
    duplicates: tuple[tuple[Photo, Photo], ...]
    """The first support of a group of near copies, paired with each of the others."""
    name_trust: float | None
    """From 0 to 1, for a method that weighs class names against the supports."""

    @property
    def accuracy(self) -> float | None:
        return 100 * self.right / self.tried if self.tried else None


@torch.no_grad()
def check_supports(model: Model, episode: Episode, context: JobContext = QUIET) -> Health:
    """Under a transductive method, the photo that is left out joins the episode's queries."""
    company = episode.queries if model.method.is_transductive else ()
    encoded = encode_episode(model, Episode(episode.supports, company), context)
    photos, labels = encoded.supports, np.repeat(np.arange(len(encoded.counts)), encoded.counts)
    groups, classifier = encoded.support_groups, encoded.classifier(context)
    trust = classifier.fitted.name_trust if classifier.fitted else None
    distinct = encoded.distinct_supports
    testable = distinct[np.bincount(labels[distinct])[labels[distinct]] > 1]
    chosen = np.sort(np.random.default_rng(0).permutation(testable)[:_MOST_TRIED])
    confused: Counter[tuple[str, ...]] = Counter()
    suspects = []
    for done, index in enumerate(chosen.tolist()):
        context.progress("Checking the supports", done, len(chosen))
        # A near copy left in would vouch for the photo. But no class may be left empty.
        kept = groups != groups[index]
        kept |= ~np.isin(labels, labels[kept])
        logits = _left_out(encoded, classifier, index, kept, context)
        chances = classifier.probabilities(logits[None].to(model.device))[0]
        if (best := int(chances.argmax())) != labels[index]:
            confused[tuple(encoded.classes[way] for way in sorted((best, labels[index])))] += 1
            if chances[best] > _SURELY_ELSEWHERE and not _is_alone(photos[index], episode):
                suspects.append(Suspect(photos[index], encoded.classes[best], float(chances[best])))
    tried, right = len(chosen), len(chosen) - confused.total()
    return Health(
        tried,
        right,
        percent_interval(right, tried),
        tuple((first, second, count) for (first, second), count in confused.most_common()),
        tuple(sorted(suspects, key=lambda suspect: -suspect.confidence)),
        tuple((photos[first], photos[row]) for row, first in enumerate(groups) if first != row),
        None if trust is None else float(trust),
    )


def _is_alone(photo: Photo, episode: Episode) -> bool:
    """The only support with its attribute looks odd because of the shift, not of its label."""
    attributes = [other.attribute for other in episode.supports.get(photo.label, ())]
    return bool(photo.attribute) and attributes.count(photo.attribute) == 1


def _left_out(
    encoded: EncodedEpisode,
    classifier: Classifier,
    index: int,
    is_kept: NDArray[np.bool_],
    context: JobContext,
) -> torch.Tensor:
    method, kept = encoded.model.method, np.flatnonzero(is_kept)
    if learns_from_unlabelled(method):
        held = classifier.held_out(torch.from_numpy(is_kept).to(encoded.model.device))
        return held[np.count_nonzero(~is_kept[:index])]
    counts = np.bincount(np.repeat(np.arange(len(encoded.counts)), encoded.counts)[kept]).tolist()
    query = query_codes(method, encoded.source.maps, np.array([index]), context)
    queries = torch.cat([query, encoded.query_codes])
    logits = score_codes(
        method,
        encoded.support_codes,
        kept[None],
        counts,
        queries,
        np.arange(len(queries))[None],
        context,
    )
    return torch.from_numpy(logits[0, 0])
