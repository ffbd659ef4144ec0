"""Kill Fewshift at seeded random moments, resume, and compare with an undisturbed job.

    python tests/stress/kills.py --kills 200

Half of the kills come at a random time, and half just before a random change to the disk, since
the moments that matter most are too short for a clock to hit. Needs fork, so only on Linux.
"""

import argparse
import io
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest import mock

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")  # Pools do not survive a fork.
sys.path.insert(0, str(Path(__file__).parents[1]))

import pytest

import fewshift
from fewshift.data.demo import COLOUR_NAMES, GLYPHS
from fewshift.episodes.episode import Episode
from fewshift.features import backbones
from fewshift.jobs import JobContext, Progress
from fewshift.labelling.review import answer_photos, with_photos
from fewshift.models import runs
from fewshift.projects.project import PROJECT_FILE, Desk, Project, save_project
from fewshift.training import loop
from fewshift_app.launch import main as command
from helpers import draw_folder, use_stand_ins

SHARES = {"extract": 9, "quick": 8, "paper": 6, "run": 5, "project": 6, "export": 5, "onnx": 1}
SHARES |= {"answers": 4, "check": 3, "seeds": 3, "small": 1, "int8": 1}
DISK_EVENTS = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "sqlite3.connect"}
RESUMABLE = ("Extracting", "Training", "Pretraining", "Saving")
MOST_REDONE = 3
"""Batches or steps: the one that was cut short, and those since the last save."""
PAPER = {"image_size": 32, "pretrain_epochs": 1, "batch_size": 32, "train_queries": 2}
PAPER |= {"episode_epochs": 1, "episodes_per_epoch": 4}
SAVES = 12


class Jobs:
    """Each job writes into ``out``, and carries on from whatever is there."""

    def __init__(self, root):
        for split, count in (("train", 4), ("val", 2), ("test", 2)):
            glyphs = dict([*GLYPHS[split].items()][:count])
            draw_folder(root / "data" / split, glyphs, COLOUR_NAMES[:2], 10)
        self.data = root / "data"
        self.archive = shutil.make_archive(root / "data", "zip", self.data)

    def extract(self, out, context):
        paths = fewshift.load_dataset(self.archive, context).paths
        return fewshift.embed(paths, context=context).features.tobytes()

    def quick(self, out, context):
        if not (out / "run").exists():
            fewshift.train(self.data, out=out / "run", settings={"steps": 8}, context=context)

    def paper(self, out, context):
        if not (out / "run").exists():
            options = {"recipe": "paper", "backbone": "conv4", "settings": PAPER}
            fewshift.train(self.data, out=out / "run", context=context, **options)

    def run(self, out, context):
        imported = runs.import_run(Path(__file__).parents[1] / "fixtures" / "run-format-1")
        renamed = runs.rename_run(imported, "Renamed")
        if not (out / "run").exists():
            runs.copy_run(renamed, out / "run")
        return [run.name for run in runs.list_runs()]

    def project(self, out, context):
        dataset = fewshift.load_dataset(self.data)
        file = out / PROJECT_FILE
        saved = len(fewshift.open_project(file).desk.episode.queries) if file.exists() else 0
        for count in range(saved + 1, SAVES + 1):
            episode = Episode({}, tuple(map(dataset.photo, range(count))))
            save_project(Project("Kills", Desk(episode)), file)
            context.progress("Saving")
        if not (out / "copy").exists():
            fewshift.pack_project(fewshift.open_project(file), out / "copy")

    def export(self, out, context):
        for name in ("table.csv", "table.tex", "heatmap.png"):
            if not (out / name).exists():
                assert not command(
                    ["failures", str(self.data), "--episodes", "20", "--save", str(out / name)]
                )
        assert not command(["embed", str(self.data / "test"), "--out", str(out / "rows.npy")])

    def onnx(self, out, context):
        fewshift.export(self.data / "test", out / "model.onnx", method="protonet")

    def answers(self, out, context):
        """A project that is saved after each answer, and then gives its labels."""
        file, paths = out / PROJECT_FILE, fewshift.load_dataset(self.data / "test").paths
        project = fewshift.open_project(file) if file.exists() else Project("Kills")
        review, episode = with_photos(project.review, (), paths), project.desk.episode
        for path in paths[:: len(paths) // SAVES][len(review.answers) : SAVES]:
            review, episode = answer_photos(review, episode, [path], Path(path).parts[-3])
            save_project(Project("Kills", Desk(episode), review=review), file)
            context.progress("Saving")
        fewshift.write_labels(fewshift.label_project(fewshift.open_project(file)), out / "all.csv")

    def check(self, out, context):
        given = ["--support", str(self.data / "val"), "--unlabelled", str(self.data / "test")]
        assert not command(["check", *given, "--save", str(out / "check.html")])

    def seeds(self, out, context):
        given = ["--method", "tim", "--method", "mcd,steps=4", "--seeds", "2", "--episodes", "20"]
        assert not command(["compare", str(self.data), *given, "--save", str(out / "table.tex")])

    def small(self, out, context):
        """Its report holds a time, so only the model is compared."""
        fewshift.export(self.data / "test", out / ".small" / "model.onnx", small=True)
        return hash((out / ".small" / "model.onnx").read_bytes())

    def int8(self, out, context):
        with mock.patch.object(backbones.Backbone, "has_int8", True):
            return fewshift.embed(self.data, precision="int8", context=context).features.tobytes()


def visible(out):
    """Each file that a user would see, without the parts that differ between any two runs."""
    found = {}
    for path in out.rglob("*"):
        parts = path.relative_to(out).parts
        if path.is_file() and not any(part.startswith(".") for part in parts):
            found[parts] = path.read_bytes()
            if path.name == runs.RECORD_FILE:
                found[parts] = replace(fewshift.open_run(path), created="", seconds=0)
    return found


def in_child(job, place, *, kill_at_event=None, kill_after=None):
    """Return whether it was killed, its result, its disk events and its units of work."""
    log = place / "log"
    log.write_bytes(b"")
    if not (child := os.fork()):
        try:
            record, events = os.open(log, os.O_WRONLY), itertools.count()
            sys.stdout = sys.stderr = io.TextIOWrapper(io.BytesIO())

            def audit(event, arguments):
                if event in DISK_EVENTS or (event == "open" and arguments[2] & os.O_ACCMODE):
                    if event == "os.mkdir" and os.access(arguments[0], os.F_OK):
                        return
                    os.write(record, b"e")
                    if next(events) == kill_at_event:
                        os.kill(os.getpid(), signal.SIGKILL)

            def hear(event):
                if isinstance(event, Progress) and event.stage.startswith(RESUMABLE):
                    os.write(record, b"u")

            sys.addaudithook(audit)
            result = repr(job(place / "out", JobContext(hear)))
            os.write(record, f"\n{result}".encode())
            os._exit(0)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), f"{job.__name__} failed"
    marks, _, result = log.read_bytes().partition(b"\n")
    return bool(status), result, marks.count(b"e"), marks.count(b"u")


