"""One model's map, or why there is none."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtWidgets import QFrame

from fewshift_app.panels.map.legend import colour_points
from fewshift_app.widgets.parts import Line, column, row
from fewshift_app.widgets.scatter import Scatter
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import TIGHT
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.maps import Maps
from fewshift_app.workspace.prompts import Notice

if TYPE_CHECKING:
    from fewshift.analysis.maps import Map


class Pane(QFrame):
    def __init__(self, workspace: Workspace, maps: Maps) -> None:
        super().__init__()
        self._workspace, self.maps = workspace, maps
        self.setProperty("role", "card")
        self.title, self.scatter = Line(role="heading"), Scatter(workspace)
        self.state = Placeholder(self.scatter)
        self.key: dict[str, str] = {}
        self._colours: NDArray[np.str_] = np.array([], str)
        self._drawn: tuple[Map, str] | None = None
        heading = row(self.title, margin=TIGHT)
        self.setLayout(column(heading, (self.state, 1), gap=0, margin=TIGHT))

    def refresh(self, problem: Notice | None, colouring: str) -> None:
        points, before = self.maps.current, self._drawn
        if problem := problem or self.maps.problem:
            self.state.say("alert-circle-outline", "No map", problem.text, problem.actions)
        elif points is None:
            self.state.say("timer-sand", "Laying out the map…")
        else:
            self.state.show_content()
            if (points, colouring) == before:
                return
            # While a layout forms, only the positions change.
            if before is None or before[0].photos is not points.photos or before[1] != colouring:
                self._colours, self.key = colour_points(self._workspace, points, colouring)
            self._drawn = (points, colouring)
            self.scatter.present(points, self._colours)
