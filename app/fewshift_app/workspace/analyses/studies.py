"""Rebuilding the papers' tables and figures on the open data set."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.spec import ModelSpec
from fewshift.params import Field
from fewshift.studies import STUDIES
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Recovery
from fewshift_app.workspace.model.chosen import without_features
from fewshift_app.workspace.session import OpenDataset

if TYPE_CHECKING:
    from fewshift.studies.run import StudyResult

_EPISODE_FIELDS = (
    Field("seed", 0, "Seed", "Decides the split, the training and the episodes."),
    Field(
        "shots",
        0,
        "Shots",
        "Support photos for each class. The papers use 1 and 5.",
        high=1000,
        zero="1 and 5",
    ),
)


class Studies(Part):
    def __init__(
        self, jobs: Jobs, data: OpenDataset, model: ChosenModel, recovery: Recovery
    ) -> None:
        super().__init__(jobs)
        self._data, self._model, self._recovery = data, model, recovery
        self.spec = ModelSpec()
        """What all the rows of a study share."""
        self.episodes = {"seed": 0, "shots": 0}
        """No shots means the paper's 1 and 5."""
        self._estimate: Derived[dict[str, float]] = Derived(
            jobs.analysis, "Estimating", self.changed
        )
        self._results: dict[str, StudyResult] = {}
        self._interrupted: set[str] = set()
        data.changed.connect(self.changed)
        model.features_outdated.connect(lambda: self.choose(without_features(self.spec)))
        jobs.long.changed.connect(self.changed)

    def choose(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.changed.emit()

    def fields(self, name: str) -> tuple[Field, ...]:
        """Only once the engine has loaded."""
        from fewshift.studies.run import study_fields

        own = (replace(field, default=self.episodes[field.name]) for field in _EPISODE_FIELDS)
        return (*study_fields(name, self.spec), *own)

    def change(self, setting: dict[str, int]) -> None:
        if setting.keys() <= self.episodes.keys():
            self.episodes = self.episodes | setting
            self.changed.emit()
        else:
            self.choose(replace(self.spec, settings={**self.spec.settings, **setting}))

    def spec_for(self, name: str) -> ModelSpec:
        spec = self._model.with_precision(self.spec)
        return spec if STUDIES[name].rows else replace(spec, settings={})

    @property
    def episode_options(self) -> dict[str, int]:
        return {name: value for name, value in self.episodes.items() if value}

    def estimate(self, name: str) -> dict[str, float] | None:
        """Seconds for each stage of the paper's own method, once they have been measured."""
        dataset, study = self._data.dataset, STUDIES[name]
        if dataset is None or self.spec.recipe != "paper" or not study.rows:
            return None
        from fewshift.training.estimate import estimate_seconds

        spec = replace(self.spec, method=study.paper)
        work = partial(estimate_seconds, dataset, spec, EpisodeSettings())
        return self._estimate.get((dataset.fingerprint, spec), work)

    def result(self, name: str) -> "StudyResult | None":
        return self._results.get(self._key(name))

    def is_running(self, name: str) -> bool:
        return self._jobs.find(self._key(name)) is not None

    def would_resume(self, name: str) -> bool:
        return self._key(name) in self._interrupted

    def start(self, name: str) -> None:
        dataset, key = self._data.dataset, self._key(name)
        if dataset is None or self.is_running(name):
            return
        self._interrupted.discard(key)
        self._jobs.long.submit(
            Job(
                STUDIES[name].title,
                partial(_run, name, dataset, self.spec_for(name), self.episode_options),
                partial(self._results.__setitem__, key),
                key=key,
                stopped=partial(self._interrupt, name, key),
                explains=(FewshiftError,),
            )
        )

    def _key(self, name: str) -> str:
        dataset = self._data.dataset
        return repr((name, dataset and dataset.fingerprint, self.spec_for(name), self.episodes))

    def _interrupt(self, name: str, key: str, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self._interrupted.add(key)
        self._recovery.report(error, self.spec, self.choose, partial(self.start, name))


def _run(
    name: str, dataset: Dataset, spec: ModelSpec, episodes: dict[str, int], context: JobContext
) -> "StudyResult":
    from fewshift.studies.run import run_study

    return run_study(name, dataset, spec, context, out=None, **episodes)
