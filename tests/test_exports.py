import json

import pytest

from heldout.countries import countries, country_code
from heldout.errors import HeldOutError
from heldout.sources import sheets
from heldout.sources.exports import read_exports
from support import HEADER, line, write

CLEAN = f"{HEADER}\n{line('2022-03-14', tested=1200)}\n{line('2022-03-02', 'GRP', 3, 20)}\n"
CLEAN_COUNTS = [("IR", "2022-03-02", "GRP", 20, 3), ("IR", "2022-03-14", "NEWS", 1200, 1)]


def counts(*paths, **options):
    rows, _ = read_exports(paths, **options)
    rows = rows.assign(date=rows["date"].dt.strftime("%Y-%m-%d")).drop(columns="measurements")
    return list(rows.itertuples(index=False, name=None))


def dated(first, second):
    return CLEAN.replace("2022-03-14", first).replace("2022-03-02", second)


SPELLINGS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "title rows": "Counts by date, country\n\n" + CLEAN,
    "excel's separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "a total row": CLEAN + "Total,,0,0,1220,,1216\n",
    "two exports pasted together": CLEAN + CLEAN,
    "upper case": CLEAN.upper(),
    "lower case": CLEAN.lower(),
    "words in the header": CLEAN.replace("_", " "),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("1199", "1.199"),
    "whole numbers with a point": CLEAN.replace(",20,", ",20.0,"),
    "day first": dated("14/03/2022", "02/03/2022"),
    "month first": dated("3/14/2022", "3/2/2022"),
    "two-digit years": dated("3/14/22", "3/2/22"),
    "month names": dated("14 Mar 2022", '"March 2, 2022"'),
    "another zone": dated("2022-03-13T19:00:00-05:00", "2022-03-02T00:00:00Z"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_clean_counts(tmp_path, text):
    (tmp_path / "wc_IR.csv").write_bytes(text.encode())
    assert counts(tmp_path / "wc_IR.csv") == CLEAN_COUNTS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_give_the_clean_counts(tmp_path, encoding):
    (tmp_path / "wc_IR.csv").write_bytes(f"Données\n{CLEAN}".encode(encoding))
    assert counts(tmp_path / "wc_IR.csv") == CLEAN_COUNTS


@pytest.mark.parametrize(
    "wrap", [lambda r: {"v": 0, "result": r}, list, lambda r: {"body": json.dumps({"result": r})}]
)
def test_json_gives_the_clean_counts(tmp_path, wrap):
    records = [
        dict(zip(HEADER.split(","), row.split(","), strict=True)) for row in CLEAN.split()[1:]
    ]
    assert counts(write(tmp_path / "wc_IR.json", json.dumps(wrap(records)))) == CLEAN_COUNTS


def test_failures_are_not_tests_and_confirmed_blocks_count(tmp_path):
    path = write(tmp_path / "IR.csv", HEADER, "2,NEWS,3,4,14,2022-03-14,5")
    assert counts(path) == [("IR", "2022-03-14", "NEWS", 10, 5)]


@pytest.mark.parametrize(
    ("written", "code", "subregion"),
    [
        ("NA", "NA", "Sub-Saharan Africa"),
        ("NO", "NO", "Northern Europe"),
        ("XK", "XK", "Southern Europe"),
        ("ir", "IR", "Southern Asia"),
        ("Turkey", "TR", "Western Asia"),
        ("Türkiye", "TR", "Western Asia"),
        ("Niger", "NE", "Sub-Saharan Africa"),
        ("Iran (Islamic Republic of)", "IR", "Southern Asia"),
    ],
)
def test_countries_keep_their_identity(tmp_path, written, code, subregion):
    path = write(tmp_path / "export.csv", f"{HEADER},probe_cc", f"{line()},{written}")
    assert counts(path)[0][0] == code
    assert countries()[code].subregion == subregion


@pytest.mark.parametrize("text", ["N/A", "Nigera", "", "Korea"])
def test_no_country_is_guessed(text):
    with pytest.raises(ValueError, match="not a country"):
        country_code(text)


def test_every_name_and_code_leads_back_to_its_country():
    for code, country in countries().items():
        assert {country_code(text) for text in (code.lower(), country.iso3, country.name)} == {code}


@pytest.mark.parametrize("name", ["wc_na.csv", "NA.csv", "wc-NA (1).csv", "2022NA.CSV"])
def test_the_country_may_end_the_file_name(tmp_path, name):
    assert counts(write(tmp_path / name, HEADER, line()))[0][0] == "NA"


def test_the_last_letters_of_a_word_are_not_a_country(tmp_path):
    with pytest.raises(HeldOutError, match="no country"):
        counts(write(tmp_path / "results.csv", HEADER, line()))


def test_unusable_rows_are_dropped_and_counted(tmp_path):
    rows = [
        f"{line()},IR",
        f"{line()},ir",
        f"{line()},ZZ",
        f"{line('2099-01-01')},IR",
        f"{line('1970-01-01')},IR",
    ]
    kept, dropped = read_exports([write(tmp_path / "export.csv", f"{HEADER},probe_cc", *rows)])
    assert len(kept) == 1
    assert dropped == {
        "unknown country (ZZ)": 1,
        "dated in the future": 1,
        "dated before 2000": 1,
        "repeated row": 1,
    }


def test_hours_are_summed_not_averaged(tmp_path):
    hours = (
        line("2022-03-14T00:00:00Z", blocked=1, tested=10),
        line("2022-03-14T05:00:00Z", blocked=9, tested=30),
    )
    hourly = write(tmp_path / "hourly_IR.csv", HEADER, *hours)
    daily = write(tmp_path / "daily_IR.csv", HEADER, line(blocked=10, tested=40))
    assert counts(hourly) == counts(hourly, daily) == [("IR", "2022-03-14", "NEWS", 40, 10)]


def test_networks_with_equal_counts_are_summed(tmp_path):
    path = write(tmp_path / "IR.csv", f"{HEADER},probe_asn", f"{line()},1", f"{line()},2")
    assert counts(path, path) == [("IR", "2022-03-14", "NEWS", 20, 2)]


def test_a_days_total_is_not_added_to_its_categories(tmp_path):
    total = write(
        tmp_path / "total_IR.csv",
        HEADER.replace("category_code", "test_name"),
        line(category="web_connectivity"),
    )
    assert counts(total, write(tmp_path / "wc_IR.csv", HEADER, line())) == [
        ("IR", "2022-03-14", "NEWS", 10, 1)
    ]


def test_overlapping_exports_count_once(tmp_path):
    early = write(tmp_path / "early_IR.csv", HEADER, line("2022-03-13"), line())
    late = write(tmp_path / "late_IR.csv", HEADER, line(), line("2022-03-15"))
    assert [row[3] for row in counts(early, late, late)] == [10, 10, 10]


@pytest.mark.parametrize("day", ["2022-03-14", "2022-03-14T07:00:00Z"])
def test_exports_that_disagree_are_refused(tmp_path, day):
    one = write(tmp_path / "one_IR.csv", HEADER, line())
    other = write(tmp_path / "other_IR.csv", HEADER, line("2022-03-13"), line(day, blocked=2))
    with pytest.raises(
        HeldOutError, match=r"one_IR.csv, line 2 and .*other_IR.csv, line 3 disagree"
    ):
        counts(one, other)


FAULTS = {
    "a day of 0": (f"{line('0')}\n", "line 3: .*'0' is not a date"),
    "no such day": (f"{line('2022-02-30')}\n", "line 3: .*is not a date"),
    "a month only": (f"{line('March 2022')}\n", "line 3: .*is not a date"),
    "ambiguous dates": (f"{line('01/02/2022')}\n", "day-first and month-first"),
    "negative": ("-1,NEWS,0,0,10,2022-03-14,11\n", "line 3: .*negative"),
    "a fraction": ("1.5,NEWS,0,0,10,2022-03-14,8.5\n", "line 3: .*not a count"),
    "confirmed inside anomaly": (
        "5,NEWS,2,0,10,2022-03-14,5\n",
        "line 3: .*do not add up.*Old exports",
    ),
    "cut between cells": ("2,LGBT,0,0,27,20", "line 3: the file is cut off"),
    "cut in the last number": ("2,LGBT,0,0,27,2022-03-14,2", "line 3: .*may be cut off"),
    "cut inside quotes": ('2,"LG', "line 3: .*cut off"),
    "too many cells": (f"{line()},7\n", "line 3: 8 cells"),
}


@pytest.mark.parametrize(("ending", "message"), FAULTS.values(), ids=FAULTS)
def test_faults_name_the_file_and_the_cause(tmp_path, ending, message):
    (tmp_path / "wc_IR.csv").write_text(f"{HEADER}\n{line('2022-03-01')}\n{ending}")
    with pytest.raises(HeldOutError, match=f"wc_IR.csv.*{message}"):
        counts(tmp_path / "wc_IR.csv")


def test_a_cut_inside_the_last_test_name_is_refused(tmp_path):
    header = HEADER.replace("category_code,", "") + ",test_name"
    (tmp_path / "IR.csv").write_text(
        f"{header}\n0,0,0,1,2022-03-01,1,psiphon\n0,0,0,1,2022-03-02,1,psi"
    )
    with pytest.raises(HeldOutError, match=r"line 3: .*cut off"):
        counts(tmp_path / "IR.csv")


def test_weeks_are_not_taken_for_days(tmp_path):
    sundays = [f"2022-{day}" for day in ("01-02", "01-09", "01-16", "01-23", "01-30", "02-06")]
    with pytest.raises(HeldOutError, match="weeks, not days"):
        counts(write(tmp_path / "IR.csv", HEADER, *map(line, sundays)))


@pytest.mark.parametrize("text", ["", HEADER, '{"v": 0, "result": []}'])
def test_an_empty_export_is_no_data(tmp_path, text):
    empty = write(tmp_path / "wc_CN.csv", text)
    with pytest.raises(HeldOutError, match="No data"):
        counts(empty)
    rows, dropped = read_exports([empty, write(tmp_path / "wc_IR.csv", HEADER, line())])
    assert (list(rows["country"]), dropped) == (["IR"], {"empty file": 1})


def test_a_saved_error_is_not_an_empty_export(tmp_path):
    with pytest.raises(HeldOutError, match="quota exceeded"):
        counts(write(tmp_path / "wc_IR.csv", '{"error": "quota exceeded"}'))


def test_input_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "wc_IR.csv").open("wb") as sparse:
        sparse.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(HeldOutError, match="past the limit of 4 GiB"):
        counts(tmp_path / "wc_IR.csv")


def test_ugandas_file_is_refused_with_its_line(real_data):
    with pytest.raises(HeldOutError, match=r"wc_2022_UG.csv, line 4531: the file is cut off"):
        counts(real_data / "ooni-2022/wc/ooni_agg_wc_2022_UG.csv")
