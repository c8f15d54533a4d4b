"""A page and a JSON file for every country. Quarto would take minutes to render so many."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import jinja2
from bs4 import BeautifulSoup
from markupsafe import Markup, escape

from heldout.countries import countries
from heldout.paths import ROOT
from heldout.report import figures, still, text, theme
from heldout.report.country_facts import country_facts
from heldout.report.results import Result

# Stand in the frame for what differs from page to page.
_NAME, _BODY = "COUNTRY-NAME-HERE", "COUNTRY-BODY-HERE"


def _frame(rendered: str) -> str:
    """The book's look and navigation, from a page that Quarto rendered at the same depth."""
    page = BeautifulSoup(rendered, "html.parser")
    for title in page.select("title"):
        title.string = " \u2013 ".join([_NAME, title.text.rpartition(" \u2013 ")[2]])
    for title in page.select("main h1, .breadcrumb-item:last-child"):
        title.string = _NAME
    for part in page.select("#TOC, .page-navigation, script[src$='finder.js']"):
        part.decompose()
    main = page.select("main")[0]
    kept = [part.extract() for part in main.select("#title-block-header, .banner")]
    main.clear()
    main.extend([*kept, _BODY])
    return str(page)


def _day(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day.day} {day:%B %Y}"


def _timeline(
    name: str,
    first: str,
    step_days: int,
    scores: Sequence[float | None],
    *,
    alt: str,
    kind: str,
    scale: float = 1,
    **options: Any,
) -> Markup:
    # A week's score is drawn at its middle.
    start, step = date.fromisoformat(first) + timedelta(step_days // 2), timedelta(step_days)
    by_day = {start + n * step: score and scale * score for n, score in enumerate(scores)}
    spec = figures.timeline_parts(by_day, **options)
    spec["layout"]["template"] = theme.template(kind)
    return Markup(f'<div class="chart">{still.draw(spec, name, alt)}</div>')


def country_pages(results: Mapping[str, Result], rendered: str) -> dict[str, str]:
    """Each path's content. `rendered` is the HTML of the book's "Look up a country"."""
    jinja = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters |= {name: getattr(text, name) for name in ("score", "percent", "count")}
    jinja.filters |= {"day": _day, "badge": lambda kind: Markup(text.badges([kind]))}
    template = jinja.from_string((ROOT / "site" / "country.html.jinja").read_text("utf-8"))
    frame, study = _frame(rendered), next(iter(results.values()))["study"]
    files: dict[str, str] = {}
    for code in countries():
        facts = country_facts(code, results)
        body = template.render(facts, about=study, timeline=_timeline)
        page = frame.replace(_NAME, escape(facts["name"])).replace(_BODY, body)
        files |= {f"countries/{code}.html": page, f"v1/countries/{code}": json.dumps(facts)}
    return files
