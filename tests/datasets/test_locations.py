import dataclasses
import functools
import hashlib
import http.server
import threading
import types
from pathlib import Path

import pytest

from saim2_jax.datasets import locations
from saim2_jax.datasets.amazon import AMAZON_5K
from saim2_jax.errors import InputError

NAME, CONTENT = "books_train.svmlight", b"1 0:2 4999:1\n-1 7:3\n"


def write(folder, content=CONTENT):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / NAME).write_bytes(content)


class Handler(http.server.SimpleHTTPRequestHandler):
    failures = 0

    def do_GET(self):
        if Handler.failures:
            Handler.failures -= 1
            self.send_error(503)
        else:
            super().do_GET()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local server that holds our file, seen from a machine with no data on it."""
    write(tmp_path / "served")
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.delenv("SAIM2_DATA_DIR", raising=False)
    monkeypatch.setenv("SAIM2_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    checksums = {NAME: [hashlib.sha256(CONTENT).hexdigest()]}
    monkeypatch.setattr(locations, "known_checksums", lambda dataset: checksums)
    monkeypatch.setattr("pooch.core.time", types.SimpleNamespace(sleep=lambda seconds: None))
    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def read(server, data_dir=None):
    dataset = dataclasses.replace(AMAZON_5K, url=f"http://127.0.0.1:{server.server_port}/")
    files = locations.DataFiles(dataset, data_dir)
    return files.read("books", "source"), files


def test_downloads_once(server):
    split, files = read(server)
    assert split.labels.tolist() == [1, 0]
    assert split.documents.shape == (2, 5000) and split.documents[0, 0] == 2
    assert files.checksums == {NAME: hashlib.sha256(CONTENT).hexdigest()}
    Path("../served", NAME).unlink()
    assert read(server)[0].size == 2


def test_a_download_is_tried_again(server, monkeypatch):
    monkeypatch.setattr(Handler, "failures", 3)
    assert read(server)[0].size == 2


def test_a_damaged_cache_is_fetched_again(server):
    write("../cache/data/amazon5k", b"1 3:")
    assert read(server)[0].size == 2


def test_a_wrong_download_is_refused_and_not_kept(server):
    write("../served", b"1 1:1\n")
    with pytest.raises(InputError, match=f"{NAME} .wrong checksum.*--data_dir"):
        read(server)
    assert not [path for path in Path("../cache").rglob("*") if path.is_file()]


def test_a_failed_download_names_the_file_and_the_way_out(server):
    Path("../served", NAME).unlink()
    with pytest.raises(InputError, match=f"Cannot download .*{NAME}.*--data_dir"):
        read(server)


def test_the_flag_comes_first_then_the_variable_then_the_shared_folder(server, monkeypatch):
    write("../shared/data/amazon5k")
    write("variable/amazon5k", CONTENT * 2)
    write("flag/amazon5k", CONTENT * 3)
    assert read(server)[0].size == 2 and not Path("../cache").exists()
    monkeypatch.setenv("SAIM2_DATA_DIR", "variable")
    assert read(server)[0].size == 4
    assert read(server, "flag")[0].size == 6


def test_other_content_is_used_with_a_warning_only_where_the_user_named_it(server):
    write("../shared/data/amazon5k", CONTENT * 2)
    with pytest.raises(InputError, match=f"{NAME} is damaged"):
        read(server)
    (warning,) = read(server, "../shared/data")[1].warnings
    assert NAME in warning and "checksum" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (CONTENT + b"1 3:", "line 3"),
        (CONTENT + b"1 5000:1", "line 3"),
        (b"1 3:nan", "line 1"),
        (b"\x89PNG\x00\xff", "line 1"),
        (b"5 3:1", "neither -1 nor 1"),
        (b"1 3:-2", "count below 1"),
    ],
)
def test_a_damaged_file_is_named_with_the_way_out(server, content, cause):
    write("mine/amazon5k", content)
    with pytest.raises(InputError, match=f"{NAME}.*{cause}.*--data_dir"):
        read(server, "mine")
