"""Few-shot image classification under attribute shift. See docs/api.md.

Names are imported on first use, so that ``import fewshift`` does not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewshift.analysis.findings import find_weak_pairs
    from fewshift.api import (
        compare,
        embed,
        estimate_training,
        evaluate,
        export,
        failures,
        predict,
        reproduce,
        train,
    )
    from fewshift.data.demo import demo_dataset
    from fewshift.data.downloads import download_dataset
    from fewshift.data.loading import load_dataset
    from fewshift.errors import Cancelled, FewshiftError
    from fewshift.features.backbones import backbone_names
    from fewshift.jobs import JobContext
    from fewshift.labelling.sorting import copy_photos, plan_copies
    from fewshift.labelling.table import label_project, write_labels
    from fewshift.methods import method_names
    from fewshift.reports.html import write_report
    from fewshift.shipping.estimator import FewShotClassifier
    from fewshift.storage.cache import cache_usage, clear_cache, set_cache_limit
    from fewshift.storage.projects import open_project
    from fewshift.storage.projects_copy import pack_project
    from fewshift.storage.runs import list_runs, open_run

_MODULES = (
    "errors",
    "jobs",
    "storage.cache",
    "methods",
    "features.backbones",
    "data.loading",
    "data.demo",
    "data.downloads",
    "storage.runs",
    "storage.projects",
    "storage.projects_copy",
    "labelling.table",
    "labelling.sorting",
    "api",
    "analysis.findings",
    "shipping.estimator",
    "reports.html",
)
"""Searched in order, lightest first."""

__all__ = [
    "Cancelled",
    "FewShotClassifier",
    "FewshiftError",
    "JobContext",
    "backbone_names",
    "cache_usage",
    "clear_cache",
    "compare",
    "copy_photos",
    "demo_dataset",
    "download_dataset",
    "embed",
    "estimate_training",
    "evaluate",
    "export",
    "failures",
    "find_weak_pairs",
    "label_project",
    "list_runs",
    "load_dataset",
    "method_names",
    "open_project",
    "open_run",
    "pack_project",
    "plan_copies",
    "predict",
    "reproduce",
    "set_cache_limit",
    "train",
    "write_labels",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"fewshift.{module}"), name, None):
            return found
    raise AttributeError(f"module 'fewshift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
