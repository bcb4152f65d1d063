"""``train``: choose a recipe for a user's text or trees, and hand it the options."""

import itertools
from dataclasses import fields, replace
from functools import partial
from operator import index
from pathlib import Path
from typing import Any, Literal

from clm_lite._support.interruption import interruptible, is_interrupted
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.formats.grammar_file import grammar_suffix
from clm_lite.formats.limits import DEFAULT_LIMITS, Limits
from clm_lite.formats.model_file import check_writable
from clm_lite.formats.reading import path_or_sentences
from clm_lite.formats.text import Sentences, Text
from clm_lite.grammar import Grammar
from clm_lite.models.grammar_text import check_before_training
from clm_lite.models.model import Model, load
from clm_lite.models.own_composer import ComposerKind, make_composer
from clm_lite.training.energies import NceEnergiesRecipe, PaperEnergiesRecipe
from clm_lite.training.factored import FactoredRecipe
from clm_lite.training.own_grammar import OwnGrammarRecipe
from clm_lite.training.paper import PaperGrammarRecipe
from clm_lite.training.recipe import Recipe
from clm_lite.training.rules import GivenGrammarRecipe, NewWeightsRecipe
from clm_lite.training.syntax import SyntaxRecipe
from clm_lite.training.treebank import PlainCountsRecipe, TreebankRecipe
from clm_lite.training.word_by_word import LstmRecipe, NgramRecipe, RnnRecipe, TransformerRecipe

Kind = Literal["ngram", "rnn", "lstm", "transformer", "pcfg", "clm"]
Options = dict[str, Any]  # those of train's options that were given, by name

WORD_BY_WORD: dict[str, type[Recipe]] = {
    "ngram": NgramRecipe,
    "rnn": RnnRecipe,
    "lstm": LstmRecipe,
    "transformer": TransformerRecipe,
}
KINDS = [*WORD_BY_WORD, "pcfg", "clm"]
TREEBANK_OPTIONS = ["horizontal", "vertical", "latent", "plain_counts"]


def train(
    kind: Kind,
    data: str | Path | Sentences,
    *,
    order: int | None = None,
    dim: int | None = None,
    epochs: int | None = None,
    valid: str | Path | Sentences | None = None,
    grammar: str | Path | Model | Grammar | type[TensorGrammar] | None = None,
    min_count: int | None = None,
    horizontal: int | None = None,
    vertical: int | None = None,
    latent: int | None = None,
    plain_counts: bool = False,
    paper: bool = False,
    syntax: bool = False,
    words_only: bool = False,
    composer: ComposerKind | None = None,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    out: str | Path | None = None,
) -> Model:
    """Train a model on a file, a folder, or a list of sentences or trees.

    The options are those of ``clm-lite train``. One that would have no effect is an error.
    Without ``epochs``, it trains until the held-out score stops improving, and warns if a limit on
    the passes comes first.
    ``grammar`` may also be a chapter's ``Grammar``, or your own subclass of ``TensorGrammar``,
    which is then induced from the words by EM. ``composer`` is your own subclass of ``Composer``,
    a ``functools.partial`` that gives it settings, or the book's ``"paper"`` or ``"rich"``; any of
    them trains by either objective.
    With ``out`` it also saves the model, and checks that it can before it starts. Ctrl-C then
    saves the best pass so far under another name, which the ``KeyboardInterrupt`` gives.
    """
    if kind not in KINDS:
        raise ValueError(f"the kind of model is one of {', '.join(KINDS)}, not {kind!r}")
    if isinstance(data, Grammar):
        raise TypeError("the second argument is the text: give a Grammar as grammar=, or load it")
    if not 0 <= index(seed) < 2**32:
        raise ValueError(f"the seed must lie between 0 and {2**32 - 1}, not {seed}")

    options = _counts(least=1, order=order, dim=dim, epochs=epochs, min_count=min_count)
    options |= _counts(least=1, vertical=vertical, latent=latent)
    options |= _counts(least=0, horizontal=horizontal)
    options.update(seed=index(seed), limits=limits)
    if plain_counts:
        options["plain_counts"] = True
    if paper:
        options["paper"] = True
    if syntax:
        options["syntax"] = True
    if composer is not None:
        options["composer"] = partial(make_composer, composer)
    for_prose = False
    if isinstance(grammar, type) and issubclass(grammar, TensorGrammar):
        options["grammar"] = grammar
    elif grammar is not None:
        given = _given_grammar(grammar, limits)
        options["grammar"] = given.core
        for_prose = given.reads_prose
    text = path_or_sentences(data, limits, for_prose)
    if valid is not None:
        options["valid"] = path_or_sentences(valid, limits, text.is_prose)
    if words_only:
        text = replace(text, trees=None)

    recipe = _recipe(kind, options, has_trees=bool(text.trees))
    if out is None:
        return _follow(recipe, text)
    return _follow_and_save(recipe, text, Path(out).expanduser())


