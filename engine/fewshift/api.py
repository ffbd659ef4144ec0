"""The operations of the command line, as functions. See docs/api.md."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from fewshift.data.assembly import refreshed
from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.images import find_images
from fewshift.data.index import check_images
from fewshift.data.loading import load_dataset
from fewshift.data.tags import with_tags
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError, explaining
from fewshift.explain.groups import GROUPINGS, find_groups
from fewshift.features.backbones import choose_backbone
from fewshift.features.extraction import Extractor
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classify import classify_episode
from fewshift.models.evaluation import compare_models, evaluate_model, plan_for
from fewshift.models.model import load_model
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.models.verdict import DEFAULT_STRICTNESS
from fewshift.results.breakdown import Breakdown
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift.results.predictions import Predictions
from fewshift.runtime.devices import choose_device
from fewshift.training.descriptions import scoring_fields, training_fields
from fewshift.training.estimate import estimate_seconds
from fewshift.training.train import check_test_episodes, ready_model, train_run
from fewshift.words.lookup import Words

if TYPE_CHECKING:
    from fewshift.exporting.export import Exported
    from fewshift.studies.run import StudyResult

PathLike = str | Path
DatasetLike = PathLike | Dataset
PathsLike = PathLike | Iterable[PathLike]


class Options(TypedDict, total=False):
    """The keyword arguments that the functions share. Each matches a flag."""

    method: str | None
    model: PathLike | Run | None
    backbone: str | None
    settings: Mapping[str, object]
    recipe: str
    words: PathsLike
    substitutes: Mapping[str, str]
    device: str
    precision: str
    protocol: str | None
    ways: int | None
    shots: int
    queries: int | None
    episodes: int
    seed: int


@dataclass(frozen=True, eq=False)
class Embedding:
    features: NDArray[np.float32]
    """``[paths, channels]``"""
    paths: tuple[str, ...]
    skipped: tuple[Skipped, ...]


@explaining()
def embed(
    paths: PathsLike, *, context: JobContext = QUIET, **options: Unpack[Options]
) -> Embedding:
    """One pooled feature row for each readable image in ``paths``, files or folders."""
    spec, _ = split_options(options)
    found = _image_paths(paths)
    checked = check_images(found, context)
    skipped = tuple(result for result in checked if isinstance(result, Skipped))
    readable = [(p, key) for p, key in zip(found, checked, strict=True) if isinstance(key, int)]
    if not readable:
        raise FewshiftError(f"No image could be read. {skipped[0].path}: {skipped[0].reason}.")
    files, digests = zip(*readable, strict=True)
    if spec.run:
        extractor = load_model(spec, context).extractor
    else:
        extractor = Extractor.open(
            choose_backbone(spec.backbone), choose_device(spec.device), context, spec.precision
        )
    features = extractor.features(files, digests, maps=False, context=context)[:, 0, 0]
    return Embedding(features.astype(np.float32, copy=False), files, skipped)


@explaining()
def train(
    data: DatasetLike,
    *,
    out: PathLike | None = None,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> Run:
    """Train a method, and save the run in ``out`` or else in the window's run library."""
    spec, settings = split_options({"method": "mcd", **options})
    return train_run(
        _episode_data(data, context), spec, settings, Path(out) if out else None, context
    )


@explaining()
def estimate_training(
    data: DatasetLike, *, context: JobContext = QUIET, **options: Unpack[Options]
) -> dict[str, float]:
    """The seconds that each stage of the Paper recipe would take on this machine."""
    spec, settings = split_options({"method": "mcd", "recipe": "paper", **options})
    return estimate_seconds(_episode_data(data, context), spec, settings, context)


@explaining()
def evaluate(
    data: DatasetLike, *, context: JobContext = QUIET, **options: Unpack[Options]
) -> Evaluation:
    """Score episodes on the test classes, after training if the method needs it."""
    spec, settings = split_options(options)
    dataset = _episode_data(data, context)
    check_test_episodes(dataset, [spec], settings)
    model = ready_model(dataset, spec, settings, context)
    return evaluate_model(model, plan_for([model], dataset, settings), context)


