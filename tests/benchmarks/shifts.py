"""Whether shifts are found and named with no attribute labels, and cured.

python tests/benchmarks/shifts.py FIELD GROCERY VIEWS FASHION [NAME ...]
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import Figure
from PIL import Image, ImageFilter, ImageOps
from run import show
from sklearn.metrics import adjusted_mutual_info_score
from trust import SHIFTS

import fewshift
from fewshift.data.dataset import NONE, Photo
from fewshift.data.images import read_image
from fewshift.episodes.episode import Episode, OtherPhotos, Teaching
from fewshift.explain.attributes.by_words import sort_by_words
from fewshift.explain.attributes.looks import read_looks
from fewshift.explain.check import check_classifier, find_coverage
from fewshift.features.changes import CHANGES
from fewshift.jobs import QUIET
from fewshift.models.classify import classify_episode
from fewshift.models.encoded import encode_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec

SHOTS, FOLDER, DRAWS = 5, 240, 3
PLANTED = {
    "dark": lambda image: image.point(lambda level: level // 2),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(0.015 * max(image.size))),
    "reddish": lambda image: image.convert("RGB", (1.3, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0)),
    "framed": lambda image: ImageOps.expand(image, max(image.size) // 12, "white").resize(
        image.size
    ),
}
OTHER_SHIFTS = {
    "plain": SHIFTS["plain"],
    "turned": SHIFTS["turned"],
    "noisy": SHIFTS["noisy"],
    "grey": lambda image, _: image.convert("L"),
    "pixelated": lambda image, _: image.resize((24, 24)).resize(image.size, Image.NEAREST),
}


class Sets:
    def __init__(self, folder, field, *others):
        self.folder, self.model = folder, load_model(ModelSpec("auto"))
        self.field = [fewshift.load_dataset(path) for path in sorted(Path(field).iterdir())]
        self.grocery, self.views, self.fashion = map(fewshift.load_dataset, others)

    def planted(self, name, data, row):
        path = self.folder / f"{data.name}-{name}-{row}.png"
        if not path.exists():
            PLANTED[name](read_image(data.paths[row])).save(path)
        return str(path)

    def coverage(self, supports, unlabelled):
        episode = Episode(
            {name: tuple(Photo(p, name) for p in paths) for name, paths in supports.items()}
        )
        return find_coverage(self.model, Teaching(episode, OtherPhotos(unlabelled), 0.5), QUIET)


def _draw(data, seed, kept_back=()):
    """Supports by class, and the other rows in a random order."""
    rows = np.random.default_rng(seed).permutation(np.setdiff1d(np.arange(len(data)), kept_back))
    chosen = {name: rows[data.class_ids[rows] == i][:SHOTS] for i, name in enumerate(data.classes)}
    return chosen, rows[~np.isin(rows, np.concatenate([*chosen.values()]))]


def _paths(data, rows):
    return [data.paths[row] for row in rows]


def _mixed(sets, shifts):
    generator, folder = np.random.default_rng(1), sets.folder / "-".join(shifts)
    for label in sets.grocery.classes_in("test"):
        rows = generator.permutation(sets.grocery.rows_of([label]))[: 8 * len(shifts)]
        for row, (name, shift) in zip(rows, [*shifts.items()] * 8, strict=False):
            (folder / label / name).mkdir(parents=True, exist_ok=True)
            image = read_image(sets.grocery.paths[row]).resize((224, 224))
            shift(image, generator).save(folder / label / name / f"{row}.png")
    return fewshift.load_dataset(folder)


def groups(sets):
    for title, data, target in (
        ("views", sets.views, ">= 0.5"),
        ("sketches, negatives and blur", _mixed(sets, dict([*SHIFTS.items()][:4])), ">= 0.7"),
        ("turned, noisy, grey and pixelated", _mixed(sets, OTHER_SHIFTS), ""),
        ("fashion", sets.fashion, ""),
    ):
        hidden = replace(data, attributes=(), attribute_ids=np.full(len(data), NONE))
        found = fewshift.find_attributes(hidden)[0]
        truths = (np.bincount(data.attribute_ids[found.rows(v)]).argmax() for v in found.values)
        pairs = zip(found.values, truths, strict=True)
        names = "; ".join(f"{value} = {data.attributes[truth]}" for value, truth in pairs)
        score = adjusted_mutual_info_score(data.attribute_ids, found.groups)
        yield Figure(f"Groups, AMI on {title}", score, target, names)


def gaps(sets):
    """A third of the folder is changed. The draws share those photos, to spare extraction."""
    hits, claims = {}, []
    for data in sets.field:
        for number, name in enumerate(("dark", "blurred", "reddish")):
            rows = np.random.default_rng(10 + number).permutation(len(data))[: FOLDER // 3]
            planted = [sets.planted(name, data, row) for row in rows]
            for seed in range(DRAWS):
                chosen, rest = _draw(data, 200 + seed, rows)
                supports = {label: _paths(data, some) for label, some in chosen.items()}
                folder = planted + _paths(data, rest[: 2 * len(planted)])
                first = sets.coverage(supports, folder).gaps[:1]
                hits[f"{data.name} {name} {seed}"] = any(
                    gap.name == name and len({*gap.paths[:10]} & {*planted}) >= 9 for gap in first
                )
        for seed in range(3 * DRAWS):
            chosen, rest = _draw(data, 300 + seed)
            supports = {label: _paths(data, some) for label, some in chosen.items()}
            found = sets.coverage(supports, _paths(data, rest[:FOLDER])).gaps
            claims.append(any(gap.name in PLANTED for gap in found))
    yield _share("A planted shift is the first gap", hits, ">= 90")
    yield Figure("Such a name with nothing planted, %", 100 * np.mean(claims), "<= 10")


def shortcuts(sets):
    for has_folder in (True, False):
        hits, quiet = {}, {}
        for data in sets.field:
            for seed in range(2 * DRAWS):
                chosen, rest = _draw(data, 400 + seed)
                supports = {label: _paths(data, some) for label, some in chosen.items()}
                folder = _paths(data, rest[:FOLDER]) if has_folder else []
                label = str(np.random.default_rng(400 + seed).choice(data.classes))
                quiet[f"{data.name} {seed}"] = not sets.coverage(supports, folder).shortcuts
                for name in ("dark", "framed"):
                    tied = {label: [sets.planted(name, data, row) for row in chosen[label]]}
                    found = sets.coverage(supports | tied, folder).shortcuts
                    is_found = (label, name) in {(one.label, one.name) for one in found}
                    hits[f"{data.name} {name} {seed}"] = is_found
        how = "with a folder" if has_folder else "from the examples alone"
        yield _share(f"A planted shortcut is reported, {how}", hits, ">= 90")
        yield _share(f"None is with nothing planted, {how}", quiet, ">= 90")


def _share(title, trials, target):
    missed = ", ".join(name for name, is_met in trials.items() if not is_met)
    detail = f"of {len(trials)}; not {missed}" if missed else f"of {len(trials)}"
    return Figure(f"{title}, %", 100 * np.mean([*trials.values()]), target, detail)


def robustness(sets):
    """The supports choose the change, and other photos judge the cure. Unknown is wrong."""
    for data in sets.field:
        generator, supports, rest = np.random.default_rng(0), {}, []
        for name, photos in sorted(data.photos_by_class().items()):
            ordered = sorted(photos, key=lambda photo: photo.path)
            order = [ordered[place] for place in generator.permutation(len(ordered))]
            supports[name], rest = tuple(order[:SHOTS]), rest + order[SHOTS:]
        teaching = Teaching(Episode(supports), OtherPhotos(), 0.5)
        ranked = check_classifier(sets.model, teaching, QUIET).changes
        safe = next(c.name for c in ranked if not CHANGES[c.name].may_change_class)
        some = [rest[place] for place in generator.permutation(len(rest))[:200]]
        for worst in dict.fromkeys([ranked[0].name, safe]):
            yield from _cured(sets, data, supports, worst, some, rest)


def _cured(sets, data, supports, worst, some, rest):
    scores = []
    for model in (sets.model, sets.model.taught([worst])):
        encoded = encode_episode(model, Episode(supports), QUIET)
        changed = replace(encoded, model=model.seeing(worst)).with_queries(some, QUIET)
        verdicts = changed.verdicts(encoded.classifier(QUIET), QUIET)
        truth = [encoded.classes.index(photo.label) for photo in some]
        is_right = (verdicts.probabilities.argmax(1).numpy() == truth) & ~verdicts.unknown.numpy()
        rows = classify_episode(model, Episode(supports, tuple(rest))).rows
        plain = {row.photo: row.label == row.photo.label for row in rows}
        means = is_right, [plain[photo] for photo in some], [*plain.values()]
        scores.append([100 * np.mean(values) for values in means])
    (broken, whole, before), (cured, _, after) = scores
    share, detail = (
        (cured - broken) / (whole - broken),
        f"{whole:.1f}, {broken:.1f}, {cured:.1f}",
    )
    yield Figure(f"{data.name}, {worst}: share of the loss won back", share, ">= 0.5", detail)
    yield Figure(f"{data.name}: points lost on unchanged photos", before - after, "<= 1")


def speed(sets):
    """5,000 photos of all the sets, with their features cached."""
    birds = next(data for data in sets.field if data.name == "birds")
    supports = {label: _paths(birds, some) for label, some in _draw(birds, 0)[0].items()}
    photos = [path for data in (*sets.field, sets.grocery) for path in data.paths][:5000]
    data = sets.coverage(supports, photos).attributes[0].photos
    start = time.perf_counter()
    sets.coverage(supports, photos)
    yield Figure("Groups, gaps and shortcuts, seconds", time.perf_counter() - start, "<= 3")
    looks, unseen = read_looks(sets.model.extractor, data, QUIET), str(time.time_ns())[-6:]
    for title, target in (("loading the text tower", ""), ("after that", "<= 1")):
        start = time.perf_counter()
        sort_by_words(looks, [f"{word} {title[0]}{unseen}" for word in "abc"], {}, QUIET)
        yield Figure(f"Three typed values, {title}, seconds", time.perf_counter() - start, target)


if __name__ == "__main__":
    BENCHMARKS = {f.__name__: f for f in (groups, gaps, shortcuts, robustness, speed)}
    if len(sys.argv) < 5 or not set(sys.argv[5:]) <= set(BENCHMARKS):
        sys.exit(f"{__doc__}\nNames: {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as scratch:
        given = Sets(Path(scratch), *sys.argv[1:5])
        for chosen in sys.argv[5:] or BENCHMARKS:
            for figure in BENCHMARKS[chosen](given):
                show(figure)