def _follow(recipe: Recipe, text: Text) -> Model:
    """Return the model that the recipe makes of the text."""
    return Model(recipe.train(text), recipe.limits, text.is_prose)


def _follow_and_save(recipe: Recipe, text: Text, path: Path) -> Model:
    """The same, saved. An unfinished model never takes the name of a finished one."""
    if grammar_suffix(path):
        check_before_training(partial(recipe.check_writable_as_rules, text), path)
    else:
        check_writable(path)
    with interruptible():
        model = _follow(recipe, text)
        if not is_interrupted():
            model.save(path)
            return model
        names = (
            path.with_name(f"interrupted-{number}-{path.name}") for number in itertools.count(1)
        )
        kept = next(name for name in names if not name.exists())
        model.save(kept)
    raise KeyboardInterrupt(f"the best {model.kind} so far is in {kept}")


def _counts(least: int, **counts: int | None) -> Options:
    """Return the counts that were given, as Python's own integers. None may be too small."""
    given = {name: index(count) for name, count in counts.items() if count is not None}
    for name, count in given.items():
        if count < least:
            raise ValueError(f"{name} must be at least {least}, not {count}")
    return given


def _given_grammar(grammar: Any, limits: Limits) -> Model:
    """Return the model that ``grammar=`` is or names, if it has a grammar."""
    if isinstance(grammar, type | TensorGrammar):
        raise TypeError(
            "a kind of grammar must be a subclass of clm_lite.TensorGrammar "
            f"(the class itself, not an instance), and not {grammar!r:.60}"
        )
    model = grammar if isinstance(grammar, Model) else load(grammar, limits=limits)
    if not model.has_trees:
        raise ValueError(f"--grammar needs a grammar, a pcfg or a clm, not an {model.kind} model")
    if not hasattr(model.core, "as_tensors"):
        raise ValueError(
            "energies are trained on the Stanford grammar only by: clm-lite reproduce paper "
            "--grammar stanford"
        )
    return model


def _recipe(kind: Kind, options: Options, has_trees: bool) -> Recipe:
    """Return the recipe that the arguments ask for, with the options as its settings."""
    recipe = WORD_BY_WORD.get(kind) or _grammar_recipe(kind, options, has_trees)
    if kind != "clm":
        _check_options(options, [recipe])
        return recipe(**_settings(recipe, options))

    energies = PaperEnergiesRecipe if "paper" in options else NceEnergiesRecipe
    _check_options(options, [recipe, energies])
    grammar_settings = _settings(recipe, options)
    grammar_settings.pop("epochs", None)  # a clm's epochs are those of its energies
    return energies(grammar_recipe=recipe(**grammar_settings), **_settings(energies, options))


def _grammar_recipe(kind: Kind, options: Options, has_trees: bool) -> type[Recipe]:
    """Return the class of the recipe for a pcfg, or for the grammar under a clm."""
    if "syntax" in options:
        return SyntaxRecipe
    if isinstance(options.get("grammar"), type):
        return OwnGrammarRecipe
    if "grammar" in options:
        return GivenGrammarRecipe if kind == "clm" else NewWeightsRecipe
    if has_trees:
        return PlainCountsRecipe if "plain_counts" in options else TreebankRecipe
    if "paper" in options:
        return PaperGrammarRecipe
    return FactoredRecipe


def _settings(recipe: type[Recipe], options: Options) -> Options:
    """Return the options for which the recipe has a setting."""
    return {field.name: options[field.name] for field in fields(recipe) if field.name in options}


def _check_options(options: Options, recipes: list[type[Recipe]]) -> None:
    """Refuse an option that neither chose one of the recipes nor is one of their settings."""
    for name in options:
        if not any(
            name == recipe.switch or name in _settings(recipe, options) for recipe in recipes
        ):
            titles = ", or to ".join(recipe.title for recipe in recipes)
            message = f"--{name.replace('_', '-')} does not apply to {titles}"
            if name in TREEBANK_OPTIONS and PlainCountsRecipe not in recipes:
                message += ": it needs trees, from which the grammar's rules are counted"
            raise ValueError(message)
