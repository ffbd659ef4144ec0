"""The labels of a saved project."""

from fewshift.jobs import QUIET, JobContext
from fewshift.labelling.guesses import guess_labels
from fewshift.labelling.review import rejected, taught_episode
from fewshift.labelling.table import Labelled, labelled_photos
from fewshift.projects.classifier import as_on_disk
from fewshift.projects.project import Project


def label_project(project: Project, context: JobContext = QUIET) -> list[Labelled]:
    """Label a project's photos, as its Label page does, following those that have moved.

    Parameters
    ----------
    project : Project
        From `open_project`.
    context : JobContext, optional

    Returns
    -------
    list of Labelled
        Each with ``path``, ``label``, ``status``, ``confidence`` and ``nearest``.

    Examples
    --------
    >>> rows = fewshift.label_project(fewshift.open_project("shop"))
    >>> [(row.path, row.label) for row in rows]
    """
    from fewshift.models.model import load_model

    project = as_on_disk(project, context)
    episode, review = project.desk.episode, project.review
    model = load_model(project.model, context)
    guesses = guess_labels(
        model,
        taught_episode(review, episode),
        review.photos,
        project.strictness,
        context,
        rejected=rejected(review, episode),
    )
    return labelled_photos(review, episode, guesses)
