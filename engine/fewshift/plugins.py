"""Running the user's own files, which register methods and backbones.

Code runs only from a file that the user names, or from a package that they have installed. A run
or a project remembers which file it needs, so as to say so, and nothing more.
"""

import ast
import importlib
import sys
import threading
import traceback
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import xxhash

from fewshift.errors import PLUGIN_MARK, FewshiftError, explaining, fault_in_plugin

ENTRY_POINTS = "fewshift.plugins"


@dataclass(frozen=True)
class Origin:
    """Where a method or a backbone came from. A shipped one has the empty origin."""

    code: str = ""
    """A digest of its source when it was registered, which joins the keys of what is cached."""
    plugin: str = ""
    """The file that `load_plugin` was running."""


def plugins_of(*origins: Origin) -> dict[str, str]:
    """Their files, each with its digest."""
    return {origin.plugin: origin.code for origin in origins if origin.plugin}


@dataclass(frozen=True)
class Plugin:
    origin: Origin
    methods: list[str] = field(default_factory=list)
    backbones: list[str] = field(default_factory=list)


class NotRegistered(FewshiftError):
    """No method or backbone has this name. ``plugins`` are files that are known to give it."""

    def __init__(self, kind: str, name: str, choices: str, plugins: Sequence[str] = ()) -> None:
        super().__init__(kind, name, choices, plugins)
        self.kind, self.name, self.choices, self.plugins = kind, name, choices, plugins

    def __str__(self) -> str:
        if self.plugins:
            return (
                f"The {self.kind} {self.name!r} comes from {' or '.join(self.plugins)}, which is "
                "not loaded. If you trust that file, give it with --plugin, or choose File > Load "
                "a plugin in the window."
            )
        return " ".join(
            [
                f"There is no {self.kind} named {self.name!r}. Choose from: {self.choices}. One of "
                "your own must be registered first: load its file with --plugin.",
                *(_installed_faults or ()),
            ]
        )


@contextmanager
def naming(plugins: Sequence[str]) -> Iterator[None]:
    """Have `NotRegistered` name those of a run's or a project's ``plugins`` that are not loaded."""
    try:
        yield
    except NotRegistered as error:
        absent = error.plugins or [file for file in plugins if file not in LOADED]
        raise NotRegistered(error.kind, error.name, error.choices, absent) from None


LOADED: dict[str, Plugin] = {}
"""By absolute path."""
_running: list[Plugin] = []
_installed_faults: list[str] | None = None
_neighbours: set[str] = set()
_folders: list[str] = []
_lock, _installed_lock = threading.RLock(), threading.RLock()


def load_plugin(path: str | Path) -> Plugin:
    """Run a Python file that registers methods or backbones, as ``--plugin`` does.

    The file may import others that lie beside it. Loading it again takes up any edits.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Plugin
        With the names of its ``methods`` and ``backbones``.

    Examples
    --------
    >>> fewshift.load_plugin("mine.py").methods
    """
    file = Path(path).expanduser().resolve()
    if file.suffix != ".py" or not file.is_file():
        fault = "is not a .py file" if file.exists() else "does not exist"
        raise FewshiftError(f"The plugin {path} {fault}. Give the path of a Python file.")
    load_installed()
    with _lock, explaining(f"read {path}"):
        sources = _sources(file)
        plugin = Plugin(Origin(_digest(sources), str(file)))
        _running.append(plugin)
        try:
            _run(file, sources)
        finally:
            _running.pop()
        if not plugin.methods and not plugin.backbones:
            raise FewshiftError(
                f"The plugin {path} registers nothing. Put @register on its method's class, or "
                "call fewshift.register_backbone, outside any `if __name__ == '__main__'`."
            )
        LOADED[str(file)] = plugin
    return plugin


