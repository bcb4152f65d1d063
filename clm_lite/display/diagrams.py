"""Drawings of the chart algorithms, as marks to plot. A triangle stands for all its trees."""

from itertools import pairwise, product
from math import exp

from clm_lite.chains import Hmm
from clm_lite.chart import Chart
from clm_lite.compose import Array
from clm_lite.corpus import Sentence
from clm_lite.display.plots import Area, Line, Mark, Note
from clm_lite.grammar import Grammar
from clm_lite.inside import inside, rule_terms, total
from clm_lite.pictures.markup import number
from clm_lite.ranking import ranked_trees
from clm_lite.trees import Branch, subtrees

Point = tuple[float, float]
OUTLINE = [(0.0, 0.0), (5.0, 6.0), (10.0, 0.0)]  # the whole tree


def _path(points: list[Point], color: str, style: str = "solid") -> Line:
    return Line([x for x, _ in points], [y for _, y in points], color=color, style=style)


def _region(corners: list[Point], color: str) -> list[Mark]:
    edge = _path([*corners, corners[0]], color)
    return [Area(edge.x, edge.y, color=color), edge]


def _gaps(names: dict[float, str]) -> list[Mark]:
    return [Note(x, -0.5, name) for x, name in {0: "0", **names, 10: "n"}.items()]


def inside_step() -> list[Mark]:
    """One term of a parent's inside, made of a rule and the insides of its two children."""
    nodes = {"B": (2.0, 3.0), "A": (4.5, 4.6), "C": (7.0, 3.0)}
    marks = [
        *_region([(0, 0), nodes["B"], (4, 0)], "blue"),
        *_region([(4, 0), nodes["C"], (10, 0)], "blue"),
        _path(list(nodes.values()), "black"),
        Note(4.5, 3.1, "θ(A → B C)"),
        Note(2, 0.7, "π(B, i, k)"),
        Note(7, 0.7, "π(C, k, j)"),
    ]
    marks += [Note(x, y, symbol, boxed=True) for symbol, (x, y) in nodes.items()]
    return marks + [Note(x, -0.4, name) for x, name in [(0, "i"), (4, "k"), (10, "j")]]


def cut() -> list[Mark]:
    """A tree cut at one node into an inside and an outside."""
    piece = [(7.5, 0.0), (5.5, 2.8), (3.5, 0.0)]
    return [
        *_region([*OUTLINE, *piece], "green"),
        *_region(piece, "blue"),
        Note(5, 4, "β(A, i, j)"),
        Note(5.5, 0.8, "π(A, i, j)"),
        Note(5.5, 2.8, "A", boxed=True),
        *_gaps({3.5: "i", 7.5: "j"}),
    ]


def outside_step(right_child: bool) -> list[Mark]:
    """The outside of one child, made of its parent's outside, a rule and its sibling's inside."""
    nodes = {"B": (3.2, 2.1), "A": (5.0, 3.3), "C": (6.8, 2.1)}
    notch = [(8.6, 0), (7.1, 2.7), (5, 3.5), (2.9, 2.7), (1.4, 0)]
    marks = _region([*OUTLINE, *notch], "green")
    marks.append(Note(5, 4.2, "β(A, h, j)" if right_child else "β(A, i, m)"))
    marks += [_path(list(nodes.values()), "black"), Note(5, 2.3, "θ")]
    for child in "BC":
        x, y = nodes[child]
        corners = [(x - 1.75, 0), (x, y), (x + 1.75, 0)]
        if child == ("C" if right_child else "B"):
            marks += [_path([*corners, corners[0]], "grey", "dashed"), Note(x, 0.45, "the hole")]
        else:
            marks += _region(corners, "blue")
            marks.append(Note(x, 0.45, "π(B, h, i)" if right_child else "π(C, j, m)"))
    marks += [Note(x, y, symbol, boxed=True) for symbol, (x, y) in nodes.items()]
    return marks + _gaps(dict(zip([1.4, 5, 8.6], "hij" if right_child else "ijm", strict=True)))


def graph(grammar: Grammar, pi: Chart, beta: Chart) -> list[Mark]:
    """Inside as a computation graph: a box for each entry that a parse uses, and a × for a term."""
    lines: list[Mark] = []
    notes = [Note(i + 0.5, 0.45, word) for i, word in enumerate(pi.words)]
    for (i, j), cell in pi.items():
        x, y = (i + j) / 2, j - i
        for A in sorted(cell.keys() & beta[i, j].keys()):
            text = f"{A} ({i}, {j})\nπ {number(cell[A])}\nβ {number(beta[i, j][A])}"
            notes.append(Note(x, y, text, boxed=True))
            terms = [
                (k, term) for k in range(i + 1, j) for term in rule_terms(grammar, pi, i, k, j)
            ]
            splits = [k for k, (parent, *_) in terms if parent == A]
            for place, k in enumerate(splits):
                product = (x + 0.7 * (place - (len(splits) - 1) / 2), y - 0.47)
                notes.append(Note(*product, "×", boxed=True))
                lines.append(_path([product, (x, y - 0.34), (x, y)], "blue"))
                for start, end in [(i, k), (k, j)]:
                    # A line to a child drops straight down, so that it passes between other boxes.
                    column = (start + end) / 2
                    lines.append(
                        _path([product, (column, y - 0.66), (column, end - start)], "blue")
                    )
    return [*lines, *notes]


