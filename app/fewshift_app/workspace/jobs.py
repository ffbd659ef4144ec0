"""The workers, one for each kind of wait, so that quick work never queues behind slow work."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from fewshift.errors import FewshiftError
from fewshift_app.workers.queue import Job, JobQueue
from fewshift_app.workspace.prompts import Prompts


class Jobs(QObject):
    changed = Signal()
    progressed = Signal()

    def __init__(self, parent: QObject, prompts: Prompts) -> None:
        super().__init__(parent)
        self._prompts = prompts
        self.long = JobQueue(self)
        """Training and studies."""
        self.downloads = JobQueue(self)
        self.analysis = JobQueue(self)
        """Evaluations and maps."""
        self.files = JobQueue(self)
        """Opening data and drawing episodes."""
        self.live = JobQueue(self)
        """Loading the model and predicting the episode."""
        self.advice = JobQueue(self)
        """Ranking the photos to add."""
        self.lookups = JobQueue(self)
        """Explanations, and the photos behind a number."""
        self._queues = self.findChildren(JobQueue)
        for queue in self._queues:
            queue.changed.connect(self.changed)
            queue.progressed.connect(self.progressed)
            queue.failed.connect(self._report)

    @property
    def active(self) -> list[Job[Any]]:
        """Running and waiting jobs, the longest kind first."""
        return [job for queue in self._queues for job in queue.jobs if not job.is_superseded]

    def find(self, key: str) -> Job[Any] | None:
        return next((job for job in self.active if job.key == key), None)

    def cancel(self, job: Job[Any] | None) -> None:
        for queue in self._queues:
            if job and job in queue.jobs:
                queue.cancel(job)

    def close(self) -> None:
        for queue in self._queues:
            queue.close()
        for queue in self._queues:
            queue.wait()

    def _report(self, job: Job[Any], error: Exception) -> None:
        queue = self.sender()
        if isinstance(error, FewshiftError | OSError) and isinstance(queue, JobQueue):
            retry = {"Retry": lambda: queue.submit(replace(job))} if job.can_retry else {}
            self._prompts.refuse(str(error), retry)
        else:
            self._prompts.crashed.emit(error)
