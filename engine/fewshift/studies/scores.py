"""Studies that score each row on identical episodes."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from fewshift.episodes.plan import EpisodePlan
from fewshift.errors import FewshiftError
from fewshift.models.evaluation import evaluate_model
from fewshift.reports.figures import sweep_figure
from fewshift.reports.tables import Cell, Table
from fewshift.results.evaluation import METRIC_NAMES, Estimate
from fewshift.storage.home import cache_folder
from fewshift.storage.versioned import read_record, write_versioned
from fewshift.studies import Row
from fewshift.studies.published import published_score
from fewshift.studies.request import Outcome, StudyRequest
from fewshift.training.keys import key_of
from fewshift.training.task import prepare_task

_FORMAT_VERSION = 3

Summary = dict[str, Any]


def score_study(request: StudyRequest) -> Outcome:
    plans = [request.plan(shots=shots) for shots in request.shot_counts]
    rows = request.rows
    results = []
    for number, row in enumerate(rows, 1):
        request.context.note(f"Row {number} of {len(rows)}: {row.label}")
        results.append([_summary(request, row, plan) for plan in plans])
    figure = _figure(request, plans, results) if request.study.axis else None
    records = [
        {"row": row.label, **summary}
        for row, summaries in zip(rows, results, strict=True)
        for summary in summaries
    ]
    return Outcome(_table(request, plans, results), figure, records)


def _summary(request: StudyRequest, row: Row, plan: EpisodePlan) -> Summary:
    """Score one cell, unless an interrupted or earlier study has already done so."""
    spec = request.row_spec(row)
    task = prepare_task(request.dataset, spec, request.training_settings(plan.shots))
    episodes = plan.protocol, plan.ways, plan.shots, plan.queries, plan.episodes, plan.dirichlet
    key = key_of(task.key(), task.scoring, episodes)
    saved: Path = cache_folder("scores") / f"{key}.v{_FORMAT_VERSION}.json"
    with suppress(FewshiftError, KeyError):
        record = read_record(saved, _FORMAT_VERSION)
        if record["checksum"] == key_of(json.dumps(record["summary"])):
            return dict(record["summary"])
    summary = evaluate_model(request.model(row, plan.shots), plan, request.context).summary()
    record = {"summary": summary, "checksum": key_of(json.dumps(summary))}
    write_versioned(saved, _FORMAT_VERSION, record)
    return summary


def _estimate(summary: Summary, name: str) -> Estimate:
    return Estimate(summary[name], summary["intervals"][name])


def _metrics(plan: EpisodePlan) -> tuple[str, ...]:
    return ("ssa", "dsa", "hm") if plan.protocol == "shift" else ("accuracy",)


def _untrained_mark(summaries: list[Summary]) -> str:
    """The Paper recipe may train one run for each number of shots."""
    shots = [f"{summary['shots']}-shot" for summary in summaries if summary["untrained"]]
    if len(shots) == len(summaries):
        return " (untrained)"
    return f" ({', '.join(shots)} untrained)" if shots else ""


def _table(request: StudyRequest, plans: list[EpisodePlan], results: list[list[Summary]]) -> Table:
    study, first = request.study, results[0][0]
    benchmark = request.dataset.benchmark
    labels = [row.label for row in request.rows]
    columns: dict[str, list[Cell]] = {}
    has_published = False
    for index, plan in enumerate(plans):
        summaries = [row[index] for row in results]
        for name in _metrics(plan):
            columns[f"{plan.shots}-shot {METRIC_NAMES[name]}"] = [
                _estimate(s, name) for s in summaries
            ]
        if study.timed:
            columns[f"{plan.shots}-shot seconds"] = [s["episode_seconds"] for s in summaries]
        published: list[Cell] = [
            published_score(benchmark, label, plan.shots, first["backbone"])
            for label in (*labels, *study.published_only)
        ]
        if any(published) and plan.ways == 5 and not plan.dirichlet:
            columns[f"{plan.shots}-shot published"] = published
            has_published = True
    titles = [label + _untrained_mark(row) for label, row in zip(labels, results, strict=True)]
    lines = [
        [label, *(column[index] if index < len(column) else None for column in columns.values())]
        for index, label in enumerate((*titles, *study.published_only))
    ]
    notes = [
        *(f"{plan.describe()}; {plan.queries_text}." for plan in plans),
        f"Ours: {request.spec.recipe.title()} recipe, {first['backbone']}, weights: "
        f"{first['weights']}. Intervals are 95%, over episodes.",
    ]
    if has_published:
        notes.append(study.protocol.published_note)
    if benchmark == "mini-imagenet" and first["weights"] != "from scratch":
        notes.append("Weights pretrained on ImageNet have seen these test classes.")
    filled = [line for line in lines if any(cell is not None for cell in line[1:])]
    return Table(study.title, ["Method", *columns], filled, notes)


def _figure(
    request: StudyRequest, plans: list[EpisodePlan], results: list[list[Summary]]
) -> Figure:
    panels: dict[str, dict[str, list[tuple[float, Estimate]]]] = {}
    for row, summaries in zip(request.rows, results, strict=True):
        for plan, summary in zip(plans, summaries, strict=True):
            line = panels.setdefault(f"{plan.ways}-way {plan.shots}-shot", {})
            point = row.swept or 0, _estimate(summary, _metrics(plan)[-1])
            line.setdefault(row.label.partition(",")[0], []).append(point)
    return sweep_figure(panels, request.study.axis, f"{METRIC_NAMES[_metrics(plans[0])[-1]]} (%)")
