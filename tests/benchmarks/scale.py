"""The window at a tenth of MIT-States' size to ten times it, on tiny photos and made-up features.

It needs 4 GB of disk. Set FEWSHIFT_SCALE to a folder to keep the photos between runs.
"""

import io
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from driver import drive, settled
from figures import Figure
from PIL import Image

import fewshift

_CLASSES, _ATTRIBUTES, _ATTRIBUTES_PER_CLASS = 245, 115, 8
_SIZES = (5_300, 53_000, 530_000)


def scale(data, sizes=_SIZES):
    figures, runs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for count in sizes:
            root = Path(os.environ.get("FEWSHIFT_SCALE", scratch), str(count))
            with mock.patch.dict(os.environ, FEWSHIFT_HOME=str(root / "home")):
                if not root.exists():
                    _make(root / "photos", count)
                started = time.perf_counter()
                fewshift.load_dataset(root / "photos")
                reopening = time.perf_counter() - started
                runs.append(drive(_explore, opening=str(root / "photos")))
            peak = max(step["peak_gb"] for step in runs[-1].values())
            limit = max(1, 3 * count // 53_000)
            figures += [
                Figure(f"Reopening {count:,} photos, seconds", reopening, f"<= {limit}"),
                Figure("  peak memory of the window, GB", peak, "<= 4"),
                *(
                    Figure(
                        f"  {name}, seconds",
                        step["seconds"],
                        "",
                        f"stall {step['stall_ms']:.0f} ms, {step['peak_gb']:.1f} GB",
                    )
                    for name, step in runs[-1].items()
                    if name != "visible"
                ),
            ]
    return figures


def _make(root, count):
    from fewshift.features.store import Batch
    from fewshift.models.model import load_model
    from fewshift.models.spec import ModelSpec

    generator, pairs = np.random.default_rng(0), _CLASSES * _ATTRIBUTES_PER_CLASS
    for label in range(_CLASSES):
        chosen = generator.choice(_ATTRIBUTES, _ATTRIBUTES_PER_CLASS, replace=False)
        for place, attribute in enumerate(chosen):
            folder, photo = root / f"object {label}" / f"state {attribute}", io.BytesIO()
            folder.mkdir(parents=True)
            Image.new("RGB", (32, 32), (label, 2 * attribute, 128)).save(photo, "JPEG")
            for number in range(label * _ATTRIBUTES_PER_CLASS + place, count, pairs):
                (folder / f"{number}.jpg").write_bytes(photo.getvalue() + b"%d" % number)
    data = fewshift.load_dataset(root)
    objects, states = (
        generator.standard_normal((n, 512), np.float32) for n in (_CLASSES, _ATTRIBUTES)
    )
    model = load_model(ModelSpec())
    for rows in np.array_split(data.digests.argsort(), 1 + count // 10_000):
        noise = 3 * generator.standard_normal((len(rows), 512), np.float32)
        vectors = objects[data.class_ids[rows]] / 2 + states[data.attribute_ids[rows]] + noise + 3
        model.extractor.store.write(Batch(data.digests[rows].tolist(), vectors[:, None, None]))


def _explore(window):
    from fewshift.episodes.episode import Episode
    from fewshift.labelling.review import with_photos
    from fewshift_app.prompts import PageId

    workspace = window.workspace
    yield "opening"
    yield from settled(window)
    yield "scrolling"
    window.pages.show(PageId.DATA)
    yield
    bar = window.pages.current.grid.verticalScrollBar()
    for share in np.linspace(0, 1, 30):
        bar.setValue(int(share * bar.maximum()))
        yield from settled(window)
    yield "sampling ten episodes"
    window.pages.show(PageId.EPISODE)
    for _ in range(10):
        workspace.sampling.step(1)
        yield
        while workspace.sampling.is_drawing or not workspace.scoring.is_current:
            yield
    yield from settled(window)
    yield "scoring 2,000 episodes"
    workspace.evaluator.start()
    yield from settled(window)
    yield "the heatmap"
    window.pages.show(PageId.FAILURES)
    yield from settled(window)
    assert workspace.failures.analysis()
    yield "labelling every photo"
    folder, paths = workspace.data.source.path, workspace.data.dataset.paths
    episode = Episode(workspace.episode.current.supports)
    workspace.data.close()
    workspace.model.use_method("protonet")
    workspace.episode.take_back(episode)
    window.pages.show(PageId.LABEL)
    yield from settled(window)
    workspace.review.edit("adding photos", with_photos(workspace.review.current, [folder], paths))
    yield from settled(window)
    assert len(workspace.labelling.guesses) == len(paths)
    yield "accepting ten labels"
    for _ in range(10):
        path = workspace.labelling.current()
        workspace.labelling.answer(path, workspace.labelling.guesses[path].nearest)
        while window.pages.current.question.path == path:
            yield
    yield "learning from them"
    yield from settled(window)
    labelling = workspace.labelling
    for name in ("a correction, on screen", "another during the refit, on screen"):
        yield name
        path = labelling.current()
        others = workspace.episode.current.supports.keys() - {labelling.guesses[path].label}
        labelling.answer(path, min(others))
        before = labelling.newest(labelling.current())
        while labelling.newest(labelling.current()) is before:
            yield
    yield "both corrections, everywhere"
    yield from settled(window)
    yield "saving"
    workspace.projects.new()
