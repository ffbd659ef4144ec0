import gzip
import sys

import numpy as np
import pytest

import fewshift
from fewshift import FewshiftError
from fewshift.jobs import QUIET
from fewshift.words.lookup import UnknownWords, Words
from helpers import Watcher

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 14), reason="gensim has no build.")
VECTORS = {
    "golden": [1, 0],
    "delicious": [0, 3],
    "t-shirt": [2, 2],
    "New_York": [5, 6],
    "苹果": [7, 8],
}


def glove(vectors=VECTORS):
    return "".join(f"{word} {x:.1f} {y:.1f}\n" for word, (x, y) in vectors.items()).encode()


def binary():
    rows = (w.encode() + b" " + np.float32(v).tobytes() + b"\n" for w, v in VECTORS.items())
    return b"5 2\n" + b"".join(rows)


def words_from(folder, content, name="vectors.txt", **options):
    (folder / name).write_bytes(content)
    return Words((str(folder / name),), **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", glove()),
        ("notepad.txt", b"\xef\xbb\xbf" + glove().replace(b"\n", b"\r\n")),
        ("fasttext.vec", b"5 2\n" + glove().replace(b"\n", b" \n")),
        ("word2vec.bin", binary()),
        ("misnamed.txt", binary()),
        ("word2vec.bin.gz", gzip.compress(binary())),
    ],
)
def test_every_format_gives_the_same_vectors(tmp_path, name, content):
    vectors = words_from(tmp_path, content, name).vectors(list(VECTORS), QUIET)
    assert vectors.tolist() == list(VECTORS.values())


def test_a_phrase_is_tried_whole_and_then_averaged(tmp_path):
    watcher = Watcher()
    vectors = words_from(tmp_path, glove()).vectors(
        ["T-Shirt", "new york", "golden_delicious"], watcher
    )
    assert vectors.tolist() == [[2, 2], [5, 6], [0.5, 1.5]]
    assert "golden_delicious: golden + delicious" in watcher.notes


def test_brackets_hide_no_word(tmp_path):
    words = words_from(tmp_path, glove())
    assert words.vectors(["golden_(delicious)"], QUIET).tolist() == [[0.5, 1.5]]


def test_an_unknown_name_asks_for_a_substitute(tmp_path):
    with pytest.raises(UnknownWords, match="--word") as raised:
        words_from(tmp_path, glove()).vectors(["golden", "zzz"], QUIET)
    assert raised.value.names == ("zzz",)
    words = words_from(tmp_path, glove(), substitutes={"zzz": "golden"})
    assert words.vectors(["zzz"], QUIET).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((793712314).to_bytes(4, "little") + bytes(64), r"\.vec"),
        (b"", "empty"),
        (b"<html>\n<body>Sign in</body>\n", "Cannot read"),
        (binary()[:-12], "Cannot read"),
    ],
)
def test_a_file_that_is_not_vectors_is_refused(tmp_path, content, cause):
    with pytest.raises(FewshiftError, match=cause):
        words_from(tmp_path, content).vectors(["golden"], QUIET)


def test_a_run_records_its_two_files_and_refuses_others(shapes, tmp_path):
    files = [tmp_path / "first.txt", tmp_path / "second.txt"]
    for offset, file in enumerate(files):
        names = shapes.classes + shapes.attributes
        file.write_bytes(glove({name: [index + 1, offset] for index, name in enumerate(names)}))
    run = fewshift.train(shapes, method="mcd", settings={"steps": 2}, words=files)
    assert (run.words.title, run.shape["word_width"]) == ("first.txt + second.txt", 4)

    moved = [files[0].rename(tmp_path / "moved.txt"), files[1]]
    with pytest.raises(FewshiftError, match="--words"):
        fewshift.evaluate(shapes, model=run)
    with pytest.raises(FewshiftError, match="differ"):
        fewshift.evaluate(shapes, model=run, words=moved[::-1])
    assert len(fewshift.evaluate(shapes, model=run, words=moved, episodes=3).episodes) == 3


def test_a_word_of_zeros_or_nan_is_unknown(tmp_path):
    (tmp_path / "words.txt").write_text("apple 1 2\npear 0 0\nplum nan 1\n")
    with pytest.raises(FewshiftError, match="no vector for 'pear', 'plum'"):
        Words((str(tmp_path / "words.txt"),)).vectors(["apple", "pear", "plum"], QUIET)
