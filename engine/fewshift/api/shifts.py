"""The operations that name a shift with no attribute labels. See docs/api.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fewshift.api.inputs import DatasetLike, Support, as_dataset, chosen_project, image_paths
from fewshift.api.keywords import (
    ClassifierOptions,
    EmbedOptions,
    PathLike,
    PathsLike,
    listed,
    model_spec,
    operation,
)
from fewshift.explain.check import Check, check_classifier
from fewshift.explain.groups import find_groups
from fewshift.jobs import QUIET, JobContext
from fewshift.models.model import load_model
from fewshift.projects.classifier import teaching_of
from fewshift.projects.project import Project
from fewshift.results.attribute import Attribute


@operation()
def check(
    support: Support | None = None,
    *,
    project: PathLike | Project | None = None,
    unlabelled: PathsLike = (),
    strictness: float | None = None,
    context: JobContext = QUIET,
    **options: Unpack[ClassifierOptions],
) -> Check:
    """Say how good the classifier of `predict` is, what breaks it, and what its examples lack.

    Parameters
    ----------
    $support
    $project
    unlabelled : path or iterable of paths
        Photos or folders to compare the examples with. Auto learns from them too.
    $strictness
    $context
    $keywords

    Returns
    -------
    Check
        ``accuracy``, or None if no photo can be held out; ``changes`` with a ``name`` and a
        ``drop``, worst first; and ``gaps`` and ``shortcuts``, each with a ``sentence``.

    Examples
    --------
    >>> [gap.sentence for gap in fewshift.check("examples", unlabelled="inbox").gaps]
    """
    chosen, _ = chosen_project(support, project, strictness, options, context)
    paths = image_paths(given) if (given := listed(unlabelled or ())) else []
    teaching = teaching_of(chosen, paths)
    return check_classifier(load_model(chosen.model, context), teaching, context)


@operation()
def find_attributes(
    data: DatasetLike,
    values: str | Sequence[str] = (),
    *,
    corrections: Mapping[str, str] | Mapping[Path, str] | None = None,
    context: JobContext = QUIET,
    **options: Unpack[EmbedOptions],
) -> list[Attribute]:
    """Find and name the ways in which photos differ across their classes. They are model-labelled.

    Left out, the backbone is siglip2, whose text tower gives the names.

    Parameters
    ----------
    $data
    values : str or sequence of str, optional
        Sort by these instead, such as "in flight, perched".
    corrections : dict, optional
        By path, the right one of ``values``. The photos like these follow.
    $context
    $keywords

    Returns
    -------
    list of Attribute
        The strongest first, each with its ``kind``, ``values``, ``counts()`` and ``paths(value)``.

    Examples
    --------
    >>> fewshift.find_attributes(fewshift.demo_dataset())[0].counts()
    """
    dataset, spec = as_dataset(data, context), model_spec(options)
    known = {str(Path(path).absolute()): value for path, value in (corrections or {}).items()}
    return find_groups("words", replace(spec, method=""), dataset, context, values, known)
