"""`make publish`: execute ooni-2022, and refresh what the repository shows of it."""

import hashlib
import json
import re
import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from heldout.build.book import Build
from heldout.build.chapters import chapters
from heldout.build.execute import INJECTED, read_notebook, renumber
from heldout.build.front_page import SUMMARY, front_page, said
from heldout.errors import HeldOutError
from heldout.files import write_whole
from heldout.paths import PUBLISHED_STUDY, ROOT, committed_results
from heldout.report.results import Result, read_results, write_result
from heldout.report.text import outcome, verdict


def outputs_digest(notebook: NotebookNode) -> str:
    """Ties a page to the result of the same run, also where nbval cannot compare it strictly."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return hashlib.sha256(json.dumps(outputs, sort_keys=True).encode()).hexdigest()


def with_headlines(readme: str, results: Mapping[str, Result]) -> str:
    rows = [
        "| Finding | Published verdict | Our verdict | Key number (95% interval) |",
        "|---|---|---|---|",
    ]
    for result in results.values():
        if finding := result.get("finding"):
            theirs = "none" if finding["published"] is None else verdict(finding["published"])
            ours = outcome(result["gate"])
            if (seeds := result["gate"]["seeds"])["tried"] > 1:
                ours += " ({passed} of {tried} seeds pass)".format(**seeds)
            rows.append(f"| {finding['title']} | {theirs} | {ours} | {finding['key_text']} |")
    lead = textwrap.fill(
        said(results, "lead").unescape(), 110, initial_indent="> ", subsequent_indent="> "
    )
    readme = re.sub(r"(?m)^(> .*\n)+", lambda _: lead + "\n", readme)
    return re.sub(r"(?m)^\| Finding \|.*\n(\|.*\n)*", lambda _: "\n".join(rows) + "\n", readme)


def publish(book: Path) -> None:
    found = read_results(book / "results")
    results = {name: found[name] for name in chapters()}
    if lacking := [name for name, result in results.items() if "lacks" in result]:
        raise HeldOutError(
            f"Not published, as these chapters have no results: {', '.join(lacking)}."
        )
    models = committed_results(PUBLISHED_STUDY)
    shutil.copytree(book / "results", models, dirs_exist_ok=True)
    for name, path in chapters().items():
        notebook = read_notebook(book / "notebooks" / path.name)
        notebook.cells = [cell for cell in notebook.cells if cell.id != INJECTED]
        renumber(notebook)
        write_whole(path, nbformat.writes(notebook) + "\n")
        write_result(models, results[name] | {"outputs_sha256": outputs_digest(notebook)})
    write_whole(ROOT / SUMMARY, front_page(results))
    write_whole(
        ROOT / "README.md", with_headlines((ROOT / "README.md").read_text("utf-8"), results)
    )


if __name__ == "__main__":
    try:
        build = Build(PUBLISHED_STUDY)
        if not build.executes:
            raise HeldOutError("Publishing needs the real data. Run `make data` first.")
        publish(build.run().parent)
    except HeldOutError as error:
        raise SystemExit(f"Error: {error}") from None
