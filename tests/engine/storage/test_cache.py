"""The cache: its limit, sharing it, and damage to it."""

import gc
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import fewshift
from fewshift import FewshiftError
from fewshift.data import demo
from fewshift.jobs import QUIET
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.storage import locks
from fewshift.storage.home import cache_folder
from fewshift.words.lookup import Words
from fewshift_app.launch import main
from helpers import Watcher

needs_gensim = pytest.mark.skipif(sys.version_info >= (3, 14), reason="gensim has no build.")
QUICK = {"method": "mcd", "settings": {"steps": 2}, "episodes": 5}


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x41
    path.write_bytes(data)


def flip_in_blob(path, table):
    with closing(sqlite3.connect(path)) as connection:
        [blob] = connection.execute(f"SELECT data FROM {table}").fetchone()
    flip(path, path.read_bytes().index(blob[:64]) + 3)


def add_entry(name, size, age):
    path = cache_folder("features") / f"{name}.sqlite"
    path.write_bytes(bytes(size))
    os.utime(path, (1e9 - age, 1e9 - age))
    return path


def test_the_least_recently_used_entries_go_first():
    old, used, new = (add_entry(f"aged-{age}", 10**6, age) for age in (2, 3, 1))
    locks.hold(used, Watcher())
    usage = fewshift.set_cache_limit(0.0025)
    assert [path.exists() for path in (old, used, new)] == [False, True, True]
    assert (usage.limit_gb, usage.total_bytes) == (0.0025, 2 * 10**6)


def test_a_job_makes_room_but_never_evicts_its_own_features(stand_in_hub, small_folder):
    fewshift.set_cache_limit(0.001)
    other = add_entry("other", 10**7, 0)
    store = load_model(ModelSpec()).extractor.store
    fewshift.embed(small_folder)
    assert not other.exists()
    assert fewshift.clear_cache().bytes_by_kind["Features"] > 0
    del store
    gc.collect()
    assert fewshift.clear_cache().total_bytes == 0


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf")])
def test_an_absurd_limit_is_refused(limit):
    with pytest.raises(FewshiftError, match="limit must be"):
        fewshift.set_cache_limit(limit)


