import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

import pytest

from fewshift.data import downloads
from fewshift.data.downloads import Download, download_dataset
from fewshift.data.loading import load_dataset
from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import JobContext


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        content = server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        tag = f'"{hash(content)}"'
        resumes = server.resumes and self.headers["If-Range"] == tag
        body = content[int(self.headers["Range"][6:-1]) :] if resumes else content
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", tag)
        self.end_headers()
        self.wfile.write(body[: server.cut_at])
        server.after_sending()

    def log_message(self, *_):
        pass


@pytest.fixture
def pack(plant):
    def archive(name, kind="zip"):
        root = plant(f"{name}/{name}/1.png", f"{name}/{name}/2.png")
        return Path(shutil.make_archive(root / name, kind, root / name)).read_bytes()

    return archive


@pytest.fixture
def server(pack, monkeypatch):
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as local:
        local.files, local.ranges = {"/pets": pack("cat")}, []
        local.cut_at, local.resumes, local.after_sending = None, True, lambda: None
        local.url = f"http://127.0.0.1:{local.server_address[1]}"
        offer = {"pets": Download("pets", "Pets", "small", "Nobody", f"{local.url}/pets")}
        monkeypatch.setattr(downloads, "DOWNLOADS", offer)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=local.serve_forever, args=[0.01], daemon=True).start()
        yield local
        local.shutdown()


def drop_connection(server):
    server.cut_at = 100
    with pytest.raises(FewshiftError, match="try again"):
        download_dataset("pets")
    server.cut_at = None


def test_a_download_reports_progress_opens_and_is_fetched_once(server):
    events = []
    folder = download_dataset("pets", JobContext(events.append))
    size = len(server.files["/pets"])
    assert ("Downloading Pets", size, size) in [(e.stage, e.done, e.total) for e in events]
    assert load_dataset(folder).classes == ("cat",)
    assert download_dataset("pets") == folder
    assert len(server.ranges) == 1


@pytest.mark.parametrize("resumes", [True, False])
def test_a_dropped_download_asks_only_for_the_rest(server, resumes):
    server.resumes = resumes
    drop_connection(server)
    assert len(load_dataset(download_dataset("pets"))) == 2
    assert server.ranges == [None, "bytes=100-"]


def test_a_file_that_changed_meanwhile_is_not_spliced(server, pack):
    drop_connection(server)
    server.files["/pets"] = pack("dog")
    assert load_dataset(download_dataset("pets")).classes == ("dog",)


def test_cancel_works_while_the_server_is_silent(server):
    context, released = JobContext(), threading.Event()
    server.cut_at, server.after_sending = 0, lambda: (context.cancel(), released.wait(60))
    with pytest.raises(Cancelled):
        download_dataset("pets", context)
    released.set()
    server.cut_at = None
    assert len(load_dataset(download_dataset("pets"))) == 2


def test_a_sign_in_page_is_refused_and_not_kept(server):
    archive, server.files["/pets"] = server.files["/pets"], b"<html>Sign in</html>"
    with pytest.raises(FewshiftError, match="did not give a whole archive"):
        download_dataset("pets")
    server.files["/pets"] = archive
    assert len(load_dataset(download_dataset("pets"))) == 2


def test_two_archives_unpack_into_one_folder_and_a_failure_keeps_the_first(server, pack):
    offer = downloads.DOWNLOADS
    offer["pets"] = replace(offer["pets"], labels_url=f"{server.url}/more")
    with pytest.raises(FewshiftError, match=r"/more.*404"):
        download_dataset("pets")
    server.files = {"/more": pack("dog", "gztar")}
    assert load_dataset(download_dataset("pets")).classes == ("cat", "dog")


def test_an_unknown_name_lists_the_choices(server):
    with pytest.raises(FewshiftError, match="“pets”"):
        download_dataset("pest")
