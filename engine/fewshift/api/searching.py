"""Finding photos by words or by a similar photo. See docs/api.md."""

from typing import Unpack, cast

from fewshift.api.inputs import classifier_spec, image_paths
from fewshift.api.keywords import ClassifierOptions, EmbedOptions, PathLike, PathsLike, operation
from fewshift.errors import FewshiftError
from fewshift.explain.search import Matches, search_photos
from fewshift.jobs import QUIET, JobContext
from fewshift.models.model import load_model


@operation()
def search(
    words: str | None = None,
    paths: PathsLike = (),
    *,
    like: PathLike | None = None,
    context: JobContext = QUIET,
    **options: Unpack[EmbedOptions],
) -> Matches:
    """Rank photos by how well they fit some words, or by their likeness to one photo.

    It reads the same features as the method auto, so photos that auto has seen cost little.

    Parameters
    ----------
    words : str, optional
        What to look for. The backbone needs a text tower, which the default has.
    $paths
    like : path, optional
        A photo to find the like of, in place of ``words``.
    $context
    $keywords

    Returns
    -------
    Matches
        The ``paths``, best first, their ``scores``, and the ``skipped`` files.

    Examples
    --------
    >>> photos = fewshift.demo_dataset().paths[:20]
    >>> fewshift.search(like=photos[0], paths=photos).paths[:3]
    """
    if bool(words and words.strip()) == bool(like):
        raise FewshiftError("Search either by words or by a photo to find the like of: give one.")
    found = image_paths(paths)
    model = load_model(classifier_spec(cast(ClassifierOptions, options)), context)
    matches = search_photos(model, found, context, words=words or "", like=str(like or ""))
    if not matches.paths:
        first = matches.skipped[0]
        raise FewshiftError(f"No image could be read. {first.path}: {first.reason}.")
    return matches
