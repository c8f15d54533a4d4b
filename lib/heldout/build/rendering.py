"""Renders only the pages that differ from the study's last render, which the cache holds."""

import json
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from heldout.build.progress import tell, timed
from heldout.build.quarto import render
from heldout.errors import HeldOutError
from heldout.files import replacing

SUMMARY = "_summary.md"
SITE = "_book"
# What Quarto knows of other pages: their labels and their citations.
_LABELS, _CITATIONS = ".quarto/xref", ".quarto/cites"
# Each page then pays for Quarto's start, so past this many one run for all of them is quicker.
_MOST_PAGES_APART = 4


def render_book(quarto: str, project: Path, archive: Path) -> Path:
    """Returns the site, which is the same whether all of its pages were rendered or a few."""
    with tempfile.TemporaryDirectory(prefix="heldout-") as scratch:
        last = Path(scratch, "last")
        pages = _changed_pages(project, last) if _unpack(archive, last) else None
        if pages is None or not _render_apart(quarto, project, last, pages):
            with timed("Rendering every page", "Quarto"):
                render(quarto, project)
    with replacing(archive) as part, ZipFile(part, "w") as packed:
        for name in [*_sources(project), *_files(project, SITE, _LABELS, _CITATIONS)]:
            packed.writestr(name, (project / name).read_bytes())
    return project / SITE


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


def _changed_pages(project: Path, last: Path) -> list[str] | None:
    """None when a change can reach every page."""
    if (names := _sources(project)) != _sources(last):
        return None
    changed = [n for n in names if (project / n).read_bytes() != (last / n).read_bytes()]
    pages = list(dict.fromkeys("index.qmd" if name == SUMMARY else name for name in changed))
    apart = all(page.endswith(".ipynb") or page == "index.qmd" for page in pages)
    return pages if apart and len(pages) <= _MOST_PAGES_APART else None


def _render_apart(quarto: str, project: Path, last: Path, pages: list[str]) -> bool:
    """False, with the project untouched, when the other pages turn out to need rendering too."""

    def render_page(page: str) -> Path:
        # Two Quartos cannot share a folder.
        copy = last.with_name(f"page-{pages.index(page)}")
        shutil.copytree(project, copy, ignore=shutil.ignore_patterns("results"))
        shutil.copytree(last / ".quarto", copy / ".quarto")
        render(quarto, copy, page)
        return copy

    names = ", ".join(Path(page).stem for page in pages) or "no page: none has changed"
    try:
        with timed(f"Rendering {names}", "Quarto"), ThreadPoolExecutor(_at_once()) as threads:
            copies = dict(zip(pages, threads.map(render_page, pages), strict=True))
    except HeldOutError:
        # It may refer to a label that another changed page has only just gained.
        return False
    if any(_outline(copy, page) != _outline(last, page) for page, copy in copies.items()):
        tell("A title, label or citation has changed, and other pages may show it.")
        return False
    for page, copy in copies.items():
        figures = Path(page).with_name(f"{Path(page).stem}_files")
        shutil.rmtree(last / SITE / figures, ignore_errors=True)
        if page != "index.qmd":
            # Quarto fills the gap with a redirect.
            (copy / SITE / "index.html").unlink(missing_ok=True)
        shutil.copytree(copy / SITE, last / SITE, dirs_exist_ok=True)
    for folder in (SITE, ".quarto"):
        shutil.move(last / folder, project / folder)
    return True


def _at_once() -> int:
    return 2 * (os.cpu_count() or 1)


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
