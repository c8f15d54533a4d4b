import json

import pandas as pd
import pytest

from heldout.errors import HeldOutError
from heldout.sources.incidents import read_incidents
from support import HEADER, checked, heldout, line, write

STOP = "start_date,country,geo_scope,area_name,shutdown_status,end_date"
REGIONS = '"It affected locations in more than one state, province, or region"'


def read(tmp_path, *lines, period=()):
    events, periods, _ = read_incidents([write(tmp_path / "list.csv", *lines)], period)
    spans = events[["country", "start", "end"]]
    return [rows.to_csv(index=False, header=False).split() for rows in (spans, periods)]


@pytest.fixture
def exports(tmp_path):
    """Eight days of March 2022 in each of three countries."""
    days = [line(f"2022-03-{day}", "ANON") for day in range(10, 18)]
    rows = (f"{day},{code}" for code in ("IR", "IQ", "IN") for day in days)
    return write(tmp_path / "data" / "export.csv", f"{HEADER},probe_cc", *rows)


def labelled_by(source, *lines, **data):
    listed = write(source.parent.with_name("list.csv"), *lines)
    return checked(source, incidents=listed, labels="incidents", **data)


def test_a_stop_sheet_is_read_as_it_is(tmp_path):
    assert read(
        tmp_path,
        f"{STOP},event",
        '1/2/2022,Turkey,,Nationwide,Ended,1/13/2022,"two\nlines"',
        "2/3/2022,India,,Delhi,Unknown,,",
        "3/4/2020,Somaliland,,,Ongoing,,",
        "5/6/2022,Niger,,,Ended,5/1/2022,",
        '6/25/2022,"Kenya; Tanzania, United Republic of",,,Ended,1/2/2023,',
    ) == [
        [
            "IN,2022-02-03,2022-02-03",
            "KE,2022-06-25,2023-01-02",
            "SO,2020-03-04,2022-12-31",
            "TR,2022-01-02,2022-01-13",
            "TZ,2022-06-25,2023-01-02",
        ],
        ["2022-01-01,2022-12-31"],
    ]


def test_the_combined_sheet_gives_each_event_once(tmp_path):
    assert read(
        tmp_path,
        f"{STOP},count_year",
        "2018-04-30,Iran,,Nationwide,,,2018",
        "2018-04-30,Iran,,nationwide ,Ongoing,,2019",
        "2018-05-01,Chad,,Nationwide,Ongoing,,2018",
        "2018-05-01,Chad,,Nationwide,Ended,2019-07-13,2019",
        "2018-06-01,Mali,,Nationwide,,,2018",
        "2018-07-01,Togo,,Nationwide,Ongoing,,2018",
        "2021-01-05,India,,One town,Ended,2021-01-06,2021",
        "2021-01-05,India,,Another town,Ended,2021-01-06,2021",
    ) == [
        [
            "IN,2021-01-05,2021-01-06",
            "IN,2021-01-05,2021-01-06",
            "IR,2018-04-30,2019-12-31",
            "ML,2018-06-01,2018-06-01",
            "TD,2018-05-01,2019-07-13",
            "TG,2018-07-01,2018-12-31",
        ],
        ["2018-01-01,2019-12-31", "2021-01-01,2021-12-31"],
    ]


@pytest.mark.parametrize(
    ("scope", "area", "national"),
    [
        *((REGIONS, area, True) for area in ("", "Nationwde", "Nation Wide", "Entire South Sudan")),
        (REGIONS, "National except Kurdish areas", True),
        (REGIONS, "National Capital Territory", False),
        (REGIONS, "Entire Kashmir Valley", False),
        (REGIONS, "40 regions across the country", False),
        (REGIONS, "Entire Sudan", False),
        ('"It only affected one city, county, or village"', "", False),
    ],
)
def test_scope(tmp_path, scope, area, national):
    path = write(tmp_path / "list.csv", STOP, f"2022-03-14,South Sudan,{scope},{area},Ended,")
    assert list(read_incidents([path])[0]["national"]) == [national]


def test_extent(tmp_path):
    kinds = {
        "Full network,Shutdown": "full",
        '"Full network, Service-based","Shutdown, Throttle"': "full",
        "Service-based,Throttle": "service",
        "Full network,Throttle": "throttling",
        ",": "unknown",
    }
    rows = (f"IR,2022-03-1{n},,{cells}" for n, cells in enumerate(kinds))
    path = write(tmp_path / "list.csv", "country,start,end,shutdown_extent,shutdown_type", *rows)
    assert list(read_incidents([path])[0]["extent"]) == list(kinds.values())


