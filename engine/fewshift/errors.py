"""The two ways a job ends early, and the faults of a machine as one of them."""

import errno
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

PLUGIN_MARK = "__fewshift_plugin__"
"""A global of each module that was loaded as a plugin."""
_SQLITE_FULL = 13
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc")


class FewshiftError(Exception):
    """A request that cannot be met. The message names the cause and the cure."""

    def __reduce__(self) -> tuple[object, ...]:
        """Unpickling would otherwise hand the message to each subclass's own ``__init__``."""
        return _restored, (type(self), self.args), vars(self)


def _restored(kind: type[FewshiftError], args: tuple[object, ...]) -> FewshiftError:
    return kind.__new__(kind, *args)


class Int8Refused(FewshiftError):
    """The same request can be met in floating point."""


class Cancelled(Exception):
    """The user stopped the job."""


def is_out_of_memory(error: BaseException) -> bool:
    """On the CPU and on MPS, torch says so only in the text of a RuntimeError."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


def is_disk_full(error: BaseException | None) -> bool:
    """SQLite has its own code, and torch.save hides the cause behind a second error."""
    if error is None:
        return False
    if isinstance(error, OSError):
        return error.errno in {errno.ENOSPC, errno.EDQUOT}
    return getattr(error, "sqlite_errorcode", 0) == _SQLITE_FULL or is_disk_full(error.__context__)


def fault_in_plugin(error: BaseException) -> str:
    """The error with the last line of a plugin that it passed through. Empty if there is none."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [(f.f_code.co_filename, line) for f, line in frames if PLUGIN_MARK in f.f_globals]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places, text = [(error.filename, error.lineno)], error.msg
    if not places:
        return ""
    kind = "" if isinstance(error, FewshiftError) else f"{type(error).__name__}: "
    return f"{places[-1][0]}, line {places[-1][1]}: {kind}{text}"


def explained(error: Exception, action: str = "go on") -> Exception:
    """A `FewshiftError` for a fault of the disk, the memory or a plugin, and others as they are."""
    if isinstance(error, FewshiftError | Cancelled):
        return error
    if is_disk_full(error):
        return FewshiftError(
            f"Cannot {action}: the disk is full. Free some space, for example by clearing "
            "Fewshift's cache, and try again. Finished work is kept."
        )
    if is_out_of_memory(error):
        return FewshiftError(
            "There is not enough memory. Close other programs, or choose a smaller backbone, "
            "batch size or episode, or the device cpu. Finished work is kept."
        )
    if isinstance(error, RuntimeError) and "gloo" in str(error) and "by peer" in str(error):
        return FewshiftError("Another process of this command has stopped, and says why.")
    if fault := fault_in_plugin(error):
        return FewshiftError(f"A plugin failed in {fault}")
    if isinstance(error, OSError):
        return FewshiftError(f"Cannot {action}: {error}.")
    return error


@contextmanager
def explaining(action: str = "go on") -> Iterator[None]:
    """Raise errors as `explained` gives them. It also serves as a decorator."""
    try:
        yield
    except Exception as error:
        clear = explained(error, action)
        if clear is error:
            raise
        raise clear from error
