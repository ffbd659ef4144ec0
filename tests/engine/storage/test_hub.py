"""Pinned downloads, against a Hub of our own."""

import hashlib
import os
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download
from safetensors.torch import load_file, save

import fewshift
from fewshift.errors import Cancelled, FewshiftError
from fewshift.features import backbones
from fewshift.storage.hub import HubModel, downloaded_file, hub_file, hub_folder
from fewshift.words import encoder
from helpers import Watcher

PINNED, OLDER, NEWER = ("a" * 40, "b" * 40, "c" * 40)
BODY = b"weights" * 1000
MODEL = HubModel("some/model", PINNED, {"weights.bin": hashlib.sha256(BODY).hexdigest()})


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path / "models--some--model"


@pytest.fixture
def server(monkeypatch):
    """Serves every file as `BODY`, ``repeats`` times over, and offers Xet as the Hub does."""
    state = SimpleNamespace(status=200, repeats=1, sent=0, paths=[], ended=threading.Event())

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(state.status)
            headers = {
                "X-Repo-Commit": PINNED,
                "ETag": MODEL.hashes["weights.bin"],
                "Content-Length": len(BODY) * state.repeats,
                "X-Xet-Hash": "d" * 64,
                "X-Xet-Refresh-Route": f"{address}/token",
            }
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()

        def do_GET(self):
            if "/resolve/" not in self.path:  # The client asks for other things too.
                self.send_error(404)
                return
            state.paths.append(self.path)
            self.do_HEAD()
            with suppress(ConnectionError):
                while state.sent < state.repeats:
                    self.wfile.write(BODY)
                    state.sent += 1
                    time.sleep(0.001)
            state.ended.set()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        monkeypatch.setattr(file_download, "xet_get", lambda **_: 1 / 0)
        yield state
        http.shutdown()


def put(cache, commit, name, content, *, linked=False):
    """As the Hub's client stores a file, which also moves ``main`` to that commit."""
    path = cache / "snapshots" / commit / name
    for folder in (path.parent, cache / "blobs", cache / "refs"):
        folder.mkdir(parents=True, exist_ok=True)
    if linked:
        blob = cache / "blobs" / hashlib.sha256(content).hexdigest()
        blob.write_bytes(content)
        try:
            path.symlink_to(os.path.relpath(blob, path.parent))
        except OSError:
            pytest.skip("no symbolic links")
    else:
        path.write_bytes(content)
    (cache / "refs" / "main").write_text(commit)
    return path


def test_every_model_that_we_name_is_pinned():
    models = [backbone.record.hub for backbone in backbones.BACKBONES.values()]
    pinned = [model for model in (*models, encoder.FILES) if model]
    assert [len(model.commit) for model in pinned] == [40] * 4
    assert all(len(model.hashes["model.safetensors"]) == 64 for model in pinned)


def test_a_failed_download_can_be_retried(server, cache, monkeypatch):
    server.status = 403
    with pytest.raises(FewshiftError, match="try again"):
        hub_file(MODEL, "weights.bin", Watcher())
    server.status = 200
    assert hub_file(MODEL, "weights.bin", Watcher()).read_bytes() == BODY
    assert server.paths == [f"/some/model/resolve/{PINNED}/weights.bin"]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    put(cache, NEWER, "weights.bin", b"other weights")
    assert hub_file(MODEL, "weights.bin", Watcher()).read_bytes() == BODY


@pytest.mark.parametrize("linked", [True, False])
def test_the_same_weights_are_found_under_any_commit_and_no_others_are(cache, linked):
    put(cache, NEWER, "weights.bin", BODY[::-1], linked=linked)
    assert downloaded_file(MODEL, "weights.bin") is None
    put(cache, OLDER, "weights.bin", BODY, linked=linked)
    put(cache, NEWER, "README.md", b"")
    assert hub_file(MODEL, "weights.bin", Watcher()).read_bytes() == BODY


def test_a_folder_gathers_files_from_several_commits(cache):
    empty_in_git = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
    put(cache, OLDER, "weights.bin", BODY, linked=True)
    put(cache, NEWER, "config.json", b"")
    model = replace(MODEL, hashes={**MODEL.hashes, "config.json": empty_in_git})
    found = {path.name: path.read_bytes() for path in hub_folder(model, Watcher()).iterdir()}
    assert found == {"weights.bin": BODY, "config.json": b""}


def test_an_unpinned_model_survives_a_moved_main_and_a_run_keeps_its_weights(
    cache, monkeypatch, small_folder, shapes_folder
):
    demo = backbones.choose_backbone("conv4", for_demo=True)
    unpinned = replace(demo, name="unpinned", weights="", repository="some/model")
    monkeypatch.setitem(backbones.BACKBONES, "unpinned", unpinned)
    first = put(cache, OLDER, "model.safetensors", Path(demo.weights).read_bytes())
    put(cache, NEWER, "config.json", b"")
    assert not unpinned.needs_download
    assert unpinned.weights_file(Watcher()) == first
    run = fewshift.train(shapes_folder, method="auto", backbone="unpinned")
    before = fewshift.embed(small_folder, model=run).features

    halved = {name: tensor / 2 for name, tensor in load_file(first).items()}
    assert put(cache, NEWER, "model.safetensors", save(halved)) == unpinned.weights_file(Watcher())
    assert (fewshift.embed(small_folder, model=run).features == before).all()


@pytest.mark.parametrize("stop", [Cancelled, KeyboardInterrupt])
def test_cancel_stops_the_transfer_itself(server, cache, stop):
    server.repeats = 20_000

    def once_under_way(event):
        if server.sent > 50 and stop is KeyboardInterrupt:
            raise stop
        return server.sent > 50

    with pytest.raises(stop):
        hub_file(MODEL, "weights.bin", Watcher(once_under_way))
    assert server.ended.wait(10)
    assert server.sent < server.repeats / 4
    deadline = time.monotonic() + 5
    while constants.HF_HUB_DISABLE_XET and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not constants.HF_HUB_DISABLE_XET, "the program's own downloads keep their transport"
    assert downloaded_file(MODEL, "weights.bin") is None
