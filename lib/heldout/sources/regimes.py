"""V-Dem's Regimes of the World, as Our World in Data publishes them."""

from functools import partial
from pathlib import Path

import pandas as pd

from heldout.countries import countries
from heldout.sources.formats import read_sheet
from heldout.sources.numbers import read_count, read_number


def read_regimes(path: Path) -> pd.DataFrame:
    """`country`, `year` and `regime`, from 0 (closed autocracy) to 3 (liberal democracy)."""
    sheet = read_sheet(path)
    by_iso3 = {country.iso3: code for code, country in countries().items()} | {"OWID_KOS": "XK"}
    regime = sheet.require("Political regime")
    if not len(sheet):
        return pd.DataFrame(columns=["country", "year", "regime"])
    return pd.DataFrame(
        {
            "country": sheet.parse(sheet.require("code"), lambda cell: by_iso3.get(cell.upper())),
            "year": sheet.parse(sheet.require("year"), read_count, int),
            "regime": sheet.parse(regime, partial(read_number, decimal="."), float),
        }
    ).dropna()
