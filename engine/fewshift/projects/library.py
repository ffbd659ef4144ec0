"""Where projects live, which were used last, and which window may write each."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from filelock import BaseFileLock, FileLock, Timeout

from fewshift.errors import FewshiftError
from fewshift.projects.project import PROJECT_FILE
from fewshift.storage.home import data_folder
from fewshift.storage.versioned import read_versioned, write_versioned

_FORMAT_VERSION = 1
_RECENT_FILE = "recent-projects-v1.json"


class _Recent(TypedDict):
    titles: dict[str, str]


def new_project_file() -> Path:
    return (data_folder("projects") / uuid.uuid4().hex[:12] / PROJECT_FILE).resolve()


def lock_project(file: Path) -> BaseFileLock:
    """Held until it is released or the process ends."""
    lock = FileLock(file.with_name(f".{file.name}.lock"), thread_local=False)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise FewshiftError(
            f"{file} is open in another Fewshift window. Close it there first."
        ) from error
    except OSError as error:
        raise FewshiftError(
            f"A project saves itself, and {file.parent} cannot be written to. Copy that folder "
            "elsewhere, and open the copy."
        ) from error
    return lock


def recent_projects() -> dict[Path, str]:
    """Titles by file, the latest first. Those on a drive that is unplugged stay listed."""
    with suppress(FewshiftError):
        recent = read_versioned(data_folder() / _RECENT_FILE, _FORMAT_VERSION, _Recent)
        return {Path(file): title for file, title in recent["titles"].items()}
    return {}


def remember_project(file: Path, title: str) -> None:
    recent = recent_projects()
    if next(iter(recent.items()), None) != (file, title):
        others = {str(other): name for other, name in recent.items() if other != file}
        record = {"titles": {str(file): title, **others}}
        write_versioned(data_folder() / _RECENT_FILE, _FORMAT_VERSION, record)
