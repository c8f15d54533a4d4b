"""What a built page says of its book: the kind of data, the other book, how to cite and rerun.

These go in after Quarto, so that a new date, address or option needs no page rendered again.
"""

import html
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import yaml

from heldout.paths import ROOT
from heldout.study import Study

BOOK = "Held Out"
SIMULATED = "[Simulated] "
_WARNING = (
    '<p class="simulated-warning"><strong>Simulated data.</strong> '
    "Nothing in this book describes a real country.</p>"
)
_STRIP = '<p class="simulated-mark" aria-hidden="true">Simulated data: made-up numbers</p>'


@dataclass(frozen=True)
class Marks:
    study: Study
    commands: Mapping[str, str]  # by chapter
    committed: Collection[str] = ()  # the chapters that were not executed
    own: Collection[str] = ()  # the user's chapters, which the other book may lack
    companion: str | None = None
    site_url: str | None = None
    code_url: str | None = None

    def put_on(self, path: str, page: str) -> str:
        """`path` is the page's place in the book, such as notebooks/pooling.html."""
        chapter = PurePosixPath(path).stem if path.startswith("notebooks/") else None
        title = re.findall("<title>(.*?)</title>", page)[0]
        foot = self._banner(path, chapter) + self._citation(path, title)
        page = _swap(page, r'<p class="banner\b.*?</p>', "")
        # Quarto's label omits the chapter's number, so voice control would miss the link.
        page = re.sub(r'(class="pagination-link") aria-label="[^"]*"', r"\1", page)
        if self.study.kind == "simulated":
            page, foot = _swap(page, "<title>", f"<title>{SIMULATED}"), foot + _STRIP
            page = re.sub(r"<main\b[^>]*>", rf"\g<0>{_WARNING}", page, count=1)
        if chapter:
            command = f'<pre class="command rerun"><code>{html.escape(self.commands[chapter])}'
            page = _swap(page, '<pre class="command rerun"><code>[^<]*', command)
            link = f'<a class="notebook" href="{quote(chapter)}.ipynb"'
            page = _swap(page, '<a class="notebook" href="[^"]*"', link)
        if self.code_url:
            address = html.escape(self.code_url)
            where = f'The code is at <a href="{address}">{address}</a>.'
            page = _swap(page, '<span class="code-address">.*?</span>', where)
        return f"{foot}\n</main>".join(page.rsplit("</main>", 1))

    def _banner(self, path: str, chapter: str | None) -> str:
        simulated = self.study.kind == "simulated"
        notes = [f"<strong>{self.study.kind.capitalize()} data.</strong>"]
        if chapter in self.committed or {*self.commands} <= {*self.committed}:
            notes.append("Rendered from the committed notebooks, not executed for this build.")
        elif self.committed and not chapter:
            notes.append("Some chapters are as committed, not executed for this build.")
        if self.companion:
            page = "index.html" if chapter in self.own else path
            address = "../" * path.count("/") + quote(f"{self.companion.rstrip('/')}/{page}")
            other = "the book on real data" if simulated else "the book on simulated data"
            this = "" if page == "index.html" else "this page in "
            notes.append(f'See <a href="{address}">{this}{other}</a>.')
        return f'<p class="banner">{" ".join(notes)}</p>'

    def _citation(self, path: str, title: str) -> str:
        today, name, work = date.today(), plain_title(title), _release()
        authors = ", ".join(author["name"] for author in work["authors"])
        parts = [
            f"{authors} ({date.fromisoformat(work['date-released']).year}).",
            "" if name == BOOK else f"“{name}{'' if name.endswith(('?', '.', '!')) else '.'}”",
            f"{'In ' * (name != BOOK)}<i>{html.escape(work['title'])}</i>",
            f"Version {work['version']}, released {work['date-released']}.",
            f"Study: {html.escape(self.study.title)} ({self.study.kind} data).",
            f"Built {today.day} {today:%B %Y}.",
        ]
        if self.site_url:
            address = f"{self.site_url.rstrip('/')}/{quote(path.removesuffix('index.html'))}"
            parts.append(html.escape(address))
        words = " ".join(filter(None, parts))
        return f'<p class="cite"><strong>Cite this page.</strong> <span>{words}</span></p>'


@cache
def _release() -> dict[str, Any]:
    return dict(yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8")))


def plain_title(title: str) -> str:
    """A page's <title> without the chapter's number and the book's name."""
    return re.sub(rf"\d+(&nbsp;|\xa0) |Appendix \w+ — | \u2013 {BOOK}$", "", title, count=2)


def _swap(page: str, pattern: str, replacement: str) -> str:
    return re.sub(pattern, lambda _: replacement, page, count=1, flags=re.S)
