"""The commands that score test classes: ``evaluate``, ``failures``, ``probe`` and ``compare``."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import fewshift
from fewshift.cli.plumbing import (
    Arguments,
    Output,
    api_options,
    as_given,
    command,
    new_files,
    noted_data,
)
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

if TYPE_CHECKING:
    from fewshift.reports.matrices import Matrix
    from fewshift.reports.tables import Table
    from fewshift.results.attribute import Attribute
    from fewshift.results.comparison import Comparison

_TABLES, _FIGURES, _REPORTS = (".csv", ".md", ".tex"), (".pdf", ".svg", ".png"), (".html",)


@command
def _evaluate(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.reports.matrices import confusion_matrix, error_matrix
    from fewshift.reports.scores import mark_notes, marked_title
    from fewshift.results.comparison import Comparison

    _check_targets(arguments)
    options = _experiment_options(arguments, context)
    result = fewshift.evaluate(noted_data(arguments, context), context=context, **options)
    alone = Comparison((result,))
    matrix = error_matrix if result.episodes.plan.dataset.attributes else confusion_matrix
    sweep = _save_scores(arguments, alone, lambda: matrix(alone.breakdowns[0]), context)
    training = f", trained on {result.trained_on}" if result.trained_on else ""
    lines = [f"{marked_title(result)}{training}: {result.describe()}"]
    lines += [f"{name:>8}  {estimate}" for name, estimate in result.estimates.items()]
    lines += [result.spread_text, *mark_notes([result]), *sweep]
    return Output(result.summary(), "\n".join(lines))


@command
def _failures(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.reports.matrices import error_matrix
    from fewshift.reports.summaries import cells_table
    from fewshift.results.comparison import Comparison
    from fewshift.results.findings import find_weak_pairs, headline, no_findings

    _check_targets(arguments)
    breakdown = fewshift.failures(
        noted_data(arguments, context),
        groups=arguments.get("groups"),
        attribute=arguments.get("attribute"),
        values=arguments.get("values", ()),
        context=context,
        **api_options(arguments),
    )
    alone = Comparison((breakdown.evaluation,))
    cells, matrix = cells_table(breakdown), partial(error_matrix, breakdown)
    _save(arguments, cells, matrix, alone, context, breakdown.found)
    findings = find_weak_pairs(breakdown)
    record = breakdown.evaluation.summary() | {
        "cells": [*map(asdict, breakdown.cells())],
        "findings": [*map(asdict, findings)],
        "worst_group": asdict(breakdown.worst_group),
    }
    found = breakdown.found
    if found:
        tags = {path: tag.attribute for path, tag in found[0].tags().items() if tag.attribute}
        pairs = zip(as_given(tags, breakdown.dataset, arguments), tags.values(), strict=True)
        record["tags"] = [{"path": path, "attribute": name} for path, name in pairs]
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
def _probe(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.explain.decoupling import FEATURE_TITLES
    from fewshift.reports.tables import Table

    found = fewshift.probe(
        noted_data(arguments, context), context=context, **api_options(arguments)
    )
    rows = [
        (FEATURE_TITLES[name], reading.of_class, reading.of_attribute)
        for name, reading in found.readings.items()
    ]
    columns, notes = ["Read from", "Class", "Attribute"], [found.verdict, found.basis]
    return Output(asdict(found), Table("Percent right", columns, rows, notes).plain())


@command
def _compare(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.reports.matrices import difference_matrix
    from fewshift.reports.scores import scores_table

    _check_targets(arguments)
    options, entries = _experiment_options(arguments, context), arguments.get("entries", [])
    result = fewshift.compare(noted_data(arguments, context), entries, context=context, **options)
    sweep = _save_scores(arguments, result, lambda: difference_matrix(result), context)
    record = result.summary()
    lines = [scores_table(result).plain(), "", *record["verdicts"], *sweep]
    return Output(record, "\n".join(lines))


def _experiment_options(arguments: Arguments, context: JobContext) -> Arguments:
    options = api_options(arguments)
    if "train_on" in options:
        options["train_on"] = noted_data({"data": options["train_on"]}, context)
    return options


def _check_targets(arguments: Arguments) -> None:
    saved = {path.resolve() for path in new_files(arguments, _TABLES + _FIGURES + _REPORTS)}
    for plot in new_files(arguments, _FIGURES, "plot"):
        if plot.resolve() in saved:
            raise FewshiftError(f"{plot} is named twice. Give each file a name of its own.")


def _save_scores(
    arguments: Arguments, result: "Comparison", matrix: Callable[[], "Matrix"], context: JobContext
) -> list[str]:
    """Return the lines to print about other numbers of shots."""
    from fewshift.reports.scores import scores_table, shots_table

    by_shots = "by_shots" in arguments
    table = (shots_table if by_shots else scores_table)(result)
    _save(arguments, table, matrix, result, context)
    for target in arguments.get("plot", ()):
        fewshift.save_scores(result, target, by_shots=by_shots)
    return ["", table.plain()] if by_shots else []


def _save(
    arguments: Arguments,
    table: "Table",
    matrix: Callable[[], "Matrix"],
    result: "Comparison",
    context: JobContext,
    attributes: Sequence["Attribute"] = (),
) -> None:
    for target in map(Path, arguments.get("save", ())):
        if target.suffix.lower() in _TABLES:
            table.save(target)
        elif target.suffix.lower() in _FIGURES:
            from fewshift.reports.figures import save_figure
            from fewshift.reports.heatmaps import matrix_figure

            save_figure(matrix_figure(matrix()), target)
        else:
            fewshift.write_report(result, target, context, attributes=attributes)
