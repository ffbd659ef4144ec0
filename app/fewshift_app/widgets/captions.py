"""What a tile says about its photo."""

from pathlib import Path

from fewshift.analysis.predictions import Prediction
from fewshift.data.dataset import Photo
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace

UNKNOWN = "Unknown"


def labelled_caption(workspace: Workspace, photo: Photo) -> Caption:
    help = "\n".join(filter(None, (photo.label, photo.attribute, Path(photo.path).name)))
    return Caption(photo.label, workspace.colours.of(photo.label), photo.attribute, help=help)


def query_caption(workspace: Workspace, photo: Photo) -> Caption:
    """The predicted class, with the truth below it."""
    truth = " ".join(filter(None, (photo.attribute, photo.label)))
    detail = f"is {truth}" if photo.label else Path(photo.path).name
    answer = workspace.scoring.of(photo)
    if answer is None:
        return Caption("…", detail=detail)
    return Caption(
        answer.label or UNKNOWN,
        workspace.colours.of(answer.label) if answer.label else "",
        detail,
        answer.correct,
        f"{answer.confidence:.0%}",
        f"{verdict(answer)}\n{f'It is {truth}.' if photo.label else detail}",
    )


def verdict(answer: Prediction) -> str:
    if answer.label is None:
        return f"Unlike every class. The nearest is {answer.nearest}."
    start = {True: "Right: predicted", False: "Wrong: predicted", None: "Predicted"}[answer.correct]
    copy = " This photo is also a support." * answer.is_support
    return f"{start} {answer.label}, with {answer.confidence:.0%} confidence.{copy}"
