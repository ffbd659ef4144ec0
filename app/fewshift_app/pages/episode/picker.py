"""Choosing an episode's classes, and the attribute of each one's supports."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from fewshift.episodes.plan import EpisodePlan
from fewshift_app.widgets.dialogs import Dialog
from fewshift_app.widgets.form import Choice
from fewshift_app.widgets.parts import Table
from fewshift_app.workspace import Workspace


class ClassPicker(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, plan: EpisodePlan) -> None:
        table = Table("Classes", ["Class", "Supports' attribute"])
        super().__init__(parent, "Pick classes", "Tick two or more.", "Show episode", table)
        self._workspace, self._plan, self.table = workspace, plan, table
        self.resize(520, 540)
        table.setStyleSheet("QTreeView::item { height: 30px; padding: 2px 4px }")
        table.header().setSectionResizeMode(1, table.header().ResizeMode.Stretch)
        self._items = table.set_rows([name] for name in plan.classes)
        table.itemChanged.connect(self._ticked)
        for item in self._items:
            is_in = item.text(0) in workspace.episode.current.supports
            item.setCheckState(0, Qt.CheckState.Checked if is_in else Qt.CheckState.Unchecked)
        self.accepted.connect(self._show)

    def _picked(self) -> list[QTreeWidgetItem]:
        return [item for item in self._items if item.checkState(0) == Qt.CheckState.Checked]

    def _ticked(self, item: QTreeWidgetItem) -> None:
        name = item.text(0)
        self.table.removeItemWidget(item, 1)
        is_ticked = item.checkState(0) == Qt.CheckState.Checked
        if is_ticked and (attributes := self._plan.support_attributes(name)):
            choice = Choice(f"Attribute of {name}")
            choice.addItems(["Any", *attributes])
            for photo in self._workspace.episode.current.supports.get(name, ())[:1]:
                choice.setCurrentText(photo.attribute)
            self.table.setItemWidget(item, 1, choice)
        self.confirm.setEnabled(len(self._picked()) >= 2)

    def _show(self) -> None:
        attributes = {}
        for item in self._picked():
            choice = self.table.itemWidget(item, 1)
            is_named = isinstance(choice, Choice) and choice.currentIndex() > 0
            attributes[item.text(0)] = choice.property("currentText") if is_named else ""
        self._workspace.sampling.pick(attributes)
