"""Few-shot image classification under attribute shift. See docs/api.md.

Names are imported on first use, so that ``import fewshift`` does not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewshift.analysis.findings import find_weak_pairs as find_weak_pairs
    from fewshift.api import compare as compare
    from fewshift.api import embed as embed
    from fewshift.api import estimate_training as estimate_training
    from fewshift.api import evaluate as evaluate
    from fewshift.api import export as export
    from fewshift.api import failures as failures
    from fewshift.api import predict as predict
    from fewshift.api import reproduce as reproduce
    from fewshift.api import train as train
    from fewshift.data.demo import demo_dataset as demo_dataset
    from fewshift.data.downloads import download_dataset as download_dataset
    from fewshift.data.loading import load_dataset as load_dataset
    from fewshift.errors import Cancelled as Cancelled
    from fewshift.errors import FewshiftError as FewshiftError
    from fewshift.features.backbones import backbone_names as backbone_names
    from fewshift.jobs import JobContext as JobContext
    from fewshift.labelling.sorting import copy_photos as copy_photos
    from fewshift.labelling.sorting import plan_copies as plan_copies
    from fewshift.labelling.table import label_project as label_project
    from fewshift.labelling.table import write_labels as write_labels
    from fewshift.methods import method_names as method_names
    from fewshift.reports.html import write_report as write_report
    from fewshift.shipping.estimator import FewShotClassifier as FewShotClassifier
    from fewshift.storage.cache import cache_usage as cache_usage
    from fewshift.storage.cache import clear_cache as clear_cache
    from fewshift.storage.cache import set_cache_limit as set_cache_limit
    from fewshift.storage.projects import open_project as open_project
    from fewshift.storage.projects_copy import pack_project as pack_project
    from fewshift.storage.runs import list_runs as list_runs
    from fewshift.storage.runs import open_run as open_run

_NAMES = {
    "analysis.findings": "find_weak_pairs",
    "api": "compare embed estimate_training evaluate export failures predict reproduce train",
    "data.demo": "demo_dataset",
    "data.downloads": "download_dataset",
    "data.loading": "load_dataset",
    "errors": "Cancelled FewshiftError",
    "features.backbones": "backbone_names",
    "jobs": "JobContext",
    "labelling.sorting": "copy_photos plan_copies",
    "labelling.table": "label_project write_labels",
    "methods": "method_names",
    "reports.html": "write_report",
    "shipping.estimator": "FewShotClassifier",
    "storage.cache": "cache_usage clear_cache set_cache_limit",
    "storage.projects": "open_project",
    "storage.projects_copy": "pack_project",
    "storage.runs": "list_runs open_run",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'fewshift' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fewshift.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
