"""Every page of both books in a real browser, served under a sub-path."""

from functools import cache
from urllib.parse import unquote, urldefrag

import pytest
import requests
from axe_playwright_python.sync_playwright import Axe

from heldout.build.chapters import chapters
from heldout.sources.download import is_downloaded

NAMES = ["index.html", *(f"notebooks/{name}.html" for name in chapters()), "references.html"]
PAGES = [book + name for book in ("", "simulated/") for name in NAMES]


@cache
def get(url):
    reply = requests.get(url, timeout=10)
    assert reply.ok, url
    return reply.text


@pytest.fixture
def visit(browser, site):
    pages = []

    def open_page(name, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.faults = []
        page.on(
            "console", lambda message: message.type == "error" and page.faults.append(message.text)
        )
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.route(
            lambda url: not url.startswith(site),
            lambda route: (page.faults.append(route.request.url), route.abort()),
        )
        page.goto(site + name)
        return page

    yield open_page
    for page in pages:
        page.close()


def serious_findings(page):
    found = Axe().run(page).response["violations"]
    return {
        v["id"]: [n["html"][:150] for n in v["nodes"][:3]]
        for v in found
        if v["impact"] in ("serious", "critical")
    }


@pytest.mark.parametrize("name", PAGES)
def test_a_page_on_a_desktop(visit, site, name):
    page = visit(name)
    charts = page.locator(".chart").all()
    assert charts or name.endswith(("claims.html", "references.html"))
    for chart in charts:
        chart.locator(".scatterlayer .point").first.wait_for(state="attached")
        assert len(chart.get_attribute("aria-label")) > 30
    own_html = page.content()
    for link in page.eval_on_selector_all("a[href]", "links => links.map(a => a.href)"):
        if link.startswith(site.removesuffix("sub-path/")):
            url, anchor = urldefrag(link)
            assert link.startswith(site)
            target = own_html if url == page.url else get(url)
            assert not anchor or f'id="{unquote(anchor)}"' in target, link
    words = page.inner_text("main")
    assert not [
        stray for stray in ("?@", ":::", "{#", "**", " nan", "Unable to display") if stray in words
    ]
    assert ("Simulated data" in words) == name.startswith("simulated/")
    assert len(get(site + name).encode()) < 1_000_000
    assert (page.faults, page.context.cookies()) == ([], [])
    assert serious_findings(page) == {}


@pytest.mark.parametrize("name", NAMES)
def test_a_page_on_a_phone_in_the_dark(visit, name):
    page = visit(name, width=390, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 25, 29)"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.faults == []
    assert serious_findings(page) == {}


@pytest.mark.parametrize("name", ["pooling", "zero_shot", "ssl"])
def test_a_finding_reads_without_scripts_and_opens_with_its_verdict(visit, name):
    page = visit(f"notebooks/{name}.html", java_script_enabled=False)
    verdict = page.locator(".verdict")
    assert "Our verdict" in verdict.inner_text()
    assert "Published verdict" in verdict.inner_text()
    assert verdict.bounding_box()["y"] < 300
    assert page.locator("table").first.is_visible()
    assert page.locator(".chart-alt").first.is_visible()
    assert page.locator("details[open]").count() == 0


def test_the_front_page_answers_on_one_screen(visit):
    page = visit("index.html")
    for part in (".lead-text", ".chart", ".findings table"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] <= 800
    assert ("not executed" in page.inner_text(".banner")) != is_downloaded("ooni-2022")


def test_a_phone_shows_our_verdicts_and_marks_tables_that_go_on(visit):
    for cell in visit("index.html", width=390).locator(".findings td").all():
        assert cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 390
    visit("notebooks/baseline.html", width=390).locator(".more-columns").first.wait_for()


def test_the_slider_moves_countries(visit):
    chart = visit("notebooks/pooling.html").locator("#fig-pooling-slider .chart")
    furthest = "chart => Math.max(...chart.data.flatMap(trace => trace.y).map(Math.abs))"
    assert chart.evaluate(furthest) > 0
    chart.locator(".slider-rail-touch-rect").click(position={"x": 1, "y": 10})
    chart.page.wait_for_function(f"chart => ({furthest})(chart) === 0", arg=chart.element_handle())


def test_long_tables_sort(visit):
    table = visit("notebooks/baseline.html").locator("#tbl-baseline-rich table")
    table.get_by_role("button", name="Positives").click()
    positives = [int(cell) for cell in table.locator("td:nth-child(3)").all_inner_texts()]
    assert positives == sorted(positives)


def test_search_finds_a_country_and_the_notebook_downloads(visit):
    page = visit("notebooks/pooling.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the notebook").click()
    assert '"nbformat"' in download.value.path().read_text()
    page.locator("#quarto-search input").fill("Kyrgyzstan KG")
    page.locator("a[href*='country-KG']").first.wait_for(state="attached")
    assert page.faults == []
