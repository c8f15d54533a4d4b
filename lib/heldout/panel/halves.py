"""One row a country for zero-shot transfer: what is known before, and the rate that follows."""

import numpy as np
import pandas as pd

from heldout.countries import countries
from heldout.errors import Unsupported
from heldout.panel.features import HIGH_RATE, web_counts
from heldout.sources.inputs import Inputs

Window = tuple[pd.Timestamp, pd.Timestamp]  # the end is exclusive
HISTORY = ["earlier_rate", "high_day_share", "categories_tested", "log_tests"]
MIN_TARGETS = 10


def daily_web_counts(inputs: Inputs) -> pd.DataFrame:
    """`country`, `date`, `series`, `tested` and `blocked`, over all site categories."""
    if inputs.counts is not None:
        return web_counts(inputs.counts)
    table = pd.DataFrame() if inputs.table is None else inputs.table
    for rate, count in (("anomaly_rate", "measurement_count"), ("block_rate", "tested")):
        if rate in table and count in table and table[rate].dropna().between(0, 1).all():
            counts = {
                "series": "ALL",
                "tested": table[count],
                "blocked": table[rate] * table[count],
            }
            return table[["country", "date"]].assign(**counts).dropna()
    raise Unsupported(
        "A country's block rate needs counts: exports, or a table with the columns anomaly_rate "
        "(from 0 to 1) and measurement_count."
    )


def halves(web: pd.DataFrame) -> tuple[Window, Window]:
    if web.empty:
        raise Unsupported("The data holds no Web Connectivity counts.")
    first, end = web["date"].min(), web["date"].max() + pd.Timedelta(days=1)
    middle = first + pd.Timedelta(days=(end - first).days // 2)
    return (first, middle), (middle, end)


def country_table(
    web: pd.DataFrame,
    regimes: pd.DataFrame | None,
    history: Window,
    target: Window,
    min_tests: int,
    allow_overlap: bool = False,
) -> pd.DataFrame:
    """Every country's features, and its `target` where that window has `min_tests` tests."""
    if history[1] > target[0] and not allow_overlap:
        raise ValueError("The history window overlaps the target's, which leaks the answer.")

    def within(window: Window) -> pd.DataFrame:
        rows = web[web["date"].between(*window, inclusive="left") & (web["tested"] > 0)]
        return rows.assign(country=rows["country"].astype(str))

    earlier = within(history)
    days = earlier.groupby(["country", "date"])[["blocked", "tested"]].sum()
    before = days.groupby("country").sum()
    after = within(target).groupby("country")[["blocked", "tested"]].sum()
    table = pd.DataFrame.from_dict(
        {
            code: (country.continent, country.subregion, np.log1p(country.population))
            for code, country in countries().items()
        },
        orient="index",
        columns=["continent", "subregion", "log_population"],
    ).assign(
        earlier_rate=before["blocked"] / before["tested"],
        high_day_share=(days["blocked"] / days["tested"] > HIGH_RATE).groupby("country").mean(),
        categories_tested=earlier.groupby("country")["series"].nunique(),
        log_tests=np.log1p(before["tested"]),
        target=(after["blocked"] / after["tested"]).where(after["tested"] >= min_tests),
    )
    if regimes is not None:
        known = regimes[regimes["year"] < history[0].year]
        table["regime"] = known.sort_values("year").groupby("country")["regime"].last()
    if table["target"].count() < MIN_TARGETS:
        raise Unsupported(
            f"{table['target'].count()} countries have {min_tests:,} tests in the second half of "
            f"the dates, and the regression needs {MIN_TARGETS}. Add countries, or lower min_tests."
        )
    if table["target"].max() - table["target"].min() < 1e-9:
        raise Unsupported(
            "Every country has the same block rate in the second half of the dates, so there are "
            "no differences to predict."
        )
    return table
