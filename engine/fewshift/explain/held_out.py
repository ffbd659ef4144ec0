"""Classifying each labelled photo by the others."""

from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classifier import folds
from fewshift.models.classify import classify_episode
from fewshift.models.encoded import encode_episode
from fewshift.models.model import Model
from fewshift.results.mistakes import Mistakes
from fewshift.results.predictions import Prediction


def find_mistakes(
    model: Model, episode: Episode, others: OtherPhotos | None = None, context: JobContext = QUIET
) -> Mistakes:
    """The classifier is fitted afresh for each fold, and near copies are held out together."""
    encoded = encode_episode(model, Episode(episode.supports), context)
    masks = folds(encoded.members, encoded.support_groups, enough=len(encoded.supports))
    rows: list[Prediction] = []
    for done, mask in enumerate(masks):
        context.progress("Classifying held-out photos", done, len(masks))
        rows += classify_episode(model, encoded.parted(mask), context.part(), others=others).rows
    return Mistakes.of(rows, encoded.classes)
