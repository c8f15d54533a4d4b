import pytest

from heldout.errors import HeldOutError
from heldout.sources.inputs import read_signal
from heldout.sources.studies import load_study
from support import HEADER, checked, line, write

BRIDGES = (
    "#",
    "# URL: https://example.org/userstats-bridge-country.csv?start=2018-1-1&end=2018-01-02",
    "#",
    "date,country,users,frac",
    "2018-01-01,,900,70",
    "2018-01-01,??,30,70",
    "2018-01-01,a1,1,70",
    "2018-01-01,na,12,70",
    "2018-01-02,ir,500,71",
)
RELAYS = ("date,country,users,lower,upper,frac", "2018-01-03,ir,4000,,,60")


def test_a_bridge_file_is_read_as_downloaded(tmp_path):
    inputs = read_signal(load_study(write(tmp_path / "users.csv", *BRIDGES)))
    assert inputs.users.to_csv(index=False).split() == [
        "country,date,users",
        "IR,2018-01-02,500",
        "NA,2018-01-01,12",
    ]
    assert (inputs.users_kind, inputs.dropped.total()) == ("bridge", 3)


def test_users_make_no_panel_alone_and_change_none_beside_exports(tmp_path):
    write(tmp_path / "users.csv", *RELAYS)
    found = checked(tmp_path)
    assert (found["rows"], found["tor"]["kind"]) == (0, "relay")
    assert "Tor's user counts alone" in found["problems"][0]
    write(tmp_path / "IR.csv", HEADER, line(category="ANON"))
    assert (checked(tmp_path)["rows"], checked(tmp_path)["tor"]["rows"]) == (1, 1)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (RELAYS, r"a.csv counts bridge users and .*b.csv counts relay users"),
        ((BRIDGES[3], "2018-01-02,ir,501,71"), r"a.csv, line 9 and .*b.csv, line 2 disagree"),
        ((BRIDGES[3], "2018-01-03,ir,-1,71"), r"b.csv, line 2: .*negative"),
    ],
)
def test_files_that_do_not_go_together_are_refused(tmp_path, other, message):
    write(tmp_path / "a.csv", *BRIDGES)
    write(tmp_path / "b.csv", *other)
    with pytest.raises(HeldOutError, match=message):
        checked(tmp_path)
