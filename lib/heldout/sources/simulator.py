"""A made-up world, as raw counts in OONI's shape.

It borrows real country codes so that regions and borders work. It says nothing about any of them.

- original: sizes like Voidly's table, with regional structure, spells, and a positive-poor tail.
- null: no country, region or unlabelled row tells anything about another. Only Tor and Psiphon
  react to a censored day, and faintly.
- pooling: the null world, but whole regions are censored or free.
- zero_shot: the null world, but a country's long-run block rate follows its regime.
- ssl: the null world, but a censored day shows as a three-way pattern of block rate, failures and
  volume, which a few labels cannot teach. Tor and Psiphon give it away on the unlabelled days only.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import countries
from heldout.study import Simulator

LAST_DAY = np.datetime64("2022-12-30")
_OTHER_CATEGORIES = (
    *("ANON", "MMED", "LGBT", "HOST", "REL", "CULTR", "ALDR", "COMM", "CTRL", "DATE", "ECON"),
    *("ENV", "FILE", "GAME", "GMB", "GOVT", "HACK", "HATE", "IGO", "MILX", "MISC", "PORN"),
    *("PROV", "PUBH", "SRCH", "XED"),
)
Floats = NDArray[np.float64]


def simulate(
    design: Simulator, label_categories: Sequence[str], tail: Sequence[str], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Raw counts by country, date and series; and each country's regime in the year before."""
    rng = np.random.default_rng(seed)
    by_size = sorted(countries(), key=lambda code: -countries()[code].population)
    tail = list(tail)[: design.countries // 4]
    codes = np.array(sorted(list(dict.fromkeys([*tail, *by_size]))[: design.countries]))
    region = pd.factorize(np.array([countries()[code].subregion for code in codes]))[0]
    in_tail = np.isin(codes, tail) & (design.world == "original")
    regime = rng.integers(0, 4, len(codes))

    days = _draw_days(design, region, in_tail, rng)
    country, censored = days["country"].to_numpy(), days["censored"].to_numpy()
    background = rng.normal(-3, 0.5, len(codes))
    if design.world == "original":
        background += 0.25 * (1.5 - regime) + 0.5 * in_tail
    elif design.world == "zero_shot":
        background += 0.9 * (2 - regime)
    web_shift = 1.3 * censored * (design.world == "original")
    tool_shift, failure_rate = 1.0 * censored, np.full(len(days), 0.03)
    volume = rng.lognormal(2.6, 0.5, len(codes))[country] * rng.lognormal(0, 0.4, len(days))
    reported = rng.random(len(days)) < 0.93
    if design.world == "ssl":
        blocking, failing = rng.random((2, len(days))) < 0.5
        busy = blocking ^ failing ^ censored
        web_shift, failure_rate = 4.0 * blocking, 0.03 + 0.5 * failing
        volume = np.where(busy, 60.0, 8.0)
        tool_shift, reported = 5.0 * censored, ~days["labelled"].to_numpy()
    web = background[country] + web_shift + rng.normal(0, 0.6, len(days))
    tools = -2.5 + tool_shift + rng.normal(0, 0.7, len(days))

    first_day = LAST_DAY - np.timedelta64(design.days - 1, "D")
    dates = first_day + days["day"].to_numpy() * np.timedelta64(1, "D")
    key = pd.DataFrame({"country": pd.Categorical(codes[country]), "date": dates})
    outcomes = partial(_outcomes, key, failure_rate, rng)
    parts = {}
    others = [name for name in _OTHER_CATEGORIES if name not in label_categories]
    for name in others[: design.feature_categories]:
        parts[name] = outcomes(5 + rng.poisson(volume), _sigmoid(web))
    target = rng.integers(len(label_categories), size=len(days))
    enough = -(-60 // len(label_categories))
    for place, name in enumerate(label_categories):
        tested = np.where(days["labelled"], enough + rng.poisson(volume / 3), place < 3)
        hit = censored & (target == place)
        rate = np.where(hit, rng.uniform(0.45, 0.95, len(days)), 0.015)
        parts[name] = outcomes(tested, rate)
    for name in ("psiphon", "tor"):
        parts[name] = outcomes(reported * (2 + rng.poisson(volume)), _sigmoid(tools))

    raw = pd.concat(parts, names=["series", None]).reset_index("series")
    year_before = first_day.astype(object).year - 1
    regimes = pd.DataFrame({"country": codes, "year": year_before, "regime": regime.astype(float)})
    return raw[raw["measurement_count"] > 0].reset_index(drop=True), regimes


def _draw_days(
    design: Simulator,
    region: NDArray[np.intp],
    in_tail: NDArray[np.bool_],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Which days each country is measured on, which of them are labelled, and which censored."""
    count = len(region)
    original = design.world == "original"
    scale = design.labelled / design.countries / (4237 / 131)
    size = rng.lognormal(0, 0.6 if original else 0.1, count)
    labelled = np.minimum(in_tail * rng.integers(53, 86, count) * scale, design.days).astype(int)
    labelled += _share_out(design.labelled - labelled.sum(), size, ~in_tail * design.days)
    rows = labelled + _share_out(design.rows - design.labelled, size, design.days - labelled)

    regions = int(region.max()) + 1
    regional = rng.permutation(regions)[region] / max(regions - 1, 1)
    if original:
        propensity = np.exp(2 * regional + rng.normal(0, 0.7, count))
    else:
        propensity = (regional > 0.5) + 1e-3 if design.world == "pooling" else np.ones(count)
    positives = np.minimum(
        in_tail * np.geomspace(2, 22, count).round()[rng.permutation(count)], labelled
    )
    positives = positives.astype(int)
    positives += _share_out(
        design.positives - positives.sum(), propensity * labelled, ~in_tail * labelled
    )

    persistence = 0.85 if original else 0
    unrest = _spells(count, design.days, persistence, rng)
    if original:
        unrest += 0.7 * _spells(regions, design.days, persistence, rng)[region]
    frames = []
    for place in range(count):
        days = rng.permutation(design.days)[: rows[place]]
        is_labelled = np.arange(len(days)) < labelled[place]
        # The labelled days with the most unrest are censored, and so is any other day as bad.
        ranked = np.append(np.inf, np.sort(unrest[place, days[is_labelled]])[::-1])
        censored = unrest[place, days] >= ranked[positives[place]]
        frames.append(
            pd.DataFrame(
                {"country": place, "day": days, "labelled": is_labelled, "censored": censored}
            )
        )
    return pd.concat(frames, ignore_index=True)


def _share_out(total: int, weights: Floats, room: NDArray[np.int_]) -> NDArray[np.int_]:
    """Whole shares of `total` in proportion to `weights`, none above its `room`."""
    shares = np.zeros(len(weights), int)
    while (left := total - shares.sum()) > 0 and (open_ := weights * (shares < room)).any():
        edges = np.round(np.cumsum(open_) / open_.sum() * left).astype(int)
        shares = np.minimum(shares + np.diff(edges, prepend=0), room)
    return shares


def _spells(series: int, days: int, persistence: float, rng: np.random.Generator) -> Floats:
    level = rng.normal(size=(series, days))
    for day in range(1, days):
        level[:, day] = (
            persistence * level[:, day - 1] + (1 - persistence**2) ** 0.5 * level[:, day]
        )
    return level


def _sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def _outcomes(
    key: pd.DataFrame,
    failure_rate: Floats,
    rng: np.random.Generator,
    tested: NDArray[np.int_],
    rate: Floats,
) -> pd.DataFrame:
    blocked = rng.binomial(tested, rate)
    confirmed = rng.binomial(blocked, 0.1)
    failed = rng.binomial(tested, failure_rate)
    return key.assign(
        anomaly_count=blocked - confirmed,
        confirmed_count=confirmed,
        failure_count=failed,
        ok_count=tested - blocked,
        measurement_count=tested + failed,
    )
