"""Both books in a real browser, served under a sub-path and used as a reader uses them."""

import base64
import csv
import gzip
import json
import re
from datetime import date
from functools import cache, reduce
from urllib.parse import unquote, urldefrag

import pytest
import requests
import yaml
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup, SoupStrainer
from playwright.sync_api import expect

from heldout.build.chapters import chapters
from heldout.countries import countries, country_name, spellings
from heldout.sources.download import is_downloaded
from support import ROOT

CHAPTERS = [f"notebooks/{name}.html" for name in chapters()]
NAMES = ["index.html", *CHAPTERS, "references.html", "countries/IR.html"]
PAGES = [book + name for book in ("", "simulated/") for name in NAMES]
PHONE = 390
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
BROKEN_WORDS = re.compile(
    r"(?<![\w.,])1 (?:days|alarms|events|seeds|countries|positives)\b|does not? clearly better"
)
# What hides a result: a cell past the screen's edge, or a figure's text cut off or too small.
OUT_OF_VIEW = """() => [...document.querySelectorAll("main td, .still text")].filter((part) => {
    const box = part.getBoundingClientRect(), edge = part.closest(".rows")?.getBoundingClientRect();
    const is_small = part.matches("text") && box.height && box.height < 12;
    return box.left < 0 || box.right > (edge?.right ?? innerWidth) + 1 || is_small;
}).map((part) => part.textContent)"""
UNFOLD = "() => document.querySelectorAll('details').forEach((fold) => (fold.open = true))"


@cache
def get(url):
    reply = requests.get(url, timeout=10)
    assert reply.ok, url
    return reply.content.decode()


@pytest.fixture
def visit(browser, site):
    pages = []

    def open_page(name, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.set_default_timeout(15_000)
        page.faults, page.fetched = [], []
        page.on(
            "console", lambda message: message.type == "error" and page.faults.append(message.text)
        )
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda request: page.fetched.append(request.url))
        page.route(
            lambda url: not url.startswith(site),
            lambda route: (page.faults.append(route.request.url), route.abort()),
        )
        page.goto(site + name)
        return page

    yield open_page
    for page in pages:
        page.close()


def serious_findings(page, **options):
    options |= {"resultTypes": ["violations"]}
    return {
        found["id"]: [node["html"][:150] for node in found["nodes"][:3]]
        for found in Axe().run(page, options=options).response["violations"]
        if found["impact"] in ("serious", "critical")
    }


@pytest.mark.parametrize("name", PAGES)
def test_a_page_on_a_desktop(visit, site, name):
    page = visit(name)
    own_html = page.content()
    for link in page.eval_on_selector_all("a[href]", "links => links.map(a => a.href)"):
        if link.startswith(site.removesuffix("sub-path/")):
            url, anchor = urldefrag(link)
            assert link.startswith(site)
            target = own_html if url == page.url else get(url)
            assert not anchor or f'id="{unquote(anchor)}"' in target, link
    words = page.inner_text("main")
    strays = ("?@", ":::", "{#", "{{", "**", " nan", "&#", "Unable to display")
    assert not [stray for stray in strays if stray in words]
    assert not BROKEN_WORDS.findall(words)
    assert ("Simulated" in page.title()) == name.startswith("simulated/")
    assert page.evaluate(OUT_OF_VIEW) == []
    assert (page.faults, page.context.cookies()) == ([], [])
    if not name.startswith("simulated/notebooks/"):
        assert serious_findings(page) == {}


@pytest.mark.parametrize("name", NAMES)
def test_a_page_on_a_phone_in_the_dark_with_its_code_unfolded(visit, name):
    page = visit(name, PHONE, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 25, 29)"
    page.evaluate(UNFOLD)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.evaluate(OUT_OF_VIEW) == []
    assert page.faults == []
    assert serious_findings(page, runOnly=["color-contrast", "scrollable-region-focusable"]) == {}


