"""Sorting photos by words: those of the vocabulary that the photos bear out, or the user's own."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fewshift.data.dataset import NONE
from fewshift.data.names import absence_of, clean_name
from fewshift.errors import FewshiftError
from fewshift.explain.attributes.looks import Array, Looks, Mask
from fewshift.explain.attributes.naming import STYLE
from fewshift.jobs import JobContext
from fewshift.results.attribute import Attribute
from fewshift.words.attributes import term_vectors, typed_terms, vocabulary
from fewshift.words.tower import imagenet_nouns, noun_vectors

_SURE, _LIKELY = 1.0, 0.5
"""Logits by which a word beats the others of its kind, and no word at all."""
_LEAD, _LEAD_ALONE, _LEAD_AMONG = 3.5, 4.5, 3.0
"""Logits by which it must suit its photos better than the other photos of their classes:
usually, as the only word of its kind, and beside two that have passed."""
_SMALLEST_SHARE, _FEWEST_PHOTOS = 0.01, 5
_ROUNDS = 6
_NOUNS = 3
_CORRECTION, _REACH = 3.0, 1.5


def word_attributes(looks: Looks) -> Iterator[Attribute]:
    """Each kind of word of which some value sets photos apart within two classes or more."""
    if looks.words is None:
        return
    terms = vocabulary()
    for kind in dict.fromkeys(term.kind for term in terms) if looks.is_everyday else [STYLE]:
        columns = [index for index, term in enumerate(terms) if term.kind == kind]
        logits = looks.words[:, columns]
        best, (second, first) = logits.argmax(1), np.sort(logits, 1)[:, -2:].T
        margins = first - second.clip(0)
        leads = np.array(
            [
                _lead(looks, logits[:, value], (best == value) & (margins > _SURE), best != value)
                for value in range(len(columns))
            ]
        )
        real = np.flatnonzero(leads >= (_LEAD_AMONG if (leads >= _LEAD).sum() > 1 else _LEAD))
        real = real[np.argsort(-np.bincount(best, minlength=len(columns))[real], kind="stable")]
        names = tuple(terms[columns[value]].name for value in real)
        if len(real) > 1:
            places = np.full(len(columns), NONE)
            places[real] = np.arange(len(real))
            is_clear = (first - second > _LIKELY) & (first > _LIKELY)
            groups = np.where(is_clear, places[best], NONE)
            yield Attribute(kind, names, looks.photos, groups, first, places[best], is_worded=True)
        elif len(real) and leads[real[0]] >= _LEAD_ALONE:
            own = logits[:, real[0]]
            groups = np.select([(best == real[0]) & (margins > _LIKELY), own < -1], [0, 1], NONE)
            names, leanings = (*names, absence_of(names[0])), (own < 0).astype(int)
            yield Attribute(kind, names, looks.photos, groups, abs(own), leanings, is_worded=True)


def _lead(looks: Looks, logits: Array, has: Mask, lacks: Mask) -> float:
    if has.sum() < max(_FEWEST_PHOTOS, _SMALLEST_SHARE * len(has)):
        return 0
    counts, others = (np.bincount(looks.classes, mask) for mask in (has, lacks))
    is_mixed = (counts >= 2) & (others >= 2)
    if is_mixed.sum() < 2:
        return 0
    ours, theirs = (np.bincount(looks.classes, logits * mask)[is_mixed] for mask in (has, lacks))
    return float(np.mean(ours / counts[is_mixed] - theirs / others[is_mixed]))


def typed_values(text: str | Sequence[str]) -> tuple[str, ...]:
    """From "in flight, perched". One value alone is set against its absence."""
    parts = re.split("[,;\uff0c\u3001]", text) if isinstance(text, str) else text
    values = tuple(dict.fromkeys(filter(None, map(clean_name, parts))))
    if not values:
        raise FewshiftError('Type the values with commas between them: "in flight, perched".')
    return values if len(values) > 1 else (*values, absence_of(values[0]))


def sort_by_words(
    looks: Looks, values: Sequence[str], corrections: Mapping[str, str], context: JobContext
) -> Attribute:
    """``corrections`` are values by path. Those photos keep them, and the ones like them follow."""
    from scipy.special import softmax

    places = {path: row for row, path in enumerate(looks.photos.paths) if path in corrections}
    known = {row: values.index(v) for p, row in places.items() if (v := corrections[p]) in values}
    rows, answers = np.array([*known], int), np.eye(len(values))[[*known.values()]]
    if looks.words is None and not answers.any(0).all():
        raise FewshiftError(
            f"{looks.record.title or 'This backbone'} cannot read words. Choose SigLIP 2, or tag "
            "a photo or two with each of these values first."
        )
    said = np.zeros((len(looks.photos), len(values)), np.float32)
    if looks.words is not None:
        said = _logits(looks, values, context)
    scores = said = said + _pull(looks, rows, answers, said)
    # Words are a rough guide, so the photos that they sort together say what each value looks like.
    points = looks.points[looks.sample]
    for _ in range(_ROUNDS):
        chances = softmax(scores[looks.sample], 1)
        means = chances.T @ points / (chances.sum(0)[:, None] + 1)
        scatter = points.T @ points - means.T @ (chances.sum(0)[:, None] * means)
        scatter = scatter / len(points) + (points.var() + 1e-9) * np.eye(points.shape[1])
        axes = np.linalg.solve(scatter, means.T)
        scores = said + looks.points @ axes - (means.T * axes).sum(0) / 2
    scores = scores + _pull(looks, rows, answers, scores)
    scores[rows] += 1e3 * answers
    second, first = np.sort(scores, 1)[:, -2:].T
    groups = scores.argmax(1)
    return Attribute("typed", (*values,), looks.photos, groups, first - second, groups, True)


def _logits(looks: Looks, values: Sequence[str], context: JobContext) -> Array:
    is_absence = [value in map(absence_of, values) for value in values]
    named = [value for value, lacks in zip(values, is_absence, strict=True) if not lacks]
    logits = np.zeros((len(looks.photos), len(values)), np.float32)
    vectors = term_vectors(looks.record, typed_terms(named, _nouns(looks, context)), context)
    logits[:, np.logical_not(is_absence)] = looks.logits(vectors)
    return logits


def _nouns(looks: Looks, context: JobContext) -> tuple[str, ...]:
    """The nouns that suit most photos. Class names may be codes, or words that the tower lacks."""
    nouns = noun_vectors(looks.record, context)
    votes = np.bincount((looks.tops[looks.sample].astype(np.float32) @ nouns.T).argmax(1))
    return tuple(imagenet_nouns()[index] for index in np.argsort(-votes, kind="stable")[:_NOUNS])


def _pull(looks: Looks, rows: np.ndarray, answers: np.ndarray, scores: Array) -> Array:
    """What a Gaussian process adds to every photo's scores, to make the corrected ones right."""
    if not len(rows):
        return np.zeros_like(scores)
    units = looks.points / np.linalg.norm(looks.points, axis=1, keepdims=True).clip(1e-9)
    kernel = np.exp(_REACH * (units @ units[rows].T - 1))
    own = scores[rows]
    rival = np.where(answers, -np.inf, own).max(1, keepdims=True)
    wanted = answers * (rival + _CORRECTION - own).clip(0)
    weights = np.linalg.solve(kernel[rows] + 0.3 * np.eye(len(rows)), wanted)
    pull: Array = (kernel @ weights).astype(np.float32)
    return pull