@explaining()
def failures(
    data: DatasetLike,
    *,
    groups: str | None = None,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> Breakdown:
    """Break the episodes of `evaluate` down by attribute.

    ``groups`` is ``colour`` or ``clusters``, to use model-labelled groups as the attributes.
    """
    spec, settings = split_options(options)
    dataset = _episode_data(data, context)
    if groups is None:
        return Breakdown(evaluate(dataset, context=context, **options))
    if groups not in GROUPINGS:
        raise FewshiftError(f"groups must be {' or '.join(GROUPINGS)}, not {groups!r}.")
    model = ready_model(dataset, spec, settings, context)
    tagged = with_tags(dataset, find_groups(groups, model, dataset, context))
    context.note(f"The attributes are model-labelled {groups} groups.")
    return Breakdown(evaluate_model(model, plan_for([model], tagged, settings), context))


@explaining()
def compare(
    data: DatasetLike,
    models: Sequence[str | Path | Run | Options],
    *,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> Comparison:
    """Score each of ``models`` on identical episodes: a method's name, a run, or its own options.

    A shared setting applies to the methods that have it.
    """
    if len(models) < 2:
        raise FewshiftError("Give at least two methods or runs to compare.")
    shared, settings = split_options(options)
    specs = [_entry_spec(entry, options) for entry in models]
    if unused := set(shared.settings).difference(*(spec.settings for spec in specs)):
        raise FewshiftError(f"None of the compared models has a setting named {min(unused)!r}.")
    dataset = _episode_data(data, context)
    check_test_episodes(dataset, specs, settings)
    loaded = [ready_model(dataset, spec, settings, context) for spec in specs]
    return compare_models(loaded, dataset, settings, context)


def _entry_spec(entry: str | Path | Run | Options, shared: Options) -> ModelSpec:
    own: Options = entry if isinstance(entry, dict) else {"model": entry}
    if isinstance(entry, str):
        own = {"method": entry}
    spec, _ = split_options(shared | own)
    if spec.run:
        spec = replace(spec, backbone=own.get("backbone") or "", recipe="quick")
        known = scoring_fields(open_run(spec.run).method)
    else:
        known = training_fields(spec.method or DEFAULT_METHOD, spec.recipe)
    names = {field.name for field in known}
    applicable = {
        name: value for name, value in shared.get("settings", {}).items() if name in names
    }
    return replace(spec, settings=applicable | dict(own.get("settings", {})))


@explaining()
def reproduce(
    name: str,
    data: DatasetLike,
    *,
    out: PathLike | None = None,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> "StudyResult":
    """Rebuild one of the papers' tables or figures, or continue an interrupted one."""
    from fewshift.studies.run import run_study

    spec, _ = split_options(options)
    folder = Path(out) if out else None
    return run_study(
        name, _episode_data(data, context), spec, context, out=folder, **_episode_options(options)
    )


@explaining()
def predict(
    support: DatasetLike | Mapping[str, PathsLike],
    paths: PathsLike,
    *,
    strictness: float = DEFAULT_STRICTNESS,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> Predictions:
    """Classify ``paths`` from a folder of examples per class, or from paths by class name."""
    spec = classifier_spec(options)
    queries = tuple(map(Photo, _image_paths(paths)))
    supports, skipped = read_supports(support, context)
    episode = Episode(supports, queries)
    model = load_model(spec, context)
    predictions = classify_episode(model, episode, context, strictness)
    return replace(predictions, skipped=skipped + predictions.skipped)


@explaining()
def export(
    support: DatasetLike | Mapping[str, PathsLike],
    out: PathLike,
    *,
    strictness: float = DEFAULT_STRICTNESS,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> "Exported":
    """Write the classifier of `predict` as one ONNX file, checked on the support photos."""
    from fewshift.exporting.export import export_classifier

    spec = classifier_spec(options)
    supports, _ = read_supports(support, context)
    return export_classifier(
        load_model(spec, context), Episode(supports), Path(out), context, strictness
    )


def classifier_spec(options: Options) -> ModelSpec:
    """For a user's own photos, where the default is ``auto``."""
    spec, _ = split_options(options)
    return spec if spec.method or spec.run else replace(spec, method="auto")


def read_supports(
    support: DatasetLike | Mapping[str, PathsLike], context: JobContext
) -> tuple[dict[str, tuple[Photo, ...]], tuple[Skipped, ...]]:
    if isinstance(support, Mapping):
        return {
            name: tuple(Photo(path, name) for path in _image_paths(given))
            for name, given in support.items()
        }, ()
    dataset = as_dataset(support, context)
    supports = dataset.photos_by_class()
    if isinstance(support, Dataset) or not Path(support).is_dir():
        return supports, dataset.skipped
    return supports, tuple(
        replace(item, path=item.path.replace(str(dataset.source), str(support), 1))
        for item in dataset.skipped
    )


def _episode_data(data: DatasetLike, context: JobContext) -> Dataset:
    dataset = as_dataset(data, context)
    dataset_groups(dataset, context)  # Here the search shows its progress, and can be cancelled.
    return dataset


def as_dataset(data: DatasetLike, context: JobContext) -> Dataset:
    if isinstance(data, Dataset):
        return refreshed(data, context)
    dataset = load_dataset(data, context)
    for remark in dataset.remarks():
        context.note(remark)
    return dataset


def split_options(options: Options) -> tuple[ModelSpec, EpisodeSettings]:
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"Unexpected options: {', '.join(sorted(unknown))}")
    model = options.get("model")
    spec = ModelSpec(
        method=options.get("method") or "",
        run=str(model.path if isinstance(model, Run) else model or ""),
        backbone=options.get("backbone") or "",
        settings=options.get("settings", {}),
        recipe=options.get("recipe", "quick"),
        words=Words(
            tuple(map(str, _listed(options.get("words", ())))), options.get("substitutes", {})
        ),
        device=options.get("device", "auto"),
        precision=options.get("precision", "auto"),
    )
    return spec, EpisodeSettings(**_episode_options(options))


def _episode_options(options: Options) -> dict[str, Any]:
    names = {field.name for field in fields(EpisodeSettings)}
    return {name: value for name, value in options.items() if name in names}


def _listed(paths: PathsLike) -> list[PathLike]:
    return [paths] if isinstance(paths, str | Path) else list(paths)


def _image_paths(paths: PathsLike) -> list[str]:
    given = _listed(paths)
    if found := find_images(given):
        return found
    raise FewshiftError(f"There are no images in {', '.join(map(str, given)) or 'an empty list'}.")
