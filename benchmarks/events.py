"""`heldout.compare_detector` on Tor's bridge users, less the time in the user's own function."""

from collections.abc import Iterator
from time import perf_counter

import pandas as pd

import heldout
from benchmarks.measure import Row, cold_cache, main_study, timed


def rows(slow: bool) -> Iterator[Row]:
    in_function = []

    def weekly_drop(counts: pd.DataFrame) -> pd.DataFrame:
        start = perf_counter()
        scores = 1 - counts / counts.shift(7)
        in_function.append(perf_counter() - start)
        return scores

    def compare() -> pd.DataFrame:
        result = heldout.compare_detector(main_study(), weekly_drop, signal="tor")
        repr(result)  # the intervals, the ledger and the verdict are worked out when shown
        return result.table

    with cold_cache():
        seconds, table = timed(compare)
    yours = table.loc["Yours"]
    yield Row(
        "`heldout.compare_detector` on Tor's bridge users, reading the study included",
        "",
        seconds - sum(in_function),
        None,
        check=f"Target: under 5 s. It finds {yours['found']:.0f} of {yours['events']:.0f} events",
    )
