"""A book of a user's own table and notebooks, and what a build may and may not do to its folder."""

import base64
import html
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import date

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook

from heldout.build.book import Build
from heldout.build.chapters import chapters, parse_changes
from heldout.build.execute import as_chapter, execute
from heldout.build.install import install
from heldout.build.quarto import find_quarto
from heldout.errors import HeldOutError
from heldout.report.rerun import rerun_command
from heldout.report.results import read_results
from support import HEADER, contents, heldout, line, serving_folder, write, write_notebook

MARKUP = "<script>alert(1)</script> **b** [a](x) {{< env HOME >}} @fig-x $y$ | `z`"
FORMULA = "=1+1 <img src=x onerror=alert(2)>"
QUICK = ("booster.trees=10", "bootstrap_draws=100", "seeds=1", "data.kind=simulated")
QUICK += (f"title={MARKUP}", "plain-one.top=2")
BUILT = ["panel", "baseline", "pooling", "plain-one", "told", "claims", "countries"]
ONLY = [f"--only={name}" for name in BUILT]
OPTIONS = ["--out", "my book", "--companion", "../real", *(f"--parameter={p}" for p in QUICK)]
OPTIONS += ["--chapter", "mine/plain one.ipynb", "--chapter", "mine/told.ipynb"]
ADDRESSES = {
    "HELDOUT_SITE_URL": "https://example.org/a/",
    "HELDOUT_CODE_URL": "https://example.org",
}
# It has no title and no Chapter, and it spoils the data while the build goes on.
PLAIN = [
    'study = "simulated"\nchanges = {}\ntop = 3',
    "import os, pathlib, heldout, beside\n"
    'if os.path.exists("spoil"):\n    pathlib.Path(study).write_text("spoiled")\n'
    "a_name_in_code = heldout.load(study, changes).panel.rows\n"
    'print(beside.WORD, top)\nos.chdir("mine")\na_name_in_code.head(top)',
    "import plotly.express\nplotly.express.line(x=[1, 2], y=[3, 4], title='A line')",
    "---\nAfter a rule\n---\nAsk @maria.",
]
TOLD = [
    "# Told in prose {#sec-told}\n\nAfter @sec-pooling.",
    'study: str = "simulated"\nchanges: dict = {}',
    'from heldout.report.chapter import Chapter\nchapter = Chapter("by_another_name", globals())\n'
    "rows = len(chapter.panel.rows)",
    "%%say\nIt has {{ rows }} rows.",
    "%%caveats\n- It is short.",
]


@pytest.fixture(scope="module")
def home(tmp_path_factory, panel):
    """A user's folder, in which their book has been built."""
    home = tmp_path_factory.mktemp("own")
    features = panel.features[["block_rate", "tool_block_rate"]].set_axis([MARKUP, FORMULA], axis=1)
    table = panel.rows.join(features).to_csv(index=False)
    write_notebook(home / "mine/plain one.ipynb", *PLAIN)
    write_notebook(home / "mine/told.ipynb", *TOLD)
    for name, text in {"mine/beside.py": "WORD = 'Top'", "my book/notes.txt": "mine"}.items():
        write(home / name, text)
    write(home / "my table.csv", table)
    spoil = write(home / "spoil")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ADDRESSES.items():
            patch.setenv(name, value)
        log = heldout("report", "my table.csv", *OPTIONS, *ONLY, cwd=home).stderr
        assert (home / "my table.csv").read_text() == "spoiled"
        spoil.unlink()
        write(home / "my table.csv", table)
        write(home / "log", log)
        yield home


def page(home, name):
    return (home / "my book" / name).read_text()


def test_chapters_left_out_say_so_and_other_files_stay(home):
    assert "left out of this build" in page(home, "notebooks/zero_shot.html")
    assert json.loads(page(home, "v1/forecast/zero-shot/IR"))["available"] is False
    assert page(home, "notes.txt") == "mine\n"


def test_a_log_gets_a_line_for_each_step_and_no_bars(home):
    log = (home / "log").read_text()
    assert re.findall(r"(?m)^Running (\S+)$", log) == BUILT
    assert "%|" not in log


def test_data_edited_during_a_build_does_not_reach_it(home, panel):
    results = read_results(home / "my book/results").values()
    assert len({json.dumps(result["inputs"]) for result in results}) == 1
    assert f"It has {len(panel.rows)} rows." in page(home, "notebooks/told.html").replace(",", "")


def test_credits_follow_the_data(home):
    for name in ("references.html", "results/model-card.md"):
        assert "© OONI" not in page(home, name)
        assert "own table" in page(home, name)
    credits = page(home, "references.html")
    assert "table of country-days" in credits
    assert not re.search("ref-(ooni|stop|regimes|tor-metrics|test-lists)", credits)
    assert 'The code is at <a href="https://example.org">' in credits


def test_a_plain_notebook_gets_a_page_that_needs_no_other_host(home):
    plain = page(home, "notebooks/plain-one.html")
    assert "Top 2" in plain
    assert "<table" in plain
    assert 'class="chart"' in plain
    assert not re.search('src="https?:|jquery', plain)


