"""The drawings behind inside and outside. A blue triangle stands for all the trees it covers."""

from clm_lite.chart import Chart
from clm_lite.display.plots import Area, Line, Mark, Note
from clm_lite.grammar import Grammar
from clm_lite.inside import rule_terms
from clm_lite.pictures.markup import number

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
