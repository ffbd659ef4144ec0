"""The workers, one for each kind of wait, so that quick work never queues behind slow work."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from fewshift.errors import Cancelled, FewshiftError
from fewshift.features.backbones import BACKBONES
from fewshift.jobs import Progress
from fewshift.storage.hub import DownloadNotAgreed
from fewshift_app.prompts import Offer, Prompts
from fewshift_app.workers.queue import Job, JobQueue
from fewshift_app.workspace.base.preferences import Preferences


class Jobs(QObject):
    changed = Signal()
    progressed = Signal()

    def __init__(self, parent: QObject, prompts: Prompts, preferences: Preferences) -> None:
        super().__init__(parent)
        self.prompts, self._preferences = prompts, preferences
        agreed = preferences.agreed_downloads
        self.long = JobQueue(self, agreed)
        """Training and studies."""
        self.downloads = JobQueue(self, agreed)
        self.analysis = JobQueue(self, agreed)
        """Evaluations and maps."""
        self.files = JobQueue(self, agreed)
        """Opening data and drawing episodes."""
        self.predictions = JobQueue(self, agreed)
        """Loading the model and predicting the episode."""
        self.advice = JobQueue(self, agreed)
        """Ranking the photos to add."""
        self.lookups = JobQueue(self, agreed)
        """Explanations, and the photos behind a number."""
        self.searches = JobQueue(self, agreed)
        self.labels = JobQueue(self, agreed)
        """Predicting the photos to label."""
        self.checks = JobQueue(self, agreed)
        """Comparing the project with the disk."""
        self.surveys = JobQueue(self, agreed)
        """Finding attributes and gaps, for which every photo may have to be read."""
        self.previews = JobQueue(self, agreed)
        """One photo changing by degrees, and new guesses for the photos on screen."""
        self.trials = JobQueue(self, agreed)
        """Trying everyday changes, which takes minutes. Last, so other jobs show before it."""
        self._queues = self.findChildren(JobQueue)
        for queue in self._queues:
            queue.changed.connect(self.changed)
            queue.progressed.connect(self.progressed)
            queue.failed.connect(self._report)
            queue.download_needed.connect(self._ask_to_download)

    @property
    def active(self) -> list[Job[Any]]:
        """Running and waiting jobs, the longest kind first."""
        return [job for queue in self._queues for job in queue.jobs if not job.is_superseded]

    def progress(self) -> Progress | None:
        return next((job.progress for job in self.active if job.progress), None)

    def find(self, key: object) -> Job[Any] | None:
        return next((job for job in self.active if job.key == key), None)

    def cancel(self, job: Job[Any] | None) -> None:
        for queue in self._queues:
            if job and job in queue.jobs:
                queue.cancel(job)

    def forget_project(self) -> None:
        """Drop the jobs whose answers would edit the next project."""
        for queue in self._queues:
            for key in [job.key for job in queue.jobs if job.edits_project]:
                queue.drop(key)

    def close(self) -> None:
        for queue in self._queues:
            queue.close()
        for queue in self._queues:
            queue.wait()

    def _ask_to_download(self, job: Job[Any], error: DownloadNotAgreed) -> None:
        queue = self.sender()
        assert isinstance(queue, JobQueue)

        def agreed() -> None:
            self._preferences.agree_to_download(error.repository)
            queue.submit(replace(job))

        def declined() -> None:
            if job.stopped:
                job.stopped(Cancelled())
            self.changed.emit()

        name = download_name(error.repository)
        text = f"“{job.title}” needs it. It is downloaded once; your photos stay on this computer."
        self.prompts.offered.emit(Offer(f"Download {name}?", text, "Download", agreed, declined))

    def _report(self, job: Job[Any], error: Exception) -> None:
        queue = self.sender()
        if isinstance(error, FewshiftError) and isinstance(queue, JobQueue):
            retry = {"Retry": lambda: queue.submit(replace(job))} if job.can_retry else {}
            self.prompts.refuse(str(error), retry)
        else:
            self.prompts.crashed.emit(error)


def download_name(repository: str) -> str:
    """Such as ``SigLIP 2 (1.5 GB)``."""
    for backbone in BACKBONES.values():
        if backbone.repository == repository:
            size = backbone.megabytes
            return f"{backbone.title} ({f'{size} MB' if size < 1000 else f'{size / 1000:g} GB'})"
    return repository
