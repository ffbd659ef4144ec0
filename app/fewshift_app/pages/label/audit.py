"""The audit: a random sample, and what it says of the predicted labels."""

from PySide6.QtWidgets import QWidget

from fewshift.data.names import counted
from fewshift.labelling.audit import AUDIT_SIZE, audit_estimate, audit_queue
from fewshift_app.widgets.parts import button, column, label, set_text
from fewshift_app.widgets.theme import TIGHT
from fewshift_app.workspace import Workspace


class Audit(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.figure, self.text = label(wrap=True), label(role="caption", wrap=True)
        self.start = button("", workspace.labelling.start_audit, glyph="dice-5-outline")
        self.stop = button("End the audit", workspace.labelling.end_audit)
        heading = label("Audit", "heading")
        self.setLayout(
            column(heading, self.figure, self.text, TIGHT, self.start, self.stop, gap=TIGHT)
        )

    def refresh(self, waiting: int) -> None:
        workspace = self._workspace
        review, episode = workspace.review.current, workspace.episode.current
        estimate, left = audit_estimate(review, episode), len(audit_queue(review, episode))
        text = "A random sample checks the estimate."
        if estimate:
            low, high = estimate.interval
            text = (
                f"95% interval {low:.0f}–{high:.0f}%, from {estimate.right} of {estimate.checked} "
                f"right. It describes the {counted(review.audit_population, 'prediction')} as "
                "they stood when the sample was drawn."
            )
            if review.is_audit_stale:
                text = f"Photos have been added since, so audit again. {text}"
        elif left:
            text = "Answer each photo as usual. None can be skipped, or the estimate would flatter."
        stale = "Stale: " if review.is_audit_stale else ""
        set_text(
            self.figure, f"{stale}{estimate.accuracy:.0f}% of the sample right" if estimate else ""
        )
        self.text.setText(text)
        size = counted(min(AUDIT_SIZE, waiting or AUDIT_SIZE), "random photo")
        self.start.setText(f"Audit {size}")
        self.start.setEnabled(workspace.labelling.fit.estimate is not None and waiting > 0)
        self.start.setVisible(not left)
        self.stop.setVisible(bool(left))
