"""The window, the command line and the API give the same answers."""

import json

import pytest

import fewshift
from fewshift.data.demo import GLYPHS
from fewshift.models.spec import ModelSpec
from fewshift_app.launch import main
from helpers import draw_folder

EPISODES = 20


@pytest.fixture
def command(capsys, stand_in_hub):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def evaluated_alike(user, command, folder, **model):
    """The window's evaluation, once the other two have matched it."""
    user.workspace.sampling.change({"episodes": EPISODES})
    user.page("Failures")
    shown = user.workspace.evaluator.result
    called = fewshift.evaluate(folder, episodes=EPISODES, **model)
    flags = [part for name, value in model.items() for part in (f"--{name}", value)]
    printed = command("evaluate", folder, "--episodes", EPISODES, *flags)
    assert shown.episodes.queries.tolist() == called.episodes.queries.tolist()
    assert shown.scores == pytest.approx(called.scores, abs=1e-4)
    for name in shown.estimates:
        assert printed[name] == shown.summary()[name] == called.summary()[name]
    return shown


def test_a_method_that_learns_from_the_training_classes(launch, command, tmp_path):
    for split, count in (("train", 10), ("test", 3)):
        draw_folder(tmp_path / split, dict([*GLYPHS[split].items()][:count]))
    user = launch(tmp_path)
    user.workspace.model.use_method("auto")
    evaluated_alike(user, command, tmp_path, method="auto")
    assert user.workspace.model.loaded.adapted_to[0] == user.workspace.data.dataset.fingerprint


def test_a_run_on_new_photos_of_its_training_classes(launch, command, shapes_folder, tmp_path):
    run = fewshift.train(shapes_folder, method="protonet")
    trained_on = dict([*GLYPHS["train"].items()][:3])
    folder = draw_folder(tmp_path / "new", trained_on, seed=7)
    user = launch(folder)
    user.workspace.model.use_run(run)
    shown = evaluated_alike(user, command, folder, model=run.path)
    assert shown.episodes.plan.classes == tuple(trained_on)
    assert any("not novel" in note for note in user.workspace.evaluator.notes)


def test_a_comparison(user, command, shapes_folder):
    user.workspace.sampling.change({"episodes": EPISODES})
    user.workspace.comparing.choose([ModelSpec("protonet"), ModelSpec("auto")])
    user.settle()
    user.workspace.comparing.start()
    user.settle()
    shown = user.workspace.comparing.outcome.comparison
    called = fewshift.compare(shapes_folder, ["protonet", "auto"], episodes=EPISODES)
    methods = ("--method", "protonet", "--method", "auto")
    printed = command("compare", shapes_folder, *methods, "--episodes", EPISODES)
    assert printed["difference"] == shown.difference(1).value == called.difference(1).value


def test_predictions_from_a_folder_of_examples(user, command, small_folder, tmp_path):
    inbox = draw_folder(tmp_path, dict([*GLYPHS["test"].items()][:3]), photos=1, seed=7)
    paths = sorted(inbox.rglob("*.jpg"))
    user.drop(user.page("Label"), small_folder)
    user.drop(user.page("Episode").queries.area, *paths)
    shown, called = user.workspace.scoring.predictions, fewshift.predict(small_folder, paths)
    printed = command("predict", "--support", small_folder, *paths)["predictions"]
    assert len(printed) == len(paths)
    for row in printed:
        for answer in (shown.by_path[row["path"]], called.by_path[row["path"]]):
            assert answer.label == row["label"]
            assert answer.confidence == pytest.approx(row["confidence"], abs=1e-3)
