"""Classifying one episode's queries."""

from fewshift.episodes.episode import Episode
from fewshift.jobs import QUIET, JobContext
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model
from fewshift.models.verdict import DEFAULT_STRICTNESS
from fewshift.results.predictions import Prediction, Predictions


def classify_episode(
    model: Model,
    episode: Episode,
    context: JobContext = QUIET,
    strictness: float = DEFAULT_STRICTNESS,
) -> Predictions:
    """``strictness`` runs from 0, where no photo is unknown, to 1, where only copies are known."""
    return predictions_of(encode_episode(model, episode, context), episode, context, strictness)


def predictions_of(
    encoded: EncodedEpisode,
    episode: Episode,
    context: JobContext,
    strictness: float = DEFAULT_STRICTNESS,
) -> Predictions:
    verdicts = encoded.verdicts(context, strictness)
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
