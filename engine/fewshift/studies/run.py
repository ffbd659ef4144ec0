"""Running a study and writing what it found. Running it again continues where it stopped."""

import dataclasses
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.models.spec import ModelSpec
from fewshift.params import Field
from fewshift.reports.figures import save_figure
from fewshift.reports.tables import Table
from fewshift.storage.home import data_folder
from fewshift.storage.versioned import package_versions, write_versioned
from fewshift.studies import study_named
from fewshift.studies.diagnostics import cost_study, maps_study, splits_study
from fewshift.studies.request import StudyRequest
from fewshift.studies.scores import score_study
from fewshift.training.descriptions import training_fields
from fewshift.training.keys import key_of
from fewshift.training.settings import PaperParams

FORMAT_VERSION = 1
_RUNNERS = {"scores": score_study, "splits": splits_study, "maps": maps_study, "cost": cost_study}


@dataclass(frozen=True)
class StudyResult:
    table: Table
    folder: Path
    figure: Path | None
    """A PNG, with an SVG beside it."""
    record: dict[str, Any]


def study_fields(name: str, spec: ModelSpec) -> tuple[Field, ...]:
    """The settings that make a study longer or shorter, with the values that they have now."""
    study = study_named(name)
    if not study.rows:
        return ()
    fields = training_fields(study.paper, spec.recipe, settings=spec.settings)
    wanted = {field.name for field in PaperParams.fields()} - {"schedule"} | {"steps"}
    return tuple(field for field in fields if field.name in wanted)


def run_study(
    name: str,
    dataset: Dataset,
    spec: ModelSpec,
    context: JobContext = QUIET,
    *,
    out: Path | None = None,
    **episode_settings: Any,
) -> StudyResult:
    """``spec`` holds what all rows share. ``episode_settings`` override the paper's protocol."""
    study = study_named(name)
    settings = EpisodeSettings(**{**study.protocol.episodes, **episode_settings})
    shot_counts = (settings.shots,) if "shots" in episode_settings else (1, 5)
    request = StudyRequest(
        study, dataset, replace(spec, method="", run=""), settings, shot_counts, context
    )
    request.check_settings()
    asked = {
        "study": name,
        "data": dataset.name,
        "fingerprint": dataset.fingerprint,
        "model": dataclasses.asdict(request.spec),
        "episodes": dataclasses.asdict(settings) | {"shots": shot_counts},
        "versions": package_versions(),
    }
    folder = out or data_folder("studies") / f"{name}-{key_of(asked)[:8]}"
    if folder.is_file():
        raise FewshiftError(f"{folder} is a file. A study writes into a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    outcome = _RUNNERS[study.kind](request)
    for suffix in (".md", ".csv", ".tex"):
        outcome.table.save(folder / f"{name}{suffix}")
    if outcome.figure is not None:
        for suffix in (".svg", ".png"):
            save_figure(outcome.figure, folder / f"{name}{suffix}")
    record = asked | {"results": outcome.records}
    write_versioned(folder / f"{name}.json", FORMAT_VERSION, record)
    figure = None if outcome.figure is None else folder / f"{name}.png"
    return StudyResult(outcome.table, folder, figure, record)
