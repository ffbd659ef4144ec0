"""The papers' own scores, for the data sets that they used."""

import csv
import functools
from importlib.resources import files


@functools.cache
def _scores() -> dict[tuple[str, str, int], dict[str, dict[str, str]]]:
    scores: dict[tuple[str, str, int], dict[str, dict[str, str]]] = {}
    text = (files("fewshift_assets") / "published.csv").read_text(encoding="utf-8")
    for line in csv.DictReader(text.splitlines()):
        key = line["benchmark"], line["row"], int(line["shots"])
        scores.setdefault(key, {})[line["backbone"]] = line
    return scores


def published_score(benchmark: str, row: str, shots: int, backbone: str) -> str | None:
    """Such as ``64.19 / 59.53 / 61.77``. A score on another backbone than ours names it."""
    by_backbone = _scores().get((benchmark, row, shots))
    if not by_backbone:
        return None
    line = by_backbone.get(backbone) or next(iter(by_backbone.values()))
    score = " / ".join(filter(None, (line["ssa"], line["dsa"], line["score"])))
    return score if line["backbone"] == backbone else f"{score} ({line['backbone']})"
