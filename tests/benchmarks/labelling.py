"""Labelling from class names alone, simulated on folders of class folders.

python tests/benchmarks/labelling.py early|finish SEEDS FOLDER...

early scores the first five answers a class, and finish counts the answers until nearly all labels
are right. SEEDS is like 0,1. The order of photos changes no question, so each seed but 0 also
leaves out a fifth of them.
"""

import sys
from pathlib import Path

import numpy as np
from figures import Figure
from run import show

import fewshift
from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.labelling.guesses import guess_labels
from fewshift.labelling.paths import PathList
from fewshift.models.classifier import DEFAULT_STRICTNESS
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec

GOALS = (0.95, 0.98)
STRIDE = 8
"""Answers between refits in the long runs, for both orders."""


class HastyLabeller(fewshift.Labeller):
    """Answers from the last refit, as someone at the window does."""

    def _fit(self):
        if self._last.guesses and len(self.answers) % STRIDE:
            self._is_fitted = True
        return super()._fit()


def shuffled(folder, seed):
    """The true class by path."""
    data = fewshift.load_dataset(folder)
    rows = data.rows_of(data.classes_in("test") or data.classes)
    rows = np.random.default_rng(seed).permutation(rows)[: len(rows) * (4 if seed else 5) // 5]
    return {photo.path: photo.label for photo in map(data.photo, rows)}


def steps(truth, kind=fewshift.Labeller):
    """Before each answer: how many were given, whether each other photo is right, the estimate."""
    labeller = kind([*truth], classes=sorted({*truth.values()}))
    while path := labeller.next():
        right = [row.label == truth[row.photo.path] for row in labeller.predictions().rows]
        yield len(labeller.answers), np.array(right), labeller.estimate()
        labeller.answer(path, truth[path])
    yield len(truth), np.ones(0, bool), None


def check(right, estimate):
    """The estimate's error, and whether its interval holds the truth."""
    truth, (low, high) = 100 * right.mean(), estimate.interval
    return abs(estimate.accuracy - truth), 100 * (low <= truth <= high)


def early_run(truth):
    ways, accuracies, checks = len({*truth.values()}), [], []
    for answers, right, estimate in steps(truth):
        if answers >= (2, 5)[len(accuracies)] * ways:
            accuracies.append(100 * right.mean())
        if answers >= 3 * ways:
            checks.append(check(right, estimate))
        if len(accuracies) == 2:
            break
    return *accuracies, *np.mean(checks, 0)


def finish_run(truth):
    ways, counts, checks = len({*truth.values()}), {}, []
    for answers, right, estimate in steps(truth, HastyLabeller):
        for goal in GOALS:
            if (~right).sum() <= (1 - goal) * len(truth):
                counts.setdefault(goal, answers)
        if estimate and answers >= 3 * ways and answers % STRIDE == 0:
            checks.append(check(right, estimate))
        if len(counts) == len(GOALS) and checks:
            break
    return *counts.values(), *least_certain_first(truth), *np.mean(checks, 0)


def least_certain_first(truth):
    """The same classifier from one example a class, when only corrections teach it."""
    model, paths, counts = load_model(ModelSpec("auto")), PathList(truth), {}
    taught = [*{name: path for path, name in truth.items()}.values()]
    answered, guesses = set(taught), None
    while len(counts) < len(GOALS):
        held = dict.fromkeys(sorted({*truth.values()}), ())
        for path in taught:
            held[truth[path]] += (Photo(path),)
        guesses = guess_labels(model, Episode(held), paths, DEFAULT_STRICTNESS, earlier=guesses)
        queue = guesses.ranked.without(answered)
        wrong = {path for path in queue if guesses[path].label != truth[path]}
        for path in queue[:STRIDE]:
            for goal in GOALS:
                if len(wrong - answered) <= (1 - goal) * len(truth):
                    counts.setdefault(goal, len(answered))
            answered.add(path)
            if path in wrong:
                taught.append(path)
    return counts.values()


ESTIMATE = {"Estimate's error, points": "<= 7", "Its interval holds the truth, %": ">= 85"}
RUNS = {
    "early": (
        early_run,
        {"Right after 2 answers a class": ">= 77", "Right after 5 answers a class": ">= 88"},
    ),
    "finish": (
        finish_run,
        {
            f"Answers until {goal:.0%} are right{order}": ""
            for order in ("", ", least certain first")
            for goal in GOALS
        },
    ),
}


def main(name, seeds, *folders):
    run, targets = RUNS[name]
    results = np.array(
        [[run(shuffled(folder, int(seed))) for seed in seeds.split(",")] for folder in folders]
    ).mean(1)
    for (title, target), values in zip((targets | ESTIMATE).items(), results.T, strict=True):
        each = (f"{Path(f).name} {value:.0f}" for f, value in zip(folders, values, strict=True))
        show(Figure(title, values.mean(), target, ", ".join(each)))


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in RUNS:
        sys.exit(__doc__)
    main(*sys.argv[1:])
