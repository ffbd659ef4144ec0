"""Auto on specialist photos: each folder in FIELD is a data set, scored with all its classes.

python tests/benchmarks/field.py FIELD [NAME ...]

The name "peers" prints the table of Auto beside other methods on SigLIP 2.
"""

import functools
import sys
from pathlib import Path

import numpy as np
from figures import Figure
from run import show

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.models.classify import classify_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec

SEEDS = range(3)
SHOTS = (1, 5, 16)


@functools.cache
def model(backbone=""):
    return load_model(ModelSpec("auto", backbone=backbone))


def read_sets(root):
    """By set and class, the sorted files."""
    return {
        folder.name: {
            label.name: sorted(map(str, label.iterdir())) for label in sorted(folder.iterdir())
        }
        for folder in sorted(Path(root).iterdir())
        if folder.is_dir()
    }


def draw(classes, shots, seed, queries_from=None):
    """``shots`` is one number, or one for each class. The other photos are the queries."""
    generator, supports, queries = np.random.default_rng(seed), {}, []
    for (label, files), count in zip(
        classes.items(), np.broadcast_to(shots, len(classes)), strict=True
    ):
        photos = [Photo(files[index], label) for index in generator.permutation(len(files))]
        supports[label] = tuple(photos[:count])
        queries += photos[queries_from or count :]
    return Episode(supports, tuple(queries))


def rows_of(episode, unlabelled=(), backbone=""):
    others = OtherPhotos([photo.path for photo in unlabelled])
    return classify_episode(model(backbone), episode, others=others).rows


def right(rows):
    return 100 * np.mean([row.nearest == row.photo.label for row in rows])


def calibration_error(rows):
    confidence = np.array([row.confidence for row in rows])
    is_right = np.array([row.nearest == row.photo.label for row in rows])
    bins = np.minimum(confidence * 15, 14).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(rows)


def unknown_share(rows):
    return 100 * np.mean([row.label is None for row in rows])


def over_sets(name, values, target, digits=1):
    """``values`` is by set, and then by seed."""
    means = {key: np.mean(each) for key, each in values.items()}
    detail = ", ".join(f"{key} {mean:.{digits}f}" for key, mean in means.items())
    return Figure(name, np.mean([*means.values()]), target, detail)


def accuracy(sets):
    for title, targets in (("supports alone", (60, 81, 88)), ("with unlabelled", (68, 87, 91))):
        for shots, target in zip(SHOTS, targets, strict=True):
            rows = {name: [] for name in sets}
            for name, seed in ((name, seed) for name in sets for seed in SEEDS):
                episode = draw(sets[name], shots, seed)
                rows[name].append(rows_of(episode, episode.queries if "with" in title else ()))
            for what, measure, goal, digits in (
                ("Accuracy", right, f">= {target}", 1),
                ("Calibration error", calibration_error, f"<= {0.1 if shots == 1 else 0.05}", 3),
            ):
                values = {name: [*map(measure, each)] for name, each in rows.items()}
                yield over_sets(f"{what}, {title}, {shots}-shot", values, goal, digits)


def peers(sets):
    """Prints a Markdown table, and returns the figures that an independent script has too."""
    rows = {
        "ProtoNet": (ModelSpec("protonet", backbone="siglip2"), (45.4, 65.4, 71.2)),
        "Logistic regression": (
            ModelSpec("protonet", backbone="siglip2", settings={"classifier": "logistic"}),
            (),
        ),
        "SimpleShot": (ModelSpec("simpleshot", backbone="siglip2"), ()),
        "Tip-Adapter": (ModelSpec("tipadapter"), ()),
        "GDA": (ModelSpec("gda"), (48.4, 73.9, 82.3)),
        "ProKeR": (ModelSpec("proker"), (54.1, 73.1, 81.3)),
        "Auto": (ModelSpec("auto"), ()),
        "Auto, with the queries as unlabelled photos": (ModelSpec("auto"), ()),
    }
    print(f"| Method | 1 shot | 5 | 16 | At 5 shots: {', '.join(sets)} |")
    print("| --- | ---: | ---: | ---: | --- |")
    figures = []
    for title, (spec, references) in rows.items():
        loaded, table = load_model(spec), np.empty((len(SHOTS), len(sets), len(SEEDS)))
        for shots, index, seed in np.ndindex(table.shape):
            episode = draw([*sets.values()][index], SHOTS[shots], seed)
            paths = [photo.path for photo in episode.queries if "unlabelled" in title]
            predictions = classify_episode(loaded, episode, others=OtherPhotos(paths))
            table[shots, index, seed] = right(predictions.rows)
        means, each = table.mean((1, 2)), ", ".join(f"{one:.0f}" for one in table[1].mean(1))
        print(f"| {title} | {' | '.join(f'{mean:.1f}' for mean in means)} | {each} |", flush=True)
        figures += (
            Figure(f"{title}, {shots}-shot, from {reference}", abs(mean - reference), "<= 1")
            for shots, mean, reference in zip(SHOTS, means, references, strict=False)
        )
    return figures


