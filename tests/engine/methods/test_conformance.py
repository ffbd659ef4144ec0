"""What every registered method must do. A new method joins these tests by being registered."""

import numpy as np
import pytest
import torch

import fewshift
from fewshift.heads.inputs import membership
from fewshift.methods import method_class
from fewshift.models.model import load_model
from fewshift.models.source import Source, cached_maps
from fewshift.models.spec import ModelSpec
from helpers import build_method, logits_of, random_episode, random_examples

pytestmark = pytest.mark.parametrize("name", fewshift.method_names())
CPU = torch.device("cpu")


def short(name):
    return {"steps": 3} if hasattr(method_class(name).Params, "steps") else {}


@torch.no_grad()
def codes(method, episodes, supports, queries):
    given = random_examples(episodes * supports, seed=4)
    asked = random_examples(episodes * queries, seed=5)
    return (
        method.encode_supports(method.prepared(given)).unflatten(0, (episodes, supports)),
        method.encode_queries(method.prepare(asked.maps)).unflatten(0, (episodes, queries)),
    )


@pytest.mark.parametrize("additions", [True, False])
def test_classes_may_have_different_numbers_of_supports(name, additions):
    method = build_method(name, additions=additions)
    supports, queries = codes(method, 2, 6, 7)
    logits = method.score(supports, membership([1, 3, 2], CPU), queries)
    assert logits.shape == (2, 7, 3)
    assert logits.isfinite().all()


def test_the_same_seed_gives_the_same_scores(name):
    first, second = (logits_of(build_method(name, seed=7), random_episode()) for _ in range(2))
    assert np.array_equal(first, second)


def test_a_batch_scores_as_one_query_at_a_time_does(name):
    method, members = build_method(name), membership([2, 2, 2], CPU)
    supports, queries = codes(method, 3, 6, 4)
    together = method.score(supports, members, queries)
    for episode, query in np.ndindex(3, 4):
        alone = method.score(supports[episode, None], members, queries[episode, query, None, None])
        torch.testing.assert_close(alone[0, 0], together[episode, query], atol=1e-3, rtol=1e-4)


def test_a_photo_is_encoded_the_same_alone_and_in_company(name):
    method, examples = build_method(name), random_examples(5)
    together, alone = (method.encode_supports(method.prepared(e)) for e in (examples, examples[:1]))
    torch.testing.assert_close(alone[0], together[0], atol=1e-4, rtol=1e-4)


def test_training_on_one_episode_lowers_its_loss(name):
    method, episode = build_method(name, additions=False), random_episode()
    if not list(method.parameters()):
        assert not method.needs(method.params).training
        return
    optimizer = torch.optim.Adam(method.parameters(), 1e-3)
    totals = []
    for _ in range(15):
        torch.manual_seed(0)
        total = sum(method.train().losses(episode).values())
        optimizer.zero_grad()
        total.backward()
        optimizer.step()
        totals.append(total.item())
    assert totals[-1] < totals[0]


def test_the_map_has_a_point_for_each_support_and_prototype(name):
    method = build_method(name)
    supports, queries = codes(method, 1, 5, 2)
    marks = method.landmarks(supports[0], membership([2, 3], CPU))
    width = method.points(queries[0]).shape[1]
    assert (marks.supports.shape, marks.prototypes.shape) == ((5, width), (2, width))


def test_a_saved_run_scores_as_it_did_in_training(name, shapes, tmp_path):
    from fewshift.episodes.plan import EpisodeSettings
    from fewshift.jobs import QUIET
    from fewshift.training.episodic import validation_score
    from fewshift.training.task import prepare_task

    run = fewshift.train(shapes, method=name, settings=short(name), out=tmp_path / "run")
    model = load_model(ModelSpec(run=str(run.path)))
    task = prepare_task(shapes, ModelSpec(name), EpisodeSettings())
    maps = cached_maps(
        model.extractor, shapes, task.validation_rows, whole=model.needs.maps, context=QUIET
    )
    source = Source(maps, model.vocabulary(shapes, task.validation.supports, QUIET))
    assert validation_score(model.method, source, task, QUIET) == run.validation_score
