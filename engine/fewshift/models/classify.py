"""Classifying one episode's queries."""


from fewshift.analysis.predictions import Prediction, Predictions
from fewshift.episodes.episode import Episode
from fewshift.jobs import QUIET, JobContext
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model


def classify_episode(model: Model, episode: Episode, context: JobContext = QUIET) -> Predictions:
    return predictions_of(encode_episode(model, episode, context), episode, context)


def predictions_of(encoded: EncodedEpisode, episode: Episode, context: JobContext) -> Predictions:
    probabilities = encoded.probabilities(context)
    rows = []
    for photo, best, confidence, is_support in zip(
        encoded.queries,
        probabilities.argmax(1).tolist(),
        probabilities.max(1).tolist(),
        encoded.is_support.tolist(),
        strict=True,
    ):
        nearest = encoded.classes[best]
        judged = photo.label in encoded.classes and not is_support
        rows.append(
            Prediction(
                photo,
                nearest,
                confidence,
                nearest,
                nearest == photo.label if judged else None,
                episode.attribute_in_support(photo),
                is_support,
            )
        )
    return Predictions(encoded.classes, tuple(rows), probabilities, encoded.skipped)
