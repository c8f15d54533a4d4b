"""`heldout look`: one country around one day."""

import os
from xml.etree import ElementTree

import pandas as pd
import pytest
from resvg_py import svg_to_bytes

from heldout.commands.look import check_chart_path, look
from heldout.errors import HeldOutError
from heldout.sources.inputs import Inputs
from heldout.sources.watched import read_watched
from support import heldout
from test_alerts import export, saved, scaled, steady

USERS = scaled(steady(), "DE", "2022-02-10", "2022-02-20", 0)
USERS = scaled(USERS, "NO", "2022-01-01", "2022-03-01", 0.005)
USERS = USERS[~USERS["date"].between("2022-01-15", "2022-01-24")]


def looked(country, day, inputs=None, **options):
    return look(inputs or Inputs(users=USERS), country, pd.Timestamp(day), **options)


@pytest.mark.parametrize(
    ("country", "day", "verdict"),
    [
        ("Germany", "2022-02-10", "Something changed: no Tor users, where"),
        ("DE", "2022-02-09", "a strong alarm on 2022-02-10 whose episode lasted to 20 February"),
        ("DE", "2022-02-17", "A change was still going on"),
        ("DE", "2022-02-26", "No alarm: "),
        ("NO", "2022-02-10", "not monitored (under 10 Tor users a day)"),
        ("FR", "2022-01-02", "not monitored (fewer than 3 earlier days)"),
        ("FR", "2022-01-20", "not monitored (no data for most countries)"),
        ("FR", "2022-01-25", "the week before has too few days"),
        ("JP", "2022-02-10", "Nothing can be said"),
    ],
)
def test_the_first_line_is_the_verdict(country, day, verdict):
    assert verdict in looked(country, day).splitlines()[0]


def test_a_day_shows_its_count_its_usual_level_and_the_worlds_move():
    rows = steady().assign(users=1000)
    rows.loc[rows["date"] == "2022-02-10", "users"] = 500
    text = looked("FR", "2022-02-10", Inputs(users=rows))
    (line,) = [line for line in text.splitlines() if line.endswith("<- this day")]
    assert line.split()[:6] == ["2022-02-10", "500", "1,000", "-50%", "-50%", "0.0"]


def test_a_blocked_share_is_shown_with_its_sample(tmp_path):
    path = export(tmp_path / "export.csv", "category_code", ["GRP", "NEWS", "REL"], ["NEWS"])
    text = looked("BR", "2022-02-20", read_watched(str(path), {})[1], out=tmp_path / "chart.svg")
    day = pd.read_csv(path).query(
        "probe_cc == 'BR' and measurement_start_day == '2022-02-20' and category_code == 'NEWS'"
    )
    sample = f"{day['anomaly_count'].item()} of {day['measurement_count'].item()}"
    assert '"Blocked" is of news sites' in text and f"  {sample} (" in text
    assert f"{sample} tests" in (tmp_path / "chart.svg").read_text()


def test_text_from_a_file_stays_text_in_a_chart_that_needs_no_torch(tmp_path):
    name = "<script>a & b</script>"
    path = saved(tmp_path / "mine.csv", USERS, name)
    profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = heldout("look", path, "DE", "2022-02-10", "--out", tmp_path / "chart.svg", env=profiled)
    assert " pandas\n" in done.stderr and " torch\n" not in done.stderr
    chart = ElementTree.parse(tmp_path / "chart.svg").getroot()
    assert not [part for part in chart.iter() if "script" in part.tag]
    words = " ".join(chart.itertext())
    assert f"Germany, 10 February 2022: no {name}" in words and "Data: mine." in words


def test_a_png_is_written_only_if_its_words_show(tmp_path, monkeypatch):
    looked("DE", "2022-02-10", out=tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(
        "heldout.commands.look.svg_to_bytes",
        lambda **given: svg_to_bytes(**given | {"skip_system_fonts": True}),
    )
    with pytest.raises(HeldOutError, match="needs the font"):
        looked("DE", "2022-02-10", out=tmp_path / "bare.png")


def test_bad_questions_are_refused(tmp_path):
    with pytest.raises(HeldOutError, match=r"outside the data: .*2022-01-01 to 2022-03-01"):
        looked("DE", "2023-01-01")
    with pytest.raises(HeldOutError, match="COUNTRY"):
        looked("Atlantis", "2022-02-10")
    with pytest.raises(HeldOutError, match=r"\.svg or \.png"):
        check_chart_path(tmp_path / "chart.pdf")
    (tmp_path / "chart.svg").touch()
    with pytest.raises(HeldOutError, match="exists"):
        check_chart_path(tmp_path / "chart.svg")
