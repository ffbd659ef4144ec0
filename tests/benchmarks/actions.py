"""How many actions it takes to sort one flat folder in the real window, from an empty project.

    python tests/benchmarks/actions.py DATA/field/tomato 95

The folder's photos are copied under shuffled names. SigLIP 2 must be downloaded.
"""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from driver import drive, settled


def sort_folder(window, classes, target, seed):
    from sorter import Sorter, flatten

    window.resize(1280, 720)
    yield from settled(window)
    window.workspace.projects.new()
    yield from settled(window)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        person = Sorter(window, flatten(classes, folder, seed))
        for _ in person.walk(folder):
            yield from settled(window)
            figure, right = person.page.panel.estimate.figure.text(), person.right()
            print(f"{person.actions:4} actions: {right:5.1f}% of all labels right. {figure}")
            if right >= target:
                print(f"{Path(classes).name}: {target:g}% after {person.actions} actions")
                return
    raise AssertionError(f"The walk ended below {target:g}%.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("classes", help="a folder of class folders")
    parser.add_argument("target", type=float, help="the percentage of labels to get right")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    script = import_module(Path(__file__).stem).sort_folder  # The child imports it by name.
    drive(script, given.classes, given.target, given.seed)
