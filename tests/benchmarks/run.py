"""Run the benchmarks on a data set, and print each figure beside its target.

pip install -e ".[benchmarks]"
python tests/benchmarks/run.py DATA [NAME ...]
"""

import sys
from pathlib import Path

import explorer_quality
import interaction
import review
import speed
import window
from speed import Figure

import fewshift


def responsiveness(data):
    figures = window.measure(data.source)
    return [
        Figure("Window visible, seconds", figures["visible_seconds"], "<= 2"),
        Figure("Longest stall while training, ms", figures["longest_stall_ms"], "<= 100"),
        Figure("Peak memory, GB", figures["peak_memory_gb"], "<= 3"),
    ]


BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        speed.extraction,
        speed.episodes,
        speed.generation,
        responsiveness,
        interaction.edits,
        interaction.large_map,
        explorer_quality.suggestions,
        explorer_quality.overlays,
        review.review,
    )
}


def show(figures):
    for figure in figures:
        sign, limit = figure.target.split()
        met = figure.value >= float(limit) if sign == ">=" else figure.value <= float(limit)
        print(
            f"{figure.name:<60}{figure.value:>9.3f}  {figure.target:<8}"
            f"{'met' if met else 'MISSED':<8}{figure.detail}",
            flush=True,
        )


def main(source, *names):
    data = fewshift.load_dataset(Path(source))
    for name in names or BENCHMARKS:
        show(BENCHMARKS[name](data))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(BENCHMARKS):
        sys.exit(f"{__doc__}\nNames: {', '.join(BENCHMARKS)}")
    main(*sys.argv[1:])
