"""The command contract, through the same entry point as the installed command."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fewshift
from fewshift_app.launch import main
from helpers import draw_bursts


@pytest.fixture
def run(capsys, stand_in_hub):
    def command(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def test_list_names_methods_and_backbones(run):
    listed = run("list")
    assert {"mcd", "tffcn", "protonet"} <= set(listed["methods"])
    assert "resnet18" in listed["backbones"]


def test_inspect_counts_and_names_what_it_skipped(run, small_folder, tmp_path):
    data = shutil.copytree(small_folder, tmp_path / "data")
    (data / "cat" / "broken.jpg").write_bytes(b"")
    report = run("inspect", data)
    assert (report["images"], report["classes"]) == (24, ["apple", "car", "cat"])
    assert len(report["attributes"]) == 2
    assert [set(item) for item in report["skipped"]] == [{"path", "reason"}]


def test_inspect_counts_near_copies_that_opening_left_for_later(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("fewshift.data.assembly._MOST_SEARCHED_AT_OPENING", 0)
    data = draw_bursts(tmp_path / "bursts", frames=2)
    assert fewshift.load_dataset(data).notes == ()
    assert run("inspect", data)["near_copies"] == 12
    main(["inspect", str(data)])
    assert "12 of 24 photos are near copies" in capsys.readouterr().out


def test_embed_writes_a_row_per_readable_image_with_paths_as_given(
    run, small_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_folder / "cat", "cat")
    (tmp_path / "bad.png").write_text("<html>")
    report = run("embed", "bad.png", "cat", "--out", "x.npy")
    assert [item["path"] for item in report["skipped"]] == ["bad.png"]
    assert all(path.startswith("cat") for path in report["paths"])
    assert np.load("x.npy").shape == (8, 64)
    assert np.array_equal(np.load("x.npy")[3], fewshift.embed(report["paths"][3]).features[0])


def test_a_wildcard_that_the_shell_left_is_expanded(run, small_folder, tmp_path):
    folder = shutil.copytree(next(small_folder.glob("cat/*")), tmp_path / "cats [new]")
    report = run("embed", folder / "*.jpg", "--out", tmp_path / "x.npy")
    assert report["paths"] == [str(folder / f"{number}.jpg") for number in range(4)]


def test_evaluate_reports_either_protocol_and_agrees_with_the_api(run, shapes_folder):
    shift = run("evaluate", shapes_folder, "--method", "protonet", "--episodes", 200)
    assert shift["hm"] == pytest.approx(
        2 * shift["ssa"] * shift["dsa"] / (shift["ssa"] + shift["dsa"])
    )
    assert shift["hm"] == fewshift.evaluate(shapes_folder, episodes=200).score
    assert shift["ssa"] > shift["dsa"] > 20
    assert 0 < shift["ci95"] < 5
    assert shift["episode_seconds"] > 0
    standard = run("evaluate", shapes_folder, "--protocol", "standard", "--ways", 3, "--shots", 5)
    assert standard["accuracy"] > 80
    assert "hm" not in standard


@pytest.mark.parametrize("method", ["mcd", "tffcn"])
def test_train_then_predict(run, method, shapes_folder, small_folder, tmp_path):
    out = tmp_path / "run"
    trained = run("train", shapes_folder, "--method", method, "--set", "steps=20", "--out", out)
    assert (trained["run"], len(trained["losses"])) == (str(out), 20)
    result = run(
        "predict", "--support", small_folder, shapes_folder / "test" / "car", "--model", out
    )
    assert len(result["predictions"]) == 18
    assert sum(row["label"] == "car" for row in result["predictions"]) >= 12
    assert all(0 <= row["confidence"] <= 1 for row in result["predictions"])


def test_a_query_that_is_also_a_support_is_flagged(run, small_folder, tmp_path, capsys):
    copy = shutil.copy(next(small_folder.glob("cat/*/0.jpg")), tmp_path / "renamed.jpg")
    [row] = run("predict", "--support", small_folder, copy)["predictions"]
    assert (row["label"], row["is_support"]) == ("cat", True)
    assert main(["predict", "--support", str(small_folder), str(copy)]) == 0
    assert capsys.readouterr().out.endswith("\t(also a support)\n")


def test_inspect_reports_photos_to_sort(run, small_folder, tmp_path, capsys):
    data = shutil.copytree(small_folder, tmp_path / "data")
    loose = shutil.copy(next(data.glob("cat/*/0.jpg")), data / "loose.jpg")
    assert run("inspect", data)["unlabelled"] == [str(loose)]
    assert main(["inspect", str(data)]) == 0
    assert "no label, to sort: 1," in capsys.readouterr().out


def test_a_reader_that_leaves_early_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fewshift", "cache"]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate DATA --ways 9", "Use 3 ways"),
        ("evaluate DATA --method nope", "Choose from"),
        ("evaluate DATA --backbone nope", "no backbone named"),
        ("evaluate DATA --device tpu", "not available"),
        ("evaluate DATA --set gamma=1", "no setting named 'gamma'"),
        ("evaluate DATA --method mcd --set gamma=nan", "gamma must be a number"),
        ("evaluate DATA --model DATA", "is not a run"),
        ("train DATA --method mcd", "needs no training"),
        ("predict --support DATA DATA --method mcd", "must be trained first"),
        ("inspect missing", "missing"),
        ("embed DATA --out photo.jpg", ".npy"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(arguments, cause, small_folder, stand_in_hub, capsys):
    assert main([str(small_folder) if word == "DATA" else word for word in arguments.split()]) == 2
    output = capsys.readouterr()
    assert cause in output.err
    assert output.out == ""


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["list"], ["torch", "PySide6"]),
        (["inspect", "demo"], ["torch", "PySide6"]),
        (["evaluate", "demo", "--episodes", "5"], ["PySide6", "gensim"]),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    script = f"""if True:
        import sys
        from fewshift_app.launch import main
        sys.exit(main({arguments}) or any(name in sys.modules for name in {unwanted}))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_failures_breaks_down_the_episodes_that_evaluate_scores(run, shapes_folder, tmp_path):
    saved = [tmp_path / f"out.{suffix}" for suffix in ("csv", "tex", "png")]
    flags = [word for path in saved for word in ("--save", path)]
    cells = run("failures", shapes_folder, "--method", "protonet", "--seed", 4, *flags)["cells"]
    shifted = [cell for cell in cells if cell["support_attribute"] != cell["query_attribute"]]
    errors = sum(cell["errors"] for cell in shifted)
    assert 100 - errors / 100 == pytest.approx(run("evaluate", shapes_folder, "--seed", 4)["dsa"])
    assert all(path.stat().st_size for path in saved)


def test_compare_gives_the_second_minus_the_first(run, shapes_folder):
    shared = [shapes_folder, "--episodes", 200]
    result = run("compare", *shared, "--method", "protonet", "--method", "mcd", "--set", "steps=2")
    first, second = (
        run("evaluate", *shared),
        run("evaluate", *shared, "--method", "mcd", "--set", "steps=2"),
    )
    assert result["difference"] == pytest.approx(second["hm"] - first["hm"])
    assert result["ci95"] > 0
    same = run("compare", *shared, "--method", "protonet", "--method", "protonet:dinov2")
    assert [entry["backbone"] for entry in same["results"]] == ["resnet18", "dinov2"]
