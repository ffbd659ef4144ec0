"""The dialog that shows the cache, sets its limit and clears it."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialogButtonBox, QDoubleSpinBox, QFormLayout, QWidget
from shiboken6 import isValid

from fewshift.storage import cache
from fewshift_app.widgets.dialogs import Dialog
from fewshift_app.widgets.parts import box, label
from fewshift_app.workers.queue import Job
from fewshift_app.workspace import Workspace

_TEXT = (
    "The cache holds only what Fewshift can compute again. Over the limit, what was used longest "
    "ago goes first. Projects, runs, checkpoints and downloads are not part of it."
)


class _Gigabytes(QDoubleSpinBox):
    def textFromValue(self, value: float) -> str:
        return self.locale().toString(value, "g", 9).replace(self.locale().groupSeparator(), "")


class CacheDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        form = QFormLayout()
        form.setContentsMargins(0, 0, 0, 0)
        self.sizes = {kind: label("…") for kind in (*cache.KINDS, "Total", "Kept when cleared")}
        for kind, size in self.sizes.items():
            form.addRow(label(kind), size)
        self.limit = _Gigabytes(suffix=" GB", decimals=3)
        self.limit.setEnabled(False)
        self.limit.setRange(*cache.LIMITS_GB)
        self.limit.setAccessibleName("Limit")
        form.addRow(label("Limit"), self.limit)
        super().__init__(parent, "Cache", _TEXT, "Save", box(form))
        self._jobs = workspace.jobs
        clear = self.buttons.addButton("Clear the cache", QDialogButtonBox.ButtonRole.ActionRole)
        clear.clicked.connect(lambda: self._run("Clearing the cache", cache.clear_cache))
        self.accepted.connect(self._save)
        self._run("Measuring the cache", cache.cache_usage)

    def _save(self) -> None:
        if self.limit.isEnabled():
            limit = self.limit.value()
            self._run("Setting the cache's limit", lambda: cache.set_cache_limit(limit))

    def _run(self, title: str, work: Callable[[], cache.CacheUsage]) -> None:
        self._jobs.lookups.submit(Job(title, lambda _: work(), self._present))

    def _present(self, usage: cache.CacheUsage) -> None:
        if not isValid(self):  # It was closed meanwhile.
            return
        sizes = (*usage.bytes_by_kind.values(), usage.total_bytes, usage.kept_bytes)
        for shown, size in zip(self.sizes.values(), sizes, strict=True):
            shown.setText(cache.size_text(size))
        if not self.limit.isEnabled():
            self.limit.setValue(usage.limit_gb)
            self.limit.setEnabled(True)
