"""What every registered method must do. A new method joins these tests by being registered."""

import pytest

import fewshift
from fewshift.episodes.plan import EpisodeSettings
from fewshift.heads.conformance import CHECKS
from fewshift.jobs import QUIET
from fewshift.methods import method_class
from fewshift.models.model import load_model
from fewshift.models.source import Source, cached_maps
from fewshift.models.spec import ModelSpec
from fewshift.training.episodic import validation_score
from fewshift.training.task import prepare_task

pytestmark = pytest.mark.parametrize("name", fewshift.method_names())


def short(name):
    return {"steps": 3} if hasattr(method_class(name).Params, "steps") else {}


@pytest.mark.parametrize("check", CHECKS)
def test_conformance(name, check):
    check(method_class(name))


def test_a_saved_run_scores_as_it_did_in_training(name, shapes, tmp_path):
    run = fewshift.train(shapes, method=name, settings=short(name), out=tmp_path / "run")
    model = load_model(ModelSpec(run=str(run.path)))
    task = prepare_task(shapes, ModelSpec(name), EpisodeSettings())
    maps = cached_maps(
        model.extractor, shapes, task.validation_rows, whole=model.needs.maps, context=QUIET
    )
    source = Source(maps, model.vocabulary(shapes, task.validation.supports, QUIET))
    assert validation_score(model.method, source, task, QUIET) == run.validation_score
