"""Everything that the pages share. They read its parts, call them, and listen to their signals."""

from PySide6.QtCore import QObject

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
from fewshift_app.workspace.maps import Maps, SecondModel
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.prompts import Prompts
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
        self.jobs = jobs = Jobs(self, prompts)
        self.thumbnails = Thumbnails(self)
        self.engine = engine = Engine(self, jobs)
        self.data = data = Data(self, jobs, prompts)
        self.episode = episode = EditedEpisode(self, prompts)
        self.selection = selection = Selection(self, episode)
        self.colours = ClassColours(self, data, episode)
        self.model = model = ChosenModel(self, jobs, prompts, engine, data, episode)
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
        self.intake = Intake(self, jobs, data, episode, runs)
        data.changed.connect(self.thumbnails.forget)
        data.changed.connect(self.selection.clear)

    def start(self, path: str | None = None) -> None:
        """Open ``path`` or the demo, and only then load torch, so that photos show first."""
        if path:
            self.intake.open([path])
        if not self.data.is_loading:
            self.data.open_demo()
        self.runs.refresh()
        self.engine.load()

    def close(self) -> None:
        self.jobs.close()
        self.thumbnails.close()
