"""What a tile says of a photo to label."""

from collections.abc import Mapping
from pathlib import Path

from fewshift.data.dataset import Photo
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.review import Label
from fewshift_app.views.captions import NONE_OF_THESE, verdict
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace


def label_caption(
    workspace: Workspace, photo: Photo, answers: Mapping[str, Label], guesses: Guesses
) -> Caption:
    colour, file = workspace.colours.of, Path(photo.path).name
    if photo.path in answers:
        name = answers[photo.path]
        return Caption(name or NONE_OF_THESE, colour(name) if name else "", tag="Yours", help=file)
    guess = guesses.get(photo.path)
    if guess is None or not guess.nearest or len(guesses.classes) < 2:
        return Caption(file, help=file)
    help = f"{verdict(guess)}\n{file}"
    if guess.label is None:
        return Caption(f"near {guess.nearest}", help=help, is_unknown=True)
    return Caption(guess.label, colour(guess.label), tag=f"{guess.confidence:.0%}", help=help)
