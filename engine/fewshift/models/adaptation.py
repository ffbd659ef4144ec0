"""Letting a method that needs no training learn from training classes, where there are some."""

from dataclasses import replace

import numpy as np

from fewshift.data.dataset import Dataset
from fewshift.jobs import QUIET, JobContext
from fewshift.models.model import Model, load_model
from fewshift.models.source import base_classes
from fewshift.models.spec import ModelSpec

_MOST_PHOTOS = 2000
_FEWEST_CLASSES = 10
"""With fewer, the training classes say more about themselves than about the test classes."""


def load_adapted(
    spec: ModelSpec, dataset: Dataset | None, context: JobContext = QUIET, *, for_demo: bool = False
) -> Model:
    """Load a model for the episodes of ``dataset``, or for any photos if there is none."""
    model = load_model(spec, context, for_demo=for_demo)
    return model if dataset is None else adapted(model, dataset, context)


def adapted(model: Model, dataset: Dataset, context: JobContext = QUIET) -> Model:
    """Fit the method's statistics on the ``train`` split, if it has a use for them."""
    classes = dataset.classes_in("train")
    usable = len(classes) >= _FEWEST_CLASSES and dataset.classes_in("test")
    if model.run or not model.needs.adapts or not usable or model.adapted_to == dataset.fingerprint:
        return model
    rows = np.random.default_rng(0).permutation(dataset.rows_of(classes))[:_MOST_PHOTOS]
    base = base_classes(model.extractor, dataset, rows, context)
    shape = replace(model.method.shape, side=1, channels=base.pooled.shape[1])
    method = type(model.method)(model.method.params, shape).to(model.device).eval()
    method.fit(base)
    return replace(model, method=method, query_codes={}, adapted_to=dataset.fingerprint)
