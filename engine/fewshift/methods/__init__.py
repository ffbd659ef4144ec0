"""The registry. A method is one module in this package, named after it, with `register` on it."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, TypeVar

from fewshift.errors import FewshiftError

if TYPE_CHECKING:
    from fewshift.heads.method import Method

M = TypeVar("M", bound="type[Method]")

_registered: "dict[str, type[Method]]" = {}


def register(method: M) -> M:
    """Class decorator that offers a method under its ``name`` in the window, CLI and API."""
    if method.name in _modules() and method.__module__ != f"{__name__}.{method.name}":
        raise FewshiftError(f"{method.name!r} is taken. Give {method.__name__} a name of its own.")
    _registered[method.name] = method
    return method


def method_names() -> list[str]:
    """List the shipped methods and those that `register` has added.

    Returns
    -------
    list of str
        In alphabetical order.

    Examples
    --------
    >>> "protonet" in fewshift.method_names()
    """
    return sorted(_modules() | set(_registered))


def _modules() -> set[str]:
    """Read from file names, so that listing does not import torch."""
    return {module.name for module in pkgutil.iter_modules(__path__)}


def method_class(name: str) -> "type[Method]":
    if name not in method_names():
        raise FewshiftError(
            f"There is no method named {name!r}. Choose from: {', '.join(method_names())}."
        )
    if name not in _registered:
        importlib.import_module(f"{__name__}.{name}")
    return _registered[name]
