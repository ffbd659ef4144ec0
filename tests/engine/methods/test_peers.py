"""The methods that papers compare with, against their equations for one episode at a time."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import fewshift
from fewshift.heads.inputs import Shape, membership
from fewshift.methods import laplacianshot, method_class
from fewshift.models import scoring
from helpers import Watcher

TRANSDUCTIVE = ["bdcspn", "laplacianshot", "tim", "ptmap"]
MEMBERS = membership([2, 2, 2], torch.device("cpu"))
LABELS = MEMBERS.argmax(0)


def clusters(width, asked=(14, 7, 3)):
    generator = torch.Generator().manual_seed(0)
    centres = torch.rand(3, width, generator=generator)
    labels = torch.cat([LABELS, torch.arange(3).repeat_interleave(torch.tensor(asked))])
    points = normalize(centres[labels] + torch.rand(len(labels), width, generator=generator))
    return points[:6], points[6:], normalize(centres)


def built(name, shape=None, **settings):
    kind = method_class(name)
    return kind(kind.Params().updated(settings), shape or Shape())


def means(supports):
    return MEMBERS @ supports / 2


def distances(points, prototypes):
    return (points[:, None] - prototypes).square().sum(2)


def rectified(supports, queries, sharpness, most):
    queries = queries + supports.mean(0) - queries.mean(0)
    basic, prototypes = normalize(means(supports)), []
    best = (normalize(queries) @ basic.T).max(1)
    for way in range(3):
        joining = [q for q in best.values.argsort(descending=True) if best.indices[q] == way]
        points = torch.stack([*supports[way == LABELS], *(queries[q] for q in joining[:most])])
        prototypes.append((sharpness * normalize(points) @ basic[way]).softmax(0) @ points)
    return torch.stack(prototypes), queries


def plain_bdcspn(supports, queries):
    prototypes, queries = rectified(supports, queries, 10, 8)
    return -distances(normalize(queries), normalize(prototypes))


def plain_laplacianshot(supports, queries):
    prototypes, queries = rectified(supports, queries, 1, None)
    graph = torch.eye(len(queries))[distances(queries, queries).argsort(1)[:, 1:3]].sum(1)
    logits = -distances(queries, prototypes)
    for _ in range(20):
        logits = -distances(queries, prototypes) + 0.7 * graph @ logits.softmax(1)
    return logits


def plain_tim(supports, queries):
    prototypes = means(supports)
    for _ in range(150):
        given, asked = ((-7.5 * distances(x, prototypes)).softmax(1) for x in (supports, queries))
        soft = normalize(asked**1.1 / (asked**1.1).sum(0).sqrt(), p=1)
        sums = counts = 0
        for weight, targets, chances, points in (
            (0.1 / 1.1, MEMBERS.T, given, supports),
            (len(supports) / len(queries), soft, asked, queries),
        ):
            sums += weight * ((targets - chances).T @ points + chances.sum(0)[:, None] * prototypes)
            counts += weight * targets.sum(0)[:, None]
        prototypes = sums / counts
    return -distances(queries, prototypes)


def plain_ptmap(supports, queries):
    supports, queries = (normalize(x - x.mean(0)) for x in (supports, queries))
    prototypes = means(supports)
    for _ in range(21):
        plan = (-10 * distances(queries, prototypes)).exp()
        for _ in range(150):
            plan = normalize(len(queries) / 3 * plan / plan.sum(0), p=1)
        shares = normalize(torch.cat([MEMBERS, plan.T], 1), p=1)
        prototypes = prototypes + 0.2 * (shares @ torch.cat([supports, queries]) - prototypes)
    return plan.log() / 10


def assert_same_odds(found, wanted, atol=2e-3):
    torch.testing.assert_close(found - found[:, :1], wanted - wanted[:, :1], atol=atol, rtol=0)


@pytest.mark.parametrize("width", [8, 40], ids=["more photos than channels", "fewer"])
@pytest.mark.parametrize(
    ("name", "plain"),
    [*zip(TRANSDUCTIVE, (plain_bdcspn, plain_laplacianshot, plain_tim, plain_ptmap), strict=True)],
)
def test_a_transductive_method_follows_its_equations(name, plain, width, monkeypatch):
    monkeypatch.setattr(laplacianshot, "_QUERIES_AT_ONCE", 10)
    (supports, queries, _), method = clusters(width), built(name)
    found = method.score(supports[None], MEMBERS, queries[None])[0] / method.sureness
    assert method.is_transductive
    assert_same_odds(found, plain(supports, queries))


@pytest.mark.parametrize("solver", ["gd", "gd_cosine"])
def test_tims_gradient_is_that_of_its_loss(solver):
    supports, queries, _ = clusters(16)
    prototypes = means(supports).requires_grad_()
    optimizer = torch.optim.Adam([prototypes], 0.003)

    def closeness(points):
        return -distances(points, prototypes if solver == "gd" else normalize(prototypes))

    for _ in range(30):
        chances = (7.5 * closeness(queries)).softmax(1)
        loss = 0.1 * torch.nn.functional.cross_entropy(7.5 * closeness(supports), LABELS)
        loss += 0.1 * torch.special.entr(chances).sum(1).mean()
        optimizer.zero_grad()
        (loss - torch.special.entr(chances.mean(0)).sum()).backward()
        optimizer.step()
    method = built("tim", solver=solver, iterations=30, step_size=0.003)
    found = method.score(supports[None], MEMBERS, queries[None])[0] / method.sureness
    assert_same_odds(found, closeness(queries))


@pytest.mark.parametrize("name", TRANSDUCTIVE)
def test_a_lone_query_takes_the_nearest_class_and_copies_give_numbers(name):
    supports, _, _ = clusters(40)
    method, supports = built(name), supports[None]
    alone = method.score(supports.expand(6, -1, -1), MEMBERS, supports.transpose(0, 1))
    assert alone.argmax(2).flatten().tolist() == LABELS.tolist()
    copies = supports[:, :1].expand(-1, 6, -1)
    assert method.score(supports, MEMBERS, copies).isfinite().all()
    assert method.score(copies, MEMBERS, copies).isfinite().all()


@pytest.mark.parametrize("name", ["simpleshot", "bdcspn", "laplacianshot"])
def test_looking_products_up_changes_no_score(name, shapes, monkeypatch):
    options = {"method": name, "shots": 2, "queries": 2, "dirichlet": 2, "episodes": 30}
    with monkeypatch.context() as patch:
        patch.delattr(scoring, "score_codes")
        looked_up = fewshift.evaluate(shapes, **options).scores
    monkeypatch.setattr(method_class(name), "takes_products", False)
    assert (
        np.isclose(looked_up, fewshift.evaluate(shapes, **options).scores, atol=2e-3).mean() > 0.99
    )
    assert not type("Changed", (method_class("bdcspn"),), {}).takes_products


def test_simpleshot_centres_on_the_training_classes(shapes, monkeypatch):
    monkeypatch.setattr("fewshift.models.adaptation.FEWEST_TO_LEARN_FROM", 2)
    vectors = torch.from_numpy(fewshift.embed(shapes.paths).features)
    centre = vectors[shapes.rows_of(shapes.classes_in("train"))].mean(0)
    for settings, codes in (({}, vectors - centre), ({"centre": False}, vectors)):
        result = fewshift.evaluate(shapes, method="simpleshot", settings=settings, episodes=1)
        queries, supports = result.episodes.queries.ravel(), result.episodes.supports.ravel()
        wanted = -distances(normalize(codes[queries]), normalize(codes[supports]))
        np.testing.assert_allclose(result.scores.reshape(wanted.shape), wanted, atol=1e-3)


def plain_tipadapter(supports, queries, names):
    return 100 * queries @ names.T + (-2.75 * distances(queries, supports)).exp() @ MEMBERS.T


def plain_proker(supports, queries, names):
    kernel, across = ((-1.5 * distances(x, supports)).exp() for x in (supports, queries))
    weights = (torch.eye(6) + kernel / 0.3).inverse() @ (MEMBERS.T - supports @ names.T)
    return queries @ names.T + across @ weights


def plain_gda(supports, queries, names):
    centres, width = means(supports), supports.shape[1]
    covariance = (supports - centres[LABELS]).T.cov()
    precision = width * (5 * covariance + covariance.trace() * torch.eye(width)).inverse()
    likelihoods = queries @ precision @ centres.T - (centres @ precision @ centres.T).diag() / 2
    logits = 100 * queries @ names.T + likelihoods / 64
    return logits / (100 + width / covariance.trace() / 64)


@pytest.mark.parametrize("width", [4, 40])
@pytest.mark.parametrize(
    ("name", "plain"),
    [("tipadapter", plain_tipadapter), ("gda", plain_gda), ("proker", plain_proker)],
)
def test_an_adapter_follows_its_equations(name, plain, width):
    supports, queries, names = clusters(width)
    method = built(name, Shape(architecture="siglip", text_tower=True))
    found = method.score(torch.cat([supports, names[LABELS]], 1)[None], MEMBERS, queries[None])[0]
    assert_same_odds(found, plain(supports, queries, names), atol=1e-4)


@pytest.mark.parametrize("name", ["tipadapter", "gda", "proker"])
def test_an_adapter_says_when_it_has_no_names_to_read(name, shapes):
    watcher = Watcher()
    assert fewshift.evaluate(shapes, method=name, episodes=20, context=watcher).score > 30
    assert "reads no class names" in watcher.notes
