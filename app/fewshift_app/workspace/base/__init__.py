"""What every part rests on: the workers, the preferences and the loading of torch."""

from fewshift_app.workspace.base.engine import Engine
from fewshift_app.workspace.base.jobs import Jobs, download_name
from fewshift_app.workspace.base.part import Derived, Part
from fewshift_app.workspace.base.preferences import Preferences

__all__ = ["Derived", "Engine", "Jobs", "Part", "Preferences", "download_name"]
