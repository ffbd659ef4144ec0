"""How Quick sets its own rate and length, and what MCD and TFFCN then do with attributes."""

import json
from itertools import chain, repeat

import numpy as np
import pytest

import fewshift
from fewshift import Cancelled, FewshiftError
from fewshift.episodes.plan import EpisodeSettings
from fewshift.methods import method_class
from fewshift.models.spec import ModelSpec
from fewshift.training import episodic
from fewshift.training.task import prepare_task
from fewshift_app.launch import main
from helpers import Watcher, at_step, same_weights


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(episodic, "_PATIENCE", (2, 2))


def validate_as(monkeypatch, *scores):
    """The last score repeats. Returns the weights that each validation saw."""
    coming, seen = chain(scores, repeat(scores[-1])), []

    def validate(method, *_):
        seen.append(method.metric.log_temperature.item())
        return next(coming)

    monkeypatch.setattr(episodic, "validation_score", validate)
    return seen


def test_a_stall_returns_to_the_best_weights_at_a_lower_rate_and_five_end_it(
    shapes, impatient, monkeypatch
):
    seen = validate_as(monkeypatch, 50, 60, 55)
    run = fewshift.train(shapes, method="am3")
    assert (run.best_step, len(run.losses)) == (2, 12)
    moved = np.abs(np.array(seen[2:]) - seen[1])
    assert (np.diff(moved) < 0).all()
    assert moved[-1] < moved[0] / 20


def test_a_given_rate_takes_every_step(shapes, impatient, monkeypatch):
    validate_as(monkeypatch, 50)
    run = fewshift.train(shapes, method="am3", settings={"learning_rate": 1e-4, "steps": 20})
    assert len(run.losses) == 20


def test_training_resumes_at_the_rate_that_it_had_reached(shapes, impatient):
    options = {"method": "am3", "settings": {"steps": 20}}
    whole = fewshift.train(shapes, **options)
    with pytest.raises(Cancelled):
        fewshift.train(shapes, context=Watcher(at_step("", 7)), **options)
    resumed = fewshift.train(shapes, **options)
    assert same_weights(whole, resumed)
    assert resumed.losses == whole.losses


def test_a_gain_that_may_be_chance_keeps_the_first_weights(shapes, monkeypatch):
    validate_as(monkeypatch, 50, 50.9)
    watcher = Watcher()
    run = fewshift.train(shapes, method="am3", settings={"steps": 2}, context=watcher)
    assert (run.best_step, run.validation_score) == (0, 50)
    assert "may be chance" in watcher.notes
    assert same_weights(run, fewshift.train(shapes, method="am3", settings={"steps": 0}))


@pytest.mark.parametrize(("method", "crop_from"), [("mcd", 0), ("tffcn", 257)])
def test_only_tffcn_s_paper_recipe_crops_test_photos(shapes, method, crop_from):
    task = prepare_task(shapes, ModelSpec(method, recipe="paper"), EpisodeSettings())
    assert (task.plan.ways, task.plan.queries > 2) == (5, True)
    assert task.backbone.crop_from == (crop_from and int(task.backbone.size * 1.15))


@pytest.mark.parametrize("name", ["mcd", "am3", "agam", "mapnet", "tffcn"])
def test_a_run_from_before_a_switch_existed_scores_with_it_off(shapes, name):
    recent = {field.name: False for field in method_class(name).Params.fields() if field.is_recent}
    run = fewshift.train(shapes, method=name, settings={"steps": 1} | recent)
    before = fewshift.evaluate(shapes, model=run, shots=3, episodes=5).scores
    record = json.loads((run.path / "run.json").read_bytes())
    record["settings"] = {key: run.settings[key] for key in run.settings.keys() - recent.keys()}
    (run.path / "run.json").write_text(json.dumps(record))
    assert recent
    assert np.array_equal(fewshift.evaluate(shapes, model=run, shots=3, episodes=5).scores, before)


def test_on_the_demo_mcd_moves_the_attribute_out_and_tffcn_generates_others(capsys):
    demo, short = fewshift.demo_dataset(), {"steps": 1}
    assert main(["probe", str(demo.source), "--set", "steps=1", "--json"]) == 0
    read = json.loads(capsys.readouterr().out)["readings"]
    assert read["query"]["of_attribute"] < read["backbone"]["of_attribute"] - 10
    assert read["query"]["of_class"] > read["backbone"]["of_class"] - 2
    assert read["attribute"]["of_attribute"] > read["attribute"]["of_class"] + 10
    generated, control = (
        fewshift.evaluate(demo, method="tffcn", settings=short | noise, episodes=300).estimates
        for noise in ({}, {"noise": 0})
    )
    assert generated["dsa"].value > control["dsa"].value + 2


def test_probes_need_attributes(small_folder, stand_in_hub):
    dataset = fewshift.load_dataset(small_folder)
    dataset.attribute_ids[:] = -1
    with pytest.raises(FewshiftError, match="two attributes"):
        fewshift.probe(dataset, method="protonet")


def test_too_few_classes_are_offered_the_saved_runs_from_other_data(shapes):
    fewshift.train(shapes, method="protonet")
    other = fewshift.train(fewshift.demo_dataset(), method="protonet")
    watcher = Watcher()
    fewshift.train(shapes, method="protonet", context=watcher)
    assert f"on these classes: “{other.name}”." in watcher.notes
