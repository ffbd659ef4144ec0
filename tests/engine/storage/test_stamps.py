"""Windows gives a file's creation time as ``st_ctime``, so an edit can leave ``stat`` the same."""

import ctypes
import os
import runpy
import sys
import time
from types import SimpleNamespace

import pytest

from fewshift.storage import file_index, stamps


def as_on_windows(monkeypatch, path, keeps_change_time):
    """The module's Windows half, on a pretend kernel and a ``stat`` that never changes."""
    real_stat, frozen, opened = os.stat, path.stat(), []

    def create(name, *_):
        opened.append(name)
        return 4

    def describe(handle, kind, info, size):
        assert (handle.value, kind, size) == (4, 0, 40)
        if keeps_change_time:
            info[3] = real_stat(opened[-1]).st_ctime_ns // 100 + 116_444_736 * 10**9

    kernel = SimpleNamespace(
        CreateFileW=create,
        GetFileInformationByHandleEx=describe,
        CloseHandle=lambda handle: opened.pop(),
    )
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(ctypes, "WinDLL", lambda *_, **__: kernel, raising=False)
        change_time = runpy.run_path(stamps.__file__)["change_time"]
    monkeypatch.setattr(stamps, "change_time", change_time)
    monkeypatch.setattr(stamps, "os", SimpleNamespace(stat=lambda _: frozen))
    return opened


@pytest.mark.skipif(os.name == "nt", reason="The pretend kernel needs a real st_ctime.")
@pytest.mark.parametrize("keeps_change_time", [True, False], ids=["NTFS", "FAT"])
def test_an_edit_that_keeps_the_size_and_date_is_noticed(tmp_path, monkeypatch, keeps_change_time):
    (path := tmp_path / "photo").write_bytes(b"a" * 10**5)
    handles = as_on_windows(monkeypatch, path, keeps_change_time)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 10)
    before = file_index.file_digest(path)
    assert file_index.recall("files", [str(path)]) == [before]
    time.sleep(0.02)
    path.write_bytes(b"a" * 50_000 + b"b" * 50_000)
    assert file_index.file_digest(path) != before
    assert handles == []
