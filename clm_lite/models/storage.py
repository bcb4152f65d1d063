"""Each kind of model as the fields and tensors of its file, and back."""

import warnings
from collections import Counter, defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Union

import torch

from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.baselines.modern import NETWORKS, TiedNetwork
from clm_lite.baselines.rnn import Rnn
from clm_lite.batched.composers import PaperComposer, RichComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.sparse import SparseGrammar
from clm_lite.corpus import Vocabulary
from clm_lite.formats.model_file import Fields, Tensors
from clm_lite.formats.normal_form import NormalForm
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.own_composer import ComposerKind, check_settings, class_of, make_composer
from clm_lite.models.written import WrittenGrammar

if TYPE_CHECKING:  # it imports numba, which is slow to start and which few models need
    from clm_lite.models.treebank import TreebankParser

Stored = Union[KneserNey, Rnn, TiedNetwork, CompositionalModel, WrittenGrammar, "TreebankParser"]

# The book's own classes, by their names in a file. A reader's class is saved as "own".
CLASSES: dict[str, dict[str, type]] = {
    "grammar": {
        "dense": DenseGrammar,
        "factored": FactoredGrammar,
        "sparse": SparseGrammar,
    },
    "composer": {"paper": PaperComposer, "rich": RichComposer},
}


def pack(model: Stored) -> tuple[Fields, Tensors]:
    """The fields and tensors of a model. A written grammar has none besides its normal form."""
    match model:
        case KneserNey():
            return _pack_ngram(model)
        case CompositionalModel():
            return _pack_compositional(model)
        case Rnn():
            return {"kind": model.kind, "words": model.vocabulary.words}, model.state_dict()
        case TiedNetwork():
            sizes = {"words": model.vocabulary.words, "dim": model.dim, "layers": model.layers}
            return {"kind": model.kind, **sizes}, model.state_dict()
        case WrittenGrammar():
            return {"kind": model.kind}, {}
        case _:
            from clm_lite.models.treebank_storage import pack_treebank

            fields, tensors = pack_treebank(model)
            if model.clm:  # its grammar follows from the counts
                more_fields, more_tensors = _pack_energies(model.clm)
                return fields | more_fields, tensors | more_tensors
            return fields, tensors


def unpack(
    fields: Fields,
    tensors: Tensors,
    form: NormalForm | None = None,
    composer: ComposerKind | None = None,
    grammar: type[TensorGrammar] | None = None,
) -> Stored:
    """The reverse of ``pack``. ``composer`` and ``grammar`` are a reader's own classes."""
    for part, given in [("composer", composer), ("grammar", grammar)]:
        if given is not None and fields.get(part) != "own":
            raise ValueError(f"it has no {part} of your own, so leave out {part}=")
    try:
        match fields["kind"]:
            case "ngram":
                return _unpack_ngram(fields, tensors)
            case "compositional":
                return _unpack_compositional(fields, tensors, composer, grammar)
            case "treebank":
                from clm_lite.models.treebank_storage import unpack_treebank

                parser = unpack_treebank(fields, tensors)
                if "composer" not in fields:
                    return parser
                clm = _with_energies(parser.language_model, fields, tensors, composer)
                return replace(parser, clm=clm)
            case "cfg" | "pcfg" if form:
                return WrittenGrammar(form, normalized=fields["kind"] == "pcfg")
            case _:
                return _unpack_network(fields, tensors)
    except (KeyError, IndexError, TypeError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"the file's parts do not make a model: {reason}") from error


def _pack_ngram(model: KneserNey) -> tuple[Fields, Tensors]:
    words = sorted({word for ngram in model.counts for word in ngram})
    numbers = {word: number for number, word in enumerate(words)}
    tables = defaultdict(list)  # for each length, rows of word numbers and a count
    for ngram, count in model.counts.items():
        tables[f"{len(ngram)}-grams"].append([numbers[word] for word in ngram] + [count])
    fields = {"kind": "ngram", "words": words, "discounts": model.discounts}
    return fields, {name: torch.tensor(rows, dtype=torch.int32) for name, rows in tables.items()}


