"""The built country pages in a real browser, as a reader on a phone without scripts has them."""

import gzip
import json

import pytest
import requests

from heldout.countries import countries

PHONE = {"width": 390, "height": 800}
CUT_OFF = """() => [...document.querySelectorAll("main text, main a, main .legend span")]
    .filter((part) => {
        const box = part.getBoundingClientRect();
        return box.left < 0 || box.right > innerWidth;
    }).map((part) => part.textContent)"""


@pytest.fixture
def phone(browser, site):
    page = browser.new_page(viewport=PHONE, java_script_enabled=False)
    page.route(lambda url: not url.startswith(site), lambda route: route.abort())
    yield page
    page.close()


def facts_of(book):
    return {code: json.loads((book / "v1/countries" / code).read_text()) for code in countries()}


@pytest.mark.parametrize("code", ["IR", "SD", "KZ"])
def test_the_first_screen_dates_a_shutdown_and_leads_to_its_close_view(phone, site, code):
    phone.goto(f"{site}countries/{code}.html")
    link = phone.locator(".verdict a[href^='#event-']").first
    assert "a full shutdown from" in phone.inner_text(".verdict")
    assert link.bounding_box()["y"] < PHONE["height"]
    headings = phone.locator("main h2").all_inner_texts()
    assert headings[0].startswith("Tor bridge users") and headings[1].startswith("OONI tests")
    day = link.inner_text()
    link.click()
    event = phone.locator(":target")
    assert day in event.inner_text() and event.locator(".still").is_visible()
    assert event.get_by_role("link", name="Access Now").is_visible()
    assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert phone.evaluate(CUT_OFF) == []


def test_the_largest_page_is_under_400_kb(browser, books, site):
    largest = max((books["ooni-2022"] / "countries").iterdir(), key=lambda p: p.stat().st_size)
    page, fetched = browser.new_page(viewport=PHONE), set()
    page.on("request", lambda request: fetched.add(request.url))
    page.goto(f"{site}countries/{largest.name}")
    page.close()
    assert all(url.startswith(site) for url in fetched) and len(fetched) > 5
    assert sum(len(gzip.compress(requests.get(url, timeout=10).content)) for url in fetched) < 4e5


@pytest.mark.parametrize("book", ["ooni-2022", "simulated"])
def test_the_countries_add_up_to_the_totals_of_the_chapter(books, book):
    metrics = json.loads((books[book] / "results/events.json").read_text())["metrics"]
    every = facts_of(books[book]).values()
    for name, totals in metrics["signals"].items():
        stories = [facts["events"][name] for facts in every if name in facts["events"]]
        listed = [e["outcome"] for facts in every for e in facts["listed"] if e["signal"] == name]
        assert listed.count("found") == totals["found"] > 0
        assert listed.count("found") + listed.count("missed") == totals["events"]
        for part in ("events", "found", "alarms", "matched"):
            assert sum(story["test"][part] for story in stories) == totals["test"][part]


@pytest.mark.parametrize("book", ["ooni-2022", "simulated"])
def test_no_page_denies_data_that_it_uses(books, book):
    for facts in facts_of(books[book]).values():
        assert not facts["events"].keys() & facts["unwatched"].keys()
        has_tests = facts["days"] or facts["zero_shot"]["uses_own_history"]
        reasons = f"{facts['reason']} {facts['zero_shot']['reason']}"
        assert not (has_tests and ("no website test" in reasons or "leaves this" in reasons))
        if book == "ooni-2022" and has_tests:
            assert "holds none" not in facts["unwatched"].get("ooni", {}).get("reason", "")
