"""Letting a method that needs no training learn from training classes, where there are some."""

from dataclasses import replace

import numpy as np

from fewshift.data.dataset import Dataset
from fewshift.data.splits import FEWEST_TO_LEARN_FROM, NONE_CHOSEN, ClassSplit, given_split
from fewshift.jobs import QUIET, JobContext
from fewshift.models.model import Model, load_model
from fewshift.models.source import base_classes
from fewshift.models.spec import ModelSpec

_MOST_PHOTOS = 2000


def load_adapted(
    spec: ModelSpec,
    dataset: Dataset | None,
    context: JobContext = QUIET,
    *,
    for_demo: bool = False,
    chosen: ClassSplit = NONE_CHOSEN,
) -> Model:
    """Load a model for the episodes of ``dataset``, or for any photos if there is none."""
    model = load_model(spec, context, for_demo=for_demo)
    return model if dataset is None else adapted(model, dataset, context, chosen)


def adapted(
    model: Model, dataset: Dataset, context: JobContext = QUIET, chosen: ClassSplit = NONE_CHOSEN
) -> Model:
    """Fit the method's statistics on the ``train`` split, if it has a use for them."""
    if (extractor := model.extractor.of(dataset)) is not model.extractor:
        model = replace(model, extractor=extractor)
    if model.run or not model.needs.adapts:
        return model
    classes, _, test = given_split(dataset, chosen).parts.values()
    subject = (dataset.fingerprint, *classes)
    if len(classes) < FEWEST_TO_LEARN_FROM or not test or model.adapted_to == subject:
        return model
    rows = np.random.default_rng(0).permutation(dataset.rows_of(classes))[:_MOST_PHOTOS]
    base = base_classes(model.extractor, dataset, rows, context)
    shape = replace(model.method.shape, side=1, channels=base.pooled.shape[1])
    method = type(model.method)(model.method.params, shape).to(model.device).eval()
    method.fit(base)
    return replace(
        model, method=method, query_codes={}, adapted_to=subject, learned_from=dataset.name
    )
