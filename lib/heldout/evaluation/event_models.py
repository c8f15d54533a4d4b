"""Ways to give the detector knowledge of events: priors, and models that rank its days anew.

The models learn from other countries' events only. They look at the days that the detector
shortlists, since on any other day nothing moved and there is nothing to learn.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.errors import Unsupported
from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.events import Fold, Trial
from heldout.methods.changes import Change, combined
from heldout.methods.network import Network
from heldout.panel.grid import Floats, lagged
from heldout.panel.signals import Flags, Signal

SHORTLIST, FAVOUR = 2.0, 1.4
WINDOW_DAYS, NETWORK_FOLDS = 7, 4
NETWORK = Network(pretrain_epochs=3, epochs=15, rate=2e-3, freeze=False)


def favouring(scores: Floats, likelier: Flags) -> Floats:
    return np.where(likelier, scores * FAVOUR, scores)


def autocracies(signal: Signal, regimes: pd.DataFrame) -> Flags:
    """Where the country was an autocracy in the year before."""
    by_year = regimes.pivot_table("regime", "country", "year")
    return (
        by_year.reindex(index=signal.grid.countries, columns=signal.dates.year - 1) <= 1
    ).to_numpy()


def earlier_events(signal: Signal, incidents: pd.DataFrame) -> Flags:
    """Where the country had a national event in an earlier year. This uses its own history."""
    first = incidents[incidents["national"]].groupby("country")["start"].min().dt.year
    return first.reindex(signal.grid.countries).to_numpy()[:, None] < signal.dates.year.to_numpy()


def transfer(trial: Trial, changes: list[Change]) -> list[Fold]:
    """A logistic regression on what the detector measures, leaving one country out."""
    listed = _shortlist(trial, changes)
    columns = [np.log(trial.signal.usual[listed])]
    for change in changes:
        score = change.score[listed]
        columns += [np.log1p(np.maximum(side, 0)) for side in (score, -score)]
        columns += [np.arcsinh(days[listed]) for days in (change.today, lagged(change.today, 1))]
    x = np.nan_to_num(np.column_stack(columns))
    rows = np.arange(len(listed))
    with_events = np.unique(trial.events["row"])
    # The countries without events have none to hide, and share one model.
    groups = [rows == row for row in with_events] + [~np.isin(rows, with_events)]
    trains = [_training_days(trial, listed, group) for group in groups]
    (fitted,) = run(_regress, [(x, trial.near_event[listed], np.array(trains))], "Transfer")
    return [
        _fold(group, listed, scores) for group, scores in zip(groups, fitted["scores"], strict=True)
    ]


def _regress(x: Floats, y: Flags, trains: Flags) -> Arrays:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky"))
    return {"scores": np.array([model.fit(x[t], y[t]).predict_proba(x)[:, 1] for t in trains])}


def networks(
    trial: Trial, changes: list[Change], seeds: Sequence[int], network: Network = NETWORK
) -> list[list[Fold]]:
    """For each seed, the folds of a network that reads a week of the detector's deviations."""
    signal, listed = trial.signal, _shortlist(trial, changes)
    columns = [np.log(signal.usual[signal.monitored])] + [
        np.arcsinh(lagged(change.today, lag) if lag else change.today)[signal.monitored]
        for change in changes
        for lag in range(WINDOW_DAYS)
    ]
    x = np.ascontiguousarray(np.column_stack(columns), np.float32)
    country, y = np.nonzero(signal.monitored)[0], trial.near_event[listed]
    shortlisted = listed[signal.monitored]
    jobs, groups = [], []
    for seed in seeds:
        part = np.random.default_rng(seed).permutation(len(listed)) % NETWORK_FOLDS
        for group in part == np.arange(NETWORK_FOLDS)[:, None]:
            train = _training_days(trial, listed, group)
            jobs.append((x, ~group[country], shortlisted, y, train, replace(network, seed=seed)))
            groups.append(group)
    fitted = run(_fit_network, jobs, "Networks", threads=True)
    folds = [_fold(group, listed, fit["scores"]) for group, fit in zip(groups, fitted, strict=True)]
    return [folds[start : start + NETWORK_FOLDS] for start in range(0, len(folds), NETWORK_FOLDS)]


def _fit_network(
    x: NDArray[Any], others: Flags, shortlisted: Flags, y: Flags, train: Flags, network: Network
) -> Arrays:
    from heldout.methods.autoencoder import fine_tune, predict, pretrain

    weights, _ = pretrain(x[others], network, np.random.default_rng(network.seed))
    x, rng = x[shortlisted], np.random.default_rng([network.seed, 1])
    return {"scores": predict(fine_tune(weights, x[train], y[train], network, rng), x)}


def _shortlist(trial: Trial, changes: list[Change]) -> Flags:
    return combined(changes, trial.signal) >= SHORTLIST


def _training_days(trial: Trial, listed: Flags, held_out: Flags) -> Flags:
    train = (trial.counted & ~held_out[:, None])[listed]
    if len(np.unique(trial.near_event[listed][train])) < 2:
        raise Unsupported("Too few countries have an event that moves the signal to learn from.")
    return train


def _fold(held_out: Flags, listed: Flags, scores: Floats) -> Fold:
    grid = np.zeros(listed.shape)
    grid[listed] = scores
    return Fold(held_out, grid)
