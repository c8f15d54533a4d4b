"""From planted counts and a list of events to the words and charts of each country's page."""

import json
import xml.etree.ElementTree as ElementTree
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from heldout.build import country_pages as pages_module
from heldout.build.country_pages import country_pages
from heldout.build.endpoints import endpoints
from heldout.countries import countries
from heldout.events.detector import Detector
from heldout.events.simulator import simulate_events
from heldout.events.trial import trials
from heldout.report.event_record import alarm_record
from heldout.report.results import as_json
from heldout.report.signal_chart import signal_chart, standalone
from heldout.sources.inputs import Inputs

DAYS = pd.date_range("2018-07-01", "2019-12-31", unit="s")
FRAME = "<title>Find \u2013 Held Out</title><main><header id='title-block-header'></header></main>"
CALM = ["DE", "FR", "IT", "ES", "PL", "SE", "NO", "FI", "DK", "NL", "BE", "AT"]
# Each country's day of collapse, which raises an alarm.
FALLS = {"IR": "2019-06-10", "KZ": "2018-10-01", "TR": "2019-03-01", "VE": "2019-04-30"}
FALLS |= {"IQ": "2019-08-20", "CU": "2019-09-15", "ET": "2019-02-02"}
LISTED = [
    ("IR", "2019-06-10", "2019-06-11", True, "full"),
    ("IR", "2019-11-01", "2019-11-01", True, "service"),
    ("KZ", "2018-10-01", "2018-10-01", True, "full"),
    ("TR", "2019-03-01", "2019-03-01", False, "service"),
    ("TR", "2013-01-01", "2019-12-31", True, "service"),
    ("VE", "2019-04-25", "2019-04-25", True, "service"),
    ("VE", "2019-04-30", "2019-04-30", True, "service"),
    ("IQ", "2019-08-24", "2019-08-24", True, "unknown"),
    ("CU", "2019-01-01", "2019-12-31", True, "throttling"),
    ("SD", "2018-12-20", "2018-12-21", True, "full"),
    ("UG", "2019-05-05", "2019-05-05", True, "full"),
]
SHOWN = [*FALLS, "SD", "UG", "TD", "AQ", "DE"]


def results_of(inputs, test_years=None, sources=("tor", "incidents"), kind="measured"):
    whole = trials(inputs, 0, 100)
    tests = {name: t.during(test_years) if test_years else t for name, t in whole.items()}
    readings = {name: Detector().read(trial.signal) for name, trial in whole.items()}
    study = {"name": "s", "kind": kind, "labels": "rule", "sources": list(sources)}
    common = {"study": study, "settings": {"exclude": ["UG"]}}
    metrics = as_json(alarm_record(whole, tests, readings, 0.33))
    return {"events": common | {"metrics": metrics}}, tests, readings


def pages_of(results, codes, credited=("stop",)):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages_module, "countries", lambda: codes)
        files = country_pages(results, FRAME, credited)
    return {code: BeautifulSoup(files[f"countries/{code}.html"], "html.parser") for code in codes}


def words(page, selector):
    return " ".join(" ".join(part.text for part in page.select(selector)).split())


@pytest.fixture(scope="module")
def world():
    codes, rng = [*CALM, *FALLS, "SD", "TD"], np.random.default_rng(0)
    users = pd.DataFrame(rng.poisson(1000, (len(DAYS), len(codes))), DAYS, codes)
    for code, day in FALLS.items():
        users.loc[day, code] = 10 if code == "KZ" else 100
    users["TD"], users["SD"] = 2, np.where(DAYS < "2019-04-01", 8, 12)
    rows = users.rename_axis(index="date", columns="country").stack().rename("users").reset_index()
    listed = pd.DataFrame(LISTED, columns=["country", "start", "end", "national", "extent"])
    inputs = Inputs(
        users=rows,
        users_kind="bridge",
        incidents=listed.astype({"start": "datetime64[s]", "end": "datetime64[s]"}),
        incident_periods=pd.DataFrame({"start": DAYS[:1], "end": DAYS[-1:]}),
    )
    return results_of(inputs, [2019])


@pytest.fixture(scope="module")
def pages(world):
    return pages_of(world[0], SHOWN)


