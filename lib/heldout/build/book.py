"""Builds one study's book: execute the chapters, write what follows from them, render, install."""

import json
import os
import shutil
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from heldout.build.chapters import (
    book_settings,
    chapter_name,
    chapters,
    check_parameters,
    open_study,
)
from heldout.build.country_pages import country_pages
from heldout.build.credits import credited, footer
from heldout.build.endpoints import endpoints
from heldout.build.front_page import SUMMARY, front_page
from heldout.build.install import install, refuse_to_overwrite
from heldout.build.marks import Marks
from heldout.build.model_card import model_card
from heldout.build.progress import tell, timed
from heldout.build.quarto import SITE, find_quarto, render
from heldout.build.runs import COMMITTED, Runs, copy_committed
from heldout.build.search import search_index
from heldout.errors import HeldOutError
from heldout.files import write_whole
from heldout.paths import INSTALLED, PUBLISHED_STUDY, ROOT
from heldout.report.record import RESULTS_VARIABLE
from heldout.report.rerun import rerun_command
from heldout.report.results import Result, read_results
from heldout.sources.download import is_downloaded
from heldout.sources.snapshot import SNAPSHOT_VARIABLE

_SOURCES = ("index.qmd", "references.qmd", "CITATION.cff")


@dataclass
class Build:
    source: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    out: Path | None = None
    only: Sequence[str] = ()
    companion: str | None = None
    own: Sequence[Path] = ()
    site_url: str | None = None
    code_url: str | None = None

    def __post_init__(self) -> None:
        self._book = chapters(self.own)
        self._own_names = [chapter_name(path) for path in self.own]
        for chapter in self.only:
            check_parameters(chapter, {}, self._book)
        for address in filter(None, (self.site_url, self.code_url)):
            if not address.startswith(("https://", "http://")):
                raise HeldOutError(f"{address}: an address starts with https:// or http://.")
        as_committed = self.source == PUBLISHED_STUDY and not (
            self.changes or self.only or self.own
        )
        self.executes = not as_committed or is_downloaded(PUBLISHED_STUDY)

    def run(self) -> Path:
        """Returns the front page. Until the last step, nothing in the book's folder changes."""
        with tempfile.TemporaryDirectory(prefix="heldout-") as scratch:
            project = Path(scratch, "project")
            # The snapshot holds pickles, so it must lie in a folder that only this build can write.
            variables = {SNAPSHOT_VARIABLE: scratch, RESULTS_VARIABLE: str(project / "results")}
            os.environ.update(variables)
            try:
                return self._run_in(project)
            finally:
                for name in variables:
                    del os.environ[name]

    def _run_in(self, project: Path) -> Path:
        self._study = study = open_study(self.source, self.changes, self._book)
        folder = self.out or Path(SITE, "" if self.source == PUBLISHED_STUDY else study.name)
        quarto = find_quarto()
        # In a clone, a plain `quarto render` writes to _book too, and leaves no manifest.
        protect = INSTALLED or folder.resolve() != (ROOT / SITE).resolve()
        if protect:
            files = [f"notebooks/{name}{end}" for name in self._book for end in (".html", ".ipynb")]
            refuse_to_overwrite(folder, ["index.html", "CITATION.cff", *files])

        signatures = self._fill(project, folder)
        found = read_results(project / "results")
        results = {name: found[name] for name in self._book}
        self._prepare(project, results)
        with timed("Rendering the book", "Quarto"):
            render(quarto, project)
        site = project / SITE
        with timed(f"Writing {folder}", "writing"):
            shutil.copytree(project / "results", site / "results")
            self._finish(site, results, self._marks(folder, signatures))
            install(site, folder, signatures, protect)
        return folder / "index.html"

    def _fill(self, project: Path, folder: Path) -> dict[str, str]:
        for part in ("notebooks", "results"):
            (project / part).mkdir(parents=True)
        if not self.executes:
            tell(
                f"The data of {PUBLISHED_STUDY} is not here, so its book is rendered from the "
                "committed notebooks, not executed. `make data` or `heldout download` fetches it."
            )
            return copy_committed(self._book, project)
        runs = Runs(self.source, self.changes, self._study, self._book, self._own_names, project)
        return runs.fill(self.only, folder)

    def _prepare(self, project: Path, results: Mapping[str, Result]) -> None:
        for name in _SOURCES:
            shutil.copyfile(ROOT / name, project / name)
        shutil.copytree(ROOT / "site", project / "site", copy_function=shutil.copyfile)
        write_whole(project / SUMMARY, front_page(results))
        if "metrics" in results["baseline"]:
            write_whole(project / "results" / "model-card.md", model_card(results["baseline"]))
        sources = credited(results, self._study)
        settings = book_settings()
        settings["book"]["chapters"] += [f"notebooks/{name}.ipynb" for name in self._own_names]
        settings["book"]["page-footer"]["center"] = footer(sources)
        # The search box stays, and `_finish` writes its index.
        settings["format"]["html"]["search"] = False
        settings["heldout"] = {
            "sources": dict.fromkeys(sources, True),
            "country_pages": True,
            "own_chapters": self._own_names,
        }
        write_whole(project / "_quarto.yml", yaml.safe_dump(settings, sort_keys=False))

    def _finish(self, site: Path, results: Mapping[str, Result], marks: Marks) -> None:
        paths = ["index.html", "references.html", *(f"notebooks/{name}.html" for name in results)]
        files = {path: (site / path).read_text("utf-8") for path in paths}
        sources = credited(results, self._study)
        files |= country_pages(results, files["notebooks/countries.html"], sources)
        pages = {path: page for path, page in files.items() if path.endswith(".html")}
        files |= {path: marks.put_on(path, page) for path, page in pages.items()}
        files["search.json"] = json.dumps(search_index(pages, self._study.kind == "simulated"))
        files |= {path: json.dumps(content) for path, content in endpoints(results).items()}
        for path, content in files.items():
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_text(content, "utf-8")

    def _marks(self, folder: Path, signatures: Mapping[str, str]) -> Marks:
        given = [("--out", self.out), ("--companion", self.companion)]
        given += [("--chapter", path) for path in self.own]
        options = [str(word) for option in given if option[1] for word in option]
        program = _program()
        # The address is that of _book, where the book lies in a folder below it.
        below = folder.parts[1:] if folder.parts[:1] == (SITE,) else ()
        return Marks(
            self._study,
            {c: rerun_command(program, self.source, c, self.changes, options) for c in self._book},
            committed=[name for name, signature in signatures.items() if signature == COMMITTED],
            own=self._own_names,
            companion=self.companion,
            site_url=self.site_url and "/".join([self.site_url.rstrip("/"), *below]),
            code_url=self.code_url,
        )


def _program() -> str:
    """The shortest name that starts this copy of heldout from the current folder."""
    script = shutil.which("heldout", path=sysconfig.get_path("scripts"))
    if script and Path(script).is_relative_to(Path.cwd()):
        return str(Path(script).relative_to(Path.cwd()))
    return script if script and script != shutil.which("heldout") else "heldout"
