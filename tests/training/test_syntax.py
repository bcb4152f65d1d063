"""The syntax recipe, the way that its models read, and the one that is shipped."""

from dataclasses import replace
from math import exp, log

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import clm_lite
from clm_lite import brute_force
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.hints import Hints
from clm_lite.batched.induce import expected_counts
from clm_lite.batched.inside import inside
from clm_lite.batched.spans import Batch
from clm_lite.corpus import Vocabulary
from clm_lite.formats.spelling import PlainSpelling, pauses, plain_vocabulary
from clm_lite.induce import random_grammar
from clm_lite.toy import GRAMMAR, sample_text
from clm_lite.training.syntax import NeuralPcfg, SyntaxSettings, best_start, induce_syntax, prepare
from clm_lite.trees import rule_set

BARE = "the company said it expects to sell 5 million shares"
LINE = "`` THE firm’s fees, $ 1,200.50 -LRB- didn't ) 's % soaring. zz !"


@pytest.fixture(scope="module")
def shipped():
    return clm_lite.load("book:syntax")


def test_hints_weigh_each_tree_as_they_say():
    grammar, vocabulary = random_grammar(["A"], ["T"], "ab"), Vocabulary("ab")
    text = {"abbaba": {2, 3}, "a": set(), "bbaab": {4}}
    ids = [vocabulary.encode(words) for words in text]
    hints = Hints(dict(zip(ids, text.values(), strict=True)), loose_end=2, heavy_left=0.5, light=2)
    batch, dense = Batch(ids), DenseGrammar.from_grammar(grammar, vocabulary)
    scores = inside(dense, batch, hints=hints(batch, ids)).log_scores
    for score, (words, gaps) in zip(scores, text.items(), strict=True):
        total, ends = 0, {0, len(words), *gaps}
        for tree, weight in brute_force.parses(grammar, tuple(words)).items():
            for i, k, j in (node for node in rule_set(tree) if len(node) == 3):
                loose = len({i, j} - ends) if any(i < gap < j for gap in gaps) else 0
                weight *= exp(-2 * loose - 0.5 * (k - i > 2))
            total += weight
        assert score.item() == pytest.approx(log(total))


def test_the_same_words_with_other_commas_keep_their_own_hints():
    vocabulary = Vocabulary(["a", "b", "<rare>"])
    grammar = DenseGrammar.from_grammar(random_grammar(["A"], ["T"], "ab"), vocabulary)

    def counts(*lines):
        sentences, hints = prepare([line.split() for line in lines], vocabulary, SyntaxSettings())
        return expected_counts(grammar, sentences, hints)[0].rules

    early, late = "a , b a b", "a b , a b"
    assert not torch.allclose(counts(early), counts(late))
    assert torch.allclose(counts(early, late, early), 2 * counts(early) + counts(late))


def test_the_network_makes_a_pcfg():
    grammar = NeuralPcfg(words=5, phrases=2, tags=3, dim=4)()
    for total in [grammar.start.sum(), grammar.lexicon.sum(0), grammar.rule_totals(torch.ones(5))]:
        assert torch.allclose(total, torch.ones_like(total))


def test_plain_words_and_pauses():
    text = [
        line.split()
        for line in ["The firm 's fees did rise 5 %", "the firm 's fees did 7 % sinking"]
    ]
    spelling = PlainSpelling(plain_vocabulary(text, size=100, min_count=2).words)
    sentence = tuple(LINE.split())
    assert " ".join(spelling.match(sentence)) == "the firm fees <number> did 's % <rare-ing> <rare>"
    assert spelling.unknown(sentence) == ["soaring.", "zz"]
    assert pauses(sentence) == {0, 3, 4, 5, 9}


def test_a_small_text_gets_a_warning_and_brackets_are_never_seen():
    text = sample_text(20, max_words=6)
    trees = clm_lite.load(GRAMMAR).parse(text)
    with pytest.warns(UserWarning, match=f"has {sum(map(len, text))} words, which is too small"):
        a, b = (clm_lite.train("pcfg", data, syntax=True, epochs=1) for data in (text, trees))
    assert list(a.score(text, unknown="class")) == list(b.score(text, unknown="class"))
    with pytest.raises(ValueError, match="--paper does not apply to --syntax"):
        clm_lite.train("pcfg", text, syntax=True, paper=True)
    with pytest.raises(ValueError, match="nothing but punctuation"):
        clm_lite.train("pcfg", ["! ?"], syntax=True)


def test_the_start_with_the_likelier_held_out_text_is_kept():
    text, tried = sample_text(20, max_words=6), {}

    def induce(train, valid, own):  # only one of the two starts gets to learn
        tried[own.seed] = induce_syntax(train, valid, replace(own, epochs=10 * (own.seed % 3 == 1)))
        return tried[own.seed]

    for seed in (0, 1):
        kept = best_start(text, None, SyntaxSettings(2, 4, 8, seed=seed), induce)
        assert [own % 3 for own, model in tried.items() if model is kept] == [1]


def test_case_numbers_and_punctuation_do_not_change_the_tree(shipped):
    others = [
        "The company said , `` it expects to sell $ 4.25 million shares . ''",
        "THE COMPANY SAID, “IT EXPECTS TO SELL $12 MILLION SHARES.”",
    ]
    assert len(set(shipped.score([BARE, *others], unknown="class"))) == 1
    for decoder in ("best", "mbr"):
        bare, *trees = shipped.parse([BARE, *others], decoder)
        for tree, sentence in zip(trees, others, strict=True):
            assert tree.words == tuple(sentence.split())
            assert [p.label for p, _ in tree.phrases()] == [p.label for p, _ in bare.phrases()]
    with pytest.warns(UserWarning, match="nothing but punctuation"):
        assert shipped.parse(["* * *"]) == [None]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([",", "$", "(", "the", "5", "Prices", "rose."]), max_size=5),
    st.integers(0, 5),
)
def test_every_answer_is_in_the_users_own_positions(shipped, tokens, place):
    words = (*tokens[:place], "fell", *tokens[place:])
    trees, weights = zip(*shipped.best_trees(words, 3), strict=True)
    posteriors = shipped.span_posteriors(words)
    assert shipped.tree_scores(trees) == pytest.approx(weights)
    for tree in [*trees, *shipped.parse([words], "mbr"), *shipped.sample_trees(words)]:
        spans = [span for _, span in tree.phrases()]
        assert tree.words == words and all(posteriors[span] > 0 for span in spans)
        [(held, _)] = shipped.best_trees(words, 1, brackets=spans)
        assert {span for _, span in held.phrases()} == set(spans)


def test_the_command_line_knows_the_name(cli, write):
    assert cli("parse", "book:syntax", write("t", "Prices rose.")).out.endswith(" rose.))\n")
    cli("parse", "book:sintax", write("t", "x")).assert_refused("It has book:", "book:syntax")
