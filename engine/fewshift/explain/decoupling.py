"""Whether a model separates class from attribute: how well a linear probe reads each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import NONE, Dataset, Ids
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError
from fewshift.heads.learner import Learner
from fewshift.heads.metric import pool
from fewshift.jobs import QUIET, JobContext
from fewshift.models.model import Model
from fewshift.models.planning import classes_to_score
from fewshift.models.source import Source, stored_maps

_MOST_PHOTOS = 3000
_FEWEST_PHOTOS = 6
"""Of a class or an attribute that a probe is to learn."""
_FOLDS = 3
_SHRINKAGE = 0.1
_PHOTOS_AT_ONCE = 64

FEATURE_TITLES = {
    "chance": "Guessing the commonest",
    "backbone": "Backbone, before training",
    "query": "Query feature",
    "class": "Class feature",
    "attribute": "Attribute feature",
}


@dataclass(frozen=True)
class Reading:
    """The percent of held-out photos whose class, and whose attribute, a probe gets right."""

    of_class: float
    of_attribute: float


@dataclass(frozen=True)
class Decoupling:
    readings: dict[str, Reading]
    """By the keys of `FEATURE_TITLES`. Only some methods have the last two."""
    photos: int
    classes: int
    attributes: int

    @property
    def verdict(self) -> str:
        before, after = self.readings["backbone"], self.readings["query"]
        return (
            "Compared with the backbone, the query feature makes the attribute "
            f"{_change(after.of_attribute - before.of_attribute)} to read, and the class "
            f"{_change(after.of_class - before.of_class)}."
        )

    @property
    def basis(self) -> str:
        text = (
            f"Linear probes, each fitted on two thirds of {self.photos:,} photos and scored on the "
            f"rest: {self.classes:,} test classes in {self.attributes:,} attributes."
        )
        if "class" in self.readings:
            text += (
                " The class and attribute features leave out their word's own vector, though the "
                "word chooses where they look."
            )
        return text


def _change(points: float) -> str:
    if abs(points) < 0.05:
        return "no harder"
    return f"{abs(points):.1f} points {'easier' if points > 0 else 'harder'}"


def probe_decoupling(
    model: Model, dataset: Dataset, settings: EpisodeSettings, context: JobContext = QUIET
) -> Decoupling:
    classes = classes_to_score([model], dataset, settings)
    rows = _probed_rows(dataset, classes, settings.seed, context)
    labels = dataset.class_ids[rows], dataset.attribute_ids[rows]
    shares = (100 * float(np.bincount(ids).max()) / len(rows) for ids in labels)
    readings = {"chance": Reading(*shares)}
    for name, vectors in _features(model, dataset, rows, context).items():
        context.progress("Fitting probes")
        readings[name] = Reading(*(_accuracy(vectors, ids, settings.seed) for ids in labels))
    return Decoupling(readings, len(rows), *(len(np.unique(ids)) for ids in labels))


def _probed_rows(dataset: Dataset, classes: Sequence[str], seed: int, context: JobContext) -> Ids:
    """One of each set of near copies, or a probe would be scored on what it was fitted on."""
    rows = dataset.rows_of(classes)
    rows = rows[dataset.attribute_ids[rows] != NONE]
    rows = rows[np.unique(dataset_groups(dataset, context)[rows], return_index=True)[1]]
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:_MOST_PHOTOS])
    while len(rows):
        labels = dataset.class_ids[rows], dataset.attribute_ids[rows]
        sizes = np.minimum(*(np.bincount(ids)[ids] for ids in labels))
        if sizes.min() < _FEWEST_PHOTOS:
            rows = rows[sizes >= _FEWEST_PHOTOS]
        elif all(np.ptp(ids) for ids in labels):
            return rows
        else:
            break
    raise FewshiftError(
        f"Probes need two test classes and two attributes with {_FEWEST_PHOTOS} different photos "
        f"each, and {dataset.name} has fewer. Give more of its photos an attribute."
    )


@torch.no_grad()
def _features(model: Model, dataset: Dataset, rows: Ids, context: JobContext) -> dict[str, Tensor]:
    method = model.method
    maps = stored_maps(model.extractor, dataset, rows, whole=model.needs.maps, context=context)
    vocabulary = model.vocabulary(dataset, rows, context, with_attributes=model.needs.class_words)
    parts = []
    for start in range(0, len(rows), _PHOTOS_AT_ONCE):
        context.progress("Reading features", start, len(rows))
        given = Source(maps, vocabulary).examples(rows[start : start + _PHOTOS_AT_ONCE])
        photos = method.prepared(given)
        codes = method.encode_queries(photos.maps)
        backbone = method.vectors(codes) if isinstance(method, Learner) else pool(given.maps)
        own = {"backbone": backbone, "query": method.points(codes)}
        parts.append(own | method.decoupled_features(photos))
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _accuracy(vectors: Tensor, labels: Ids, seed: int) -> float:
    """Linear discriminant analysis, which has a closed form and no setting to tune."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    probe = LinearDiscriminantAnalysis("lsqr", shrinkage=_SHRINKAGE)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed % 2**32)
    unit = functional.normalize(vectors.float()).cpu().numpy()
    return 100 * float(cross_val_score(probe, unit, labels, cv=folds).mean())
