"""Where Fewshift keeps its files. ``FEWSHIFT_HOME`` replaces the per-user folders."""

import os
from pathlib import Path

import platformdirs


def data_folder(name: str = "") -> Path:
    """A folder for what the user would miss: runs and settings."""
    return _made(_home() or platformdirs.user_data_path("fewshift", appauthor=False), name)


def cache_folder(name: str = "") -> Path:
    """A folder for what can be computed again."""
    home = _home()
    root = home / "cache" if home else platformdirs.user_cache_path("fewshift", appauthor=False)
    return _made(root, name)


def _home() -> Path | None:
    given = os.environ.get("FEWSHIFT_HOME")
    return Path(given).expanduser().absolute() if given else None


def _made(root: Path, name: str) -> Path:
    (root / name).mkdir(parents=True, exist_ok=True)
    return root / name
