import gzip

import pandas as pd
import pytest

import heldout
from heldout.commands.check import describe
from heldout.errors import HeldOutError
from heldout.sources.inputs import read_inputs
from heldout.sources.studies import load_study
from support import HEADER, checked, line, write

DAY = (HEADER, line(category="ANON"))
STRANGERS = {
    "metadata.json": '{"source": "x"}',
    "checked.json": '{"rows": 1, "features": ["measurement_count"]}',
    "scores.csv": "country,date,score,flag,study,kind\nIR,2022-03-14,0.1,0,mine,measured",
    "alerts.csv": "country,date,score,reason\nIR,2022-03-14,7.1,no tests",
    "shopping.csv": "item,price\ntea,3",
    "more.txt": "\n".join(DAY),
    "more.xlsx": "",
}


@pytest.mark.parametrize("has_study_file", [False, True])
def test_strangers_are_passed_over_and_named(tmp_path, has_study_file):
    write(tmp_path / "wc_IR.csv", *DAY)
    (tmp_path / "wc_NO.csv.gz").write_bytes(gzip.compress("\n".join(DAY).encode()))
    for name, text in STRANGERS.items():
        write(tmp_path / name, text)
    if has_study_file:
        write(tmp_path / "study.toml", "[data]", 'exports = ["."]')
    found = checked(tmp_path)
    assert found["rows"] == 2
    assert [reason.split()[3] for reason in found["dropped"]] == sorted(STRANGERS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("reply.json", '{"error": "quota exceeded"}', "quota exceeded"),
        ("reply.json", '{"v": 0, "dimens', "cut off"),
        ("reply.csv", "<html>502 Bad Gateway</html>", "no header"),
        ("wc_CN.csv", "Bad Gateway", "no header"),
    ],
)
def test_a_failed_download_is_no_stranger(tmp_path, name, text, message):
    write(tmp_path / "wc_IR.csv", *DAY)
    write(tmp_path / name, text)
    with pytest.raises(HeldOutError, match=f"{name}.*{message}"):
        checked(tmp_path)


def test_check_shows_the_country_that_a_name_gave(tmp_path):
    path = write(tmp_path / "send_to.csv", *DAY)
    assert f"TO, by the name of {path}" in describe(checked(tmp_path))


def test_a_frame_of_an_export_is_read_as_its_file_is(tmp_path):
    path = write(tmp_path / "all.csv", f"{HEADER},probe_cc", f"{line()},IR", f"{line()},XX")
    given, stored = heldout.load(pd.read_csv(path)).inputs, heldout.load(path).inputs
    pd.testing.assert_frame_equal(given.counts, stored.counts)
    assert given.dropped == stored.dropped == {"unknown country (XX)": 1}


@pytest.mark.parametrize("kept", [0, 0.5, 0.99, 1])
def test_a_cache_entry_gives_the_same_reading_even_if_cut_off(tmp_path, own_cache, kept):
    study = load_study(write(tmp_path / "wc_IR.csv", *DAY, DAY[1]))
    first = read_inputs(study)
    (entry,) = (own_cache / "counts").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[: int(len(whole) * kept)])
    second = read_inputs(study)
    pd.testing.assert_frame_equal(first.counts, second.counts)
    assert (second.dropped, second.named_countries) == (first.dropped, first.named_countries)
    assert entry.read_bytes() == whole
