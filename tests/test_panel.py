from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

import heldout
from benchmarks.exports import write_exports
from benchmarks.methods import method_of
from heldout.countries import countries
from heldout.evaluation.loaded import FULL_SIZE, VOIDLYS_SIZE
from heldout.panel.build import build_panel, load_panel
from heldout.panel.faults import faulty_tests
from heldout.panel.grid import Grid
from heldout.panel.labels import wilson
from heldout.sources.inputs import read_inputs
from heldout.sources.studies import load_study
from support import HEADER, line, write


def test_the_real_panel_has_the_specified_counts(real_data):
    study = load_study("ooni-2022")
    inputs = read_inputs(study)
    panel = build_panel(inputs, study.rule)
    assert panel.totals() == {
        "rows": 39_288,
        "labelled": 37_951,
        "positives": 5_464,
        "countries": 183,
    }
    assert (panel.by_country()["positives"] > 0).sum() == 110
    assert len(panel.tails(study.tail)["positive-poor"]) == 59
    assert [fault["test"] for fault in faulty_tests(inputs.counts)] == ["riseupvpn", "tor"]


def test_the_simulated_panel_follows_the_originals_design():
    study = load_study("simulated")
    panel = load_panel(study)
    assert panel.totals() == {
        "rows": 9722,
        "labelled": 4237,
        "positives": pytest.approx(1116, rel=0.02),
        "countries": 131,
    }
    tail = panel.by_country().loc[study.tail]
    assert tail["labelled"].between(53, 85).all()
    assert tail["positives"].between(2, 22).all()


def test_files_and_the_simulator_take_one_path(tmp_path, study, panel):
    for _ in ("parsed", "cached"):
        exports = write_exports(study, tmp_path / "exports")
        from_files = load_panel(load_study(exports, {"rule.repeats": False}))
        pd.testing.assert_frame_equal(from_files.rows, panel.rows)
        pd.testing.assert_frame_equal(from_files.features, panel.features)


def test_wilson_agrees_with_scipy():
    for blocked, tested in [(0, 5), (3, 5), (5, 5), (17, 200)]:
        theirs = binomtest(blocked, tested).proportion_ci(2 * norm.cdf(2.576) - 1, "wilson")
        assert wilson(blocked, tested, 2.576) == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize(
    ("feature_tests", "news", "grp", "labels"),
    [
        (4, (0, 20), (0, 5), []),
        (5, (0, 14), (5, 5), [None]),
        (5, (0, 15), (3, 5), [1]),
        (5, (0, 15), (2, 5), [0]),
        (5, (0, 16), (4, 4), [0]),
    ],
)
def test_the_label_rule_at_its_edges(tmp_path, feature_tests, news, grp, labels):
    rows = (
        line(category="ANON", tested=feature_tests),
        line("2022-03-14", "NEWS", *news),
        line("2022-03-14", "GRP", *grp),
    )
    found = load_panel(load_study(write(tmp_path / "IR.csv", HEADER, *rows))).labels
    np.testing.assert_array_equal(found, np.array(labels, float))


def test_windows_run_over_calendar_days(tmp_path):
    days = [
        line("2022-01-01", "ANON", 9),
        line("2022-01-02", "ANON", 1),
        line("2022-01-30", "ANON", 5),
    ]
    panel = load_panel(load_study(write(tmp_path / "IR.csv", HEADER, *days)))
    np.testing.assert_allclose(panel.features["rate_spike"], [np.nan, -0.8, 0.4])


def test_contagion_agrees_with_a_plain_computation(panel):
    rows = panel.rows.assign(rate=panel.features["block_rate"])
    rate, label = (
        rows.pivot(index="date", columns="country", values=name) for name in ("rate", "label")
    )
    sample = panel.features[list(panel.contagion)].sample(60, random_state=0)
    assert sample.notna().all(axis=1).sum() > 20
    for index, found in sample.iterrows():
        code, day = rows.loc[index, ["country", "date"]]
        own = countries()[code]
        near = [
            c
            for c in rate
            if c != code and (countries()[c].subregion == own.subregion or c in own.borders)
        ]
        earlier = rate[rate.index < day]
        r = earlier.corr(min_periods=10).loc[near, code].loc[lambda r: r > 0]
        week = slice(day - pd.Timedelta(days=7), day - pd.Timedelta(days=1))
        means = [rate.loc[week, r.index].mean(), label.loc[week, r.index].sum(min_count=1)]
        expected = [
            (v * r).sum() / r[v.notna()].sum() if v.notna().any() else np.nan for v in means
        ]
        np.testing.assert_allclose(
            found, [*expected, rate.loc[week, r.index].max().max()], atol=1e-9
        )


