"""Scoring on cached features, and laying out a map, beside the usual ways."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import torch
from figures import Figure
from timing import DEVICE, ON_GPU, seconds, side_by_side
from torch.utils.data import DataLoader

import fewshift
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodeSettings
from fewshift.episodes.sampler import sample_episodes
from fewshift.explain.layout import tsne
from fewshift.heads.generation import Generator
from fewshift.heads.inputs import Shape, membership
from fewshift.jobs import QUIET
from fewshift.methods.tffcn import TFFCN
from fewshift.methods.tfh import TFH
from fewshift.models.evaluation import evaluate_model
from fewshift.models.model import load_model
from fewshift.models.planning import plan_for
from fewshift.models.scoring import score_episodes
from fewshift.models.source import Source, cached_maps
from fewshift.models.spec import ModelSpec
from fewshift.training.settings import without_additions
from fewshift.training.train import ready_model


def episodes(data):
    """Sampling and scoring. easyfsl has its features in memory, and Fewshift reads its cache."""
    from easyfsl import methods
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.samplers import TaskSampler
    from easyfsl.utils import evaluate

    rows, figures = data.rows_of(scored_classes(data)), []
    paths, digests = [data.paths[row] for row in rows], data.digests[rows].tolist()
    for name, peer, target, count, repeats in (
        ("protonet", methods.PrototypicalNetworks(), 20, 2000, 9),
        ("matchingnet", methods.MatchingNetworks(feature_dimension=512), 3, 500, 3),
        ("relationnet", methods.RelationNetworks(feature_dimension=512), 3, 50, 1),
    ):
        spec = ModelSpec(name, settings={} if name == "protonet" else {"steps": 1})
        model = ready_model(data, spec, EpisodeSettings())
        maps = model.extractor.features(paths, digests, maps=model.needs.maps, context=QUIET)
        features = torch.from_numpy(maps).float().permute(0, 3, 1, 2).squeeze((2, 3)).contiguous()
        theirs, scores = FeaturesDataset(data.class_ids[rows].tolist(), features, data.classes), {}

        def usual(peer=peer.to(DEVICE), theirs=theirs, count=count, scores=scores):  # noqa: B008
            # easyfsl passes Sampler an argument that torch has since dropped.
            with mock.patch.object(torch.utils.data.Sampler, "__init__", return_value=None):
                tasks = TaskSampler(theirs, n_way=5, n_shot=1, n_query=2, n_tasks=count)
            loader = DataLoader(theirs, batch_sampler=tasks, collate_fn=tasks.episodic_collate_fn)
            scores["easyfsl"] = 100 * evaluate(peer, loader, str(DEVICE), use_tqdm=False)

        def ours(model=model, scores=scores):
            plan = plan_for([model], data, EpisodeSettings("standard", ways=5, queries=2))
            result = evaluate_model(model, plan)
            scores["ours"] = result.score
            return result.episode_seconds

        title = f"2,000 {model.method.title} episodes against easyfsl"
        figures.append(side_by_side(title, target, usual, ours, repeats, count / 2000))
        if name == "protonet":
            slow, fast = np.median([(seconds(usual), ours()) for _ in range(repeats)], 0)
            detail = f"{slow:.3f} s, {fast:.4f} s"
            figures.append(Figure("  as episode_seconds, ratio", slow / fast, ">= 30", detail))
            difference = abs(scores["ours"] - scores["easyfsl"])
            figures.append(Figure("  accuracy difference, on other episodes", difference, "<= 1.5"))
    return figures


_AS_EASYFSL = {
    "simpleshot": {},
    "bdcspn": {"sharpness": 1, "pseudo_labels": 0, "score_shifted": False},
    "laplacianshot": {"score_shifted": False},
    "tim": {"solver": "gd_cosine", "iterations": 50, "temperature": 10, "support_weight": 1},
    "ptmap": {"centre_episode": False, "iterations": 10},
}
"""The settings that follow easyfsl's defaults where those depart from the papers."""


