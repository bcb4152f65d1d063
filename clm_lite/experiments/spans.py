"""The tables of "A span parser". F1 is labelled and in percent, with 95% intervals."""

from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from time import process_time
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from clm_lite.batched.composers import Composer
from clm_lite.batched.inside import inside
from clm_lite.batched.spans import Batch
from clm_lite.evaluation.comparison import Found
from clm_lite.experiments.results import Report, frame
from clm_lite.experiments.treebank import main_table, mean_f1, short, with_interval
from clm_lite.experiments.wsj import load_gold_trees, recall_table
from clm_lite.models.model import Model
from clm_lite.models.spans import ANY_TREE, Encoder, Sizes, SpanNetwork
from clm_lite.parse_trees import ParseTree
from clm_lite.training.spans import PLAIN, Example, SpanSettings, fit_spans

# The two networks that are compared are small, and so are their sentences, to save time.
SMALL = replace(PLAIN, dim=64, hidden=128, dropout=0.2, epochs=8)
LONGEST = 20
RATES = [0.003, 0.01]  # the development trees choose one for each network
SEEDS = [0, 1, 2]


class Edges(SpanNetwork):
    """A span's vector is tanh(W [first word; last word] + b), and its scores are linear in that."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.edges = torch.nn.Linear(sizes.hidden, 2 * sizes.hidden)  # the two halves of W

    def span_vectors(self, words: Tensor) -> list[Tensor]:
        """From words (batch, n, hidden) to the spans of each width from 2, one to a row."""
        left, right = self.edges(words).chunk(2, -1)
        gaps = range(1, words.shape[1])
        return [(left[:, :-gap] + right[:, gap:]).tanh().flatten(0, 1) for gap in gaps]

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        words = self.leaves(vectors)
        count, n, _ = words.shape
        scores = words.new_zeros(count, n + 1, n + 1, self.sizes.phrase_labels)
        for width, spans in enumerate(self.span_vectors(words), start=2):
            starts = torch.arange(n + 1 - width)
            scores[:, starts, starts + width] = self.phrase_label(spans).unflatten(0, (count, -1))
        return self.word_label(words).log_softmax(-1), scores


class Composed(Edges):
    """The same weights, with the paper's vectors: tanh(W [c1; c2] + b), averaged over splits."""

    def span_vectors(self, words: Tensor) -> list[Tensor]:
        batch = Batch(torch.zeros(words.shape[:2], dtype=torch.long).tolist())
        return inside(ANY_TREE, batch, _Composer(self, words.flatten(0, 1))).vectors[1:]


class _Composer(Composer):
    """A split's energy is minus its log weight in ``span_chart``, so the two charts are one."""

    def __init__(self, network: Composed, words: Tensor) -> None:
        super().__init__()
        self.network = network
        self.words = words

    def leaves(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.words, torch.zeros(len(ids))

    def project(self, vectors: Tensor) -> Tensor:
        as_phrase = self.network.phrase_label(vectors).detach().logsumexp(1, keepdim=True)
        as_child = torch.stack([as_phrase, softplus(as_phrase)]) * (vectors is not self.words)
        return torch.cat([torch.stack(self.network.edges(vectors).chunk(2, 1)), as_child], 2)

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        joined = left + right
        return joined[:, :-1].tanh(), -joined[:, -1].detach()


def composition(
    parts: list[list[Example]], gold: list[list[ParseTree]], encoder: Encoder, small: SpanSettings
) -> dict[str, Any]:
    """Return the comparison. ``parts`` are the training, development and test sentences."""

    def parse(part: int, network: type[Edges], rate: float, seed: int) -> Found:
        """Learn from all the parts before this one, and parse it."""
        settings = replace(small, rate=rate)
        parser = fit_spans(sum(parts[:part], []), encoder, settings, seed, network)
        words, vectors = zip(*((each.words, each.vectors) for each in parts[part]), strict=True)
        return [forest.best_tree() for forest in parser.forests(words, vectors)]

    table: dict[str, Any] = {}
    f1s = []
    for name, network in {"edges": Edges, "composed": Composed}.items():
        by_rate = {rate: mean_f1(gold[1], [parse(1, network, rate, 0)]).value for rate in RATES}
        found = [parse(2, network, max(RATES, key=by_rate.__getitem__), seed) for seed in SEEDS]
        f1s.append(mean_f1(gold[2], found))
        table[name] = {**with_interval("F1", f1s[-1]), "development F1 by rate": by_rate}
        table[name]["F1 by seed"] = [mean_f1(gold[2], [trees]).value for trees in found]
    table["composed minus edges"] = with_interval("gain", f1s[1] - f1s[0])
    return table | {"sentences": list(map(len, parts)), "longest": LONGEST}


def run(quick: bool, data: Path | None = None) -> Report:
    """Train the default parser, and parse the test trees once. Times are processor seconds."""
    gold = load_gold_trees(data)
    parts = [gold.train, gold.development, gold.test]
    settings, small = SpanSettings(), SMALL
    if quick:
        parts = [[tree for tree in part if len(tree.words) < 8][:4] for part in parts]
        settings, small = replace(settings, epochs=1), replace(small, epochs=1)
    train, test = parts[0] + parts[1], short(parts[2])
    encoder = Encoder()

    start = process_time()
    examples = list(map(Example.of, train, encoder([tree.words for tree in train])))
    encoded = process_time()
    parser = fit_spans(examples, encoder, settings, seed=0)
    trained = process_time()
    found = Model(parser).parse([tree.words for tree in test])
    cost = {
        "seconds to encode": encoded - start,
        "seconds to train": trained - encoded,
        "sentences a second": len(test) / (process_time() - trained),
    }

    parts = [[tree for tree in part if len(tree.words) <= LONGEST] for part in parts]
    examples += map(Example.of, parts[2], encoder([tree.words for tree in parts[2]]))
    vectors = {example.words: example.vectors for example in examples}
    small_parts = [[Example.of(tree, vectors[tree.words]) for tree in part] for part in parts]
    compared = composition(small_parts, parts, encoder, small)

    table = frame(main_table(test, {"span parser": [found]}))
    results = {
        "table": table,
        "recall": recall_table(test, {"span parser": found}),
        "cost": cost | parser.sizes,
        "composition": compared,
        "trees": {"training trees": len(train), "test sentences": len(test)},
        "settings": {"encoder": encoder.name, "parser": asdict(settings), "small": asdict(small)},
        "corpus_sha256": sha256(repr(gold).encode()).hexdigest(),
    }
    files = {"spans.csv": table.to_csv(float_format="%.2f")}
    note = "Composed minus edges: {:+.1f} ({:.1f} to {:.1f})"
    tables = {"Labelled F1 on treebank files 80 to 99": table}
    return Report(results, files, tables, note.format(*compared["composed minus edges"].values()))
