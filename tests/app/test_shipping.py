import json
import shlex
import tempfile

import onnxruntime
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLabel

from fewshift_app.launch import main


def test_the_dialog_measures_both_models_and_saves_the_one_chosen(
    owner, page, photos, pick, monkeypatch
):
    scratch = photos / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("fewshift.runtime.second_process.SecondProcess.run", lambda _, f, c: f())
    owner.choose("Export the classifier", settle=False)
    owner.press("Cancel", owner.dialog)
    assert not [*scratch.glob("fewshift-*")]

    owner.choose("Export the classifier")
    for choice in owner.dialog.choices.values():
        shown = " ".join(label.text() for label in choice.findChildren(QLabel))
        assert all(part in shown for part in (" MB", " ms", "% of 6 held-out photos", "About "))
    small = owner.dialog.choices["small"]
    owner.bot.keyClick(small.option, Qt.Key.Key_Space)
    size = small.figures["Size"][0].text()
    pick(photos / "model.onnx")
    owner.press("Export…", owner.dialog)
    session = onnxruntime.InferenceSession(photos / "model.onnx")
    assert session.get_modelmeta().custom_metadata_map["method"] == "small"
    assert size == f"{(photos / 'model.onnx').stat().st_size / 1e6:.1f} MB"
    assert "model_sort.py and model_report.html" in owner.window.banner.notice.text
    assert not [*scratch.glob("fewshift-*")]


def test_the_copied_command_gives_the_label_pages_guesses_while_it_is_open(owner, page, capsys):
    owner.bot.keyClicks(owner.window.focusWidget(), "2")
    owner.settle()
    assert owner.workspace.review.current.answers
    owner.choose("Copy as command")
    words = shlex.split(QGuiApplication.clipboard().text())
    assert main([*words[1:], "--json"]) == 0
    rows, guesses = json.loads(capsys.readouterr().out), owner.workspace.labelling.guesses
    assert {
        row["path"]: (row["label"], round(row["confidence"], 3)) for row in rows["predictions"]
    } == {path: (guess.label, round(guess.confidence, 3)) for path, guess in guesses.items()}


def test_int8_predicts_and_exports(owner, page, photos, pick, monkeypatch):
    monkeypatch.setattr("fewshift.runtime.second_process.SecondProcess.run", lambda _, f, c: f())
    monkeypatch.setattr("fewshift.features.backbones.Backbone.has_int8", True)
    monkeypatch.setattr("fewshift.features.backbones.quantising._CROPS", 2)
    owner.choose("int8", owner.window.header.device)
    assert owner.workspace.model.loaded.extractor.is_int8
    assert owner.workspace.labelling.guesses
    pick(photos / "model.onnx")
    owner.choose("Export the classifier", settle=False)
    owner.press("Export…", owner.dialog)
    assert "agrees with Fewshift on" in owner.window.banner.notice.text
