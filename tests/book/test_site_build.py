"""The parts of the site that need no browser: its runtime, Colab's copies and the playground."""

import inspect
import json
import mimetypes
import os
import pkgutil
import re
import runpy
import subprocess
import sys
import sysconfig
import venv
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import nbformat
import pytest

from clm_lite.formats.example import read_grammar

ROOT = Path(__file__).parents[2]


@pytest.fixture
def module(monkeypatch):
    for folder in ("_ext", "_live"):
        monkeypatch.syspath_prepend(ROOT / "book" / folder)
    return import_module


@pytest.mark.parametrize("fault", ["no npm", "another file"])
def test_without_the_pinned_runtime_the_site_names_pyodides_own(
    module, fault, tmp_path, monkeypatch
):
    live = module("clm_live")
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    if fault == "another file":
        writes = f"open({live.ARCHIVE!r}, 'w').write('not it')"
        monkeypatch.setitem(live.COMMANDS, live.ARCHIVE, [sys.executable, "-c", writes])
    live.write_runtime(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["runtime.json"]
    runtime = json.loads((tmp_path / "runtime.json").read_text())
    assert runtime["pyodide"].startswith("https://") and live.PYODIDE in runtime["pyodide"]


def test_a_dragged_weight_keeps_the_text_a_pcfg_and_the_others_in_proportion(module):
    rules = "A -> A A [0.2] | 'a' [ 0.6 ]  # [note]\nB -> 'b' [1]\nA -> A B [0.2]"
    changed = module("playground").reweigh(rules, 0, 0.6)
    assert changed == "A -> A A [0.6] | 'a' [0.3]  # [note]\nB -> 'b' [1]\nA -> A B [0.1]"


@pytest.mark.parametrize("start", ["random", "given", "every"])
def test_what_em_learns_can_be_read_back_as_a_grammar(module, start):
    state = module("playground").DEFAULTS | {"start": start, "steps": "3"}
    learned = read_grammar(module("learning").view(state)["rules"])
    assert sum(learned.start.values()) == pytest.approx(1, abs=0.01)


def test_the_buttons_take_the_repositorys_address_from_the_environment(module, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/book")
    repository, config = module("clm_repository"), SimpleNamespace(html_theme_options={})
    repository.add_buttons(None, config)
    assert config.html_theme_options["repository_url"] == "https://github.com/owner/book"
    branch = config.html_theme_options["repository_branch"]
    assert f"HEAD:{branch}" in (ROOT / ".github/workflows/pages.yml").read_text()
    assert "colab_url" in config.html_theme_options["launch_buttons"]


def test_the_equation_map_links_to_the_code_that_cites_each_equation():
    chapter_modules = "".join(path.read_text("utf-8") for path in ROOT.glob("clm_lite/*.py"))
    rows = re.findall(r"^\| (\(\d+\)) (.*)", (ROOT / "book/equations.md").read_text("utf-8"), re.M)
    cited = [(number, row) for number, row in rows if f" {number}" in chapter_modules]
    assert len(cited) >= 25
    for number, row in cited:
        linked = map(pkgutil.resolve_name, re.findall(r"`~([\w.]+)`", row))
        assert any(number in inspect.getsource(code) for code in linked), number


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(tmp_path, monkeypatch):
    types = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
    mimetypes.init()
    with runpy.run_path(ROOT / "book/serve.py")["site_server"](tmp_path, port=0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for suffix, right_type in types.items():
            monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")  # as a registry may
            (tmp_path / f"file{suffix}").touch()
            connection = HTTPConnection(*server.server_address)
            connection.request("GET", f"/file{suffix}")
            assert connection.getresponse().headers["Content-Type"] == right_type
        server.shutdown()


@pytest.mark.slow
def test_colabs_copy_installs_the_library_and_runs(module, tmp_path):
    """A local repository plays GitHub, and a new environment Colab's."""
    origin, installed = tmp_path / "origin", tmp_path / "installed"
    files = ["clm_lite", "notebooks/conftest.py", "pyproject.toml", "README.md", "LICENSE"]
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test"]
    subprocess.run(["git", "init", "--quiet", "--bare", origin], check=True)
    for command in (["add", *files], ["-c", "user.email=", "commit", "--quiet", "-m", "test"]):
        subprocess.run([*git, *command], cwd=ROOT, check=True)
    venv.create(installed)
    [packages] = installed.glob("lib/*/site-packages")
    (packages / "all-but-the-library.pth").write_text(sysconfig.get_path("purelib"))

    copy = module("clm_repository").for_colab(
        ROOT / "notebooks/04_composing.ipynb", str(origin), "HEAD"
    )
    assert f"]({origin}/blob/HEAD/notebooks/01_trees.ipynb)" in copy.cells[1].source
    copy.cells.append(nbformat.v4.new_code_cell("import clm_lite\nprint(clm_lite.__file__)"))
    nbformat.write(copy, path := tmp_path / "copy.ipynb")
    run = [installed / "bin/python", "-m", "nbconvert", "--execute", "--inplace", path]
    subprocess.run(run, env=os.environ | {"PATH": f"{installed}/bin:{os.defpath}"}, check=True)
    assert nbformat.read(path, 4).cells[-1].outputs[0].text.startswith(str(packages))
