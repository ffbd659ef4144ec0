"""The Map page: where one method, or each of two, puts the photos."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QMenu

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift.data.splits import SPLIT_TITLES
from fewshift.reports.summaries import points_table
from fewshift_app.pages.map.legend import Legend, colour_points
from fewshift_app.pages.map.pane import Pane
from fewshift_app.pages.map.scatter import Scatter
from fewshift_app.prompts import PageId
from fewshift_app.views.captions import labelled_caption
from fewshift_app.views.exporting import export_button
from fewshift_app.views.page import Page
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.views.pickers import fill_model_menu, spec_titles
from fewshift_app.views.tagging import ask_tag
from fewshift_app.widgets.form import Choice, labelled
from fewshift_app.widgets.parts import (
    Line,
    Segments,
    add_item,
    button,
    card,
    explain,
    label,
    menu_button,
    row,
)
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.exports import Export, plot_export, report_export, table_export
from fewshift_app.workspace.model import Known

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PySide6.QtGui import QStandardItemModel

    from fewshift.explain.maps import Map

_ABOUT = (
    "t-SNE puts photos that the method finds alike close together. Long distances mean little. "
    "Zoom in to see the photos."
)
_ABOUT_EPISODE = "A dashed line joins a wrong query to the class that took it."
_ABOUT_PROJECT = "Draw a lasso to list the photos inside it."
_ABOUT_SPLIT = (
    "Only test classes show how a method does on new ones. The classes that it trained on can "
    "come together without any shift being cured."
)
_SHOWN = {"test": "Test", "val": "Validation", "train": "Training", "all": "All"}


class MapPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.scope = Segments(
            "Show", {"episode": "Episode", "dataset": "Data set", "project": "Project"}
        )
        self.colouring = Segments(
            "Colour by", {"class": "Class", "attribute": "Attribute", "error": "Error"}
        )
        self.tool = Segments("Dragging", {"pan": "Pan", "lasso": "Lasso"})
        explain(self.tool, "Shift and drag also draws a lasso.")
        self.panes = (Pane(workspace, workspace.maps), Pane(workspace, workspace.second_maps))

        for pane in self.panes:
            pane.lassoed.connect(self._show_lassoed)
        self.beside = menu_button(
            "Show a second method beside this one", self._fill_beside, text="Side by side"
        )
        self.export = export_button(workspace, self._exports)
        self.grid = PhotoGrid(workspace, "In the lasso", self._caption, sides=(76, 110))
        self._count = Line(role="heading")
        tag = button("Tag them…", self._tag, "link")
        close = button("", self._drop_lasso, "quiet", "close", "Clear the lasso")
        heading = row(TIGHT, (self._count, 1), tag, close)
        self._lassoed = card(heading, (self.grid, 1), gap=0, margin=TIGHT)
        self._lassoed.setMinimumHeight(166)
        self._lassoed.hide()
        fit = button("", self._fit, "", "fit-to-screen-outline", "Fit the map to the view")
        self.lay_out(
            [fit, self.beside, self.export],
            row(self.scope, Line("Colour", "muted"), self.colouring, None, self.tool),
            (row(*((pane, 1) for pane in self.panes)), 5),
            (self._lassoed, 2),
        )
        self.legend = Legend()
        self._about = label(role="caption", wrap=True)
        self.split = Choice("Classes")
        for part, title in _SHOWN.items():
            self.split.addItem(title, part)
        self._split_row = labelled("Classes", self.split, _ABOUT_SPLIT)
        self.lay_out_side(
            self._split_row,
            label("Reading the map", "heading"),
            self._about,
            GAP,
            self.legend,
            None,
        )
        self._parts: Mapping[str, str] = {}
        self._wanted, self._of_classes = "test", ""
        self.split.currentIndexChanged.connect(self._choose_split)
        self._is_project = False
        self._unsorted: set[str] = set()
        workspace.data.changed.connect(self._lassoed.hide)
        self.follow(
            *(self.scope.chosen, self.colouring.chosen, self.tool.chosen),
            *(self.split.currentIndexChanged, workspace.sampling.changed),
            *(workspace.maps.changed, workspace.second_maps.changed),
            *(workspace.model.changed, workspace.second_model.changed),
            *(workspace.episode.changed, workspace.evaluator.changed),
            *(workspace.mistakes.changed, workspace.labelling.changed, workspace.scoring.changed),
        )

    @property
    def scatter(self) -> Scatter:
        return self.panes[0].scatter

    def refresh(self) -> None:
        workspace, (first, other) = self.workspace, self.panes
        second, known = workspace.second_model, self._offer_scopes()
        of_dataset, colouring = self.scope.value == "dataset", self.colouring.value
        self.title.setText("Map")
        hidden = self._offer_splits(is_project=known is not None, of_dataset=of_dataset)
        self.subtitle.setText(f"As {workspace.model.title} sees {self._of_classes or 'the photos'}")
        is_unscored = of_dataset and colouring == "error" and not workspace.evaluator.result
        hint = "Open the Failures page to judge the other photos." if is_unscored else ""
        about = _ABOUT_PROJECT if known else _ABOUT_EPISODE
        caution = _ABOUT_SPLIT if self._of_classes and self.split.currentData() != "test" else ""
        sentences = caution, _ABOUT, about, workspace.maps.note, hint
        self._about.setText(" ".join(filter(None, sentences)))
        is_empty = not (of_dataset or known or workspace.scoring.has_enough_classes)
        is_empty |= known is not None and not (
            known.review.photos or known.labelled or known.to_sort
        )
        for widget in (other, first.title):
            widget.setVisible(second.spec is not None and not is_empty)
        self.legend.setVisible(not is_empty)
        self.export.setEnabled(not is_empty and workspace.maps.current is not None)
        if is_empty:
            go = {"Go to the episode": partial(workspace.prompts.go, PageId.EPISODE)}
            text = "Give at least two classes a photo each."
            first.state.say("scatter-plot-outline", "Nothing to map yet", text, go)
            return
        first.title.setText(workspace.model.title)
        other.title.setText(" · ".join(spec_titles(workspace, second.spec)) if second.spec else "")
        if known:
            self._map_project(known)
        else:
            first.maps.update(workspace.model.loaded, of_dataset, hidden)
            other.maps.update(second.loaded(), of_dataset, hidden)
        for pane, problem in zip(
            self.panes, (workspace.recovery.model_problem, second.problem), strict=True
        ):
            pane.refresh(problem, colouring, self.tool.value == "lasso", self._parts)
        key = first.key | (other.key if second.spec else {})
        self.legend.present(list(self._maps().values()), key, colouring)

    def _offer_scopes(self) -> Known | None:
        """The project's photos, if they are the ones to map, as they are at first."""
        known, has_data = self.workspace.photos.known, self.workspace.data.dataset is not None
        buttons, is_project = self.scope.buttons, known is not None
        buttons["project"].setVisible(is_project)
        buttons["dataset"].setVisible(not is_project)
        buttons["dataset"].setEnabled(has_data)
        if is_project != self._is_project or not (has_data or is_project):
            self._is_project = is_project
            self.scope.set_value("project" if is_project else "episode")
        return known if self.scope.value == "project" else None

    def _offer_splits(self, *, is_project: bool, of_dataset: bool) -> frozenset[str]:
        """The classes to leave out. One map of an episode shows all that the user put in it."""
        second = self.workspace.second_model
        is_own = is_project or self.workspace.ownership.is_own
        parts = self._parts = {} if is_own else second.class_parts()
        episode = self.workspace.episode.current.supports if second.spec else ()
        present = {parts[name] for name in (parts if of_dataset else episode) if name in parts}
        self._split_row.setVisible(has_choice := bool(present - {"test"}))
        shown = next(part for part in (self._wanted, "test", "all") if part in (*present, "all"))
        with QSignalBlocker(self.split):
            self.split.setCurrentIndex(self.split.findData(shown))
        for part in SPLIT_TITLES:
            options = cast("QStandardItemModel", self.split.model())
            options.item(self.split.findData(part)).setEnabled(part in present)
        if not has_choice or shown == "all":
            self._of_classes = "all classes" if has_choice else ""
            return frozenset()
        self._of_classes = f"the {SPLIT_TITLES[shown]} classes"
        return frozenset(name for name, part in parts.items() if part != shown)

    def _choose_split(self) -> None:
        self._wanted = self.split.currentData()

    def _map_project(self, known: Known) -> None:
        workspace, (first, other) = self.workspace, self.panes
        if known.folders and known.folders.unlabelled:
            workspace.photos.use_every_label()  # Its loose photos then get their predictions.
        labelling, predictions = workspace.labelling, workspace.scoring.predictions
        guesses = labelling.guesses if labelling.is_complete else None
        answers = predictions.by_path if predictions and not known.folders else None
        held = workspace.mistakes.held_out() if self.colouring.value == "error" else None
        mistakes = held.mistakes if held else None
        first.maps.update_project(workspace.model.loaded, known, guesses, answers, mistakes)
        other.maps.update_project(workspace.second_model.loaded(), known, guesses, answers, None)

    def _caption(self, photo: Photo) -> Caption:
        caption = labelled_caption(self.workspace, photo)
        if photo.label and photo.path in self._unsorted:
            return replace(caption, detail="predicted")
        return caption

    def _maps(self) -> dict[str, "Map"]:
        return {pane.title.text(): pane.maps.current for pane in self.panes if pane.maps.current}

    def _figure(self, maps: Mapping[str, "Map"]) -> Callable[[], "Figure"]:
        """The colours are read now, and the figure is drawn later, away from the GUI thread."""
        colouring, groups, key = self.colouring.value, {}, dict[str, str]()
        titled = {", ".join(filter(None, (t, self._of_classes))): m for t, m in maps.items()}
        for title, points in titled.items():
            names, colours = colour_points(self.workspace, points, colouring, self._parts)
            groups[title] = [name or f"No {colouring}" for name in names]
            key |= {name or f"No {colouring}": colour for name, colour in colours.items()}

        def draw() -> "Figure":
            from fewshift.reports.maps import Colouring, map_figure

            return map_figure(titled, Colouring(groups, key))

        return draw

    def _fit(self) -> None:
        for pane in self.panes:
            if pane.maps.current:
                pane.scatter.fit()

    def _fill_beside(self, menu: QMenu) -> None:
        second = self.workspace.second_model
        add_item(menu, "One map only", partial(second.choose, None), ticked=second.spec is None)
        menu.addSeparator()
        fill_model_menu(self.workspace, menu, second.choose)

    def _show_lassoed(self, photos: list[Photo]) -> None:
        known = self.workspace.photos.known if self.scope.value == "project" else None
        self._unsorted = {photo.path for photo in known.to_sort} if known else set()
        self.workspace.selection.set(
            replace(photo, label="") if photo.path in self._unsorted else photo for photo in photos
        )
        self.grid.set_photos(photos)
        self._count.setText(f"{counted(len(photos), 'photo')} in the lasso")
        self._lassoed.setVisible(bool(photos))

    def _drop_lasso(self) -> None:
        self._show_lassoed([])

    def _tag(self) -> None:
        self.workspace.selection.set(self.grid.photos)
        ask_tag(self, self.workspace)

    def _exports(self) -> list[Export]:
        maps, result = self._maps(), self.workspace.evaluator.result
        if not maps:  # The one on screen is being drawn again.
            return [report_export([result])] if result else []
        return [
            plot_export("Map", self._figure(maps)),
            table_export("Points", partial(points_table, maps)),
            *([report_export([result])] if result else []),
        ]
