import io
import os
import time

import numpy as np
import pytest
import xxhash
from PIL import Image

from fewshift.data import index
from fewshift.data.dataset import Skipped
from fewshift.data.images import UnreadableImage, find_images, read_image
from fewshift.data.index import check_images
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage import file_index
from fewshift.storage.file_index import file_digest


@pytest.fixture
def opened(monkeypatch):
    """The files whose content was read. The clock runs ahead, so that no file is too new."""
    paths, open_file, now = [], index.open_file, time.time
    for module in (index, file_index):
        monkeypatch.setattr(module, "open_file", lambda path: paths.append(path) or open_file(path))
    monkeypatch.setattr(time, "time", lambda: now() + 10)
    return paths


def test_each_path_gets_its_digest_or_its_reason(plant):
    root = plant("a.png")
    (root / "empty.png").touch()
    results = check_images([str(root / name) for name in ("a.png", "empty.png", "gone.png")])
    assert results == [
        int.from_bytes(xxhash.xxh3_64_digest((root / "a.png").read_bytes()), signed=True),
        Skipped(str(root / "empty.png"), "the file is empty"),
        Skipped(str(root / "gone.png"), "the file is missing"),
    ]


def test_unchanged_files_are_read_once(plant, opened):
    root = plant("a.png", "weights.bin")
    first = check_images([str(root / "a.png")]), file_digest(root / "weights.bin")
    assert (check_images([str(root / "a.png")]), file_digest(root / "weights.bin")) == first
    assert len(opened) == 2


def test_a_replaced_file_is_never_stale_even_with_its_old_date(plant, opened):
    path = plant("a.png", "b.png") / "a.png"
    before, other = check_images([str(path), str(path.with_name("b.png"))])
    status = path.stat()
    path.with_name("b.png").replace(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert check_images([str(path)]) == [other] != [before]
    path.unlink()
    assert check_images([str(path)]) == [Skipped(str(path), "the file is missing")]


def test_rapid_rewrites_are_all_seen(tmp_path):
    digests = set()
    for number in range(10, 40):
        (tmp_path / "file").write_text(str(number))
        digests.add(file_digest(tmp_path / "file"))
    assert len(digests) == 30


def test_a_damaged_index_is_rebuilt(plant, opened, home):
    paths = [str(plant("a.png") / "a.png")]
    expected = check_images(paths)
    next(home.rglob("*.sqlite")).write_bytes(b"not a database" * 100)
    assert check_images(paths) == check_images(paths) == expected
    assert len(opened) == 2


def test_cancelling_keeps_what_was_checked(plant, opened):
    names = [f"{number}.png" for number in range(20)]
    paths = [str(plant(name) / name) for name in names]
    context = JobContext(lambda _: context.cancel())
    with pytest.raises(Cancelled):
        check_images(paths, context)
    opened.clear()
    check_images(paths[:1])
    assert opened == []


def test_the_digest_of_a_missing_file_is_refused(tmp_path):
    with pytest.raises(FewshiftError, match=r"vectors\.bin.*missing"):
        file_digest(tmp_path / "vectors.bin")


def large_jpeg(**options):
    noise, file = np.random.default_rng(0).integers(0, 256, (500, 600, 3), np.uint8), io.BytesIO()
    Image.fromarray(noise).save(file, "JPEG", quality=95, **options)
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_large_jpeg_passes_the_check_exactly_when_it_can_be_decoded(tmp_path, options):
    whole, generator = large_jpeg(**options), np.random.default_rng(1)
    variants = [whole, whole + b"trailer", whole[:-2], whole[: len(whole) // 2]]
    for start in [*generator.integers(3, 700, 30), *generator.integers(700, len(whole), 15)]:
        damage = generator.bytes(1 if start < 700 else 400)
        variants.append(whole[:start] + damage + whole[start + len(damage) :])
    outcomes = set()
    for number, content in enumerate(variants):
        path = tmp_path / f"{number}.jpg"
        path.write_bytes(content)
        try:
            is_readable = bool(read_image(path, 224))
        except UnreadableImage:
            is_readable = False
        assert isinstance(check_images([str(path)])[0], int) == is_readable, number
        outcomes.add(is_readable)
    assert outcomes == {True, False}


def test_worker_processes_give_the_digests_that_threads_do(small_folder, tmp_path, monkeypatch):
    paths = find_images([small_folder])
    by_threads = check_images(paths)
    monkeypatch.setenv("FEWSHIFT_HOME", str(tmp_path))
    monkeypatch.setattr(index, "is_worth_processes", lambda files: True)
    assert check_images(paths) == by_threads
