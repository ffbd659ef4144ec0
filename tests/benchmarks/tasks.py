"""Each task through the commands, the API and the window, at a usual size and at ten times that.

    python tests/benchmarks/tasks.py DATA [SIZE ...]

DATA needs attributes, and classes of some hundred photos. The command runs first, on an
empty cache, and then everything is timed with what that stored.
"""

import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from driver import drive, settled

import fewshift

_ATTRIBUTES, _SHOTS = 8, 5
_PEERS = ("protonet", "tim", "ptmap")
_OWN = "--support examples --unlabelled inbox"
_TASKS = {
    "predict": (
        f"predict {_OWN} inbox",
        lambda: fewshift.predict("examples", "inbox", unlabelled="inbox"),
    ),
    "search": ("search striped inbox", lambda: fewshift.search("striped", "inbox")),
    "attributes": ("failures data --groups words", lambda: fewshift.find_attributes("data")),
    "check": (f"check {_OWN}", lambda: fewshift.check("examples", unlabelled="inbox")),
    "full": (
        f"export {_OWN} --out full.onnx",
        lambda: fewshift.export("examples", "full.onnx", unlabelled="inbox"),
    ),
    "small": (
        f"export {_OWN} --small --out small.onnx",
        lambda: fewshift.export("examples", "small.onnx", unlabelled="inbox", small=True),
    ),
    "compare": (
        f"compare data --seeds 3 --method {' --method '.join(_PEERS)}",
        lambda: fewshift.compare("data", _PEERS, seeds=3),
    ),
    "probe": ("probe data", lambda: fewshift.probe("data")),
}


def lay_out(data, count):
    """The same photos as a data set, and as examples with an unsorted folder."""
    commonest = np.argsort(-np.bincount(data.attribute_ids + 1)[1:])[:_ATTRIBUTES]
    rows = np.flatnonzero(np.isin(data.attribute_ids, commonest))
    largest = np.argsort(-np.bincount(data.class_ids[rows]))[: 20 + count // 250]
    rows = np.random.default_rng(0).permutation(rows[np.isin(data.class_ids[rows], largest)])
    assert len(rows) >= count, f"{data.name} has too few photos."
    for row in rows[:count]:
        photo = data.photo(row)
        examples = Path("examples", photo.label)
        is_example = data.class_ids[row] in largest[:10] and len([*examples.glob("*")]) < _SHOTS
        folders = (
            Path("data", photo.label, photo.attribute),
            examples if is_example else Path("inbox"),
        )
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(photo.path, folder / f"{row}.jpg")


def in_window(window):
    from fewshift.data.dataset import Photo
    from fewshift.features.backbones import BACKBONES
    from fewshift.models.spec import ModelSpec
    from fewshift_app.prompts import PageId
    from fewshift_app.workspace.analyses.drafts import FULL, SMALL, Drafts
    from fewshift_app.workspace.analyses.failures import Section
    from fewshift_app.workspace.analyses.searching import Search
    from fewshift_app.workspace.project.finding import Dropped

    workspace = window.workspace
    for backbone in BACKBONES.values():
        workspace.preferences.agree_to_download(backbone.repository)
    yield "opening"
    while not workspace.scoring.is_current:
        yield
    yield from settled(window)
    yield "compare"
    window.pages.show(PageId.COMPARE)
    workspace.comparing.choose([*map(ModelSpec, _PEERS)])
    workspace.comparing.change_design(seeds=3)
    workspace.comparing.start()
    yield from settled(window)
    assert workspace.comparing.outcome, window.banner.notice
    yield "training"
    workspace.training.train_method("mcd")
    yield from settled(window)
    yield "probe"
    while workspace.insight.decoupling() is None:
        yield
    yield "a new project"
    workspace.projects.new()
    window.pages.show(PageId.LABEL)
    yield from settled(window)
    yield "predict"
    for folder in ("examples", "inbox"):
        window.pages.current.take(Dropped(paths=[str(Path(folder).absolute())]))
        yield from settled(window)
    labelling = workspace.labelling
    assert labelling.is_complete
    yield "answer"
    labelling.answer(labelling.current(), labelling.classes[0])
    yield from settled(window)
    yield "search"
    workspace.searching.rank(Search("striped"), [*map(Photo, workspace.review.current.photos)])
    yield from settled(window)
    for name, sections in (("attributes", [Section.ATTRIBUTES]), ("check", [*Section][2:])):
        yield name
        for section in sections:
            workspace.failures.show(section)
            yield from settled(window)
    assert workspace.breaking.tried().breaks
    for name, kind in (("full", FULL), ("small", SMALL)):
        yield name
        drafts = Drafts(workspace.jobs, workspace.model.loaded, workspace.projects.current)
        drafts.save(kind, Path(f"window-{name}.onnx").absolute())
        yield from settled(window)
        assert Path(f"window-{name}.onnx").exists(), window.banner.notice


def measure():
    from timing import seconds

    def command(line):
        words = [sys.executable, "-m", "fewshift_app.launch", *line.split()]
        return seconds(lambda: subprocess.run(words, check=True, capture_output=True))

    print(f"{'seconds':<14}{'first':>8}{'again':>8}{'API':>8}")
    for name, (line, call) in _TASKS.items():
        print(
            f"{name:<14}{command(line):>8.1f}{command(line):>8.1f}{seconds(call):>8.1f}", flush=True
        )
    labeller = fewshift.Labeller("inbox", support="examples")
    labeller.answer(labeller.next(), labeller.classes[0])
    print(f"{'answer':<30}{seconds(labeller.next):>8.2f}")
    for name, step in drive(in_window, opening=str(Path("data").absolute())).items():
        print(f"window: {name:<14}{step['seconds']:>8.2f} s, stall {step['stall_ms']:.0f} ms")


def main(source, *sizes):
    from timing import empty_cache

    data = fewshift.load_dataset(Path(source).absolute())
    for count in map(int, sizes or (500, 5000)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), empty_cache():
            print(f"{count:,} photos", flush=True)
            lay_out(data, count)
            measure()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
