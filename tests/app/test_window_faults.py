"""The window under odd drops, faults and random use."""

import base64
import errno
import os
import shutil
import threading
from pathlib import Path

import pytest
from PIL import Image
from PySide6.QtCore import QMimeData

import fewshift
from fewshift.projects.project import open_project
from fewshift.storage.atomic import staged
from fewshift.storage.home import cache_folder
from fewshift_app.views.drops import is_droppable, read_drop
from fewshift_app.workers.queue import Job, JobQueue
from stress.monkey import Monkey


def addresses(text):
    data = QMimeData()
    data.setData("text/uri-list", text.encode())
    return data


@pytest.mark.skipif(os.name == "nt", reason="These are POSIX paths.")
@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("file:///a/caf%C3%A9%20%231.jpg\r\n", ["/a/café #1.jpg"]),
        ("file:///a/cafe%CC%81.jpg", ["/a/cafe\u0301.jpg"]),
        ("file:/a/café 100%25.jpg\n", ["/a/café 100%.jpg"]),
        ("file://localhost/a/b%20c/\r\nfile:///a/d/\r\n", ["/a/b c/", "/a/d/"]),
    ],
)
def test_file_addresses_are_read_as_each_platform_writes_them(qapp, text, paths):
    assert read_drop(addresses(text)).paths == paths


def test_a_browsers_picture_is_taken_but_never_fetched(qapp, small_folder):
    content = base64.b64encode(next(small_folder.rglob("*.jpg")).read_bytes()).decode()
    assert read_drop(addresses(f"data:image/jpeg;base64,{content}")).image.width() == 64
    assert not is_droppable(addresses("https://example.invalid/cat.jpg"))


def test_the_cache_is_shown_cleared_and_limited(user):
    spare = cache_folder("features") / "spare.sqlite"
    spare.write_bytes(bytes(3 * 10**6))
    user.choose("Cache")
    assert user.dialog.limit.text() == "20 GB"
    before = user.dialog.sizes["Total"].text()
    user.press("Clear the cache", user.dialog)
    assert not spare.exists()
    assert user.dialog.sizes["Total"].text() != before
    user.dialog.limit.setValue(2.5)
    user.press("Save", user.dialog)
    assert fewshift.cache_usage().limit_gb == 2.5


def test_faults_leave_the_window_usable_and_the_project_saved(user):
    notices, workspace = [], user.workspace
    workspace.prompts.noticed.connect(notices.append)

    def fail_with(error):
        def work(_):
            raise error

        workspace.jobs.long.submit(Job("Failing", work, print))
        user.settle()

    fail_with(OSError(errno.ENOSPC, "No space"))
    assert "disk is full" in notices[-1].text
    fail_with(RuntimeError("MPS backend out of memory"))
    assert "not enough memory" in notices[-1].text
    workspace.projects.rename("Kept")
    user.window.report(KeyError("odd"))
    assert open_project(workspace.projects.file).name == "Kept"
    user.dialog.accept()
    workspace.scoring.rescore()
    user.settle()
    assert workspace.scoring.is_current


def test_an_edited_photo_is_shown_and_scored_afresh(launch, stand_in_hub, small_folder, tmp_path):
    user = launch(shutil.copytree(small_folder, tmp_path / "photos"))
    workspace = user.workspace
    path = workspace.episode.current.queries[0].path
    user.wait(lambda: workspace.thumbnails.get(path, 100) and not workspace.thumbnails.is_busy)
    before = workspace.scoring.predictions.probabilities[0].tolist()
    Image.new("RGB", (90, 30), "white").save(path)
    workspace.thumbnails.look_for_changes()
    user.wait(lambda: (image := workspace.thumbnails.get(path, 100)) and image.width() == 90)
    user.settle()
    assert workspace.scoring.predictions.probabilities[0].tolist() != before

    workspace.evaluator.start()
    user.settle()
    workspace.evaluator.problem.actions["Open it again"]()
    user.settle()
    assert (
        workspace.data.dataset.fingerprint
        == fewshift.load_dataset(Path(path).parents[2]).fingerprint
    )


def test_a_large_photo_is_never_decoded_on_the_windows_thread(user, tmp_path, monkeypatch):
    Image.new("RGB", (8000, 6000), "teal").save(tmp_path / "large.jpg")
    threads, open_image = set(), Image.open

    def spy(*arguments, **options):
        threads.add(threading.current_thread())
        return open_image(*arguments, **options)

    monkeypatch.setattr(Image, "open", spy)
    user.drop(user.page("Episode").queries.area, tmp_path / "large.jpg")
    user.wait(lambda: user.workspace.thumbnails.get(str(tmp_path / "large.jpg"), 100))
    assert user.workspace.scoring.predictions.rows[-1].photo.path.endswith("large.jpg")
    assert threading.main_thread() not in threads


def test_closing_awaits_every_kind_of_job_and_leaves_no_draft(user, tmp_path):
    queues, started = user.workspace.jobs.findChildren(JobQueue), []

    def work(context):
        with staged(tmp_path / "file") as draft:
            draft.write_text("half")
            started.append(draft)
            while not threading.Event().wait(0.01):
                context.check()

    for queue in queues:
        queue.submit(Job("Writing", work, print))
    user.wait(lambda: len(started) == len(queues))
    assert user.window.close()
    assert not list(tmp_path.iterdir())


def test_random_actions_raise_nothing(launch, stand_in_hub, shapes_folder, tmp_path, monkeypatch):
    kinds, _ = Monkey(shapes_folder, tmp_path, 0, monkeypatch.setattr).run(80)
    assert {"drop", "press", "page", "undo"} <= set(kinds)
