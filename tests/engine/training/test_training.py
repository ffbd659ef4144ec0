import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import fewshift
from fewshift import Cancelled, FewshiftError
from fewshift.data.demo import GLYPHS
from fewshift.jobs import CurvePoint
from fewshift.models import runs
from fewshift.training import episodic
from helpers import Watcher, at_step, draw_folder, same_weights

SHORT = {"steps": 10}


def test_training_reports_each_loss_term_and_keeps_the_best_validation_step(shapes):
    watcher = Watcher()
    run = fewshift.train(shapes, method="mcd", settings=SHORT, context=watcher)
    points = [event for event in watcher.events if isinstance(event, CurvePoint)]
    validation = {p.step: p.values["validation"] for p in points if "validation" in p.values}

    assert run.curves() == points
    assert len(run.losses) == 10
    assert set(points[1].values) == {"class", "reconstruction", "total"}
    assert min(validation) == 0
    assert run.validation_score == validation[run.best_step] == max(validation.values())


def test_tffcn_losses_fall(shapes):
    losses = fewshift.train(shapes, method="tffcn").losses
    assert np.mean(losses[-30:]) < np.mean(losses[:30]) - 2 * np.std(losses[:30])


def test_one_seed_gives_one_run_in_every_command(shapes):
    run = fewshift.train(shapes, method="mcd", settings=SHORT, seed=3)
    loaded = fewshift.evaluate(shapes, model=run, seed=3, episodes=50)
    fresh = fewshift.evaluate(shapes, method="mcd", settings=SHORT, seed=3, episodes=50)
    assert np.array_equal(loaded.scores, fresh.scores)
    assert run.losses != fewshift.train(shapes, method="mcd", settings=SHORT, seed=4).losses


def test_a_cancelled_run_leaves_nothing_and_resumes_to_the_same_weights(shapes, tmp_path):
    options = {"method": "mcd", "settings": SHORT}
    whole = fewshift.train(shapes, **options)
    with pytest.raises(Cancelled):
        fewshift.train(shapes, out=tmp_path / "run", context=Watcher(at_step("", 4)), **options)
    assert list(tmp_path.iterdir()) == []

    watcher = Watcher()
    resumed = fewshift.train(shapes, context=watcher, **options)
    assert "resumes at step" in watcher.notes
    assert same_weights(whole, resumed)
    assert resumed.losses == whole.losses