def _other_photos(sets, name):
    return [Photo(f) for key in sets if key != name for fs in sets[key].values() for f in fs]


def _awkward_folders(sets, name, episode, generator):
    queries = [*generator.permutation(np.array(episode.queries))]
    yield "20 photos", queries[:20]
    largest = generator.choice([*episode.supports])
    most = [photo for photo in queries if photo.label == largest]
    yield "80% of one class", most + [p for p in queries if p.label != largest][: len(most) // 4]
    strangers = generator.choice(_other_photos(sets, name), len(queries) // 2, replace=False)
    yield "a third strangers", [*queries, *strangers]
    shares = {label: 1 / rank for rank, label in enumerate(episode.supports, 1)}
    yield "classes as 1/rank", [p for p in queries if generator.random() < shares[p.label]]


def awkward_folders(sets):
    """The gain over the supports alone, on all other photos of the set."""
    for shots in SHOTS:
        gains = {}
        for name, seed in ((name, seed) for name in sets for seed in SEEDS):
            episode = draw(sets[name], shots, seed)
            alone = right(rows_of(episode))
            for title, folder in _awkward_folders(sets, name, episode, np.random.default_rng(seed)):
                gain = right(rows_of(episode, folder)) - alone
                gains.setdefault(title, {}).setdefault(name, []).append(gain)
        for title, values in gains.items():
            yield over_sets(f"Gain from {title}, {shots}-shot", values, ">= -1")


def unknown(sets):
    """A quarter of each set's classes is left out."""
    for backbone in ("siglip2", "dinov2", "resnet18"):
        shares = {}
        for name, seed in ((name, seed) for name in sets for seed in SEEDS):
            generator, classes = np.random.default_rng(seed), sets[name]
            left_out = generator.choice([*classes], round(len(classes) / 4), replace=False)
            episode = draw({k: v for k, v in classes.items() if k not in left_out}, 5, seed)
            for title, photos in (
                ("known photos", episode.queries),
                ("other sets", generator.choice(_other_photos(sets, name), 300, replace=False)),
                ("left-out classes", [Photo(f) for label in left_out for f in classes[label]]),
            ):
                rows = rows_of(Episode(episode.supports, tuple(photos)), backbone=backbone)
                shares.setdefault(title, {}).setdefault(name, []).append(unknown_share(rows))
        for (title, values), target in zip(shares.items(), ("<= 5", ">= 95", ">= 40"), strict=True):
            yield over_sets(f"Unknown among {title}, {backbone}, %", values, target)


def unequal(sets):
    """Each class in turn keeps 2 supports, while the others grow from 2 to 30."""
    losses = {name: [] for name in sets}
    for name, classes in sets.items():
        for place, label in enumerate(classes):
            recalls = []
            for others in (2, 30):
                shots = [2 if other == label else others for other in classes]
                episode = draw(classes, shots, place, queries_from=30)
                own = tuple(photo for photo in episode.queries if photo.label == label)
                recalls.append(right(rows_of(Episode(episode.supports, own))))
            losses[name].append(recalls[0] - recalls[1])
    yield over_sets("Recall lost by a class of 2", losses, "<= 10")


if __name__ == "__main__":
    BENCHMARKS = {f.__name__: f for f in (accuracy, peers, awkward_folders, unknown, unequal)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(BENCHMARKS):
        sys.exit(f"{__doc__}\nNames: {', '.join(BENCHMARKS)}")
    for chosen in sys.argv[2:] or BENCHMARKS:
        for figure in BENCHMARKS[chosen](read_sets(sys.argv[1])):
            show(figure)
