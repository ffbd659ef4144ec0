"""The registry. A method is one module in this package, named after it, with `register` on it."""

import importlib
import pkgutil
import sys
from typing import TYPE_CHECKING, TypeVar

from fewshift.errors import FewshiftError
from fewshift.plugins import NotRegistered, load_installed, registering

if TYPE_CHECKING:
    from fewshift.heads.method import Method

M = TypeVar("M", bound="type[Method]")

_registered: "dict[str, type[Method]]" = {}


def register(method: M) -> M:
    """Class decorator that offers a method under its ``name`` in the window, CLI and API."""
    name = getattr(method, "name", "")
    if method.__module__ != f"{__name__}.{name}":
        _check_outsider(method)
        namespace = getattr(sys.modules.get(method.__module__), "__dict__", {})
        method.registered_from = registering(namespace, methods=[name])
    _registered[name] = method
    return method


def _check_outsider(method: "type[Method]") -> None:
    """Every list of methods reads these, so a fault must show here, with its line."""
    from fewshift.heads.method import Method

    if not (isinstance(method, type) and issubclass(method, Method)):
        raise FewshiftError(f"Derive {method.__name__} from fewshift.heads.method.Method.")
    name = getattr(method, "name", "")
    if not isinstance(name, str) or not name or ":" in name:
        raise FewshiftError(f'Give {method.__name__} a name with no colon, as in name = "mine".')
    if name in shipped_methods():
        raise FewshiftError(f"{name!r} is taken. Give {method.__name__} a name of its own.")
    if not hasattr(method.needs(method.Params()), "training"):
        raise FewshiftError(f"{method.__name__}.needs must return a fewshift.heads.inputs.Needs.")
    method.title = vars(method).get("title", name)  # A parent's would name another method.
    method.summary = getattr(method, "summary", "")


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
    load_installed()
    return sorted({*shipped_methods(), *_registered})


def shipped_methods() -> list[str]:
    """Read from file names, so that listing does not import torch."""
    return [module.name for module in pkgutil.iter_modules(__path__)]


def method_class(name: str) -> "type[Method]":
    if name not in method_names():
        raise NotRegistered("method", name, ", ".join(method_names()))
    if name not in _registered:
        importlib.import_module(f"{__name__}.{name}")
    return _registered[name]
