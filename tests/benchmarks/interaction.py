"""How quickly the real window answers an edit, and how smoothly a large map moves."""

import gc
import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import Figure

from fewshift.data.dataset import NONE
from fewshift.data.images import read_image
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.models.classify import classify_episode
from fewshift.models.spec import ModelSpec
from fewshift.training.train import ready_model

_WAYS, _SHOTS, _QUERIES = 10, 5, 500
_EDITS, _FRAMES, _POINTS = 9, 60, 50_000
_SECONDS_BETWEEN_EDITS = 0.7
_SHORT_TRAINING = {"steps": 2}
"""Scoring takes as long whatever the weights are."""


@contextmanager
def _window(data):
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtWidgets import QApplication

    from fewshift_app.startup import SWITCH_SECONDS
    from fewshift_app.window import MainWindow

    application = QApplication.instance() or QApplication(["Fewshift"])
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.disable()
    window = MainWindow()
    try:
        window.resize(1440, 900)
        window.show()
        window.workspace.start(str(data.source))
        _settle(window)
        yield window
    finally:
        window.hide()
        window.workspace.close()
        application.processEvents()
        sys.setswitchinterval(usual)
        gc.enable()


def _wait(condition):
    from PySide6.QtCore import QCoreApplication, QEventLoop, QTimer

    tick = QTimer(interval=20)
    tick.start()
    while not condition():
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def _pause(seconds):
    end = time.monotonic() + seconds
    _wait(lambda: time.monotonic() > end)


def _settle(window):
    workspace = window.workspace
    for _ in range(3):
        _wait(lambda: not workspace.jobs.active and not workspace.thumbnails.is_busy)
        _pause(0.02)


def _large_episode(data):
    """The classes with the most photos, and some spare photos of the first."""
    counts = data.class_counts()
    names = sorted(counts, key=lambda name: -counts[name])[:_WAYS]
    photos = {name: [*map(data.photo, data.rows_of([name]))] for name in names}
    spare = [photos[names[0]].pop() for _ in range(_EDITS)]
    rest = [photo for held in photos.values() for photo in held[_SHOTS:]]
    queries = [rest[i] for i in np.random.default_rng(0).permutation(len(rest))[:_QUERIES]]
    if len(names) < _WAYS or len(queries) < _QUERIES:
        raise SystemExit(f"{data.name} lacks {_WAYS} classes with {_QUERIES} photos to spare.")
    return Episode({n: tuple(held[:_SHOTS]) for n, held in photos.items()}, tuple(queries)), spare


def _time_edits(window, photos):
    """Median wall and CPU milliseconds from adding a support until its predictions are painted."""
    from PySide6.QtCore import QCoreApplication

    workspace, times = window.workspace, []
    for photo in photos:
        started = time.perf_counter(), time.process_time()
        workspace.episode.move([photo], photo.label)
        _wait(lambda: workspace.scoring.is_current or workspace.scoring.problem)
        if workspace.scoring.problem:
            raise RuntimeError(workspace.scoring.problem.text)
        for _ in range(2):  # The page refreshes, and then it is painted.
            QCoreApplication.processEvents()
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
        workspace.episode.history.undo()
        # As with a person at work, the next edit comes whether or not the advice is ready.
        _pause(_SECONDS_BETWEEN_EDITS)
        _wait(lambda: workspace.scoring.is_current)
    return [1000 * statistics.median(column) for column in zip(*times, strict=True)]


def _unseen(photo, folder):
    """A copy whose content no cache knows."""
    image = read_image(photo.path)
    image.paste(tuple(os.urandom(3)), (0, 0, 16, 16))
    path = Path(folder) / f"{os.urandom(8).hex()}.jpg"
    image.save(path, comment=path.stem)
    return replace(photo, path=str(path))


def edits(data, methods=("protonet", "mcd", "tffcn")):
    episode, spare = _large_episode(data)
    figures = []
    with _window(data) as window, tempfile.TemporaryDirectory() as folder:
        workspace = window.workspace
        for method in methods:
            spec = ModelSpec(method, settings={} if method == "protonet" else _SHORT_TRAINING)
            model = ready_model(data, spec, EpisodeSettings())
            workspace.model.use_run(model.run) if model.run else workspace.model.use(spec)
            classify_episode(model, replace(episode, queries=tuple(spare)))  # Caches features.
            workspace.episode.show("", episode)
            _settle(window)
            for name, photos, target in (
                ("Edit", spare, "<= 100"),
                ("New photo", [_unseen(photo, folder) for photo in spare], "<= 300"),
            ):
                wall, cpu = _time_edits(window, photos)
                title = f"{name} to screen, {model.method.title}, ms"
                figures.append(Figure(title, wall, target, f"{cpu:.0f} ms of CPU"))
    return figures


def _large_map(data):
    """Random clusters stand in for a layout, which has no bearing on how fast it is drawn."""
    from fewshift.explain.maps import Map

    generator = np.random.default_rng(0)
    rows = generator.integers(len(data), size=_POINTS)
    xy = generator.uniform(-40, 40, (len(data.classes), 2))[data.class_ids[rows]]
    xy = (xy + generator.normal(0, 4, xy.shape)).astype(np.float32)
    errors = np.full(_POINTS, np.nan, np.float32)
    kinds, takers = np.full(_POINTS, "photo"), np.full(_POINTS, NONE)
    return Map(tuple(map(data.photo, rows)), kinds, errors, takers, xy, xy)


def _drag(window, view):
    """Wall and CPU frames per second round a circle, with the release and what it selects."""
    from PySide6.QtCore import QCoreApplication, QPoint, Qt
    from PySide6.QtTest import QTest

    angles = np.linspace(0, 2 * np.pi, _FRAMES)
    path = [
        view.rect().center() + QPoint(int(200 * np.cos(a)), int(200 * np.sin(a))) for a in angles
    ]
    started = time.perf_counter(), time.process_time()
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=path[0])
    for point in path:
        QTest.mouseMove(view, point)
        QCoreApplication.processEvents()
        view.repaint()
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=path[-1])
    QCoreApplication.processEvents()
    seconds = time.perf_counter() - started[0], time.process_time() - started[1]
    _settle(window)
    return [_FRAMES / spent for spent in seconds]


def large_map(data):
    import pyqtgraph as pg

    from fewshift_app.prompts import PageId

    figures = []
    with _window(data) as window, _every_mouse_move(pg):
        window.pages.show(PageId.MAP)
        _settle(window)
        page = window.pages.current
        window.workspace.maps.current = _large_map(data)
        for tool in ("pan", "lasso"):
            page.tool.set_value(tool)
            page.refresh()
            _settle(window)
            wall, cpu = _drag(window, page.scatter.plot.viewport())
            title = f"Map of {_POINTS:,} points, {tool}, frames a second"
            figures.append(Figure(title, wall, ">= 30", f"{cpu:.0f} by CPU time"))
        if not page.grid.photos:
            raise RuntimeError("The lasso caught nothing.")
    return figures


@contextmanager
def _every_mouse_move(pg):
    """pyqtgraph skips moves that come too quickly, which would flatter the frame rate."""
    usual = pg.getConfigOption("mouseRateLimit")
    pg.setConfigOption("mouseRateLimit", 0)
    yield
    pg.setConfigOption("mouseRateLimit", usual)