def test_a_blank_status_does_not_end_an_event(exports):
    rows = ("country,start,end,shutdown_status", "IR,2022-03-12,ongoing,", "IQ,2022-03-12,,")
    assert labelled_by(exports, *rows)["positives"] == 12
    assert labelled_by(exports, rows[0], "IR,2022-03-12,9999-12-31,")["positives"] == 6


def test_a_local_event_makes_no_positive_unless_asked(exports):
    rows = (STOP, "2022-03-10,India,,One village,Ended,2022-03-12")
    found = labelled_by(exports, *rows)
    assert (found["positives"], found["dropped"]) == (
        0,
        {"local incident, left out of the labels": 1},
    )
    assert labelled_by(exports, *rows, local_incidents=True)["positives"] == 3


def test_a_list_labels_only_the_days_that_it_covers(exports):
    rows = (STOP, "2020-03-02,Iran,,Nationwide,Ongoing,")
    found = labelled_by(exports, *rows)
    assert found["labelled"] == 0 and "only 2020-01-01 to 2020-12-31" in found["problems"][0]
    found = labelled_by(exports, *rows, incident_period=["2020-01-01", "2022-03-11"])
    assert (found["labelled"], found["positives"]) == (6, 2)
    assert "18 rows have no label" in found["doubts"][0]
    with pytest.raises(HeldOutError, match="in that order"):
        labelled_by(exports, *rows, incident_period=["2022-01-01", "2020-01-01"])


def test_several_lists_are_all_read(exports):
    lists = [
        write(
            exports.with_name(f"{code}.csv"), "country,start,end", f"{code},2022-03-12,2022-03-13"
        )
        for code in ("IR", "IQ")
    ]
    assert checked(exports.parent)["positives"] == 4
    assert checked(exports.parent, incidents=lists[0])["positives"] == 2
    for given in (lists, [exports.parent], lists * 2):
        assert checked(exports, incidents=given, labels="incidents")["positives"] == 4


def test_a_list_labels_a_ready_made_table(tmp_path):
    rows = (f"{code},2022-03-{day},0,0.{day}" for code in ("IR", "NO") for day in (13, 14))
    table = write(tmp_path / "data" / "table.csv", "country,date,label,x", *rows)
    found = labelled_by(table, "country,start,end", "IR,2022-03-14,2022-03-20")
    assert (found["labels"], found["labelled"], found["positives"]) == ("incidents", 4, 1)


def test_paths_on_the_command_line_start_from_the_current_folder(tmp_path, exports):
    write(exports.with_name("study.toml"), "[data]", 'exports = ["export.csv"]')
    write(exports.with_name("stop.csv"), "country,start,end", "IR,2022-03-10,2022-03-10")
    write(tmp_path / "stop.csv", "country,start,end", "IR,2022-03-10,2022-03-17")
    write(tmp_path / "more.csv", "country,start,end", "IQ,2022-03-10,2022-03-10")
    words = ("--incidents", "stop.csv", "--incidents", "more.csv", "--json")
    period = ("-p", "data.incident_period=2022-01-01,2022-03-16")
    found = json.loads(heldout("check", "data", *words, *period, cwd=tmp_path).stdout)
    assert (found["labelled"], found["positives"]) == (21, 8)


def test_the_real_sheet_of_2022_agrees_with_the_combined_one(real_data):
    yearly, periods, _ = read_incidents([real_data / "keepiton/stop-2022.csv"])
    assert periods.to_csv(index=False, header=False).split() == ["2022-01-01,2022-12-31"]
    combined = read_incidents([real_data / "keepiton/stop-2016-2025.parquet"])[0]
    assert (len(combined), combined["national"].sum()) == (1881, 418)
    both = pd.merge(*(e.query("national")[["country", "start"]] for e in (yearly, combined)))
    assert len(both.drop_duplicates()) > 0.85 * yearly["national"].sum()


