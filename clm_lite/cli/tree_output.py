"""How ``parse`` and ``generate`` print trees, and the files in which they draw them."""

import argparse
from pathlib import Path
from typing import Self

from clm_lite.cli.streaming import print_rows
from clm_lite.formats.parse_tree import ParseTree, as_parse_tree


def add_tree_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("showing the trees").add_argument
    option("--latex", action="store_true", help="print them for LaTeX's forest, not as brackets")
    option("--svg", type=Path, metavar="FILE", help="also draw them in a picture, for a paper")
    option("--html", type=Path, metavar="FILE", help="also draw them on a web page")
    option("--no-labels", action="store_true", help="hide labels and tags, such as induced ones")


def wants_trees(arguments: argparse.Namespace) -> bool:
    """Whether any of those options is given."""
    return any([arguments.latex, arguments.svg, arguments.html, arguments.no_labels])


class TreeOutput:
    """Prints each tree at once. The files are written when its ``with`` block ends in any way."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        from clm_lite.display.page import check_drawing

        self.as_latex = arguments.latex
        self.hides_labels = arguments.no_labels
        self.html = arguments.html and arguments.html.expanduser()
        self.svg = arguments.svg and arguments.svg.expanduser()
        self.drawn: list[tuple[str, ParseTree | None]] = []  # each tree after its caption
        if self.html:
            check_drawing(self.html, ".html", ".htm")
        if self.svg:
            check_drawing(self.svg, ".svg")
        if self.html and self.svg and self.html.resolve() == self.svg.resolve():
            raise ValueError("--html and --svg need two different files")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        from clm_lite.display.page import write_page, write_picture

        if self.html and self.drawn:
            write_page(self.html, self.drawn)
        if self.svg and self.drawn:
            write_picture(self.svg, self.drawn)

    def add(
        self, number: int, words: tuple[str, ...], tree: ParseTree | None, weight: float | None
    ) -> None:
        """Show a tree of sentence ``number``, or that it has none. ``weight`` is its log weight."""
        caption = f"{number}. {' '.join(words)}"
        if weight is not None:
            caption += f" (log weight {weight:z.2f})"
        drawn = bracketed = tree
        if tree and self.hides_labels:
            drawn = as_parse_tree(tree.without_labels())
            bracketed = as_parse_tree(tree.without_labels("X"))  # brackets need some label
        if self.html or self.svg:
            self.drawn.append((caption, drawn))

        if self.as_latex:
            row = f"% {caption}\n{drawn.to_latex() if drawn else '% No tree.'}\n"
        else:
            row = str(bracketed or ParseTree("NOPARSE", words))
            if weight is not None:
                row = f"{number}\t{weight:z.6f}\t{row}"
        print_rows(f"{row}\n")
