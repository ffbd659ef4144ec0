"""The studies that are not tables of scores: splits, maps and cost."""

import time

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from fewshift.data.dataset import NONE
from fewshift.episodes.sampler import sample_episodes
from fewshift.explain.maps import map_episode
from fewshift.heads.generation import Generator
from fewshift.heads.inputs import Shape
from fewshift.methods import method_class
from fewshift.models.evaluation import provenance
from fewshift.reports.maps import map_figure
from fewshift.reports.tables import Cell, Table
from fewshift.runtime.devices import seeded
from fewshift.studies.request import Outcome, StudyRequest
from fewshift.training.pretraining import Classifier
from fewshift.training.settings import without_additions
from fewshift.training.task import prepare_task

_PUBLISHED_SPLITS = {
    "mit-states": ("160 / 115 / 1,179 / 35,858", "40 / 94 / 271 / 8,044", "43 / 100 / 311 / 9,253"),
    "c-gqa": ("120 / 153 / 679 / 20,786", "30 / 34 / 136 / 3,511", "31 / 37 / 116 / 2,765"),
}
_PUBLISHED_COST = {"tfh": "24.25 M, 20.56 G", "tffcn": "4.72 M, 10.15 G"}
_PHOTOS_PER_CLASS = 12
_TIMED_SAMPLES = 50


def splits_study(request: StudyRequest) -> Outcome:
    dataset = request.dataset
    split = request.settings.split(dataset)
    published = _PUBLISHED_SPLITS.get(dataset.benchmark, ())
    lines: list[list[Cell]] = []
    for index, name in enumerate(("train", "val", "test")):
        classes = getattr(split, name)
        rows = dataset.rows_of(classes)
        pairs = np.unique(np.column_stack([dataset.class_ids, dataset.attribute_ids])[rows], axis=0)
        pairs = pairs[pairs[:, 1] != NONE]
        counts = len(classes), len(np.unique(pairs[:, 1])), len(pairs), len(rows)
        lines.append([name, *counts, *published[index : index + 1]])
    columns = ["Split", "Classes", "Attributes", "Pairs", "Photos", "Published"][: len(lines[0])]
    return Outcome(Table(request.study.title, columns, lines, split.notes))


def maps_study(request: StudyRequest) -> Outcome:
    from sklearn.metrics import silhouette_score

    shots = request.shot_counts[0]
    roomy = request.plan(protocol="standard", shots=shots, queries=None)
    queries = min(roomy.queries, max(1, _PHOTOS_PER_CLASS - shots))
    plan = request.plan(protocol="standard", shots=shots, queries=queries, episodes=1)
    episode = sample_episodes(plan).episode(0)
    maps, records = {}, []
    lines: list[list[Cell]] = []
    for row in request.rows:
        model = request.model(row, shots)
        title = f"{row.label} (untrained)" if model.run and model.run.is_untrained else row.label
        drawn = maps[title] = map_episode(model, episode, request.context)
        is_photo = drawn.kinds != "prototype"
        labels = np.array([photo.label for photo in drawn.photos])
        compactness = float(silhouette_score(drawn.vectors[is_photo], labels[is_photo]))
        lines.append([title, 100 - 100 * float(np.nanmean(drawn.errors)), compactness])
        records.append({"row": row.label, **provenance(model)})
    notes = [
        f"{plan.describe()}. {request.spec.recipe.title()} recipe, {records[0]['backbone']}, "
        f"weights: {records[0]['weights']}.",
        "The silhouette, from −1 to 1, measures how well classes separate before t-SNE. "
        "Squares are supports and stars are prototypes.",
    ]
    table = Table(request.study.title, ["Method", "Accuracy", "Silhouette"], lines, notes)
    return Outcome(table, map_figure(maps), records)


@torch.no_grad()
def cost_study(request: StudyRequest) -> Outcome:
    task = prepare_task(request.dataset, request.row_spec(request.rows[0]), request.settings)
    _, side, _, channels = Classifier(task, 0).blank_maps.shape
    lines: list[list[Cell]] = []
    for row in request.rows:
        request.context.progress(f"Measuring {row.label}")
        method = method_class(row.method)
        with seeded(0):
            generator = method(without_additions(method.Params()), Shape(side, channels)).eval()
            assert isinstance(generator, Generator)
            maps = torch.rand(_TIMED_SAMPLES, channels, side, side)
            noise = torch.randn(_TIMED_SAMPLES, *generator.noise_shape)
        with FlopCounterMode(display=False) as counter:
            generator(maps, noise)
        started = time.perf_counter()
        generator(maps, noise)
        milliseconds = 1000 * (time.perf_counter() - started) / _TIMED_SAMPLES
        weights = sum(tensor.numel() for tensor in generator.parameters())
        operations = counter.get_total_flops() / 2 / _TIMED_SAMPLES / 1e6
        lines.append([row.label, weights, operations, milliseconds, _PUBLISHED_COST[row.method]])
    columns = ["Generator", "Parameters", "Million multiply-adds", "Milliseconds", "Published"]
    notes = [
        f"For one {channels}×{side}×{side} sample, computed on the CPU as the papers write it.",
        "The published counts are for ResNet-18 and 50 samples, and charge a transposed "
        "convolution per output position, which overstates TFH's work.",
    ]
    return Outcome(Table(request.study.title, columns, lines, notes))
