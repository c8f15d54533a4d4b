"""Builds one study's book: execute the chapters, write what follows from them, render, install."""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
import yaml
from jupyter_client import KernelManager

from heldout.build.chapters import book_settings, chapters, check_parameters, open_study
from heldout.build.endpoints import endpoints
from heldout.build.execute import execute, placeholder, running_kernel
from heldout.build.front_page import front_page
from heldout.build.install import install, read_manifest, refuse_to_overwrite
from heldout.build.model_card import model_card
from heldout.build.quarto import find_quarto, render
from heldout.errors import HeldOutError, Unsupported
from heldout.evaluation.loaded import LoadedStudy
from heldout.files import sha256, write_whole
from heldout.fingerprint import fingerprint
from heldout.paths import PACKAGE, ROOT, committed_results
from heldout.report.record import RESULTS_VARIABLE, provenance
from heldout.report.results import Result, read_results, read_versioned, write_result
from heldout.sources.download import is_downloaded

PUBLISHED_STUDY = "ooni-2022"
SUMMARY = "_summary.md"
_SOURCES = ("index.qmd", "references.qmd", "CITATION.cff")
_NOT_BUILT = "It was left out of this build. Build the study without --only to fill it in."


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def _timed(announcement: str, name: str) -> Iterator[None]:
    _tell(announcement)
    started = time.perf_counter()
    yield
    _tell(f"  {name} took {time.perf_counter() - started:.1f} s")


@dataclass
class Build:
    source: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    out: Path | None = None
    only: Sequence[str] = ()
    companion: str | None = None

    def __post_init__(self) -> None:
        self.study = open_study(self.source, self.changes)
        for chapter in self.only:
            check_parameters(chapter, {})
        is_published = self.source == PUBLISHED_STUDY
        self.folder = self.out or Path("_book", "" if is_published else self.study.name)
        as_committed = is_published and not self.changes and not self.only
        self.executes = not as_committed or is_downloaded(PUBLISHED_STUDY)

    def run(self) -> Path:
        """Returns the front page. Until the last step, nothing in the book's folder changes."""
        quarto = find_quarto()
        # A plain `quarto render` writes to the default folder too, and leaves no manifest.
        protect = self.folder.resolve() != ROOT / "_book" and self.folder != Path("_book")
        if protect:
            pages = [f"notebooks/{name}{end}" for name in chapters() for end in (".html", ".ipynb")]
            refuse_to_overwrite(self.folder, ["index.html", "CITATION.cff", *pages])
        with tempfile.TemporaryDirectory(prefix="heldout-") as scratch:
            project, results = Path(scratch), Path(scratch, "results")
            (project / "notebooks").mkdir()
            results.mkdir()
            signatures = self._execute(project) if self.executes else self._copy_committed(project)
            found = read_results(results)
            ordered = {name: found[name] for name in chapters()}
            self._prepare(project, ordered)
            with _timed("Rendering", "Quarto"):
                render(quarto, project)
            site = project / "_book"
            shutil.copytree(results, site / "results", dirs_exist_ok=True)
            for path, content in endpoints(ordered).items():
                write_whole(site / path, json.dumps(content))
            install(site, self.folder, signatures, protect)
        return self.folder / "index.html"

    def _copy_committed(self, project: Path) -> dict[str, str]:
        _tell(
            f"The data of {PUBLISHED_STUDY} is not here, so its book is rendered from the "
            "committed notebooks, not executed. `make data` or `heldout download` fetches it."
        )
        shutil.copytree(committed_results(PUBLISHED_STUDY), project / "results", dirs_exist_ok=True)
        for notebook in chapters().values():
            shutil.copyfile(notebook, project / "notebooks" / notebook.name)
        return {}

    def _parameters(self, chapter: str) -> dict[str, Any]:
        checked = check_parameters(chapter, self.study.chapters.get(chapter, {}))
        return {"study": self.source, "changes": dict(self.changes)} | checked

    @cached_property
    def _provenance(self) -> Result:
        """Reads the data, so that a faulty file is refused before any notebook starts."""
        data = LoadedStudy.read(self.study)
        if reason := data.panel.shortfall():
            _tell(f"{reason} Chapters that need more will say so.")
        return provenance(data)

    def _signatures(self) -> dict[str, str]:
        """Equal for two builds of a chapter exactly when they would give the same page."""
        files = [*sorted(PACKAGE.rglob("*.py")), ROOT / "data" / "published.toml"]
        shared = [self._provenance[part] for part in ("study", "settings", "inputs")]
        common = fingerprint(shared, self.source, [sha256(path) for path in files])
        return {
            name: fingerprint(common, sha256(path), self.study.chapters.get(name, {}))
            for name, path in chapters().items()
        }

    def _execute(self, project: Path) -> dict[str, str]:
        """Fill the project's notebooks and results. Returns the signatures of those that ran."""
        signatures = self._signatures()
        earlier = read_manifest(self.folder)["signatures"]
        with running_kernel(**{RESULTS_VARIABLE: str(project / "results")}) as kernel:
            for name in chapters():
                asked_for = name in self.only or not self.only
                if not asked_for and name not in earlier:
                    self._leave_empty(name, _NOT_BUILT, project)
                    del signatures[name]
                elif (
                    asked_for or earlier[name] != signatures[name] or not self._keep(name, project)
                ):
                    self._run_chapter(name, project, kernel)
        return signatures

    def _keep(self, name: str, project: Path) -> bool:
        """Carry a chapter over from the last build, unless it quotes others or a file is gone."""
        files = [Path("notebooks", f"{name}.ipynb"), Path("results", f"{name}.json")]
        if not all((self.folder / file).is_file() for file in files):
            return False
        result = read_versioned(self.folder / files[1])
        files += [Path("results", file) for file in result.get("files", [])]
        if result.get("summarises") or not all((self.folder / file).is_file() for file in files):
            return False
        for file in files:
            write_whole(project / file, (self.folder / file).read_bytes())
        return True

    def _run_chapter(self, name: str, project: Path, kernel: KernelManager) -> None:
        source = chapters()[name]
        try:
            with _timed(f"Running {name}", name):
                notebook = execute(source, self._parameters(name), kernel)
            nbformat.write(notebook, project / "notebooks" / source.name)
        except Unsupported as lack:
            _tell(f"  {name} has no results: {lack}")
            self._leave_empty(name, str(lack), project)
        if not (project / "results" / f"{name}.json").exists():
            raise HeldOutError(f"{source.name} stored no result: end it with chapter.finish(...).")

    def _leave_empty(self, name: str, reason: str, project: Path) -> None:
        source = chapters()[name]
        nbformat.write(placeholder(source, reason), project / "notebooks" / source.name)
        write_result(
            project / "results", self._provenance | {"chapter": name, "params": {}, "lacks": reason}
        )

    def _prepare(self, project: Path, results: Mapping[str, Result]) -> None:
        for name in _SOURCES:
            shutil.copyfile(ROOT / name, project / name)
        shutil.copytree(ROOT / "site", project / "site", copy_function=shutil.copyfile)
        write_whole(project / SUMMARY, front_page(results))
        if "metrics" in results["baseline"]:
            write_whole(project / "results" / "model-card.md", model_card(results["baseline"]))
        settings = book_settings()
        settings["heldout"] = {"kind": self.study.kind, "executed": self.executes}
        if self.companion:
            settings["heldout"]["companion"] = quote(self.companion, safe="/:.")
        write_whole(project / "_quarto.yml", yaml.safe_dump(settings, sort_keys=False))
