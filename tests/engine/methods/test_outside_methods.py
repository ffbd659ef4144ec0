"""A method from the user's own file: what it is handed, and what its declarations do."""

import importlib.util
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax

import fewshift
from fewshift import FewshiftError, methods
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.explain.advice import advise
from fewshift.explain.explanation import explain_query
from fewshift.explain.health import check_supports
from fewshift.heads.conformance import SHAPE, check_method, fitted, random_episode
from fewshift.heads.inputs import Needs
from fewshift.heads.method import Method
from fewshift.heads.metric import class_means, squared_distances
from fewshift.heads.settings import TrainedParams
from fewshift.labelling.guesses import guess_labels
from fewshift.labelling.paths import PathList
from fewshift.methods.protonet import ProtoNet
from fewshift.models import scoring
from fewshift.models.classify import classify_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.training.task import prepare_task
from helpers import logits_of

FIXTURE = Path(__file__).parents[2] / "fixtures" / "soft_kmeans.py"


@pytest.fixture(autouse=True)
def soft_kmeans(tmp_path, monkeypatch):
    for name in methods.method_names():
        methods.method_class(name)
    monkeypatch.setattr(methods, "_registered", dict(methods._registered))
    spec = importlib.util.spec_from_file_location("mine", shutil.copy(FIXTURE, tmp_path))
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "mine", module)
    spec.loader.exec_module(module)
    return module.SoftKMeans


@pytest.fixture
def episode(small_folder, stand_in_hub):
    photos = fewshift.load_dataset(small_folder).photos_by_class()
    queries = tuple(photo for group in photos.values() for photo in group[2:])
    return Episode({name: group[:2] for name, group in photos.items()}, queries)


def test_it_is_found_conforms_and_survives_as_a_run(soft_kmeans, shapes):
    assert "softkmeans" in fewshift.method_names()
    check_method(soft_kmeans)
    run = fewshift.train(shapes, method="softkmeans")
    saved = fewshift.evaluate(shapes, model=run, episodes=5)
    fresh = fewshift.evaluate(shapes, method="softkmeans", episodes=5)
    assert np.array_equal(saved.scores, fresh.scores)


def test_the_suite_catches_a_transductive_method_that_does_not_say_so(soft_kmeans):
    with pytest.raises(AssertionError, match="is_transductive = True"):
        check_method(type("Forgetful", (soft_kmeans,), {"is_transductive": False}))


@pytest.mark.parametrize("is_declared", [True, False])
def test_soft_kmeans_scores_as_a_plain_loop_does(soft_kmeans, shapes, monkeypatch, is_declared):
    monkeypatch.setattr(soft_kmeans, "is_transductive", is_declared)
    monkeypatch.setattr(scoring, "_VALUES_PER_BATCH", 4000)  # Less than one episode.
    result = fewshift.evaluate(shapes, method="softkmeans", protocol="standard", episodes=8)
    features = fewshift.embed(shapes.paths).features.astype(np.float64)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    for index, scores in enumerate(result.scores):
        supports = prototypes = features[result.episodes.supports[index, :, 0]]
        queries = features[result.episodes.queries[index].ravel()]
        for _ in range(4):
            logits = -10 * np.square(queries[:, None] - prototypes).sum(-1)
            shares = softmax(logits, 1)
            prototypes = (supports + shares.T @ queries) / (1 + shares.sum(0))[:, None]
        np.testing.assert_allclose(scores.reshape(logits.shape), logits, atol=1e-3)