def emptied(place):
    shutil.rmtree(place, ignore_errors=True)
    (place / "out").mkdir(parents=True)
    os.environ["FEWSHIFT_HOME"] = str(place / "home")
    return place


def trials(job, root, rng):
    """Each step of this generator is one kill, resumed and checked."""
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(io.StringIO()):
        job(emptied(root / "warm-up") / "out", JobContext())
    place, started = emptied(root / "trial"), time.monotonic()
    _, result, events, units = in_child(job, place)
    seconds, files = time.monotonic() - started, visible(place / "out")
    while True:
        moment = rng.choice(
            [{"kill_at_event": rng.randrange(events)}, {"kill_after": rng.uniform(0, seconds)}]
        )
        killed, _, _, before = in_child(job, emptied(place), **moment)
        if not killed:
            continue
        where = f"{job.__name__}, {moment}"
        left = visible(place / "out")
        if (PROJECT_FILE,) in left:
            project = fewshift.open_project(place / "out")
            assert len(project.desk.episode.queries or project.review.answers) >= before, where
            del left[PROJECT_FILE,]
        tops = {parts[0] for parts in left}
        assert left == {p: f for p, f in files.items() if p[0] in tops}, f"Half-written: {where}"
        _, resumed, _, after = in_child(job, place)
        assert (resumed, visible(place / "out")) == (result, files), f"Another result: {where}"
        assert before + after <= units + MOST_REDONE, f"Finished work was lost: {where}"
        in_child(lambda *_: fewshift.clear_cache(), place)
        assert not list(place.rglob("*.partial*")), f"Leftovers: {where}"
        yield


def main():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # CUDA does not survive a fork.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", nargs="+", choices=SHARES, default=list(SHARES))
    arguments = parser.parse_args()
    use_stand_ins(pytest.MonkeyPatch())
    loop._SECONDS_BETWEEN_CHECKPOINTS = loop._WORK_PER_CHECKPOINT = 0
    rng, counts, started = random.Random(arguments.seed), Counter(), time.monotonic()
    rounds = [name for turn in range(9) for name in arguments.jobs if turn < SHARES[name]]
    wanted = Counter(itertools.islice(itertools.cycle(rounds), arguments.kills))
    with tempfile.TemporaryDirectory() as folder:
        jobs = Jobs(Path(folder))
        for name, count in wanted.items():
            for _ in itertools.islice(trials(getattr(jobs, name), Path(folder), rng), count):
                counts[name] += 1
            print(f"{name}: {counts[name]} kills, {time.monotonic() - started:.0f} s", flush=True)
    print(f"{counts.total()} kills lost nothing.")


if __name__ == "__main__":
    main()