def queue(grammar: Grammar, words: Sentence) -> list[Mark]:
    """The queue of ``best_first`` before each tree comes out, one row for each, from y = 0 down."""
    p = total(grammar, inside(grammar, words))
    labels = []
    queued_by = []  # for each tree, the number of the one whose successor it is
    # For the first choices of a derivation: the latest tree that went on from them in a new way.
    latest: dict[tuple[object, ...], int] = {}
    for step, (tree, log_weight) in enumerate(ranked_trees(grammar, words)):
        items = list(subtrees(tree))
        branches = [(node, part) for node, part in items if isinstance(part, Branch)]
        edges = [(node, part.left.label, part.right.label) for node, part in branches]
        choices = (tree.label, *edges)
        shared = max((n for n in range(len(choices)) if choices[:n] in latest), default=0)
        queued_by.append(latest.get(choices[:shared], -1))
        latest |= {choices[:n]: step for n in range(shared, len(choices))}
        node, part = branches[shared - 1] if shared else items[0]  # the item that was changed
        change = f"{part.label} ({node[0]}, {node[-1]})\nsplit at {node[1]}"
        change = change if step else "the best edge\nat every item"
        labels.append(f"{change}\n{exp(log_weight) / p:.3f}")

    steps = range(len(labels) + 1)
    rows = [[n for n, by in enumerate(queued_by) if by < step <= n] for step in steps]
    marks: list[Mark] = [Note(0, 0.6, "comes out"), Note(1, 0.6, "waits")]
    for step, (row, next_row) in enumerate(pairwise(rows)):
        for x, n in enumerate(next_row):
            if n in row:
                marks.append(_path([(row.index(n), -step), (x, -step - 1)], "grey", "dashed"))
            else:
                marks.append(_path([(0, -step), (x, -step - 1)], "blue"))
        marks.append(Note(-0.6, -step, f"{step + 1}."))
        marks += [Note(x, -step, labels[n], boxed=True) for x, n in enumerate(row)]
    return marks


def spine() -> list[Mark]:
    """A tree that begins with the words from i to j, cut at the lowest node that covers them."""
    marks: list[Mark] = [
        _path([(5.2, 6.2), (2.8, 3.2)], "orange"),
        _path([(2.8, 3.2), (1.2, 2)], "black"),
        _path([(2.8, 3.2), (4, 2)], "black"),
        *_region([(0, 0), (1.2, 2), (2.4, 0)], "blue"),
        *_region([(2.6, 0), (4, 2), (5.4, 0)], "purple"),
        Note(1.2, 0.4, "π"),
        Note(4, 0.4, "φ"),
    ]
    for node, left in [((4, 4.7), 5.7), ((5.2, 6.2), 8.2)]:
        top = (left + 1.15, 3)
        marks += [_path([node, top], "grey"), *_region([(left, 0), top, (left + 2.3, 0)], "grey")]
        marks.append(Note(left + 1.15, 0.4, "any"))
    nodes = {"A": (5.2, 6.2), "…": (4, 4.7), "B": (2.8, 3.2), "C": (1.2, 2), "D": (4, 2)}
    return [
        *marks,
        *(Note(x, y, symbol, boxed=True) for symbol, (x, y) in nodes.items()),
        Note(2.0, 5.3, "the left spine:\n(I − L)⁻¹[A, B]"),
        Note(1.1, 3.3, "ψ(B, i, j)"),
        _path([(0, -0.25), (4.4, -0.25)], "green"),
        *(Note(x, -0.7, gap) for x, gap in [(0, "i"), (2.5, "k"), (4.4, "j")]),
        Note(2.2, -1.3, "the words so far"),
    ]


def trellis(
    hmm: Hmm, words: Sentence, forward: Array, backward: Array, through: tuple[int, int]
) -> list[Mark]:
    """A box at (i, -s) for each word and state. Paths ``through`` one (i, s) are coloured."""
    cut, state = through
    marks: list[Mark] = []
    states = range(len(hmm.states))
    for i, s, t in product(range(len(words) - 1), states, states):
        if hmm.moves[s, t] == 0:
            continue
        color = "green" if i < cut else "blue"
        if (i == cut and s != state) or (i + 1 == cut and t != state):
            color = "grey"
        marks.append(_path([(i, -s), (i + 1, -t)], color, "dotted" if color == "grey" else "solid"))
    for i, word in enumerate(words):
        marks.append(Note(i, 0.5, word))
        for s, name in enumerate(hmm.states):
            text = f"{name}\nf {forward[i, s]:.3g}\nb {backward[i, s]:.3g}"
            marks.append(Note(i, -s, text, boxed=True))
    return marks
