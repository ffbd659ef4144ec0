"""The project's one accuracy estimate, worded alike on every page."""

from PySide6.QtWidgets import QWidget

from fewshift.data.names import counted
from fewshift.labelling.estimate import Estimate
from fewshift_app.widgets.parts import column, label, set_text
from fewshift_app.widgets.theme import TIGHT
from fewshift_app.workspace import Workspace

_HELP = (
    "The classifier's confidence in each prediction, corrected by how its earlier predictions "
    "fared against your answers."
)


class ProjectEstimate(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._labelling = workspace.labelling
        self.figure, self.text = label(role="figure", help=_HELP), label(role="caption", wrap=True)
        self.setLayout(column(self.figure, self.text, gap=TIGHT))
        self._labelling.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        labelling = self._labelling
        if estimate := labelling.estimate:
            low, high = estimate.interval
            set_text(self.figure, verdict(estimate))
            self.text.setText(
                f"Estimated for the {counted(estimate.photos, 'photo')} that you have not "
                f"answered (95% interval {low:.0f}–{high:.0f}%)."
            )
            return
        set_text(self.figure, "")
        if not labelling.has_classes:
            self.text.setText("An estimate of the accuracy needs two classes.")
        elif labelling.guesses and not labelling.unconfirmed():
            self.text.setText("Every photo is answered, so there is nothing to estimate.")
        elif (wanted := labelling.answers_before_estimate) > 0:
            self.text.setText(
                f"An estimate of the accuracy needs {counted(wanted, 'more answer')}."
            )
        else:
            self.text.setText("An estimate follows once every photo has been predicted.")


def verdict(estimate: Estimate) -> str:
    return f"About {percent(estimate.accuracy)} right"


def percent(accuracy: float) -> str:
    """An estimate is never rounded up to certainty."""
    return f"{min(99, accuracy):.0f}%"
