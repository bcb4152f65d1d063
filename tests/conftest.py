import os
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hypothesis import settings

from clm_lite.cli import main
from clm_lite.toy import sample_text

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A long rule, a word among symbols, two chains from NP to "fish", and an accent.
PCFG = """\
# Who has the binoculars?
S -> NP VP [1.0]
VP -> V NP [0.5] | V NP 'with' NP [0.3] | V [0.2]
NP -> N [0.5] | Name [0.2] | NP 'with' NP [0.3]
N -> 'kids' [0.4] | 'birds' [0.3] | 'binoculars' [0.2] | 'fish' [0.1]
Name -> 'zoë' [0.6] | 'fish' [0.4]
V -> 'watch' [0.7] | 'fish' [0.3]
"""

TREES = """\
( (S
    (NP-SBJ-1 (DT the) (NNS kids) )
    (VP (VBP try)
      (S (NP-SBJ (-NONE- *-1) )
        (VP (TO to) (VP (VB watch) (NP (DT the) (JJ small) (NNS birds) )))))
    (. .) ))
(S (NP (DT the) (NNS birds)) (VP (VBP watch) (NP (NNS kids))) (. .))
(S (NP (NNS kids)) (VP (VBP feed) (NP (DT the) (NNS birds))) (. .))
"""


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def assert_refused(self, *phrases):
        assert self.status != 0
        assert self.out == ""
        [line] = self.err.splitlines()
        for phrase in ("error", *phrases):
            assert phrase in line


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def quick_energies(monkeypatch):
    """Nearly all of a tiny clm's training goes to the samples for Z: take fewer and shorter."""
    from clm_lite.training import nce

    quick = replace(nce.SMALL_NCE, energy_limit=12, probe_samples=500, z_samples=2000)
    monkeypatch.setattr(nce, "SMALL_NCE", quick)


@pytest.fixture
def write(tmp_path):
    """Make a file."""

    def make(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make


@pytest.fixture
def pcfg(write):
    return write("birds.pcfg", PCFG)


@pytest.fixture
def trees(write):
    return write("birds.mrg", TREES)


@pytest.fixture
def text(write):
    return write("birds.txt", "".join(" ".join(words) + "\n" for words in sample_text(60, 0, 7)))


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside reference values, which is not part of the project."""
    folder = os.environ.get("CLM_REFERENCE_DATA")
    if not folder:
        pytest.skip("CLM_REFERENCE_DATA does not name the folder of reference values")
    return Path(folder)
