"""Finding a written answer, wherever the student has typed it, and setting it as HTML."""

import re
from base64 import b64encode
from dataclasses import replace
from difflib import get_close_matches
from html import escape
from itertools import pairwise
from mimetypes import guess_type
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin

from clm_lite.classroom.cells import Cell, statements
from clm_lite.classroom.master import Master

# A picture in Markdown or in HTML, with its address.
PICTURE = re.compile(r"""!\[[^][]*\]\(([^)"]*+)[^)]*\)|<img[^<>]*?src=["']([^"']*)["'][^<>]*>""")
# Stars between two factors, as in 2*0.85*0.425, which Markdown would take for emphasis.
TIMES = re.compile(r"(?<=[\w)\]])\*+(?=[\w(\[])")
MATHML = {"math", "mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mfrac", "msqrt", "mroot"}
MATHML |= {"msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"}
ATTRIBUTES = {"display", "mathvariant", "stretchy", "linethickness"}


def written_answers(cells: list[Cell], master: Master) -> dict[str, list[Cell]]:
    """For each written question, the cells of the answer, with only what the student typed."""
    handout = {cell.id: cell.source for cell in master.handout.cells}
    questions = {question.name: question for question in master.written}
    prompts = {before: name for before, name in pairwise(handout) if name in questions}
    sections: dict[str, list[Cell]] = {name: [] for name in ["", *questions]}
    section = ""  # the written question that the last of the handout's cells belongs to, if any
    for cell in _with_lost_names(cells, handout):
        if cell.name in questions:
            section = cell.name
            text = cell.source.replace(questions[section].public, "", 1)
        elif cell.name in prompts:
            section = prompts[cell.name]
            text = _added_lines(cell.source, handout[cell.name])
        elif cell.name in handout or cell.name in master.code_names:
            section = text = ""
        else:
            text = cell.source
        if text.strip():
            sections[section].append(replace(cell, source=text.strip()))
    stray = [cell for cell in sections.pop("") if not cell.is_code]
    return {
        name: own if any(cell.name == name or _says_something(cell) for cell in own) else stray
        for name, own in sections.items()
    }


def _added_lines(typed: str, printed: str) -> str:
    """What was typed into a question's own cell. Another handout may word it a little otherwise."""
    lines = typed.splitlines()
    for line in printed.splitlines():
        others = [other for other in lines if other == line or not other.startswith(line)]
        for same in get_close_matches(line, others, n=1, cutoff=0.85):
            lines.remove(same)  # once, so that a quotation of it stays
    return "\n".join(lines)


def _says_something(cell: Cell) -> bool:
    """A new cell in Jupyter is for code, so prose turns up there: bare, quoted or as comments."""
    has_picture = any(kind.startswith("image/") for output in cell.outputs for kind in output)
    has_sentence = re.search(r"(\b[^\W\d]{1,30}[,.;:]? ){8}", cell.source)
    return not cell.is_code or not statements(cell.source) or has_picture or bool(has_sentence)


def _with_lost_names(cells: list[Cell], handout: dict[str, str]) -> list[Cell]:
    """Some editors give every cell a new id. A handout's cell is then known by its first line."""
    names = {cell.name for cell in cells}
    lost = {text.partition("\n")[0]: name for name, text in handout.items() if name not in names}
    return [
        cell
        if cell.name in handout
        else replace(cell, name=lost.pop(cell.source.partition("\n")[0], cell.name))
        for cell in cells
    ]


def cell_as_html(cell: Cell, files: dict[Path, bytes]) -> str:
    """A cell with its pictures and its saved output. ``files`` are those handed in beside it."""
    if cell.is_code:
        return f"<pre>{escape(cell.source)}</pre>{''.join(map(_output, cell.outputs))}"
    unused = dict(cell.attachments)
    html = ""
    start = 0
    for found in PICTURE.finditer(cell.source):
        address = unquote(found[1] or found[2] or "").strip("<> ")
        if (name := address.removeprefix("attachment:")) in cell.attachments:
            picture = _output(cell.attachments[name])
            unused.pop(name, None)
        elif address.startswith("data:image/"):
            picture = _image(address)
        elif content := files.get(Path(address)):
            picture = _image(f"data:{guess_type(address)[0]};base64,{b64encode(content).decode()}")
        else:
            continue  # it stays text, so that the reader sees what is missing
        html += as_html(cell.source[start : found.start()]) + picture
        start = found.end()
    return html + as_html(cell.source[start:]) + "".join(map(_output, unused.values()))


def _output(forms: dict[str, str]) -> str:
    for kind, content in forms.items():
        if kind.startswith("image/"):
            is_markup = content.lstrip().startswith("<")  # SVG is saved as it is
            encoded = b64encode(content.encode()).decode() if is_markup else content
            return _image(f"data:{kind};base64,{encoded}")
    if "text/html" in forms:  # such as a tree. In this frame it can run nothing and fetch nothing.
        return f'<iframe sandbox title="output" srcdoc="{escape(forms["text/html"])}"></iframe>'
    text = forms.get("text/markdown") or forms.get("text/plain")
    return f'<pre class="output">{escape(text)}</pre>' if text else ""


def _image(address: str) -> str:
    return f'<img alt="a picture in the answer" src="{escape(address)}">'


def as_html(answer: str) -> str:
    """Markdown and mathematics. A student's HTML, links and images stay text."""
    markdown = MarkdownIt("commonmark", {"html": False})
    blocks = [block.splitlines() for block in answer.split("\n\n")]
    widths = [{line.count("|") for line in block if "|" in line} for block in blocks]
    if all(len(width) <= 1 for width in widths):  # a table would cut a row with P(a|b) short
        markdown.enable("table")
    markdown.disable(["image", "link", "autolink", "reference"])
    markdown.inline.ruler.before("emphasis", "times", _keep_times)
    markdown.use(dollarmath_plugin, allow_labels=False, double_inline=True, renderer=_mathml)
    return markdown.render(answer)


def _keep_times(state: StateInline, silent: bool) -> bool:
    stars = TIMES.match(state.src, state.pos)
    if stars:
        state.pending += "" if silent else stars[0]
        state.pos = stars.end()
    return bool(stars)


def _mathml(tex: str, options: dict[str, Any]) -> str:
    """The converter lets markup through, so only plain MathML is kept of what it writes."""
    try:  # TeX would drop what follows a percent sign
        root = ElementTree.fromstring(convert(re.sub(r"(?<!\\)%", r"\\%", tex), xmlns=""))
    except Exception:  # it has an error of its own for each kind of slip
        root = None
    if root is None or any(element.tag not in MATHML for element in root.iter()):
        return f"<code>{escape(tex)}</code>"
    for element in root.iter():
        element.attrib = {k: v for k, v in element.attrib.items() if k in ATTRIBUTES}
    return ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)