@pytest.mark.parametrize("name", NAMES)
def test_a_page_on_a_phone_without_scripts(visit, name):
    page = visit(name, PHONE, java_script_enabled=False)
    assert page.locator("main h1").last.is_visible()
    assert page.locator("#quarto-sidebar").get_by_role("link", name="pooling").is_visible()
    assert page.evaluate(OUT_OF_VIEW) == []
    charts = page.locator(".chart").all()
    assert charts or name.endswith(("claims.html", "countries.html", "references.html"))
    for chart in charts:
        drawing = chart.locator(".still:visible")
        assert len(drawing.get_attribute("aria-label")) > 30
        assert drawing.locator(".plot > svg").bounding_box()["width"] > 200
    for figure in page.locator("figure:has(.chart)").all():
        title, chart, source = (
            figure.locator(part).bounding_box()["y"] for part in ("figcaption", ".chart", ".source")
        )
        assert title < chart < source
    for chart in charts:
        beside = chart.locator("xpath=(a | following::a)[@class='figure-csv']").first
        box = chart.bounding_box()
        assert abs(beside.bounding_box()["y"] - box["y"] - box["height"]) < 50


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_code_is_readable_on_the_screen_and_on_paper(visit, scheme):
    page = visit("notebooks/pooling.html", color_scheme=scheme)
    page.evaluate(UNFOLD)
    assert page.locator("code.sourceCode span.st").first.is_visible()
    assert serious_findings(page, runOnly=["color-contrast"]) == {}
    page.emulate_media(media="print")
    colours = "part => getComputedStyle(part).color.match(/\\d+/g).slice(0, 3).map(Number)"
    for part in ("main p", "main h2", "main td", ".chart-note", "code.sourceCode span.st"):
        assert sum(page.locator(part).first.evaluate(colours)) < 3 * 110, part


@pytest.mark.parametrize("name", ["index.html", "notebooks/pooling.html", "countries/IR.html"])
def test_a_first_view_is_under_400_kb(visit, site, name):
    fetched = {url for url in visit(name, PHONE).fetched if url.startswith(site)}
    assert len(fetched) > 5
    assert sum(len(gzip.compress(requests.get(url, timeout=10).content)) for url in fetched) < 4e5


def test_plotly_is_fetched_when_a_reader_asks_to_explore(visit):
    page = visit("notebooks/pooling.html")
    assert not [url for url in page.fetched if "plotly" in url]
    figure = page.locator("#fig-pooling-sweep")
    figure.get_by_role("button", name="Explore").click()
    figure.locator(".live .point").first.hover(force=True)
    expect(figure.locator(".hovertext")).to_contain_text("Mean F1: ")
    figure.get_by_role("button", name="Back").click()
    assert figure.locator(".still").is_visible() and page.faults == []


@pytest.mark.parametrize("name", ["zero_shot", "baseline"])
def test_a_tap_on_any_dot_names_its_country_and_its_values_on_the_screen(visit, name):
    page = visit(f"notebooks/{name}.html", PHONE, has_touch=True)
    figure = page.locator("#fig-zero-shot-predictions, #fig-baseline-countries")
    titles, *rows = read_csv(figure.locator(".figure-csv").get_attribute("href"))
    figure.locator(".plot").evaluate(
        "p => p.scrollIntoView({block: 'center', behavior: 'instant'})"
    )
    tapped = figure.locator("use").evaluate_all(
        """dots => dots.map((dot) => {
            const {x, y} = dot.ownerSVGElement.getBoundingClientRect();
            const at = {clientX: x + dot.x.baseVal.value, clientY: y + dot.y.baseVal.value};
            const top = document.elementFromPoint(at.clientX, at.clientY);
            top.dispatchEvent(new PointerEvent("pointerup", {...at, bubbles: true}));
            const tip = document.querySelector(".tip"), {left, right} = tip.getBoundingClientRect();
            return [tip.textContent.replace(/\\s+/g, " "), left >= 0 && right <= innerWidth];
        })"""
    )
    assert len(tapped) == len(rows) > 30
    for row in rows:
        assert any(row[1] in words for words, _ in tapped), row
    for words, fits in tapped:
        assert fits and f"{titles[2]}: " in words and f"{titles[3]}: " in words
    page.locator("main h1").tap()
    expect(page.locator(".tip")).to_have_count(0)
    # A finger lands beside a dot more often than on it.
    dot = figure.locator("use").first
    dot.evaluate("dot => dot.scrollIntoView({block: 'center', behavior: 'instant'})")
    box = dot.bounding_box()
    page.touchscreen.tap(box["x"] + 14, box["y"])
    expect(page.locator(".tip")).to_be_visible()


def test_a_countrys_alarm_can_be_tapped(visit):
    page = visit("countries/IR.html", PHONE, has_touch=True)
    page.locator(".still use").first.tap(force=True)
    expect(page.locator(".tip")).to_contain_text("Alarm on 20")


@pytest.mark.parametrize("name", ["index.html", "countries/IR.html"])
def test_the_open_menu_fits_a_phone(visit, name):
    page = visit(name, PHONE, has_touch=True)
    page.locator(".quarto-btn-toggle").tap()
    menu = page.locator("#quarto-sidebar.show")
    menu.wait_for()
    right = menu.bounding_box()["width"]
    assert right < PHONE
    ends = menu.locator("a").evaluate_all("all => all.map(a => a.getBoundingClientRect().right)")
    assert len(ends) > len(CHAPTERS) and max(ends) <= right