def peers(data):
    """Five-way episodes with 15 queries a class. Both sides have the episodes drawn and the
    features in memory. easyfsl gets them normalised, and scores a share through its loader.
    """
    from easyfsl import methods

    for name, peer, count in (
        ("simpleshot", methods.SimpleShot(), 600),
        ("bdcspn", methods.BDCSPN(), 600),
        ("laplacianshot", methods.LaplacianShot(), 200),
        ("tim", methods.TIM(), 60),
        ("ptmap", methods.PTMAP(power_factor=1), 60),
    ):
        for shots in (1, 5):
            yield from _beside_peer(data, name, peer.to(DEVICE), shots, count)


def _beside_peer(data, name, peer, shots, count):
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.samplers import TaskSampler

    settings = EpisodeSettings("standard", 5, shots, 15, 2000)
    alike, usual = (
        ready_model(data, ModelSpec(name, settings=given), settings)
        for given in (_AS_EASYFSL[name], {})
    )
    plan = plan_for([usual], data, settings)
    drawn = sample_episodes(plan)
    tasks = np.concatenate([drawn.supports, drawn.queries], 2)[:count]
    rows = np.unique(tasks)
    vectors = torch.from_numpy(fewshift.embed([data.paths[row] for row in rows]).features)
    codes = alike.method.encode_queries(vectors[:, None, None].to(DEVICE)).cpu()
    theirs = FeaturesDataset(data.class_ids[rows].tolist(), codes, data.classes)
    with mock.patch.object(torch.utils.data.Sampler, "__init__", return_value=None):
        collate = TaskSampler(theirs, 5, shots, 15, count).episodic_collate_fn
    batches = np.searchsorted(rows, tasks).reshape(count, -1).tolist()
    answers = []

    @torch.no_grad()
    def score():
        answers.clear()
        for *tensors, _, classes in DataLoader(theirs, batch_sampler=batches, collate_fn=collate):
            supports, labels, queries = (tensor.to(DEVICE) for tensor in tensors)
            peer.process_support_set(supports, labels)
            answers.append(np.take(classes, peer(queries).argmax(1).cpu().numpy()))

    every = np.concatenate([drawn.supports, drawn.queries], 2)
    maps = cached_maps(alike.extractor, data, every, whole=False, context=QUIET)
    source = Source(maps, alike.vocabulary(data, drawn.supports, QUIET))
    truth = data.class_ids[drawn.queries[:count]].reshape(count, -1)
    classes = data.class_ids[drawn.supports[:count, :, 0]]
    variants = [(alike, "as in easyfsl", ">= 99"), (usual, "as in the paper", "")]
    for model, what, target in variants if _AS_EASYFSL[name] else variants[:1]:
        ours = partial(score_episodes, model.method, source, drawn, QUIET)
        title = f"2,000 {shots}-shot {model.title} episodes, {what}"
        yield side_by_side(title, 10, score, ours, usual_share=count / plan.episodes)
        result = evaluate_model(model, replace(plan, episodes=count))
        predicted = np.take_along_axis(classes, result.predicted.reshape(count, -1), 1)
        detail = f"accuracy {result.score:.1f}, easyfsl {100 * (truth == answers).mean():.1f}"
        equal = 100 * (predicted == answers).mean()
        yield Figure("  predictions equal to easyfsl's, %", equal, target, detail)


