"""Everything that the pages share. They read its parts, call them, and listen to their signals."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject

from fewshift.models.runs import is_run
from fewshift.projects.project import is_project
from fewshift.training.progress_log import is_training
from fewshift_app.prompts import Prompts
from fewshift_app.workers.thumbnails import Thumbnails
from fewshift_app.workspace.analyses.attributes import Attributes
from fewshift_app.workspace.analyses.breaking import Breaking
from fewshift_app.workspace.analyses.checking import Checking
from fewshift_app.workspace.analyses.comparing import Comparing
from fewshift_app.workspace.analyses.evaluation import Evaluator
from fewshift_app.workspace.analyses.failures import Failures
from fewshift_app.workspace.analyses.insight import Insight
from fewshift_app.workspace.analyses.labelling import Labelling
from fewshift_app.workspace.analyses.maps import MapLayout, SecondModel
from fewshift_app.workspace.analyses.mistakes import OwnMistakes
from fewshift_app.workspace.analyses.searching import Searching
from fewshift_app.workspace.analyses.studies import Studies
from fewshift_app.workspace.analyses.tagging import Tagging
from fewshift_app.workspace.analyses.training import Training
from fewshift_app.workspace.base import Engine, Jobs, Preferences
from fewshift_app.workspace.model import (
    ChosenModel,
    LiveScoring,
    ProjectPhotos,
    Recovery,
    Runs,
    Sampling,
)
from fewshift_app.workspace.project.arrivals import Arrivals
from fewshift_app.workspace.project.intake import Intake
from fewshift_app.workspace.project.projects import Projects
from fewshift_app.workspace.project.reconciler import Reconciler
from fewshift_app.workspace.session import (
    EditedEpisode,
    EditedReview,
    KnownPictures,
    OpenDataset,
    Ownership,
    Selection,
)
from fewshift_app.workspace.session.colours import ClassColours


class Workspace(QObject):
    """Each part is given only the earlier parts that it needs, so changes flow one way."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.prompts, self.preferences = Prompts(self), Preferences()
        self.jobs = jobs = Jobs(self, self.prompts, self.preferences)
        self.thumbnails = Thumbnails(self)
        self.engine = engine = Engine(jobs, self.preferences)

        self.data = data = OpenDataset(jobs)
        self.episode = episode = EditedEpisode(jobs)
        self.review = review = EditedReview(episode)
        self.pictures = pictures = KnownPictures(self)
        self.selection = selection = Selection(episode)
        self.colours = ClassColours(data, episode)
        self.ownership = ownership = Ownership(data, episode, review)

        self.model = model = ChosenModel(jobs, self.preferences, engine, data, ownership)
        self.recovery = recovery = Recovery(jobs, self.preferences, data, model)
        self.sampling = sampling = Sampling(jobs, data, episode, model)
        self.scoring = scoring = LiveScoring(jobs, episode, review, model, recovery)
        self.runs = runs = Runs(jobs, data, model)
        self.photos = photos = ProjectPhotos(
            jobs, data, episode, review, ownership, model, sampling
        )

        self.insight = Insight(jobs, data, episode, model, scoring, sampling)
        self.tagging = tagging = Tagging(jobs, data, episode)
        self.evaluator = evaluator = Evaluator(jobs, model, recovery, sampling, photos)
        self.maps = MapLayout(jobs, data, episode, model, recovery, evaluator)
        self.second_model = SecondModel(jobs, data, model, sampling)
        self.second_maps = MapLayout(jobs, data, episode, model, recovery, evaluator)
        self.failures = Failures(jobs, episode, selection, model, evaluator)
        self.mistakes = OwnMistakes(jobs, model, photos)
        self.searching = Searching(jobs, model)
        self.training = training = Training(jobs, engine, data, model, recovery, sampling, runs)
        self.comparing = Comparing(jobs, data, episode, selection, model, recovery, sampling, runs)
        self.studies = Studies(jobs, data, model, recovery)
        self.labelling = labelling = Labelling(
            jobs, episode, review, pictures, ownership, model, recovery, scoring
        )
        self.checking = checking = Checking(jobs, data, episode, model, scoring, photos, labelling)
        self.breaking = Breaking(jobs, episode, model, checking)
        self.attributes = Attributes(jobs, data, model, photos, checking, tagging)

        self.projects = projects = Projects(
            jobs, data, episode, review, pictures, model, sampling, scoring
        )
        self.reconciler = reconciler = Reconciler(
            jobs, data, episode, review, pictures, scoring, labelling, projects
        )
        self.intake = Intake(
            jobs, data, episode, review, ownership, runs, training, labelling, projects, reconciler
        )
        self.arrivals = Arrivals(jobs, review, projects, reconciler)

        self.thumbnails.outdated.connect(self.scoring.rescore)
        self.thumbnails.outdated.connect(reconciler.check)
        reconciler.replaced.connect(self.thumbnails.look_for_changes)
        engine.changed.connect(self.comparing.forget)
        engine.changed.connect(self.second_model.reload)
        engine.device_chosen.connect(self.second_model.reload)
        projects.opened.connect(labelling.forget_marks)
        recovery.class_unwanted.connect(episode.remove_class)
        self.data.changed.connect(self.thumbnails.forget)
        self.data.changed.connect(self.selection.clear)

    def start(self, path: str | None = None, plugins: Sequence[str] = ()) -> None:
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
        self.engine.load(plugins)

    def look_for_changes(self) -> None:
        """The user may have moved or edited photos in another program."""
        self.thumbnails.look_for_changes()
        self.arrivals.look()

    def close(self) -> None:
        self.projects.close()
        self.engine.close()
        self.jobs.close()
        self.thumbnails.close()
