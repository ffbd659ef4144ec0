"""Project folders: a user's photos, answers and settings. docs/projects.md gives the format."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from fewshift.data.dataset import Photo
from fewshift.data.tags import Tag, Tags
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Label, Review
from fewshift.models.spec import ModelSpec
from fewshift.storage.versioned import check_types, read_versioned, write_versioned
from fewshift.words.lookup import Words

FORMAT_VERSION = 1
PROJECT_FILE = "project.fewshift"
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
    strictness: float = 0.5
    page: str = "Episode"

    @property
    def has_work(self) -> bool:
        desk = self.desk
        return any((self.name, desk.is_edited, desk.set_aside, self.review.photos, self.tags))

    @property
    def title(self) -> str:
        """Until it is named, a project goes by the user's classes, or else by its data."""
        is_own = self.desk.is_edited and self.desk.index is None
        shown = episode_title(self.desk.episode) if is_own else Path(self.data).name
        set_aside = episode_title((Episode(), *self.desk.set_aside)[-1])
        return self.name or shown or set_aside or ("Demo" if self.has_demo else "New project")


def episode_title(episode: Episode) -> str:
    names = list(episode.supports)
    return ", ".join(names[:3]) + f" +{len(names) - 3}" * (len(names) > 3)


def is_project(path: Path) -> bool:
    return (path.suffix == ".fewshift" and path.is_file()) or (path / PROJECT_FILE).is_file()


def project_file(path: Path) -> Path:
    return (path / PROJECT_FILE if path.is_dir() else path).resolve()


def with_paths(project: Project, change: Callable[[str], str]) -> Project:
    """The project with ``change`` applied to every path that it holds."""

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
        review=Review(
            each(review.sources),
            PathList(dict.fromkeys(each(review.photos))),
            keyed(review.answers),
            each(review.postponed),
            keyed(review.audit),
            review.audit_population,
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


def save_project(project: Project, file: Path) -> None:
    folder = file.absolute().parent
    start = str(folder)

    def stored(path: str) -> str:
        is_inside = path.startswith(start) and Path(path).is_relative_to(folder)
        return f"./{Path(path).relative_to(folder).as_posix()}" if is_inside else path

    write_versioned(file, FORMAT_VERSION, asdict(with_paths(project, stored)), indent=None)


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
    record = read_versioned(file, FORMAT_VERSION)

    def found(stored: str) -> str:
        return str(file.parent / stored) if stored.startswith("./") else stored

    try:
        project = _project(record)
        check_types(project.model)
        return with_paths(project, found)
    except (KeyError, TypeError, ValueError, AttributeError, FewshiftError) as error:
        raise FewshiftError(
            f"{file} is damaged ({error!r}). It has not been changed; restore it from a backup."
        ) from error


def _project(record: dict[str, Any]) -> Project:
    desk, review, model = record["desk"], record["review"], record["model"]
    if not 0 <= record["strictness"] <= 1:
        raise ValueError("strictness")
    words = Words(tuple(model["words"]["files"]), dict(model["words"]["substitutes"]))
    return Project(
        name=_text(record["name"]),
        desk=Desk(
            _episode(desk["episode"]),
            None if desk["index"] is None else int(desk["index"]),
            _text(desk["name"]),
            bool(desk["is_edited"]),
            tuple(map(_episode, desk["set_aside"])),
        ),
        review=Review(
            tuple(review["sources"]),
            PathList(review["photos"]),
            _labels(review["answers"]),
            tuple(review["postponed"]),
            _labels(review["audit"]),
            int(review["audit_population"]),
        ),
        tags={
            path: Tag(_text(tag["attribute"]), bool(tag["model_labelled"]))
            for path, tag in record["tags"].items()
        },
        data=_text(record["data"]),
        has_demo=bool(record["has_demo"]),
        columns=dict(record["columns"]),
        settings=EpisodeSettings(**record["settings"]),
        model=ModelSpec(**model | {"words": words, "settings": dict(model["settings"])}),
        is_method_chosen=bool(record["is_method_chosen"]),
        strictness=record["strictness"],
        page=_text(record["page"]),
    )


def _episode(record: dict[str, Any]) -> Episode:
    def photos(held: list[dict[str, Any]]) -> tuple[Photo, ...]:
        return tuple(Photo(**{key: _text(text) for key, text in item.items()}) for item in held)

    supports = {name: photos(held) for name, held in record["supports"].items()}
    return Episode(supports, photos(record["queries"]))


def _labels(record: dict[str, Any]) -> dict[str, Label]:
    return {path: None if label is None else _text(label) for path, label in record.items()}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not text")
    return value