def test_the_command_shows_limits_and_clears_only_the_cache(shapes, home, capsys):
    run = fewshift.train(shapes, settings={"steps": 1})
    (home / "cache" / "mine.txt").write_text("not Fewshift's")
    gc.collect()
    assert main(["cache", "--limit", "3", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["limit_gb"], shown["bytes_by_kind"]["Features"] > 0) == (3, True)
    assert main(["cache", "--clear"]) == 0
    assert "0 MB of 3 GB" in capsys.readouterr().out
    assert (home / "cache" / "mine.txt").exists()
    assert fewshift.open_run(run.path) == run


def test_an_archives_photos_stay_while_another_process_has_them_or_it_is_gone(
    small_folder, tmp_path
):
    archive = Path(shutil.make_archive(tmp_path / "photos", "zip", small_folder))
    opening = "import fewshift, sys; print(fewshift.load_dataset(sys.argv[1]).paths[0]); input()"
    with subprocess.Popen(
        [sys.executable, "-uc", opening, archive],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as other:
        photo = Path(other.stdout.readline().strip())
        assert fewshift.clear_cache().kept_bytes > 0
        assert photo.exists()
        other.kill()
        other.communicate()  # On Windows, a venv's Python outlives its launcher by a moment.
    moved = archive.rename(tmp_path / "elsewhere.zip")
    fewshift.clear_cache()
    assert photo.exists()
    moved.rename(archive)
    fewshift.clear_cache()
    assert not photo.exists()


def test_two_jobs_share_one_training_while_another_process_clears(shapes):
    watchers = [Watcher(), Watcher()]
    clearing = "import fewshift, time\nwhile True: print(fewshift.clear_cache()); time.sleep(0.05)"
    with (
        subprocess.Popen([sys.executable, "-uc", clearing], stdout=subprocess.PIPE) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        try:
            other.stdout.readline()
            jobs = [pool.submit(fewshift.evaluate, shapes, context=w, **QUICK) for w in watchers]
            first, second = (job.result() for job in jobs)
            assert other.poll() is None
        finally:
            other.kill()
    assert np.array_equal(first.scores, second.scores)
    trained = [any(hasattr(event, "values") for event in w.events) for w in watchers]
    assert sorted(trained) == [False, True]


DAMAGE = {
    "header": lambda path: flip(path, 3),
    "read-only flag": lambda path: flip(path, 18),
    "schema": lambda path: flip(path, path.read_bytes().index(b"checksum")),
    "page": lambda path: flip(path, 16384),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "vector": lambda path: flip_in_blob(path, "pooled"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_features_are_computed_again(stand_in_hub, small_folder, home, damage):
    expected = fewshift.embed(small_folder).features
    DAMAGE[damage](next(home.glob("cache/features/*.sqlite")))
    np.testing.assert_allclose(fewshift.embed(small_folder).features, expected, atol=0.02)


def test_a_damaged_index_row_is_not_believed(stand_in_hub, small_folder, home):
    before = fewshift.load_dataset(small_folder).fingerprint
    with closing(sqlite3.connect(next(home.glob("cache/files-*")))) as connection, connection:
        assert connection.execute("UPDATE images SET result = result + 1").rowcount
    assert fewshift.load_dataset(small_folder).fingerprint == before


@pytest.mark.parametrize("from_file", [False, pytest.param(True, marks=needs_gensim)])
@pytest.mark.parametrize("damage", [DAMAGE["header"], lambda path: flip_in_blob(path, "vectors")])
def test_damaged_word_vectors_are_read_again(stand_in_hub, home, tmp_path, from_file, damage):
    (tmp_path / "words.txt").write_text("quince " + " ".join(map(str, range(1, 30))) + "\n")
    words = Words((str(tmp_path / "words.txt"),) * from_file)
    expected = words.vectors(["quince"], QUIET)
    damage(next(home.glob("cache/words/**/*.sqlite")))
    assert np.array_equal(words.vectors(["quince"], QUIET), expected)


def test_a_damaged_cached_run_is_trained_again(shapes, home):
    expected = fewshift.evaluate(shapes, **QUICK).scores
    weights = next(home.glob("cache/trained/*/weights.safetensors"))
    sound = weights.read_bytes()
    flip(weights, -5)
    assert np.array_equal(fewshift.evaluate(shapes, **QUICK).scores, expected)
    assert weights.read_bytes() == sound


def test_a_damaged_cached_score_is_scored_again(shapes, home):
    def scores():
        study = fewshift.reproduce("mcd-gamma", shapes, shots=1, episodes=3, settings={"steps": 0})
        return [row["hm"] for row in study.record["results"]]

    expected = scores()
    changed, emptied, *_ = home.glob("cache/scores/*")
    changed.write_text(changed.read_text().replace('"hm": ', '"hm": 1'))
    emptied.write_text("")
    assert scores() == expected


def test_damaged_demo_or_archive_photos_are_made_again(monkeypatch, small_folder, tmp_path):
    monkeypatch.setattr(demo, "GLYPHS", {"test": {"cat": "fa:cat"}})
    archive = shutil.make_archive(tmp_path / "photos", "zip", small_folder)
    for load in (demo.demo_dataset, lambda: fewshift.load_dataset(archive)):
        first = load()
        flip(Path(first.paths[0]), -20)
        assert load().fingerprint == first.fingerprint


def test_two_processes_training_the_same_thing_agree():
    command = [sys.executable, "-m", "fewshift_app.launch", "evaluate", "demo", "--json"]
    command += ["--method", "mcd", "--set", "steps=20", "--episodes", "50"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in both)
    assert (first["hm"], first["run"]) == (second["hm"], second["run"])
