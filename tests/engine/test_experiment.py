"""Seeds, training elsewhere, shots, and the credit for a lead."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import fewshift
from fewshift.data.demo import GLYPHS
from fewshift.reports.scores import scores_table
from fewshift.results.evaluation import over_seeds
from fewshift_app.launch import main
from helpers import draw_folder

pytestmark = pytest.mark.usefixtures("stand_in_hub")
WHITENED = {"method": "protonet", "settings": {"whiten": True}}
MCD = {"method": "mcd", "settings": {"steps": 2}}
FEW = {"episodes": 60}


@pytest.fixture(scope="module")
def unsplit(tmp_path_factory):
    glyphs = dict([*GLYPHS["train"].items()][-8:])
    return draw_folder(tmp_path_factory.mktemp("data") / "unsplit", glyphs, photos=3, seed=5)


def test_whitening_gets_its_own_row_and_share_whichever_model_is_first(shapes):
    result = fewshift.compare(shapes, ["protonet", MCD], **FEW)
    [control] = result.controls[1]
    assert control.score == fewshift.evaluate(shapes, **WHITENED, **FEW).score
    whitening, rest = result.shares()
    assert whitening.gain.value == pytest.approx(control.score - result.evaluations[0].score)
    assert whitening.gain.value + rest.gain.value == pytest.approx(result.difference().value)
    assert (whitening.parts, rest.parts[0]) == (("whitening",), "the method")
    assert "from whitening" in result.verdict()
    assert [row[:4] for row in scores_table(result).text_rows()[:2]] == [
        ["ProtoNet", "ResNet-18", "none", "none"],
        ["ProtoNet with whitening", "ResNet-18", "whitening", "shapes"],
    ]
    turned = fewshift.compare(shapes, [MCD, "protonet", WHITENED], **FEW)
    assert turned.shares()[1].gain.value == pytest.approx(-whitening.gain.value)
    assert len(turned.rows) == 3


def test_a_backbone_gets_its_own_share(shapes):
    result = fewshift.compare(shapes, ["protonet", "auto"], **FEW)
    assert [share.name for share in result.shares()] == ["the backbone", "the method"]
    alone = fewshift.evaluate(shapes, backbone="siglip2", **FEW)
    assert result.controls[1][0].score == pytest.approx(alone.score, abs=0.5)
    joint = fewshift.compare(shapes, [WHITENED, "auto"], **FEW)
    assert "joint effect of the method, the backbone and whitening" in joint.verdict()


def test_each_seed_is_the_single_run_of_that_seed_with_its_own_split(unsplit):
    record = fewshift.compare(unsplit, ["protonet", WHITENED], seed=4, seeds=3, **FEW).summary()
    alone = fewshift.compare(unsplit, ["protonet", WHITENED], seed=5, **FEW).summary()
    assert record["seeds"][1]["differences"] == alone["differences"]
    leads = [seed["difference"] for seed in record["seeds"]]
    assert (record["difference"], record["sd"]) == pytest.approx(
        (np.mean(leads), np.std(leads, ddof=1))
    )
    model = record["results"][1]
    assert model["hm"] == pytest.approx(np.mean([seed["hm"] for seed in model["seeds"]]))
    assert len({seed["classes"] for seed in model["seeds"]}) > 1
    fixed = fewshift.evaluate(unsplit, **WHITENED, seeds=2, split_seed=1, **FEW)
    assert len({seed.episodes.plan.classes for seed in fixed.seeds}) == 1


def test_training_elsewhere_equals_a_run_from_there(shapes, small_folder):
    run = fewshift.train(shapes, **WHITENED)
    across = fewshift.evaluate(small_folder, **WHITENED, train_on=shapes, **FEW)
    assert across.score == fewshift.evaluate(small_folder, model=run, **FEW).score
    assert across.summary()["trained_on"] == "shapes"
    repeated = fewshift.evaluate(small_folder, model=run, seeds=2, **FEW)
    assert "not its training" in scores_table(repeated).plain()
    with pytest.raises(fewshift.FewshiftError, match="trained already"):
        fewshift.evaluate(small_folder, model=run, train_on=shapes)


@pytest.mark.parametrize("wrong", [{"seeds": 0}, {"seeds": [0, 1]}, {"by_shots": [1, 500]}])
def test_a_wrong_experiment_is_refused(shapes, wrong):
    with pytest.raises(fewshift.FewshiftError, match=r"how many seeds|500-shot"):
        fewshift.evaluate(shapes, **wrong)


def test_features_of_one_data_set_cannot_train_on_another(shapes, small_folder):
    with pytest.raises(fewshift.FewshiftError, match="Use a backbone"):
        fewshift.evaluate(small_folder, features=np.ones((24, 4)), train_on=shapes)


def test_rows_are_marked_as_transductive_and_untrained(shapes):
    options = {"dirichlet": 2, "all_classes": True, "by_shots": [1, 2], **FEW}
    first, second = fewshift.evaluate(shapes, method="bdcspn", seeds=2, **options).seeds
    first = replace(first, title="marked", provenance={**first.provenance, "untrained": True})
    table = scores_table(over_seeds([first, second]))
    assert table.rows[0][0] == "BD-CSPN (untrained in 1 of 2 seeds)†"
    assert "sees the other queries" in table.latex()


def test_one_command_writes_the_tables_and_figures(shapes_folder, small_folder, tmp_path, capsys):
    command = ["compare", str(small_folder), f"--train-on={shapes_folder}", "--seeds=2", "--json"]
    models = ["--method=protonet", "--method=protonet,whiten=true", "--episodes=40"]
    for name, more in (("scores", []), ("shots", ["--by-shots", "2", "1"])):
        files = [f"--save={tmp_path / name}.csv", f"--save={tmp_path / name}.tex"]
        assert not main([*command, *models, *files, f"--plot={tmp_path / name}.pdf", *more])
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "standard deviation over 2 seeds" in (tmp_path / f"{name}.tex").read_text("utf-8")
    model = json.loads(capsys.readouterr().out.splitlines()[-1])["results"][1]
    scores, shots = (
        [*csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines())][1]
        for name in ("scores.csv", "shots.csv")
    )
    assert (scores["Trained on"], float(scores["HM sd"])) == ("shapes", model["sd"])
    assert [point["shots"] for point in model["by_shots"]] == [1, 2]
    assert float(shots["2-shot"]) == model["by_shots"][1]["hm"]


def test_a_model_that_loses_still_owns_its_parts(shapes):
    result = fewshift.compare(shapes, ["protonet", MCD], **FEW)
    first, rival = result.evaluations
    losing = replace(result, evaluations=(first, replace(rival, scores=-rival.scores)))
    gain = f"{result.shares()[0].gain.value:.1f}".replace("-", "−")
    assert losing.verdict().startswith("ProtoNet beats")
    assert f"{rival.title} gets {gain} " in losing.verdict()
