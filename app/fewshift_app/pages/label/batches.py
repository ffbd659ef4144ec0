"""The sets of photos that the grid can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from fewshift.labelling.review import Label
from fewshift_app.views.captions import NONE_OF_THESE, UNKNOWN
from fewshift_app.workspace import Workspace


class Kind(Enum):
    ALL = auto()
    PREDICTED = auto()
    CONFIRMED = auto()
    CONFUSED = auto()
    NEW = auto()
    MARKED = auto()
    SUSPECT = auto()
    STRANGE = auto()


_TITLES = {
    Kind.ALL: "All unanswered photos",
    Kind.NEW: "New photos",
    Kind.MARKED: "Marked wrong",
    Kind.SUSPECT: "Labels that look wrong",
    Kind.STRANGE: "A new class?",
}


@dataclass(frozen=True)
class Batch:
    kind: Kind
    label: Label = None
    other: str = ""
    """The class that `Kind.CONFUSED` photos may truly have."""

    @property
    def is_of_one_class(self) -> bool:
        return self.kind in (Kind.PREDICTED, Kind.CONFIRMED)

    @property
    def is_answered(self) -> bool:
        return self.kind in (Kind.CONFIRMED, Kind.SUSPECT)

    @property
    def title(self) -> str:
        if self.kind is Kind.CONFUSED:
            return f"{self.label}, or perhaps {self.other}"
        unnamed = NONE_OF_THESE if self.is_answered else UNKNOWN
        return _TITLES.get(self.kind) or self.label or unnamed

    def paths(self, workspace: Workspace) -> Sequence[str]:
        """Unanswered photos come least certain first."""
        labelling = workspace.labelling
        estimate = labelling.estimate
        match self.kind:
            case Kind.CONFIRMED:
                return [
                    p for p, name in reversed(labelling.answers().items()) if name == self.label
                ]
            case Kind.SUSPECT:
                return [suspect.path for suspect in labelling.suspects()]
            case Kind.STRANGE:
                return labelling.strangers()
            case Kind.MARKED:
                return [*labelling.marked()]
            case Kind.NEW:
                done = labelling.answers() | labelling.marked()
                return [path for path in workspace.review.current.batch if path not in done]
            case Kind.CONFUSED if estimate and self.label and self.other in estimate.classes:
                chosen = estimate.photos_in(self.other, self.label)
                return chosen.without([*labelling.answers(), *labelling.marked()])
            case Kind.CONFUSED:
                return []
        waiting = labelling.unconfirmed().without(labelling.marked())
        return waiting if self.kind is Kind.ALL else labelling.guesses.labelled(waiting, self.label)
