"""A grammar whose rules are counted in a user's trees."""

from dataclasses import replace

from clm_lite._support.scoring import LanguageModel
from clm_lite.formats.limits import Limits
from clm_lite.formats.text import Text, check_lengths
from clm_lite.models.written import WrittenGrammar
from clm_lite.treebank.history import History

# Both were chosen on development trees. Latent symbols do best if left to choose what to remember.
HISTORY = History(horizontal=1, vertical=2)
LATENT_HISTORY = History(horizontal=0, vertical=1)
RUNS = 4  # of EM for latent symbols, each from a seed of its own
LONGEST = 300  # words in a tree for EM, which needs no chart. Floats set this limit


def treebank_grammar(
    text: Text,
    seed: int,
    limits: Limits,
    min_count: int = 1,
    paper: bool = False,  # whether the lexicon becomes a dictionary
    horizontal: int | None = None,
    vertical: int | None = None,
    latent: int = 1,
) -> LanguageModel:
    """History or latent symbols, a smoothed lexicon, and classes for unknown words."""
    from clm_lite.models.treebank import TreebankParser  # numba is slow to start

    usual = HISTORY
    if latent > 1:
        usual = LATENT_HISTORY
        check_lengths(text, replace(limits, words=max(limits.words, LONGEST)))
    horizontal = usual.horizontal if horizontal is None else horizontal
    parser = TreebankParser.learn(
        text.trees or [],
        History(horizontal, vertical or usual.vertical),
        latent=latent,
        seeds=range(RUNS * seed, RUNS * (seed + 1)),
        limits=limits,
        min_count=min_count,
    )
    return parser.with_dictionary() if paper else parser


def plain_grammar(
    text: Text, limits: Limits, min_count: int = 1, paper: bool = False
) -> LanguageModel:
    """Relative frequencies of the treebank's own labels, which a grammar file can hold."""
    from clm_lite.treebank.grammar import Treebank  # numba is slow to start
    from clm_lite.treebank.plain import plain_counts

    history = History(pool_bare_words=False)
    trees = list(map(history.to_binary, text.trees or []))
    treebank = Treebank.of(trees, word_classes=False, min_count=min_count)
    form = plain_counts(treebank.inventory, treebank.observed_counts(), limits)
    model = WrittenGrammar(form, normalized=True).as_tensors(limits)
    return model.with_dictionary() if paper else model
