"""Simulated Tor users and OONI counts with planted events, and the list that records them.

Both signals have what makes real ones hard: sizes far apart, a weekly cycle, drift, moves that
the whole world shares to different degrees, and glitches that no list records.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.signal import lfilter

from heldout.countries import countries as all_countries
from heldout.sources.inputs import Inputs

Floats = NDArray[np.float64]
_EVENTS_A_YEAR, _GLITCHES_A_YEAR = 0.5, 1.0
_CATEGORIES = ("COMT", "GRP", "NEWS")


def simulate_events(
    seed: int, countries: int = 60, days: int = 540, visible: float = 0.6, first: str = "2001-01-01"
) -> Inputs:
    """`visible` is the share of the recorded events that move the signals at all."""
    rng = np.random.default_rng([seed, 9])
    codes = np.sort(rng.choice(list(all_countries()), countries, replace=False))
    dates, shape = pd.date_range(first, periods=days, unit="s"), (countries, days)

    row, start = np.nonzero(rng.random(shape) < _EVENTS_A_YEAR / 365)
    end = np.minimum(start + rng.choice([0, 1, 2, 6, 20], len(row)), days - 1)
    full = rng.random(len(row)) < 0.5
    sizes = np.where(rng.random(len(row)) < visible, rng.uniform(0.3, 2, len(row)), 0)
    cut, block = np.zeros((2, *shape))
    for event, size in enumerate(sizes):
        (cut if full[event] else block)[row[event], start[event] : end[event] + 1] = size

    users = rng.poisson(_activity(rng, shape, 30, 0.06) * np.exp(block - cut))
    tests = _activity(rng, shape, 100, 0.25) * np.exp(-2 * cut)
    places = {"country": np.repeat(codes, days), "date": np.tile(dates, countries)}
    counts = []
    for category in _CATEGORIES:
        odds = rng.normal(-3.5, 0.7, (countries, 1)) + _wander(rng, shape, 0.3, 0.5)
        odds += _wander(rng, (1, days), 0.05, 0.95) + 2 * block * (category != "NEWS")
        tested = rng.poisson(tests / len(_CATEGORIES)).ravel()
        blocked = rng.binomial(tested, 1 / (1 + np.exp(-odds.ravel())))
        counts.append(
            pd.DataFrame(places | {"series": category, "tested": tested, "blocked": blocked})
        )
    events = {"country": codes[row], "start": dates[start], "end": dates[end], "national": True}
    return Inputs(
        counts=pd.concat(counts).query("tested > 0").reset_index(drop=True),
        users=pd.DataFrame(places | {"users": users.ravel()}).query("users > 0"),
        users_kind="bridge",
        incidents=pd.DataFrame(events | {"extent": np.where(full, "full", "service")}),
        incident_periods=pd.DataFrame({"start": dates[:1], "end": dates[-1:]}),
    )


def _activity(
    rng: np.random.Generator, shape: tuple[int, int], least: float, noise: float
) -> Floats:
    def by_country(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (shape[0], 1))

    world = _wander(rng, (1, shape[1]), 0.03, 0.97) + _spikes(rng, (1, shape[1]), 4)
    weekend = np.arange(shape[1]) % 7 >= 5
    level = by_country(0, 5) + by_country(0.7, 1.3) * world - by_country(0, 0.3) * weekend
    level += _wander(rng, shape, 0.015, 0.99) + _spikes(rng, shape, _GLITCHES_A_YEAR)
    return least * np.exp(level + noise * by_country(0.5, 2) * rng.standard_t(6, shape))


def _spikes(rng: np.random.Generator, shape: tuple[int, int], a_year: float) -> Floats:
    return (rng.random(shape) < a_year / 365) * rng.normal(0, 0.5, shape)


def _wander(rng: np.random.Generator, shape: tuple[int, int], step: float, memory: float) -> Any:
    return lfilter([1], [1, -memory], rng.normal(0, step, shape))
