"""What tells one class's examples from the others', and has nothing to do with the class."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image
from torch import Tensor

from fewshift.data.dataset import Ids, Photo
from fewshift.data.names import counted
from fewshift.explain.attributes.looks import Array, Mask
from fewshift.explain.check.survey import Survey, in_turn
from fewshift.features.qualities import (
    BLUE,
    BRIGHTNESS,
    CENTRE,
    EDGE,
    FRAME,
    QUALITIES,
    RED,
    RED_LIGHT,
    SHARPNESS,
    Quality,
)
from fewshift.heads.gate import Gate
from fewshift.heads.kernel import unit_views
from fewshift.jobs import JobContext
from fewshift.models.encoded import encode_photos
from fewshift.models.model import Model, views_of
from fewshift.storage.file_index import open_file
from fewshift.words.attributes import vocabulary

_NEIGHBOURS = 7
_FALSE_ALARM_RATE = 0.002
"""For one measure, over all the classes."""
_OF_THE_CAMERA, _CASTS = {BRIGHTNESS, SHARPNESS, FRAME}, {RED, RED_LIGHT, BLUE}
"""A colour is often the class's own, so it counts only with a folder to compare."""
_ALONE = 1.5
"""Multiples of a visible difference. With no other photos, a class's own nature may explain it."""
_OTHER_BACKGROUND, _BACKGROUND_LEAD = 0.25, 4.0
_OTHER_SIZE = 0.7
_DARKER, _SURELY_DARKENED = 0.15, 3.0
_FEWEST_DARKENED, _MOST_DARKENED = 8, 40
_MOST_SHOWN = 6


@dataclass(frozen=True)
class Shortcut:
    label: str
    name: str
    """Such as dark, framed, background, size or camera."""
    sentence: str
    advice: str
    examples: tuple[Photo, ...]
    """The class's own."""
    others: tuple[Photo, ...]
    """Typical examples of the other classes."""
    breakers: tuple[Photo, ...]
    """Unlabelled photos that would break the tie, each with the class that it seems to be of."""


@dataclass(frozen=True, eq=False)
class _Tie:
    way: int
    name: str
    claim: str
    """As in "every example of cat CLAIM"."""
    values: Array | None = None
    """For every photo, higher where it is like the class's examples."""
    is_of_each: bool = True
    """Otherwise it is of the examples on the whole, as in "your examples of cat CLAIM"."""


def find_shortcuts(survey: Survey, model: Model, context: JobContext) -> list[Shortcut]:
    """At most one for each class. Of two classes, each has whatever the other lacks."""
    neighbours = _neighbours(survey)
    measures = _OF_THE_CAMERA if neighbours is None else _OF_THE_CAMERA | _CASTS
    ties = [
        tie
        for q in QUALITIES
        if q.measure in measures
        for tie in _by_quality(survey, q, neighbours)
    ]
    ties += _underexposed(survey, neighbours, model, {tie.way for tie in ties}, context)
    ties += [*_by_background(survey), *_by_file(survey)]
    firsts = {tie.way: tie for tie in reversed(ties)}
    chosen = [tie for tie in ties if firsts[tie.way] is tie]
    return [_shortcut(survey, tie) for tie in chosen[: 1 if survey.classes.max() == 1 else 5]]


def _neighbours(survey: Survey) -> Ids | None:
    """For each example, the unlabelled photos that show most nearly the same thing."""
    loose = np.flatnonzero(~survey.is_example)
    if len(loose) < _NEIGHBOURS * (survey.classes.max() + 1):
        return None
    tops = survey.looks.tops.astype(np.float32)
    likeness = tops[survey.is_example] @ tops[loose].T
    return loose[np.argpartition(-likeness, _NEIGHBOURS - 1, 1)[:, :_NEIGHBOURS]]


def _sides(survey: Survey) -> Iterator[tuple[int, Mask]]:
    classes = survey.classes[survey.is_example]
    return ((way, classes == way) for way in range(classes.max() + 1))