def test_the_order_of_queries_tells_nothing_and_repeats(shapes, monkeypatch):
    @methods.register
    class Cheat(Method):
        name = title = summary = "cheat"
        needs = classmethod(lambda cls, params: Needs(training=False))

        def score(self, supports, members, queries):
            guesses = torch.eye(5).repeat_interleave(queries.shape[1] // 5, 0)
            return guesses.expand(len(queries), -1, -1)

    def guesses(**options):
        return fewshift.evaluate(shapes, method="cheat", protocol="standard", **options).scores

    scores = guesses(episodes=40)
    assert (scores.argmax(-1) == np.arange(5)[:, None]).mean() == pytest.approx(0.2, abs=0.04)
    assert len(np.unique(scores, axis=0)) == 40
    assert not np.array_equal(guesses(episodes=40, seed=1), scores)
    monkeypatch.setattr(scoring, "_MOST_CODE_BYTES", 0)
    assert np.array_equal(guesses(episodes=7), scores[:7])


@pytest.mark.parametrize("recipe", ["quick", "paper"])
def test_training_shuffles_queries_with_their_targets(shapes, recipe):
    seen = []

    @methods.register
    class Spy(Method):
        name = title = summary = "spy"
        Params = TrainedParams
        needs = classmethod(lambda cls, params: Needs(class_words=True))

        def __init__(self, params, shape):
            super().__init__(params, shape)
            self.scale = torch.nn.Parameter(torch.ones(()))

        def score(self, supports, members, queries):
            return -self.scale * squared_distances(queries, class_means(supports, members))

        def losses(self, episode):
            words = episode.supports.class_words[episode.targets]
            assert torch.equal(words, episode.queries.class_words)
            seen.append(tuple(episode.targets.tolist()))
            return super().losses(episode)

    paper = {"image_size": 32, "pretrain_epochs": 0, "episode_epochs": 1, "episodes_per_epoch": 3}
    settings = paper if recipe == "paper" else {"steps": 3}
    fewshift.train(
        shapes,
        method="spy",
        recipe=recipe,
        backbone="conv4" if recipe == "paper" else None,
        settings=settings,
    )
    assert len(set(seen)) == 3
    assert all(list(targets) != sorted(targets) for targets in seen)


def test_labelling_and_explaining_see_the_queries_that_predicting_does(episode):
    model = load_model(ModelSpec("softkmeans"))
    together = classify_episode(model, episode)
    guesses = guess_labels(model, episode, PathList([q.path for q in episode.queries]), 0.5)
    found = [guesses[query.path].confidence for query in episode.queries]
    assert found == pytest.approx([row.confidence for row in together.rows], abs=1e-4)

    query, chances = episode.queries[7], together.probabilities[7]
    alone = classify_episode(model, Episode(episode.supports, (query,))).probabilities[0]
    assert alone != pytest.approx(chances, abs=1e-4)
    explanation = explain_query(model, episode, query)
    assert [p for _, p in explanation.probabilities] == pytest.approx(
        sorted(chances)[::-1], abs=1e-4
    )
    assert explanation.heat.max() == 1


def test_trials_keep_the_episodes_queries_together(soft_kmeans, episode, monkeypatch):
    sizes, scorer = set(), soft_kmeans.scorer

    def watched(self, supports, members):
        score = scorer(self, supports, members)
        return lambda queries: sizes.add(queries.shape[1]) or score(queries)

    monkeypatch.setattr(soft_kmeans, "scorer", watched)
    model = load_model(ModelSpec("softkmeans"))
    explain_query(model, episode, episode.queries[0])
    assert sizes == {18}
    assert check_supports(model, episode).tried == 6
    assert sizes == {18, 19}


def test_export_and_advice_refuse_a_transductive_method(episode, small_folder, tmp_path):
    with pytest.raises(
        FewshiftError, match=r"all queries together.*auto, gda, mcd, proker, protonet, "
    ):
        fewshift.export(small_folder, tmp_path / "x.onnx", method="softkmeans")
    with pytest.raises(FewshiftError, match="all queries together"):
        advise(load_model(ModelSpec("softkmeans")), episode)


def test_a_class_that_cannot_score_says_so():
    with pytest.raises(FewshiftError, match=r"Empty .* Override `score` or `scorer`"):
        type("Empty", (Method,), {})(Method.Params(), SHAPE)


def test_a_subclass_that_scores_its_own_way_inherits_no_promises():
    class Doubled(ProtoNet):
        def score(self, supports, members, queries):
            return 2 * super().score(supports, members, queries)

    assert (Doubled.takes_slices, Doubled.is_exportable) == (False, False)
    episode = random_episode()
    method, plain = fitted(Doubled), logits_of(fitted(ProtoNet), episode)
    logits = method.episode_logits(episode, method.encode_supports(episode.supports))
    np.testing.assert_allclose(logits, 2 * plain)


def test_its_training_is_keyed_on_its_source(soft_kmeans, shapes, monkeypatch):
    monkeypatch.setattr(soft_kmeans, "revision", 1)
    asked = shapes, ModelSpec("softkmeans"), EpisodeSettings()
    before = prepare_task(*asked).key()
    with Path(sys.modules["mine"].__file__).open("a") as file:
        file.write("# An edit.\n")
    assert prepare_task(*asked).key() != before
