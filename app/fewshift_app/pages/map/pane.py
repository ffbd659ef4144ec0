"""One model's map, or why there is none."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from fewshift_app.pages.map.legend import colour_points
from fewshift_app.pages.map.scatter import Scatter
from fewshift_app.prompts import Notice
from fewshift_app.widgets.parts import Line, column, row
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import TIGHT
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.maps import MapLayout

if TYPE_CHECKING:
    from fewshift.explain.maps import Map


class Pane(QFrame):
    lassoed = Signal(object)

    def __init__(self, workspace: Workspace, maps: MapLayout) -> None:
        super().__init__()
        self._workspace, self.maps = workspace, maps
        self.setProperty("role", "card")
        self.title, self.state = Line(role="heading"), Placeholder()
        self.key: dict[str, str] = {}
        self._colours: NDArray[np.str_] = np.array([], str)
        self._groups = self._colours
        self._drawn: tuple[Map, str, Mapping[str, str]] | None = None
        heading = row(self.title, margin=TIGHT)
        self.setLayout(column(heading, (self.state, 1), gap=0, margin=TIGHT))

    @cached_property
    def scatter(self) -> Scatter:
        made = Scatter(self._workspace)
        made.lassoed.connect(self.lassoed)
        return made

    def refresh(
        self, problem: Notice | None, colouring: str, is_lasso: bool, parts: Mapping[str, str]
    ) -> None:
        points, before = self.maps.current, self._drawn
        if problem := problem or self.maps.problem:
            self.state.say("alert-circle-outline", "No map", problem.text, problem.actions)
        elif points is None:
            self.state.wait("Laying out the map…", "", self._workspace.jobs.progress)
        else:
            self.state.show_content(self.scatter)
            self.scatter.use_lasso(is_lasso)
            if (points, colouring, parts) == before:
                return
            # While a layout forms, only the positions change.
            if (
                before is None
                or before[0].photos is not points.photos
                or before[1:] != (colouring, parts)
            ):
                names, self.key = colour_points(self._workspace, points, colouring, parts)
                self._colours = np.array([self.key[name] for name in names])
                self._groups = np.array(names if colouring != "error" else [])
            self._drawn = (points, colouring, parts)
            self.scatter.present(points, self._colours, self._groups)
