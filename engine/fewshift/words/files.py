"""The user's word2vec, GloVe and fastText files, read by gensim once and then indexed."""

import re
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage.cached_folders import cached_folder
from fewshift.storage.file_index import digest_name
from fewshift.storage.home import cache_folder
from fewshift.words.table import Vector, WordTable

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_WORDS_PER_WRITE = 2000
MAX_WIDTH = 4096


def vector_file_digest(path: Path) -> str:
    if not path.is_file():
        raise FewshiftError(f"The word-vector file {path} does not exist.")
    return digest_name(path)


def indexed(path: Path, context: JobContext) -> WordTable:
    if sys.version_info >= (3, 14):
        raise FewshiftError(
            f"Reading {path} needs gensim, which has no build for this Python. Install Fewshift "
            "with Python 3.13, or leave the file out to use the default word vectors."
        )
    table = WordTable(cache_folder("words") / f"{vector_file_digest(path)}.v2" / "words.sqlite")

    def fill(draft: Path) -> None:
        context.progress(f"Reading {path.name}")
        try:
            _copy_vectors(path, WordTable(draft / table.path.name), context)
        except (ValueError, EOFError, OSError, TypeError, OverflowError, zlib.error) as error:
            raise FewshiftError(
                f"Cannot read {path} as word2vec, GloVe or fastText vectors: {error}"
            ) from error

    cached_folder(table.path.parent, fill, context, owner=table)
    return table


def _copy_vectors(path: Path, table: WordTable, context: JobContext) -> None:
    from gensim.models import KeyedVectors

    unsaved: list[tuple[str, Vector]] = []

    class Stream(KeyedVectors):  # type: ignore[misc]
        """Takes gensim's parsed rows one by one, so that gigabytes never sit in memory."""

        def __init__(self, width: int, count: int, dtype: Any) -> None:
            if width > MAX_WIDTH:
                raise ValueError(f"{width:,} numbers a word is over the limit of {MAX_WIDTH:,}")
            super().__init__(width, 0, dtype=dtype)
            self.count, self.done = count, 0

        def add_vector(self, key: str, vector: Vector) -> int:
            if len(vector) != self.vector_size or not self.vector_size:
                raise ValueError(f"{key[:40]!r} has {len(vector)} numbers after it")
            if 0 < np.abs(vector).max() < np.inf:  # A word of zeros or NaN counts as unknown.
                unsaved.append((key, vector))
            self.done += 1
            if len(unsaved) == _WORDS_PER_WRITE or self.done == self.count:
                table.write(unsaved)
                unsaved.clear()
                context.progress(f"Reading {path.name}", self.done, self.count)
            return self.done

        def set_vecattr(self, *_: Any) -> None:
            """Word frequencies are not needed."""

    has_header, binary = _detect_format(path)
    Stream.load_word2vec_format(
        str(path.absolute()),
        binary=binary,
        no_header=not has_header,
        encoding="utf-8-sig",
        unicode_errors="replace",
    )


def _detect_format(path: Path) -> tuple[bool, bool]:
    """Return whether the file has a ``count width`` header, and whether its rows are binary."""
    from gensim.utils import open as open_decompressed

    with open_decompressed(str(path.absolute()), "rb") as file:
        start = file.read(2**16)
    if not start.strip():
        raise ValueError("it is empty")
    if start.startswith(_FASTTEXT_MAGIC):
        raise FewshiftError(
            f"{path} is a whole fastText model. Use the .vec file that is published beside it."
        )
    header = re.match(rb"(?:\xef\xbb\xbf)?\d+ (\d+)\s*\n", start)
    if b"\n" not in start and len(start) == 2**16:  # gensim would hold it all as one line.
        raise ValueError("it is not in lines")
    if header is None:
        return False, False
    text_row = rb"\S+( [-+.\deE]+){%d}\s*(\n|$)" % int(header[1])
    return True, re.match(text_row, start[header.end() :]) is None
