"""Run the benchmarks, and print each figure beside its target.

    pip install -e ".[benchmarks]"
    python tests/benchmarks/run.py DATA [NAME ...]

DATA is a data set with training classes, or the word "generated" for made-up photos and random
weights. They run on the GPU if there is one.
"""

import importlib
import sys
import tempfile
import traceback
from pathlib import Path

import fewshift

BENCHMARKS = {
    "extraction": ("resnet", "older_cpus", "transformers", "predict", "phone", "precisions"),
    "scoring": ("episodes", "peers", "generation", "tfh", "classifiers", "layout"),
    "training": ("heads", "paper_epoch"),
    "waiting": ("commands", "window", "own_photos", "cancelling"),
    "interaction": ("edits", "large_map"),
    "scale": ("scale",),
    "explorer_quality": ("suggestions", "overlays"),
}
MODULES = {name: module for module, names in BENCHMARKS.items() for name in names}


def show(figure):
    verdict = ""
    if figure.target:
        sign, limit = figure.target.split()
        met = figure.value >= float(limit) if sign == ">=" else figure.value <= float(limit)
        verdict = "met" if met else "MISSED"
    line = f"{figure.name:<62}{figure.value:>9.3f}  {figure.target:<8}{verdict:<8}{figure.detail}"
    print(line, flush=True)


def main(source, *names):
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        if source == "generated":
            import generated

            generated.use_random_weights(Path(folder))
            source = generated.photo_folder(Path(folder, "generated"))
        data = fewshift.load_dataset(source)
        for name in names or MODULES:
            try:
                for figure in getattr(importlib.import_module(MODULES[name]), name)(data):
                    show(figure)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODULES):
        sys.exit(f"{__doc__}\nNames: {', '.join(MODULES)}")
    main(*sys.argv[1:])
