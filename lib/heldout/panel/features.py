"""The 13 features that a country-day has of its own. None sees the label categories."""

import numpy as np
import pandas as pd

from heldout.panel.grid import Floats, Grid, mean_before, ratio
from heldout.study import Rule

TOOLS = ("psiphon", "tor")
HIGH_RATE = 0.2
COUNT_FEATURES = ("tested", "rate_x_tested", "tool_tested")
CATEGORY_NAMES = {
    "GRP": "social networks",
    "COMT": "messaging",
    "NEWS": "news",
    "HUMR": "human rights",
    "POLR": "political criticism",
}
MEANINGS = {
    "block_rate": "Blocked share of the tests in the feature categories",
    "tested": "Tests in the feature categories that did not fail",
    "rate_spike": "The block rate less its mean over the 28 days before",
    "day_of_week": "0 for Monday to 6 for Sunday",
    "month": "1 to 12",
    "is_weekend": "Saturday or Sunday",
    "rate_x_tested": "Block rate times tests",
    "rate_x_spike": "Block rate times spike",
    "many_tests": "At least 50 tests",
    "tool_block_rate": "Blocked share of Tor and Psiphon tests",
    "tool_tested": "Tor and Psiphon tests that did not fail",
    "completed_share": "Share of measurements that did not fail",
    "high_category_share": "Share of tested categories with a block rate above 0.2",
    "neighbour_rate_7d": "Neighbours' mean block rate over the 7 days before",
    "neighbour_positive_days_7d": "Neighbours' mean count of positive days in the 7 days before",
    "neighbour_highest_rate_7d": "The highest daily rate of any neighbour in the 7 days before",
}


def web_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """The Web Connectivity rows, whose series are site categories."""
    return counts[counts["series"].str.isupper()]


def feature_counts(counts: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    return counts[counts["series"].str.isupper() & ~counts["series"].isin(rule.categories)]


def own_features(counts: pd.DataFrame, grid: Grid, rule: Rule) -> dict[str, Floats]:
    """(countries, days) arrays. `block_rate` is NaN on the days that are not rows."""
    web = feature_counts(counts, rule)
    high = ratio(web["blocked"], web["tested"]) > HIGH_RATE
    measurements, tested, blocked, categories, high_categories = grid.sums(
        web, "measurements", "tested", "blocked", web["tested"] > 0, high
    )
    tool_tested, tool_blocked = grid.sums(counts[counts["series"].isin(TOOLS)], "tested", "blocked")
    rate = np.where(tested >= rule.row_tests, ratio(blocked, tested), np.nan)
    # Rounding drops the residue of running sums, which trees would split on.
    spike = np.round(rate - mean_before(rate, 28), 10)
    calendar = pd.date_range(grid.first_day, periods=grid.days)
    features = {
        "block_rate": rate,
        "tested": tested,
        "rate_spike": spike,
        "day_of_week": calendar.day_of_week,
        "month": calendar.month,
        "is_weekend": calendar.day_of_week >= 5,
        "rate_x_tested": blocked,
        "rate_x_spike": rate * spike,
        "many_tests": tested >= 50,
        "tool_block_rate": ratio(tool_blocked, tool_tested),
        "tool_tested": tool_tested,
        "completed_share": ratio(tested, measurements),
        "high_category_share": ratio(high_categories, categories),
    }
    return {
        name: np.broadcast_to(np.asarray(values, float), grid.shape)
        for name, values in features.items()
    }
