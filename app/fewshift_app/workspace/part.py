"""What every part of the workspace starts from."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

if TYPE_CHECKING:
    from fewshift_app.workspace import Workspace


class Part(QObject):
    """Holds some state, has the only methods that change it, and says when it has."""

    changed = Signal()

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        self._workspace, self._jobs, self._prompts = workspace, workspace.jobs, workspace.prompts
        self._set_up()

    def _set_up(self) -> None:
        """Create the state, and listen to the parts that were made before this one."""
