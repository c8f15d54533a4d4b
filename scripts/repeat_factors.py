"""Writes data/repeats.csv from the `lists/` folder of github.com/citizenlab/test-lists.

OONI's export by category counts a test once for each list that holds its URL. With m such lists for
each URL that a country tests, its counts are worth sum(m²) / sum(m) times fewer independent tests.
The committed table is from commit 5b96ca4f004a3099e77ef9b1db2fa786b904ade3, of 2023-10-15.

    python scripts/repeat_factors.py test-lists/lists > data/repeats.csv
"""

import sys
from pathlib import Path

import pandas as pd


def repeat_factors(folder: Path) -> pd.DataFrame:
    """A row for each country with a list, and "global" for the rest. A column for each category."""
    lists = {
        path.stem: pd.read_csv(path, usecols=["url", "category_code"]).drop_duplicates()
        for path in [*sorted(folder.glob("??.csv")), folder / "global.csv"]
    }
    holders = pd.concat(lists).value_counts()
    factors = {}
    for name, own in lists.items():
        tested = pd.concat([own, lists["global"]]).drop_duplicates()
        m = holders[pd.MultiIndex.from_frame(tested)]
        sums = pd.DataFrame({"m": m, "squares": m**2}).groupby("category_code").sum()
        factors[name if name == "global" else name.upper()] = sums["squares"] / sums["m"]
    return pd.DataFrame(factors).T.fillna(1).sort_index(axis=1).rename_axis("country")


if __name__ == "__main__":
    repeat_factors(Path(sys.argv[1])).round(3).to_csv(sys.stdout, lineterminator="\n")
