"""The full and the small export, made ahead so that the user can choose by what was measured."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fewshift.errors import Cancelled, FewshiftError
from fewshift.exporting.facts import Estimate, Exported
from fewshift.jobs import JobContext
from fewshift.projects.classifier import estimate_of, teaching_of
from fewshift.projects.project import Project
from fewshift.storage.atomic import staged
from fewshift.storage.hub import DownloadNotAgreed
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.base.jobs import download_name

if TYPE_CHECKING:
    from fewshift.models.model import Model

KINDS = FULL, SMALL = "full", "small"


class Drafts(Part):
    """Its jobs share one queue, so a save finds a draft finished or makes it itself."""

    def __init__(self, jobs: Jobs, model: "Model", project: Project) -> None:
        super().__init__(jobs)
        self._model, self._project = model, project
        self._folder = Path(tempfile.mkdtemp(prefix="fewshift-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._estimate: Estimate | None = None
        self.made: dict[str, Exported] = {}
        self.problems: dict[str, str] = {}
        """Why a kind has not been measured."""
        self.refused: set[str] = set()

    def prefer(self, kind: str) -> None:
        """Measure it next, if it is waiting for the other."""
        job = self._jobs.find((self, kind))
        if job and job is not self._jobs.analysis.jobs[0]:
            self.measure([k for k in KINDS if k != kind and self._jobs.find((self, k))])

    def measure(self, kinds: Sequence[str] = KINDS) -> None:
        for kind in kinds:
            job = Job(
                f"Measuring the {kind} model",
                partial(self._make, kind),
                lambda _: self.changed.emit(),
                (self, kind),
                stopped=partial(self._unmeasured, kind),
                explains=(FewshiftError, DownloadNotAgreed),
            )
            self._jobs.analysis.submit(job)

    def progress(self, kind: str) -> str:
        job = self._jobs.find((self, kind))
        if not (job and job.progress):
            return "Waiting to be measured…"
        stage, done, total = job.progress.stage, job.progress.done, job.progress.total
        return f"{stage}, {done / total:.0%}…" if total else f"{stage}…"

    def save(self, kind: str, path: Path) -> None:
        def write(context: JobContext) -> Exported:
            from fewshift.exporting.companions import with_companions

            exported = self._make(kind, context)
            context.progress("Writing the model")
            with staged(path) as draft:
                shutil.copyfile(self._folder / f"{kind}.onnx", draft)
            return with_companions(exported, path)

        def done(exported: Exported) -> None:
            self.discard()
            beside = f"{Path(exported.sorter).name} and {Path(exported.report).name}"
            self._prompts.tell(f"Saved {path}, with {beside}. {exported.summary}".strip())

        for other in set(KINDS) - {kind}:
            self._jobs.analysis.drop((self, other))
        job = Job(f"Saving {path.name}", write, done, stopped=lambda _: self.discard())
        self._jobs.analysis.submit(job)

    def discard(self) -> None:
        for kind in KINDS:
            self._jobs.analysis.drop((self, kind))
        shutil.rmtree(self._folder, ignore_errors=True)
        self.deleteLater()

    def _make(self, kind: str, context: JobContext) -> Exported:
        from fewshift.exporting.export import write_model

        if kind not in self.made:
            model, project, path = self._model, self._project, self._folder / f"{kind}.onnx"
            if not self.made:  # It takes a refit, and both kinds start from it.
                self._estimate = estimate_of(model, project, context)
            estimate = self._estimate
            self.made[kind] = write_model(
                model, teaching_of(project), path, context, small=kind == SMALL, estimate=estimate
            )
        return self.made[kind]

    def _unmeasured(self, kind: str, error: Exception) -> None:
        if isinstance(error, DownloadNotAgreed):
            name = download_name(error.repository)
            self.problems[kind] = f"It needs {name}, so it is measured when you export it."
        elif isinstance(error, Cancelled):
            self.problems[kind] = "It is measured when you export it."
        else:
            self.problems[kind] = str(error)
            self.refused.add(kind)
        self.changed.emit()
