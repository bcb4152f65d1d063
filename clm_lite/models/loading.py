"""Opening a saved model or a grammar."""

import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from clm_lite.formats.grammar_file import TOLERANCE, grammar_suffix, read_rules
from clm_lite.formats.limits import DEFAULT_LIMITS, Limits
from clm_lite.formats.lines import read_lines
from clm_lite.formats.model_file import is_saved_model, read_record
from clm_lite.formats.normal_form import NormalForm
from clm_lite.formats.stanford_file import NAME, read_stanford, stanford_path
from clm_lite.grammar import Grammar
from clm_lite.models.model import Model
from clm_lite.models.written import WrittenGrammar

if TYPE_CHECKING:
    from clm_lite.batched.grammar import TensorGrammar
    from clm_lite.models.compositional import CompositionalModel
    from clm_lite.models.own_composer import ComposerKind


def load(
    path: str | Path | Grammar,
    *,
    limits: Limits = DEFAULT_LIMITS,
    composer: "ComposerKind | None" = None,
    grammar: "type[TensorGrammar] | None" = None,
) -> Model:
    """Read a saved model, an NLTK ``.pcfg`` or ``.cfg`` file, or a chapter's ``Grammar``.

    A name such as ``"book:syntax"`` or ``"book:clm"`` gives a model that comes with the package.
    ``"stanford"`` downloads the Stanford parser's English grammar; a ``.ser.gz`` is a copy of it.
    A file holds no code, so a model with a composer or a kind of grammar of your own needs that
    class as ``composer`` or ``grammar``.
    """
    classes = {"composer": composer, "grammar": grammar}
    given = [name for name in classes if classes[name] is not None]
    if not isinstance(path, Grammar):
        path = Path(path).expanduser()
        if str(path).startswith("book:") and not os.path.exists(path):
            if given:
                raise ValueError(f"the book's models have no {given[0]} of your own")
            return _shipped(str(path).removeprefix("book:"), limits)
        if path.name.lower().endswith(".ser.gz") or (path == Path(NAME) and not path.is_file()):
            if given:
                raise ValueError(f"the Stanford grammar has no {given[0]} of your own")
            return _stanford(path, limits)
        if path.is_dir():
            raise ValueError(f"{path} is a folder, not a model or a grammar")
        if is_saved_model(path):
            return _saved(path, limits, **classes)
    if given:
        raise ValueError(f"{given[0]}= is for a saved model, and this is not one")
    written = _from_tables(path, limits) if isinstance(path, Grammar) else _written(path, limits)
    return Model(written, limits, written.form)


def model_of(
    core: Any, limits: Limits, form: NormalForm | None = None, plain_words: bool = False
) -> Model:
    """Return the model that a user holds, around a core that was trained or read from a file."""
    if hasattr(core, "history"):  # a ``TreebankParser``: to import that class would start numba
        from clm_lite.models.treebank_model import TreebankModel

        return TreebankModel(core, limits)
    return Model(core, limits, form, plain_words)


def _stanford(source: Path, limits: Limits) -> Model:
    from clm_lite.models.stanford import EnglishModel

    return EnglishModel(read_stanford(stanford_path(source)), limits)


def _shipped(name: str, limits: Limits) -> Model:
    models = {path.stem: path for path in Path(__file__).with_name("book").glob("*.model")}
    if name == "pcfg":  # it is most of book:clm, and so needs no file of its own
        from clm_lite.training.factored import normalized

        clm = cast("CompositionalModel", _shipped("clm", limits).core)
        return Model(normalized(clm.vocabulary, clm.grammar), limits)
    if name not in models:
        known = ", ".join(f"book:{stem}" for stem in sorted([*models, "pcfg"]))
        raise ValueError(f"the book has no model book:{name}. It has {known}")
    return _saved(models[name], limits)


def _saved(path: Path, limits: Limits, **classes: Any) -> Model:
    from clm_lite.models.storage import unpack  # imports torch, which a grammar file does not need

    fields, tensors = read_record(path)
    try:
        form = None
        if "rules" in fields:  # the limit was met when the model was made: what was saved must load
            form = NormalForm(fields["start"], fields["rules"], max_rules=sys.maxsize)
        core = unpack(fields, tensors, form, **classes)
        model = model_of(core, limits, form, plain_words="plain_words" in fields)
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} cannot be loaded: {error}") from error
    model.reads_prose = "prose" in fields
    return model


def _written(path: Path, limits: Limits) -> WrittenGrammar:
    suffix = grammar_suffix(path)
    if suffix is None:
        fault = "is not a clm-lite model, or it is cut short" if path.stat().st_size else "is empty"
        raise ValueError(f"{path} {fault}. A grammar file's name must end in .pcfg or .cfg")
    start, rules = read_rules(read_lines(path), str(path), suffix == ".pcfg", limits.rules)
    try:
        return WrittenGrammar(NormalForm.convert(start, rules, limits.rules), suffix == ".pcfg")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _from_tables(grammar: Grammar, limits: Limits) -> WrittenGrammar:
    """It is in normal form already. It is a PCFG if ``start`` and each symbol's rules sum to 1."""
    weights = [*grammar.start.items(), *grammar.binary.items(), *grammar.lexical.items()]
    for rule, weight in weights:
        if not 0 <= weight < float("inf"):
            raise ValueError(f"weights must be finite and not negative, but {rule} weighs {weight}")
    rules = [(str(A), [str(B), str(C)], float(w)) for (A, B, C), w in grammar.binary.items() if w]
    lexicon = [(str(A), word, float(w)) for (A, word), w in grammar.lexical.items() if w]
    start = {str(A): float(w) for A, w in grammar.start.items() if w}
    totals: dict[str, float] = defaultdict(float)
    for A, _, weight in [*rules, *lexicon]:
        totals[A] += weight
    is_pcfg = all(abs(total - 1) <= TOLERANCE for total in [sum(start.values()), *totals.values()])
    return WrittenGrammar(NormalForm(start, [*rules, *lexicon], limits.rules), is_pcfg)
