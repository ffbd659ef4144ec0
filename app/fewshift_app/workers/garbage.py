"""Cyclic garbage collection on the GUI thread alone.

Left automatic, it runs on whichever thread allocates, and a QObject destroyed on a worker crashes.
"""

import ctypes
import gc
import sys
import time

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250
_TICKS_PER_FULL_PASS = 40
_LONGEST_PASS = 0.03


def return_freed_memory() -> None:
    """glibc keeps each thread's freed tensors for that thread, and the window has many threads."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class GarbageCollector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._modules = 0
        self._ticks = 0
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        # Imports make a million objects that never die; scanning them would stall the window.
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            gc.freeze()
            return
        self._ticks += 1
        started = time.thread_time()
        gc.collect(0 if self._ticks % _TICKS_PER_FULL_PASS else 2)
        if time.thread_time() - started > _LONGEST_PASS:  # So would the lists of a huge folder.
            gc.freeze()
