"""A kind of grammar of your own. Run it on any text: python own_grammar.py TEXT"""

from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import Tensor

import clm_lite


@dataclass(frozen=True)
class Tied(clm_lite.TensorGrammar):
    """A parent draws both its children from one distribution, so word order counts for nothing.

    A -> B C weighs ``children[A, B] * children[A, C]``.
    """

    children: Tensor  # (phrases, symbols)

    @classmethod
    def rule_shapes(cls, phrases: int, symbols: int) -> dict[str, tuple[int, ...]]:
        return {"children": (phrases, symbols)}

    def apply_rules(self, left: Tensor, right: Tensor) -> Tensor:
        return (left @ self.children.T) * (right @ self.children.T)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="+", metavar="TEXT")
    sentences = list(clm_lite.read(*parser.parse_args().text))
    cut = len(sentences) * 9 // 10
    model = clm_lite.train("pcfg", sentences[:cut], grammar=Tied)

    with TemporaryDirectory() as folder:
        model.save(Path(folder, "tied.model"))
        model = clm_lite.load(Path(folder, "tied.model"), grammar=Tied)  # a file holds no code

    words = sentences[-1]
    forwards, backwards = model.score([words, words[::-1]])
    print(*model.parse([words]))
    print(f"log probability: {forwards:.3f} forwards, {backwards:.3f} backwards")
    print(f"perplexity: {clm_lite.evaluate(model, sentences[cut:], draws=1).perplexity:.2f}")
