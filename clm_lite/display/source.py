"""The library's own source, shown where a chapter explains it."""

import inspect
import re
from collections.abc import Callable
from textwrap import dedent


def show_source(*functions: Callable[..., object]) -> None:
    """Display the source of functions, methods or classes as it is now."""
    from IPython.display import display

    if not functions:
        raise TypeError("show_source needs at least one function")
    source = "\n\n".join(dedent(inspect.getsource(function)) for function in functions)
    # As Markdown, which JupyterLab and the site each highlight in their own theme.
    fence = "```" + max(re.findall("`{3,}", source), key=len, default="")
    display({"text/markdown": f"{fence}python\n{source}{fence}", "text/plain": source}, raw=True)
