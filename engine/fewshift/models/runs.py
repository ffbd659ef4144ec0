"""Run folders: a trained method with everything needed to score with it or train it again."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from fewshift.data.splits import FEWEST_TO_LEARN_FROM
from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone
from fewshift.jobs import CurvePoint
from fewshift.params import Value
from fewshift.storage.atomic import staged
from fewshift.storage.file_index import digest_name
from fewshift.storage.home import data_folder
from fewshift.storage.versioned import read_record, read_versioned, reading, write_versioned
from fewshift.words.lookup import Words

FORMAT_VERSION = 2
_CURVES_VERSION = 1
RECORD_FILE = "run.json"
CURVES_FILE = "curves.json"
WEIGHTS_FILE = "weights.safetensors"
BACKBONE_FILE = "backbone.safetensors"
_FILES = (CURVES_FILE, WEIGHTS_FILE, BACKBONE_FILE, RECORD_FILE)


class _Curves(TypedDict):
    points: list[tuple[str, int, dict[str, float]]]


@dataclass(frozen=True)
class Run:
    path: Path
    name: str
    method: str
    recipe: str
    settings: Mapping[str, Value]
    recipe_settings: Mapping[str, Value]
    shape: Mapping[str, Any]
    backbone: Backbone
    backbone_identity: str
    words: Words
    words_identity: str
    """Empty for a method that reads no words."""
    dataset: str
    fingerprint: str
    classes: Mapping[str, Sequence[str]]
    """Class names by split."""
    seed: int
    ways: int
    shots: int
    validation_metric: str
    validation_score: float
    best_step: int
    seconds: float
    device: str
    created: str
    versions: Mapping[str, str]
    notes: Sequence[str]
    checksums: Mapping[str, str] = field(default_factory=dict)
    """Of the weights, by file name. A run of format 1 has none."""
    plugins: Mapping[str, str] = field(default_factory=dict)
    """The files that gave the method or the backbone, each with a digest. They are never run."""
    split_seed: int | None = None
    """None in a run of format 1, whose split came from ``seed``."""
    chosen_splits: tuple[str, ...] = ()
    """The keys of ``classes`` that the user chose."""
    validation_task: str = ""
    """The ways and classes behind ``validation_score``. A run of format 1 does not say."""

    @property
    def is_untrained(self) -> bool:
        """Whether it had weights to train, and kept those from before the first step."""
        has_head = "steps" in self.settings
        had_only_episodes = self.recipe == "paper" and not self._trained_backbone
        return self.best_step == 0 and (has_head or had_only_episodes)

    @property
    def _trained_backbone(self) -> bool:
        stages = self.recipe_settings
        return bool(stages.get("pretrain_epochs")) and not stages.get("checkpoint")

    @property
    def title(self) -> str:
        """The name to show, which never lets an untrained run pass for a trained one."""
        mark = "untrained head" if self._trained_backbone else "untrained"
        return f"{self.name} ({mark})" if self.is_untrained else self.name

    @property
    def untrained_note(self) -> str:
        note = (
            f"{self.name} is untrained: no step validated clearly better than step 0, so it keeps "
            "its starting weights."
        )
        fitted = " What was fitted before step 0, such as whitening, still counts."
        return note + fitted if self.settings.get("whiten") else note

    @property
    def validation_text(self) -> str:
        """The score with its task, since two ways on two classes says little about five."""
        metric = "HM" if self.validation_metric == "hm" else self.validation_metric
        count = len(self.classes["val"])
        known = f"on {count} classes" if count else "on training classes"
        return f"{self.validation_score:.1f} {metric}, {self.validation_task or known}"

    def curves(self) -> list[CurvePoint]:
        curves = read_versioned(self.path / CURVES_FILE, _CURVES_VERSION, _Curves)
        return [CurvePoint(*point) for point in curves["points"]]

    @property
    def losses(self) -> list[float]:
        """One total per step, through every stage."""
        return [point.values["total"] for point in self.curves() if "total" in point.values]


def is_run(path: Path) -> bool:
    return (path.name == RECORD_FILE and path.is_file()) or (path / RECORD_FILE).is_file()


def open_run(path: str | Path) -> Run:
    """Read a run's record. A run whose weights have changed since training is refused.

    Parameters
    ----------
    path : str or Path
        A folder that `train` wrote, or its run.json.

    Returns
    -------
    Run
        As from `train`.

    Examples
    --------
    >>> fewshift.open_run("my-run").validation_score
    """
    run = _read_run(path)
    for name, title in ((WEIGHTS_FILE, "classifier"), (BACKBONE_FILE, run.backbone.title)):
        if name in run.checksums and digest_name(run.path / name) != run.checksums[name]:
            raise FewshiftError(
                f"{run.path / name} is damaged: it is not the {title} that {run.name} was saved "
                "with. Restore it from a backup, or train the run again."
            )
    return run


def _read_run(path: str | Path) -> Run:
    folder = Path(path).absolute()
    if not is_run(folder):
        raise FewshiftError(
            f"{path} is not a run: it has no {RECORD_FILE}. Give a folder that training wrote."
        )
    folder = folder if folder.is_dir() else folder.parent
    record = read_record(folder / RECORD_FILE, FORMAT_VERSION)
    with reading(folder / RECORD_FILE):
        if record["format"] > 1 and "checksums" not in record:
            raise ValueError("it has no checksums")
        run = msgspec.convert({"path": folder} | record, Run)
        _check(run)
    weights = str(folder / BACKBONE_FILE) if run.backbone.weights else ""
    return replace(run, backbone=replace(run.backbone, weights=weights))


def _check(run: Run) -> None:
    """A run may come from anyone, and its numbers decide how much memory loading it takes."""
    backbone, shape = run.backbone, run.shape
    sizes = {
        "size": (backbone.size, 1, 1024),
        "crop_from": (backbone.crop_from or backbone.size, backbone.size, 2048),
        "mean": (len(backbone.mean), 3, 3),
        "std": (len(backbone.std), 3, 3),
        "side": (shape["side"], 1, 7),
        "channels": (shape["channels"], 1, 8192),
        "word_width": (shape["word_width"], 0, 8192),
    }
    for name, (value, low, high) in sizes.items():
        if not isinstance(value, int) or not low <= value <= high:
            raise ValueError(f"{name} should be from {low} to {high}, and is {value!r}")
    if shape.keys() - {*sizes, "architecture", "text_tower"} or {"train", "val", "test"} - {
        *run.classes
    }:
        raise ValueError("its shape or its splits are not those of a run")


def with_checksums(run: Run, folder: Path) -> Run:
    names = (name for name in (WEIGHTS_FILE, BACKBONE_FILE) if (folder / name).exists())
    return replace(run, checksums={name: digest_name(folder / name) for name in names})


def write_record(run: Run, folder: Path) -> None:
    record: dict[str, Any] = asdict(run)
    del record["path"]
    record["backbone"]["weights"] = BACKBONE_FILE if run.backbone.weights else ""
    write_versioned(folder / RECORD_FILE, FORMAT_VERSION, record)


def write_curves(points: Sequence[CurvePoint], folder: Path) -> None:
    rows = [(point.stage, point.step, point.values) for point in points]
    write_versioned(folder / CURVES_FILE, _CURVES_VERSION, {"points": rows}, indent=None)


def new_run_path() -> Path:
    return data_folder("runs") / uuid.uuid4().hex[:12]


def list_runs() -> list[Run]:
    """List the readable runs in the user's library.

    Returns
    -------
    list of Run
        Newest first.

    Examples
    --------
    >>> [run.name for run in fewshift.list_runs()]
    """
    runs = []
    for folder in data_folder("runs").glob("[!.]*"):
        with suppress(FewshiftError):
            runs.append(_read_run(folder))
    return sorted(runs, key=lambda run: run.created, reverse=True)


def from_other_data(runs: Sequence[Run], fingerprint: str) -> list[Run]:
    """Those of ``runs`` that can stand in where a data set has too few classes to train on."""
    return [
        run
        for run in runs
        if run.fingerprint != fingerprint
        and len(run.classes["train"]) >= FEWEST_TO_LEARN_FROM
        and not run.backbone.is_precomputed
    ]


def copy_run(run: Run, target: Path) -> Run:
    open_run(run.path)
    check_free(target)
    with staged(target) as draft:
        draft.mkdir()
        for name in _FILES:
            if (run.path / name).exists():
                shutil.copyfile(run.path / name, draft / name)
    return open_run(target)


def import_run(path: str | Path) -> Run:
    """Copy a run into the library, unless the library has it already."""
    run = open_run(path)
    for known in list_runs():
        if (known.created, known.fingerprint) == (run.created, run.fingerprint):
            with suppress(FewshiftError):  # A sound copy is the cure for a damaged one.
                return open_run(known.path)
    return copy_run(run, new_run_path())


def rename_run(run: Run, name: str) -> Run:
    if not name.strip():
        raise FewshiftError("A run needs a name.")
    renamed = replace(run, name=name.strip())
    write_record(renamed, run.path)
    return renamed


def delete_run(run: Run) -> None:
    """Remove the run's own files, and its folder if nothing else is in it."""
    for name in reversed(_FILES):
        (run.path / name).unlink(missing_ok=True)
    with suppress(OSError):
        run.path.rmdir()


def check_free(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FewshiftError(f"{target} already exists. Choose a new folder, or delete that one.")
