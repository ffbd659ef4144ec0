"""The whole analysis as one HTML file that needs nothing else: no script, link or network."""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from matplotlib.figure import Figure

from fewshift.data.dataset import Photo
from fewshift.data.images import UnreadableImage, read_image
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.reports.figures import curves_figure, figure_bytes
from fewshift.reports.heatmaps import confusion_heatmap, difference_heatmap, error_heatmap
from fewshift.reports.scores import scores_table
from fewshift.reports.summaries import cells_table
from fewshift.results.breakdown import Breakdown, PhotoRecord
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift.results.findings import find_weak_pairs, headline
from fewshift.storage.atomic import staged

_THUMBNAIL = 160
_PHOTOS_PER_STRIP = 7


def write_report(
    evaluations: Sequence[Evaluation] | Comparison, path: str | Path, context: JobContext = QUIET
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

    Examples
    --------
    >>> result = fewshift.evaluate(fewshift.demo_dataset(), episodes=100)
    >>> fewshift.write_report([result], "report.html")
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise FewshiftError(f"A report is saved as an .html file, not as {path.name}.")
    parts = []
    if not isinstance(evaluations, Comparison):
        evaluations = Comparison(tuple(evaluations))
    for part in _parts(evaluations):
        context.progress("Writing the report")
        parts.append(part)
    with staged(path) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8", errors="xmlcharrefreplace")


def _parts(comparison: Comparison) -> Iterator[str]:
    evaluations = comparison.evaluations
    dataset = evaluations[0].episodes.plan.dataset
    style = (files("fewshift_assets") / "report.css").read_text(encoding="utf-8")
    title = escape(f"Attribute shift on {dataset.name}")
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>{title}</title><style>{style}</style><h1>{title}</h1>"
    yield scores_table(comparison).html()
    if evaluations[0].is_shift:
        yield _note(
            "SSA is the accuracy on queries that share their supports' attribute, DSA on those "
            "that do not, and HM is their harmonic mean."
        )
    yield from map(_note, dataset.notes)
    if evaluations[0].seeds:
        yield _note("The photos, curves and breakdowns below are those of the first seed.")
    for index in range(1, len(evaluations)):
        yield from _differences(comparison, index)
    if curves := {e.title: e.curves for e in evaluations if e.curves}:
        yield "<h2>Training</h2>" + _figure(curves_figure(curves), "Training curves")
    for breakdown in comparison.breakdowns:
        yield from _failures(breakdown)
    versions = ", ".join(map(" ".join, evaluations[0].provenance.get("versions", {}).items()))
    yield _note(f"Data fingerprint {dataset.fingerprint}. {versions}")


def _failures(breakdown: Breakdown) -> Iterator[str]:
    yield f"<h2>Where {escape(breakdown.evaluation.title)} fails</h2>"
    yield f"<p>{escape(headline(breakdown))}</p>"
    findings = find_weak_pairs(breakdown)
    if not findings:
        yield "<p>No attribute pair stands out from the others beyond chance.</p>"
    for finding in findings:
        examples = breakdown.examples(finding.cell)
        support = _thumbnail(examples.support, "Support") if examples.support else ""
        yield f"<section><h3>{escape(finding.sentence)}</h3>{_note(finding.evidence)}"
        yield f'<div class="strip">{support}{_strip(examples.failures)}</div></section>'
    yield _figure(error_heatmap(breakdown), "Error rate by support and query attribute")
    yield _note("Hatched cells have no queries. Faded cells rest on too few photos to trust.")
    yield cells_table(breakdown, most=15).html()
    yield _figure(confusion_heatmap(breakdown), "Confusion matrix")


def _differences(comparison: Comparison, index: int) -> Iterator[str]:
    titles = [escape(evaluation.title) for evaluation in comparison.evaluations]
    yield f"<h2>{titles[index]} against {titles[0]}</h2>"
    yield f"<p>{escape(comparison.verdict(index))}</p>"
    for wrong, right in ((0, index), (index, 0)):
        if records := comparison.better_in(right, wrong).records:
            yield f"<section><h3>Better with {titles[right]} than with {titles[wrong]}</h3>"
            yield f'<div class="strip">{_strip(records)}</div></section>'
    yield _figure(difference_heatmap(comparison, index), "Difference in accuracy by attribute")


def _strip(records: Sequence[PhotoRecord]) -> str:
    return "".join(_thumbnail(r.photo, f"✗ {r.predicted}") for r in records[:_PHOTOS_PER_STRIP])


def _thumbnail(photo: Photo, verdict: str) -> str:
    name = escape(f"{photo.attribute} {photo.label}".strip())
    try:
        image = read_image(photo.path, _THUMBNAIL)
    except UnreadableImage as error:
        picture = _note(error.reason)
    else:
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        image.info.clear()  # A shared report must not carry the photo's own metadata.
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=82)
        picture = _image(encoded.getvalue(), "jpeg", name)
    return f"<figure>{picture}<figcaption><b>{escape(verdict)}</b>{name}</figcaption></figure>"


def _figure(figure: Figure, description: str) -> str:
    return f'<p class="plot">{_image(figure_bytes(figure, "svg"), "svg+xml", description)}</p>'


def _image(content: bytes, kind: str, escaped_description: str) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escaped_description}" src="{address}">'


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'
