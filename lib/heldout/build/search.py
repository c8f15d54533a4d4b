"""The index that Quarto's search box reads. Quarto's own would hold code, and no country pages."""

import html
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from selectolax.lexbor import LexborHTMLParser, LexborNode

from heldout.build.marks import SIMULATED, plain_title
from heldout.countries import country_name, spellings

Entry = dict[str, str]
_NOT_PROSE = (
    "script, style, svg, header, h1, .code-fold, .sourceCode, .command, #rerun-this-chapter, "
    ".banner, .simulated-mark, .cite, .csv, .chart, .tiles, .finder, #refs[style]"
)


def search_index(pages: Mapping[str, str], simulated: bool) -> list[Entry]:
    """`pages` holds the HTML at each path."""
    mark = SIMULATED if simulated else ""
    return [
        {"objectID": f"{href} {section}", "href": href, "title": mark + title, "section": section}
        | {"text": html.escape(words, quote=False)}
        for path, page in sorted(pages.items())
        for href, title, section, words in (
            _country(path) if path.startswith("countries/") else _sections(path, page)
        )
    ]


def _country(path: str) -> Iterator[tuple[str, str, str, str]]:
    code = PurePosixPath(path).stem
    name = country_name(code)
    # A field that equals the query outranks any that holds it, as Romania holds Oman.
    for spelling in dict.fromkeys([name, code, *spellings()[code]]):
        yield path, name, spelling, f"The page for {name} ({code})."


def _sections(path: str, page: str) -> Iterator[tuple[str, str, str, str]]:
    document = LexborHTMLParser(page)
    title = plain_title(document.css("title")[0].text())
    (main,) = document.css("main")
    for node in reversed(main.css(_NOT_PROSE)):
        node.remove()
    sections = []
    for section in main.css("section.level2[id]"):
        heading = section.css("h2")[0]
        name = heading.text()
        heading.remove()
        sections.append((f"{path}#{section.id}", title, name, _words(section)))
        section.remove()
    yield path, title, "", _words(main)
    yield from sections


def _words(node: LexborNode) -> str:
    return " ".join(node.text().split())