def test_a_page_opens_with_what_happened_and_then_gives_each_event(pages):
    opening = words(pages["IR"], ".verdict")
    assert opening.startswith("Access Now's list has 2 national shutdowns or blocks here")
    assert "a full shutdown from 10 June 2019 and a service block from 1 November 2019" in opening
    assert "found 1 and missed 1" in opening
    assert "a full shutdown. Found: " in words(pages["IR"], "#event-tor-2019-06-10")
    assert "a service block. Missed: " in words(pages["IR"], "#event-tor-2019-11-01")
    assert len(pages["IR"].select(".event .still")) == 2
    for page in pages.values():
        ids = [part["id"] for part in page.select("[id]")]
        assert len(ids) == len(set(ids))
        assert {link["href"][1:] for link in page.select("a[href^='#']")} <= {*ids}


def test_the_record_holds_weekly_means_and_shares_of_the_usual_level(world):
    metrics = world[0]["events"]["metrics"]
    weeks = metrics["countries"]["IR"]["tor"]["weekly"]["mean"]
    assert len(weeks) == -(-len(DAYS) // 7)
    assert np.argmin(weeks[:-1]) == DAYS.get_loc(FALLS["IR"]) // 7
    assert min(weeks[:-1]) == pytest.approx(6100 / 7, rel=0.05)
    around = metrics["listed"]["IR"][0]["around"]
    (shares,) = around["shares"].values()
    assert around["first"] == "2019-05-27"
    assert shares == pytest.approx([1] * 14 + [0.1] + [1] * 14, abs=0.12)


@pytest.mark.parametrize(
    ("code", "remark"),
    [
        ("IR", "Matches the event of 10 June 2019"),
        ("TR", "a local service block from 1 March 2019. That is no match here, because only nat"),
        ("VE", "from 30 April 2019. That is no match here, because it began within a week of an"),
        ("IQ", "from 24 August 2019. That is no match here, because it began 4 days after the al"),
        ("CU", "a slowdown from 1 January 2019. That is no match here, because it began long bef"),
        ("ET", "Unexplained: the list has no event here within a week"),
    ],
)
def test_an_alarm_names_the_listed_event_near_it(pages, code, remark):
    assert remark in words(pages[code], f"#alarm-tor-{FALLS[code]}")


def test_no_alarms_is_said_with_the_months_that_were_not_monitored(pages):
    opening = words(pages["SD"], ".verdict")
    assert "no alarms" in opening and "Not monitored from 1 July 2018 to 14 April 2019" in opening
    assert "The country was not monitored when it began" in opening
    assert "Not monitored: under 10 Tor users a day" in words(pages["SD"], ".event")
    assert "Not monitored" in words(pages["SD"], ".legend")
    assert "Not monitored from" not in words(pages["DE"], ".verdict")


def test_a_country_that_no_signal_watches_has_one_reason_and_keeps_its_events(pages):
    assert "never monitored (under 10 Tor users a day)" in words(pages["TD"], ".verdict")
    assert words(pages["AQ"], ".verdict").startswith("We do not know")
    assert "holds none from this country" in words(pages["AQ"], ".verdict")
    assert "a full shutdown from 5 May 2019" in words(pages["UG"], ".verdict")
    assert "leaves this country out" in words(pages["UG"], "#signal-tor")
    assert "in the data" not in words(pages["UG"], "main")


def test_the_countries_add_up_to_the_chapters_totals_and_name_their_period(world, pages):
    results, tests, readings = world
    tally = tests["tor"].at_budget(readings["tor"].scores, 0.33)
    metrics = results["events"]["metrics"]
    stories = [country["tor"] for country in metrics["countries"].values()]
    for part in ("alarms", "matched", "found"):
        total = sum(story["test"][part] for story in stories)
        assert total == getattr(tally, part).value == metrics["signals"]["tor"]["test"][part]
    # The alarm of 2018 is shown, and is no part of those totals.
    page = words(pages["KZ"], "#signal-tor")
    assert "Matches the event of 1 October 2018" in page
    assert "totals are for 1 January 2019 to 31 December 2019, and leave out the year" in page
    assert "They hold 6 alarms, of which 1 matched an event. This country adds none" in page


def test_links_lead_to_the_country_and_the_weeks_at_the_source(world, pages):
    stop, tor = (urlsplit(a["href"]) for a in pages["IR"].select("#event-tor-2019-06-10 p a"))
    assert stop.netloc == "www.accessnow.org"
    assert (tor.netloc, tor.path) == ("metrics.torproject.org", "/userstats-bridge-country.html")
    asked = {"start": ["2019-05-27"], "end": ["2019-06-24"], "country": ["ir"]}
    assert parse_qs(tor.query) == asked
    assert "Access Now" not in pages_of(world[0], ["IR"], credited=["incidents"])["IR"].text


def test_the_alerts_endpoint_has_the_same_events_and_reasons(world):
    results = world[0]
    others = {name: {"study": results["events"]["study"]} for name in ("zero_shot", "baseline")}
    served = json.loads(json.dumps(endpoints(results | others)))
    assert [e["outcome"] for e in served["v1/alerts/IR"]["events"]] == ["found", "missed"]
    assert served["v1/alerts/SD"]["monitored"]["tor"]["unmonitored"][-1]["last"] == "2019-04-14"
    assert "leaves this country out" in served["v1/alerts/UG"]["unwatched"]["tor"]


@pytest.fixture(scope="module")
def two_signals():
    inputs = simulate_events(1, countries=20, days=300, visible=1)
    return inputs.incidents, results_of(inputs)[0]


def test_an_event_in_two_signals_is_told_once_and_shown_in_both(two_signals):
    listed, results = two_signals
    code, start = listed.drop_duplicates("country", keep=False).iloc[0][["country", "start"]]
    page = pages_of(results, [code])[code]
    assert "has 1 national shutdown or block here" in words(page, ".verdict")
    assert len(page.select(".event")) == 2
    assert "Blocked share of" in words(page, "#signal-ooni .y-title")
    link = urlsplit(page.select("#signal-ooni .event p a")[-1]["href"])
    asked = parse_qs(link.query)
    assert (link.netloc, link.path, asked["probe_cc"]) == (
        "explorer.ooni.org",
        "/chart/mat",
        [code],
    )
    assert asked["until"] == [f"{start + pd.Timedelta(days=15):%Y-%m-%d}"]


def test_a_simulated_page_links_to_no_source_and_tells_its_two_worlds_apart(two_signals):
    listed, results = two_signals
    made_up = {"kind": "simulated", "sources": ["simulator"]}
    events = results["events"] | {"study": results["events"]["study"] | made_up}
    code = listed["country"].iloc[0]
    absent = next(code for code in countries() if code not in events["metrics"]["countries"])
    book = {"events": events, "panel": events | {"metrics": {"by_country": {}}}}
    pages = pages_of(book, [code, absent], credited=["simulator"])
    assert not pages[code].select("a[href^='http']")
    assert "simulated for the classifier has no day" in words(pages[code], ".verdict")
    assert "simulated for events" not in words(pages[code], ".verdict")
    assert "simulated for events does not include" in words(pages[absent], ".verdict")


def test_a_chart_marks_only_what_lies_in_its_span_and_keeps_its_alarm_in_view():
    values = pd.Series([1, 9, np.nan, 30.0], DAYS[10:14])
    marks = {"alarms": [DAYS[0], DAYS[11]], "events": [DAYS[12], DAYS[99]]}
    gaps = [(DAYS[0], DAYS[10]), (DAYS[50], DAYS[60])]
    chart = signal_chart({"Users": values}, "Users", unmonitored=gaps, top=2, **marks)
    line, alarms = chart["data"]
    assert (line["y"], alarms["y"]) == ([1, 9, None, 30], [9])
    assert 9 < chart["layout"]["yaxis"]["range"][1] < 10
    gap, event = chart["layout"]["shapes"]
    assert (gap["x0"], gap["x1"]) == ("2018-07-10T12:00:00", "2018-07-11T12:00:00")
    assert event["x0"] == "2018-07-13T00:00:00"


def test_a_standalone_chart_is_xml_in_which_text_stays_text():
    odd = '<script>alert("x")</script> & {{ co }}'
    line = pd.Series([1.0, 2, 0], DAYS[:3])
    marks = {"events": DAYS[1:2], "event_name": odd, "alarms": DAYS[2:3]}
    chart = signal_chart({odd: line}, odd, usual=1, **marks)
    svg = ElementTree.fromstring(standalone([chart, chart], odd, odd, "\x01"))
    texts = [part.text for part in svg.iter() if part.tag.endswith("}text")]
    assert texts.count(odd) == 2 + 2 * 3
    assert not [part for part in svg.iter() if part.tag.endswith("script")]
    assert all(part.get("href", "#").startswith("#") for part in svg.iter())