def test_a_damaged_checkpoint_starts_again(shapes, home):
    with pytest.raises(Cancelled):
        fewshift.train(shapes, settings=SHORT, context=Watcher(at_step("", 4)))
    [checkpoint] = home.glob("checkpoints/*.pt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    assert len(fewshift.train(shapes, settings=SHORT).losses) == 10


def test_test_classes_cannot_change_a_run(shapes_folder, stand_in_hub, tmp_path):
    other = shutil.copytree(
        shapes_folder, tmp_path / "other", ignore=shutil.ignore_patterns("test")
    )
    draw_folder(other / "test", dict([*GLYPHS["test"].items()][5:]))
    first, second = (fewshift.train(data, settings=SHORT) for data in (shapes_folder, other))
    assert same_weights(first, second)


def test_without_a_split_a_run_is_scored_only_on_classes_it_never_saw(stand_in_hub, tmp_path):
    folder = draw_folder(tmp_path / "data", dict([*GLYPHS["train"].items()][:12]), colours=["red"])
    watcher = Watcher()
    run = fewshift.train(folder, settings=SHORT, context=watcher)

    assert "validation uses standard episodes" in watcher.notes
    assert len(fewshift.evaluate(folder, episodes=5).episodes.plan.classes) == 12
    for class_folder in list(folder.iterdir()):
        class_folder.rename(folder / f"{class_folder.name} renamed")
    scored = fewshift.evaluate(folder, model=run, episodes=5).episodes.plan.classes
    assert scored == tuple(f"{name} renamed" for name in run.classes["test"])


def test_a_run_works_on_other_data_with_another_b(shapes, small_folder):
    run = fewshift.train(shapes, method="tffcn", settings=SHORT)
    results = [
        fewshift.evaluate(small_folder, model=run, episodes=20, settings={"generated": count})
        for count in (1, 50)
    ]
    assert not np.allclose(results[0].scores, results[1].scores)
    with pytest.raises(FewshiftError, match="trained with steps 10"):
        fewshift.evaluate(small_folder, model=run, settings={"steps": 5})
    with pytest.raises(FewshiftError, match="trained with backbone resnet18"):
        fewshift.evaluate(small_folder, model=run, backbone="dinov2")


def test_a_run_refuses_other_backbone_weights(shapes):
    run = fewshift.train(shapes, method="protonet")
    weights = load_file(run.path / runs.BACKBONE_FILE)
    weights["0.weight"] = weights["0.weight"] * 2
    torch.save(weights, run.path / "changed")
    del weights
    (run.path / "changed").replace(run.path / runs.BACKBONE_FILE)
    with pytest.raises(FewshiftError, match="is not the ResNet-18"):
        fewshift.evaluate(shapes, model=run)


@pytest.mark.parametrize("name", [runs.WEIGHTS_FILE, runs.BACKBONE_FILE])
def test_a_run_with_damaged_weights_is_refused_until_it_is_imported_again(shapes, tmp_path, name):
    sound = fewshift.train(shapes, method="tffcn", settings={"steps": 1}, out=tmp_path / "run")
    run = runs.rename_run(runs.import_run(sound.path), "mine")
    content = (run.path / name).read_bytes()
    (run.path / name).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(FewshiftError, match=f"{name} is damaged"):
        fewshift.evaluate(shapes, model=run)
    assert fewshift.list_runs() == [run]
    assert runs.import_run(sound.path).path != run.path


def test_runs_are_listed_renamed_imported_and_deleted(shapes, tmp_path):
    outside = fewshift.train(shapes, method="protonet", out=tmp_path / "mine")
    assert fewshift.list_runs() == []
    imported = runs.import_run(outside.path)
    assert runs.import_run(outside.path / "run.json") == imported

    runs.rename_run(imported, "<b>best</b>")
    assert [run.name for run in fewshift.list_runs()] == ["<b>best</b>"]
    runs.delete_run(imported)
    assert fewshift.list_runs() == []
    assert runs.open_run(outside.path).name == "mine"


def test_training_never_overwrites_a_folder(shapes, tmp_path):
    (tmp_path / "notes.txt").write_text("keep")
    with pytest.raises(FewshiftError, match="already exists"):
        fewshift.train(shapes, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_run_from_a_newer_release_is_refused_untouched(shapes):
    record = fewshift.train(shapes, method="protonet").path / "run.json"
    text = json.dumps(json.loads(record.read_text()) | {"format": 99})
    record.write_text(text)
    with pytest.raises(FewshiftError, match="newer Fewshift"):
        fewshift.open_run(record)
    assert record.read_text() == text


def test_quick_refuses_a_backbone_without_weights_and_offers_paper(shapes):
    with pytest.raises(FewshiftError, match="--recipe paper"):
        fewshift.train(shapes, backbone="conv4")


def test_the_demo_trains_and_shows_attribute_shift_with_no_download():
    demo = fewshift.demo_dataset()
    before = fewshift.evaluate(demo, episodes=300).estimates
    after = fewshift.evaluate(demo, method="mcd", settings=SHORT, episodes=300).estimates
    assert before["gap"].value > 15
    assert after["dsa"].value > before["dsa"].value + 10


def test_a_diverging_loss_ends_in_a_clear_message(shapes, monkeypatch):
    from fewshift.methods.mcd import MCD

    monkeypatch.setattr(MCD, "losses", lambda self, _: {"class": self.norm.bias.sum() * torch.nan})
    with pytest.raises(FewshiftError, match="Lower the learning rate"):
        fewshift.train(shapes, settings=SHORT)


@pytest.mark.parametrize(("pattern", "novel"), [("c{}", True), ("kind number {}", False)])
def test_the_same_names_in_other_data_are_scored_and_a_note_says_if_they_are_not_novel(
    pattern, novel, stand_in_hub, tmp_path
):
    glyphs = {pattern.format(n): glyph for n, glyph in enumerate([*GLYPHS["train"].values()][:8])}
    run = fewshift.train(draw_folder(tmp_path / "first", glyphs), method="protonet")
    trained = {name: glyphs[name] for name in (*run.classes["train"], *run.classes["val"])}
    watcher = Watcher()
    other = draw_folder(tmp_path / "second", trained, seed=1)
    result = fewshift.evaluate(other, model=run, episodes=5, context=watcher)
    assert set(result.episodes.plan.classes) == set(trained)
    assert ("not novel" in watcher.notes) != novel


def test_a_map_that_is_too_small_is_refused_before_pretraining(shapes):
    watcher = Watcher()
    with pytest.raises(FewshiftError, match="at least 4×4"):
        fewshift.train(
            shapes,
            method="relationnet",
            recipe="paper",
            backbone="resnet12",
            settings={"image_size": 32},
            context=watcher,
        )
    assert not any(isinstance(event, CurvePoint) for event in watcher.events)


def test_a_run_keeps_the_weights_of_its_best_validation(shapes, monkeypatch):
    scores, seen = iter([50.0, 40.0, 70.0, 60.0]), []

    def validate(method, *_):
        seen.append(method.norm.bias.detach().cpu().clone())
        return next(scores)

    monkeypatch.setattr(episodic, "validation_score", validate)
    run = fewshift.train(shapes, method="mcd", settings={"steps": 3})
    assert (run.best_step, run.validation_score) == (2, 70)
    kept = load_file(run.path / "weights.safetensors")["norm.bias"]
    assert [torch.equal(kept, weights) for weights in seen] == [False, False, True, False]


@pytest.mark.parametrize("is_fair", [False, True])
def test_a_comparison_says_when_only_some_rows_are_whitened(shapes, is_fair):
    baseline = {"method": "protonet", "settings": {"whiten": is_fair}}
    compared = fewshift.compare(
        shapes, [baseline, {"method": "mcd", "settings": SHORT}], episodes=5
    )
    assert ("from whitening" in compared.verdict()) != is_fair
