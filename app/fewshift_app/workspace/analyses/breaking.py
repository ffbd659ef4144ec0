"""The everyday changes that would break the classifier, and teaching it one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from fewshift.data.dataset import Photo
from fewshift.errors import Cancelled
from fewshift.features.changes import CHANGES, known_changes
from fewshift.jobs import Event, JobContext, Partial
from fewshift.models.spec import OWN_METHOD
from fewshift_app.prompts import Notice
from fewshift_app.workspace.analyses.checking import Checking, Subject
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.session import EditedEpisode

if TYPE_CHECKING:
    from fewshift.explain.check.breaks import Break, Cure, Step, Trials


@dataclass(frozen=True, eq=False)
class Tried:
    """The changes that have been measured so far."""

    trials: "Trials"
    breaks: Mapping[str, "Break"] = field(default_factory=dict)
    cures: Mapping[str, "Cure"] = field(default_factory=dict)


class Breaking(Part):
    """New labels only mark the figures as outdated, since measuring takes minutes."""

    def __init__(
        self, jobs: Jobs, episode: EditedEpisode, model: ChosenModel, checking: Checking
    ) -> None:
        super().__init__(jobs)
        self._episode, self._model, self._checking = episode, model, checking
        self._subject: Subject | None = None
        self._tried: Tried | None = None
        self._steps: Derived[list[Step]] = Derived(jobs.previews, "Changing a photo", self.changed)
        self.problem: Notice | None = None
        checking.changed.connect(self._follow)

    @property
    def is_running(self) -> bool:
        return self._jobs.find(self) is not None

    @property
    def is_outdated(self) -> bool:
        return self._subject != self._checking.subject

    @property
    def steps_problem(self) -> Notice | None:
        return self._steps.problem

    def tried(self) -> Tried | None:
        """Starts the trials, if this classifier has had none that could hold a photo out."""
        is_empty = self._tried is not None and not self._tried.trials.photos
        if self._subject is None or (is_empty and self.is_outdated):
            self.start()
        return self._tried

    def start(self) -> None:
        """It goes on from where it stopped, unless the labels have changed."""
        if subject := self._checking.subject:
            self._tried = None if self.is_outdated else self._tried
            self._subject, self.problem = subject, None
            work = partial(_try_changes, subject, self._tried)
            self._start(self._jobs.trials, "Trying changes", work, self._show)
            self.changed.emit()

    def stop(self) -> None:
        self._jobs.cancel(self._jobs.find(self))

    def steps(self, change: str, photo: Photo) -> "list[Step] | None":
        if self._tried is None:
            return None
        trials = self._tried.trials
        return self._steps.get((trials, change, photo), partial(trials.steps, change, photo))

    def teach(self, change: str) -> None:
        model = self._model

        def with_auto() -> None:
            model.use_method(OWN_METHOD)
            self.teach(change)

        if model.can_be_taught:
            self._swap(f"teaching {change} photos", known_changes([*model.robust_to, change]))
        elif model.spec.method == OWN_METHOD:
            cure = {"Use the default backbone": partial(model.use_backbone, "")}
            self._prompts.tell("Features from a file cannot show a changed photo.", cure)
        else:
            text = f"{model.title} cannot be taught a change, but Auto can."
            self._prompts.tell(text, {"Use Auto, and teach it": with_auto})

    def unteach(self, change: str) -> None:
        rest = tuple(name for name in self._model.robust_to if name != change)
        self._swap(f"forgetting {change} photos", rest)

    def _swap(self, text: str, changes: tuple[str, ...]) -> None:
        model = self._model
        if changes != model.robust_to:
            self._episode.history.swap(text, model.teach, model.robust_to, changes, lambda _, c: c)

    def _follow(self) -> None:
        if self._subject and not ((now := self._checking.subject) and now.continues(self._subject)):
            self._subject = self._tried = self.problem = None
            self._jobs.trials.drop(self)
            self._steps.forget()
        self.changed.emit()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Partial):
            self._show(cast(Tried, event.value))

    def _show(self, tried: Tried) -> None:
        self._tried = tried
        self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        self.problem = Notice(str(error), {"Try again": self.start}, is_problem=True)
        if isinstance(error, Cancelled):
            self.problem = Notice("Stopped before every change was tried.", {"Resume": self.start})
        self.changed.emit()


def _try_changes(subject: Subject, earlier: Tried | None, context: JobContext) -> Tried:
    from fewshift.explain.check.breaks import Trials

    model, teaching = subject.model, subject.teaching
    tried = earlier or Tried(Trials(model, teaching, context))
    # What was taught comes first, since the user is waiting to see its gain.
    order = sorted(CHANGES, key=lambda name: name not in model.robust_to)
    for name in order if tried.trials.photos else ():
        context.report(Partial(tried))
        context.progress(f"Trying {name} photos", len(tried.breaks), len(order))
        if name in tried.breaks:
            continue
        found = tried.trials.measure(name, context.part())
        if found.is_taught:
            cure = tried.trials.cure(found, context.part())
            tried = replace(tried, cures={**tried.cures, name: cure})
        tried = replace(tried, breaks={**tried.breaks, name: found})
    return tried
