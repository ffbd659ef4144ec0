"""Rebuilding the papers' tables and figures on the open data set."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fewshift.data.dataset import Dataset
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.spec import ModelSpec
from fewshift.studies import STUDIES
from fewshift.words.lookup import UnknownWords
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.model import ask_for_words
from fewshift_app.workspace.prompts import Prompts

if TYPE_CHECKING:
    from fewshift.studies.run import StudyResult


class Studies(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, jobs: Jobs, prompts: Prompts, data: Data) -> None:
        super().__init__(parent)
        self._jobs, self._prompts, self._data = jobs, prompts, data
        self.spec = ModelSpec()
        """What all the rows of a study share."""
        self._results: dict[str, StudyResult] = {}
        self._interrupted: set[str] = set()
        data.changed.connect(self.changed)
        jobs.long.changed.connect(self.changed)

    def choose(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.changed.emit()

    def result(self, name: str) -> "StudyResult | None":
        return self._results.get(self._key(name))

    def is_running(self, name: str) -> bool:
        return self._jobs.find(self._key(name)) is not None

    def would_resume(self, name: str) -> bool:
        return self._key(name) in self._interrupted

    def start(self, name: str) -> None:
        dataset, key = self._data.dataset, self._key(name)
        if dataset is None or self.is_running(name):
            return
        self._interrupted.discard(key)
        self._jobs.long.submit(
            Job(
                STUDIES[name].title,
                partial(_run, name, dataset, self.spec),
                partial(self._results.__setitem__, key),
                key=key,
                stopped=partial(self._stopped, name, key),
                explains=(FewshiftError,),
            )
        )

    def _key(self, name: str) -> str:
        dataset = self._data.dataset
        return repr((name, dataset and dataset.fingerprint, self.spec))

    def _stopped(self, name: str, key: str, error: Exception) -> None:
        def restart(spec: ModelSpec) -> None:
            self.choose(spec)
            self.start(name)

        if isinstance(error, Cancelled):
            self._interrupted.add(key)
        elif isinstance(error, UnknownWords):
            ask_for_words(self._prompts, error, self.spec, restart)
        elif isinstance(error, FewshiftError):
            self._prompts.refuse(str(error), {"Retry": partial(self.start, name)})


def _run(name: str, dataset: Dataset, spec: ModelSpec, context: JobContext) -> "StudyResult":
    from fewshift.studies.run import run_study

    return run_study(name, dataset, spec, context)