def _run(file: Path, sources: Mapping[Path, bytes]) -> None:
    _offer_neighbours(file.parent, sources)
    module = ModuleType(f"fewshift_plugin_{xxhash.xxh32_hexdigest(bytes(file))}")
    vars(module).update({"__file__": str(file), PLUGIN_MARK: True})
    sys.modules[module.__name__] = module
    cloudpickle.register_pickle_by_value(module)  # No other process could import it by name.
    with _reporting(file.name):
        exec(compile(sources[file], file, "exec"), vars(module))


def _offer_neighbours(folder: Path, sources: Iterable[Path]) -> None:
    """Have imports read them afresh: they may be edited, or named like another plugin's."""
    _neighbours.update(map(str, sources))
    for name, known in list(sys.modules.items()):
        if name != "__main__" and _file_of(known) in _neighbours:
            del sys.modules[name]
    if str(folder) in _folders or str(folder) not in sys.path:
        _folders[:] = dict.fromkeys([str(folder), *_folders])
        # Last, so that they hide no library.
        sys.path[:] = [*(place for place in sys.path if place not in _folders), *_folders]
    importlib.invalidate_caches()


def _file_of(module: object) -> object:
    """Not by `getattr`, which sets lazy modules loading."""
    return vars(module).get("__file__") if type(module) is ModuleType else None


@contextmanager
def _reporting(plugin: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # What it prints must not spoil a command's JSON.
            yield
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        fault = fault_in_plugin(error) or f"{last.filename}, line {last.lineno}: {error!r}"
        raise FewshiftError(f"The plugin {plugin} failed to load, in {fault}") from error


def load_installed() -> Sequence[str]:
    """Import, once, the packages that offer plugins. One that fails only leaves its message."""
    global _installed_faults
    with _installed_lock:
        if _installed_faults is None:
            from importlib.metadata import entry_points

            _installed_faults = []
            for point in entry_points(group=ENTRY_POINTS):
                try:
                    with _reporting(point.value):
                        point.load()
                    vars(sys.modules[point.module])[PLUGIN_MARK] = True
                except FewshiftError as error:
                    _installed_faults.append(str(error))
        return _installed_faults


def registering(
    namespace: Mapping[str, Any], *, methods: Sequence[str] = (), backbones: Sequence[str] = ()
) -> Origin:
    """The origin of what the module with this ``namespace`` is registering."""
    with _lock:
        if _running:
            _running[-1].methods.extend(methods)
            _running[-1].backbones.extend(backbones)
            return _running[-1].origin
    file = Path(namespace.get("__file__") or "").absolute()
    if not file.is_file():  # Typed into a notebook, so only this registration may reuse its work.
        return Origin(uuid.uuid4().hex[:16])
    return Origin(_digest(_sources(file, namespace.get("__package__") or "")))


def _digest(sources: Mapping[Path, bytes]) -> str:
    return xxhash.xxh3_64_hexdigest(b"\0".join(sources.values()))


def _sources(file: Path, package: str = "") -> dict[Path, bytes]:
    """``file``, and all that it imports from its folder or its package's, at any remove."""
    root = file.parents[package.count(".") + 1] if package else file.parent
    within = root
    if root.name in ("site-packages", "dist-packages"):  # There it has torch for a neighbour.
        within /= file.relative_to(root).parts[0]
    found: dict[Path, bytes] = {}
    waiting = [file]
    while waiting:
        if (source := waiting.pop()) not in found:
            found[source] = source.read_bytes()
            with suppress(SyntaxError, ValueError):  # Running it says where.
                imported = _imports(ast.parse(found[source]), source, root)
                waiting += (path for path in imported if path.is_relative_to(within))
    return found


def _imports(tree: ast.AST, file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            for alias in node.names:
                place = file.parents[min(level, len(file.parents)) - 1] if level else root
                for part in ".".join(filter(None, (module, alias.name))).split("."):
                    if (place := place / part) == root / "fewshift":
                        break
                    yield from filter(
                        Path.is_file, (place.with_suffix(".py"), place / "__init__.py")
                    )
