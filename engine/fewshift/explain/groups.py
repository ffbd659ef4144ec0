"""Model-labelled stand-ins for attributes, for photos that have none."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from fewshift.data.dataset import Dataset, numbered
from fewshift.data.images import read_image
from fewshift.errors import FewshiftError
from fewshift.explain.attributes import find_attributes, unnamed_groups
from fewshift.explain.attributes.by_words import sort_by_words, typed_values
from fewshift.explain.attributes.looks import read_looks
from fewshift.features.backbones import choose_backbone
from fewshift.features.extraction import Extractor
from fewshift.features.given import open_extractor
from fewshift.jobs import QUIET, JobContext
from fewshift.methods import method_class
from fewshift.models.model import load_model
from fewshift.models.spec import DEFAULT_METHOD, OWN_METHOD, ModelSpec
from fewshift.results.attribute import Attribute
from fewshift.runtime.devices import choose_device
from fewshift.runtime.parallel import map_ahead

GROUPINGS = ("words", "clusters", "colour")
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


def find_groups(
    grouping: str,
    spec: ModelSpec,
    dataset: Dataset,
    context: JobContext = QUIET,
    values: str | Sequence[str] = (),
    corrections: Mapping[str, str] | None = None,
) -> list[Attribute]:
    """The strongest first. The words go by ``values``, if there are any."""
    if grouping not in GROUPINGS:
        raise FewshiftError(f"groups must be one of {', '.join(GROUPINGS)}, not {grouping!r}.")
    if values and grouping != "words":
        raise FewshiftError(f"Values are words, so they do not go with {grouping} groups.")
    if grouping == "colour":
        return [colour_groups(dataset, context)]
    typed = typed_values(values) if values else ()
    extractor = grouping_extractor(spec, dataset, context, reads_words=grouping == "words")
    looks = read_looks(extractor, dataset, context)
    if typed:
        return [sort_by_words(looks, typed, corrections or {}, context)]
    return find_attributes(looks) if grouping == "words" else [unnamed_groups(looks)]


def grouping_extractor(
    spec: ModelSpec, dataset: Dataset, context: JobContext, *, reads_words: bool
) -> Extractor:
    """The backbone that was named. Failing that, Auto's for words, and otherwise the model's."""
    if spec.run and not reads_words:
        return load_model(spec, context).extractor.of(dataset)
    method = OWN_METHOD if reads_words else spec.method or DEFAULT_METHOD
    default = method_class(method).default_backbone
    backbone = choose_backbone(spec.backbone, for_demo=dataset.is_demo, default=default)
    precision = spec.precision if spec.precision != "int8" or backbone.has_int8 else "auto"
    extractor = open_extractor(backbone, choose_device(spec.device), context, precision)
    return extractor.of(dataset).with_layers(precision, context)


def colour_groups(dataset: Dataset, context: JobContext = QUIET) -> Attribute:
    """Each photo's dominant colour."""
    names = []
    for name in map_ahead(lambda path: dominant_colour(read_image(path, _SIDE)), dataset.paths):
        names.append(name)
        if len(names) % 32 == 0:
            context.progress("Naming colours", len(names), len(dataset))
    values, groups = numbered(names)
    return Attribute("dominant colour", values, dataset, groups, np.zeros(len(groups)), groups)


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
