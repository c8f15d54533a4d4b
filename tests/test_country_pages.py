"""Country pages from made-up results. tests/test_site.py compares the books' with their JSON."""

import json

import pytest
from bs4 import BeautifulSoup

from heldout.build.country_pages import country_pages
from heldout.countries import countries
from heldout.report.absence import Absence
from heldout.report.tile_map import CONTINENTS

RENDERED = """<title>Appendix B — Look up a country \u2013 Held Out</title><nav>Chapters</nav>
<main><header id="title-block-header"><h1>Find</h1></header><p class="banner">Kind</p>Map</main>"""
NOTE = "Its <b>export</b> is cut off {{ x }}."
COMMON = {
    "params": {"min_tests": 1000},
    "study": {"name": "s", "kind": "measured", "labels": "rule"}
    | {"first_day": "2022-01-01", "last_day": "2022-12-30"},
    "settings": {"exclude": ["UG"], "notes": {"UG": NOTE}},
}
DAYS = {"rows": 30, "labelled": 20, "positives": 2}
SCORED = {"hits": 1, "false_alarms": 3.5, "f1": 0.3, "f1_low": 0.1, "f1_high": 0.6}
RATE = {"estimate": 0.017451, "low": 0, "high": 0.1, "observed": None, "uses_own_history": False}
ALARM = {"date": "2018-01-10", "score": 9, "reason": "users rose", "matched": False}
# As earlier releases stored it, without events, gaps or measurements.
SIGNAL = {"first": "2018-01-04", "last": "2018-01-20", "monitored_days": 17, "events": 1} | {
    "found": 0,
    "alarms": [ALARM],
    "threshold": 4,
    "weekly": {"first": "2018-01-01", "highest": [1, 9, None]},
}
METRICS = {
    "panel": {"by_country": {"GL": DAYS}, "tails": {"named": [], "positive-poor": ["GL"]}}
    | {"without_rows": {"AG": 13}},
    "baseline": {"countries": {"GL": DAYS | SCORED}},
    "pooling": {"countries": {"GL": {"f1": 0.77}}},
    "zero_shot": {
        "countries": dict.fromkeys(["GL", "ZA", "UG"], RATE)
        | {"AG": RATE | {"uses_own_history": True}},
        "scores": {"no_history": {"r2": {"value": 0.066}}},
    },
    "events": {
        "countries": {"ZA": {"tor": SIGNAL}},
        "signals": {"tor": {"title": "Tor users"} | SIGNAL},
    },
}


@pytest.fixture(scope="module")
def files():
    return country_pages({name: COMMON | {"metrics": m} for name, m in METRICS.items()}, RENDERED)


def words(files, code):
    return " ".join(BeautifulSoup(files[f"countries/{code}.html"], "html.parser").text.split())


def test_every_code_has_one_tile_one_page_and_its_json(files):
    tiles = [code for grid in CONTINENTS.values() for code in grid.split() if code != "."]
    assert sorted(tiles) == sorted(countries())
    assert len(files) == 2 * len(tiles)
    assert words(files, "CI").startswith("Ivory Coast \u2013 Held OutChapters Ivory Coast")
    assert "Map" not in words(files, "CI")


def test_few_positives_give_counts_and_an_interval_but_no_f1(files):
    page, facts = words(files, "GL"), json.loads(files["v1/countries/GL"])
    assert "found 1 of 2 positive days, and raised 3.5 false positives" in page
    assert "F1 lies between 10.0 and 60.0" in page
    assert "guesses 1.7% (90% interval 0.0% to 10.0%)" in page
    assert "Most of the days that the classifier flags here are not positive" in page
    assert (facts["baseline"]["f1"], facts["pooling"], "77.0" in page) == (None, None, False)


def test_a_country_without_days_says_why_and_keeps_its_alarms(files):
    assert f"The study leaves this country out of all its data. {NOTE}" in words(files, "UG")
    assert "holds no website test" in words(files, "ZA")
    assert "10 January 2018: users rose. Unexplained" in words(files, "ZA")


def test_a_book_without_results_does_not_blame_the_data():
    files = country_pages({"panel": COMMON | {"lacks": "Left out."}}, RENDERED)
    assert "has no results in this book" in words(files, "IR")


def test_an_unmeasured_block_rate_is_unknown_first_and_its_guess_is_not_bold(files):
    for code, reason in (
        ("ZA", "holds no website test from this country."),
        ("GL", "lacks the 1,000 website tests that we ask for."),
        ("UG", "leaves this country out of all its data."),
    ):
        page = BeautifulSoup(files[f"countries/{code}.html"], "html.parser")
        section = page.select_one("#block-rate").parent
        assert [bold.text for bold in section.select("strong")] == ["We do not know"]
        assert section.p.text.startswith("We do not know") and section.p.text.endswith(reason)
        assert "explained 6.6% of the differences" in section.text


def test_a_few_tests_are_not_called_none(files):
    page = words(files, "AG")
    assert "holds 13 website tests from this country, too few" in page
    assert "this country's earlier tests" in page and "no website test" not in page


@pytest.mark.parametrize(
    ("study", "metrics", "reason"),
    [
        ({"sources": ["table"]}, {}, "The study's table has no row for this country."),
        ({"sources": ["simulator"]}, {}, "simulated for the classifier has no day"),
        ({}, {}, "has no day with enough website tests"),
        ({}, {"without_rows": {"AG": 1}}, "holds 1 website test from"),
    ],
)
def test_the_reason_follows_the_kind_of_data(study, metrics, reason):
    panel = COMMON | {"study": COMMON["study"] | study, "metrics": {"by_country": {}} | metrics}
    assert reason in Absence("AG", {"panel": panel}).days()
