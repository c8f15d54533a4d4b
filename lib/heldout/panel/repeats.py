"""OONI's export counts a test once for each list that holds its URL. This takes that back out."""

from functools import cache

import pandas as pd

from heldout.paths import ROOT


@cache
def repeat_factors() -> pd.DataFrame:
    """By country and site category, as scripts/repeat_factors.py computes them."""
    return pd.read_csv(ROOT / "data" / "repeats.csv", index_col="country", keep_default_na=False)


def without_repeats(counts: pd.DataFrame) -> pd.DataFrame:
    """`tested` and `blocked` as the numbers of independent tests that they are worth."""
    (country, codes), (series, names) = (pd.factorize(counts[key]) for key in ("country", "series"))
    table = repeat_factors().reindex(columns=names.astype(str), fill_value=1.0)
    # A country without a list of its own tests the global one.
    lists = [code if code in table.index else "global" for code in codes]
    factor = table.loc[lists].to_numpy()[country, series]
    return counts.assign(tested=counts["tested"] / factor, blocked=counts["blocked"] / factor)
