"""Fit Auto's constants and its layers' weights, and score each field set with it left out.

python scripts/tune_auto.py FIELD SHIFTED...

Each folder in FIELD is a data set. SHIFTED are data sets with attributes, of which only the
training and validation classes are used. The last lines hold the constants fitted on every set.
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

import fewshift
from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.episodes.sampler import sample_episodes
from fewshift.heads.details import Tuning
from fewshift.heads.inputs import membership
from fewshift.jobs import QUIET
from fewshift.models.model import load_model
from fewshift.models.source import cached_maps
from fewshift.models.spec import ModelSpec
from fewshift.words.tower import name_vectors

STEPS, QUERIES = 300, 160
NEUTRAL = Tuning(4, 5, 25, 0.5, 0.2, 0.5, 0.5, 1, 10, 10, 0, 0, 0, 1)
"""The fit starts here, so that it owes nothing to a set that is left out."""

model = load_model(ModelSpec("auto"))
auto, VIEWS = model.method, model.method.views
EVERYDAY = auto.space.everyday_likeness


class Source:
    def __init__(self, path):
        self.data = data = fewshift.load_dataset(path)
        rows = np.arange(len(data))
        maps = cached_maps(model.extractor, data, rows, whole=False, context=QUIET)
        self.codes = auto.encode_queries(maps(rows))
        numbered = [f"c{number}" for number in range(len(data.classes))]
        record = model.extractor.backbone.record
        self.names = [
            torch.tensor(name_vectors(record, n, QUIET)) for n in (data.classes, numbered)
        ]
        self.tuned_on = data.classes_in("train") + data.classes_in("val")

    def logits(self, supports, queries, naming=0):
        """``supports`` and ``queries`` are ``[ways, n]`` rows."""
        words = self.names[naming][self.data.class_ids[supports.ravel()]]
        codes = torch.cat([self.codes[supports.ravel()], words], 1)
        members = membership([supports.shape[1]] * len(supports), codes.device)
        logits = auto.score(codes[None], members, self.codes[queries.ravel()][None])[0]
        return logits, torch.arange(len(queries)).repeat_interleave(queries.shape[1])

    def shuffled(self, generator):
        ids = self.data.class_ids
        return np.array([generator.permutation(np.flatnonzero(ids == i)) for i in np.unique(ids)])

    def loss(self, generator):
        if self.tuned_on:
            shots, seed = int(generator.choice([1, 3])), int(generator.integers(10**6))
            settings = EpisodeSettings("shift", None, shots, 2, 1, seed)
            drawn = sample_episodes(plan_episodes(self.data, self.tuned_on, settings))
            task, weight = (drawn.supports[0], drawn.queries[0]), 3
        else:
            rows, shots = self.shuffled(generator), generator.choice([1, 1, 2, 5, 5, 16])
            rows = generator.permutation(rows)[: generator.choice([2, 5, 100, 100, 100])]
            task, weight = (rows[:, :shots], rows[:, shots : shots + QUERIES // len(rows)]), 1
        naming = int(generator.random() < (0.5 if self.tuned_on else 0.25))
        # A defect on an everyday thing looks like a task for the top layer, and must recover.
        is_misjudged = task[0].shape[1] >= 5 and generator.random() < 0.15
        auto.space.everyday_likeness = 1 if is_misjudged else EVERYDAY
        loss = torch.nn.functional.cross_entropy(*self.logits(*task, naming))
        auto.space.everyday_likeness = EVERYDAY
        return weight * loss

    def accuracy(self, shots):
        draws = (self.shuffled(np.random.default_rng(seed)) for seed in range(3))
        tasks = (self.logits(rows[:, :shots], rows[:, shots:]) for rows in draws)
        return 100 * np.mean(
            [(logits.argmax(1) == truth).float().mean() for logits, truth in tasks]
        )


def fit(sources):
    """Positive constants are fitted by their logarithms."""
    starts = torch.tensor([*asdict(NEUTRAL).values()])
    changes, logs = (torch.zeros(n, requires_grad=True) for n in (len(starts), len(VIEWS)))
    optimizer = torch.optim.Adam([changes, logs], 0.08)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    generator = np.random.default_rng(0)

    def apply():
        auto.tuning = Tuning(*torch.where(starts > 0, starts * changes.exp(), changes))
        weights = zip(VIEWS, logs.exp(), strict=True)
        auto.views = tuple(replace(view, weight=weight) for view, weight in weights)

    for _ in range(STEPS):
        apply()
        optimizer.zero_grad()
        sum(source.loss(generator) for source in sources).backward()
        torch.nn.utils.clip_grad_norm_([changes, logs], 5)
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        apply()


if __name__ == "__main__":
    fields = {path.name: Source(path) for path in sorted(Path(sys.argv[1]).iterdir())}
    shifted, scores = [*map(Source, sys.argv[2:])], []
    for name, left_out in fields.items():
        fit([source for source in fields.values() if source is not left_out] + shifted)
        scores.append([left_out.accuracy(shots) for shots in (1, 5, 16)])
        print(f"{name}, left out, at 1, 5 and 16 shots:", np.round(scores[-1], 1), flush=True)
    print("Mean:", np.mean(scores, 0).round(1))
    fit([*fields.values(), *shifted])
    print({name: round(float(value), 2) for name, value in vars(auto.tuning).items()})
    print("Views:", [round(float(view.weight / auto.views[0].weight), 1) for view in auto.views])
