"""Runs one chapter's notebook through papermill, and keeps only what belongs in a page."""

import logging
import re
import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import nbformat
import plotly.graph_objects as go
from markdown_it import MarkdownIt
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
lazy import papermill
lazy from papermill.translators import translate_parameters

from heldout.build.kernel import KernelManager
from heldout.errors import HeldOutError, Unsupported
from heldout.report import theme
from heldout.report.text import escape

INJECTED = "injected-parameters"
_PLOTLY = "application/vnd.plotly.v1+json"
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
# These two cells leave no trace in the notebook. Progress bars ask the stream if it is a terminal.
_SETUP = "import sys; sys.path[:0] = {beside!r}; sys.stderr.isatty = lambda: {is_terminal}; del sys"
_TEARDOWN = """
import IPython.display, heldout.fingerprint
IPython.display.display({"application/json": [*heldout.fingerprint.own_files()]}, raw=True)
"""


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.reads(path.read_text("utf-8-sig"), as_version=4)


def as_chapter(notebook: NotebookNode, name: str) -> NotebookNode:
    """A user's notebook as ours are: with a title, ids on its cells and no editor's metadata."""
    cells = [cell for cell in notebook.cells if INJECTED not in cell.metadata.get("tags", [])]
    if _heading(notebook) is None:
        cells.insert(0, nbformat.v4.new_markdown_cell(f"# {escape(name)}"))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
        if cell.cell_type == "markdown":
            cell.source = _as_jupyter_reads_it(cell.source)
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def _as_jupyter_reads_it(markdown: str) -> str:
    """Quarto takes `---` for the start of settings, and needs a blank line before each block."""
    lines = markdown.split("\n")
    for block in MarkdownIt().parse(markdown):
        if block.level or not block.map:
            continue
        first, end = block.map
        if block.type == "hr":
            lines[first] = "***"
        elif block.type == "heading_open" and block.markup == "-":
            lines[end - 1] = "-----"
        if first and lines[first - 1].strip():
            lines[first] = f"\n{lines[first]}"
    return "\n".join(lines)


def _heading(notebook: NotebookNode) -> str | None:
    """The title, where Quarto looks for it: on the first line of the first Markdown cell."""
    first = next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")
    found = re.match(r"\s*(# .+)", first)
    return found[1] if found else None


def execute(
    notebook: NotebookNode, name: str, parameters: dict[str, Any], beside: Sequence[str] = ()
) -> tuple[NotebookNode, list[str]]:
    """The notebook as it ran, and the user's files that it imported from folders `beside` it."""
    # Papermill's inspector misses some annotations and warns of them. Ours has checked them all.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    running = deepcopy(notebook)
    setup = _SETUP.format(beside=list(beside), is_terminal=sys.stderr.isatty())
    running.cells = [new_code_cell(setup), *running.cells, new_code_cell(_TEARDOWN)]
    try:
        done = papermill.execute_notebook(
            running,
            None,
            parameters,
            progress_bar=False,
            stderr_file=sys.stderr,
            kernel_name="python3",
            language="python",
            kernel_manager_class=KernelManager,
            extra_arguments=[
                "--IPKernelApp.kernel_class=heldout.build.kernel.Kernel",
                "--log-level=ERROR",
                "--HistoryManager.enabled=False",
            ],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == Unsupported.__name__:
            raise Unsupported(error.evalue) from None
        trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        detail = error.evalue if error.ename == HeldOutError.__name__ else f"\n{trace}"
        raise HeldOutError(f"The chapter {name} failed: {detail}") from None
    except RuntimeError as error:
        raise HeldOutError(f"The chapter {name} failed: {error}. Did memory run out?") from None
    # Papermill puts the parameters first in a notebook that has no cell for them.
    *cells, teardown = (cell for cell in done.cells if cell.source != setup)
    done.update(metadata=notebook.metadata, cells=list(map(_without_traces, cells)))
    renumber(done)
    return done, next(o.data["application/json"] for o in teardown.outputs if "data" in o)


def _without_traces(cell: NotebookNode) -> NotebookNode:
    """No times, paths or progress bars, so that the same results give the same file."""
    tags = cell.metadata.get("tags")
    cell.metadata = {"tags": tags} if tags else {}
    if tags and INJECTED in tags:
        cell.id = INJECTED
    if cell.cell_type == "code":
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return cell


def draw_figures(notebook: NotebookNode, kind: str) -> None:
    """Quarto cannot show a plotly figure as plotly leaves it in a user's notebook."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    for number, forms in enumerate(output.get("data", {}) for output in outputs):
        if _PLOTLY in forms and "text/markdown" not in forms:
            figure = go.Figure(forms[_PLOTLY], skip_invalid=True)
            alt = figure.layout.title.text or "A figure"
            chart = theme.chart(theme.specification(figure, kind), f"figure-{number}", alt)
            forms["text/markdown"] = f"```{{=html}}\n{chart}\n```\n"
            forms.pop("text/html", None)


def show_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> None:
    """Rewrite papermill's cell, which the download holds and the page does not."""
    for cell in notebook.cells:
        if cell.id == INJECTED:
            cell.source = "# | include: false\n" + translate_parameters(None, "python", parameters)


def renumber(notebook: NotebookNode) -> None:
    for count, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
        cell.execution_count = count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count


def placeholder(notebook: NotebookNode, reason: str) -> NotebookNode:
    """A page that keeps the chapter's title and says why it has no results."""
    page = (
        f'{_heading(notebook)}\n\n<div class="verdict">\n\n**This chapter has no results.** '
        f"{escape(reason)}\n\n</div>"
    )
    cells = [nbformat.v4.new_markdown_cell(page, id="placeholder")]
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)
