"""The operations of the command line, as functions. See docs/api.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from fewshift.api.keywords import (
    ClassifierOptions,
    EmbedOptions,
    ModelOptions,
    Options,
    PathLike,
    PathsLike,
    SharedOptions,
    TrainOptions,
    episode_options,
    listed,
    model_spec,
    operation,
    require_keywords,
    split_options,
)
from fewshift.data.assembly import refreshed
from fewshift.data.bands import band_notes
from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import Dataset, Photo, Skipped
from fewshift.data.images import find_images
from fewshift.data.index import check_images
from fewshift.data.loading import load_dataset
from fewshift.data.tags import with_tags
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.errors import FewshiftError
from fewshift.explain.groups import GROUPINGS, find_groups
from fewshift.features.backbones import choose_backbone
from fewshift.features.extraction import Extractor
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classifier import DEFAULT_STRICTNESS, learns_from_unlabelled
from fewshift.models.classify import classify_episode
from fewshift.models.evaluation import compare_models, evaluate_on
from fewshift.models.model import Model, load_model
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, OWN_METHOD, ModelSpec
from fewshift.results.breakdown import Breakdown
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift.results.predictions import Predictions
from fewshift.runtime.devices import choose_device
from fewshift.training.descriptions import scoring_fields, training_fields
from fewshift.training.estimate import estimate_seconds
from fewshift.training.train import check_test_episodes, ready_model, train_run

if TYPE_CHECKING:
    from fewshift.exporting.export import Exported
    from fewshift.studies.run import StudyResult

DatasetLike = PathLike | Dataset


@dataclass(frozen=True, eq=False)
class Embedding:
    features: NDArray[np.float32]
    """``[paths, channels]``"""
    paths: tuple[str, ...]
    skipped: tuple[Skipped, ...]


@operation()
def embed(
    paths: PathsLike, *, context: JobContext = QUIET, **options: Unpack[EmbedOptions]
) -> Embedding:
    """Compute one pooled feature row for each readable image.

    Parameters
    ----------
    $paths
    $context
    $keywords

    Returns
    -------
    Embedding
        ``features``, the ``paths`` of its rows, and the ``skipped`` files with their reasons.

    Examples
    --------
    >>> fewshift.embed("inbox", backbone="resnet18").features.shape
    """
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


@operation(method="mcd")
def train(
    data: DatasetLike,
    *,
    out: PathLike | None = None,
    context: JobContext = QUIET,
    **options: Unpack[TrainOptions],
) -> Run:
    """Train a method on a data set's training classes, or resume the same unfinished training.

    Of the episode keywords, only ``ways``, ``shots`` and ``seed`` change the run. The others are
    accepted, as on the command line, so that one set serves `evaluate` too.

    Parameters
    ----------
    $data
    out : path, optional
        A new folder for the run. Left out, the run joins the window's library.
    $context
    $keywords

    Returns
    -------
    Run
        With ``path``, ``name``, ``losses``, ``validation_score`` and ``curves()``. Other functions
        take it as ``model``.

    Examples
    --------
    >>> run = fewshift.train(fewshift.demo_dataset(), settings={"steps": 20})
    >>> run.validation_score
    """
    spec, settings = split_options(options)
    return train_run(
        _episode_data(data, context), spec, settings, Path(out) if out else None, context
    )


@operation(method="mcd", recipe="paper")
def estimate_training(
    data: DatasetLike, *, context: JobContext = QUIET, **options: Unpack[TrainOptions]
) -> dict[str, float]:
    """Time a few steps of the Paper recipe, to say how long `train` would take here.

    Parameters
    ----------
    $data
    $context
    $keywords

    Returns
    -------
    dict
        Seconds by stage.

    Examples
    --------
    >>> fewshift.estimate_training(fewshift.demo_dataset(), backbone="conv4")
    """
    spec, settings = split_options(options)
    return estimate_seconds(_episode_data(data, context), spec, settings, context)


@operation()
def evaluate(
    data: DatasetLike, *, context: JobContext = QUIET, **options: Unpack[Options]
) -> Evaluation:
    """Score episodes on the test classes, after training if the method needs it.

    With no ``method`` and no ``model``, it scores protonet.

    Parameters
    ----------
    $data
    $context
    $keywords

    Returns
    -------
    Evaluation
        ``score`` in percent, ``estimates`` with a ``value`` and ``ci95`` each, ``summary()``, and
        the ``scores`` of every query.

    Examples
    --------
    >>> result = fewshift.evaluate(fewshift.demo_dataset(), shots=5, episodes=100)
    >>> result.estimates["hm"]
    """
    spec, settings = split_options(options)
    dataset = _episode_data(data, context)
    check_test_episodes(dataset, [spec], settings)
    model = ready_model(dataset, spec, settings, context)
    return evaluate_on(model, dataset, settings, context)


@operation()
def failures(
    data: DatasetLike,
    *,
    groups: str | None = None,
    context: JobContext = QUIET,
    **options: Unpack[Options],
) -> Breakdown:
    """Break the episodes of `evaluate` down by attribute.

    Parameters
    ----------
    $data
    groups : {'colour', 'clusters'}, optional
        Use model-labelled groups as the attributes.
    $context
    $keywords

    Returns
    -------
    Breakdown
        With ``cells()``, ``worst_group``, ``confusion`` and ``photos(select(...))``.

    Examples
    --------
    >>> fewshift.failures(fewshift.demo_dataset(), episodes=100).worst_group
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
    return Breakdown(evaluate_on(model, tagged, settings, context))


