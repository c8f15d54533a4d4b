import numpy as np
import pandas as pd
import pytest

import heldout
from heldout.errors import HeldOutError
from heldout.sources.formats import read_sheet
from heldout.sources.tables import read_table
from support import checked, write

TABLE = "country,date,label,rate,tests\nNA,2022-03-14,1,0.25,1200\nNO,2022-03-02,,,7\n"
EXPECTED = pd.DataFrame(
    {
        "country": ["NA", "NO"],
        "date": np.array(["2022-03-14", "2022-03-02"], "datetime64[s]"),
        "label": [1, np.nan],
        "rate": [0.25, np.nan],
        "tests": [1200.0, 7],
    }
)
SPELLINGS = {
    "clean": TABLE,
    "decimal commas": TABLE.replace(",", ";").replace("0.25", "0,25").replace("1200", "1.200"),
    "thousands": TABLE.replace("1200", '"1,200"'),
    "a percentage": TABLE.replace("0.25", "25%"),
    "true and NA": TABLE.replace(",1,", ",TRUE,").replace(",,,", ",NA,NA,"),
    "row numbers and notes": (
        ",country,date,label,rate,tests,note\n0,NA,2022-03-14,1,0.25,1200,seen\n1,NO,2022-03-02,,,7,\n"
    ),
    "pandas' floats": TABLE.replace(",1,", ",1.000,").replace(",,,", ",<NA>,NaN,"),
    "a database": TABLE.replace(",1,", ",t,").replace(",,,", ",\\N,NULL,"),
    "Stata": TABLE.replace(",,,", ",.,.a,")
    .replace("0.25", ".25")
    .replace("2022-03-14", "14mar2022"),
    "R": TABLE.replace(",1,", ",T,").replace("NO,", '"NO",').replace("1200", "1.2e+03"),
    "the World Bank": TABLE.replace("NA,", "NAM,") + "WLD,2022-03-14,1,0.5,9\n",
    "a note that spells its title": "".join(f"note,{row}\n" for row in TABLE.split()),
    "local midnight": TABLE.replace("2022-03-14", "2022-03-14T00:00:00+02:00"),
    "a repeated row": TABLE + "NA,2022-03-14,1,0.25,1200\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_table_spellings_give_the_clean_table(tmp_path, text):
    pd.testing.assert_frame_equal(
        read_table(read_sheet(write(tmp_path / "table.csv", text)))[0], EXPECTED
    )


def test_parquet_gives_the_clean_table(tmp_path):
    EXPECTED.iloc[::-1].to_parquet(tmp_path / "table.parquet", index=True)
    pd.testing.assert_frame_equal(read_table(read_sheet(tmp_path / "table.parquet"))[0], EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace(",1,", ",2,"), "line 2: .*not a label"),
        (TABLE.replace("0.25", "inf"), "line 2: .*not a finite number"),
        (TABLE.replace(",7", ",seven"), "line 3: .*not a finite number"),
        (TABLE.replace("0.25", '"1,250"'), "line 2: .*decimals or thousands"),
        (TABLE + "NA,2022-03-14,0,0.25,1200", "line 2 and .*line 4 disagree about NA"),
        (TABLE.replace("tests", "rate"), "more than one column is named rate"),
        ("country,date,label\nIR,2022-03-14,1", "no numeric feature"),
    ],
)
def test_faulty_tables_are_refused(tmp_path, text, message):
    with pytest.raises(HeldOutError, match=message):
        read_table(read_sheet(write(tmp_path / "table.csv", text)))


def test_a_frame_is_read_as_its_file_is():
    frame = EXPECTED.assign(label=[True, None], tests=pd.array([1200, 7]))
    for given in (
        frame,
        frame.set_index(["country", "date"]),
        frame.astype({"country": "category"}),
    ):
        pd.testing.assert_frame_equal(heldout.load(given).inputs.table, EXPECTED)
    with pytest.raises(HeldOutError, match=r"DataFrame, row 2: .*not a label"):
        heldout.load(EXPECTED.assign(label=[1, 2]))


def table_with(tmp_path, feature):
    rng = np.random.default_rng(0)
    days = pd.date_range("2022-03-01", periods=15)
    rows = pd.MultiIndex.from_product([["IR", "NO"], days], names=["country", "date"]).to_frame()
    label = rng.permutation(np.arange(30) % 4 == 0).astype(int)
    rows = rows.assign(label=label, x=rng.random(30), start_date=1, z=feature(label))
    rows.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.mark.parametrize("copy", [lambda y: y, lambda y: 1 - y, lambda y: y == 1])
def test_a_copy_of_the_label_is_named_and_never_evaluated(tmp_path, copy):
    path = table_with(tmp_path, copy)
    assert "copied in the feature z," in checked(path)["problems"][0]
    with pytest.raises(HeldOutError, match="copied in the feature z,"):
        heldout.compare(path)


def test_a_feature_that_only_sorts_the_labels_is_a_doubt(tmp_path):
    found = checked(table_with(tmp_path, lambda y: y * 5 + np.arange(30) / 30))
    assert (found["problems"], found["doubts"]) == ([], ["The feature z alone gives every label."])
    found = checked(table_with(tmp_path, lambda y: np.roll(y, 1)))
    assert (found["problems"], found["doubts"], found["features"]) == (
        [],
        [],
        ["start_date", "x", "z"],
    )
