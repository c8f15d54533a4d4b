"""Renders only the pages that differ from the study's last render, which the cache holds."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

from heldout.build.execute import INJECTED
from heldout.build.progress import tell, timed
from heldout.build.quarto import render
from heldout.errors import HeldOutError
from heldout.files import replacing

SUMMARY = "_summary.md"
SITE = "_book"
# What Quarto knows of other pages, and what it takes two seconds to learn of the theme.
_LABELS, _CITATIONS, _THEME = ".quarto/xref", ".quarto/cites", ".quarto/project-cache"
# Each page then pays for Quarto's start, so past this many one run for all of them is quicker.
_MOST_PAGES_APART = 4


class Renderer:
    """The site is the same whether all of its pages were rendered or a few."""

    def __init__(self, quarto: str, project: Path, archive: Path) -> None:
        self._quarto, self._project, self._archive = quarto, project, archive
        self._theme_archive = archive.with_name(".theme.zip")
        self._scratch = tempfile.TemporaryDirectory(prefix="heldout-")
        self._last = Path(self._scratch.name, "last")
        self._has_last = _unpack(archive, self._last)
        self._threads = ThreadPoolExecutor(_MOST_PAGES_APART)
        self._started: dict[str, Future[Path]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown()
        self._scratch.cleanup()

    def start(self, source: str) -> None:
        """Begin on a page whose source is final, while other chapters still run."""
        has_room = len(self._started) < _MOST_PAGES_APART and source not in self._started
        if self._has_last and has_room and (self._last / source).exists() and self._differs(source):
            self._started[source] = self._threads.submit(self._render_page, source)

    def finish(self) -> Path:
        """Returns the site."""
        changed = self._changed_sources()
        if changed is None or not self._render_apart(changed):
            with timed("Rendering every page", "Quarto"):
                self._render_with_theme(self._project, ".")
            _pack(self._project, _files(self._project, _THEME), self._theme_archive)
        made = _files(self._project, SITE, _LABELS, _CITATIONS)
        _pack(self._project, _sources(self._project) + made, self._archive)
        return self._project / SITE

    def _differs(self, source: str) -> bool:
        return _shown(self._project / source) != _shown(self._last / source)

    def _changed_sources(self) -> list[str] | None:
        """None when a change can reach every page."""
        if not self._has_last or (sources := _sources(self._project)) != _sources(self._last):
            return None
        changed = list(filter(self._differs, sources))
        apart = all(source.endswith(".ipynb") or source == SUMMARY for source in changed)
        return changed if apart and len(changed) <= _MOST_PAGES_APART else None

    def _render_with_theme(self, folder: Path, page: str) -> None:
        if not _unpack(self._theme_archive, folder):
            shutil.rmtree(folder / _THEME, ignore_errors=True)
        render(self._quarto, folder, page)

    def _render_page(self, source: str) -> Path:
        # In a copy of the last project, as two Quartos cannot share a folder.
        copy = Path(tempfile.mkdtemp(dir=self._scratch.name), "project")
        shutil.copytree(self._last, copy, ignore=shutil.ignore_patterns(SITE))
        shutil.copyfile(self._project / source, copy / source)
        self._render_with_theme(copy, _page(source))
        return copy

    def _render_apart(self, sources: list[str]) -> bool:
        """False, with the project untouched, when the other pages need rendering too."""
        names = ", ".join(Path(_page(source)).stem for source in sources)
        with timed(f"Rendering {names or 'no page: none has changed'}", "Quarto"):
            for source in sources:
                self.start(source)
            try:
                copies = {_page(source): self._started[source].result() for source in sources}
            except HeldOutError:
                # It may refer to a label that another changed page has only just gained.
                return False
        if any(_outline(copy, page) != _outline(self._last, page) for page, copy in copies.items()):
            tell("A title, label or citation has changed, and other pages may show it.")
            return False
        site = self._last / SITE
        for page, copy in copies.items():
            shutil.rmtree(site / f"{Path(page).with_suffix('')}_files", ignore_errors=True)
            if page != "index.qmd":
                # Quarto fills the gap with a redirect.
                (copy / SITE / "index.html").unlink(missing_ok=True)
            shutil.copytree(copy / SITE, site, dirs_exist_ok=True)
        for notebook in self._project.glob("notebooks/*.ipynb"):
            shutil.copyfile(notebook, site / "notebooks" / notebook.name)
        for folder in (SITE, ".quarto"):
            shutil.move(self._last / folder, self._project / folder)
        return True


def _page(source: str) -> str:
    return "index.qmd" if source == SUMMARY else source


def _shown(source: Path) -> Any:
    """Without the cell of parameters that papermill adds, which no page shows."""
    if source.suffix != ".ipynb":
        return source.read_bytes()
    notebook = json.loads(source.read_bytes())
    return notebook["metadata"], [cell for cell in notebook["cells"] if cell.get("id") != INJECTED]


def _pack(folder: Path, names: Iterable[str], archive: Path) -> None:
    with replacing(archive) as part, ZipFile(part, "w") as packed:
        for name in names:
            packed.writestr(name, (folder / name).read_bytes())


def _unpack(archive: Path, folder: Path) -> bool:
    try:
        with ZipFile(archive) as packed:
            packed.extractall(folder)
    except (OSError, BadZipFile):
        return False
    return True


def _files(project: Path, *folders: str) -> list[str]:
    paths = (path for folder in folders for path in (project / folder).rglob("*"))
    return sorted(path.relative_to(project).as_posix() for path in paths if path.is_file())


def _sources(project: Path) -> list[str]:
    top = [path.name for path in project.iterdir() if path.is_file() and path.name[0] != "."]
    return sorted(top) + _files(project, "site", "notebooks")


def _outline(project: Path, page: str) -> list[Any]:
    """What other pages can show of this one."""

    def read(name: str) -> Any:
        return json.loads((project / name).read_text("utf-8"))

    (index,) = read(f"{_LABELS}/INDEX")[page].values()
    labels = read(f"{_LABELS}/{index}")
    # A figure is referred to by its number, and a section by its title too.
    entries = {
        entry["key"]: (entry["order"], entry["key"].startswith("sec-") and entry.get("caption"))
        for entry in labels["entries"]
    }
    html = (project / SITE / page).with_suffix(".html").read_text("utf-8")
    sidebar = re.findall(r'(?s)<nav id="quarto-sidebar".*?</nav>', html)
    return [entries, labels["headings"], sidebar, read(f"{_CITATIONS}/index.json").get(page)]
