"""Classifying one episode's queries."""

import numpy as np

from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classifier import DEFAULT_STRICTNESS, Classifier
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model
from fewshift.results.predictions import Prediction, Predictions
from fewshift.runtime.parallel import in_batches

_QUERIES_AT_ONCE = 8192


def classify_episode(
    model: Model,
    episode: Episode,
    context: JobContext = QUIET,
    strictness: float = DEFAULT_STRICTNESS,
    others: OtherPhotos | None = None,
) -> Predictions:
    supports = encode_episode(model, Episode(episode.supports), context)
    classifier = supports.classifier(context, others)
    size = _QUERIES_AT_ONCE if model.method.takes_slices else len(episode.queries) or 1
    parts = [
        predictions_of(
            supports.with_queries(photos, context), classifier, episode, context, strictness
        )
        for photos in in_batches(episode.queries, size) or [()]
    ]
    return Predictions(
        supports.classes,
        tuple(row for part in parts for row in part.rows),
        np.concatenate([part.probabilities for part in parts]),
        supports.skipped + tuple(s for p in parts for s in p.skipped[len(supports.skipped) :]),
    )


def predictions_of(
    encoded: EncodedEpisode,
    classifier: Classifier,
    episode: Episode,
    context: JobContext,
    strictness: float = DEFAULT_STRICTNESS,
) -> Predictions:
    verdicts = encoded.verdicts(classifier, context, strictness)
    columns = (
        verdicts.probabilities.argmax(1),
        verdicts.confidence,
        verdicts.familiarity,
        verdicts.unknown,
    )
    rows = []
    for photo, is_support, best, confidence, familiarity, unknown in zip(
        encoded.queries,
        encoded.is_support.tolist(),
        *(column.tolist() for column in columns),
        strict=True,
    ):
        nearest = encoded.classes[best]
        judged = photo.label in encoded.classes and not is_support
        rows.append(
            Prediction(
                photo,
                None if unknown else nearest,
                confidence,
                nearest,
                nearest == photo.label if judged else None,
                episode.attribute_in_support(photo),
                is_support,
                familiarity,
            )
        )
    probabilities = verdicts.probabilities.cpu().numpy()
    return Predictions(encoded.classes, tuple(rows), probabilities, encoded.skipped)
