"""Project folders: a user's photos, answers and settings. docs/projects.md gives the format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from fewshift.data.dataset import Photo
from fewshift.data.tags import Tags
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review
from fewshift.models.spec import ModelSpec
from fewshift.projects.pictures import Pictures, with_digests, with_unseen
from fewshift.storage.file_index import last_seen
from fewshift.storage.versioned import read_record, reading, write_versioned

FORMAT_VERSION = 2
PROJECT_FILE = "project.fewshift"
_OPTIONAL = {"changes_on_hold", "is_audit_stale", "forecasts", "rechecked", "batch", "plugins"}
T = TypeVar("T")


@dataclass(frozen=True)
class Desk:
    """The episode on screen, and the edited ones that others have replaced."""

    episode: Episode = field(default_factory=Episode)
    index: int | None = None
    """Its place among the sampled episodes."""
    name: str = ""
    is_edited: bool = False
    set_aside: tuple[Episode, ...] = ()

    @property
    def is_drawn(self) -> bool:
        """Whether the episode is as a data set gave it."""
        return not self.is_edited and (self.index is not None or bool(self.name))


@dataclass(frozen=True)
class Project:
    name: str = ""
    desk: Desk = field(default_factory=Desk)
    review: Review = field(default_factory=Review)
    tags: Tags = field(default_factory=dict)
    data: str = ""
    """The data set's path, if one other than the demo is open."""
    has_demo: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    settings: EpisodeSettings = field(default_factory=EpisodeSettings)
    model: ModelSpec = field(default_factory=ModelSpec)
    is_method_chosen: bool = False
    """Otherwise the method follows the photos."""
    strictness: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.5
    page: str = "Episode"
    pictures: Pictures = field(default_factory=Pictures)
    plugins: tuple[str, ...] = ()
    """The files that gave the method or the backbone. They are only named, and never run."""
    changes_on_hold: tuple[str, ...] = ()
    """What Auto was made robust to, while another method is in use."""

    @property
    def has_work(self) -> bool:
        desk, taught = self.desk, self.model.robust_to or self.changes_on_hold
        return any(
            (self.name, desk.is_edited, desk.set_aside, self.review.photos, self.tags, taught)
        )

    @property
    def title(self) -> str:
        """Until it is named, a project goes by the user's examples, its folder, or its data."""
        sources, supports = self.review.sources, self.desk.episode.supports
        if (
            len(sources) == 1
            and sources[0] not in self.review.photos
            and not any(supports.values())
        ):
            return self.name or Path(sources[0]).name
        is_own = self.desk.is_edited and self.desk.index is None
        shown = episode_title(self.desk.episode) if is_own else Path(self.data).name
        set_aside = episode_title((Episode(), *self.desk.set_aside)[-1])
        return self.name or shown or set_aside or ("Demo" if self.has_demo else "New project")


def episode_title(episode: Episode) -> str:
    names = list(episode.supports)
    return ", ".join(names[:3]) + (f" +{len(names) - 3}" if len(names) > 3 else "")


def is_project(path: Path) -> bool:
    return (path.suffix == ".fewshift" and path.is_file()) or (path / PROJECT_FILE).is_file()


def project_file(path: Path) -> Path:
    return (path / PROJECT_FILE if path.is_dir() else path).resolve()


def with_paths(project: Project, change: Callable[[str], str]) -> Project:
    """The project with ``change`` applied to every path that it holds, but for its `Pictures`."""

    def each(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(change, paths))

    def keyed(values: Mapping[str, T]) -> dict[str, T]:
        return {change(path): value for path, value in values.items()}

    def photos(held: tuple[Photo, ...]) -> tuple[Photo, ...]:
        return tuple(replace(photo, path=change(photo.path)) for photo in held)

    def episode(old: Episode) -> Episode:
        supports = {name: photos(held) for name, held in old.supports.items()}
        return Episode(supports, photos(old.queries))

    desk, review, model = project.desk, project.review, project.model
    return replace(
        project,
        desk=replace(
            desk, episode=episode(desk.episode), set_aside=tuple(map(episode, desk.set_aside))
        ),
        review=replace(
            review,
            sources=each(review.sources),
            photos=PathList(dict.fromkeys(each(review.photos))),
            answers=keyed(review.answers),
            postponed=each(review.postponed),
            audit=keyed(review.audit),
            forecasts=keyed(review.forecasts),
            rechecked=each(review.rechecked),
            batch=each(review.batch),
        ),
        tags=keyed(project.tags),
        data=project.data and change(project.data),
        model=replace(
            model,
            run=model.run and change(model.run),
            words=replace(model.words, files=each(model.words.files)),
        ),
    )


