"""Everything that the pages share. They read its parts, call them, and listen to their signals."""

from pathlib import Path

from PySide6.QtCore import QObject

from fewshift.models.runs import is_run
from fewshift.projects.project import is_project
from fewshift.training.progress_log import is_training
from fewshift_app.prompts import Prompts
from fewshift_app.workers.thumbnails import Thumbnails
from fewshift_app.workspace.colours import ClassColours
from fewshift_app.workspace.comparing import Comparing
from fewshift_app.workspace.data import OpenDataset
from fewshift_app.workspace.engine import Engine
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.evaluation import Evaluator
from fewshift_app.workspace.exports import Exports
from fewshift_app.workspace.failures import Failures
from fewshift_app.workspace.insight import Insight
from fewshift_app.workspace.intake import Intake
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.labelling import Labelling
from fewshift_app.workspace.maps import MapLayout, SecondModel
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.ownership import Ownership
from fewshift_app.workspace.preferences import Preferences
from fewshift_app.workspace.projects import Projects
from fewshift_app.workspace.recovery import Recovery
from fewshift_app.workspace.review import EditedReview
from fewshift_app.workspace.runs import Runs
from fewshift_app.workspace.sampling import Sampling
from fewshift_app.workspace.scoring import LiveScoring
from fewshift_app.workspace.selection import Selection
from fewshift_app.workspace.studies import Studies
from fewshift_app.workspace.tagging import Tagging
from fewshift_app.workspace.training import Training


class Workspace(QObject):
    """Each part listens only to those made before it, so changes flow one way."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.prompts, self.preferences = Prompts(self), Preferences()
        self.jobs = Jobs(self, self.prompts, self.preferences)
        self.thumbnails = Thumbnails(self)
        self.engine = Engine(self)
        self.data = OpenDataset(self)
        self.episode = EditedEpisode(self)
        self.review = EditedReview(self)
        self.selection = Selection(self)
        self.colours = ClassColours(self)
        self.ownership = Ownership(self)
        self.model = ChosenModel(self)
        self.recovery = Recovery(self)
        self.sampling = Sampling(self)
        self.scoring = LiveScoring(self)
        self.insight = Insight(self)
        self.tagging = Tagging(self)
        self.evaluator = Evaluator(self)
        self.maps = MapLayout(self)
        self.second_model = SecondModel(self)
        self.second_maps = MapLayout(self)
        self.failures = Failures(self)
        self.runs = Runs(self)
        self.training = Training(self)
        self.comparing = Comparing(self)
        self.studies = Studies(self)
        self.exports = Exports(self)
        self.labelling = Labelling(self)
        self.projects = Projects(self)
        self.intake = Intake(self)
        self.thumbnails.outdated.connect(self.scoring.rescore)
        self.thumbnails.outdated.connect(self.labelling.retry)
        self.data.changed.connect(self.thumbnails.forget)
        self.data.changed.connect(self.selection.clear)

    def start(self, path: str | None = None) -> None:
        """Open ``path`` or the last project, and only then load torch, so photos show first."""
        if path == "demo" and not Path(path).exists():
            self.projects.begin()
            self.data.open_demo()
        elif path and is_project(Path(path)):
            self.projects.open(path)
            self.projects.begin()
        elif path and not is_run(Path(path)) and not is_training(Path(path)):
            self.projects.begin()
            self.intake.open([path])
        else:
            self.projects.resume()
            if path:
                self.intake.open([path])
        self.runs.refresh()
        self.engine.load()

    def close(self) -> None:
        self.projects.close()
        self.jobs.close()
        self.thumbnails.close()