def test_search_finds_a_countrys_page_and_its_events(visit, site):
    page = visit("notebooks/pooling.html")
    box, found = page.locator("#quarto-search input"), page.locator(".aa-Item a")
    for typed, first in {
        "shutdown in Sudan 2019": "countries/SD.html",
        "pooling": "notebooks/pooling.html",
        "South Sudan outage": "countries/SS.html",
        "false positives": "(index|notebooks/)",
        "Burma": "countries/MM.html",
        "Iran shutdown": "countries/IR.html",
    }.items():
        box.fill(typed)
        expect(found.first).to_have_attribute("href", re.compile(first))
    # The icons' font is never fetched, so its private characters would show as empty boxes.
    icons = page.eval_on_selector_all(
        ".bi", "icons => icons.map((icon) => getComputedStyle(icon, '::before').content)"
    )
    assert len(icons) > 5 and not re.search("[\ue000-\uf8ff]", "".join(icons))
    box.fill("")
    box.press_sequentially("Iran internet blackout in November 2019")
    page.locator(".aa-Item a[href*='IR.html'][href*='#event-tor-2019-11']").first.click()
    expect(page.locator(".event:target")).to_contain_text("shutdown")
    assert page.faults == []


@pytest.mark.parametrize("name", ["index.html", "notebooks/pooling.html", "countries/IR.html"])
def test_details_of_the_build_stand_at_the_foot(visit, name):
    page = visit(name)
    assert (
        page.locator(".banner").bounding_box()["y"]
        > page.locator("main h2").last.bounding_box()["y"]
    )
    assert visit(f"simulated/{name}").locator(".simulated-warning").bounding_box()["y"] < 200


def test_the_movers_change_by_keyboard_without_scripts(visit):
    views = visit("notebooks/pooling.html", PHONE, java_script_enabled=False).locator(".views")
    before = views.locator(".still:visible").text_content()
    assert "countries move by less than" in before
    views.locator(":checked").press("ArrowLeft")
    assert views.locator(".still:visible").text_content() != before


@pytest.mark.parametrize("name", ["pooling", "zero_shot", "ssl"])
def test_a_finding_opens_with_its_verdict_and_lists_its_gate_and_caveats(visit, books, name):
    page = visit(f"notebooks/{name}.html", java_script_enabled=False)
    verdict = page.locator(".verdict")
    assert "Our verdict" in verdict.inner_text() and verdict.bounding_box()["y"] < 300
    assert page.locator("details[open]").count() == 0
    assert page.locator("#TOC").get_by_role("link", name="Caveats").is_visible()
    gate = json.loads((books["ooni-2022"] / f"results/{name}.json").read_text("utf-8"))["gate"]
    outcomes = page.locator(".gate").first.locator(".outcome:visible").all_inner_texts()
    assert [words == "✓ Met" for words in outcomes] == [c["holds"] for c in gate["conditions"]]


def test_the_front_page_says_whether_it_was_executed(visit):
    assert ("not executed" in visit("index.html").inner_text(".banner")) != is_downloaded(
        "ooni-2022"
    )


@pytest.mark.parametrize("name", ["index.html", "notebooks/pooling.html", "countries/IR.html"])
def test_a_reader_goes_to_the_simulated_book_and_back(visit, site, name):
    page = visit(name, PHONE)
    assert page.locator(".simulated-mark").count() == 0
    page.locator(".banner a").click()
    # Quarto drops "index.html" from links.
    page.wait_for_url(f"{site}simulated/{name}".removesuffix("index.html"))
    page.evaluate("scrollTo({top: document.body.scrollHeight / 2, behavior: 'instant'})")
    expect(page.locator(".simulated-mark")).to_be_in_viewport()
    page.locator(".banner a").click()
    page.wait_for_url(site + name.removesuffix("index.html"))


def read_csv(address):
    return csv.reader(base64.b64decode(address.partition(",")[2]).decode("utf-8-sig").splitlines())


def numbers(words):
    words = re.sub(r"(?<=\d),(?=\d{3})", "", words).replace("\u2212", "-")
    return sorted(map(float, NUMBER.findall(words)))


@pytest.mark.parametrize("name", PAGES)
def test_every_csv_holds_what_its_table_shows(site, name):
    page = BeautifulSoup(get(site + name), "html.parser", parse_only=SoupStrainer("main"))
    links = page.select("a.csv")
    assert len(links) == len(page.select(".quarto-float table"))
    for link in links:
        table = link.find_previous("table")
        titles, *rows = read_csv(link["href"])
        for heading in table.select("th"):
            assert any(title.startswith(heading.text.replace("\u2019", "'")) for title in titles)
        for shown, row in zip(table.select("tbody tr"), rows, strict=True):
            assert numbers(shown.get_text(" ")) == numbers(" ".join(row)), link["download"]
            assert not [cell for cell in row if cell.startswith("'")]


