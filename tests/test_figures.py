"""Figures, and their drawing without scripts."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import plotly
import plotly.express as px
import plotly.graph_objects as go
import pytest
from bs4 import BeautifulSoup

from heldout.countries import countries, country_name
from heldout.report import figures, theme
from heldout.report.axes import Axis

TAILS = {"named": ["OM"], "positive-poor": ["OM", "GL"]}
RATES = pd.Series({"IR": 47.0, "OM": 6.0, "GL": 0.0, "JP": 2.0, "DE": 0.8})
DAYS = pd.Series([1, 2, np.nan, 9, 3.0], pd.date_range("2022-09-18", periods=5))
CURVE = {k: (y, y - 0.1, y + 0.05) for k, y in {0: 0.4, 4: 0.35, 60: 0.3, 240: 0.2}.items()}
EXAMPLES = {
    "intervals": lambda: figures.intervals(
        {"": {"a": (1, 0, 3), "b": (-2, -4, 1), "c": (0,) * 3}}, ""
    ),
    "curves": lambda: figures.curves({"F1": CURVE}, "k", "F1", 100, ticks=[0, 4, 60, 240]),
    "log": lambda: figures.country_scatter(RATES, RATES[::-1] ** 0.5 + 1, "x", "y", {}, log=True),
    "dates": lambda: figures.timeline(DAYS).update_traces(mode="markers"),
    "express": lambda: px.scatter(x=np.array([1e-6, 3e-6, 4e-6]), y=np.array([5, 1, 2])),
}


def output(figure, alt="What it shows"):
    return theme.figure_output(figure, "name", "The finding", "More.", alt, ["measured"])


def drawn(figure):
    return BeautifulSoup(output(figure)["text/markdown"], "html.parser")


def words(page):
    return [text.text for text in page.select("text")]


def spread(values):
    values = np.array(values, float)
    return (values - values.min(axis=0)) / np.ptp(values, axis=0)


@pytest.fixture(scope="module")
def page_with_plotly(browser):
    with browser.new_page() as page:
        page.set_content("<div></div>")
        page.add_script_tag(path=Path(plotly.__file__).parent / "package_data/plotly.min.js")
        yield page


@pytest.mark.parametrize("name", EXAMPLES)
def test_marks_lie_where_plotly_itself_puts_them(name, page_with_plotly):
    figure = EXAMPLES[name]()
    ours = [(mark["x"].removesuffix("%"), mark["y"]) for mark in drawn(figure).select("use")]
    theirs = page_with_plotly.evaluate(
        """async (spec) => {
            const plot = await Plotly.newPlot(document.querySelector("div"), spec);
            return [...plot.querySelectorAll(".scatterlayer .point")]
                .map((point) => point.transform.baseVal[0].matrix).map(({e, f}) => [e, f]);
        }""",
        output(figure)["application/vnd.plotly.v1+json"],
    )
    assert len(ours) >= 3
    assert spread(ours) == pytest.approx(spread(theirs), abs=0.005)


def test_marks_whiskers_and_ticks_share_one_scale():
    figure = figures.intervals({"": {"Pooling": (0.02, -0.05, 0.05)}}, "Points", scale=100)
    page = drawn(figure.update_xaxes(range=[-10, 10]))
    ticks = {text.text: text["x"] for text in page.select(".ticks text")}
    assert ticks == {"\u221210": "0%", "\u22125": "25%", "0": "50%", "5": "75%", "10": "100%"}
    (mark,) = page.select("use")
    assert (mark["x"], mark.text) == ("60%", "Pooling\nPoints: 2.0 (\u22125.0 to 5.0)")
    assert page.select(".lines path")[-1]["d"] == f"M250 {mark['y']}L750 {mark['y']}"


@pytest.mark.parametrize("kind", ["linear", "log", "date"])
def test_any_range_gets_a_few_distinct_ticks(kind):
    rng = np.random.default_rng(0)
    for start, size in 10 ** rng.uniform(-3, 4, (200, 2)):
        ends = [start, start + size]
        if kind == "date":
            ends = [
                str(np.datetime64("2000-01-01") + np.timedelta64(int(n), "D"))
                for n in (start, start + size + 2)
            ]
        labels = [label for _, label in Axis({"type": kind}, ends).ticks()]
        assert 2 <= len(set(labels)) == len(labels) <= 9, (ends, labels)


def test_zero_has_a_place_on_a_log_axis_and_chosen_countries_are_named():
    figure = figures.country_scatter(
        RATES, RATES, "x", "y", TAILS, (0 * RATES, 2 * RATES), log=True, name=["GL", "IR", "FR"]
    )
    page = drawn(figure)
    marks = {mark.text.split("\n")[0]: mark["x"] for mark in page.select("use")}
    assert len(page.select("use")) == len(marks) == 5
    assert marks["Greenland"] == page.find("text", string="0")["x"]
    assert {"Greenland", "Iran"} == set(words(page)) & {"Greenland", "Iran", "France", "Japan"}


def test_movers_names_the_largest_changes_in_each_view_and_counts_the_rest():
    change = pd.Series({"IR": 0.2, "OM": -40, "GL": 100, "JP": 3, "DE": np.nan, "FR": 0})
    page = drawn(figures.movers({"k = 0": 0 * change, "k = 4": change}, "Points", "k = 4", most=2))
    none, some = page.select(".still")
    assert [radio.has_attr("checked") for radio in page.select("input")] == [False, True]
    assert "5 of 5 countries move by less than 1 point" in none.text
    assert "2 of 5 countries move by less than 1 point. Of the others, 2 rise and 1" in some.text
    assert {"Oman", "\u221240.0", "Greenland", "+100.0"} <= set(words(some))
    assert "Japan" not in words(some) and not none.select("use")


def test_a_timeline_breaks_at_a_gap_and_puts_an_alarm_on_its_score():
    page = drawn(figures.timeline(DAYS, ["2022-09-21"], {"2022-09-21": "A block"}, threshold=5))
    line, (alarm,) = page.select(".lines > path")[-1]["d"], page.select("use")
    assert line.count("M") == 2
    x, y = map(float, line.split("M")[2].split()[:2])
    assert (float(alarm["x"][:-1]), float(alarm["y"])) == pytest.approx((x / 10, y), abs=0.1)
    assert [key.text for key in page.select(".legend span")] == [
        "Alarm",
        "Recorded event",
        "Threshold",
    ]
    assert "A block" in words(page)


@pytest.mark.parametrize(
    "figure",
    [
        lambda: figures.intervals({"": {"a": (np.nan,) * 3}}, "x"),
        lambda: figures.intervals({"": {}}, "x"),
        lambda: figures.curves({"a": {1: (1, 1, 1)}}, "x", "y", ticks=[1]),
        lambda: figures.country_scatter(
            RATES[:0], RATES[:0], "x", "y", TAILS, None, True, log=True
        ),
        lambda: figures.country_scatter(0 * RATES, 0 * RATES, "x", "y", {}, log=True, name=["IR"]),
        lambda: figures.movers({"a": RATES[:0]}, "x", "a"),
        lambda: figures.timeline(DAYS[:1]),
        lambda: figures.timeline(DAYS * np.nan, ["2022-09-19"]),
    ],
)
def test_a_figure_with_little_or_no_data_is_still_drawn(figure):
    assert drawn(figure()).select(".still svg")


@pytest.mark.parametrize(
    "figure",
    [
        go.Bar(y=[1, 2]),
        go.Scatter(x=["a", "b"], y=[1, 2]),
        go.Scatter(y=[1, 2], fill="tozeroy"),
        go.Scatter(y=[1, 2], marker_color=[1, 2]),
        go.Scatter(y=[1, 2], line_shape="hv"),
        go.Scatter(y=[1, 2], yaxis="y2"),
        go.Scatter(y=[1, 2], error_y={"type": "percent", "value": 5}),
        go.Heatmap(z=np.eye(2)),
    ],
)
def test_what_cannot_be_drawn_whole_is_left_to_plotly(figure):
    page = drawn(go.Figure(figure))
    assert not page.select("svg")
    assert page.select_one(".chart-alt").text == "What it shows"
    assert json.loads(page.script.text)["data"][0]["type"] == figure.type


def test_a_row_title_stays_text():
    title = '<b>R&D</b> "x" {{< var a >}} ``` </script>'
    block = output(figures.intervals({"": {title: (1, 0, 2)}}, "x"), title)["text/markdown"]
    assert title in words(BeautifulSoup(block, "html.parser"))
    assert "{{<" not in block and block.count("</script>") == 1


def place(mark):
    return float(mark["x"].removesuffix("%")), float(mark["y"])


def tips(figure):
    return [mark.text.split("\n") for mark in drawn(figure).select("use")]


def table(figure):
    link = drawn(figure).select_one(".figure-csv")
    return pd.read_csv(io.BytesIO(base64.b64decode(link["href"].partition(",")[2])))


def test_a_tip_names_its_series_and_gives_each_number_its_axis():
    figure = figures.curves({"Ours": {4: (0.35, 0.3, 0.4)}}, "k", "Mean F1", 100)
    assert tips(figures.add_published(figure, {4: 61.2}, "Theirs")) == [
        ["Ours", "k: 4", "Mean F1: 35.0 (30.0 to 40.0)"],
        ["Theirs, published", "k: 4", "Mean F1: 61.2"],
    ]
    figure = figures.intervals({"Pooled F1": {"Trees": (1, 0, 2)}}, "Gain, points")
    assert tips(figure) == [["Trees, Pooled F1", "Gain, points: 1.00 (0.00 to 2.00)"]]


def test_countries_on_one_spot_are_all_named_whichever_is_on_top():
    days = pd.Series({"OM": 3, "QA": 3, "BH": 3, "IR": 9})
    found = tips(figures.country_scatter(days, 2 * days, "Days", "F1", TAILS))
    shared = ["Bahrain, Oman and Qatar", "Days: 3", "F1: 6"]
    assert sorted(found) == [shared] * 3 + [["Iran", "Days: 9", "F1: 18"]]


@pytest.mark.parametrize("seed", range(5))
def test_a_name_is_tied_to_its_own_dot_and_clear_of_other_names(seed):
    codes = [code for code in countries() if len(country_name(code)) < 10][:60]
    x, y = (pd.Series(v, codes) for v in np.random.default_rng(seed).lognormal(size=(2, 60)))
    named = (x + y).nlargest(4).index
    page = drawn(figures.country_scatter(x, y, "x", "y", {}, log=seed % 2, name=named))
    dots = {mark.text.split("\n")[0]: place(mark) for mark in page.select("use")}
    boxes = []
    for code, leader in zip(named, page.select(".leader"), strict=True):
        name = leader.find_next("text")
        assert name.text == country_name(code)
        assert place(leader) == pytest.approx(dots[name.text], abs=0.15)
        dx, dy = map(float, re.split("[L ]", leader.path["d"])[2:])
        assert float(name["y"]) - float(leader["y"]) - dy == pytest.approx(4.5, abs=0.2)
        end, width = 3 * float(name["x"][:-1]) + dx, 7 * len(name.text)
        left = end - width * (name["text-anchor"] == "end")
        assert 0 <= left <= 310 - width
        level = float(name["y"])
        assert not [1 for a, b, c in boxes if left < b and a < left + width and abs(level - c) < 14]
        boxes.append((left, left + width, level))


def test_a_figures_csv_holds_the_true_values_where_marks_are_shifted():
    figure = figures.curves({"A": CURVE, "B": CURVE}, "k", "F1", 100, ticks=[0, 4])
    rows = table(figures.add_published(figure, {4: 61.2}, "Theirs"))
    assert list(rows) == ["Series", "k", "F1", "F1, low", "F1, high", "Kind of data"]
    assert list(rows.iloc[0]) == ["A", 0, 40, 30, 45, "measured"]
    assert list(rows["k"]) == [0, 4, 60, 240] * 2 + [4]
    assert list(rows.iloc[-1].dropna()) == ["Theirs", 4, 61.2, "published"]
    rows = table(figures.country_scatter(RATES, RATES, "x", "y", TAILS, log=True, name=["IR"]))
    assert dict(zip(rows["Country"], rows["x"], strict=True)) == dict(RATES.rename(country_name))
    assert len(table(figures.movers({"k = 4": RATES}, "Points", "k = 4", most=2))) == len(RATES)


def test_any_figure_has_a_csv_whose_text_stays_text():
    rows = table(figures.timeline(DAYS))
    assert list(rows.iloc[3]) == ["2022-09-21", 9, "measured"]
    assert list(table(go.Figure(go.Bar(x=["=1+1", "b"], y=[1, 2])))["x"]) == ["'=1+1", "b"]
    assert table(go.Figure(go.Heatmap(z=np.eye(2)))).shape == (2, 3)


def test_a_last_bit_changes_nothing():
    one, other = ({"": {"a": (0.1 + bit, 0.1, 0.3 - bit)}} for bit in (0, 1e-16))
    assert output(figures.intervals(one, "x", 100)) == output(figures.intervals(other, "x", 100))
