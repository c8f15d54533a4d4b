"""Cell magics, through which a notebook's prose is written as prose."""

import re
from typing import Any

from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand

from heldout.report.page import Page, say
from heldout.report.prose import fill, paragraphs

PROSE_MAGICS = ("say", "answer", "front_page", "figure", "table", "caveats")


@magics_class
class Prose(Magics):
    """A figure or table that is None, and prose that comes out empty, are left out."""

    def __init__(self, shell: Any, page: Page) -> None:
        super().__init__(shell)
        self._page, self._variables = page, shell.user_ns

    @no_var_expand
    @cell_magic
    def say(self, line: str, cell: str) -> None:
        """%%say: Markdown."""
        if markdown := fill(cell, self._variables):
            say(markdown)

    @no_var_expand
    @cell_magic
    def answer(self, line: str, cell: str) -> None:
        """%%answer: the conclusion, which the book lifts to the top of the page."""
        self._page.answer(fill(cell, self._variables))

    @no_var_expand
    @cell_magic
    def front_page(self, line: str, cell: str) -> None:
        """%%front_page ROLE: a sentence or two for the front page."""
        if sentences := paragraphs(fill(cell, self._variables)):
            self._page.front_page(**{line.strip() or "lesson": " ".join(sentences)})

    @no_var_expand
    @cell_magic
    def figure(self, line: str, cell: str) -> None:
        """%%figure VARIABLE [KIND ...]: paragraphs for the title, the caption and the alt text."""
        name, *kinds = line.split()
        if (figure := self._variables[name]) is not None:
            title, caption, alt, *_ = *paragraphs(fill(cell, self._variables)), "", ""
            alt = re.sub("<[^>]+>", "", alt or f"{title.rstrip('.')}. {caption}")
            self._page.figure(name, figure, caption, alt, kinds, title)

    @no_var_expand
    @cell_magic
    def table(self, line: str, cell: str) -> None:
        """%%table VARIABLE [KIND]: the caption."""
        name, *kind = line.split()
        if (table := self._variables[name]) is not None:
            caption = " ".join(paragraphs(fill(cell, self._variables)))
            self._page.table(name, table, caption, kind[0] if kind else None)

    @no_var_expand
    @cell_magic
    def caveats(self, line: str, cell: str) -> None:
        """%%caveats: a list, which ends the chapter."""
        items = re.split(r"(?m)^- ", fill(cell, self._variables))
        self._page.finish([" ".join(item.split()) for item in items if item.strip()])
