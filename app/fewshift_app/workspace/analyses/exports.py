"""Tables, plots and reports that a page can save."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import fewshift
from fewshift.jobs import JobContext
from fewshift.labelling.table import Labelled, write_labels
from fewshift.reports.matrices import Matrix
from fewshift.reports.scores import FIGURE_FORMATS, Scored, save_scores
from fewshift.reports.tables import TABLE_FORMATS, Table
from fewshift.results.attribute import Attribute
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Export:
    title: str
    formats: dict[str, str]
    """Their names, by suffix."""
    write: Callable[[Path, JobContext], object]
    tries_changes: bool = False
    """That takes minutes, which no other analysis should wait for."""

    def save(self, jobs: Jobs, path: Path) -> None:
        def done(_: object) -> None:
            jobs.prompts.tell(f"Saved {path}.")

        queue = jobs.trials if self.tries_changes else jobs.analysis
        queue.submit(Job(f"Saving {path.name}", partial(self.write, path), done))


def table_export(title: str, make: Callable[[], Table]) -> Export:
    return Export(title, TABLE_FORMATS, lambda path, _: make().save(path))


def plot_export(title: str, draw: Callable[[], "Figure"]) -> Export:
    def write(path: Path, _: JobContext) -> None:
        from fewshift.reports.figures import save_figure

        save_figure(draw(), path)

    return Export(title, FIGURE_FORMATS, write)


def heatmap_export(title: str, matrix: Matrix) -> Export:
    def draw() -> "Figure":
        from fewshift.reports.heatmaps import matrix_figure

        return matrix_figure(matrix)

    return plot_export(title, draw)


def scores_exports(title: str, result: Scored, *, by_shots: bool = False) -> list[Export]:
    def write(path: Path, _: JobContext) -> None:
        save_scores(result, path, by_shots=by_shots)

    return [Export(title, TABLE_FORMATS, write), Export(f"{title} figure", FIGURE_FORMATS, write)]


def report_export(
    evaluations: Sequence[Evaluation] | Comparison, attributes: Sequence[Attribute] = ()
) -> Export:
    def write(path: Path, context: JobContext) -> None:
        fewshift.write_report(evaluations, path, context, attributes=attributes)

    return Export("Whole report", {".html": "HTML"}, write)


def labels_export(rows: Sequence[Labelled]) -> Export:
    return Export("Labels", {".csv": "CSV"}, lambda path, _: write_labels(rows, path))
