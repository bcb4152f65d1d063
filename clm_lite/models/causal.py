"""A pretrained causal language model, ``hf:NAME``, whose tokens add up to words.

A sentence is a line: it ends at a line break, or at the end of the text. A word is over only when
the next token starts another, so that token's boundary is moved to the word before it (Pimentel
and Meister, 2024). Only the tokenizer's own way to cut a line into tokens is counted.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import exp, inf
from os.path import commonprefix
from random import Random
from typing import Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clm_lite._support.progress import progress
from clm_lite._support.scoring import Scores
from clm_lite.batched.grammar import RowSampler
from clm_lite.corpus import Sentence, Words
from clm_lite.formats.conventions import as_written
from clm_lite.formats.lines import clean
from clm_lite.formats.model_file import Fields, Tensors
from clm_lite.formats.spelling import OpenSpelling
from clm_lite.formats.text import Text
from clm_lite.models.pretrained import open_pretrained

Tokens = tuple[int, ...]
LogP = Mapping[Tokens, float]  # of the last token of each path, given those before it
Result = TypeVar("Result")

# A path may end in a group of tokens: those that can start a line, end it, or end a word.
FIRST, END, SPACE, SPACE_OR_MARK = range(-4, 0)
MARKS = tuple(".,;:!?%)]}\"'”’…")
TOKENS_AT_ONCE = 256
DRAWS_AT_ONCE = 100  # a step for the last long line costs nearly as much as one for ten
TOKENS_PER_WORD = 3  # that a drawn line may take, since some never come to a space


class CausalModel:
    """Its file holds only the name of the network."""

    kind = "hf"
    normalized = True

    def __init__(self, name: str) -> None:
        opened = open_pretrained(name, causal=True, split_special_tokens=True)
        self.name, self.tokenizer, self.network, self.max_tokens = opened
        #: What the network reads before each sentence.
        self.start: Tokens = (_start_of_text(self.tokenizer),)
        if -1 in self.start or self._text(self._tokens(["a", "b"])[1:]).strip() != "a b":
            raise ValueError(f"{name} marks no start of a text, or no spaces. Use another model")

        # Each token is decoded after a word, since a decoder may drop a text's first space.
        word = self._tokens(["a"])[1:]
        size = self.network.get_output_embeddings().out_features
        texts = self.tokenizer.backend_tokenizer.decode_batch([(*word, n) for n in range(size)])
        texts = [text.partition("a")[2] for text in texts]
        self.words = {text[1:] for text in texts if text[:1] == " " and text[1:].isalpha()}
        self.spelling = OpenSpelling(self.words)
        ends = torch.tensor([text.lstrip(" ")[:1] in ("\n", "\r") for text in texts])
        ends[[n for n in (*self.start, self.tokenizer.eos_token_id) if n is not None]] = True
        spaces = ends | torch.tensor([text[:1].isspace() for text in texts])
        marks = torch.tensor([text.startswith(MARKS) for text in texts])
        firsts = spaces & ~ends if spaces[word[0]] else ~spaces
        self.groups = torch.stack([firsts, ends, spaces, spaces | marks])
        # Some tokenizers have one token for a full stop and the line break after it.
        self._with_break = defaultdict(list)
        for token, text in enumerate(texts):
            if "\n" in text and not ends[token]:
                self._with_break[text.splitlines()[0]].append(token)
        self._texts = texts

    def check(self, text: Text) -> None:
        """Refuse a sentence that the network cannot read whole."""
        for words, place in zip(text, text.places, strict=True):
            tokens = self._tokens(words)
            if len(tokens) > self.max_tokens:
                raise ValueError(
                    f"{place} takes {len(tokens)} tokens, and {self.name} reads {self.max_tokens}. "
                    "Cut lines into sentences with --format prose, or leave it out with --up-to"
                )
            if self.tokenizer.unk_token_id in tokens[len(self.start) :]:
                raise ValueError(f"{place} has a letter that {self.name} lacks: leave it out")

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        return np.array([log_p.sum() for log_p in self.each_word(sentences)])

    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        """For each sentence, the log probability of each word in turn, and then of the end."""
        return self._answer(lambda log_p: [self._word_scores(log_p, words) for words in sentences])

    def _word_scores(self, log_p: LogP, words: Sentence) -> Scores:
        text, places = as_written(words)
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        tokens = (*self.start, *encoded.input_ids)
        starts = [start for start, _ in encoded.offset_mapping]
        # Where marks count as words, they end the word before them, as a space does.
        boundary = SPACE_OR_MARK if len(words) > len(text.split()) else SPACE
        so_far = np.cumsum([log_p[tokens[: n + 1]] for n in range(len(self.start), len(tokens))])
        prefixes = [log_p[*self.start, FIRST]]  # the log probability of each prefix of the words
        for _, end in places:
            count = bisect_left(starts, end)  # a token that spans two words belongs to the first
            cut = len(self.start) + count
            prefixes.append(so_far[count - 1])
            if cut == len(tokens) or self.groups[boundary, tokens[cut]]:  # not so in "$5"
                prefixes[-1] += self._then(log_p, tokens[:cut], boundary)
        return np.diff([*prefixes, so_far[-1] + self._then(log_p, tokens, END)])

    def _then(self, log_p: LogP, tokens: Tokens, group: int) -> float:
        """The log probability that one of a group follows, or that the last token breaks a line."""
        breaking = self._with_break.get(self._texts[tokens[-1]], [])
        others = [log_p[*tokens[:-1], token] - log_p[tokens] for token in breaking]
        return np.logaddexp.reduce([log_p[*tokens, group], *others])

    def next_allowed(self, prefixes: Sequence[Words], words: Words, allowed: NDArray) -> Scores:
        """The factor by which each ``allowed`` word, or last the end, changes a prefix's tokens.

        It leaves a word's boundary to the next step, which saves reading every word that is tried.
        A sentence's factors still multiply to its probability, times one constant.
        """
        befores = list(map(self._tokens, prefixes))
        afters = {
            (row, column): self._tokens([*prefixes[row], *words[column : column + 1]])
            for row, column in np.argwhere(allowed)
        }

        def factors(log_p: LogP) -> Scores:
            found = np.zeros(allowed.shape)
            for (row, column), after in afters.items():
                before = befores[row]
                if column == len(words):
                    found[row, column] = exp(self._then(log_p, before, END))
                elif len(after) <= self.max_tokens:
                    shared = len(commonprefix([before, after]))  # " and , may become the token ",
                    gained = sum(log_p[after[: n + 1]] for n in range(shared, len(after)))
                    lost = sum(log_p[before[: n + 1]] for n in range(shared, len(before)))
                    found[row, column] = exp(gained - lost)
            return found

        return self._answer(factors)

    def _answer(self, question: Callable[[LogP], Result]) -> Result:
        """Ask once to see which paths it looks up, and again when they are all computed."""
        log_p: dict[Tokens, float] = defaultdict(float)
        question(log_p)
        following = defaultdict(list)
        for path in log_p:
            following[path[:-1]].append(path[-1])
        groups = self.groups.float().to(self.network.device)
        for nodes, wanted in progress(list(_packs(following, self._reach)), "scoring"):
            for node, logits in zip(wanted, self._logits(nodes, wanted), strict=True):
                row = logits.log_softmax(0)  # one row at a time stays in the processor's cache
                row = torch.cat([row, (groups @ row.exp()).log()]).cpu().numpy()
                log_p.update({(*node, token): float(row[token]) for token in following[node]})
        return question(log_p)

    @torch.no_grad()
    def _logits(self, nodes: dict[Tokens, int], wanted: list[Tokens]) -> Tensor:
        """Read a tree of prefixes as one input, in which a token sees only its own ancestors."""
        inputs = {"input_ids": torch.tensor([[node[-1] for node in nodes]])}
        if len(nodes) > max(map(len, nodes)):  # it branches
            mask = torch.full((len(nodes), len(nodes)), -inf)
            for node, number in nodes.items():
                mask[number] = mask[nodes.get(node[:-1], number)]
                mask[number, number] = 0
            inputs["attention_mask"] = mask[None, None]
            inputs["position_ids"] = torch.tensor([[len(node) - 1 for node in nodes]])
        inputs["logits_to_keep"] = torch.tensor([nodes[node] for node in wanted])
        inputs = {name: tensor.to(self.network.device) for name, tensor in inputs.items()}
        [logits] = self.network(**inputs, use_cache=False).logits
        return logits if len(logits) == len(wanted) else logits[inputs["logits_to_keep"]]

    @cached_property
    def _reach(self) -> float:
        """How many tokens a tree may have: none, for a network that takes no mask or positions."""
        paths: list[Tokens] = [(3, 4, 5), (3, 6, 7)]
        try:
            together, apart = (
                torch.cat([self._logits(*pack) for pack in _packs(paths, n)]) for n in (inf, 0)
            )
        except (IndexError, RuntimeError, TypeError, ValueError):
            return 0
        settings = self.network.config.get_text_config().to_dict()
        window = settings.get("sliding_window") or settings.get("window_size") or inf
        return min(window, self.max_tokens) if torch.allclose(together, apart, atol=1e-3) else 0

    def draw(self, count: int, random: Random, max_words: int) -> list[Words | None]:
        return self.draw_after((), count, max_words)

    def draw_after(self, prefix: Words, count: int, max_words: int) -> list[Words | None]:
        """The rest of each line, or None if it grows too long. It is torch that must be seeded."""
        sizes = [min(DRAWS_AT_ONCE, count - done) for done in range(0, count, DRAWS_AT_ONCE)]
        return [rest for size in sizes for rest in self._draw_together(prefix, size, max_words)]

    @torch.no_grad()
    def _draw_together(self, prefix: Words, count: int, max_words: int) -> list[Words | None]:
        start = self._tokens(prefix)
        ids = torch.tensor([start] * count)
        numbers = torch.arange(count)  # of the lines that are still growing
        rests: list[Words | None] = [None] * count
        caches: dict[str, Any] = {}  # of what has been read, under the name that the network uses
        for step in range(min(self.max_tokens - len(start), TOKENS_PER_WORD * max_words) + 1):
            unread = (ids[:, -1:] if caches else ids).to(self.network.device)
            output = self.network(unread, **caches, use_cache=True, logits_to_keep=1)
            logits = output.logits[:, -1].cpu()
            if step == 0:
                logits[:, ~self.groups[SPACE if prefix else FIRST]] = -inf
            drawn = RowSampler(logits.softmax(1))(torch.arange(len(ids)))
            ids = torch.cat([ids, drawn[:, None]], 1)
            growing = []
            for row, tokens in enumerate(ids[:, len(start) :].tolist()):
                line, line_break, _ = self._text(tokens).replace("\r", "\n").partition("\n")
                words = tuple(clean(line).split())
                if len(words) > max_words:
                    continue
                if not (line_break or self.groups[END, tokens[-1]]):
                    growing.append(row)
                elif len(self._tokens([*prefix, *words])) <= self.max_tokens:
                    rests[numbers[row]] = words
            if not growing:
                break
            caches = {key: part for key, part in output.items() if hasattr(part, "reorder_cache")}
            for cache in caches.values() if len(growing) < len(ids) else []:
                cache.reorder_cache(torch.tensor(growing))
            ids, numbers = ids[growing], numbers[growing]
        return rests

    def _tokens(self, words: Iterable[str]) -> Tokens:
        text, _ = as_written(words)
        return (*self.start, *self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.backend_tokenizer.decode(list(tokens))

    def to(self, device: Any) -> Self:
        self.network.to(device)
        return self

    @property
    def sizes(self) -> dict[str, int]:
        return {"most tokens": self.max_tokens, "weights": self.network.num_parameters()}

    def record(self) -> tuple[Fields, Tensors]:
        return {"kind": self.kind, "name": self.name}, {}

    @classmethod
    def from_record(cls, fields: Fields, tensors: Tensors) -> Self:
        return cls(fields["name"])


def _start_of_text(tokenizer: Any) -> int:
    """The token that came before each text in training, or -1. A chat model's marks are not it."""
    if tokenizer.encode("a")[0] == tokenizer.bos_token_id:
        return tokenizer.bos_token_id
    numbers = tokenizer.get_vocab()
    names = ["<|endoftext|>", tokenizer.bos_token, tokenizer.eos_token]
    return next((numbers[name] for name in names if name in numbers), -1)


def _packs(
    paths: Iterable[Tokens], reach: float
) -> Iterator[tuple[dict[Tokens, int], list[Tokens]]]:
    """Yield the numbered prefixes of some paths, and those paths. Neighbours share the most."""
    nodes: dict[Tokens, int] = {}
    wanted: list[Tokens] = []
    for path in sorted(paths):
        shared = len(commonprefix([path, wanted[-1]])) if wanted else 0
        is_one_line = len(nodes) == shared
        if not is_one_line and len(nodes) + len(path) - shared > min(
            reach, shared + TOKENS_AT_ONCE
        ):
            yield nodes, wanted
            nodes, wanted, shared = {}, [], 0
        for length in range(shared + 1, len(path) + 1):
            nodes[path[:length]] = len(nodes)
        wanted.append(path)
    if wanted:
        yield nodes, wanted
