"""A name for a group of photos, if one really separates it from each of the other groups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.data.names import absence_of
from fewshift.explain.attributes.looks import Array, Looks, less_class
from fewshift.features.qualities import QUALITIES, SHARPNESS
from fewshift.words.attributes import vocabulary

QUALITY, STYLE = "quality", "style"
ORDINARY = "ordinary"
_SURE, _CLEAR, _FAIR = 0.95, 0.9, 0.8
"""Chances that a photo of the group suits the name better than one outside it."""
_STYLE_LEAD, _WORD_LEAD, _PARTNER_LEAD = 3.0, 2.0, 1.5
"""In logits, within classes."""


class Name(NamedTuple):
    kind: str
    text: str

    @property
    def is_alteration(self) -> bool:
        return self.kind in (QUALITY, STYLE) and self.text != ORDINARY


def name_groups(looks: Looks, groups: Ids) -> list[Name | None]:
    """``groups`` are of ``looks.sample``, and count from 0. No two get the same name."""
    names = [next(_names(looks, groups, group), None) for group in range(groups.max() + 1)]
    names = [name if names.count(name) == 1 else None for name in names]
    kinds = {name.kind for name in names if name}
    if names.count(None) == 1 and len(names) > 1:
        last = names.index(None)
        if kinds <= {QUALITY, STYLE}:
            names[last] = Name(min(kinds), ORDINARY)
        elif len(names) == 2 and (other := names[1 - last]):
            names[last] = _partner(looks, groups, last, other)
    return names


def separation(values: Array, groups: Ids, group: int) -> tuple[Array, Array]:
    """By column: the chance of being above the hardest other group, and the lead over the rest."""
    from scipy.stats import rankdata

    own = values[groups == group]
    chances = []
    for other in (values[groups == rival] for rival in np.unique(groups) if rival != group):
        ranks = rankdata(np.concatenate([own, other]), axis=0)[: len(own)]
        chances.append((ranks.mean(0) - (len(own) + 1) / 2) / len(other))
    return np.min(chances, 0), own.mean(0) - values[groups != group].mean(0)


def _names(looks: Looks, groups: Ids, group: int) -> Iterator[Name]:
    """Best first. A sketch is also bright and colourless, and a negative is also blue."""
    if not 0 < np.count_nonzero(groups == group) < len(groups):
        return
    flaws = [quality for quality in QUALITIES if quality.is_flaw]
    values = np.stack([q.sign * looks.qualities[:, q.measure] for q in flaws], 1)
    chances, leads = separation(values, groups, group)
    levels = np.median(values[groups == group], 0)
    rows = zip(flaws, chances, leads, levels, strict=True)
    seen = [(q, c) for q, c, lead, level in rows if lead >= q.visible and level >= q.outright]
    words = _words(looks, groups, group)
    yield from (Name(QUALITY, q.name) for q, c in seen if c >= _SURE and q.measure == SHARPNESS)
    yield from (name for name in words if name.kind == STYLE)
    yield from (Name(QUALITY, q.name) for q, chance in seen if chance >= _SURE)
    yield from words
    yield from (Name(QUALITY, q.name) for q, chance in seen if chance >= _CLEAR)


def _words(looks: Looks, groups: Ids, group: int) -> list[Name]:
    """A word must suit the group's photos outright, and more than the rest of their classes."""
    if looks.words is None:
        return []
    logits, terms = looks.words[looks.sample], vocabulary()
    outright, _ = separation(logits, groups, group)
    within, leads = separation(less_class(logits, looks.classes[looks.sample]), groups, group)
    is_style = np.array([term.kind == STYLE for term in terms])
    is_apart = np.minimum(outright, within) >= _FAIR
    is_word = (leads >= _WORD_LEAD) & looks.is_everyday
    own = logits[groups == group].mean(0)
    # Any odd photo suits many styles better than a usual one does.
    is_plain = (leads >= _STYLE_LEAD) & (own >= max(1, np.sort(own[is_style])[-2]))
    fits = np.where(is_style, is_plain, is_word & (own > -0.5)) & is_apart
    return [Name(terms[i].kind, terms[i].name) for i in np.argsort(-leads) if fits[i]]


def _partner(looks: Looks, groups: Ids, group: int, other: Name) -> Name:
    """Of two groups, the unnamed one may suit another word of the same kind better."""
    assert looks.words is not None
    terms, logits = vocabulary(), looks.words[looks.sample]
    rivals = [index for index, term in enumerate(terms) if term.kind == other.kind]
    named = next(index for index in rivals if terms[index].name == other.text)
    best = rivals[logits[groups == group][:, rivals].mean(0).argmax()]
    contrast = logits[:, [best]] - logits[:, [named]]
    (chance,), (lead,) = separation(contrast, groups, group)
    is_true = chance >= _FAIR and lead >= _PARTNER_LEAD
    return Name(other.kind, terms[best].name if is_true else absence_of(other.text))
