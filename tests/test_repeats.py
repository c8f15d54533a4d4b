import subprocess
import sys

import pytest

import heldout
from support import HEADER, ROOT, line, write


def test_the_factors_by_hand(tmp_path):
    lists = {"global": ["g,NEWS"], "tn": ["a,NEWS", "b,NEWS"], "dz": ["a,NEWS"], "jp": ["a,GAME"]}
    for name, rows in lists.items():
        write(tmp_path / f"{name}.csv", "url,category_code", *rows)
    script = [sys.executable, ROOT / "scripts/repeat_factors.py", tmp_path]
    # Tunisia tests a (on two lists), b and g: (4 + 1 + 1) / (2 + 1 + 1).
    assert subprocess.check_output(script, text=True).split() == [
        "country,GAME,NEWS",
        "DZ,1.0,1.667",
        "JP,1.0,1.0",
        "TN,1.0,1.5",
        "global,1.0,1.0",
    ]


@pytest.mark.parametrize(
    ("country", "changes", "positives"),
    [("TN", {}, 0), ("TN", {"rule.repeats": False}, 1), ("JP", {}, 1), ("NA", {}, 1)],
)
def test_one_page_on_many_lists_is_not_many_pages(tmp_path, country, changes, positives):
    rows = [line(category="NEWS", blocked=10, tested=30), line(category="GAME")]
    export = write(tmp_path / f"wc_{country}.csv", HEADER, *rows)
    totals = heldout.load(export, changes).panel.totals()
    assert (totals["labelled"], totals["positives"]) == (1, positives)


def test_the_real_labels(real_data):
    study = heldout.load("ooni-2022")
    for data, expected in (
        (study, (14, 10, 5464)),
        (study.with_rule(repeats=False), (53, 77, 6048)),
    ):
        positives = data.panel.by_country()["positives"]
        assert (positives["TN"], positives["DZ"], positives.sum()) == expected


def test_simulated_tests_never_repeat():
    assert not heldout.load("simulated").settings.rule.repeats
