"""Exported models on specialist photos: each folder in FIELD is a data set.

python tests/benchmarks/shipping.py FIELD [NAME ...]
"""

import functools
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
from field import calibration_error, draw, model, over_sets, read_sets, right, unknown_share
from figures import Figure
from run import show

from fewshift.data.dataset import Photo
from fewshift.data.reader import Classifier, read_pixels
from fewshift.episodes.episode import Episode, OtherPhotos, Teaching
from fewshift.exporting.checking import compare_with_app
from fewshift.exporting.export import export_classifier
from fewshift.models.classify import classify_episode
from fewshift.results.predictions import Prediction

SEED = 0
"""The small model's constants were chosen on draws 100 to 102."""
UNSEEN, UNLABELLED = 15, 25
"""Photos of each class."""
FOLDER = tempfile.TemporaryDirectory()


def split(classes, shots=10, unlabelled=UNLABELLED):
    """What teaches, and an episode whose queries are photos that it never sees."""
    episode = draw(classes, shots, SEED)
    rest = [[photo for photo in episode.queries if photo.label == name] for name in classes]
    loose = [photo.path for photos in rest for photo in photos[UNSEEN : UNSEEN + unlabelled]]
    unseen = tuple(photo for photos in rest for photo in photos[:UNSEEN])
    teaching = Teaching(Episode(episode.supports), OtherPhotos(loose), 0.5)
    return teaching, replace(episode, queries=unseen)


def exported(teaching, small):
    path = Path(FOLDER.name, "small.onnx" if small else "full.onnx")
    return path, export_classifier(model(), teaching, path, small=small)


def file_rows(path, labels, photos):
    classifier = Classifier(path)
    answers = [classifier.classify(photo.path) for photo in photos]
    return [
        Prediction(photo, label, confidence, labels[chances.argmax()], None, None, False)
        for photo, (label, confidence, chances) in zip(photos, answers, strict=True)
    ]


def small(sets, shots=10, unlabelled=UNLABELLED):
    values = {}
    for name, classes in sets.items():
        teaching, episode = split(classes, shots, unlabelled)
        path, facts = exported(teaching, small=True)
        others = [fs[0] for key in sets if key != name for fs in sets[key].values()]
        rows = file_rows(path, facts.labels, episode.queries)
        strangers = file_rows(path, facts.labels, [*map(Photo, others[::2])])
        app = right(classify_episode(model(), episode, others=teaching.others).rows)
        for key, value in {
            ("App, % right", "", 1): app,
            ("Small, % right", "", 1): right(rows),
            ("Points lost", "<= 3", 1): app - right(rows),
            ("Its report's held-out figure", "", 1): facts.measured.value,
            ("Calibration error", "<= 0.1", 3): calibration_error(rows),
            ("Unknown among known photos, %", "<= 5", 1): unknown_share(rows),
            ("Unknown among other sets, %", ">= 95", 1): unknown_share(strangers),
            ("MB", "<= 30", 1): facts.megabytes,
        }.items():
            values.setdefault(key, {})[name] = [value]
    for (title, target, digits), by_set in values.items():
        yield over_sets(title, by_set, target, digits)


def small_without_unlabelled(sets):
    return small(sets, unlabelled=0)


def full(sets):
    for name in ("tomato", "satellite"):
        teaching, episode = split(sets[name])
        path, facts = exported(teaching, small=False)
        result = compare_with_app(path, classify_episode(model(), episode, others=teaching.others))
        detail = (
            f"{result.agreed} of {result.checked}, largest difference "
            f"{result.largest_difference:.3f}, {facts.megabytes:.0f} MB"
        )
        yield Figure(f"Agrees, {name}, %", 100 * result.agreed / result.checked, ">= 99.5", detail)


def speed(sets):
    """Making starts from the app's cached features, as it does in a project."""
    teaching, episode = split(sets["tomato"])
    everything = [path for paths in sets["tomato"].values() for path in paths]
    teaching = replace(teaching, others=OtherPhotos(everything))
    paths = [exported(teaching, small=False)[0]]
    started, busy = time.perf_counter(), time.process_time()
    paths.append(exported(teaching, small=True)[0])
    detail = f"{len(everything)} photos, {time.process_time() - busy:.0f} s of CPU"
    yield Figure("Making the small model, seconds", time.perf_counter() - started, "<= 300", detail)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options) for path in paths]

    def seconds(image, session):
        started = time.process_time()
        session.run(None, {"image": image})
        return time.process_time() - started

    images = (read_pixels(photo.path) for photo in episode.queries[:15])
    slow, fast = np.median([[*map(functools.partial(seconds, i), sessions)] for i in images], 0)
    detail = f"{1000 * slow:.0f} and {1000 * fast:.0f} ms of CPU on one thread"
    yield Figure("Small against full, times as fast", slow / fast, ">= 5", detail)


if __name__ == "__main__":
    BENCHMARKS = {f.__name__: f for f in (small, small_without_unlabelled, full, speed)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(BENCHMARKS):
        sys.exit(f"{__doc__}\nNames: {', '.join(BENCHMARKS)}")
    for chosen in sys.argv[2:] or BENCHMARKS:
        for figure in BENCHMARKS[chosen](read_sets(sys.argv[1])):
            show(figure)