@operation()
def compare(
    data: DatasetLike,
    models: Sequence[str | Path | Run | ModelOptions],
    *,
    context: JobContext = QUIET,
    **options: Unpack[SharedOptions],
) -> Comparison:
    """Score several models on identical episodes.

    A shared setting applies to the methods that have it.

    Parameters
    ----------
    $data
    models : sequence
        Two or more, the baseline first. Each is a method's name, a run, or a dict of its own
        method, model, backbone, settings, recipe, words, substitutes, device or precision.
    $context
    $keywords

    Returns
    -------
    Comparison
        The ``evaluations``, and ``difference(index=1)`` from the baseline with its interval.

    Examples
    --------
    >>> svm = {"method": "protonet", "settings": {"classifier": "svm"}}
    >>> fewshift.compare(fewshift.demo_dataset(), ["protonet", svm], episodes=100).difference()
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


def _entry_spec(entry: str | Path | Run | ModelOptions, shared: SharedOptions) -> ModelSpec:
    own: ModelOptions = entry if isinstance(entry, dict) else {"model": entry}
    if isinstance(entry, str):
        own = {"method": entry}
    require_keywords(own, ModelOptions.__annotations__, "A model in compare()")
    spec = model_spec({**shared, **own})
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


@operation(shots=None, episodes=None)
def reproduce(
    name: str,
    data: DatasetLike,
    *,
    out: PathLike | None = None,
    context: JobContext = QUIET,
    **options: Unpack[SharedOptions],
) -> "StudyResult":
    """Rebuild one of the papers' tables or figures, or continue an interrupted one.

    Left out, ``shots``, ``episodes`` and ``protocol`` follow the paper: both 1 and 5 shots, over
    2,000 episodes for MCD and 600 standard ones for TFFCN.

    Parameters
    ----------
    name : str
        A study that ``fewshift list`` names.
    $data
    out : path, optional
        The folder for the table, figure and record. Left out, it is in Fewshift's own folder.
    $context
    $keywords

    Returns
    -------
    StudyResult
        With ``table``, ``folder``, ``figure`` and ``record``.

    Examples
    --------
    >>> print(fewshift.reproduce("mcd-splits", fewshift.demo_dataset()).table.plain())
    """
    from fewshift.studies.run import run_study

    spec, _ = split_options(options)
    folder = Path(out) if out else None
    return run_study(
        name, _episode_data(data, context), spec, context, out=folder, **episode_options(options)
    )


@operation()
def predict(
    support: DatasetLike | Mapping[str, PathsLike],
    paths: PathsLike,
    *,
    unlabelled: PathsLike = (),
    strictness: float = DEFAULT_STRICTNESS,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> Predictions:
    """Classify images from a few examples of each class.

    With no ``method`` and no ``model``, it uses auto. A transductive method sees all of ``paths``
    together.

    Parameters
    ----------
    $support
    $paths
    $unlabelled
    $strictness
    $context
    $keywords

    Returns
    -------
    Predictions
        ``classes``, ``probabilities``, ``skipped``, and ``rows`` with ``photo``, ``label`` and
        ``confidence``. The label of a photo unlike every class is None.

    Examples
    --------
    >>> [row.label for row in fewshift.predict("examples", "inbox").rows]
    """
    spec = classifier_spec(options)
    queries = tuple(map(Photo, _image_paths(paths)))
    supports, skipped = read_supports(support, context)
    episode = Episode(supports, queries)
    _note_bands(episode, isinstance(support, Mapping | Dataset), context)
    model, others = _model_and_others(spec, unlabelled, context)
    predictions = classify_episode(model, episode, context, strictness, others)
    return replace(predictions, skipped=skipped + predictions.skipped)


@operation()
def export(
    support: DatasetLike | Mapping[str, PathsLike],
    out: PathLike,
    *,
    unlabelled: PathsLike = (),
    strictness: float = DEFAULT_STRICTNESS,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> "Exported":
    """Write the classifier of `predict` as one ONNX file, checked on the support photos.

    Parameters
    ----------
    $support
    out : path
        The .onnx file. It is written only if it answers as `predict` does.
    $unlabelled
    $strictness
    $context
    $keywords

    Returns
    -------
    Exported
        The ``labels``, how many photos were ``checked``, and on how many the file ``agreed``.

    Examples
    --------
    >>> fewshift.export("examples", "classifier.onnx").labels
    """
    from fewshift.exporting.export import export_classifier

    spec = classifier_spec(options)
    supports, _ = read_supports(support, context)
    model, others = _model_and_others(spec, unlabelled, context)
    episode = Episode(supports, tuple(map(Photo, others.unlabelled)))
    return export_classifier(model, episode, Path(out), context, strictness, others)


def _model_and_others(
    spec: ModelSpec, unlabelled: PathsLike, context: JobContext
) -> tuple[Model, OtherPhotos]:
    given = listed(unlabelled or ())
    others = OtherPhotos(_image_paths(given) if given else ())
    model = load_model(spec, context)
    if given and not learns_from_unlabelled(model.method):
        raise FewshiftError(
            f"{model.title} does not learn from unlabelled photos. Leave them out, or use the "
            f"method {OWN_METHOD}."
        )
    return model, others


def _note_bands(episode: Episode, is_first_note: bool, context: JobContext) -> None:
    """Opening a folder of supports has given their note already."""
    supports = [photo.path for photos in episode.supports.values() for photo in photos]
    told = [] if is_first_note else band_notes(supports, context)
    for note in band_notes([*supports, *(photo.path for photo in episode.queries)], context):
        if note not in told:
            context.note(note)


def classifier_spec(options: ClassifierOptions) -> ModelSpec:
    """For a user's own photos, where the default is ``auto``."""
    spec, _ = split_options(options)
    return spec if spec.method or spec.run else replace(spec, method=OWN_METHOD)


def read_supports(
    support: DatasetLike | Mapping[str, PathsLike], context: JobContext
) -> tuple[dict[str, tuple[Photo, ...]], tuple[Skipped, ...]]:
    if isinstance(support, Mapping):
        return {
            name: tuple(Photo(path, name) for path in _image_paths(given))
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


def _image_paths(paths: PathsLike) -> list[str]:
    given = listed(paths)
    if found := find_images(given):
        return found
    raise FewshiftError(f"There are no images in {', '.join(map(str, given)) or 'an empty list'}.")
