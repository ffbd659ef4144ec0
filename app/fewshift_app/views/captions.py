"""What a tile says about its photo."""

from pathlib import Path
from typing import TYPE_CHECKING

from fewshift.data.dataset import Photo
from fewshift.results.predictions import Prediction
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.health import Health

UNKNOWN, NONE_OF_THESE = "Unknown", "None of these"


def labelled_caption(workspace: Workspace, photo: Photo) -> Caption:
    attribute = attribute_text(workspace, photo)
    help = "\n".join(filter(None, (photo.label, attribute, Path(photo.path).name)))
    if not photo.label:
        return Caption(Path(photo.path).name, detail=attribute, help=help)
    return Caption(photo.label, workspace.colours.of(photo.label), attribute, help=help)


def attribute_text(workspace: Workspace, photo: Photo) -> str:
    tag = workspace.data.tags.get(photo.path)
    if tag is None:
        return photo.attribute
    return f"{tag.attribute} (model-labelled)" if tag.model_labelled else tag.attribute


def query_caption(workspace: Workspace, photo: Photo) -> Caption:
    """The predicted class, with the true attribute and class below it."""
    truth = " ".join(filter(None, (photo.attribute, photo.label)))
    answer = workspace.scoring.of(photo)
    detail = truth or Path(photo.path).name
    if answer is None:
        return Caption("…", detail=detail)
    help = f"{verdict(answer)}\n{f'Labelled {truth}.' if photo.label else detail}"
    if answer.label is None:
        return Caption(f"near {answer.nearest}", detail=detail, help=help, is_unknown=True)
    return Caption(
        answer.label,
        workspace.colours.of(answer.label),
        detail,
        answer.correct,
        f"{answer.confidence:.0%}",
        help,
        is_flipped=answer.correct is not None and photo.path in workspace.scoring.flips,
    )


def verdict(answer: Prediction) -> str:
    if answer.label is None:
        return f"Unknown: unlike every class. The nearest is {answer.nearest}."
    start = {True: "Right: predicted", False: "Wrong: predicted", None: "Predicted"}[answer.correct]
    copy = " This photo is also a support." if answer.is_support else ""
    return f"{start} {answer.label}, with {answer.confidence:.0%} confidence.{copy}"


def support_warnings(health: "Health | None") -> dict[str, tuple[str, str]]:
    """A word for the tile and a sentence about it, by path."""
    warnings = {}
    for first, second in health.duplicates if health else ():
        for photo, other in ((first, second), (second, first)):
            warnings[photo.path] = (
                "Copy",
                f"The same, or nearly, as {Path(other.path).name} in {other.label}.",
            )
    for suspect in health.suspects if health else ():
        sentence = f"It may be mislabelled: it looks like {suspect.looks_like}."
        warnings[suspect.photo.path] = ("Odd", sentence)
    return warnings
