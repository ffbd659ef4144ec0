"""The job in progress, its time left and Cancel; or else what the pointed-at control means."""

import time
from functools import partial
from typing import Any

from PySide6.QtWidgets import QFrame, QMenu

from fewshift_app.widgets.parts import Line, add_item, button, label, menu_button, row, set_text
from fewshift_app.widgets.states import ProgressBar, progress_text
from fewshift_app.widgets.theme import WIDE
from fewshift_app.widgets.wording import duration
from fewshift_app.workers.queue import Job
from fewshift_app.workspace import Workspace

_SECONDS_UNSEEN = 0.25
"""Most predictions end sooner, and should not make the bar flicker."""


class JobBar(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setObjectName("jobs")
        self.setFixedHeight(34)
        self._jobs = workspace.jobs
        self._shown: list[Job[Any]] = []
        self.title, self.stage = Line(), Line(role="muted")
        self.time_left = label(role="muted")
        self.bar, self._hint = ProgressBar(), ""
        self.others = menu_button("Other jobs", self._fill_others, role="quiet")
        self.cancel = button("Cancel", self._cancel, "quiet", "close")
        layout = row(
            self.title, (self.stage, 1), self.time_left, self.bar, self.others, self.cancel, gap=12
        )
        layout.setContentsMargins(WIDE, 0, WIDE - 6, 0)
        self.setLayout(layout)
        self._jobs.changed.connect(self._refresh)
        self._jobs.progressed.connect(self._refresh)
        self._refresh()

    def hint(self, text: str) -> None:
        self._hint = text
        self._refresh()

    def _refresh(self) -> None:
        old_enough = time.monotonic() - _SECONDS_UNSEEN
        self._shown = [job for job in self._jobs.active if job.submitted < old_enough]
        job = self._shown[0] if self._shown else None
        for widget in (self.title, self.bar, self.cancel):
            widget.setVisible(job is not None)
        self.others.setVisible(len(self._shown) > 1)
        self.others.setText(f"{len(self._shown) - 1} more")
        left = job.seconds_left if job else None
        set_text(self.time_left, "" if left is None else f"about {duration(left)} left")
        if job is None:
            self.stage.setText(self._hint or "Ready")
            return
        self.title.setText(job.title)
        self.stage.setText(_stage(job))
        self.cancel.setEnabled(not job.is_cancelled)
        self.bar.present(job.progress)

    def _cancel(self) -> None:
        for job in self._shown[:1]:
            self._jobs.cancel(job)

    def _fill_others(self, menu: QMenu) -> None:
        for job in self._shown[1:]:
            add_item(menu, f"Cancel: {job.title}\t{_stage(job)}", partial(self._jobs.cancel, job))


def _stage(job: Job[Any]) -> str:
    return "Stopping…" if job.is_cancelled else progress_text(job.progress)
