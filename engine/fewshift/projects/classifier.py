"""A project's classifier: what it learns from, its predictions, and how good it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fewshift.data.names import listing
from fewshift.episodes.episode import OtherPhotos, Teaching
from fewshift.jobs import JobContext
from fewshift.labelling.estimate import Estimate
from fewshift.labelling.guesser import Guesser
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.loop import refit
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import confirmed, rejected, taught_episode
from fewshift.projects.project import Project
from fewshift.projects.reconciling import reconcile
from fewshift.results.predictions import Predictions

if TYPE_CHECKING:
    from fewshift.models.model import Model


def as_on_disk(project: Project, context: JobContext) -> Project:
    """With the photos that have moved followed. Nothing is locked or saved."""
    checked = reconcile(project, context)
    if checked.missing:
        context.note(f"Cannot find {listing(checked.missing, 2)}. Their labels are kept.")
    return checked.project


def teaching_of(project: Project, unlabelled: Sequence[str] = ()) -> Teaching:
    episode, review = project.desk.episode, project.review
    if project.desk.is_drawn:  # A data set's classes say nothing of the photos to sort.
        return Teaching(episode, OtherPhotos(unlabelled), project.strictness)
    others = OtherPhotos((*review.photos, *unlabelled), rejected(review, episode))
    return Teaching(taught_episode(review, episode), others, project.strictness)


def can_estimate(project: Project) -> bool:
    """Whether there are photos to sort, and an export would have all the Label page's classes."""
    has_all = all(teaching_of(project).episode.supports.values())
    answers = confirmed(project.review, project.desk.episode)
    return has_all and not project.desk.is_drawn and len(answers) < len(project.review.photos)


def estimate_of(
    model: "Model", project: Project, context: JobContext, unlabelled: Sequence[str] = ()
) -> Estimate | None:
    """The Label page's own."""
    if not can_estimate(project):
        return None
    review, episode = project.review, project.desk.episode
    quiet = context.part()
    context.progress("Estimating the accuracy")
    return refit(model, review, episode, project.strictness, quiet, None, unlabelled).estimate


def predict_by_names_too(
    model: "Model", teaching: Teaching, paths: Sequence[str], context: JobContext
) -> Predictions:
    """As the Label page guesses while some classes have a name and no example."""
    episode = replace(teaching.episode, queries=())
    guesser = Guesser(model, episode, teaching.others, teaching.strictness, context)
    part = guesser.guess([*dict.fromkeys(paths)], context)
    guesses = Guesses(guesser.classes, PathList(part.paths), part.table)
    rows = tuple(guesses[path] for path in part.paths)
    return Predictions(guesser.classes, rows, part.probabilities, tuple(part.skipped))
