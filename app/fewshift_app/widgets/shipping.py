"""Taking the classifier away, from any page."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from fewshift.data.dataset import Photo
from fewshift_app.widgets.exporting import ask_target
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.exports import classifier_export

EXPORT_CLASSIFIER = "Classifier as ONNX…"


def export_classifier(parent: QWidget, workspace: Workspace) -> None:
    model, episode = workspace.model.loaded, workspace.episode.current
    if model is None or not workspace.scoring.has_enough_classes:
        workspace.prompts.tell("There is no classifier to export until predictions are showing.")
        return
    ranked = workspace.labelling.guesses.ranked
    checked_on = (*episode.queries, *map(Photo, ranked[:: 1 + len(ranked) // 1000]))
    export = classifier_export(
        model, replace(episode, queries=checked_on), workspace.scoring.strictness
    )
    ask_target(parent, export.title, ".onnx", partial(workspace.exports.save, export))
