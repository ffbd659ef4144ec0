"""Everything that the pages share. They read its parts, call them, and listen to their signals."""

from pathlib import Path

from PySide6.QtCore import QObject

from fewshift.storage.live import is_training
from fewshift.storage.projects import is_project
from fewshift.storage.runs import is_run
from fewshift_app.workers.thumbnails import Thumbnails
from fewshift_app.workspace.colours import ClassColours
from fewshift_app.workspace.comparing import Comparing
from fewshift_app.workspace.data import Data
from fewshift_app.workspace.engine import Engine
from fewshift_app.workspace.episode import EditedEpisode
from fewshift_app.workspace.evaluation import Evaluator
from fewshift_app.workspace.exports import Exports
from fewshift_app.workspace.failures import Failures
from fewshift_app.workspace.insight import Insight
from fewshift_app.workspace.intake import Intake
from fewshift_app.workspace.jobs import Jobs
from fewshift_app.workspace.labelling import Labelling
from fewshift_app.workspace.maps import Maps, SecondModel
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.preferences import Preferences
from fewshift_app.workspace.projects import Projects
from fewshift_app.workspace.prompts import Prompts
from fewshift_app.workspace.review import EditedReview
from fewshift_app.workspace.runs import Runs
from fewshift_app.workspace.sampling import Sampling
from fewshift_app.workspace.scoring import LiveScoring
from fewshift_app.workspace.selection import Selection
from fewshift_app.workspace.studies import Studies
from fewshift_app.workspace.tagging import Tagging
from fewshift_app.workspace.training import Training


class Workspace(QObject):
    """Each part depends only on those made before it, so changes flow one way."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.prompts = prompts = Prompts(self)
        self.preferences = preferences = Preferences()
        self.jobs = jobs = Jobs(self, prompts, preferences)
        self.thumbnails = Thumbnails(self)
        self.engine = engine = Engine(self, jobs)
        self.data = data = Data(self, jobs, prompts)
        self.episode = episode = EditedEpisode(self, prompts)
        self.review = review = EditedReview(self, episode)
        self.selection = selection = Selection(self, episode)
        self.colours = ClassColours(self, data, episode)
        self.model = model = ChosenModel(
            self, jobs, prompts, preferences, engine, data, episode, review
        )
        self.sampling = sampling = Sampling(self, jobs, data, episode, model)
        self.scoring = scoring = LiveScoring(self, jobs, episode, model)
        self.insight = Insight(self, jobs, data, episode, model, scoring)
        self.tagging = Tagging(self, jobs, prompts, data, episode, model)
        self.evaluator = evaluator = Evaluator(self, jobs, prompts, model, sampling)
        self.maps = Maps(self, jobs, data, episode, model, evaluator)
        self.second_model = SecondModel(self, jobs, data, sampling)
        self.second_maps = Maps(self, jobs, data, episode, model, evaluator, "second map")
        self.failures = Failures(self, jobs, prompts, episode, selection, evaluator)
        self.comparing = Comparing(self, jobs, prompts, data, sampling, model, episode, selection)
        self.exports = Exports(self, jobs, prompts)
        self.studies = Studies(self, jobs, prompts, data)
        self.runs = runs = Runs(self, jobs, prompts, model)
        self.training = Training(self, jobs, prompts, data, sampling, model, runs)
        self.labelling = Labelling(self, jobs, prompts, episode, review, model, scoring)
        self.projects = projects = Projects(
            self, jobs, prompts, data, episode, review, model, sampling, scoring
        )
        self.intake = Intake(self, jobs, data, episode, review, runs, self.training, projects)
        self.thumbnails.outdated.connect(scoring.rescore)
        self.thumbnails.outdated.connect(self.labelling.retry)
        data.changed.connect(self.thumbnails.forget)
        data.changed.connect(self.selection.clear)

    def start(self, path: str | None = None) -> None:
        """Open ``path`` or the last project, and only then load torch, so photos show first."""
        if path and is_project(Path(path)):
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
