"""Words for how a thing looks, as directions among a text tower's image vectors."""

import functools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from safetensors.numpy import load_file

from fewshift.features.backbones import BackboneRecord
from fewshift.jobs import JobContext
from fewshift.words.table import Vector
from fewshift.words.tower import name_vectors, tower_of


@dataclass(frozen=True)
class Term:
    kind: str
    name: str
    phrase: str
    """With ``{}`` for a noun."""
    nouns: tuple[str, ...]


@functools.cache
def vocabulary() -> tuple[Term, ...]:
    text = (files("fewshift_assets") / "attributes.toml").read_text(encoding="utf-8")
    return tuple(
        Term(kind, name, phrase, tuple(table["nouns"]))
        for kind, table in tomllib.loads(text).items()
        for name, phrase in table.items()
        if name != "nouns"
    )


def vocabulary_vectors(record: BackboneRecord, context: JobContext) -> Vector:
    if file := tower_of(record).attributes:
        return load_file(file)["attributes"].astype(np.float32)
    return term_vectors(record, vocabulary(), context)


def term_vectors(record: BackboneRecord, terms: Sequence[Term], context: JobContext) -> Vector:
    """What each term adds to its nouns, so that no one noun decides which photos it suits."""
    phrases = [
        phrase
        for term in terms
        for noun in term.nouns
        for phrase in (term.phrase.replace("{}", noun), noun)
    ]
    vectors = name_vectors(record, phrases, context)
    ends = np.cumsum([len(term.nouns) for term in terms])[:-1]
    return np.stack([part.mean(0) for part in np.split(vectors[::2] - vectors[1::2], ends)])


def typed_terms(values: Sequence[str], nouns: tuple[str, ...]) -> list[Term]:
    """A user's values may be adjectives or phrases, and after a comma both read well."""
    return [Term("typed", value, f"{{}}, {value}", nouns) for value in values]
