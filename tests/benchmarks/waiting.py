"""How long a person waits: for a command, for the window, and for Cancel."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from unittest import mock

from driver import drive, settled
from figures import Figure

import fewshift
from fewshift.features.backbones import BACKBONES


def commands(data):
    def seconds(*arguments):
        started = time.perf_counter()
        command = [sys.executable, "-m", "fewshift_app.launch", *arguments]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    return [
        Figure(
            f"fewshift {name}, seconds",
            statistics.median(seconds(name, *rest) for _ in range(5)),
            target,
        )
        for name, rest, target in (
            ("--help", [], "<= 0.3"),
            ("list", [], "<= 0.3"),
            ("inspect", [data.source], ""),
            ("evaluate", [data.source], ""),
        )
    ]


def _predictions(window):
    yield "starting"
    while not window.workspace.scoring.is_current:
        yield


def _tour(window):
    from fewshift_app.prompts import PageId

    yield from _predictions(window)
    for title in window.pages.buttons:
        yield title
        window.pages.show(title)
        yield from settled(window)
    window.pages.show(PageId.TRAIN)
    for method in ("mcd", "tffcn"):
        yield f"training {method}"
        window.workspace.training.train_method(method)
        yield from settled(window)
        assert window.workspace.model.run.method == method, window.banner.notice
    window.pages.show(PageId.EPISODE)


def window(data):
    """A first launch that visits every page and trains two runs, and then a second launch."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FEWSHIFT_HOME=home):
        first, second = drive(_tour, opening=str(data.source)), drive(_predictions)
    stalls = {name: step["stall_ms"] for name, step in first.items() if name != "visible"}
    ready = sum(step["seconds"] for step in second.values())
    worst = ", ".join(f"{name} {stall:.0f}" for name, stall in stalls.items())
    return [
        Figure("Window visible, seconds", first["visible"]["seconds"], "<= 1"),
        Figure("Second launch to predictions, seconds", ready, "<= 3"),
        Figure("Longest stall, ms", max(stalls.values()), "<= 50", worst),
        Figure("Peak memory, GB", max(step["peak_gb"] for step in first.values()), "<= 3"),
    ]


def _practise(window, examples, inbox, out):
    from fewshift_app.prompts import PageId
    from fewshift_app.workspace.analyses.drafts import FULL, Drafts
    from fewshift_app.workspace.project.finding import Dropped

    workspace = window.workspace
    yield from _predictions(window)
    yield "examples"
    workspace.preferences.agree_to_download(BACKBONES["siglip2"].repository)
    window.pages.show(PageId.LABEL)
    for folder in (examples, inbox):
        window.pages.current.take(Dropped(paths=[folder]))
        yield from settled(window)
        yield "labelling" if folder == examples else "export"
    assert workspace.labelling.is_complete
    Drafts(workspace.jobs, workspace.model.loaded, workspace.projects.current).save(FULL, Path(out))
    yield from settled(window)
    assert Path(out).exists(), window.banner.notice


def own_photos(data):
    """Auto on SigLIP 2, from dropped examples to an exported model, with nothing cached."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FEWSHIFT_HOME=home):
        for name in data.classes[:3]:
            for number, row in enumerate(data.rows_of([name])[:15]):
                folder = Path(home, "examples", name) if number < 5 else Path(home, "inbox")
                folder.mkdir(parents=True, exist_ok=True)
                shutil.copy(data.paths[row], folder / f"{row}.jpg")
        steps = drive(_practise, *(f"{home}/{name}" for name in ("examples", "inbox", "x.onnx")))
    return [
        Figure(
            f"Longest stall, {name}, ms", step["stall_ms"], "<= 50", f"in {step['seconds']:.1f} s"
        )
        for name, step in steps.items()
        if name not in ("visible", "starting")
    ]


def cancelling(data):
    """The longest time for which a job never looks at its Cancel, with nothing cached."""
    from fewshift.explain.layout import tsne

    def layout(context):
        import numpy as np

        vectors = np.random.default_rng(0).standard_normal((10_000, 512), np.float32)
        tsne(vectors, context, lambda _: None)

    few = {name: [data.paths[row] for row in data.rows_of([name])[:5]] for name in data.classes[:3]}
    paper = {"recipe": "paper", "settings": {"pretrain_epochs": 1}}
    jobs = {
        "opening": lambda c: fewshift.load_dataset(data.source, c),
        "ResNet-18": lambda c: fewshift.embed(data.paths, context=c),
        "SigLIP 2": lambda c: fewshift.predict(few, data.paths, context=c),
        "t-SNE": layout,
        "export": lambda c: fewshift.export(
            few, Path(home, "x.onnx"), method="protonet", context=c
        ),
        "Paper recipe": lambda c: fewshift.train(data, context=c, **paper),
        **{
            name: lambda c, name=name: fewshift.evaluate(
                data, method=name, settings={"steps": 3}, context=c
            )
            for name in ("mcd", "tffcn", "tfh", "relationnet")
        },
    }
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FEWSHIFT_HOME=home):
        gaps = {name: _longest_gap(job) for name, job in jobs.items()}
    detail = ", ".join(f"{name} {gap:.2f}" for name, gap in gaps.items())
    return [Figure("Longest wait for Cancel, seconds", max(gaps.values()), "<= 1", detail)]


def _longest_gap(job, seconds=8):
    looks = [time.perf_counter()]

    class Timed(fewshift.JobContext):
        def check(self):
            looks.append(time.perf_counter())
            if looks[-1] - looks[0] > seconds:
                raise fewshift.Cancelled

    def work():
        with suppress(fewshift.Cancelled):
            job(Timed(serves_window=True))
        looks.append(time.perf_counter())

    worker = threading.Thread(target=work)  # As in the window.
    worker.start()
    worker.join()
    return max(later - earlier for earlier, later in pairwise(looks))
