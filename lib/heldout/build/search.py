"""The index that Quarto's search box reads. Quarto's own would hold code, and no country pages."""

import html
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from selectolax.lexbor import LexborHTMLParser, LexborNode

from heldout.build.marks import SIMULATED, plain_title
from heldout.countries import country_name, spellings

Entry = dict[str, str | list[str]]
_NOT_PROSE = (
    "script, style, svg, header, h1, .code-fold, .sourceCode, .command, #rerun-this-chapter, "
    ".banner, .simulated-mark, .cite, .csv, .figure-csv, .chart, .tiles, .finder, #refs[style]"
)
# What every country's page says alike.
_NOT_OF_THE_COUNTRY = "header, .banner, .about, .chart, .chart-note, .elsewhere, .figure-csv"


def search_index(pages: Mapping[str, str], simulated: bool) -> list[Entry]:
    """`pages` holds the HTML at each path. site/search.js reads a country's `names`."""
    entries = []
    for path, page in sorted(pages.items()):
        is_country, code = path.startswith("countries/"), PurePosixPath(path).stem
        names: Entry = {"names": [*spellings()[code], code]} if is_country else {}
        for href, title, section, words in (_country if is_country else _sections)(path, page):
            entry: Entry = {"objectID": href, "href": href, "title": SIMULATED * simulated + title}
            entries.append(entry | {"section": section, "text": html.escape(words, False)} | names)
    return entries


def _country(path: str, page: str) -> Iterator[tuple[str, str, str, str]]:
    """The page's summary, each of its events and alarms, and what is left of each section."""
    name = country_name(PurePosixPath(path).stem)
    main = _main(LexborHTMLParser(page), _NOT_OF_THE_COUNTRY)
    yield path, name, "", " ".join(map(_words, main.css(".verdict")))
    for item in main.css("li[id]"):
        title = " ".join(map(_words, item.css("b, time")[:1]))
        yield f"{path}#{item.id}", name, title, _words(item).removeprefix(title).lstrip(": ")
        item.remove()
    for heading in main.css("section > h2[id]:not(#caveats)"):
        section, title = heading.parent, _words(heading)
        assert section is not None
        yield f"{path}#{heading.id}", name, title, _words(section).removeprefix(title).strip()


def _main(document: LexborHTMLParser, unwanted: str) -> LexborNode:
    (main,) = document.css("main")
    for node in reversed(main.css(unwanted)):
        node.remove()
    return main


def _sections(path: str, page: str) -> Iterator[tuple[str, str, str, str]]:
    document = LexborHTMLParser(page)
    title = plain_title(document.css("title")[0].text())
    main = _main(document, _NOT_PROSE)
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
