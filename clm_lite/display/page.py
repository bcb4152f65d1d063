"""Files of drawn trees: a web page that needs no script or other file, and a picture."""

from html import escape
from pathlib import Path

from clm_lite._support.files import check_output, is_unedited, signed, write_atomically
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.pictures.markup import scrolling
from clm_lite.pictures.svg import trees_svg
from clm_lite.pictures.trees import tree_html

HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="clm-lite parse">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Trees</title>
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; margin: 1rem; }
section { border-top: 1px solid #8886; padding-bottom: 1rem; overflow-wrap: anywhere; }
</style>
"""

Captioned = list[tuple[str, ParseTree | None]]  # None stands for a sentence with no tree


def check_drawing(path: Path, *suffixes: str) -> None:
    """Refuse a name that promises another format, and any file but an unedited drawing."""
    suffix = path.suffix.lower()
    if suffix not in suffixes and any(map(str.isalpha, suffix)):
        raise ValueError(
            f"{path} would hold {suffixes[0][1:].upper()}, not {suffix[1:].upper()}: "
            f"name it {path.with_suffix(suffixes[0])}"
        )
    check_output(path, "an unedited drawing of trees", is_unedited)


def write_page(path: Path, trees: Captioned) -> None:
    """Write each tree under its caption."""
    check_drawing(path, ".html", ".htm")
    sections = []
    for caption, tree in trees:
        picture = scrolling(tree_html(tree)) if tree else "<p><em>No tree.</em></p>"
        sections.append(f"<section><p>{escape(caption)}</p>{picture}</section>\n")
    write_atomically(path, signed(f"{HEAD}{''.join(sections)}</html>\n"))


def write_picture(path: Path, trees: Captioned) -> None:
    """Write the trees one below another. A single one gets no caption: a paper has its own."""
    check_drawing(path, ".svg")
    first_tree = trees[0][1]
    svg = first_tree.to_svg() if first_tree and len(trees) == 1 else trees_svg(trees)
    write_atomically(path, signed(svg))
