from dataclasses import replace

import pytest

import fewshift
from fewshift import Cancelled, FewshiftError
from fewshift.studies import STUDIES
from helpers import Watcher

BRIEF = {"episodes": 4, "shots": 1}


def reproduce(name, data, **options):
    settings = {"steps": 1} if STUDIES[name].rows else {}
    return fewshift.reproduce(name, data, **{"settings": settings, **BRIEF, **options})


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_writes_its_table(name, shapes, tmp_path):
    result = reproduce(name, shapes, out=tmp_path)
    study = STUDIES[name]
    suffixes = {".md", ".csv", ".tex", ".json"}
    suffixes |= {".png", ".svg"} if study.axis or study.kind == "maps" else set()
    assert {path.suffix for path in tmp_path.iterdir()} == suffixes
    labels = [row.label for row in study.rows if row.recipe != "paper"]
    untrained = {record["row"] for record in result.record["results"] if record.get("untrained")}
    labels = [f"{label} (untrained)" if label in untrained else label for label in labels]
    assert [row[0] for row in result.table.rows] == (labels or ["train", "val", "test"])


def test_a_study_agrees_with_evaluate_and_records_how_to_repeat_it(shapes):
    record = reproduce("mcd-ablation", shapes, episodes=50, seed=5).record["results"][-1]
    again = fewshift.evaluate(
        shapes, **{name: record[name] for name in ("method", "settings", "episodes", "seed")}
    )
    assert (record["hm"], record["fingerprint"]) == (again.score, shapes.fingerprint)
    assert "torch" in record["versions"]


def test_an_interrupted_study_continues_without_repeating_rows(shapes):
    with pytest.raises(Cancelled):
        reproduce(
            "mcd-ablation", shapes, context=Watcher(lambda e: "Row 5" in getattr(e, "text", ""))
        )
    watcher = Watcher()
    assert len(reproduce("mcd-ablation", shapes, context=watcher).table.rows) == 5
    assert (
        sum(
            getattr(event, "stage", "") == "Scoring episodes" and not event.done
            for event in watcher.events
        )
        == 1
    )


def test_published_scores_stand_beside_ours_only_on_the_papers_data(shapes):
    assert "published" not in reproduce("mcd-ablation", shapes).table.plain()
    table = reproduce("mcd-ablation", replace(shapes, benchmark="mit-states")).table
    assert table.rows[-1][-1] == "64.19 / 59.53 / 61.77"
    assert "weights: pretrained" in table.markdown()


def test_the_paper_recipe_adds_both_baselines(shapes):
    settings = {"image_size": 32, "pretrain_epochs": 1, "distill_epochs": 1}
    settings |= {"episode_epochs": 1, "episodes_per_epoch": 1}
    data = replace(shapes, benchmark="cifar-fs")
    table = reproduce(
        "tffcn-table", data, recipe="paper", backbone="conv4", settings=settings
    ).table
    assert [(row[0], row[-1]) for row in table.rows[:3]] == [
        ("Baseline", "65.71 (resnet18)"),
        ("Baseline-KD", "69.15 (resnet18)"),
        ("TFFCN", "73.00 (resnet18)"),
    ]
    assert "weights: from scratch" in table.plain()


def test_a_setting_that_no_row_has_is_refused(shapes):
    with pytest.raises(FewshiftError, match="'generated'"):
        reproduce("mcd-gamma", shapes, settings={"generated": 3})
