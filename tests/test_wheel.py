"""The built package works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_the_wheel_holds_the_whole_library_and_its_command_runs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "clm_lite", source / "clm_lite", ignore=lambda *_: ["__pycache__"])
    files = {p.relative_to(source).as_posix() for p in source.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    names = ZipFile(wheel).namelist()
    assert files <= set(names)
    [metadata] = [ZipFile(wheel).read(name).decode() for name in names if name.endswith("METADATA")]
    assert "License-Expression: MIT AND LicenseRef-syntax-model-non-commercial" in metadata
    assert "License-File: clm_lite/models/book/NOTICE" in metadata

    # Only the package is installed afresh. Its dependencies come from this environment.
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        options = {"cwd": tmp_path, "env": environment, "text": True, "input": "a a a a"}
        return subprocess.check_output([sys.executable, *command], **options)

    assert run("-c", "import clm_lite; print(clm_lite.__file__)").startswith(str(site))
    (tmp_path / "g.cfg").write_text("S -> S S | 'a'")
    assert run(site / "bin" / "clm-lite", "score", "g.cfg", "-") == "1.609438\ta a a a\n"  # log 5
