"""Books from users' own data, and what a build may and may not do to its folder."""

import base64
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest

from heldout.build.install import install
from heldout.errors import HeldOutError
from heldout.report.results import read_results
from support import HEADER, contents, heldout, line, write

MARKUP = "<script>alert(1)</script> **b** [a](x) {{< env HOME >}} @fig-x $y$ | `z`"
FORMULA = "=1+1 <img src=x onerror=alert(2)>"
QUICK = [
    f"--parameter={change}"
    for change in (
        *("booster.trees=10", "bootstrap_draws=100", "tail.budgets=5,10"),
        *("ssl.pretrain_epochs=2", "ssl.sweep_seeds=1"),
    )
]


@pytest.fixture(scope="module")
def table(tmp_path_factory, panel):
    path = tmp_path_factory.mktemp("own") / "my table.csv"
    features = panel.features[["block_rate", "tool_block_rate"]].set_axis([MARKUP, FORMULA], axis=1)
    panel.rows.join(features).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def own_book(table):
    out = write(table.parent / "book/notes.txt", "mine").parent
    heldout("report", table, "--out", out, "-p", f"title={MARKUP}", *QUICK)
    return out


def test_a_table_builds_what_it_can_and_says_what_it_lacks(own_book):
    results = read_results(own_book / "results")
    assert [name for name, result in results.items() if "lacks" in result] == ["zero_shot"]
    assert "needs counts" in (own_book / "notebooks/zero_shot.html").read_text()
    assert "no incident list" in (own_book / "notebooks/labels.html").read_text()
    assert json.loads((own_book / "v1/forecast/zero-shot/IR").read_text())["available"] is False
    assert (own_book / "notes.txt").read_text() == "mine\n"


def test_markup_stays_text(own_book, browser):
    page = browser.new_page(java_script_enabled=False)
    for name, count in (("index.html", 1), ("notebooks/panel.html", 2)):
        page.goto((own_book / name).as_uri())
        assert page.inner_text("main").replace("\u2060", "").count(MARKUP) >= count
    for path in own_book.rglob("*.html"):
        assert not re.search("<script>alert|<img src=.?x", path.read_text())


def test_a_formula_stays_text_in_a_download(own_book):
    html = (own_book / "notebooks/panel.html").read_text()
    (encoded,) = re.findall(
        'download="panel-features.csv" href="data:text/csv;base64,([^"]+)', html
    )
    assert f"\n'{FORMULA}," in base64.b64decode(encoded).decode()


def test_only_reruns_one_chapter_and_those_that_quote_it(own_book, table, tmp_path):
    out = shutil.copytree(own_book, tmp_path / "book")
    done = heldout(
        "report",
        table,
        "--out",
        out,
        "-p",
        f"title={MARKUP}",
        *QUICK,
        "--only",
        "pooling",
        "-p",
        "k_grid=7",
    )
    assert re.findall(r"Running (\w+)", done.stderr) == ["pooling", "claims", "countries"]
    before, after = read_results(own_book / "results"), read_results(out / "results")
    assert (after["pooling"]["params"]["k_grid"], after["ssl"]) == ([7], before["ssl"])
    assert contents(out).keys() == contents(own_book).keys()
    assert "The inner split chose k = 7" in (out / "notebooks/pooling.html").read_text().replace(
        "\xa0", " "
    )


def test_a_failed_or_stopped_build_leaves_the_last_book_whole(
    own_book, table, tmp_path, monkeypatch
):
    out = shutil.copytree(own_book, tmp_path / "book")
    command = [sys.executable, "-m", "heldout", "report", table, "--out", out, *QUICK]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:
        assert any("Running baseline" in row for row in build.stderr)
        build.send_signal(signal.SIGTERM)
        assert build.wait(60) != 0
    broken = write(tmp_path / "quarto", "#!/bin/sh", '[ "$1" = --version ]')
    broken.chmod(0o755)
    monkeypatch.setenv("HELDOUT_QUARTO", str(broken))
    done = heldout(
        "report",
        table,
        "--out",
        out,
        "-p",
        f"title={MARKUP}",
        *QUICK,
        "--only",
        "panel",
        fails=True,
    )
    assert "could not render" in done.stderr
    assert contents(out) == contents(own_book)


def test_one_country_gets_a_plain_message(tmp_path):
    export = write(tmp_path / "IR.csv", HEADER, line(category="ANON"), line(tested=30))
    assert "Only one country" in heldout("report", export, cwd=tmp_path).stderr
    assert read_results(tmp_path / "_book/IR/results")["panel"]["metrics"]["rows"] == 1


def test_install_removes_only_what_it_wrote(tmp_path):
    out = write(tmp_path / "out/old/mine.txt", "mine").parents[1]
    install(write(tmp_path / "first/old/page.html", "one").parents[1], out, {})
    install(write(tmp_path / "second/page.html", "two").parent, out, {})
    assert sorted(map(str, contents(out))) == [".heldout-files.json", "old/mine.txt", "page.html"]
    before = contents(out)
    with pytest.raises(HeldOutError, match=r"mine.txt is in the book's way"):
        install(write(tmp_path / "third/old/mine.txt", "ours").parents[1], out, {})
    assert contents(out) == before
