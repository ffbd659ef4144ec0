"""The command lines that repeat what the window is set to do."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from fewshift.data.images import find_images
from fewshift.data.names import clean_name
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.features.backbones import is_features_file
from fewshift.models.spec import ModelSpec
from fewshift.plugins import LOADED
from fewshift.projects.project import Project
from fewshift_app.workspace.analyses.checking import Subject
from fewshift_app.workspace.project.projects import Projects
from fewshift_app.workspace.session import OpenDataset


def command_line(
    words: list[str],
    data: OpenDataset,
    spec: ModelSpec | None = None,
    settings: EpisodeSettings | None = None,
    *,
    entries: Sequence[ModelSpec] = (),
    groups: Mapping[str, str] | None = None,
    more: Mapping[str, object] | None = None,
) -> str:
    """``fewshift WORDS DATA``, with a flag for each value that is not a default.

    Empty while the data has tags that neither a saved manifest nor the ``groups`` flags give.
    """
    dataset = data.dataset
    if dataset is None:
        return ""
    parts = ["fewshift", *words, "demo" if dataset.is_demo else str(dataset.source)]
    if data.tags_in_use and not groups:
        if data.saved_tags is None or data.saved_tags[1] != data.tags_in_use:
            return ""
        parts[-1] = str(data.saved_tags[0])
    else:
        parts += _pairs("--column", data.source.columns) + _flags(groups or {})
    for entry in entries:
        method = ":".join(filter(None, (entry.method, entry.backbone)))
        method += "".join(f",{name}={value}" for name, value in entry.settings.items() if method)
        parts += _flags({"method": method, "model": entry.run})
    if spec:
        parts += _model_flags(spec)
    if settings:
        parts += _changed_flags(settings, EpisodeSettings(), asdict(settings))
    return _quoted(parts + _flags(more or {}))


def project_command(words: list[str], projects: Projects) -> str:
    """A command with the project, which is saved first. Empty if that fails."""
    if not (projects.save() and projects.file.is_file()):
        return ""
    return _quoted(["fewshift", *words, "--project", str(projects.file)])


def episode_command(projects: Projects) -> str:
    """``predict`` for the queries, by a folder that holds just the supports if there is one."""
    project = projects.current
    queries = [photo.path for photo in project.desk.episode.queries]
    if not queries:
        return project_command(["export", "--out", "classifier.onnx"], projects)
    if (folder := _support_folder(project.desk.episode)) is None:
        return project_command(["predict", *queries], projects)
    return _support_command(["predict", *queries], folder, project)


def check_command(projects: Projects, subject: Subject) -> str:
    project, loose = projects.current, subject.unlisted()
    extra = [part for path in loose for part in ("--unlabelled", path)]
    if not (subject.known and subject.known.folders):
        return project_command(["check", *extra], projects)
    return _support_command(["check", *extra], subject.known.folders.source, project)


def _support_command(words: list[str], folder: Path, project: Project) -> str:
    parts = ["fewshift", *words, "--support", str(folder)]
    parts += _model_flags(project.model) + _flags({"robust-to": ",".join(project.model.robust_to)})
    if project.strictness != Project().strictness:
        parts += ["--strictness", f"{project.strictness:g}"]
    return _quoted(parts)


def _support_folder(episode: Episode) -> Path | None:
    held = {(name, Path(p.path)) for name, photos in episode.supports.items() for p in photos}
    name, path = min(held, default=("", Path()))
    for root in (folder.parent for folder in path.parents if clean_name(folder.name) == name):
        if root.is_dir() and all(other.is_relative_to(root) for _, other in held):
            found = map(Path, find_images([root]))
            if {(clean_name(p.relative_to(root).parts[0]), p) for p in found} == held:
                return root
    return None


def _model_flags(spec: ModelSpec) -> list[str]:
    source = "features" if is_features_file(spec.backbone) else "backbone"
    parts = _flags({"method": spec.method, "model": spec.run, source: spec.backbone})
    parts += _changed_flags(spec, ModelSpec(), ("recipe", "precision"))
    parts += _pairs("--set", spec.settings) + _pairs("--word", spec.words.substitutes)
    return parts + [part for file in spec.words.files for part in ("--words", file)]


def _quoted(parts: list[str]) -> str:
    """With the plugins that the window has loaded."""
    parts = [*parts, *(part for file in LOADED for part in ("--plugin", file))]
    if sys.platform != "win32":
        return shlex.join(parts)
    # Double quotes suit both cmd and PowerShell.
    return " ".join(part if re.fullmatch(r"[\w+=:./\\-]+", part) else f'"{part}"' for part in parts)


def _flags(values: Mapping[str, object]) -> list[str]:
    return [
        str(part)
        for name, value in values.items()
        if value not in (None, "", ())
        for part in (
            f"--{name.replace('_', '-')}",
            *(value if isinstance(value, tuple) else [] if value is True else [value]),
        )
    ]


def _changed_flags(given: object, usual: object, names: Iterable[str]) -> list[str]:
    return _flags({n: getattr(given, n) for n in names if getattr(given, n) != getattr(usual, n)})


def _pairs(flag: str, values: Mapping[str, object]) -> list[str]:
    return [part for name, value in values.items() for part in (flag, f"{name}={value}")]
