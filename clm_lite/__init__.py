"""The Compositional Language Model (Arora and Rangarajan, 2016), written to be read.

The names below are the interface for your own data and ideas. Each is imported when it is first
used, so that ``import clm_lite`` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clm_lite.batched.composers import Composer as Composer
    from clm_lite.batched.grammar import TensorGrammar as TensorGrammar
    from clm_lite.corpus import UNKNOWN as UNKNOWN
    from clm_lite.evaluation.comparing import compare as compare
    from clm_lite.evaluation.evaluating import Evaluation as Evaluation
    from clm_lite.evaluation.evaluating import evaluate as evaluate
    from clm_lite.formats.limits import Limits as Limits
    from clm_lite.formats.parse_tree import ParseTree as ParseTree
    from clm_lite.formats.reading import read as read
    from clm_lite.formats.text import Text as Text
    from clm_lite.models.model import Model as Model
    from clm_lite.models.model import load as load
    from clm_lite.training.train import train as train

_MODULES = {
    "Composer": "batched.composers",
    "Evaluation": "evaluation.evaluating",
    "Limits": "formats.limits",
    "Model": "models.model",
    "ParseTree": "formats.parse_tree",
    "TensorGrammar": "batched.grammar",
    "Text": "formats.text",
    "UNKNOWN": "corpus",
    "compare": "evaluation.comparing",
    "evaluate": "evaluation.evaluating",
    "load": "models.model",
    "read": "formats.reading",
    "train": "training.train",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'clm_lite' has no attribute {name!r}")
    return getattr(import_module(f"clm_lite.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