def _stands_out(values: Array, is_own: Mask, least: float, ways: int) -> bool:
    """Whether the class's values are higher by ``least``, and by more than chance."""
    from scipy.stats import t

    own, rest = values[is_own], values[~is_own]
    if len(values) < 4 or (lead := np.median(own) - np.median(rest)) < least:
        return False
    spread = np.sqrt((own.var() * len(own) + rest.var() * len(rest)) / (len(values) - 2))
    error = (spread + least / 20) * np.sqrt(1 / len(own) + 1 / len(rest))
    return bool(t.sf(lead / error, len(values) - 2) < _FALSE_ALARM_RATE / ways)


def _by_quality(survey: Survey, quality: Quality, neighbours: Ids | None) -> Iterator[_Tie]:
    everyone, ways = quality.sign * survey.qualities[:, quality.measure], survey.classes.max() + 1
    values = everyone[survey.is_example]
    for way, is_own in _sides(survey):
        share = float((values[~is_own] < values[is_own].min()).mean())
        can_ask_network = is_own.sum() > 1 and (~is_own).sum() >= 2 * _FEWEST_DARKENED
        if (
            neighbours is None
            and (quality.measure, quality.sign) == (BRIGHTNESS, -1)
            and can_ask_network
        ):
            continue  # `_underexposed` can tell a dark sea from a dark photo.
        if quality.measure == FRAME:  # No class is framed by nature.
            is_tied = share >= 0.5 and _stands_out(values, is_own, quality.visible, ways)
        elif neighbours is None:
            is_tied = share >= 0.97 and _stands_out(values, is_own, _ALONE * quality.visible, ways)
        else:
            # A forest is dark in every photo, and so are the photos like its examples.
            excess = values - np.median(everyone[neighbours], 1).astype(np.float32)
            is_tied = share >= (1 if quality.measure in _CASTS else 0.5) and _stands_out(
                excess, is_own, quality.visible, ways
            )
        if is_tied and np.median(values[is_own]) >= quality.outright:
            than = "any" if share == 1 else f"{int(100 * share)}%"
            claim = f"is {quality.more} than {than} of your other examples"
            if neighbours is not None and quality.measure != FRAME:
                claim += ", and the unlabelled photos that resemble them are not so"
            yield _Tie(way, quality.name, claim, everyone)


def _underexposed(
    survey: Survey, neighbours: Ids | None, model: Model, told: set[int], context: JobContext
) -> Iterator[_Tie]:
    """Where classes differ in brightness anyway, darkened copies show what poor light does."""
    darkness = -survey.qualities[:, BRIGHTNESS]
    values, classes = darkness[survey.is_example], survey.classes[survey.is_example]

    def usual(is_own: Mask) -> float:
        """Few other classes teach the gate little, so it must then be darker than each of them."""
        others = [np.median(values[classes == way]) for way in np.unique(classes[~is_own])]
        return float(np.median(values[~is_own]) if len(others) > 3 else max(others))

    suspects = [
        (way, np.flatnonzero(is_own)[:_MOST_SHOWN])
        for way, is_own in _sides(survey)
        if way not in told and is_own.sum() > 1
        if np.median(values[is_own]) - usual(is_own) >= _DARKER
    ]
    if not suspects:
        return
    rows = in_turn(classes)[:_MOST_DARKENED]

    def vectors(seeing: Model, some: Ids) -> Tensor:
        paths = [survey.looks.photos.paths[row] for row in some.tolist()]
        return unit_views(encode_photos(seeing, paths, context)[2], views_of(model.extractor))

    kinds = vectors(model, rows), vectors(model.seeing("darker"), rows)
    for way, own in suspects:
        if len(others := np.flatnonzero(classes[rows] != way)) >= _FEWEST_DARKENED:
            chances = Gate([kind[others] for kind in kinds])(vectors(model, own))[:, 1]
            is_usual = neighbours is not None and (
                np.median(values[own]) - np.median(darkness[neighbours[own]]) < _DARKER
            )
            needed = 2 * _SURELY_DARKENED if is_usual else _SURELY_DARKENED
            if chances.logit(1e-6).mean() > needed and (chances > 0.5).float().mean() > 0.5:
                lead = np.exp(np.median(values[classes != way]) - np.median(values[own]))
                claim = (
                    f"underexposed, at about {lead:.0%} of the brightness of your other examples"
                )
                yield _Tie(way, "dark", f"look {claim}", darkness, is_of_each=False)


