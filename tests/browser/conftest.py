"""The built site, a server for it, and a browser that can reach nothing else."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
BROWSERS = ["google-chrome", "chromium", "chromium-browser"]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The site as `make book` builds it, without torch, for a copy with no known repository.

    CLM_SITE can name a site that is already built, such as _build/html, to test that instead.
    """
    if built := os.environ.get("CLM_SITE"):
        assert Path(built, "search.html").exists(), f"CLM_SITE is {built}, which is no built site"
        return Path(built).resolve()
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "site"
    with FileLock(folder.with_suffix(".lock")):  # the workers of one run share one build
        if not (folder / "finished").exists():
            build(folder, hidden=tmp_path_factory.mktemp("hidden"))
            (folder / "finished").touch()
    return (folder / "_build/html").resolve()


def build(folder, hidden):
    shutil.rmtree(folder, ignore_errors=True)  # or a failed build's warnings would not come again
    (hidden / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    kept = {name: value for name, value in os.environ.items() if name != "GITHUB_REPOSITORY"}
    program = Path(sys.executable).with_name("jupyter-book")
    result = subprocess.run(
        [program, "build", ROOT, "--path-output", folder, "--warningiserror", "--keep-going", "-q"],
        env=kept | {"PYTHONPATH": str(hidden)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def address(site):
    site_server = runpy.run_path(ROOT / "book/serve.py")["site_server"]
    with site_server(site, port=0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, "these tests need Chrome or Chromium on the PATH"
    with sync_playwright() as playwright:
        # No name resolves, so a request for another site is seen but never sent.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(
            executable_path=program,
            args=[offline, "--disable-gpu"],  # an emulated GPU is slower than none
            ignore_default_args=["--hide-scrollbars"],  # a reader's scrollbars take up room
        )
        yield chromium.new_context(has_touch=True)


@pytest.fixture
def tab(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture(scope="module")
def kept_tab(browser):
    """A new tab costs as much as a page. Tests that leave nothing behind can share this one."""
    with browser.new_page() as page:
        yield page


@pytest.fixture
def visit(tab, address):
    """Opens a page, and afterwards checks that it asked for nothing missing or from outside."""
    faults = []
    listeners = {
        "request": lambda r: r.url.startswith((address, "data:", "blob:")) or faults.append(r.url),
        "response": lambda r: r.status < 400 or faults.append(f"{r.status} {r.url}"),
        "pageerror": lambda error: faults.append(str(error)),
        "dialog": lambda dialog: dialog.accept(),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(path, width=1280):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(address + path, timeout=120_000)
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