def paths_of(project: Project) -> list[str]:
    found: dict[str, str] = {}
    with_paths(project, lambda path: found.setdefault(path, path))
    return list(found)


def photo_paths(project: Project) -> dict[str, None]:
    """Every photo, in order."""
    desk = project.desk
    queries = (p.path for episode in (desk.episode, *desk.set_aside) for p in episode.queries)
    groups = (project.review.photos, labelled_paths(project), queries)
    return {path: None for group in groups for path in group}


def labelled_paths(project: Project) -> dict[str, None]:
    """The photos that have an answer, a class or a tag."""
    return dict.fromkeys((*project.review.answers, *support_paths(project), *project.tags))


def support_paths(project: Project) -> list[str]:
    episodes = (project.desk.episode, *project.desk.set_aside)
    return [p.path for episode in episodes for held in episode.supports.values() for p in held]


def save_project(project: Project, file: Path) -> None:
    folder = file.absolute().parent
    start = str(folder)

    def stored(path: str) -> str:
        is_inside = path.startswith(start) and Path(path).is_relative_to(folder)
        return f"./{Path(path).relative_to(folder).as_posix()}" if is_inside else path

    pictures, listed = with_unseen(project.pictures, labelled_paths(project)), project.review.photos
    rest = replace(project, review=replace(project.review, photos=PathList()))
    others = photo_paths(rest)
    digests, replaced = pictures.digests, pictures.replaced
    pictures = Pictures(
        {stored(path): digests[path] for path in others if path in digests and path not in listed},
        {stored(path): stored(replaced[path]) for path in others if path in replaced},
        tuple(map(stored, pictures.archives)),
    )
    record = msgspec.to_builtins(replace(with_paths(rest, stored), pictures=pictures))
    record["review"]["photos"] = [*map(stored, listed)]
    # In the order of the photos, since writing each path twice would double a large file.
    record["review"]["digests"] = [digests.get(path) for path in listed]
    write_versioned(file, FORMAT_VERSION, record, indent=None)


def open_project(path: str | Path) -> Project:
    """Read a project. Photos that are missing stay in it.

    Parameters
    ----------
    path : str or Path
        Its folder or its .fewshift file.

    Returns
    -------
    Project
        For `label_project` and `pack_project`.

    Examples
    --------
    >>> project = fewshift.open_project("shop")
    """
    file = project_file(Path(path))
    record = read_record(file, FORMAT_VERSION)

    def found(stored: str) -> str:
        return str(file.parent / stored) if stored.startswith("./") else stored

    with reading(file):
        is_format_1 = record["format"] < 2
        stored = _converted({"pictures": {}} | record if is_format_1 else record)
        project, pictures = with_paths(stored, found), stored.pictures
        if not is_format_1:
            column = msgspec.convert(record["review"]["digests"], list[int | None])
            rows = (*zip(stored.review.photos, column, strict=True), *pictures.digests.items())
            pictures = Pictures(
                {found(path): digest for path, digest in rows if digest is not None},
                {found(name): found(path) for name, path in pictures.replaced.items()},
                tuple(map(found, pictures.archives)),
            )
            return replace(project, pictures=pictures)
    # Format 1 has no digests, but the cache knows what each file held when it was last read.
    pictures = with_digests(pictures, last_seen([*photo_paths(project)]))
    return replace(project, pictures=with_unseen(pictures, labelled_paths(project)))


def _converted(record: dict[str, Any]) -> Project:
    def build(kind: type, value: object) -> object:
        return PathList(msgspec.convert(value, list[str])) if kind is PathList else value

    project = msgspec.convert(record, Project, dec_hook=build)
    # A default in place of a lost key would be saved over the work that it held.
    parts = {Project: record, Review: record["review"], Desk: record["desk"]}
    for kind, part in (*parts.items(), (Episode, record["desk"]["episode"])):
        if absent := {field.name for field in fields(kind)} - part.keys() - _OPTIONAL:
            raise ValueError(f"it has no {min(absent)}")
    return project
