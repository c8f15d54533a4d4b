import numpy as np
import pandas as pd
import pytest

from heldout.errors import HeldOutError
from heldout.sources.incidents import read_incidents
from heldout.sources.tables import read_table
from support import write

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
    "local midnight": TABLE.replace("2022-03-14", "2022-03-14T00:00:00+02:00"),
    "a repeated row": TABLE + "NA,2022-03-14,1,0.25,1200\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_table_spellings_give_the_clean_table(tmp_path, text):
    pd.testing.assert_frame_equal(read_table(write(tmp_path / "table.csv", text))[0], EXPECTED)


def test_parquet_gives_the_clean_table(tmp_path):
    EXPECTED.iloc[::-1].to_parquet(tmp_path / "table.parquet", index=True)
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.parquet")[0], EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace(",1,", ",2,"), "line 2: .*not a label"),
        (TABLE.replace("0.25", "inf"), "line 2: .*not a finite number"),
        (TABLE.replace(",7", ",seven"), "line 3: .*not a finite number"),
        (TABLE.replace("0.25", '"1,250"'), "line 2: .*decimals or thousands"),
        (TABLE + "NA,2022-03-14,0,0.25,1200", "line 4: disagrees with line 2"),
        (TABLE.replace("tests", "rate"), "more than one column is named rate"),
        ("country,date,label\nIR,2022-03-14,1", "no numeric feature"),
    ],
)
def test_faulty_tables_are_refused(tmp_path, text, message):
    with pytest.raises(HeldOutError, match=message):
        read_table(write(tmp_path / "table.csv", text))


def test_a_stop_sheet_is_read_as_it_is(tmp_path):
    sheet = write(
        tmp_path / "stop.csv",
        "start_date,country,area_name,shutdown_status,end_date,event",
        '1/2/2022,Turkey,"Nationwide, above all the capital",Ended,1/13/2022,"two\nlines"',
        "2/3/2022,India,National Capital Territory,Unknown,,",
        "3/4/2022,Somaliland,,Ongoing,,",
        "5/6/2022,Niger,,Ended,5/1/2022,",
    )
    events, dropped = read_incidents(sheet)
    assert events.to_csv(index=False, header=False).split() == [
        "IN,2022-02-03,2022-02-03,False",
        "SO,2022-03-04,,False",
        "TR,2022-01-02,2022-01-13,True",
    ]
    assert dropped == {"incident ends before it starts": 1}


def test_the_real_stop_sheets(real_data):
    events, _ = read_incidents(real_data / "keepiton/stop-2022.csv")
    assert (len(events), events["country"].nunique(), events["national"].sum()) == (187, 35, 46)