@pytest.mark.parametrize(
    ("heading", "cells", "national"),
    [
        ("affected_regions", ["Regional", "Nationwide"], [False, True]),
        ("x", ["Region (Zulia)", "AS (2514)", "Country"], [False, False, True]),
        ("x", ["local", ""], [False, True]),
        ("where_area", ["Kashmir", "Delhi", "National"], [False, False, True]),
        ("notes", ["Nationwide", "After a vote", "Exams"], [True, True, True]),
        ("notes", ["Regional", "After a vote", "Exams"], [False, True, True]),
        ("actor", ["Local government", "National security council"], [True, True]),
    ],
)
def test_a_scope_is_known_by_what_it_says(tmp_path, heading, cells, national):
    rows = (f"IN,2022-03-1{n},2022-03-20,{cell}" for n, cell in enumerate(cells))
    path = write(tmp_path / "list.csv", f"country,start,end,{heading}", *rows)
    assert list(read_incidents([path])[0]["national"]) == national


def test_a_stated_end_beats_a_blank_one(tmp_path):
    rows = ["TZ,2022-01-02,2022-01-03", "TZ,2022-01-02,"]
    for some in (rows, rows[::-1]):
        assert read(tmp_path, "country,start,end", *some)[0] == [rows[0]]
    lists = [write(tmp_path / f"{n}.csv", "country,start,end", row) for n, row in enumerate(rows)]
    assert list(read_incidents(lists)[0]["end"]) == [pd.Timestamp("2022-01-03")]
    towns = (f"{row},{town}" for row, town in zip(rows, ("Arusha", "Dodoma"), strict=True))
    assert len(read(tmp_path, "country,start,end,area_name", *towns)[0]) == 2


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("country_code", "IR"),
        ("ISO3", "IRN"),
        ("country,country_code", "Irann,IR"),
        ("country,country_code", "Iran,"),
        ("country,country_code", "Iran,ZZ"),
    ],
)
def test_a_valid_code_settles_the_country(exports, heading, cells):
    rows = (f"{heading},start,end", f"{cells},2022-03-12,2022-03-13")
    assert labelled_by(exports, *rows)["positives"] == 2
    write(exports.with_name("list.csv"), *rows)
    assert checked(exports.parent)["positives"] == 2


def test_a_wrong_name_without_a_code_is_refused(tmp_path):
    with pytest.raises(HeldOutError, match="line 2: in country, 'Irann'"):
        read(tmp_path, "country,country_code,start,end", "Irann,,2022-03-12,")


def test_a_list_of_outages_keeps_its_hours_and_names_its_odd_rows(tmp_path):
    path = write(
        tmp_path / "outages.csv",
        "\ufeffID,Begin time,End time,Country,Scope (as it appears),,",
        'a,"Monday, March 1, 2021, 11:40:00 PM","Tuesday, March 2, 2021, 1:10 AM",Togo,Country,,',
        'b,"Monday, March 8, 2021, 4:00:00 PM",N/A,Democratic Republic of (DRC),Region (Ituri),,',
        "c,3/14/2021  15:15:00 PM,3/14/2021  21:3:00 PM,Chad,Country,,",
        'd,"Monday, March 15, 2021, 9:00 PM","Monday, March 15, 2021, 1:00 AM",Mali,Country,,',
        'e,"Monday, March 16, 2021, 1:00 PM","Tuesday, March 16, 2021, 2:00 PM",Peru,AS (7),,',
        'f,"Monday, March 22, 2021, 1:00 PM","Monday, March 1, 2021, 2:00 PM",Iran,Country,,',
    )
    events, _, dropped = read_incidents([path], with_times=True)
    events = events.set_index("country")
    assert events["end"].dt.day.to_dict() == {"CD": 8, "ML": 15, "PE": 16, "TD": 14, "TG": 2}
    assert list(events.query("national").index) == ["ML", "TD", "TG"]
    assert (events["ended"] - events["began"]).dropna().to_dict() == {"TG": pd.Timedelta("90min")}
    assert {reason.split("(")[1]: count for reason, count in dropped.items()} == {
        "outages.csv, line 7)": 1,
        "outages.csv, line 4, line 5, line 6)": 3,
    }


def test_iodas_real_list_is_read_with_its_scope(real_data):
    if not (lists := list(real_data.glob("ioda/*.csv"))):
        pytest.skip("IODA's list is not downloaded")
    events = read_incidents(lists)[0]
    assert (len(events), events["national"].sum()) == (1698, 913)
