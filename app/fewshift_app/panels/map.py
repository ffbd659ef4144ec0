"""The Map page: where the method puts each photo."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewshift_app.widgets.page import Page
from fewshift_app.widgets.parts import Segments, box, button, column, empty, label, legend_entry
from fewshift_app.widgets.scatter import MARKERS, Scatter, marker_kinds, marker_picture
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, TIGHT, dot
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.colours import PALETTE, attribute_colours

if TYPE_CHECKING:
    from fewshift.analysis.maps import Map

_GREY = "#9aa0ad"
_ERRORS = {
    "Right": "#0072b2",
    "Sometimes wrong": "#e69f00",
    "Wrong": "#d13f1f",
    "Not judged": _GREY,
}
_MOST_IN_LEGEND = 60
_ABOUT = (
    "t-SNE puts photos that the method finds alike close together. Long distances mean little. "
    "A dashed line joins a wrong query to the class that took it."
)


class MapPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.scope = Segments("Show", {"episode": "Episode", "dataset": "Data set"})
        self.colouring = Segments(
            "Colour by", {"class": "Class", "attribute": "Attribute", "error": "Error"}
        )
        self.scatter = Scatter(workspace)
        self.state = Placeholder(self.scatter)
        fit = button("", self.scatter.fit, "", "fit-to-screen-outline", "Fit the map to the view")
        self.lay_out(
            [self.scope, TIGHT, label("Colour", "muted"), self.colouring, fit],
            (box(column(self.state, margin=TIGHT), "card"), 1),
        )
        self._markers, self._key = column(gap=TIGHT), column(gap=TIGHT)
        self._note = label(role="caption", wrap=True)
        self.lay_out_side(
            label("Markers", "heading"),
            self._markers,
            self._note,
            GAP,
            label("Colours", "heading"),
            self._key,
            None,
        )
        self._drawn: object = None
        self.legend: dict[str, str] = {}
        self._kinds: list[str] = []
        self._coloured: tuple[object, NDArray[np.str_]] | None = None
        self.follow(
            self.scope.chosen,
            self.colouring.chosen,
            workspace.maps.changed,
            workspace.episode.changed,
            workspace.model.changed,
            workspace.evaluator.changed,
        )

    def refresh(self) -> None:
        workspace = self.workspace
        maps, has_data = workspace.maps, workspace.data.dataset is not None
        self.scope.buttons["dataset"].setEnabled(has_data)
        if not has_data:
            self.scope.set_value("episode")
        of_dataset = self.scope.value == "dataset"
        self.title.setText("Map")
        self.subtitle.setText(f"As {workspace.model.title} sees the photos")
        is_unscored = (
            of_dataset and self.colouring.value == "error" and not workspace.evaluator.result
        )
        hint = "Score episodes on the Episode page to judge the other photos." * is_unscored
        self._note.setText(" ".join(filter(None, (_ABOUT, maps.note, hint))))
        if not of_dataset and not workspace.scoring.has_enough_classes:
            go = {"Go to the episode": lambda: workspace.prompts.page_wanted.emit("Episode")}
            text = "Give at least two classes a photo each."
            self.state.say("scatter-plot-outline", "Nothing to map yet", text, go)
            self._clear_legend()
            return
        maps.update(of_dataset)
        if problem := workspace.model.problem or maps.problem:
            self.state.say("alert-circle-outline", "No map", problem.text, problem.actions)
        elif maps.current is None:
            self.state.say("timer-sand", "Laying out the map…")
        else:
            self.state.show_content()
            self._draw(maps.current)

    def _draw(self, points: "Map") -> None:
        if (points, self.colouring.value) == self._drawn:
            return
        self._drawn = (points, self.colouring.value)
        # While a layout forms, only the positions change.
        subject = (id(points.photos), self.colouring.value)
        if (
            self._coloured is None
            or self._coloured[0] != subject
            or self.workspace.maps.is_finished
        ):
            groups, legend = self._groups(points)
            self._coloured = (subject, np.array([legend[group] for group in groups]))
            self._show_legend(points, legend)
        self.scatter.present(points, self._coloured[1])

    def _groups(self, points: "Map") -> tuple[list[str], dict[str, str]]:
        """Each point's group, and each group's colour."""
        if self.colouring.value == "error":
            errors = points.errors
            groups = np.select(
                [errors < 0.1, errors <= 0.5, errors > 0.5], [*_ERRORS][:3], "Not judged"
            )
            return groups.tolist(), {name: _ERRORS[name] for name in _ERRORS if name in groups}
        if self.colouring.value == "class":
            names = [photo.label for photo in points.photos]
            legend = {
                name: self.workspace.colours.of(name) for name in dict.fromkeys(names) if name
            }
        else:
            names = [photo.attribute for photo in points.photos]
            legend = attribute_colours(sorted(set(names) - {""}))
        return names, legend | ({"": _GREY} if "" in names else {})

    def _clear_legend(self) -> None:
        self._drawn, self._kinds, self.legend = None, [], {}
        empty(self._markers)
        empty(self._key)

    def _show_legend(self, points: "Map", legend: dict[str, str]) -> None:
        present = set(np.unique(marker_kinds(points)).tolist())
        kinds = [kind for kind in reversed(MARKERS) if kind in present]
        if (kinds, legend) == (self._kinds, self.legend):
            return
        self._kinds, self.legend = kinds, legend
        empty(self._markers)
        for kind in kinds:
            picture = marker_picture(kind, "#858b98", self.devicePixelRatio())
            self._markers.addWidget(legend_entry(picture, MARKERS[kind].title, ""))
        empty(self._key)
        for name, colour in list(legend.items())[:_MOST_IN_LEGEND]:
            title = name or f"No {self.colouring.value}"
            self._key.addWidget(legend_entry(dot(colour).pixmap(18, 18), title, ""))
        if len(legend) > len(PALETTE) + 1:
            self._key.addWidget(label("Colours repeat; hover over a point.", "caption", wrap=True))
