"""Whether the auto method and its answers can be trusted, on a data set's test classes.

python tests/benchmarks/trust.py DATA OTHER_DATA [NAME ...]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import Figure
from PIL import Image, ImageFilter, ImageOps
from run import show
from sklearn.metrics import roc_auc_score

import fewshift
from fewshift.data.images import read_image
from fewshift.episodes.episode import OtherPhotos, Teaching
from fewshift.episodes.plan import EpisodeSettings
from fewshift.episodes.sampler import sample_episodes
from fewshift.exporting.checking import compare_with_app
from fewshift.exporting.export import export_classifier
from fewshift.models.classify import classify_episode
from fewshift.models.model import load_model
from fewshift.models.planning import plan_for
from fewshift.models.spec import ModelSpec
from fewshift.training.train import ready_model

SHIFTS = {
    "plain": lambda image, _: image,
    "sketch": lambda image, _: ImageOps.autocontrast(
        image.convert("L").filter(ImageFilter.CONTOUR)
    ),
    "negative": lambda image, _: ImageOps.invert(image),
    "blurred": lambda image, _: image.filter(ImageFilter.GaussianBlur(4)),
    "turned": lambda image, generator: image.rotate(generator.integers(70, 290)),
    "noisy": lambda image, generator: Image.fromarray(
        generator.normal(np.asarray(image), 55).clip(0, 255).astype(np.uint8)
    ),
}


def _renamings(data):
    test = data.classes_in("test") or data.classes
    numbered = {name: f"c{number}" for number, name in enumerate(test, 1)}
    order = list(np.random.default_rng(0).permutation(test))
    shuffled = dict(zip(order, order[1:] + order[:1], strict=True))
    for title, names in (("real", {}), ("numbered", numbered), ("shuffled", shuffled)):
        yield (
            title,
            replace(data, classes=tuple(str(names.get(name, name)) for name in data.classes)),
        )


def _hm_rows(data, suffix):
    baseline = fewshift.evaluate(data, method="protonet", backbone="siglip2").score
    for title, renamed in _renamings(data):
        score = fewshift.evaluate(renamed, method="auto").score
        yield Figure(f"Auto HM, {title} names{suffix}", score, f">= {baseline:.1f}")


def accuracy(data, other):
    """Each target is ProtoNet's HM on the same features."""
    yield from _hm_rows(data, "")
    yield from _hm_rows(
        replace(data, split_ids=np.maximum(data.split_ids, 1)), ", no training classes"
    )


def strong_shifts(data, other):
    """Each attribute is a transformation, applied to its own few photos of every class."""
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for label in data.classes_in("test") or data.classes:
            for number, row in enumerate(generator.permutation(data.rows_of([label]))[:18]):
                name = list(SHIFTS)[number % len(SHIFTS)]
                path = Path(folder, label, name, f"{number}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                SHIFTS[name](read_image(data.paths[row]).resize((224, 224)), generator).save(path)
        yield from _hm_rows(fewshift.load_dataset(folder), ", strong shifts")


def backbones(data, other):
    data = replace(data, split_ids=np.maximum(data.split_ids, 1))
    for backbone in ("resnet18", "dinov2", "siglip2"):
        for shots in (1, 5):
            comparison = fewshift.compare(
                data, ["protonet", "auto"], backbone=backbone, shots=shots
            )
            scores = " to ".join(f"{evaluation.score:.1f}" for evaluation in comparison.evaluations)
            name = f"Auto minus ProtoNet, {backbone}, {shots}-shot"
            yield Figure(name, comparison.difference().value, ">= -1", scores)


def _episodes(data, shots, count=200):
    drawn = sample_episodes(plan_for([], data, EpisodeSettings(shots=shots, episodes=count)))
    return map(drawn.episode, range(count))


def _models(data):
    """As `predict` uses them: only a run has seen training classes."""
    for spec in (
        ModelSpec("auto"),
        ModelSpec("auto", settings={"names": False}),
        ModelSpec("protonet"),
    ):
        yield f"{spec.method}{' without names' * bool(spec.settings)}", load_model(spec)
    for method in ("mcd", "tffcn"):
        yield method, ready_model(data, ModelSpec(method), EpisodeSettings())


def calibration(data, other):
    for title, model in _models(data):
        for shots in (1, 3):
            rows = [row for e in _episodes(data, shots) for row in classify_episode(model, e).rows]
            confidence, right = np.array([(row.confidence, row.correct) for row in rows]).T
            bins = np.minimum(confidence * 15, 14).astype(int)
            error = np.abs(np.bincount(bins, confidence - right)).sum() / len(rows)
            yield Figure(f"Calibration error, {title}, {shots}-shot", error, "<= 0.05")


def unknown(data, other):
    generator = np.random.default_rng(0)
    test = data.classes_in("test")
    strangers = other.rows_of(other.classes_in("test"))
    for title, model in _models(data):
        groups = ([], [], [])
        for episode in _episodes(data, 3, count=100):
            left_out = generator.choice([name for name in test if name not in episode.supports], 10)
            extra = [data.photo(generator.choice(data.rows_of([name]))) for name in left_out]
            extra += map(other.photo, generator.choice(strangers, 10))
            rows = classify_episode(
                model, replace(episode, queries=(*episode.queries, *extra))
            ).rows
            for group, start in zip(groups, (0, 10, 20), strict=True):
                group += rows[start : start + 10]
        known, near, far = groups
        for name, group, target in (("known", known, "<= 3"), ("other set's", far, ">= 98")):
            share = 100 * np.mean([row.label is None for row in group])
            yield Figure(f"Unknown among {name} photos, {title}, %", share, target)
        truth = [1] * len(known) + [0] * len(near)
        for score in ("familiarity", "confidence"):
            area = roc_auc_score(truth, [getattr(row, score) for row in known + near])
            yield Figure(f"Left-out classes, AUROC of {score}, {title}", area, ">= 0.93")


def exports(data, other):
    rows = np.random.default_rng(0).permutation(data.rows_of(data.classes_in("test")))[:500]
    episode = next(_episodes(data, 3))
    for title, model in _models(data):
        if "without" not in title:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "model.onnx"
                export_classifier(model, Teaching(episode, OtherPhotos(), 0.5), path)
                expected = classify_episode(
                    model, replace(episode, queries=tuple(map(data.photo, rows)))
                )
                result = compare_with_app(path, expected)
            detail = f"largest difference {result.largest_difference:.3f}"
            yield Figure(
                f"Exported {title} agrees, %",
                100 * result.agreed / result.checked,
                ">= 99.5",
                detail,
            )


if __name__ == "__main__":
    BENCHMARKS = {
        f.__name__: f for f in (accuracy, strong_shifts, backbones, calibration, unknown, exports)
    }
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(BENCHMARKS):
        sys.exit(f"{__doc__}\nNames: {', '.join(BENCHMARKS)}")
    datasets = [fewshift.load_dataset(path) for path in sys.argv[1:3]]
    for chosen in sys.argv[3:] or BENCHMARKS:
        for figure in BENCHMARKS[chosen](*datasets):
            show(figure)
