"""Descriptions of the methods, for forms and help text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fewshift.methods import method_class, method_names
from fewshift.params import Field, Params
from fewshift.training.settings import applies_to_paper, resolve_settings


@dataclass(frozen=True)
class MethodInfo:
    name: str
    title: str
    summary: str
    needs_training: bool
    reads_words: bool
    default_backbone: str
    reads_names: bool
    adapts: bool
    is_transductive: bool
    is_exportable: bool


def describe_methods() -> list[MethodInfo]:
    """Those that need no training first, and of each kind, first those that can be exported."""
    described = []
    for method in map(method_class, method_names()):
        needs = method.needs(method.Params())
        described.append(
            MethodInfo(
                method.name,
                method.title,
                method.summary,
                needs.training,
                needs.class_words,
                method.default_backbone,
                needs.text_tower and not needs.class_words,
                needs.adapts,
                method.is_transductive,
                method.is_exportable,
            )
        )
    return sorted(described, key=lambda info: (info.needs_training, not info.is_exportable))


def training_fields(
    method: str, recipe: str, shots: int = 1, settings: Mapping[str, object] | None = None
) -> tuple[Field, ...]:
    """The settings that a recipe takes, each with that recipe's value as its default."""
    params, paper = resolve_settings(method_class(method), recipe, shots, settings or {})
    if paper is None:
        return _with_values(params)
    return (*_with_values(paper), *filter(applies_to_paper, _with_values(params)))


def scoring_fields(method: str, settings: Mapping[str, object] | None = None) -> tuple[Field, ...]:
    """The settings that may change after training, with ``settings`` as their defaults."""
    params = method_class(method).Params().updated(settings or {})
    return tuple(field for field in _with_values(params) if field.after_training)


def _with_values(params: Params) -> tuple[Field, ...]:
    return tuple(replace(field, default=getattr(params, field.name)) for field in params.fields())
