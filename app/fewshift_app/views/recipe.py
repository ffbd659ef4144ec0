"""The choices that any training has: the recipe, the backbone and the word vectors."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from fewshift.features.backbones import BACKBONES, DEFAULT_BACKBONE
from fewshift.models.spec import ModelSpec
from fewshift_app.views.pickers import backbone_title, fill_backbone_menu
from fewshift_app.widgets.dialogs import pick_files
from fewshift_app.widgets.form import EDITOR_WIDTH, labelled
from fewshift_app.widgets.parts import Segments, add_item, column, label, menu_button, set_caption
from fewshift_app.widgets.wording import TERMS

_RECIPES = {
    "quick": "Trains a small head on frozen pretrained features, in minutes.",
    "paper": "The published recipe, from pixels. It can take hours, or days without a GPU.",
}
_WORDS = (
    "Vectors for class and attribute names: from a small text encoder, or from your own "
    "word2vec, GloVe or fastText files. Two files are joined end to end."
)


class RecipeChoices(QWidget):
    chosen = Signal(object)
    """The spec with one choice changed."""

    def __init__(self) -> None:
        super().__init__()
        self._spec = ModelSpec()
        self.recipe = Segments("Recipe", {"quick": "Quick", "paper": "Paper"})
        self.recipe.chosen.connect(self._choose_recipe)
        self._about = label(role="caption", wrap=True)
        self.backbone = menu_button("Backbone", self._fill_backbones)
        self.words = menu_button("Word vectors", self._fill_words)
        self._words_row = labelled("Word vectors", self.words, _WORDS)
        backbone = labelled("Backbone", self.backbone, TERMS["backbone"])
        self.setLayout(column(self.recipe, self._about, backbone, self._words_row))

    def present(self, spec: ModelSpec, *, is_demo: bool, reads_words: bool = True) -> None:
        self._spec = spec
        self.recipe.set_value(spec.recipe)
        self._about.setText(_RECIPES[spec.recipe])
        is_shipped = is_demo and spec.recipe == "quick"
        if is_shipped and not spec.backbone:
            is_shipped = BACKBONES[DEFAULT_BACKBONE].needs_download
        room = EDITOR_WIDTH - 40
        set_caption(self.backbone, backbone_title(spec.backbone, is_shipped), room)
        files = [Path(file).name for file in spec.words.files]
        set_caption(self.words, " + ".join(files) or "Text encoder", room)
        self._words_row.setVisible(reads_words)

    def _choose_recipe(self, recipe: str) -> None:
        if recipe != self._spec.recipe:
            self.chosen.emit(replace(self._spec, recipe=recipe, settings={}))

    def _fill_backbones(self, menu: QMenu) -> None:
        def choose(name: str) -> None:
            self.chosen.emit(replace(self._spec, backbone=name))

        fill_backbone_menu(menu, self._spec.backbone or DEFAULT_BACKBONE, choose)

    def _fill_words(self, menu: QMenu) -> None:
        files = self._spec.words.files
        add_item(menu, "Text encoder", lambda: self._use_files(()), ticked=not files)
        for file in files:
            add_item(menu, Path(file).name, lambda: None, ticked=True, help=file)
        menu.addSeparator()
        add_item(menu, "Use a file…", lambda: self._pick(()))
        if len(files) == 1:
            add_item(menu, "Add a second file…", lambda: self._pick(files))

    def _pick(self, kept: tuple[str, ...]) -> None:
        if picked := pick_files(self, "Word vectors: word2vec, GloVe or fastText"):
            self._use_files((*kept, *picked)[:2])

    def _use_files(self, files: tuple[str, ...]) -> None:
        self.chosen.emit(replace(self._spec, words=replace(self._spec.words, files=files)))
