"""Scores as a table that says what each row is, on what task, and what its ± covers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fewshift.errors import FewshiftError
from fewshift.reports.tables import TABLE_FORMATS, Cell, Table
from fewshift.results.comparison import Comparison, gain
from fewshift.results.credit import setting_name
from fewshift.results.evaluation import METRIC_NAMES, Evaluation

FIGURE_FORMATS = {".svg": "SVG", ".png": "PNG", ".pdf": "PDF"}
Scored = Comparison | Evaluation

_HEADINGS = {
    "model": "Model",
    "method": "Method",
    "backbone": "Backbone",
    "additions": "Additions",
    "trained_on": "Trained on",
}
_MOST_ADDITIONS = 3
"""In a cell. A note lists more."""
_MARK = "†"


def save_scores(result: Scored, path: str | Path, *, by_shots: bool = False) -> None:
    """Write scores as a table, or as a figure with error bars.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`.
    path : str or Path
        A table (.csv, .md, .tex) or a figure (.pdf, .svg, .png).
    by_shots : bool, default False
        Show the score against shots, for a result that was given ``by_shots``.

    Examples
    --------
    >>> result = fewshift.evaluate(fewshift.demo_dataset(), episodes=100, seeds=3)
    >>> fewshift.save_scores(result, "scores.pdf")
    """
    path = Path(path)
    if by_shots and not rows_of(result)[0].by_shots:
        raise FewshiftError("This result has one number of shots. Score it with by_shots=[1, 5].")
    if path.suffix.lower() in TABLE_FORMATS:
        (shots_table if by_shots else scores_table)(result).save(path)
    elif path.suffix.lower() in FIGURE_FORMATS:
        from fewshift.reports.figures import save_figure
        from fewshift.reports.score_figures import scores_figure, shots_figure

        save_figure((shots_figure if by_shots else scores_figure)(result), path)
    else:
        suffixes = ", ".join(TABLE_FORMATS | FIGURE_FORMATS)
        raise FewshiftError(f"Scores are saved as {suffixes}, not as {path.name}.")


def rows_of(result: Scored) -> list[Evaluation]:
    return [result] if isinstance(result, Evaluation) else [row for _, row in result.rows]


def scores_table(result: Scored) -> Table:
    """For more than one model, it has the paired difference from the first."""
    rows = rows_of(result)
    first = rows[0]
    columns = _identities(rows)
    headings = _HEADINGS | METRIC_NAMES | {"difference": f"{METRIC_NAMES[first.metric]} difference"}
    columns |= {name: [row.estimates[name] for row in rows] for name in first.estimates}
    if len(rows) > 1:
        columns["difference"] = [None, *(gain(first, row) for row in rows[1:])]
    notes = [
        f"{first.describe()}, with {first.episodes.plan.queries_text}.",
        first.spread_text,
        *_notes(rows),
    ]
    names = [headings[key] for key in columns]
    return Table("Scores", names, [*zip(*columns.values(), strict=True)], notes, [*columns])


def shots_table(result: Scored) -> Table:
    rows = rows_of(result)
    first, columns = rows[0], _identities(rows)
    names = [_HEADINGS[key] for key in columns]
    for points in zip(*(row.by_shots for row in rows), strict=True):
        names.append(f"{points[0].episodes.plan.shots}-shot")
        columns[names[-1]] = [point.estimates[point.metric] for point in points]
    notes = [f"{sweep_text(rows)}.", first.spread_text, *_notes(rows)]
    title = f"{METRIC_NAMES[first.metric]} against shots"
    return Table(title, names, [*zip(*columns.values(), strict=True)], notes, [*columns])


def sweep_text(rows: Sequence[Evaluation]) -> str:
    first = rows[0].by_shots[0]
    plan = first.episodes.plan
    text = f"{plan.ways}-way {plan.protocol} episodes over {first.classes_text}"
    text += f", with {plan.queries_text} at every number of shots"
    if plan.dirichlet:
        text += f" (unequal, Dirichlet {plan.dirichlet:g})"
    if any(row.repeats[0].provenance.get("run") for row in rows):
        text += ". One training serves every number of shots"
    return text


def marked_title(row: Evaluation) -> str:
    return row.title + (_MARK if row.provenance.get("transductive") else "")


def mark_notes(rows: Sequence[Evaluation]) -> list[str]:
    is_needed = any(row.provenance.get("transductive") for row in rows)
    return [f"{_MARK} Transductive: sees the other queries of its episode."] if is_needed else []


def _identities(rows: Sequence[Evaluation]) -> dict[str, list[Cell]]:
    def fact(key: str) -> list[Cell]:
        return [row.provenance.get(key) for row in rows]

    def training(row: Evaluation) -> str:
        recipe = " (Paper recipe)" if row.provenance.get("recipe") == "paper" else ""
        return row.trained_on + recipe or "none"

    columns: dict[str, list[Cell]] = {
        "model": [*map(marked_title, rows)],
        "method": fact("method_title"),
        "backbone": fact("backbone_title"),
        "additions": [*map(_additions, rows)],
        "trained_on": [*map(training, rows)],
    }
    if all(row.title.startswith(row.provenance.get("method_title", "")) for row in rows):
        del columns["method"]  # It would only repeat the first.
    return columns


def _additions(row: Evaluation, most: int = _MOST_ADDITIONS) -> str:
    names = [*map(setting_name, row.additions)]
    if len(names) > most:
        return f"{names[0]} and {len(names) - 1} more"
    return ", ".join(names) or "none"


def _notes(rows: Sequence[Evaluation]) -> Iterator[str]:
    yield from mark_notes(rows)
    for row in rows:
        if len(row.additions) > _MOST_ADDITIONS:
            yield f"The additions of {row.title} are {_additions(row, len(row.additions))}."
        if changed := row.provenance.get("changed_settings"):
            yield f"{row.title} has {', '.join(f'{k}={v}' for k, v in changed.items())}."
    yield from dict.fromkeys(note for row in rows for note in row.provenance.get("notes", ()))
