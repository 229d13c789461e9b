from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from tailfold.errors import UserError
from tailfold.presets.fetch import fetch_files, polar_checksums

CHECKSUMS = {f"train/{name}.csv": sha256(name.encode()).hexdigest() for name in "ab"}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/train").mkdir(parents=True)
    for name in "ab":
        (tmp_path / f"source/train/{name}.csv").write_text(name)
    return tmp_path / "source"


def test_files_are_downloaded(source, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=source)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        fetch_files(CHECKSUMS, f"http://127.0.0.1:{server.server_port}", tmp_path / "target")
        server.shutdown()
    assert (tmp_path / "target/train/b.csv").read_text() == "b"


def test_a_wrong_checksum_leaves_nothing_behind(source, tmp_path):
    (source / "train/b.csv").write_text("changed")
    with pytest.raises(UserError, match=r"train/b\.csv is not the published file"):
        fetch_files(CHECKSUMS, source, tmp_path / "target")
    assert not (tmp_path / "target").exists()


def test_a_users_edit_is_never_overwritten(source, tmp_path):
    fetch_files(CHECKSUMS, source, tmp_path / "target")
    (tmp_path / "target/train/a.csv").write_text("mine")
    with pytest.raises(UserError, match="has been changed"):
        fetch_files(CHECKSUMS, source, tmp_path / "target")
    assert (tmp_path / "target/train/a.csv").read_text() == "mine"


def test_the_checksums_are_polars(published, tmp_path):
    fetch_files(polar_checksums(), published / "polar", tmp_path)
    assert len(list(tmp_path.glob("*/*.csv"))) == 66
