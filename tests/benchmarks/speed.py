"""Fewshift beside the usual way of doing the same work. Each function returns `Figure` rows."""

import os
import statistics
import tempfile
import time
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.utils.data import DataLoader
from torchvision import models, transforms

import fewshift
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodeSettings
from fewshift.features.backbones import BACKBONES
from fewshift.heads.inputs import Shape, membership
from fewshift.jobs import QUIET
from fewshift.methods.tffcn import TFFCN
from fewshift.models.evaluation import evaluate_model, plan_for
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.training.settings import without_additions


class Figure(NamedTuple):
    name: str
    value: float
    target: str
    detail: str = ""


def side_by_side(name, target, usual, ours, repeats=3):
    """The ratio of median times, taking turns so that both meet the same noise."""
    times = {usual: [], ours: []}
    for _ in range(repeats):
        for work, seconds in times.items():
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    slow, fast = map(statistics.median, times.values())
    return Figure(f"{name}, ratio", slow / fast, f">= {target}", f"{slow:.3f} s, {fast:.3f} s")


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, FEWSHIFT_HOME=home):
        yield


class PlainPhotos(torch.utils.data.Dataset):
    def __init__(self, paths, backbone):
        self.paths = paths
        self.transform = transforms.Compose(
            [
                transforms.Resize((224, 224)),
                transforms.ToTensor(),
                transforms.Normalize(backbone.mean, backbone.std),
            ]
        )

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def extraction(data):
    """From files to features. Ours also checks, hashes and stores every photo."""
    paths, backbone = data.paths[:600], BACKBONES["resnet18"]
    plain = models.resnet18().eval()
    plain.load_state_dict(load_file(backbone.weights_file(QUIET)))
    plain.fc = torch.nn.Identity()
    results = {}

    @torch.inference_mode()
    def usual():
        loader = DataLoader(PlainPhotos(paths, backbone), batch_size=32, num_workers=2)
        results["usual"] = torch.cat([plain(batch) for batch in loader])

    def ours():
        with empty_cache():
            results["ours"] = torch.from_numpy(fewshift.embed(paths).features)

    with empty_cache():
        fewshift.embed(paths[:8])
    ratio = side_by_side(f"ResNet-18 features of {len(paths)} photos", 2, usual, ours)
    cosine = torch.cosine_similarity(*results.values()).min().item()
    return [ratio, Figure("  lowest cosine to fp32", cosine, ">= 0.99")]


def episodes(data):
    """Sampling and scoring on features that both sides already have."""
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.samplers import TaskSampler
    from easyfsl.utils import evaluate

    rows = data.rows_of(scored_classes(data))
    features = fewshift.embed([data.paths[row] for row in rows]).features
    theirs = FeaturesDataset(
        data.class_ids[rows].tolist(), torch.from_numpy(features), data.classes
    )
    model = load_model(ModelSpec("protonet"))
    scores = {}

    def usual():
        # easyfsl passes Sampler an argument that torch has since dropped.
        with mock.patch.object(torch.utils.data.Sampler, "__init__", return_value=None):
            sampler = TaskSampler(theirs, n_way=5, n_shot=1, n_query=2, n_tasks=2000)
        loader = DataLoader(theirs, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)
        scores["easyfsl"] = 100 * evaluate(PrototypicalNetworks(), loader, "cpu", use_tqdm=False)

    def ours():
        plan = plan_for([model], data, EpisodeSettings("standard", ways=5, queries=2))
        scores["ours"] = evaluate_model(model, plan).score

    ratio = side_by_side("2,000 ProtoNet episodes against easyfsl", 10, usual, ours, repeats=5)
    return [
        ratio,
        Figure("  accuracy difference", abs(scores["ours"] - scores["easyfsl"]), "<= 1.5"),
    ]


@torch.no_grad()
def generation(data):
    """Five-way five-shot episodes, so that no support's result can be reused."""
    figures = []
    supports, queries = torch.rand(8, 25, 7, 7, 512), torch.rand(8, 10, 512)
    members = membership([5] * 5, torch.device("cpu"))
    for count, target, episodes in ((100, 20, 8), (1000, 20, 1)):
        params = without_additions(TFFCN.Params(generated=count))
        method = TFFCN(params, Shape(7, 512)).eval()
        noise = torch.randn(count, *method.noise_shape, generator=torch.Generator().manual_seed(0))
        logits = {}

        def literal(method=method, noise=noise, episodes=episodes, logits=logits):
            classes = supports[:episodes].permute(0, 1, 4, 2, 3).flatten(0, 1).split(5)
            prototypes = [
                torch.cat([maps, method(maps.mean(0).expand(len(noise), -1, -1, -1), noise)]).mean(
                    (0, 2, 3)
                )
                for maps in classes
            ]
            prototypes = torch.stack(prototypes).view(episodes, 5, -1)
            logits["literal"] = -torch.cdist(queries[:episodes], prototypes).square()

        def ours(method=method, episodes=episodes, logits=logits):
            method._sums.clear()  # Or a repeat would only look its prototypes up.
            logits["ours"] = method.score(supports[:episodes], members, queries[:episodes])

        ours()  # The noise bank is computed once per model.
        figures.append(
            side_by_side(f"TFFCN at B = {count:,} against the literal path", target, literal, ours)
        )
        np.testing.assert_allclose(logits["ours"], logits["literal"], atol=1e-2)
    return figures
