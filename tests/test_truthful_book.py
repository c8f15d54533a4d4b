"""A book says only what is true of its study."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from heldout.build.front_page import front_page
from heldout.events.simulator import simulate_events
from heldout.paths import committed_results
from heldout.report.results import read_results
from support import heldout, write


def words(page):
    main = BeautifulSoup(page.read_text(), "html.parser").main
    for code in main.select("details, pre, script, #refs"):
        code.decompose()
    return " ".join(main.get_text(" ").split())


def build(folder, label, *options):
    """A table of users in six countries, over two stretches of days that lie years apart."""
    days = [*pd.date_range("2019-01-01", periods=24), *pd.date_range("2022-06-01", periods=8)]
    rows = pd.MultiIndex.from_product([["IR", "JO", "NO", "BR", "TN", "JP"], days])
    table = rows.to_frame(index=False, name=["country", "date"])
    users, noise = np.random.default_rng(0).normal(size=(2, len(table)))
    table.assign(label=label(table, users + noise) * 1, users=users).to_csv(
        folder / "t.csv", index=False
    )
    settings = ['tail = ["NO", "BR"]', "seeds = 2", "booster.trees = 10", 'data.table = "t.csv"']
    settings += ["chapters.ssl = { pretrain_epochs = 2, loco_epochs = 2, stratified_epochs = 2 }"]
    heldout("report", write(folder / "study.toml", *settings), "--out", folder / "book", *options)
    return folder / "book"


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return build(tmp_path_factory.mktemp("table"), lambda _, signal: signal > 0.5)


@pytest.mark.parametrize(
    "page", ["index", "notebooks/panel", "notebooks/baseline", "notebooks/labels"]
)
@pytest.mark.parametrize(
    "stranger", ["OONI", "neighbours:", "Neighbours", "found hardest", "circular"]
)
def test_parts_that_do_not_apply_are_left_out(book, page, stranger):
    assert stranger not in words(book / f"{page}.html")


def test_only_claims_that_were_tested_are_scored(book):
    results = read_results(book / "results")
    scored = " ".join(row[0] for row in results["claims"]["tables"]["carry_over"]["data"])
    assert "Partial pooling is not promoted" in scored
    assert not any(topic in scored for topic in ("eighbours", "Zero-shot", "tail"))
    assert "metrics" in results["tail"]


def test_changed_settings_are_named_on_the_front_page(book):
    front = words(book / "index.html")
    assert all(change in front for change in ("seeds = 2", "booster.trees = 10", "NO"))


def test_one_positive_gets_no_verdict(tmp_path):
    book = build(tmp_path, lambda table, _: pd.Series(table.index == 3))
    results = read_results(book / "results")
    assert not any("gate" in result for result in results.values())
    assert "Only one country has a positive day" in words(book / "notebooks/pooling.html")


def test_a_partial_book_speaks_only_of_what_it_ran():
    results = read_results(committed_results("ooni-2022"))
    left_out = {"study": results["pooling"]["study"], "lacks": "It was left out."}
    page = front_page(dict.fromkeys(results, left_out) | {"pooling": results["pooling"]})
    assert "Partial pooling" in page
    assert not any(other in page for other in ("Zero-shot", "pretraining", "No idea", "Changed"))


def test_tors_counts_alone_make_a_book_of_events(tmp_path):
    world = simulate_events(0, countries=12, days=200)
    world.users.assign(frac=100).to_csv(tmp_path / "users.csv", index=False)
    world.incidents[["country", "start", "end"]].to_csv(tmp_path / "list.csv", index=False)
    heldout("report", tmp_path, "--out", tmp_path / "book")
    results = read_results(tmp_path / "book/results")
    ran = {name for name, result in results.items() if "metrics" in result}
    assert ran == {"events", "claims", "countries"}
    assert "OONI, the" not in words(tmp_path / "book/index.html")
