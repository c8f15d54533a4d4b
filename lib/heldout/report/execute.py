"""Runs one chapter's notebook through papermill, and keeps only what belongs in a page."""

import logging
import re
import sys
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from heldout.errors import HeldOutError, Unsupported
from heldout.report.text import escape

INJECTED = "injected-parameters"


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def execute(source: Path, parameters: dict[str, Any]) -> NotebookNode:
    import papermill

    # Papermill's inspector misses some annotations and warns of them. Ours has checked them all.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        notebook = papermill.execute_notebook(
            read_notebook(source),
            None,
            parameters,
            kernel_name="python3",
            progress_bar=False,
            stderr_file=sys.stderr,
            extra_arguments=["--log-level=ERROR", "--HistoryManager.enabled=False"],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == Unsupported.__name__:
            raise Unsupported(error.evalue) from None
        trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        detail = error.evalue if error.ename == HeldOutError.__name__ else f"\n{trace}"
        raise HeldOutError(f"The chapter {source.stem} failed: {detail}") from None
    return _without_traces(notebook, read_notebook(source))


def _without_traces(notebook: NotebookNode, source: NotebookNode) -> NotebookNode:
    """No times, paths or progress bars, so that the same results give the same file."""
    notebook.metadata = source.metadata
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = {"tags": tags} if tags else {}
        if tags and INJECTED in tags:
            cell.id, cell.source = INJECTED, f"# | include: false\n{cell.source}"
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


def placeholder(source: Path, reason: str) -> NotebookNode:
    """A page that keeps the chapter's title and says why it has no results."""
    notebook = read_notebook(source)
    heading = notebook.cells[0].source.splitlines()[0]
    page = f'{heading}\n\n<div class="verdict">\n\n**This chapter has no results.** {escape(reason)}\n\n</div>'
    notebook.cells = [nbformat.v4.new_markdown_cell(page, id="placeholder")]
    return notebook