def test_long_tables_sort_and_link_to_countries(visit):
    page = visit("notebooks/countries.html", PHONE)
    table = page.locator("#tbl-countries-scores table")
    table.get_by_role("button", name="Positives").click()
    positives = [int(n) for n in table.locator("[data-column=Positives]").all_inner_texts()]
    assert positives == sorted(positives)
    name = table.locator("a").first.inner_text()
    table.locator("a").first.click()
    expect(page.locator("main h1")).to_have_text(name)


def test_a_finger_can_choose_every_country_on_the_map(visit):
    page = visit("notebooks/countries.html", PHONE, has_touch=True)
    touched = page.eval_on_selector_all(
        ".tiles a",
        """tiles => tiles.map((tile) => {
            tile.scrollIntoView({block: "center", behavior: "instant"});
            const {x, y, width, height} = tile.getBoundingClientRect();
            const reach = [[-14, -14], [0, 0], [14, 14]].map(([dx, dy]) =>
                document.elementFromPoint(x + width / 2 + dx, y + height / 2 + dy).href);
            return [tile.textContent, [...new Set(reach)].map((href) => href?.slice(-7))];
        })""",
    )
    assert dict(touched) == {code: [f"{code}.html"] for code in countries()}
    page.locator(".tiles").get_by_text("IR", exact=True).tap()
    expect(page.locator("main h1")).to_have_text("Iran")


def test_the_finder_takes_every_usual_spelling(visit):
    page = visit("notebooks/countries.html", PHONE)
    wanted = {name: code for code, names in spellings().items() for name in [*names, code]}
    wanted |= {"türkiye": "TR", "TURKIYE": "TR", "cote d ivoire": "CI", "niger": "NE", "kyrg": "KG"}
    first_found = """(input, names) => names.map((value) => {
        Object.assign(input, {value}).dispatchEvent(new Event("input"));
        return input.form.querySelector("a")?.href.slice(-7, -5);
    })"""
    box = page.get_by_label("Find a country")
    assert dict(zip(wanted, box.evaluate(first_found, list(wanted)), strict=True)) == wanted
    box.fill("Atlantis")
    assert page.get_by_text("No country has that name").is_visible()
    box.fill("Oman")
    box.press("Enter")
    expect(page.locator("main h1")).to_have_text("Oman")


@pytest.mark.parametrize("book", ["ooni-2022", "simulated"])
def test_every_country_page_agrees_with_its_json_and_the_chapters(books, book):
    def read(path):
        return json.loads((books[book] / path).read_text("utf-8"))

    scored = read("results/baseline.json")["metrics"]["countries"]
    for code in countries():
        facts = read(f"v1/countries/{code}")
        html = (books[book] / f"countries/{code}.html").read_text("utf-8")
        page = BeautifulSoup(html[html.index("<main") : html.index("</main>")], "html.parser")
        assert page.h1.text == facts["name"] == country_name(code)
        for shown in page.select("[data-key]"):
            value = reduce(dict.get, shown["data-key"].split("."), facts)
            is_share = re.search("f1|score|zero_shot", shown["data-key"])
            assert numbers(shown.text) == [round(100 * value if is_share else value, 1)]
        alarms = [alarm["date"] for s in facts["events"].values() for alarm in s["alarms"]]
        assert [day["datetime"] for day in page.select("time")] == alarms
        assert all(words in page.text for words in [*facts["caveats"], facts["reason"] or ""])
        assert bool(page.select("[data-key='days.rows']")) != bool(facts["reason"])
        assert (facts["baseline"] or {}).get("hits") == scored.get(code, {}).get("hits")
        rate = read(f"v1/forecast/zero-shot/{code}")["estimate"]
        assert (facts["zero_shot"] or {}).get("estimate") == rate


def test_uganda_and_south_africa_say_why_they_have_no_days(visit):
    assert "cut off" in visit("countries/UG.html").inner_text(".verdict")
    assert "no file for it" in visit("countries/ZA.html").inner_text(".verdict")


def test_a_chapter_can_be_downloaded_and_cited(visit):
    page = visit("notebooks/pooling.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the notebook").click()
    assert '"nbformat"' in download.value.path().read_text()
    citation = page.inner_text(".cite")
    assert "Partial pooling" in citation and str(date.today().year) in citation
    release = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert f"Version {release['version']}, released {release['date-released']}" in citation