@torch.no_grad()
def generation(data):
    """Five-way five-shot episodes, so that no support's result can be reused."""
    figures, most = [], 200 if ON_GPU else 12
    supports = torch.rand(most, 25, 7, 7, 512, device=DEVICE)
    queries, members = torch.rand(most, 10, 512, device=DEVICE), membership([5] * 5, DEVICE)
    for count, target, checked in ((100, 50, most // 3), (1000, 100, most // 12)):
        target = 20 if ON_GPU else target
        params = without_additions(TFFCN.Params(generated=count))
        method, logits = TFFCN(params, Shape(7, 512)).to(DEVICE).eval(), {}
        noise = torch.randn(count, *method.noise_shape, generator=torch.Generator().manual_seed(0))

        def literal(method=method, noise=noise.to(DEVICE), checked=checked, logits=logits):  # noqa: B008
            classes = supports[:checked].permute(0, 1, 4, 2, 3).flatten(0, 1).split(5)
            enlarged = (
                torch.cat([maps, method(maps.mean(0).expand(len(noise), -1, -1, -1), noise)])
                for maps in classes
            )
            prototypes = torch.stack([maps.mean((0, 2, 3)) for maps in enlarged])
            logits["literal"] = -(
                torch.cdist(queries[:checked], prototypes.view(checked, 5, -1)) ** 2
            )

        def ours(method=method, logits=logits):
            method._sums.clear()  # Or a repeat would only look its prototypes up.
            logits["ours"] = method.score(supports, members, queries)

        ours()  # The noise bank is computed once per model.
        title = f"{most} TFFCN episodes at B = {count:,} against the literal path"
        figures.append(side_by_side(title, target, literal, ours, usual_share=checked / most))
        torch.testing.assert_close(logits["ours"][:checked], logits["literal"], atol=0, rtol=1e-3)
    return figures


def tfh(data):
    """2,000 episodes, and what it costs that a few samples may stand for all."""
    model = ready_model(data, ModelSpec("tfh"), EpisodeSettings())
    for shots in (1, 5):
        plan = plan_for([model], data, EpisodeSettings(shots=shots))
        model.method.eval()  # It forgets what it has generated.
        result = evaluate_model(model, plan)
        yield Figure(f"2,000 {shots}-shot TFH episodes, seconds", result.episode_seconds, "<= 60")
    model.method.eval()
    with mock.patch.object(TFH, "generated_sums", Generator.generated_sums):
        exact = evaluate_model(model, replace(plan, episodes=200)).predicted
    equal = 100 * (exact == result.predicted[:200]).mean()
    yield Figure("  predictions equal to those from all samples, %", equal, ">= 99.7")


def classifiers(data):
    """600 episodes with 15 queries a class, as the TFFCN paper scores them."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    features, figures = fewshift.embed(data.paths).features, []
    for name, peer in (
        ("logistic", LogisticRegression(max_iter=1000)),
        ("svm", SVC(C=10, kernel="linear", break_ties=True)),
    ):
        for shots in (1, 5):
            model = load_model(ModelSpec(settings={"classifier": name}))
            plan = plan_for([model], data, EpisodeSettings("standard", 5, shots, 15, 600))
            result, predicted = evaluate_model(model, plan), []

            def usual(peer=peer, drawn=result.episodes, predicted=predicted):
                labels = np.repeat(range(5), drawn.plan.shots)
                predicted[:] = [
                    peer.fit(features[supports.ravel()], labels).predict(features[queries.ravel()])
                    for supports, queries in zip(drawn.supports, drawn.queries, strict=True)
                ]

            def ours(model=model, plan=plan):
                evaluate_model(model, plan)

            title = f"600 {shots}-shot episodes, {name}, against scikit-learn"
            figures.append(side_by_side(title, 5, usual, ours))
            equal = 100 * (result.predicted.reshape(600, -1) == predicted).mean()
            figures.append(Figure("  predictions equal, %", equal, ">= 99.5"))
    return figures


def layout(data):
    """A data set with under 10,000 photos is filled up with blends of a photo and a neighbour."""
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors

    def nearest(points):
        return NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)

    real, generator = fewshift.embed(data.paths[:10_000]).features, np.random.default_rng(0)
    rows = generator.integers(0, len(real), 10_000 - len(real))
    others = nearest(real)[rows, generator.integers(0, 10, len(rows))]
    shares = generator.random((len(rows), 1), np.float32)
    vectors, layouts = np.concatenate([real, shares * real[rows] + (1 - shares) * real[others]]), {}
    ratio = side_by_side(
        "t-SNE of 10,000 images against scikit-learn",
        4,
        lambda: layouts.update(usual=TSNE().fit_transform(vectors)),
        lambda: layouts.update(ours=tsne(vectors, QUIET, lambda _: None)),
        repeats=1,
    )
    truth = nearest(vectors)[:, :, None]
    usual, ours = (100 * (nearest(one)[:, None] == truth).any(2).mean() for one in layouts.values())
    return [
        ratio,
        Figure(
            "  ten nearest neighbours kept, %",
            ours,
            f">= {usual:.1f}",
            f"{usual:.1f} for scikit-learn",
        ),
    ]
