"""A scikit-learn classifier over image files or PIL images."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn

from fewshift.api.inputs import classifier_spec
from fewshift.api.keywords import ClassifierOptions
from fewshift.data.dataset import Photo, Skipped
from fewshift.data.reader import upright_rgb
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET
from fewshift.models.classifier import DEFAULT_STRICTNESS
from fewshift.models.classify import predictions_of
from fewshift.models.encoded import EncodedEpisode, encode_episode
from fewshift.models.model import Model, load_model
from fewshift.results.predictions import Predictions

Picture = str | os.PathLike[str] | Image.Image


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier, fitted to a few paths or PIL images of each class.

    Parameters
    ----------
    method, model, backbone, settings, words, substitutes, strictness, device
        As in `fewshift.predict`. Give ``strictness=0`` where every picture must get a label.

    Examples
    --------
    >>> paths = sorted(Path("examples").glob("*/*.jpg"))
    >>> classifier = fewshift.FewShotClassifier().fit(paths, [path.parent.name for path in paths])
    >>> classifier.predict(["inbox/1.jpg"])
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        model: str | Path | None = None,
        backbone: str | Path | nn.Module | None = None,
        settings: Mapping[str, object] | None = None,
        words: Sequence[str | Path] = (),
        substitutes: Mapping[str, str] | None = None,
        strictness: float = DEFAULT_STRICTNESS,
        device: str = "auto",
    ) -> None:
        self.method = method
        self.model = model
        self.backbone = backbone
        self.settings = settings
        self.words = words
        self.substitutes = substitutes
        self.strictness = strictness
        self.device = device

    def fit(self, X: Iterable[Picture], y: Iterable[Any]) -> Self:
        pictures, labels = list(X), list(y)
        if len(pictures) != len(labels):
            raise FewshiftError(f"There are {len(pictures)} pictures and {len(labels)} labels.")
        self.classes_, owners = np.unique(labels, return_inverse=True)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            photos = _photos(pictures, folder)
            supports = {
                str(name): tuple(photos[index] for index in np.flatnonzero(owners == way).tolist())
                for way, name in enumerate(self.classes_)
            }
            self.supports_ = encode_episode(self._model(), Episode(supports), QUIET)
        _refuse(self.supports_.skipped)
        self.classifier_ = self.supports_.classifier(QUIET)
        return self

    def predict_proba(self, X: Iterable[Picture]) -> NDArray[np.float32]:
        """``[pictures, classes]``, in the order of ``classes_``."""
        return self._predictions(X).probabilities

    def predict(self, X: Iterable[Picture]) -> NDArray[Any]:
        """One label each, or None for a picture unlike every class unless ``strictness`` is 0."""
        predictions = self._predictions(X)
        labels: NDArray[Any] = self.classes_[predictions.probabilities.argmax(1)]
        unknown = [row.label is None for row in predictions.rows]
        if any(unknown):
            labels = labels.astype(object)
            labels[unknown] = None
        return labels

    def score(self, X: Iterable[Picture], y: Iterable[Any], sample_weight: Any = None) -> float:
        """Accuracy, with an unknown counted as wrong."""
        return float(np.average(self.predict(X) == np.array(list(y)), weights=sample_weight))

    def __getstate__(self) -> dict[str, Any]:
        """The supports are kept as their codes. The model is loaded again from its name."""
        state = dict(super().__getstate__())
        if "supports_" in state:
            state["supports_"] = vars(self.supports_) | {"model": None, "source": None}
            del state["classifier_"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "supports_" in state:
            self.supports_ = EncodedEpisode(**state["supports_"] | {"model": self._model()})
            self.classifier_ = self.supports_.classifier(QUIET)

    def _model(self) -> Model:
        options: ClassifierOptions = {
            "method": self.method,
            "model": self.model,
            "backbone": self.backbone,
            "settings": self.settings or {},
            "words": self.words,
            "substitutes": self.substitutes or {},
            "device": self.device,
        }
        return load_model(classifier_spec(options))

    def _predictions(self, pictures: Iterable[Picture]) -> Predictions:
        check_is_fitted(self)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            encoded = self.supports_.with_queries(_photos(pictures, folder), QUIET)
        _refuse(encoded.skipped)
        return predictions_of(encoded, self.classifier_, Episode(), QUIET, self.strictness)


def _photos(pictures: Iterable[Picture], folder: str) -> list[Photo]:
    """The engine reads files, so an image in memory is written to one, without loss."""
    if isinstance(pictures, str):
        raise FewshiftError(f"Give a list of pictures, such as [{pictures!r}].")
    photos = []
    for index, picture in enumerate(pictures):
        if isinstance(picture, Image.Image):
            path = Path(folder) / f"{index}.bmp"
            upright_rgb(picture).save(path)
            picture = path
        photos.append(Photo(os.fspath(picture)))
    return photos


def _refuse(skipped: Sequence[Skipped]) -> None:
    """Leaving a picture out would shift every row after it."""
    if skipped:
        raise FewshiftError(f"Cannot read {skipped[0].path}: {skipped[0].reason}.")