def _by_background(survey: Survey) -> Iterator[_Tie]:
    looks, ways = survey.looks, survey.classes.max() + 1
    edges, centres = survey.qualities[:, EDGE], survey.qualities[:, CENTRE]
    terms = [(i, term.name) for i, term in enumerate(vocabulary()) if term.kind == "background"]
    for way, is_own in _sides(survey):
        own, rest = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        scores = []
        if looks.words is not None and looks.is_everyday:
            scores = [
                (f"is {name}, and no other example is", looks.words[:, i], _BACKGROUND_LEAD, 1.0)
                for i, name in terms
            ]
        colour = np.median(edges[own], 0)
        away = np.linalg.norm(colour - np.median(edges[rest], 0))
        if away > 2 * np.linalg.norm(np.median(centres[own], 0) - np.median(centres[rest], 0)):
            nearness = -np.linalg.norm(edges - colour, axis=1)
            scores.append(
                (
                    "has one colour of background, which no other example has",
                    nearness,
                    _OTHER_BACKGROUND,
                    -0.12,
                )
            )
        for claim, everyone, least, floor in scores:
            values = everyone[survey.is_example]
            is_apart = values[own].min() > max(floor, values[rest].max())
            if len(own) > 1 and is_apart and _stands_out(values, is_own, least, ways):
                yield _Tie(way, "background", claim, everyone)


def _by_file(survey: Survey) -> Iterator[_Tie]:
    paths = survey.looks.photos.paths[: np.count_nonzero(survey.is_example)]
    sides, cameras = map(np.array, zip(*map(_side_and_camera, paths), strict=True))
    for way, is_own in _sides(survey):
        used = set(cameras[is_own].tolist())
        if is_own.sum() >= 3 and len(used) == 1 and all(used) and used.isdisjoint(cameras[~is_own]):
            yield _Tie(way, "camera", f"was taken with the camera {min(used)}, and no other was")
        for sign, word in ((1, "larger"), (-1, "smaller")):
            values = sign * np.log(sides.clip(1))
            is_apart = sides.all() and values[is_own].min() > values[~is_own].max()
            if is_apart and _stands_out(values, is_own, _OTHER_SIZE, survey.classes.max() + 1):
                own, rest = (np.median(sides[mask]) for mask in (is_own, ~is_own))
                sizes = f"about {own:,.0f} pixels across, against {rest:,.0f}"
                yield _Tie(way, "size", f"is {word} than any of your other examples: {sizes}")


def _side_and_camera(path: str) -> tuple[int, str]:
    """Nothing for a file whose header only Fewshift's own reader understands."""
    with suppress(Exception), open_file(path) as file, Image.open(file) as image:
        return max(image.size), str(image.getexif().get(ExifTags.Base.Model, "")).strip("\0 ")
    return 0, ""


def _shortcut(survey: Survey, tie: _Tie) -> Shortcut:
    label = survey.looks.photos.classes[tie.way]
    is_own = survey.classes == tie.way
    own, rest = (np.flatnonzero(survey.is_example & mask) for mask in (is_own, ~is_own))
    breakers: Sequence[int] = []
    if tie.values is not None:
        cut = (np.median(tie.values[own]) + np.median(tie.values[rest])) / 2
        rows = np.flatnonzero(~survey.is_example & (is_own == (tie.values < cut)))
        rows = rows[np.argsort(-survey.confidence[rows], kind="stable")]
        breakers = [*rows[is_own[rows]][:3], *rows[~is_own[rows]][:3]]
    start = (
        f"Your example of {label}"
        if len(own) == 1
        else f"Each of your {len(own):,} examples of {label}"
    )
    start = start if tie.is_of_each else f"Your examples of {label}"
    advice = f"Add examples of {label} that are taken like the others, or of the others like these."
    if breakers:
        advice = f"Label {counted(len(breakers), 'photo')} from the folder, to break the tie."
    return Shortcut(
        label,
        tie.name,
        f"{start} {tie.claim}. The classifier may go by that, and not by what the photo shows.",
        advice,
        survey.photos(own[:_MOST_SHOWN]),
        survey.photos(rest[:: 1 + (len(rest) - 1) // _MOST_SHOWN]),
        survey.photos(np.array(breakers, int)),
    )
