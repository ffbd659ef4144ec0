"""The download buttons, against a server on this machine and a stand-in for the Hub."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fewshift.data.downloads import DOWNLOADS
from fewshift.features import backbones


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The grocery download comes from ``shop.zip`` in this folder."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/shop.zip"
        monkeypatch.setitem(DOWNLOADS, "grocery", replace(DOWNLOADS["grocery"], url=url))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield tmp_path
        server.shutdown()


def test_a_failed_download_is_retried_and_then_opens(served, user, small_folder):
    user.page("Data")
    user.press("Open Grocery Store Dataset")
    assert user.window.banner.notice.is_problem
    shutil.make_archive(served / "shop", "zip", small_folder)
    user.press("Retry")
    assert user.workspace.data.dataset.classes == ("apple", "car", "cat")


def test_the_demo_switches_to_the_default_backbone_once_that_is_downloaded(launch, monkeypatch):
    small = backbones.choose_backbone("conv4", for_demo=True)

    def download(*_):
        stand_in = replace(small, name="resnet18", title="ResNet-18")
        monkeypatch.setitem(backbones.BACKBONES, "resnet18", stand_in)

    monkeypatch.setattr(backbones.record, "hub_file", download)
    user = launch()
    assert user.window.header.backbone.text() == "Conv-4 (demo)"
    user.press("Get ResNet-18 (47 MB)")
    assert user.window.header.backbone.text() == "ResNet-18"
    assert user.workspace.scoring.is_current
