"""A treebank's grammar as the fields and tensors of its file, and back."""

from dataclasses import asdict

import numpy as np
import torch

from clm_lite.formats.model_file import Fields, Tensors
from clm_lite.models.treebank import TreebankParser
from clm_lite.treebank.grammar import Counts, Inventory
from clm_lite.treebank.history import History
from clm_lite.treebank.lexicon import Entries
from clm_lite.treebank.rules import Rules


def pack_treebank(parser: TreebankParser) -> tuple[Fields, Tensors]:
    """Return the fields and tensors of its file, which holds counts and not probabilities."""
    inventory = parser.inventory
    fields = {
        "kind": "treebank",
        "history": asdict(parser.history),
        "symbols": inventory.rules.symbols,
        "chains": inventory.rules.chains,
        "seen": inventory.entries.seen,
        "word_classes": len(inventory.entries.classes) > 1,
        "min_count": inventory.entries.min_count,
        "dictionary": parser.dictionary,
        "runs": len(parser.runs),
    }
    tables = {"binary": inventory.rules.binary, "unary": inventory.rules.unary}
    tables["pairs"] = inventory.pairs
    for number, counts in enumerate([parser.observed, *parser.runs]):
        tables |= {f"counts.{number}.{name}": getattr(counts, name) for name in Counts._fields}
    return fields, {name: torch.tensor(table) for name, table in tables.items()}


def unpack_treebank(fields: Fields, tensors: Tensors) -> TreebankParser:
    """The reverse of ``pack_treebank``."""
    tables = {name: np.asarray(tensor) for name, tensor in tensors.items()}
    symbols = [(kind, label) for kind, label in fields["symbols"]]
    rules = Rules(symbols, tables["binary"], tables["unary"], fields["chains"])
    entries = Entries.of(fields["seen"], fields["word_classes"], fields.get("min_count", 1))
    observed, *runs = (
        Counts(*(tables[f"counts.{number}.{name}"] for name in Counts._fields))
        for number in range(1 + fields["runs"])
    )
    inventory = Inventory(rules, entries, tables["pairs"])
    history = History(**fields["history"])
    return TreebankParser(history, inventory, observed, runs, fields.get("dictionary", False))
