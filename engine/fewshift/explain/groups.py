"""Model-labelled stand-ins for attributes, for photos that have none."""

import numpy as np
from PIL import Image

from fewshift.data.dataset import Dataset
from fewshift.data.images import read_image
from fewshift.data.tags import Tag
from fewshift.jobs import QUIET, JobContext
from fewshift.models.model import Model
from fewshift.models.source import cached_maps
from fewshift.runtime.parallel import map_ahead

GROUPINGS = ("colour", "clusters")
_SIDE = 32
_HUE_STARTS = {
    "red": 0,
    "orange": 15,
    "yellow": 42,
    "green": 68,
    "blue": 170,
    "purple": 258,
    "pink": 300,
}
_NAMES = (*_HUE_STARTS, "brown", "black", "grey", "white")
_MOST_CLUSTERS = 4
_PHOTOS_PER_CLUSTER = 6


def find_groups(
    grouping: str, model: Model, dataset: Dataset, context: JobContext = QUIET
) -> dict[str, Tag]:
    if grouping == "colour":
        return colour_groups(dataset, context)
    return cluster_groups(model, dataset, context)


def colour_groups(dataset: Dataset, context: JobContext = QUIET) -> dict[str, Tag]:
    """Each photo's dominant colour."""
    tags = {}
    colours = map_ahead(lambda path: dominant_colour(read_image(path, _SIDE)), dataset.paths)
    for done, (path, colour) in enumerate(zip(dataset.paths, colours, strict=True), 1):
        tags[path] = Tag(colour, model_labelled=True)
        if done % 32 == 0:
            context.progress("Naming colours", done, len(dataset))
    return tags


def dominant_colour(image: Image.Image) -> str:
    """Pixels vote for a colour's name. Those near the centre, or unlike the edge, count more."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BOX).convert("HSV")
    hue, saturation, value = np.moveaxis(np.asarray(small) / 255, -1, 0)
    degrees = np.where(hue * 360 > 345, 0, hue * 360)
    names = np.searchsorted(list(_HUE_STARTS.values()), degrees, "right") - 1
    names[(names == _NAMES.index("orange")) & (value < 0.6)] = _NAMES.index("brown")
    colourless = (saturation < 0.2) | (value < 0.2)
    names[colourless] = _NAMES.index("black") + np.searchsorted([0.3, 0.8], value[colourless])
    across = np.linspace(-1, 1, _SIDE) ** 2
    distance = across + across[:, None]
    votes = np.bincount(names.ravel(), np.exp(-4 * distance).ravel(), len(_NAMES))
    at_edge = np.bincount(names[distance > 1], minlength=len(_NAMES)) / (distance > 1).sum()
    return _NAMES[int((votes * (1 - 0.7 * at_edge)).argmax())]


def cluster_groups(model: Model, dataset: Dataset, context: JobContext = QUIET) -> dict[str, Tag]:
    """Up to four looks within each class, by k-means on the backbone's features."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    everything = np.arange(len(dataset))
    features = cached_maps(model.extractor, dataset, everything, whole=False, context=context)
    tags = {}
    for done, label in enumerate(dataset.classes):
        context.progress("Finding groups", done, len(dataset.classes))
        rows = dataset.rows_of([label])
        distinct = len(np.unique(dataset.digests[rows]))
        count = min(distinct, _MOST_CLUSTERS, max(2, distinct // _PHOTOS_PER_CLUSTER))
        vectors = normalize(features(rows).flatten(1).cpu().numpy())
        clusters = KMeans(count, n_init=3, random_state=0).fit_predict(vectors)
        rank = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))
        for row, number in zip(rows.tolist(), rank[clusters] + 1, strict=True):
            tags[dataset.paths[row]] = Tag(f"{label} look {number}", model_labelled=True)
    return tags
