"""Fills a project with each chapter's notebook and result: run now, or kept from before."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from heldout.build.chapters import Book, check_parameters
from heldout.build.execute import (
    as_chapter,
    draw_figures,
    execute,
    placeholder,
    read_notebook,
    show_parameters,
)
from heldout.build.install import read_manifest
from heldout.build.progress import tell, timed
from heldout.errors import HeldOutError, Unsupported
from heldout.evaluation.loaded import LoadedStudy
from heldout.files import sha256, write_whole
from heldout.fingerprint import fingerprint
from heldout.paths import PACKAGE, PUBLISHED_STUDY, ROOT, committed_results
from heldout.report.parameters import assignments, parameters_cell
from heldout.report.record import differences, provenance
from heldout.report.rerun import changes_to, rerun_section
from heldout.report.results import Result, as_json, read_versioned, write_result
from heldout.sources.download import pinned_files
from heldout.study import Study

# In place of a signature, for a chapter that shows the repository's own outputs.
COMMITTED = "committed"
_NOT_BUILT = "It was left out of this build. Build the study without --only to fill it in."


def copy_committed(book: Book, project: Path) -> dict[str, str]:
    shutil.copytree(committed_results(PUBLISHED_STUDY), project / "results", dirs_exist_ok=True)
    for notebook in book.values():
        shutil.copyfile(notebook, project / "notebooks" / notebook.name)
    return dict.fromkeys(book, COMMITTED)


class Runs:
    """Reads the data and the notebooks at once, so that a fault shows before anything runs."""

    def __init__(
        self,
        source: str,
        changes: Mapping[str, Any],
        study: Study,
        book: Book,
        own: Collection[str],
        project: Path,
    ) -> None:
        self._source, self._changes, self._study = source, changes, study
        self._book, self._own, self._project = book, own, project
        self._results = project / "results"
        self._notebooks = {name: read_notebook(path) for name, path in book.items()}
        self._notebooks |= {name: as_chapter(self._notebooks[name], name) for name in own}
        self._params = {
            name: check_parameters(name, study.chapters.get(name, {}), book) for name in book
        }
        with timed("Reading the data", "reading"):
            data = LoadedStudy.read(study)
            self._provenance = provenance(data)
        if reason := data.panel.shortfall():
            tell(f"{reason} Chapters that need more will say so.")

    def fill(self, only: Collection[str], out: Path) -> dict[str, str]:
        """Returns the signature of each chapter that is built, now or before in `out`."""
        signatures = self._signatures()
        # A plain `quarto render` leaves pages, but no manifest.
        earlier = read_manifest(out)["signatures"] or {
            name: COMMITTED for name in self._book if (out / f"notebooks/{name}.ipynb").exists()
        }
        for name in self._book:
            if name in only or not only:
                self._run(name)
            elif name not in earlier:
                self._leave_empty(name, _NOT_BUILT)
                del signatures[name]
            elif earlier[name] == COMMITTED and self._keep_committed(name):
                signatures[name] = COMMITTED
            elif earlier[name] != signatures[name] or not self._keep(name, out, out / "results"):
                self._run(name)
        return signatures

    def _signatures(self) -> dict[str, str]:
        """Equal for two builds of a chapter when they would give the same page."""
        files = [path for path in PACKAGE.rglob("*.*") if "__pycache__" not in path.parts]
        files = [path for path in files if not path.is_relative_to(PACKAGE / "book")]
        files += [path for path in (ROOT / "data").glob("*.*") if path.suffix in (".csv", ".toml")]
        # A chapter may say more once another of the study's downloads is there.
        pins = self._study.data and self._study.data.checksums
        present = [file.path.exists() for file in pinned_files(pins)] if pins else []
        library = list(map(sha256, sorted(files)))
        common = fingerprint(self._provenance, self._source, library, present)
        return {
            name: fingerprint(
                common,
                [cell.source for cell in notebook.cells],
                self._params[name],
                changes_to([name], self._changes),
            )
            for name, notebook in self._notebooks.items()
        }

    def _keep_committed(self, name: str) -> bool:
        results = committed_results(PUBLISHED_STUDY)
        if self._source != PUBLISHED_STUDY or not (results / f"{name}.json").is_file():
            return False
        result = read_versioned(results / f"{name}.json")
        now = as_json(self._provenance | {"params": self._params[name]})
        same = all(result[part] == now[part] for part in ("study", "settings", "inputs", "params"))
        return same and self._keep(name, ROOT, results)

    def _keep(self, name: str, folder: Path, results: Path) -> bool:
        """Carry a chapter over, unless it rests on other chapters, or a file is gone or edited."""
        notebook, stored = folder / "notebooks" / f"{name}.ipynb", results / f"{name}.json"
        if not (notebook.is_file() and stored.is_file()):
            return False
        result = read_versioned(stored)
        files = [stored.name, *result.get("files", [])]
        imported = result.get("imported", {})
        if (
            result.get("summarises")
            or imported != self._checksums(name, imported)
            or not all((results / file).is_file() for file in files)
        ):
            return False
        shutil.copyfile(notebook, self._project / "notebooks" / notebook.name)
        for file in files:
            write_whole(self._results / file, (results / file).read_bytes())
        return True

    def _checksums(self, name: str, files: Iterable[str]) -> dict[str, str]:
        """By their paths from the notebook's folder."""
        folder = self._book[name].absolute().parent
        paths = {os.path.relpath(folder / file, folder): folder / file for file in files}
        return {file: sha256(path) for file, path in paths.items() if path.is_file()}

    def _run(self, name: str) -> None:
        before = self._stored()
        parameters = self._parameters(name, self._changes)
        if name in self._own:
            self._warn_of_another_study(name, parameters)
        # As in JupyterLab, a user's notebook can import the modules beside it.
        beside = [str(self._book[name].absolute().parent)] if name in self._own else []
        try:
            with timed(f"Running {name}", name):
                notebook, imported = execute(self._notebooks[name], name, parameters, beside)
        except Unsupported as lack:
            tell(f"  {name} has no results: {lack}")
            self._leave_empty(name, str(lack))
            return
        result = self._collect(name, notebook, before)
        if beside and imported:
            result["imported"] = self._checksums(name, imported)
        write_result(self._results, result)
        show_parameters(notebook, self._parameters(name, changes_to([name], self._changes)))
        draw_figures(notebook, self._study.kind)
        self._write(name, notebook)

    def _parameters(self, name: str, changes: Mapping[str, Any]) -> dict[str, Any]:
        declared = assignments(name, parameters_cell(self._book[name]))
        study = {"study": self._source, "changes": dict(changes)}
        return {key: value for key, value in study.items() if key in declared} | self._params[name]

    def _warn_of_another_study(self, name: str, parameters: Mapping[str, Any]) -> None:
        needed = ["study", *(["changes"] if changes_to([], self._changes) else [])]
        if missing := [parameter for parameter in needed if parameter not in parameters]:
            tell(
                f"Warning: {name} may not run on this book's study. To follow it, declare "
                f"{' and '.join(missing)} in a cell tagged parameters."
            )

    def _stored(self) -> dict[str, int]:
        return {path.stem: path.stat().st_mtime_ns for path in self._results.glob("*.json")}

    def _collect(self, name: str, notebook: NotebookNode, before: Mapping[str, int]) -> Result:
        """The result that the notebook stored, under the name of its file whatever it is called."""
        file = self._book[name].name
        result: Result
        written = [called for called, time in self._stored().items() if before.get(called) != time]
        if clashes := [called for called in written if called in before]:
            raise HeldOutError(f"{file} stores its result as {clashes[0]}, which is taken.")
        if written:
            stored = self._results / f"{written[0]}.json"
            result = read_versioned(stored) | {"chapter": name}
            stored.unlink()
        elif any(re.search(r"=\s*Chapter\(", cell.source) for cell in notebook.cells):
            raise HeldOutError(f"{file} stored no result: end it with chapter.finish(...).")
        else:
            params = self._params[name]
            result = self._provenance | {"chapter": name, "params": as_json(params), "metrics": {}}
            defaults = check_parameters(name, {}, self._book)
            result["changed"] = result["changed"] | dict(differences(params, defaults, f"{name}."))
            foot = rerun_section(name, self._source, self._changes, self._study, params)
            notebook.cells.append(nbformat.v4.new_markdown_cell(foot, id="rerun"))
        return result

    def _leave_empty(self, name: str, reason: str) -> None:
        self._write(name, placeholder(self._notebooks[name], reason))
        lacking = {"chapter": name, "params": {}, "lacks": reason}
        write_result(self._results, self._provenance | lacking)

    def _write(self, name: str, notebook: NotebookNode) -> None:
        nbformat.write(notebook, self._project / "notebooks" / f"{name}.ipynb")
