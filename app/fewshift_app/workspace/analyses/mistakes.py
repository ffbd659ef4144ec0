"""Where the project's own classifier fails."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fewshift.jobs import JobContext
from fewshift.reports.matrices import Matrix, mistakes_matrix
from fewshift.results.mistakes import Mistakes
from fewshift_app.prompts import Notice
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Known, ProjectPhotos

if TYPE_CHECKING:
    from fewshift.models.model import Model


@dataclass(frozen=True, eq=False)
class HeldOut:
    mistakes: Mistakes
    confusion: Matrix
    has_photos_to_sort: bool
    untaught: int
    """How many labelled photos the classifier has no room for."""


class OwnMistakes(Part):
    """Computes nothing until a page asks, so that answering on the Label page costs nothing."""

    def __init__(self, jobs: Jobs, model: ChosenModel, photos: ProjectPhotos) -> None:
        super().__init__(jobs)
        self._model, self._photos = model, photos
        self._found = Derived[HeldOut](jobs.analysis, "Looking for mistakes", self.changed)
        photos.changed.connect(self.changed)

    @property
    def problem(self) -> Notice | None:
        return self._found.problem

    def held_out(self) -> HeldOut | None:
        model, known = self._model.loaded, self._photos.known
        if model is None or known is None:
            return None
        return self._found.get((model, known), partial(_hold_out, model, known))


def _hold_out(model: "Model", known: Known, context: JobContext) -> HeldOut:
    from fewshift.explain.held_out import find_mistakes

    mistakes = Mistakes((), ())
    if sum(map(bool, known.taught.supports.values())) >= 2:
        mistakes = find_mistakes(model, known.taught, known.others, context)
    confusion = mistakes_matrix(mistakes, model.title)
    _ = confusion.names, mistakes.by_class, mistakes.by_attribute  # Away from the GUI thread.
    untaught = len(known.labelled) - sum(map(len, known.taught.supports.values()))
    return HeldOut(mistakes, confusion, bool(known.others.unlabelled and known.to_sort), untaught)
