import json
from copy import deepcopy

import pytest

from heldout.commands.diff import WIDTH, diff
from heldout.errors import HeldOutError
from support import heldout, write

# Made up, in the first release's form: four decimals, and no seeds.
KEY = {"value": -0.035, "low": -0.07, "high": -0.0079, "sign": -1}
POOLING = {
    "format_version": 1,
    "chapter": "pooling",
    "study": {"name": "s", "kind": "measured", "labels": "rule"},
    "settings": {"seed": 42, "rule": {"threshold": 0.1}},
    "params": {"k_grid": list(range(30))},
    "inputs": {"counts": "0123456789"},
    "metrics": {"gain": KEY},
    "gate": {"promoted": False, "close": False},
    "finding": {"key": KEY, "key_text": "Mean F1: a loss."},
    "effects": {"Partial pooling": KEY},
}


def stored(folder, *results):
    for result in results:
        write(folder / f"{result['chapter']}.json", json.dumps(result))
    return str(folder)


def test_it_names_what_differs_between_a_results_folder_and_a_book(tmp_path):
    later = deepcopy(POOLING)
    later["settings"] |= {"seeds": 10, "rule": {"threshold": 0.10001}}
    later["params"]["k_grid"][-1] = 99
    later["gate"] = {"promoted": True, "close": True, "seeds": {"tried": 10, "passed": 6}}
    later["finding"]["key"]["value"] = 0.041
    stored(tmp_path / "a", POOLING)
    stored(tmp_path / "b/results", later, POOLING | {"chapter": "mine"})
    assert heldout("diff", "a", "b", cwd=tmp_path).stdout.splitlines()[2:] == [
        "Only B has results for: mine",
        "  mine: not promoted",
        "Data: the same",
        "Settings, A -> B",
        "  rule.threshold: 0.1 -> 0.10001",
        "  pooling.k_grid: [..., 29] -> [..., 99]",
        "  seeds: (none) -> 10",
        "Verdicts, A -> B",
        "  pooling: not promoted -> promoted, close",
        "Key numbers, A -> B",
        "  pooling, Mean F1: -3.5 (-7.0 to -0.8) -> 4.1 (-7.0 to -0.8)",
        "Stored values that differ: pooling 1",
    ]


def test_more_decimals_are_no_difference(tmp_path):
    later = deepcopy(POOLING)
    later["finding"]["key"]["value"] = -0.035049
    said = diff(stored(tmp_path / "a", POOLING), stored(tmp_path / "b", later))
    assert said.count("the same") == 4
    assert said.endswith("differ: none")


def test_any_number_of_differences_fits_a_screen(tmp_path):
    def run(name, shift):
        key = KEY | {"value": shift}
        changed = {"params": {"p" * 90: "v" * 200 * shift}, "effects": {"e": key}}
        changed["gate"] = {"promoted": bool(shift), "close": False}
        many = [POOLING | changed | {"chapter": f"chapter{n}"} for n in range(50)]
        return stored(tmp_path / name, *many)

    lines = diff(run("a", 0), run("b", 1)).splitlines()[2:]
    assert len(lines) <= 40
    assert max(map(len, lines)) <= WIDTH
    assert "  and 44 more, which --all shows" in lines
    assert diff(run("a", 0), run("b", 1), whole=True).count("not promoted -> promoted") == 50


def test_seeds_that_pass_are_compared_where_both_runs_count_them(tmp_path):
    a, b = (
        POOLING | {"gate": {"promoted": False, "close": True, "seeds": {"tried": 9, "passed": n}}}
        for n in (1, 4)
    )
    said = diff(stored(tmp_path / "a", a), stored(tmp_path / "b", b))
    assert "close (1/9 seeds) -> not promoted, close (4/9 seeds)" in said


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(HeldOutError, match="neither a built book nor a folder of results"):
        diff("ooni-2022", str(tmp_path))
