import bz2
import gzip
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from heldout.countries import countries, country_code, spellings
from heldout.errors import HeldOutError
from heldout.sources import delimited, storage
from heldout.sources.counts import read_exports
from support import HEADER, checked, line, write

CLEAN = f"{HEADER}\n{line('2022-03-14', tested=1200)}\n{line('2022-03-02', 'GRP', 3, 20)}\n"
CLEAN_COUNTS = [("IR", "2022-03-02", "GRP", 20, 3), ("IR", "2022-03-14", "NEWS", 1200, 1)]


def counts(*paths, **options):
    rows = read_exports(paths, **options).rows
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
    "a short total row": CLEAN + "Total,1220\n",
    "a remark": CLEAN.replace("1199\n", "1199\n# checked, twice\n  \n"),
    "a separator after each row": CLEAN.replace("9\n", "9,\n").replace("7\n", "7,\n"),
    "a separator after the header": CLEAN.replace("ok_count", "ok_count,"),
    "quotes after spaces": CLEAN.replace(",", ", ").replace("NEWS", '"NEWS"'),
    "bars": CLEAN.replace(",", "|"),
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
        ('"Congo, Dem. Rep."', "CD", "Sub-Saharan Africa"),
        ('"Congo, Rep."', "CG", "Sub-Saharan Africa"),
        ('"Korea, Republic of"', "KR", "Eastern Asia"),
        ("St. Lucia", "LC", "Latin America and the Caribbean"),
        ("Burma/Myanmar", "MM", "South-eastern Asia"),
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
        names = (code.lower(), country.iso3, *spellings()[code])
        assert {country_code(text) for text in names} == {code}
    assert {"Ivory Coast", "Côte d'Ivoire"} <= set(spellings()["CI"])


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
    rows += [f"{line()},XX", f"{line()},", f"{line(category='')},IR", "Total,,,,50,,,"]
    found = read_exports([write(tmp_path / "export.csv", f"{HEADER},probe_cc", *rows)])
    assert len(found.rows) == 1
    assert found.dropped == {
        "unknown country (ZZ)": 1,
        "unknown country (blank)": 1,
        "total row": 1,
        "unknown country (XX)": 1,
        "no category or test": 1,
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
    "an open quote in the last cell": (
        f'{line()[:-1]}"9\n{line("2022-03-15")}\n',
        "line 3: .*quote",
    ),
    "a short line": (f"2,LGBT,0\n{line()}\n", "line 3: 3 cells, but the header has 7"),
    "after lines that are not data": (f"\n# note\n,,,,,,\n{line('x')}\n", "line 6: .*not a date"),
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


def on_days(path, *days):
    return write(path, HEADER, *(line(f"2022-{day}") for day in days))


@pytest.mark.parametrize(
    ("days", "grain"),
    [
        (("01-02", "01-09"), "weeks"),
        (("01-02", "01-30"), "weeks"),
        (("01-03", "01-10", "01-17"), "weeks"),
        (("01-01", "02-01"), "months"),
        (("01-31", "02-28"), "months"),
    ],
)
def test_weeks_and_months_are_not_taken_for_days(tmp_path, days, grain):
    with pytest.raises(HeldOutError, match=f"{grain}, not days"):
        counts(on_days(tmp_path / "IR.csv", *days))
    with pytest.raises(HeldOutError, match=f"{grain}, not days"):
        counts(*(on_days(tmp_path / f"{day}_IR.csv", day) for day in days))


def test_sundays_beside_daily_exports(tmp_path):
    daily = on_days(tmp_path / "CN.csv", "03-14", "03-15")
    with pytest.raises(HeldOutError, match=r"IR.csv: its rows are weeks"):
        counts(daily, on_days(tmp_path / "IR.csv", "01-02", "01-09"))
    seldom = read_exports([daily, on_days(tmp_path / "IR.csv", "01-02", "02-13")])
    assert len(seldom.rows) == 4 and "IR.csv is read as days" in seldom.doubts[0]
    assert "starts a week" in read_exports([on_days(tmp_path / "IR.csv", "01-02")]).doubts[0]


def test_an_export_may_state_its_grain(tmp_path):
    def stated(grain):
        rows = (f"{line(day)},{grain}" for day in ("2022-01-02", "2022-01-09"))
        return write(tmp_path / "IR.csv", f"{HEADER},time_grain", *rows)

    assert len(counts(stated("day"))) == 2
    with pytest.raises(HeldOutError, match="'week' is not day or hour"):
        counts(stated("week"))


@pytest.mark.parametrize(
    ("ok_title", "ok"), [(",ok_count", ",182"), (",ok_count", ",187"), ("", "")]
)
def test_older_replies_give_the_same_counts(tmp_path, ok_title, ok):
    header = HEADER.removesuffix(",ok_count") + ok_title
    path = write(tmp_path / "PE.csv", header, f"12,NEWS,1,5,200,2021-03-18{ok}")
    assert counts(path) == [("PE", "2021-03-18", "NEWS", 195, 13)]
    with pytest.raises(HeldOutError, match="do not add up"):
        counts(write(path, header, f"199,NEWS,1,5,200,2021-03-18{ok}"))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_files_are_read_unless_cut_off(tmp_path, suffix):
    path = tmp_path / f"wc_IR.csv.{suffix}"
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("wc.csv", CLEAN)
    else:
        path.write_bytes({"gz": gzip, "bz2": bz2, "xz": lzma}[suffix].compress(CLEAN.encode()))
    assert counts(path) == CLEAN_COUNTS
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(HeldOutError, match=r"wc_IR.csv.*cut off"):
        counts(path)


@pytest.mark.parametrize("seed", range(4))
def test_any_block_size_agrees_with_pandas(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    axes = {
        "probe_cc": ["NA", "IR", "Türkiye"],
        "measurement_start_day": [f"{day}/03/2022" for day in range(1, 15)],
        "category_code": ["NEWS", "GRP"],
        "probe_asn": [1, 2],
    }
    raw = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    outcomes = ["anomaly_count", "confirmed_count", "failure_count", "ok_count"]
    raw[outcomes] = rng.integers(0, 900, (len(raw), 4))
    raw["measurement_count"] = raw[outcomes].sum(axis=1)
    raw["note"] = rng.choice(["", 'say "a,b"', "two\nlines"], len(raw))
    raw = raw.sample(frac=0.8, random_state=seed)
    raw.to_csv(tmp_path / "all.csv", index=False, encoding=["utf-8", "cp1252"][seed % 2])
    monkeypatch.setattr(delimited, "BLOCK_BYTES", int(rng.integers(300, 900)))

    days = pd.to_datetime(raw["measurement_start_day"], dayfirst=True).dt.strftime("%Y-%m-%d")
    sums = raw.groupby([raw["probe_cc"].replace("Türkiye", "TR"), days, "category_code"])[
        outcomes
    ].sum()
    expected = [(*key, a + c + ok, a + c) for key, a, c, _, ok in sums.itertuples()]
    assert counts(tmp_path / "all.csv") == expected

    text = (tmp_path / "all.csv").read_bytes()
    (tmp_path / "all.csv").write_bytes(text + b"IR,never,GRP,1,0,0,0,0,0,\n")
    with pytest.raises(HeldOutError, match=f"line {len(text.splitlines()) + 1}: .*not a date"):
        counts(tmp_path / "all.csv")


@pytest.mark.parametrize("text", ["", HEADER, '{"v": 0, "result": []}'])
def test_an_empty_export_is_no_data(tmp_path, text):
    empty = write(tmp_path / "wc_CN.csv", text)
    with pytest.raises(HeldOutError, match="No data"):
        counts(empty)
    found = read_exports([empty, write(tmp_path / "wc_IR.csv", HEADER, line())])
    assert (list(found.rows["country"]), found.dropped) == (["IR"], {"empty file": 1})


def test_a_saved_error_is_not_an_empty_export(tmp_path):
    with pytest.raises(HeldOutError, match="quota exceeded"):
        counts(write(tmp_path / "wc_IR.csv", '{"error": "quota exceeded"}'))


def test_input_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "wc_IR.csv").open("wb") as sparse:
        sparse.truncate(storage.MAX_BYTES + 1)
    with pytest.raises(HeldOutError, match="past the limit of 4 GiB"):
        checked(tmp_path / "wc_IR.csv")


def test_the_limit_is_on_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 10_000)
    (tmp_path / "wc_IR.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 100))
    with pytest.raises(HeldOutError, match="past the limit"):
        checked(tmp_path)


def test_input_that_a_container_cannot_hold_is_refused(tmp_path, monkeypatch):
    limit = write(tmp_path / "memory.max", "1000000")
    monkeypatch.setattr(storage, "_CONTAINER_LIMITS", [limit])
    with pytest.raises(HeldOutError, match=r"needs about .* GB of memory"):
        checked(write(tmp_path / "wc_IR.csv", CLEAN))
    write(limit, "max")
    assert checked(tmp_path / "wc_IR.csv")["rows"] == 0


def test_ugandas_file_is_refused_with_its_line(real_data):
    with pytest.raises(HeldOutError, match=r"wc_2022_UG.csv, line 4531: the file is cut off"):
        counts(real_data / "ooni-2022/wc/ooni_agg_wc_2022_UG.csv")
