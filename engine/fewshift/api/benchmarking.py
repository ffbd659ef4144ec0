"""The operations on episodes of a data set. See docs/api.md."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from fewshift.api.experiment import Experiment
from fewshift.api.inputs import DatasetLike, as_dataset
from fewshift.api.keywords import (
    CompareOptions,
    FailureOptions,
    ModelOptions,
    Options,
    PathLike,
    SharedOptions,
    TrainOptions,
    episode_options,
    model_spec,
    operation,
    require_keywords,
    split_options,
    with_backbone_named,
)
from fewshift.data.copies import dataset_groups
from fewshift.data.dataset import Dataset
from fewshift.data.names import listing
from fewshift.data.tags import with_tags
from fewshift.errors import FewshiftError
from fewshift.explain.decoupling import Decoupling, probe_decoupling
from fewshift.explain.groups import find_groups
from fewshift.jobs import QUIET, JobContext
from fewshift.models.evaluation import evaluate_on
from fewshift.models.runs import Run, open_run
from fewshift.models.spec import DEFAULT_METHOD, ModelSpec
from fewshift.results.breakdown import Breakdown
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift.training.descriptions import scoring_fields, training_fields
from fewshift.training.estimate import estimate_seconds
from fewshift.training.train import ready_model, train_run

if TYPE_CHECKING:
    from fewshift.studies.run import StudyResult


@operation(method="mcd")
def train(
    data: DatasetLike,
    *,
    out: PathLike | None = None,
    context: JobContext = QUIET,
    **options: Unpack[TrainOptions],
) -> Run:
    """Train a method on a data set's training classes, or resume the same unfinished training.

    Of the episode keywords, only ``ways``, ``shots``, the seeds and the classes change the run. The
    others are accepted, as on the command line, so that one set serves `evaluate` too.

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
        With ``path``, ``name``, ``losses``, ``validation_score``, ``is_untrained``, ``classes``,
        ``notes`` and ``curves()``. Other functions take it as ``model``.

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
        ``score`` in percent, ``estimates`` with a ``value``, ``ci95``, ``ci95_photos`` and ``sd``
        each, ``summary()``, and the ``scores`` of every query. ``seeds`` and ``by_shots`` hold the
        evaluations that those keywords ask for.

    Examples
    --------
    >>> result = fewshift.evaluate(fewshift.demo_dataset(), shots=5, episodes=100)
    >>> result.estimates["hm"]
    """
    spec = model_spec(options)
    return _experiment(data, options, context).run([spec], context).evaluations[0]


@operation()
def failures(
    data: DatasetLike,
    *,
    groups: str | None = None,
    attribute: str | None = None,
    values: str | Sequence[str] = (),
    context: JobContext = QUIET,
    **options: Unpack[FailureOptions],
) -> Breakdown:
    """Break the episodes of `evaluate` down by attribute.

    Parameters
    ----------
    $data
    groups : {'words', 'clusters', 'colour'}, optional
        Use model-labelled groups as the attributes: those of `find_attributes`, unnamed ones from
        the model's own backbone, or dominant colours.
    attribute : str, optional
        The kind to use, such as "pose", in place of the strongest that was found.
    values : str or sequence of str, optional
        Sort the photos by these words instead, such as "in flight, perched".
    $context
    $keywords

    Returns
    -------
    Breakdown
        With ``cells()``, ``worst_group``, ``confusion``, ``photos(select(...))``, and the
        attributes ``found``, of which the first is in use.

    Examples
    --------
    >>> fewshift.failures(fewshift.demo_dataset(), episodes=100).worst_group
    """
    spec, settings = split_options(options)
    dataset = _episode_data(data, context)
    if not (groups or attribute or values):
        return Breakdown(evaluate(dataset, context=context, **options))
    found = find_groups(groups or "words", spec, dataset, context, values)
    if attribute and not any(one.kind == attribute for one in found):
        kinds = listing([one.kind for one in found], 10)
        raise FewshiftError(f"No attribute of the kind {attribute!r} was found. Choose {kinds}.")
    found.sort(key=lambda one: one.kind != attribute)
    context.note(f"The attribute is model-labelled: {found[0].summary}")
    model = ready_model(dataset, spec, settings, context)
    tagged = with_tags(dataset, found[0].tags())
    return Breakdown(evaluate_on(model, tagged, settings, context), tuple(found))


@operation()
def probe(
    data: DatasetLike, *, context: JobContext = QUIET, **options: Unpack[FailureOptions]
) -> Decoupling:
    """Measure how well class and attribute can be read from a model's features, on test classes.

    With no ``method`` and no ``model``, it trains mcd.

    Parameters
    ----------
    $data
    $context
    $keywords

    Returns
    -------
    Decoupling
        Its ``readings`` have ``of_class`` and ``of_attribute`` in percent, for ``chance``,
        ``backbone`` and ``query``, and with MCD for ``class`` and ``attribute``.

    Examples
    --------
    >>> fewshift.probe(fewshift.demo_dataset(), settings={"steps": 20}).verdict
    """
    spec, settings = split_options(options)
    dataset = _episode_data(data, context)
    spec = spec if spec.run or spec.method else replace(spec, method="mcd")
    return probe_decoupling(
        ready_model(dataset, spec, settings, context), dataset, settings, context
    )


@operation()
def compare(
    data: DatasetLike,
    models: Sequence[str | Path | Run | ModelOptions],
    *,
    context: JobContext = QUIET,
    **options: Unpack[CompareOptions],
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
        The ``evaluations``, and ``difference(index=1)`` from the baseline with its intervals,
        its ``shares(index=1)`` by part, a ``verdict(index=1)``, ``summary()`` and ``seeds``.

    Examples
    --------
    >>> svm = {"method": "protonet", "settings": {"classifier": "svm"}}
    >>> fewshift.compare(fewshift.demo_dataset(), ["protonet", svm], episodes=100).difference()
    """
    if len(models) < 2:
        raise FewshiftError("Give at least two methods or runs to compare.")
    shared = model_spec(options)
    specs = [_entry_spec(entry, options) for entry in models]
    if unused := set(shared.settings).difference(*(spec.settings for spec in specs)):
        raise FewshiftError(f"None of the compared models has a setting named {min(unused)!r}.")
    return _experiment(data, options, context).run(specs, context)


def _experiment(
    data: DatasetLike, options: Options | CompareOptions, context: JobContext
) -> Experiment:
    _, settings = split_options(options)
    train_on, shots = options.get("train_on"), options.get("by_shots", ())
    return Experiment(
        _episode_data(data, context),
        settings,
        options.get("seeds"),
        None if train_on is None else _episode_data(train_on, context),
        tuple(shots) if isinstance(shots, Iterable) else (shots,),
    )


def _entry_spec(entry: str | Path | Run | ModelOptions, shared: SharedOptions) -> ModelSpec:
    own: ModelOptions = entry if isinstance(entry, dict) else {"model": entry}
    if isinstance(entry, str):
        own = {"method": entry}
    require_keywords(own, ModelOptions.__annotations__, "A model in compare()")
    named = with_backbone_named(own)
    spec = model_spec({**shared, **named})
    if spec.run:
        spec = replace(spec, backbone=named.get("backbone") or "", recipe="quick")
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


def _episode_data(data: DatasetLike, context: JobContext) -> Dataset:
    dataset = as_dataset(data, context)
    dataset_groups(dataset, context)  # Here the search shows its progress, and can be cancelled.
    return dataset