def every_feature(inputs, rule):
    panel = build_panel(inputs, rule)
    tail, grid = method_of("tail"), Grid.spanning(inputs.counts)
    more = tail.longer_history(panel, grid) | tail.by_category(inputs.counts, rule, grid)
    more |= tail.earlier_labels(panel, grid)
    return panel.with_features({name: grid.at(panel.rows, daily) for name, daily in more.items()})


def test_later_days_and_the_same_days_label_categories_change_no_feature(study, inputs):
    counts = inputs.counts
    day = counts["date"].min() + pd.Timedelta(days=40)
    altered = (counts["date"] > day) | (
        (counts["date"] == day) & counts["series"].isin(study.rule.categories)
    )
    other = counts.assign(
        blocked=counts["blocked"].mask(altered, counts["tested"] - counts["blocked"])
    )
    before, after = (
        every_feature(inputs, study.rule),
        every_feature(replace(inputs, counts=other), study.rule),
    )
    known = before.rows["date"] <= day
    pd.testing.assert_frame_equal(before.features[known], after.features[known], check_exact=True)
    assert not before.features[~known].equals(after.features[~known])


def test_incidents_label_inclusive_spans(tmp_path):
    days = [line(f"2022-03-{day}", "ANON") for day in (13, 14, 15, 16, 18)]
    write(tmp_path / "IR.csv", HEADER, *days)
    write(
        tmp_path / "list.csv",
        "country,start,end",
        "Iran,2022-03-14,2022-03-15",
        "IR,2022-03-17,",
        "IR,2021-01-01,2021-02-01",
        "CN,2022-03-18,",
    )
    assert list(load_panel(load_study(tmp_path)).labels) == [0, 1, 1, 0, 1]


@pytest.mark.parametrize(("where", "named"), [("country != ''", ["tor"]), ("country == 'CN'", [])])
def test_only_a_jump_in_all_countries_is_a_fault(inputs, where, named):
    counts = inputs.counts
    broken = counts.eval(f"series == 'tor' and {where}") & (counts["date"] == "2022-12-01")
    faults = faulty_tests(counts.assign(blocked=counts["blocked"].mask(broken, counts["tested"])))
    assert [fault["test"] for fault in faults] == named
    assert all("2022-12-01" in fault["fault"] for fault in faults)


@pytest.fixture(scope="module")
def large():
    return heldout.load("simulated", {"simulator.rows": 12_000, "simulator.labelled": 9000})


def test_a_larger_study_is_drawn_at_voidlys_size_under_each_seed(large):
    sizes = large.sizes([1, 2, 1])
    assert list(sizes) == [VOIDLYS_SIZE, FULL_SIZE]
    assert all(whole is large.panel for whole in sizes[FULL_SIZE])
    first, second, again = sizes[VOIDLYS_SIZE]
    assert first.rows.equals(again.rows)
    assert not first.rows.equals(second.rows)
    whole = large.panel.rows.join(large.panel.features).set_index(["country", "date"])
    for drawn in (first, second):
        assert (len(drawn.rows), drawn.labelled.sum()) == (9722, 4237)
        source = whole.loc[pd.MultiIndex.from_frame(drawn.rows[["country", "date"]])]
        assert source.index.is_unique
        assert source.index.is_monotonic_increasing
        np.testing.assert_array_equal(
            source[drawn.own_features], drawn.features[drawn.own_features]
        )
        np.testing.assert_array_equal(source["label"][drawn.labelled], drawn.labels[drawn.labelled])
        assert np.nanmean(drawn.labels) == pytest.approx(whole["label"].mean(), abs=0.015)


def test_a_label_that_a_draw_drops_reaches_none_of_its_features(panel):
    drawn = panel.drawn(800, 400, seed=0)
    kept = panel.rows[["country", "date"]].merge(drawn.rows, "left")["label"].notna()
    other = panel.relabelled(np.where(kept, panel.labels, 1 - panel.labels))
    assert not other.features.equals(panel.features)
    pd.testing.assert_frame_equal(other.drawn(800, 400, seed=0).features, drawn.features)


def test_a_study_no_larger_than_voidlys_runs_once(world):
    for each in (world, heldout.load("simulated")):
        assert list(each.sizes([1, 2])) == [FULL_SIZE]


@pytest.mark.parametrize(("rows", "labelled"), [(12_000, 3000), (6000, 5000)])
def test_a_study_that_is_larger_in_one_way_is_cut_in_that_way(rows, labelled):
    study = heldout.load("simulated", {"simulator.rows": rows, "simulator.labelled": labelled})
    (drawn,) = study.sizes([0])[VOIDLYS_SIZE]
    assert (len(drawn.rows), drawn.labelled.sum()) == (min(rows, 9722), min(labelled, 4237))
