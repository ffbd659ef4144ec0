"""Choosing which classes train, which validate and which test."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from fewshift.data.dataset import SPLITS, Dataset
from fewshift.data.splits import NONE_CHOSEN, SPLIT_TITLES, ClassSplit, split_for_training
from fewshift.episodes.plan import LIMITS
from fewshift.errors import FewshiftError
from fewshift.params import Field
from fewshift_app.widgets.dialogs import Dialog
from fewshift_app.widgets.form import Form, commit_typing
from fewshift_app.widgets.parts import Table, box, button, column, label, row
from fewshift_app.workspace import Workspace

_TITLES = {split: title.title() for split, title in SPLIT_TITLES.items()} | {"": "Unused"}
_SEED = Field(
    "split_seed",
    0,
    "Split seed",
    "Draws the parts that the data does not give. Changing it draws them again.",
    *LIMITS["split_seed"],
)


class SplitDialog(Dialog):
    """A class has one part, so no choice can put a test class in training."""

    def __init__(self, parent: QWidget, workspace: Workspace, dataset: Dataset) -> None:
        table, form = Table("Classes", ["Class", "Photos", "Part"]), Form()
        moves, summary = row(label("Move to", "muted")), label(role="caption", wrap=True)
        body = box(column((table, 1), moves, summary, form))
        text = "Select classes, and move them to a part."
        super().__init__(parent, "Choose classes", text, "Use these classes", body)
        self._sampling, self._dataset = workspace.sampling, dataset
        self.table, self.form, self.summary = table, form, summary
        self.resize(540, 620)
        settings = self._sampling.settings
        self._seed, self._is_by_hand = settings.split_seed, False
        self._parts = dict.fromkeys(dataset.classes, "")
        table.setSelectionMode(table.SelectionMode.ExtendedSelection)
        counts = dataset.class_counts()
        self._items = table.set_rows([name, f"{count:,}"] for name, count in counts.items())
        table.align_right(1)
        for part, title in _TITLES.items():
            moves.addWidget(button(title, partial(self._move, part)))
        moves.addStretch(1)
        moves.addWidget(button("Reset", self._reset, "link", help="Follow the data and the seed"))
        form.edited.connect(lambda changes: self._draw(changes["split_seed"], NONE_CHOSEN))
        self._draw(self._seed, settings.chosen_classes)
        self.accepted.connect(self._use)

    def _reset(self) -> None:
        self._draw(None, NONE_CHOSEN)

    def _draw(self, seed: int | None, chosen: ClassSplit) -> None:
        self._seed, self._is_by_hand = seed, chosen != NONE_CHOSEN
        seed = self._sampling.settings.seed if seed is None else seed
        self.form.set_fields([replace(_SEED, default=seed)])
        split = chosen
        with suppress(FewshiftError):  # The page says why, and here the user can mend it.
            split = split_for_training(self._dataset, seed, chosen)
        parts = {name: part for part, names in split.parts.items() for name in names}
        self._parts = {name: parts.get(name, "") for name in self._parts}
        self._show()

    def _move(self, part: str) -> None:
        for name, item in zip(self._parts, self._items, strict=True):
            if item.isSelected():
                self._parts[name], self._is_by_hand = part, True
        self._show()

    def _show(self) -> None:
        for item, part in zip(self._items, self._parts.values(), strict=True):
            item.setText(2, _TITLES[part])
        counts = Counter(self._parts.values())
        is_enough = min(counts["train"], counts["test"]) >= 2 and counts["val"] != 1
        text = ", ".join(f"{counts[split]:,} {SPLIT_TITLES[split]}" for split in SPLITS) + "."
        if not is_enough:
            text += " Each part needs two classes or more, though validation may have none."
        elif not counts["val"]:
            text += " Validation classes will be drawn from the training classes."
        self.summary.setText(text)
        self.confirm.setEnabled(is_enough or not self._is_by_hand)

    def _use(self) -> None:
        commit_typing(self)
        train, val, test = (
            tuple(name for name, part in self._parts.items() if part == split) for split in SPLITS
        )
        chosen = ClassSplit(train, val, test) if self._is_by_hand else NONE_CHOSEN
        self._sampling.choose_split(chosen, self._seed)
