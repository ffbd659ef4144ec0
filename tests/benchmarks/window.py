"""How soon the window appears, and how it responds while MCD and TFFCN train.

Run it as ``python tests/benchmarks/window.py DATA``.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_TICK_MS = 5


def measure(data: Path, steps: int | None = None) -> dict[str, float]:
    """``steps`` shortens training. Features come from the usual cache; the runs are deleted."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "figures.json"
        environment = dict(os.environ)
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(environment):
            environment.setdefault("QT_QPA_PLATFORM", "offscreen")
        arguments = [str(data), str(out), str(time.time()), str(steps or 0)]
        subprocess.run([sys.executable, "-P", __file__, *arguments], check=True, env=environment)
        return json.loads(out.read_text())


def _peak_gigabytes() -> float:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _drive(window, steps, figures):
    """Yields to the event loop whenever it waits."""
    from fewshift.storage.runs import delete_run

    workspace = window.workspace
    while not workspace.engine.is_ready or workspace.jobs.active:
        yield
    window.pages.show("Train")
    page, stalls = window.pages.current, [0.0]
    for method in ("mcd", "tffcn"):
        page.method.setCurrentIndex(page.method.findData(method))
        page.refresh()
        if steps:
            page.form.editors["steps"].setValue(steps)
        yield
        page.start.click()
        while workspace.jobs.active:
            before = time.perf_counter()
            yield
            stalls.append(time.perf_counter() - before)
        if not workspace.model.run or workspace.model.run.method != method:
            raise RuntimeError(f"{method} did not train: {window.banner.notice}")
        delete_run(workspace.model.run)
    figures.update(longest_stall_ms=1000 * max(stalls), peak_memory_gb=_peak_gigabytes())


def _child(data: str, out: str, started: str, steps: str) -> None:
    from fewshift_app import launch

    if sys.platform == "win32":
        import torch  # noqa: F401
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication, QMainWindow

    application = QApplication(["Fewshift"])
    figures, drivers = {}, []

    def tick():
        if not drivers:
            for window in application.topLevelWidgets():
                if isinstance(window, QMainWindow) and window.windowHandle().isExposed():
                    figures["visible_seconds"] = time.time() - float(started)
                    drivers.append(_drive(window, int(steps), figures))
            return
        try:
            next(drivers[0])
        except StopIteration:
            Path(out).write_text(json.dumps(figures))
            application.exit(0)
        except Exception as error:
            timer.stop()
            print(repr(error), file=sys.stderr)
            application.exit(1)

    timer = QTimer(interval=_TICK_MS)
    timer.timeout.connect(tick)
    timer.start()
    sys.exit(launch.main(["open", data]))


if __name__ == "__main__":
    if len(sys.argv) == 5:
        _child(*sys.argv[1:])
    else:
        print(json.dumps(measure(Path(sys.argv[1])), indent=2))
