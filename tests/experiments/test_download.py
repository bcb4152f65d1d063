"""Fetching the corpora, from indexes that the tests make themselves."""

import inspect
import os
import re
import tarfile
from functools import partial
from hashlib import md5, sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread
from zipfile import ZipFile

import pytest

from clm_lite._support.files import write_atomically
from clm_lite.experiments import download, wsj

FILES = {"train": b"A B\n\nC\n", "valid": b"D\n", "test": b"E F\n"}


class Mirror(SimpleHTTPRequestHandler):
    """Under /moved/ it redirects every request, and under /busy/ it turns the first two away."""

    refusals = []

    def do_GET(self):
        _, manner, rest = self.path.split("/", 2)
        if manner == "moved":
            self.send_response(302)
            self.send_header("Location", f"/{rest}")
            return self.end_headers()
        if manner == "busy" and len(self.refusals) < 2:
            self.refusals.append(self.path)
            return self.send_error(503)
        self.path = self.path.removeprefix("/busy")
        super().do_GET()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    project = tmp_path / "index" / "rnnlm-python"
    project.mkdir(parents=True)
    path = project / "rnnlm-python-0.2.3.tar.gz"
    with tarfile.open(path, "w:gz") as tar:
        for name, content in FILES.items():
            entry = tarfile.TarInfo(f"rnnlm-python-0.2.3/rnnlm/{name}")
            entry.size = len(content)
            tar.addfile(entry, BytesIO(content))
    monkeypatch.setattr(download, "SHA256", {k: sha256(v).hexdigest() for k, v in FILES.items()})
    monkeypatch.setattr(download, "ARCHIVE_SHA256", sha256(path.read_bytes()).hexdigest())
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)  # so that no other index is asked
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    handler = partial(Mirror, directory=project.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        yield path
        server.shutdown()


def test_the_corpus_is_fetched_once(archive):
    assert download.load_corpus().train == [("A", "B"), ("C",)]
    archive.unlink()
    assert download.load_corpus().test == [("E", "F")]


@pytest.mark.parametrize("manner", ["moved", "busy"])
def test_a_mirror_may_redirect_or_be_busy(archive, manner, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"{os.environ['PIP_INDEX_URL']}{manner}/")
    assert download.load_corpus().valid == [("D",)]


def test_pips_own_settings_are_used(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = file:///one\ntimeout = 7\n[download]\nindex-url = file:///two"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    settings = download._pip_settings()
    assert (settings["index-url"], settings["timeout"]) == ("file:///two", "7")


def test_a_damaged_file_is_fetched_again(archive, tmp_path):
    download.load_corpus()
    (tmp_path / "cache/rnnlm/train").write_text("A")
    assert download.load_corpus().train == [("A", "B"), ("C",)]


@pytest.mark.parametrize("fault", ["cut off", "missing"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(archive, tmp_path, fault):
    if fault == "cut off":
        archive.write_bytes(archive.read_bytes()[:-20])
    else:
        archive.unlink()
    with pytest.raises(OSError, match="train, valid and test") as caught:
        download.load_corpus()
    folder = tmp_path / "cache" / "rnnlm"
    assert str(folder) in str(caught.value) and not folder.exists()

    for name, content in FILES.items():
        write_atomically(folder / name, content)
    assert download.load_corpus().valid == [("D",)]


@pytest.fixture
def nltk_index(tmp_path, monkeypatch):
    """NLTK's own downloader, on an index of local files that lists one package."""
    from nltk.downloader import Downloader

    index = tmp_path / "server" / "index.xml"
    index.parent.mkdir(mode=0o755)
    package = index.with_name("treebank.zip")
    with ZipFile(package, "w") as zipped:
        zipped.writestr("treebank/README", "trees")
    content = package.read_bytes()
    index.write_text(
        f'<nltk_data><packages><package id="treebank" subdir="corpora" url="{package.as_uri()}" '
        f'size="{len(content)}" unzipped_size="5" unzip="1" checksum="{md5(content).hexdigest()}" '
        f'sha256_checksum="{sha256(content).hexdigest()}"/></packages></nltk_data>'
    )
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("nltk.data.path", [str(index.parent)])
    monkeypatch.setattr("nltk.download", Downloader(index.as_uri()).download)
    return index


@pytest.mark.parametrize("left_by_an_earlier_try", [False, True])
def test_nltk_accepts_our_folder_under_a_group_writable_umask(
    nltk_index, tmp_path, left_by_an_earlier_try
):
    before = os.umask(0o002)
    try:
        if left_by_an_earlier_try:
            (tmp_path / "cache" / "nltk_data").mkdir(parents=True)
        assert (wsj._find("treebank", None) / "README").read_text() == "trees"
    finally:
        os.umask(before)


def test_a_failed_nltk_download_names_nltks_own_setting_for_proxies(nltk_index):
    from nltk import pathsec

    nltk_index.unlink()
    with pytest.raises(OSError, match="proxy.*--data") as caught:
        wsj.load_wsj()
    [variable] = re.findall(r"NLTK_\w+", str(caught.value))
    assert f'environ.get("{variable}"' in inspect.getsource(pathsec)


def test_an_interrupted_write_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    write_atomically(tmp_path / "file", "old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
