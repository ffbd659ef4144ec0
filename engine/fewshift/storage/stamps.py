"""A file's stamp, which changes whenever the file is written and costs no reading."""

import ctypes
import os
import sys
import time

import xxhash

_SAMPLES, _SAMPLE_BYTES = 8, 4096

if sys.platform == "win32":
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.restype = wintypes.HANDLE
    _READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _FILE_BASIC_INFO = 0x80, 7, 3, 0
    _TICKS_BEFORE_1970 = 116_444_736 * 10**9

    def change_time(path: str, status: os.stat_result) -> int:
        """In nanoseconds, or 0 if the disk keeps none. Here ``st_ctime`` is the creation time."""
        handle = wintypes.HANDLE(
            _kernel.CreateFileW(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
        )
        if handle.value == wintypes.HANDLE(-1).value:
            return 0
        # Created, accessed, written and changed, in ticks of 100 ns; then the attributes.
        info = (ctypes.c_int64 * 5)()
        _kernel.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, info, ctypes.sizeof(info))
        _kernel.CloseHandle(handle)
        return max(0, int(info[3]) - _TICKS_BEFORE_1970) * 100

else:

    def change_time(path: str, status: os.stat_result) -> int:
        """In nanoseconds. Unlike the date, it cannot be set back by whatever writes the file."""
        return status.st_ctime_ns


# Plain os calls: building a Path for each of 500,000 files takes longer than all the rest.
def stamp_of(path: str) -> str:
    return _measure(path)[0]


def settled_stamp(path: str) -> str:
    """The stamp, or nothing if the file is so new that another write could leave it the same."""
    stamp, written, changed = _measure(path)
    clock_tick = 2.0 if written % 10**9 == 0 else 0.02
    return "" if abs(time.time() - max(written, changed) / 10**9) < clock_tick else stamp


def _measure(path: str) -> tuple[str, int, int]:
    status = os.stat(path)  # noqa: PTH116
    size, written, changed = status.st_size, status.st_mtime_ns, change_time(path, status)
    return f"{size} {written} {changed or _sampled(path, size)} {status.st_ino}", written, changed


def _sampled(path: str, size: int) -> int:
    """Stands in for the change time on disks without one, such as a camera's card."""
    state = xxhash.xxh3_64()
    if size:  # A pipe or a device has no size, and would block.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
                file.seek(start)
                state.update(file.read(_SAMPLE_BYTES))
    return state.intdigest()
