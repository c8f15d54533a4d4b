"""Runs one chapter's notebook through papermill, and keeps only what belongs in a page."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbformat import NotebookNode

from heldout.errors import HeldOutError, Unsupported
from heldout.report.text import escape

INJECTED = "injected-parameters"


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


@contextmanager
def running_kernel(**variables: str) -> Iterator[KernelManager]:
    """One kernel for a whole build, so that libraries are imported and workers started once."""
    # Not a kernel named python3 from elsewhere: heldout is installed for this interpreter.
    kernel = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    quiet = ["--log-level=CRITICAL", "--HistoryManager.enabled=False"]
    kernel.start_kernel(env=os.environ | variables, extra_arguments=quiet)
    try:
        yield kernel
    finally:
        kernel.shutdown_kernel()


def execute(source: Path, parameters: dict[str, Any], kernel: KernelManager) -> NotebookNode:
    import papermill

    # Papermill's inspector misses some annotations and warns of them. Ours has checked them all.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    notebook = read_notebook(source)
    metadata = deepcopy(notebook.metadata)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f", id="reset"))
    try:
        notebook = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            progress_bar=False,
            stderr_file=sys.stderr,
            kernel_name="python3",
            language="python",
            km=kernel,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == Unsupported.__name__:
            raise Unsupported(error.evalue) from None
        trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        detail = error.evalue if error.ename == HeldOutError.__name__ else f"\n{trace}"
        raise HeldOutError(f"The chapter {source.stem} failed: {detail}") from None
    notebook.update(
        metadata=metadata, cells=[_without_traces(c) for c in notebook.cells if c.id != "reset"]
    )
    renumber(notebook)
    return notebook


def _without_traces(cell: NotebookNode) -> NotebookNode:
    """No times, paths or progress bars, so that the same results give the same file."""
    tags = cell.metadata.get("tags")
    cell.metadata = {"tags": tags} if tags else {}
    if tags and INJECTED in tags:
        cell.id, cell.source = INJECTED, f"# | include: false\n{cell.source}"
    if cell.cell_type == "code":
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return cell


def renumber(notebook: NotebookNode) -> None:
    for count, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
        cell.execution_count = count


def placeholder(source: Path, reason: str) -> NotebookNode:
    """A page that keeps the chapter's title and says why it has no results."""
    notebook = read_notebook(source)
    heading = notebook.cells[0].source.splitlines()[0]
    page = (
        f'{heading}\n\n<div class="verdict">\n\n**This chapter has no results.** '
        f"{escape(reason)}\n\n</div>"
    )
    notebook.cells = [nbformat.v4.new_markdown_cell(page, id="placeholder")]
    return notebook
