"""From class and attribute names to vectors, by whichever source a model uses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.words import encoder
from fewshift.words.files import indexed, vector_file_digest
from fewshift.words.table import Vector, WordTable


class UnknownWords(FewshiftError):
    def __init__(self, names: Sequence[str], source: str) -> None:
        self.names = tuple(names)
        listed = ", ".join(map(repr, names[:8])) + (" and more" if len(names) > 8 else "")
        super().__init__(
            f"{source} has no vector for {listed}. Give an English word to stand in for each, "
            f'as in --word "{names[0]}=apple".'
        )


@dataclass(frozen=True)
class Words:
    """A source of word vectors: the default encoder, or files whose vectors are concatenated."""

    files: tuple[str, ...] = ()
    substitutes: Mapping[str, str] = field(default_factory=dict)
    """The word to look up in place of a name."""

    @property
    def title(self) -> str:
        return " + ".join(Path(file).name for file in self.files) or encoder.REPOSITORY

    def identity(self) -> str:
        return "+".join(vector_file_digest(Path(file)) for file in self.files) or encoder.REPOSITORY

    def vectors(self, names: Sequence[str], context: JobContext) -> Vector:
        """Return ``[names, width]``, and say which words stood for a name not found whole."""
        found, stand_ins = self.find(names, context)
        if unknown := [name for name in names if name not in found]:
            raise UnknownWords(unknown, self.title)
        if stand_ins:
            listed = "; ".join(f"{name}: {words}" for name, words in stand_ins.items())
            context.note(f"Words used for names that are not in {self.title}. {listed}.")
        return np.stack([found[name] for name in names])

    def find(
        self, names: Sequence[str], context: JobContext
    ) -> tuple[dict[str, Vector], dict[str, str]]:
        """Return the vectors of the names that have one, and the words averaged for some."""
        phrases = {name: self.substitutes.get(name, name) for name in names}
        if not self.files:
            spoken = {name: " ".join(_words_of(text)) or text for name, text in phrases.items()}
            encoded = encoder.encoded_phrases(list(spoken.values()), context)
            return {name: encoded[text] for name, text in spoken.items() if text in encoded}, {}
        tables = [indexed(Path(file), context) for file in self.files]
        found, stand_ins = {}, {}
        for name, phrase in phrases.items():
            parts = [_look_up(phrase, table) for table in tables]
            if all(parts):
                means = [np.mean(list(part.values()), 0) for part in parts]
                found[name] = np.concatenate(means, dtype=np.float32)
                if any(list(part) != [name] for part in parts):
                    stand_ins[name] = " + ".join(dict.fromkeys(w for part in parts for w in part))
        return found, stand_ins


def _words_of(phrase: str) -> list[str]:
    return [word for word in re.split(r"[\s_.,/-]+", phrase) if word]


def _look_up(phrase: str, table: WordTable) -> dict[str, Vector]:
    """The whole phrase in any usual spelling, or else those of its words that are known."""

    def first_known(*spellings: str) -> dict[str, Vector]:
        cased = [form for text in spellings for form in (text, text.lower(), text.title())]
        return dict(list(table.read(cased).items())[:1])

    words = _words_of(re.sub(r"[][(){};:!?\"“”]", " ", phrase))
    whole = first_known(phrase, *(joiner.join(words) for joiner in ("_", "-", "")))
    return whole or {used: vector for word in words for used, vector in first_known(word).items()}
