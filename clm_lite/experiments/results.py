"""What an experiment finds, and the full runs that are kept with the package."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Report:
    """What one run of an experiment found."""

    results: dict[str, Any]  # for results.json
    files: Mapping[str, str | bytes]  # the content of the others, by name
    tables: dict[str, pd.DataFrame]  # to print, by heading
    note: str = ""  # to print after them


def frame(rows: Mapping[str, Mapping[Any, Any]]) -> pd.DataFrame:
    """A table of numbers with one row for each model."""
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model")).astype(float)


def recorded(protocol: str, name: str = "results") -> dict[str, Any]:
    """The ``results.json`` of one full run, kept with the package because it takes so long."""
    return json.loads((Path(__file__).with_name(f"{protocol}_run") / f"{name}.json").read_bytes())
