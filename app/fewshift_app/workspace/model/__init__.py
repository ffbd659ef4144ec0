"""The chosen model, and the episodes and predictions that follow it."""

from fewshift_app.workspace.model.chosen import ChosenModel
from fewshift_app.workspace.model.photos import Known, ProjectPhotos
from fewshift_app.workspace.model.recovery import Recovery
from fewshift_app.workspace.model.runs import Runs
from fewshift_app.workspace.model.sampling import Sampling
from fewshift_app.workspace.model.scoring import LiveScoring

__all__ = ["ChosenModel", "Known", "LiveScoring", "ProjectPhotos", "Recovery", "Runs", "Sampling"]
