"""The commands that look into failures: ``failures`` and ``compare``."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import fewshift
from fewshift.cli.plumbing import Arguments, Output, api_options, command, new_files, noted_data
from fewshift.jobs import JobContext

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fewshift.reports.tables import Table
    from fewshift.results.attribute import Attribute
    from fewshift.results.evaluation import Evaluation

_TABLES, _FIGURES, _REPORTS = (".csv", ".md", ".tex"), (".svg", ".png"), (".html",)


@command
def _failures(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.reports.summaries import cells_table
    from fewshift.results.findings import find_weak_pairs, headline, no_findings

    targets = _targets(arguments)
    breakdown = fewshift.failures(
        noted_data(arguments, context),
        groups=arguments.get("groups"),
        attribute=arguments.get("attribute"),
        values=arguments.get("values", ()),
        context=context,
        **api_options(arguments),
    )

    def figure() -> "Figure":
        from fewshift.reports.heatmaps import error_heatmap

        return error_heatmap(breakdown)

    _save(targets, cells_table(breakdown), figure, [breakdown.evaluation], context, breakdown.found)
    findings = find_weak_pairs(breakdown)
    record = breakdown.evaluation.summary() | {
        "cells": [*map(asdict, breakdown.cells())],
        "findings": [*map(asdict, findings)],
        "worst_group": asdict(breakdown.worst_group),
    }
    found = breakdown.found
    if found:
        tags = found[0].tags().items()
        record["tags"] = [
            {"path": p, "attribute": tag.attribute} for p, tag in tags if tag.attribute
        ]
        record["attributes"] = [{"kind": one.kind, "values": one.counts()} for one in found]
    lines = [f"- {finding.sentence} {finding.evidence} {finding.advice}" for finding in findings]
    if not breakdown.dataset.attributes:
        lines.append("These photos have no attributes. Try --groups words.")
    lines = lines or [no_findings(breakdown)]
    lines += (
        f"Also found, for --attribute: {one.summary}" for one in found[1:] if not one.is_arbitrary
    )
    table = cells_table(breakdown, most=10).plain()
    return Output(record, "\n".join([headline(breakdown), *lines, "", table]))


@command
def _compare(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.reports.summaries import scores_table

    targets = _targets(arguments)
    comparison = fewshift.compare(
        noted_data(arguments, context),
        arguments.get("entries", []),
        context=context,
        **api_options(arguments),
    )

    def figure() -> "Figure":
        from fewshift.reports.heatmaps import difference_heatmap

        return difference_heatmap(comparison)

    evaluations = comparison.evaluations
    table = scores_table(evaluations)
    _save(targets, table, figure, evaluations, context)
    differences = [comparison.difference(index) for index in range(1, len(evaluations))]
    record = {
        "difference": differences[0].value,
        "ci95": differences[0].ci95,
        "metric": evaluations[0].metric,
        "differences": [*map(asdict, differences)],
        "results": [evaluation.summary() for evaluation in evaluations],
    }
    return Output(record, table.plain())


def _targets(arguments: Arguments) -> list[Path]:
    return new_files(arguments, _TABLES + _FIGURES + _REPORTS)


def _save(
    targets: Sequence[Path],
    table: "Table",
    figure: Callable[[], "Figure"],
    evaluations: Sequence["Evaluation"],
    context: JobContext,
    attributes: Sequence["Attribute"] = (),
) -> None:
    for target in targets:
        if target.suffix.lower() in _TABLES:
            table.save(target)
        elif target.suffix.lower() in _FIGURES:
            from fewshift.reports.figures import save_figure

            save_figure(figure(), target)
        else:
            fewshift.write_report(evaluations, target, context, attributes=attributes)
