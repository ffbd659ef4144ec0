"""What everyday changes cost, on labelled photos that the classifier was not shown."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewshift.data.dataset import Photo
from fewshift.data.images import read_image
from fewshift.episodes.episode import Episode, Teaching
from fewshift.explain.check.survey import in_turn
from fewshift.features.changes import CHANGES
from fewshift.jobs import JobContext
from fewshift.models.classifier import Classifier, folds
from fewshift.models.classify import classify_episode
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model
from fewshift.results.predictions import Prediction

MOST_TRIED = 60
_STEPS = 8
_SIDE = 224


@dataclass(frozen=True)
class Break:
    name: str
    amount: str
    before: float
    after: float
    """Accuracies in percent, where an answer of unknown is wrong."""
    tried: int
    broken: tuple[Photo, ...]
    """Those that were right before the change, and are wrong with it."""
    is_clear: bool
    """Whether so many more went wrong than right that chance does not explain it."""
    is_taught: bool

    @property
    def drop(self) -> float:
        return self.before - self.after

    @property
    def sentence(self) -> str:
        start = f"{self.name.capitalize()} ({self.amount})"
        figures = f"{self.before:.0f}% right becomes {self.after:.0f}%"
        if self.before == self.after:
            return f"{start}: still {self.after:.0f}% right."
        return f"{start}: {figures}{'' if self.is_clear else ', which could be chance'}."


@dataclass(frozen=True)
class Cure:
    """One change, without and with being taught it."""

    without: Break
    taught: Break

    @property
    def gain(self) -> float:
        return self.taught.after - self.without.after

    @property
    def cost(self) -> float:
        """On unchanged photos."""
        return self.without.before - self.taught.before

    @property
    def sentence(self) -> str:
        without, taught = self.without, self.taught
        plain = f"stay at {taught.before:.0f}%"
        if self.cost:
            plain = f"go from {without.before:.0f}% to {taught.before:.0f}%"
        return (
            f"{taught.name.capitalize()} photos go from {without.after:.0f}% right to "
            f"{taught.after:.0f}%, and unchanged ones {plain}, on {taught.tried:,} held-out photos."
        )


@dataclass(frozen=True, eq=False)
class Step:
    strength: float
    pixels: NDArray[np.uint8]
    prediction: Prediction


class Trials:
    """One classifier for each fold, which sees neither its held-out photos nor their copies."""

    def __init__(self, model: Model, teaching: Teaching, context: JobContext) -> None:
        self._model, self._teaching = model, teaching
        supports = encode_episode(model, Episode(teaching.episode.supports), context)
        loose = [photo.path for photo in supports.loose_photos(teaching.others, context)]
        self._others = replace(teaching.others, unlabelled=loose)
        masks = folds(supports.members.cpu(), supports.support_groups, len(supports.supports))
        self._parts = [supports.parted(mask) for mask in masks]
        held = {photo for part in self._parts for photo in part.queries}
        order = (supports.supports[row] for row in in_turn(supports.support_table.class_ids))
        self.photos = [photo for photo in order if photo in held][:MOST_TRIED]
        """From each class in turn."""
        self._fitted: list[tuple[EncodedEpisode, Classifier]] = []
        self._untaught: Trials | None = None
        self.right: dict[Photo, bool] = {}
        """Of every held-out photo, unchanged."""
        for part in self._parts:
            context.progress("Classifying held-out photos", len(self._fitted), len(self._parts))
            encoded = encode_episode(model, Episode(part.supports), context.part())
            self._fitted.append((encoded, encoded.classifier(context.part(), self._others)))
            self.right |= self._judge(len(self._fitted) - 1, part.queries, "", context.part())

    def measure(self, change: str, context: JobContext) -> Break:
        from scipy.stats import binom

        after: dict[Photo, bool] = {}
        for fold, part in enumerate(self._parts):
            context.progress(f"Trying {change} photos", len(after), len(self.photos))
            photos = [photo for photo in part.queries if photo in self.photos]
            after |= self._judge(fold, photos, change, context.part())
        was, now = (np.array([known[p] for p in self.photos]) for known in (self.right, after))
        lost, won = int((was & ~now).sum()), int((now & ~was).sum())
        return Break(
            change,
            CHANGES[change].amount,
            100 * float(was.mean()),
            100 * float(now.mean()),
            len(self.photos),
            tuple(photo for photo in self.photos if self.right[photo] and not after[photo]),
            bool(binom.cdf(min(lost, won), lost + won, 0.5) < 0.05),
            change in self._model.robust_to,
        )

    def cure(self, taught: Break, context: JobContext) -> Cure:
        """Against a classifier that was taught nothing, since one lesson can disturb another."""
        self._untaught = self._untaught or Trials(self._model.taught([]), self._teaching, context)
        return Cure(self._untaught.measure(taught.name, context), taught)

    def steps(self, change: str, photo: Photo, context: JobContext) -> list[Step]:
        """One of `photos` changing by degrees, as the fold that never saw it classifies it."""
        supports = next(part.supports for part in self._parts if photo in part.queries)
        square = read_image(photo.path, _SIDE).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        strengths = np.linspace(0, CHANGES[change].most, _STEPS + 1).tolist()
        images = [square, *(CHANGES[change].draw(square, s) for s in strengths[1:])]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            paths = [str(Path(folder, f"{step}.png")) for step in range(len(images))]
            for image, path in zip(images, paths, strict=True):
                image.save(path, compress_level=1)
            episode = Episode(supports, tuple(Photo(path, photo.label) for path in paths))
            strictness = self._teaching.strictness
            rows = classify_episode(self._model, episode, context, strictness, self._others).rows
        return [
            Step(strength, np.asarray(image), replace(row, photo=photo))
            for strength, image, row in zip(strengths, images, rows, strict=True)
        ]

    def _judge(
        self, fold: int, photos: Sequence[Photo], change: str, context: JobContext
    ) -> dict[Photo, bool]:
        if not photos:
            return {}
        supports, classifier = self._fitted[fold]
        seeing = replace(supports, model=self._model.seeing(change)) if change else supports
        encoded = seeing.with_queries(photos, context)
        verdicts = encoded.verdicts(classifier, context, self._teaching.strictness)
        answers = zip(verdicts.probabilities.argmax(1).tolist(), verdicts.unknown, strict=True)
        return dict.fromkeys(photos, False) | {
            photo: encoded.classes[best] == photo.label and not unknown
            for photo, (best, unknown) in zip(encoded.queries, answers, strict=True)
        }


def worst_first(breaks: Sequence[Break]) -> list[Break]:
    return sorted(breaks, key=lambda found: -found.drop)
