"""A study on one data set, with the user's choices applied to each of its rows."""

from dataclasses import dataclass, field, replace
from typing import Any

from matplotlib.figure import Figure

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings, plan_episodes
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.model import Model
from fewshift.models.spec import ModelSpec
from fewshift.reports.tables import Table
from fewshift.studies import Row, Study
from fewshift.training.descriptions import training_fields
from fewshift.training.train import ready_model


@dataclass(frozen=True)
class Outcome:
    table: Table
    figure: Figure | None = None
    records: list[dict[str, Any]] = field(default_factory=list)
    """For each result, what it takes to get it again."""


@dataclass(frozen=True, eq=False)
class StudyRequest:
    study: Study
    dataset: Dataset
    spec: ModelSpec
    """The backbone, recipe, words, device and settings that every row shares."""
    settings: EpisodeSettings
    shot_counts: tuple[int, ...]
    context: JobContext

    @property
    def rows(self) -> list[Row]:
        rows = [row for row in self.study.rows if row.recipe in ("", self.spec.recipe)]
        if not self.spec.settings.get("checkpoint"):
            return rows
        # The user's checkpoint replaces the two stages that tell the baselines apart.
        rows = [row for row in rows if not row.needs_distillation]
        return [replace(row, label=row.label.replace("Baseline", "Checkpoint")) for row in rows]

    def check_settings(self) -> None:
        known = {name for row in self.rows for name in self.row_spec(row).settings}
        if unknown := set(self.spec.settings) - known:
            raise FewshiftError(
                f"No row of {self.study.name} has a setting named {min(unknown)!r}."
            )

    def row_spec(self, row: Row) -> ModelSpec:
        """A shared setting applies to the rows that have it, unless the row is about it."""
        fields = training_fields(row.method, self.spec.recipe)
        names = {field.name for field in fields}
        settings = {name: value for name, value in self.spec.settings.items() if name in names}
        if self.spec.recipe == "paper":
            settings = {"schedule": self.study.paper} | settings
        if row.without_additions:
            settings |= {field.name: False for field in fields if field.addition}
        return replace(self.spec, method=row.method, settings=settings | dict(row.settings))

    def training_settings(self, shots: int) -> EpisodeSettings:
        retrains = self.spec.recipe == "paper" and self.study.protocol.trains_for_each_shot_count
        return replace(self.settings, shots=shots if retrains else 1)

    def model(self, row: Row, shots: int) -> Model:
        return ready_model(
            self.dataset, self.row_spec(row), self.training_settings(shots), self.context
        )

    def plan(self, **changes: Any) -> EpisodePlan:
        """Every row faces these episodes, over the test classes of the training split."""
        classes = self.settings.split(self.dataset).test
        return plan_episodes(self.dataset, classes, replace(self.settings, **changes))
