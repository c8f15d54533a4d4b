"""Tables, their CSV files, and a gate's checklist."""

import re

import numpy as np
import pandas as pd
import pytest

import support
from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.gates import Condition, Gate
from heldout.evaluation.scores import Scores
from heldout.report import score_tables, tables


def estimate(value, low, high):
    return Estimate(np.array([value, *[low] * 20, *[high] * 20], float))


def downloaded(table):
    markdown, _ = tables.table_output(table, "name", "Caption.", ["measured"])
    return support.downloaded(markdown)


def test_a_csv_has_the_scale_rounding_and_intervals_of_its_table():
    row = {
        "Gain": tables.gain(estimate(0.40444, -0.0123, 0.5)),
        "Rate": tables.percent(0.01749, 1),
        "F1": tables.published(tables.score(0.7109)),
        "Days": 1234,
    }
    assert downloaded(tables.rows_of({"YE": row}, "country")) == [
        {
            "Country": "Yemen",
            "Gain (points)": "40.4",
            "Gain (points), low": "-1.2",
            "Gain (points), high": "50.0",
            "Gain (points), reading": "inconclusive",
            "Rate (%)": "1.7",
            "F1 (published)": "71.1",
            "Days": "1234",
            "Kind of data": "measured",
        }
    ]


def test_a_column_of_mixed_units_names_each():
    rows = downloaded(pd.DataFrame({"Value": [tables.gain(0.1), tables.percent(0.1)]}))
    assert [(row["Value"], row["Value, unit"]) for row in rows] == [("10.0", "points"), ("10", "%")]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("+3.1 points", "3.1 points"),
        ("-3.1 (-5 to 1)", "\u22123.1 (-5 to 1)"),
        ("=1+1", "'=1+1"),
        ("+1+A2", "'+1+A2"),
        ("-2*A1", "'-2*A1"),
        ("@SUM(A1)", "'@SUM(A1)"),
    ],
)
def test_only_text_that_would_run_as_a_formula_gets_an_apostrophe(written, kept):
    assert downloaded(pd.DataFrame({"Text": [written]}))[0]["Text"] == kept


def test_counts_over_seeds_reach_the_csv_and_few_positives_get_no_bare_f1():
    days = pd.DataFrame({"country": ["OM"] * 4 + ["JP"] * 2, "label": [1, 1, 0, 0, 0, 0]})
    seeds = ([1, 1, 1, 0, 1, 1], [1, 0, 0, 0, 1, 0])
    runs = [days.assign(score=flags, flag=np.array(flags, bool)) for flags in seeds]
    models = {"ours": Scores(runs, Bootstrap(["JP", "OM"], 0, 100))}
    (oman,) = downloaded(score_tables.country_table(models["ours"].by_country))
    found = [oman[f"F1{part}"] for part in ("", ", found", ", of positives", ", false positives")]
    assert found == ["", "1.5", "2", "0.5"]
    (scores,) = downloaded(score_tables.scores_table(models))
    clean = "False positives in clean countries"
    assert (scores["Mean F1"], scores[clean], scores[f"{clean}, countries"]) == ("73.3", "1.5", "1")


@pytest.mark.parametrize(
    ("condition", "line"),
    [
        (
            Condition("Gain", estimate(0.05, -0.01, 0.08), 0.039),
            "✓ Met Gain: +5.0 points (\u22121.0 to +8.0); needs at least +3.9.",
        ),
        (
            Condition("Gain", estimate(0.03896, 0.01, 0.08), 0.039),
            "✗ Not met Gain: +3.896 points (+1.000 to +8.000); needs at least +3.900.",
        ),
        (
            Condition("Share", estimate(0.5, 0.25, 0.75), 0.625, unit="percent"),
            "✗ Not met Share: 50.0% (25.0% to 75.0%); needs at least 62.5%.",
        ),
        (
            Condition("Extra", estimate(0.3, 0, 2), 0, at_most=True, unit="count"),
            "✗ Not met Extra: 0.3 (0.0 to 2.0); needs at most 0.0.",
        ),
        (
            Condition("F1", estimate(np.nan, np.nan, np.nan), 0.75, strictly=True, unit="score"),
            "? Unknown F1: cannot be measured; needs over 75.0.",
        ),
    ],
)
def test_a_checklist_gives_outcome_value_interval_and_bar(condition, line):
    listed = re.sub(r"<.*?>|\*", "", score_tables.gate_checklist(Gate([condition])))
    assert f"- {line}" in listed.splitlines()