def test_a_rule_and_a_mention_show_as_in_jupyterlab(home):
    main = BeautifulSoup(page(home, "notebooks/plain-one.html"), "html.parser").main
    assert main.hr.find_next("h2").text.strip() == "After a rule"
    assert "Ask @maria." in main.text
    assert "pooling.html" in page(home, "notebooks/told.html").split("After ")[1][:200]


def test_prose_cells_hide_their_source_and_headings_are_listed(home):
    told = page(home, "notebooks/told.html")
    assert "%%" not in told
    assert "by_another_name" in told
    assert re.findall('data-scroll-target="#([^"]+)', told) == ["caveats", "rerun-this-chapter"]
    assert '<a class="notebook" href="told.ipynb"' in told


@pytest.mark.parametrize(
    ("name", "other", "address"),
    [
        ("index.html", "../real/index.html", ""),
        ("notebooks/ssl.html", "../../real/notebooks/ssl.html", "notebooks/ssl.html"),
        ("notebooks/told.html", "../../real/index.html", "notebooks/told.html"),
        ("countries/OM.html", "../../real/countries/OM.html", "countries/OM.html"),
    ],
)
def test_every_page_is_marked_linked_and_citable(home, name, other, address):
    text = page(home, name)
    assert "<title>[Simulated] " in text
    assert re.findall('<p class="banner.*?href="([^"]+)', text) == [other]
    assert f"{date.today():%B %Y}. https://example.org/a/{address}</span>" in text


def test_search_holds_no_code_and_opens_the_country_that_was_typed(home, browser):
    index = page(home, "search.json")
    assert "It is short" in index
    assert "a_name_in_code" not in index
    assert all(entry["title"].startswith("[Simulated] ") for entry in json.loads(index))
    with serving_folder(home / "my book") as site, browser.new_page() as tab:
        fetched = []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.goto(f"{site}/notebooks/pooling.html")
        tab.mouse.wheel(0, 2000)
        assert 600 < tab.locator(".simulated-mark").bounding_box()["y"] < 720
        assert not [url for url in fetched if ".woff" in url or "search.json" in url]
        for typed, code in {"Oman": "OM", "niger": "NE", "Guinea": "GN", "Türkiye": "TR"}.items():
            tab.locator("#quarto-search input").fill(typed)
            tab.locator(f".aa-Item a[href*='countries/{code}']").first.wait_for()
            tab.keyboard.press("Enter")
            tab.wait_for_url(f"**/countries/{code}.html*")


def test_markup_stays_text(home, browser):
    with browser.new_page(java_script_enabled=False) as tab:
        for name in ("index.html", "notebooks/panel.html"):
            tab.goto((home / "my book" / name).as_uri())
            assert tab.inner_text("main").replace("\u2060", "").count(MARKUP) >= 2
    for path in (home / "my book").rglob("*.html"):
        assert not re.search("<script>alert|<img src=.?x", path.read_text())


def test_a_formula_stays_text_in_a_download(home):
    links = re.findall(
        'href="data:text/csv;[^,]*base64,([^"]+)', page(home, "notebooks/panel.html")
    )
    assert any(f"\n'{FORMULA}," in base64.b64decode(link).decode() for link in links)


def test_the_printed_command_redoes_only_what_changed_and_equals_a_full_build(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "home")
    (printed,) = re.findall('command rerun"><code>([^<]+)', page(home, "notebooks/pooling.html"))
    program, *words = shlex.split(html.unescape(printed))
    assert shutil.which(program)
    write(copy / "mine/beside.py", "WORD = 'Edited'")
    log = heldout(*words, "-p", "k_grid=7", cwd=copy).stderr
    assert re.findall(r"Running (\S+)", log) == ["pooling", "plain-one", "claims", "countries"]
    assert read_results(copy / "my book/results")["pooling"]["params"]["k_grid"] == [7]
    assert "Edited 2" in page(copy, "notebooks/plain-one.html")

    rebuilt = contents(copy / "my book")
    heldout(*words, *ONLY, "-p", "k_grid=7", cwd=copy)
    full = contents(copy / "my book")
    assert [name for name in full | rebuilt if full.get(name) != rebuilt.get(name)] == []


def test_a_failed_or_stopped_build_leaves_the_last_book_whole(home, tmp_path, monkeypatch):
    copy = shutil.copytree(home, tmp_path / "home")
    command = [sys.executable, "-m", "heldout", "report", "my table.csv", *OPTIONS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=copy) as build:
        assert any("Running panel" in row for row in build.stderr)
        build.send_signal(signal.SIGTERM)
        assert build.wait(60) != 0
    monkeypatch.setenv("HELDOUT_QUARTO", str(fake_quarto(tmp_path, "1.9.0")))
    export = write(tmp_path / "IR.csv", HEADER, line(category="ANON"), line(tested=30))
    done = heldout("report", export, "--out", copy / "my book", fails=True)
    assert "Only one country" in done.stderr
    assert "could not render" in done.stderr
    assert contents(copy / "my book") == contents(home / "my book")


