"""Scores that know more than the signal: priors, the book's classifier, and models of events.

The models learn from other countries' events only. They look at the days that the detector
shortlists, since on any other day nothing moved and there is nothing to learn. They are None
where too few countries have an event among those days.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.errors import Unsupported
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.splits import leave_one_country_out
from heldout.events.detector import Reading, highest
from heldout.events.signals import Flags, Signal
from heldout.events.trial import Fold, Trial
from heldout.methods.boosting import Booster
from heldout.methods.network import Network
from heldout.panel.grid import Floats, lagged
from heldout.panel.labels import label_evidence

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


def book_rivals(signal: Signal, data: LoadedStudy) -> dict[str, Floats]:
    """The book's label rule and held-out baseline, as scores on the signal that they read."""
    if signal.name != "ooni" or data.inputs.counts is None or data.settings.simulator:
        return {}
    rivals = {"Label rule": label_evidence(data.inputs.counts, signal.grid, data.settings.rule)}
    # Trained on incidents, the other countries' models would carry them into the threshold.
    if data.settings.label_source == "rule":
        with suppress(Unsupported):
            split = leave_one_country_out(data.panel)
            rows = cross_predict(data.panel, Booster.of(data.settings), split)
            rivals["Baseline"] = signal.grid.spread(rows, rows["score"])
    return {name: highest([scores], signal) for name, scores in rivals.items()}


def transfer(trial: Trial, reading: Reading) -> list[Fold] | None:
    """A logistic regression on what the detector measures, leaving one country out."""
    listed = reading.scores >= SHORTLIST
    columns = [np.log(trial.signal.usual[listed])]
    for change in reading.changes:
        score = change.score[listed]
        columns += [np.log1p(np.maximum(side, 0)) for side in (score, -score)]
        columns += [np.arcsinh(days[listed]) for days in (change.today, lagged(change.today, 1))]
    x = np.nan_to_num(np.column_stack(columns))
    rows = np.arange(len(listed))
    with_events = np.unique(trial.events["row"])
    # The countries without events have none to hide, and share one model.
    groups = [rows == row for row in with_events] + [~np.isin(rows, with_events)]
    if (trains := _training_days(trial, listed, groups)) is None:
        return None
    (fitted,) = run(_regress, [(x, trial.near_event[listed], trains)], "Transfer")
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
    trial: Trial, reading: Reading, seeds: Sequence[int], network: Network = NETWORK
) -> list[list[Fold]] | None:
    """For each seed, the folds of a network that reads a week of the detector's deviations."""
    signal, listed = trial.signal, reading.scores >= SHORTLIST
    columns = [np.log(signal.usual[signal.monitored])] + [
        np.arcsinh(lagged(change.today, lag) if lag else change.today)[signal.monitored]
        for change in reading.changes
        for lag in range(WINDOW_DAYS)
    ]
    x = np.ascontiguousarray(np.column_stack(columns), np.float32)
    country, y = np.nonzero(signal.monitored)[0], trial.near_event[listed]
    shortlisted = listed[signal.monitored]
    deals = [np.random.default_rng(seed).permutation(len(listed)) for seed in seeds]
    groups = [deal % NETWORK_FOLDS == fold for deal in deals for fold in range(NETWORK_FOLDS)]
    if (trains := _training_days(trial, listed, groups)) is None:
        return None
    jobs = [
        (x, ~group[country], shortlisted, y, train, replace(network, seed=int(seed)))
        for group, train, seed in zip(groups, trains, np.repeat(seeds, NETWORK_FOLDS), strict=True)
    ]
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


def _training_days(trial: Trial, listed: Flags, groups: Sequence[Flags]) -> Flags | None:
    """(groups, shortlisted days), or None if some group leaves nothing to tell apart."""
    trains = np.array([(trial.counted & ~group[:, None])[listed] for group in groups])
    y = trial.near_event[listed]
    return trains if all(len(np.unique(y[train])) == 2 for train in trains) else None


def _fold(held_out: Flags, listed: Flags, scores: Floats) -> Fold:
    grid = np.zeros(listed.shape)
    grid[listed] = scores
    return Fold(held_out, grid)
