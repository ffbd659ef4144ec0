"""From what a caller gives to data sets, photos and a model's name."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fewshift.api.keywords import (
    ClassifierOptions,
    PathLike,
    PathsLike,
    listed,
    split_options,
)
from fewshift.data.assembly import refreshed
from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.images import find_images
from fewshift.data.loading import load_dataset
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.features.backbones import choose_backbone
from fewshift.jobs import JobContext
from fewshift.methods import method_class
from fewshift.models.spec import OWN_METHOD, ModelSpec
from fewshift.plugins import naming
from fewshift.projects.classifier import as_on_disk
from fewshift.projects.project import Desk, Project, is_project, open_project

DatasetLike = PathLike | Dataset
Support = DatasetLike | Mapping[str, PathsLike]


def classifier_spec(options: ClassifierOptions) -> ModelSpec:
    """For a user's own photos, where the default is ``auto``."""
    spec, _ = split_options(options)
    return spec if spec.method or spec.run else replace(spec, method=OWN_METHOD)


def chosen_project(
    support: Support | None,
    project: PathLike | Project | None,
    strictness: float | None,
    options: ClassifierOptions,
    context: JobContext,
) -> tuple[Project, tuple[Skipped, ...]]:
    """The project, or one that holds only the supports, with the caller's settings on top."""
    skipped: tuple[Skipped, ...] = ()
    spec = classifier_spec(options)
    if support is not None and project is None:
        supports, skipped = read_supports(support, context)
        chosen = Project(desk=Desk(Episode(supports)), model=spec)
    elif project is not None and support is None:
        chosen = as_on_disk(project if isinstance(project, Project) else _opened(project), context)
        if not options.keys() & {"method", "model"}:
            saved, given = chosen.model, vars(split_options(options)[0]).items()
            changed = {name: value for name, value in given if value != getattr(ModelSpec(), name)}
            changed["settings"] = {**saved.settings, **spec.settings}
            method = saved.method or ("" if saved.run else OWN_METHOD)
            spec = replace(saved, method=method, **changed)
        chosen = replace(chosen, model=spec)
        with naming(chosen.plugins):
            _require_registered(spec)
    else:
        raise FewshiftError("Give either support, a folder of class folders, or a saved project.")
    return chosen if strictness is None else replace(chosen, strictness=strictness), skipped


def _require_registered(spec: ModelSpec) -> None:
    if spec.method:
        method_class(spec.method)
    if spec.backbone:
        choose_backbone(spec.backbone)


def _opened(path: PathLike) -> Project:
    if not is_project(Path(path)):
        raise FewshiftError(
            f"{path} is not a project. Give a .fewshift file or the folder that holds one; a "
            "folder of class folders is given as support."
        )
    return open_project(path)


def read_supports(
    support: Support, context: JobContext
) -> tuple[dict[str, tuple[Photo, ...]], tuple[Skipped, ...]]:
    if isinstance(support, Mapping):
        return {
            name: tuple(Photo(path, name) for path in image_paths(given))
            for name, given in support.items()
        }, ()
    dataset = as_dataset(support, context)
    supports = dataset.examples()
    if isinstance(support, Dataset) or not Path(support).is_dir():
        return supports, dataset.skipped
    return supports, tuple(
        replace(item, path=item.path.replace(str(dataset.source), str(support), 1))
        for item in dataset.skipped
    )


def as_dataset(data: DatasetLike, context: JobContext) -> Dataset:
    if isinstance(data, Dataset):
        return refreshed(data, context)
    dataset = load_dataset(data, context)
    for remark in dataset.remarks():
        context.note(remark)
    return dataset


def image_paths(paths: PathsLike) -> list[str]:
    given = listed(paths)
    if found := find_images(given):
        return found
    raise FewshiftError(f"There are no images in {', '.join(map(str, given)) or 'an empty list'}.")