@pytest.mark.parametrize("last_line", ["pass", "raise ValueError"])
def test_a_kernel_with_workers_stops_by_itself_and_leaves_nothing(last_line, tmp_path, capfd):
    code = f"""
import atexit, pathlib, time, joblib
atexit.register(pathlib.Path({str(tmp_path / "stopped")!r}).touch)
joblib.Parallel(2)(joblib.delayed(abs)(n) for n in range(4))
# On a busy machine, the kernel can be slow to finish answering the request to stop.
handlers = get_ipython().kernel.control_handlers
async def slowly(*request, stop=handlers["shutdown_request"]):
    await stop(*request)
    time.sleep(0.5)
    assert get_ipython().kernel.iopub_thread.thread.is_alive(), "its output was closed too early"
handlers["shutdown_request"] = slowly
{last_line}"""
    with suppress(HeldOutError):
        execute(as_chapter(new_notebook(cells=[new_code_cell(code)]), "mine"), "mine", {})
    assert (tmp_path / "stopped").exists()
    assert not re.findall("leaked|Traceback|destroyed", capfd.readouterr().err)


def fake_quarto(folder, version):
    path = write(folder / "quarto", "#!/bin/sh", f'[ "$1" = --version ] && echo {version}')
    path.chmod(0o755)
    return path


def test_an_old_quarto_is_passed_over_or_refused(tmp_path, monkeypatch):
    old, new = fake_quarto(tmp_path / "a", "1.8.27"), fake_quarto(tmp_path / "b", "1.10.2")
    monkeypatch.delenv("HELDOUT_QUARTO", raising=False)
    monkeypatch.setenv("PATH", f"{old.parent}:{new.parent}")
    assert find_quarto() == str(new)
    monkeypatch.setenv("HELDOUT_QUARTO", str(old))
    with pytest.raises(HeldOutError, match=r"1\.9 or newer .* is version 1\.8\.27"):
        find_quarto()


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("Pooling.ipynb", ["1"], "already uses the name Pooling"),
        ("rule.ipynb", ["1"], "already uses the name rule"),
        ("copy.ipynb", ['chapter = Chapter("ssl", globals())'], r'Write Chapter\("copy"'),
        ("mine.ipynb", ["study = 'simulated'\ntop = len('a')"], "with a plain value"),
        ("mine.ipynb", None, "not a Jupyter notebook"),
    ],
)
def test_a_notebook_that_cannot_be_a_chapter_is_refused(tmp_path, name, cells, message):
    path = write_notebook(tmp_path / name, *cells) if cells else write(tmp_path / name, "top = 3")
    with pytest.raises(HeldOutError, match=message):
        parse_changes(["top=1"], book=chapters([path]))


def test_a_name_reaches_both_a_setting_and_a_parameter(tmp_path):
    book = chapters([write_notebook(tmp_path / "my.ipynb", "study = 'x'\nseed = 1\nwho = ['a']")])
    expected = {"seed": 2, "chapters.my.seed": 2, "chapters.my.who": ["b", "NO"]}
    assert parse_changes(["seed=2", "who=b,NO"], book=book) == expected


def test_the_printed_command_reads_back_as_the_same_changes():
    changes = {"title": 'it\'s "a"  \N{GLOBE WITH MERIDIANS} $x', "tail": ["NO"], "rule": {"z": 2}}
    changes |= {"chapters.pooling.k_grid": [0.5, 1e-07], "booster.thin": True}
    words = shlex.split(rerun_command("heldout", "simulated", "pooling", changes))
    assert parse_changes(words[6::2], ["pooling"]) == changes


@pytest.mark.parametrize(("study", "out"), [("simulated", "_book"), ("ooni-2022", None)])
def test_another_projects_book_is_not_overwritten(tmp_path, monkeypatch, study, out):
    monkeypatch.chdir(tmp_path)
    theirs = write(tmp_path / "_book/index.html", "theirs")
    with pytest.raises(HeldOutError, match=r"index.html is in the book's way"):
        Build(study, out=out and theirs.parent.relative_to(tmp_path)).run()
    assert theirs.read_text() == "theirs\n"


def test_install_removes_only_what_builds_wrote(tmp_path):
    out = write(tmp_path / "out/old/mine.txt", "mine").parents[1]
    install(write(tmp_path / "first/old/page.html", "one").parents[1], out, {})
    write(out / ".incoming-k1ll_ed0/page.html", "left by a killed build")
    write(out / ".incoming-mail/kept.txt", "mine")
    install(write(tmp_path / "second/page.html", "two").parent, out, {})
    kept = [".heldout-files.json", ".incoming-mail/kept.txt", "old/mine.txt", "page.html"]
    assert sorted(map(str, contents(out))) == kept
    before = contents(out)
    with pytest.raises(HeldOutError, match=r"mine.txt is in the book's way"):
        install(write(tmp_path / "third/old/mine.txt", "ours").parents[1], out, {})
    assert contents(out) == before
