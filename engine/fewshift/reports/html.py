"""The whole analysis as one HTML file."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from fewshift.jobs import QUIET, JobContext
from fewshift.reports.figures import curves_figure, figure_bytes
from fewshift.reports.heatmaps import confusion_heatmap, difference_heatmap, error_heatmap
from fewshift.reports.markup import (
    PHOTOS_PER_STRIP,
    attribute_sections,
    embedded,
    note,
    section,
    thumbnail,
    write_page,
)
from fewshift.reports.scores import scores_table
from fewshift.reports.summaries import cells_table
from fewshift.results.attribute import Attribute
from fewshift.results.breakdown import Breakdown, PhotoRecord
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift.results.findings import find_weak_pairs, headline, no_findings


def write_report(
    evaluations: Sequence[Evaluation] | Comparison,
    path: str | Path,
    context: JobContext = QUIET,
    *,
    attributes: Sequence[Attribute] = (),
) -> None:
    """Write scores and failures as one HTML page.

    Parameters
    ----------
    evaluations : Comparison, or sequence of Evaluation
        Of the same episodes. The others are compared with the first. Only a comparison brings
        the controls that credit each part.
    path : str or Path
        An .html file.
    context : JobContext, optional
    attributes : sequence of Attribute, optional
        From `find_attributes`, to show with their photos.

    Examples
    --------
    >>> result = fewshift.evaluate(fewshift.demo_dataset(), episodes=100)
    >>> fewshift.write_report([result], "report.html")
    """
    whole = evaluations if isinstance(evaluations, Comparison) else Comparison(tuple(evaluations))
    title = f"Attribute shift on {whole.evaluations[0].episodes.plan.dataset.name}"
    write_page(path, title, _parts(whole, attributes), context)


def _parts(comparison: Comparison, attributes: Sequence[Attribute]) -> Iterator[str]:
    evaluations = comparison.evaluations
    dataset = evaluations[0].episodes.plan.dataset
    yield scores_table(comparison).html()
    if evaluations[0].is_shift:
        yield note(
            "SSA is the accuracy on queries that share their supports' attribute, DSA on those "
            "that do not, and HM is their harmonic mean."
        )
    yield from map(note, dataset.notes)
    if evaluations[0].seeds:
        yield note("The photos, curves and breakdowns below are those of the first seed.")
    for index in range(1, len(evaluations)):
        yield from _differences(comparison, index)
    if curves := {e.title: e.curves for e in evaluations if e.curves}:
        yield "<h2>Training</h2>" + _figure(curves_figure(curves), "Training curves")
    for breakdown in comparison.breakdowns:
        yield from _failures(breakdown)
    yield from attribute_sections(attributes)
    versions = ", ".join(map(" ".join, evaluations[0].provenance.get("versions", {}).items()))
    yield note(f"Data fingerprint {dataset.fingerprint}. {versions}")


def _failures(breakdown: Breakdown) -> Iterator[str]:
    yield f"<h2>Where {escape(breakdown.evaluation.title)} fails</h2>"
    yield f"<p>{escape(headline(breakdown))}</p>"
    findings = find_weak_pairs(breakdown)
    if not findings:
        yield f"<p>{no_findings(breakdown)}</p>"
    for finding in findings:
        examples = breakdown.examples(finding.cell)
        support = [thumbnail(examples.support, "Support")] if examples.support else []
        remark = f"{finding.evidence} {finding.advice}"
        yield section(finding.sentence, remark, support + _strip(examples.failures))
    yield _figure(error_heatmap(breakdown), "Error rate by support and query attribute")
    yield note("Hatched cells have no queries. Faded cells rest on too few photos to trust.")
    yield cells_table(breakdown, most=15).html()
    yield _figure(confusion_heatmap(breakdown), "Confusion matrix")


def _differences(comparison: Comparison, index: int) -> Iterator[str]:
    titles = [evaluation.title for evaluation in comparison.evaluations]
    yield f"<h2>{escape(titles[index])} against {escape(titles[0])}</h2>"
    yield f"<p>{escape(comparison.verdict(index))}</p>"
    for wrong, right in ((0, index), (index, 0)):
        if records := comparison.better_in(right, wrong).records:
            yield section(
                f"Better with {titles[right]} than with {titles[wrong]}", "", _strip(records)
            )
    yield _figure(difference_heatmap(comparison, index), "Difference in accuracy by attribute")


def _strip(records: Sequence[PhotoRecord]) -> list[str]:
    return [thumbnail(r.photo, f"✗ {r.predicted}") for r in records[:PHOTOS_PER_STRIP]]


def _figure(figure: Figure, description: str) -> str:
    return f'<p class="plot">{embedded(figure_bytes(figure, "svg"), "svg+xml", description)}</p>'
