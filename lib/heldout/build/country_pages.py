"""A page and a JSON file for every country. Quarto would take minutes to render so many."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import partial
from operator import itemgetter

import jinja2
from bs4 import BeautifulSoup
from markupsafe import Markup, escape

from heldout.build.country_charts import chart, close_view, scores_chart, series
from heldout.countries import countries
from heldout.paths import ROOT
from heldout.report import text
from heldout.report.country_facts import Facts, country_facts, distinct_events
from heldout.report.results import Result
from heldout.report.signal_chart import signal_chart

# Stand in the frame for what differs from page to page.
_NAME, _BODY = "COUNTRY-NAME-HERE", "COUNTRY-BODY-HERE"
_LONG_GAP_DAYS, _EVENTS_NAMED = 14, 3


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
    kept = [part.extract() for part in main.select("#title-block-header")]
    main.clear()
    main.extend([*kept, _BODY])
    return str(page)


def _day(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day.day} {day:%B %Y}"


def _days(span: Mapping[str, str]) -> str:
    return " to ".join(dict.fromkeys([_day(span["first"]), _day(span["last"])]))


def _years(span: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys(day[:4] for day in span))


def _periods(spans: Iterable[Sequence[str]]) -> str:
    def month(iso: str) -> str:
        return f"{date.fromisoformat(iso):%B %Y}"

    return "; ".join(
        dict.fromkeys(f"{month(a)} to {month(b)}" for a, b in sorted(map(tuple, spans)))
    )


def _length_in_days(span: Mapping[str, str]) -> int:
    return (date.fromisoformat(span["last"]) - date.fromisoformat(span["first"])).days + 1


def _long_gaps(gaps: Iterable[Mapping[str, str]]) -> list[dict[str, str]]:
    """The unmonitored spans that the summary names. Those that touch become one."""
    joined: list[dict[str, str]] = []
    for gap in gaps:
        if joined and _length_in_days({"first": joined[-1]["last"], "last": gap["first"]}) == 2:
            joined[-1]["last"] = gap["last"]
        else:
            joined.append(dict(gap))
    return [gap for gap in joined if _length_in_days(gap) >= _LONG_GAP_DAYS]


def _main_events(listed: Sequence[Facts]) -> list[Facts]:
    """Those that the summary names: full shutdowns first, and of these the ones that we found."""
    order = sorted(
        (event for event in listed if event["outcome"] != "merged"),
        key=lambda event: (event["kind"] != "full shutdown", event["outcome"] != "found"),
    )
    return sorted(order[:_EVENTS_NAMED], key=itemgetter("date"))


def country_pages(
    results: Mapping[str, Result], rendered: str, credited: Collection[str] = ()
) -> dict[str, str]:
    """Each path's content. `rendered` is the HTML of the book's "Look up a country"."""
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "site"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        name: getattr(text, name) for name in ("score", "percent", "count", "of", "listing")
    }
    jinja.filters |= {"day": _day, "badge": lambda kind: Markup(text.badges([kind]))}
    jinja.filters |= {"days": _days, "years": _years, "length_in_days": _length_in_days}
    jinja.filters["periods"] = _periods
    jinja.filters["upper_first"] = lambda words: words[:1].upper() + words[1:]
    jinja.globals |= {"long_gaps": _long_gaps, "main_events": _main_events, "zip": zip}
    jinja.globals |= {"distinct_events": distinct_events, "signal_chart": signal_chart}
    jinja.globals |= {"series": series, "close_view": close_view, "scores_chart": scores_chart}
    frame, study = _frame(rendered), next(iter(results.values()))["study"]
    jinja.globals["chart"] = partial(chart, kind=study["kind"])
    template = jinja.get_template("country.html.jinja")
    totals = results.get("events", {}).get("metrics", {}).get("signals", {})
    files: dict[str, str] = {}
    for code in countries():
        facts = country_facts(code, results)
        body = template.render(facts, about=study, totals=totals, from_stop="stop" in credited)
        page = frame.replace(_NAME, escape(facts["name"])).replace(_BODY, body)
        files |= {f"countries/{code}.html": page, f"v1/countries/{code}": json.dumps(facts)}
    return files
