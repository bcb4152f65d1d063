"""A Sphinx extension: the ``handouts`` directive makes the handouts and offers them to download."""

import os
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import download_reference
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from clm_lite.classroom.master import read_master, write_handouts


class Handouts(SphinxDirective):
    required_arguments = 1  # a pattern for the masters' names

    def run(self) -> list[nodes.Node]:
        paths = sorted(Path(self.env.srcdir, "assignments").glob(f"{self.arguments[0]}.ipynb"))
        masters = list(map(read_master, paths))
        folder = Path(self.env.doctreedir) / "handouts" / str(self.lineno)
        shutil.rmtree(folder, ignore_errors=True)  # those of the last build
        links = nodes.bullet_list()
        for master in masters:
            self.env.note_dependency(str(master.path))
            handout, *linked = write_handouts([master], folder)
            line = nodes.paragraph("", "", self.download(handout, master.title))
            for path in linked:
                line += [nodes.Text(", with "), self.download(path, path.name)]
            links += nodes.list_item("", line)
        return [links]

    def download(self, path: Path, text: str) -> nodes.Node:
        target = "/" + Path(os.path.relpath(path, self.env.srcdir)).as_posix()
        return download_reference("", "", nodes.inline(text=text), reftarget=target)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("handouts", Handouts)
    return {"parallel_read_safe": True}
