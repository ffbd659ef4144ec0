"""Drives the real window in a process of its own, and times each step and its longest stall.

A script is a generator that takes the window. It yields a name to begin a step, and nothing to
let the event loop turn. With FEWSHIFT_STALLS set, each stall prints every thread's stack.
"""

import faulthandler
import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_TICK_MS = 2


def drive(script, *arguments, opening=None):
    """By step: ``seconds`` since the last one ended, ``stall_ms``, and ``peak_gb`` so far."""
    environment = dict(os.environ)
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(environment):
        environment.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "steps.json")
        module = Path(inspect.getfile(script)).stem
        order = [module, script.__name__, arguments, opening, str(out), time.time()]
        subprocess.run([sys.executable, __file__, json.dumps(order)], check=True, env=environment)
        return json.loads(out.read_text())


def settled(window):
    workspace = window.workspace
    for _ in range(5):
        yield
        while workspace.jobs.active or workspace.thumbnails.is_busy:
            yield


def peak_gigabytes():
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e9
    if sys.platform == "linux":  # getrusage would count the parent's peak too.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _child(module, name, arguments, opening, out, started):
    from fewshift_app import launch

    if sys.platform == "win32":
        import torch  # noqa: F401
    from PySide6.QtCore import QTimer, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication, QMainWindow

    qInstallMessageHandler(lambda *_: None)
    application, steps = QApplication(["Fewshift"]), {}
    script = getattr(importlib.import_module(module), name)

    def turns():
        while not (
            shown := [w for w in application.topLevelWidgets() if isinstance(w, QMainWindow)]
        ):
            yield
        while not shown[0].windowHandle().isExposed():
            yield
        yield from script(shown[0], *arguments)
        yield "end"

    def timed():
        step, began, stall, last = "visible", started, 0.0, time.time()
        for following in turns():
            if "FEWSHIFT_STALLS" in os.environ:
                faulthandler.dump_traceback_later(0.045)
            now = time.time()
            stall, last = max(stall, now - last), now
            if following:
                steps[step] = {"seconds": now - began, "stall_ms": 1000 * stall}
                steps[step]["peak_gb"] = peak_gigabytes()
                step, began, stall = following, now, 0.0
            yield

    def tick():
        try:
            next(ticks)
        except StopIteration:
            Path(out).write_text(json.dumps(steps))
            application.exit(0)
        except Exception:
            timer.stop()
            sys.__excepthook__(*sys.exc_info())
            application.exit(1)

    ticks, timer = timed(), QTimer(interval=_TICK_MS)
    timer.timeout.connect(tick)
    timer.start()
    sys.exit(launch.main(["open", opening] if opening else []))


if __name__ == "__main__":
    _child(*json.loads(sys.argv[1]))
