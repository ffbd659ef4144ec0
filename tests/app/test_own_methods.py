"""The user's own method, checkpoint and features, in the window."""

import shutil

import numpy as np
import pytest
import torch
from PySide6.QtWidgets import QCheckBox, QLabel

import fewshift
from fewshift import methods, plugins
from fewshift.features.backbones import small
from fewshift.models.spec import ModelSpec
from helpers import soft_kmeans_by_loop

pytestmark = pytest.mark.usefixtures("stand_in_hub")


def words_on_screen(user):
    return " ".join(label.text() for label in user.window.findChildren(QLabel) if label.isVisible())


def scored(user):
    user.workspace.sampling.change({"protocol": "standard", "episodes": 20})
    user.settle()
    user.page("Failures")
    return user.workspace.evaluator.result


def test_the_documented_method_scores_as_a_plain_loop(documented_plugin, user, pick):
    train = user.page("Train")
    pick(documented_plugin)
    user.choose("Load a plugin")
    assert "Soft k-means in the Method menu" in words_on_screen(user)
    assert train.method.findText("Soft k-means") >= 0
    user.choose("Soft k-means", user.window.header.method)
    result = scored(user)
    features = fewshift.embed(user.workspace.data.dataset.paths).features
    assert result.score == pytest.approx(soft_kmeans_by_loop(features, result.episodes))

    page = user.page("Compare")
    user.workspace.comparing.choose(user.workspace.comparing.entries[:1])
    user.choose("Soft k-means", page.entries.add)
    user.press("Compare", page)
    assert user.workspace.comparing.outcome.comparison.evaluations[1].score == result.score
    assert str(documented_plugin) in page.command()

    source = documented_plugin.read_text()
    documented_plugin.write_text(source.replace("return -torch", "return torch"))
    user.choose("Load a plugin")
    assert user.workspace.comparing.outcome is None
    assert scored(user).score < 20 < result.score


def test_a_project_waits_for_its_plugin(documented_plugin, launch, shapes_folder, pick):
    user = launch(shapes_folder, [documented_plugin])
    user.choose("Soft k-means", user.window.header.method)
    file = user.workspace.projects.file
    user.window.close()
    del methods._registered["softkmeans"], plugins.LOADED[str(documented_plugin)]

    user = launch(file)
    for title in ("Train", "Compare", "Map", "Failures", "Label", "Episode"):
        user.page(title)
    assert f"comes from {documented_plugin}" in words_on_screen(user)
    assert user.window.header.method.text().startswith("softkmeans")
    assert "softkmeans" not in fewshift.method_names()
    assert user.workspace.projects.save()
    saved = fewshift.open_project(file)
    assert (saved.model.method, saved.plugins) == ("softkmeans", (str(documented_plugin),))
    pick(documented_plugin)
    user.press("Load a plugin…")
    assert user.workspace.model.loaded.title == "Soft k-means"


def test_a_broken_plugin_leaves_the_window_working(documented_plugin, launch, shapes_folder):
    source = documented_plugin.read_text()
    documented_plugin.write_text("\n1 / 0")
    user = launch(shapes_folder, [documented_plugin])
    assert "softkmeans.py, line 2: ZeroDivisionError" in words_on_screen(user)
    assert user.workspace.model.loaded
    documented_plugin.write_text(source)
    user.press("Load again")
    assert "softkmeans" in user.workspace.engine.methods


def test_features_and_a_checkpoint_serve_as_the_backbone(user, pick, tmp_path, shapes_folder):
    dataset, model = user.workspace.data.dataset, user.workspace.model
    np.save(tmp_path / "X.npy", np.eye(len(dataset.classes))[dataset.class_ids])
    pick(tmp_path / "X.npy")
    user.choose("Precomputed features", user.window.header.backbone)
    queries = user.workspace.episode.current.queries
    assert all(user.workspace.scoring.of(photo).correct for photo in queries)
    user.workspace.selection.set(queries[:1])
    user.settle()
    assert "Margin" in words_on_screen(user)
    assert not [
        box
        for box in user.window.findChildren(QCheckBox)
        if box.isVisible() and "decided" in box.text()
    ]
    user.page("Map")
    assert scored(user).score == 100
    assert "--features" in user.window.pages.current.command()

    workspace, given = user.workspace, ModelSpec("mcd", backbone=model.spec.backbone)
    holders = workspace.training, workspace.studies, workspace.second_model
    for holder in holders:
        holder.spec = given
    workspace.comparing.choose([ModelSpec("protonet"), given, ModelSpec("mcd")])
    user.page("Data")
    workspace.data.reopen()
    user.settle()
    assert (workspace.training.spec, workspace.comparing.entries[1]) == (given, given)
    workspace.data.open(str(shutil.copytree(shapes_folder, tmp_path / "as long")))
    user.settle()
    assert [holder.spec for holder in holders] == [ModelSpec("mcd")] * 3
    assert workspace.comparing.entries == (ModelSpec("protonet"), ModelSpec("mcd"))
    assert not model.loaded.extractor.backbone.is_precomputed

    torch.save(small.conv4(84).state_dict(), tmp_path / "mine.pth")
    pick(tmp_path / "mine.pth")
    user.choose("A checkpoint", user.window.header.backbone)
    assert scored(user).provenance["weights"] == "checkpoint"
