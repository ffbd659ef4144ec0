"""Whether the headline interval holds what other photos would give.

    python tests/benchmarks/intervals.py DATA...

Each trial splits the test classes' photos into two disjoint halves and scores both. A 95% interval
is honest if the two scores lie within their combined intervals in 95% of trials. The models are
nearest class means on ResNet-18 features, as they are and at unit length.
"""

import sys
from dataclasses import replace

import numpy as np

import fewshift
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodeSettings, Pool, plan_episodes
from fewshift.episodes.sampler import sample_episodes
from fewshift.results.comparison import gain
from fewshift.results.evaluation import Evaluation

TRIALS = 100
TASKS = (("shift", 1, 1), ("shift", 5, 1), ("standard", 1, 10), ("standard", 5, 10))


def nearest_mean(products, episodes):
    supports = episodes.supports
    crossed = products[episodes.queries[..., None, None], supports[:, None, None]].mean(-1)
    lengths = products[supports[..., None], supports[:, :, None]].mean((2, 3))
    return Evaluation("", episodes, 2 * crossed - lengths[:, None, None])


def halves(plan, trial):
    rows = plan.pool.rows
    order = np.lexsort(
        (np.random.default_rng(trial).random(len(rows)), plan.dataset.class_ids[rows])
    )
    for half in range(2):
        pool = Pool.of(plan.dataset, np.sort(rows[order[half::2]]), plan.protocol)
        yield replace(plan, pool=pool, seed=2 * trial + half)


def coverage(plan, kernels):
    """Percentages, for the score and then the difference: by `ci95`, and by `ci95_photos`."""
    held = []
    for trial in range(TRIALS):
        pairs = [
            [nearest_mean(k, sample_episodes(p)) for k in kernels] for p in halves(plan, trial)
        ]
        found = [(plain.estimates[plain.metric], gain(plain, unit)) for plain, unit in pairs]
        held.append(
            [
                abs(one.value - other.value) <= np.hypot(getattr(one, name), getattr(other, name))
                for one, other in zip(*found, strict=True)
                for name in ("ci95", "ci95_photos")
            ]
        )
    return 100 * np.mean(held, 0)


if __name__ == "__main__":
    print("Data, task: score by ci95, by ci95_photos; difference by ci95, by ci95_photos")
    for data in map(fewshift.load_dataset, sys.argv[1:]):
        features = fewshift.embed(data.paths).features
        units = features / np.linalg.norm(features, axis=1, keepdims=True)
        kernels = [vectors @ vectors.T for vectors in (features, units)]
        for protocol, shots, queries in TASKS:
            if protocol == "standard" or data.attributes:
                settings = EpisodeSettings(protocol, shots=shots, queries=queries)
                plan = plan_episodes(data, scored_classes(data), settings)
                print(f"{data.name}, {shots}-shot {protocol}:", coverage(plan, kernels), flush=True)