def _unpack_ngram(fields: Fields, tensors: Tensors) -> KneserNey:
    counts: Counter[tuple[str, ...]] = Counter()
    for table in tensors.values():
        for *numbers, count in table.tolist():
            counts[tuple(fields["words"][number] for number in numbers)] = count
    return KneserNey(counts, fields["discounts"])


def _unpack_network(fields: Fields, tensors: Tensors) -> Rnn | TiedNetwork:
    model: Rnn | TiedNetwork
    vocabulary = Vocabulary(fields["words"])
    with torch.device("meta"):  # no random start is drawn only to be overwritten
        if fields["kind"] == "rnn":
            model = Rnn(vocabulary, hidden=tensors["vectors"].shape[1])
        else:
            model = NETWORKS[fields["kind"]](vocabulary, fields["dim"], fields["layers"])
    model.load_state_dict({name: table.float() for name, table in tensors.items()}, assign=True)
    return model.eval()


def _pack_compositional(model: CompositionalModel) -> tuple[Fields, Tensors]:
    fields, tensors = _pack_energies(model)
    fields |= {"kind": "compositional", "words": model.vocabulary.words}
    fields |= _name_class("grammar", type(model.grammar))
    tensors |= {f"grammar.{name}": table for name, table in model.grammar.tensors().items()}
    return fields, tensors


def _pack_energies(model: CompositionalModel) -> tuple[Fields, Tensors]:
    fields: Fields = {
        "composer": None,
        "log_z": model.log_z,
        "log_z_error": model.log_z_error,
        "energy_limit": model.energy_limit,
    }
    if model.composer is None:
        return fields, {}
    fields |= _name_class("composer", type(model.composer))
    if fields["composer"] == "own":
        fields["dim"] = model.composer.dim
        if model.composer.made_with:
            fields["composer_settings"] = dict(model.composer.made_with)
    return fields, model.composer.state_dict(prefix="composer.")


def _unpack_compositional(
    fields: Fields,
    tensors: Tensors,
    own_composer: ComposerKind | None,
    own_grammar: type[TensorGrammar] | None,
) -> CompositionalModel:
    grammar = _find_class("grammar", fields, own_grammar)(**_part("grammar", tensors))
    model = CompositionalModel(Vocabulary(fields["words"]), grammar)
    return _with_energies(model, fields, tensors, own_composer)


def _with_energies(
    model: CompositionalModel, fields: Fields, tensors: Tensors, own_composer: ComposerKind | None
) -> CompositionalModel:
    composer = None
    if fields["composer"]:
        composer_class = _find_class("composer", fields, own_composer)
        if fields["composer"] == "own":
            composer = make_composer(composer_class, len(model.vocabulary), fields["dim"])
            check_settings(composer, fields.get("composer_settings", {}))
            composer.load_state_dict(_part("composer", tensors))
        else:
            composer = composer_class(**_part("composer", tensors))
    normalizer = fields["log_z"], fields["energy_limit"], fields.get("log_z_error")
    return CompositionalModel(model.vocabulary, model.grammar, composer, *normalizer)


def _part(part: str, tensors: Tensors) -> Tensors:
    """The tensors of the grammar or of the composer, by their own names."""
    prefix = f"{part}."
    return {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}


def _name_class(part: str, used: type) -> Fields:
    """The fields that say which class the grammar or the composer has."""
    for name, known in CLASSES[part].items():
        if used is known:
            return {part: name}
    return {part: "own", f"{part}_class": used.__name__}


def _find_class(part: str, fields: Fields, given: Any) -> Any:
    """The reverse of ``_name_class``. A file holds no code, so a reader's class must be given."""
    if fields[part] != "own":
        return CLASSES[part][fields[part]]
    name = fields[f"{part}_class"]
    if given is None:
        raise ValueError(f"a file holds no code, so open it with load(path, {part}={name})")
    given_name = getattr(class_of(given), "__name__", name)
    if given_name != name:
        warnings.warn(f"it was trained with {name}, and not with {given_name}", stacklevel=6)
    return given
