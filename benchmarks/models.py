"""A country-by-country evaluation, ours against each rival's, for speed and for quality."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

from benchmarks.measure import cold_cache, heading, quality, show, timed
from benchmarks.rivals import plain_network, ready_made
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import Split
from heldout.evaluation.ssl import network_inputs, run_networks
from heldout.methods.boosting import Booster
from heldout.methods.network import Network
from heldout.panel.table import Panel

SEED, GROUPS, ROWS_PER_LABEL = 42, 10, 2.3
Runs = Sequence[pd.DataFrame]


@dataclass(frozen=True)
class Sample:
    """How much of a slow rival is run."""

    slow_folds: int
    ready_made_folds: int = 1000
    # A few countries say little about quality, so slow rivals are scored on groups of them.
    scored_groups: int = GROUPS
    network_seeds: int = 3
    pretrain_each_fold: bool = True


@dataclass(frozen=True)
class Timing:
    seconds: float
    folds: int


def _some(split: Split, count: int) -> Split:
    """Evenly spaced folds. Each trains on nearly all rows, so each takes about as long."""
    places = np.unique(np.linspace(0, len(split.folds) - 1, count).astype(int))
    return replace(split, folds=tuple(split.folds[place] for place in places))


def _cold(work: Any, panel: Panel, model: Any, split: Split) -> tuple[Timing, pd.DataFrame]:
    with cold_cache():
        seconds, rows = timed(work, panel, model, split)
    return Timing(seconds, len(split.folds)), rows


def _show(names: Sequence[str], ours: Timing, theirs: Timing, scored: tuple[Runs, Runs]) -> None:
    seconds = theirs.seconds * ours.folds / theirs.folds
    figures = (f"{figure:,.1f}" for figure in (ours.seconds, seconds, seconds / ours.seconds))
    show(*names, theirs.folds, *figures, *map(quality, scored))


def _in_turn(panel: Panel, model: Booster, split: Split) -> pd.DataFrame:
    return pd.concat(cross_predict(panel, model, replace(split, folds=(f,))) for f in split.folds)


def _ready_made(panel: Panel, model: Any, split: Split) -> pd.DataFrame:
    # cross_val_predict takes one fixed matrix, so these rivals are spared each fold's features.
    rows = panel.rows[panel.labelled]
    x, y = panel.features.to_numpy(np.float32)[panel.labelled], rows["label"].to_numpy(int)
    tests = [split.test(fold)[panel.labelled] for fold in split.folds]
    cv = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    # Its folds must cover every row: with a sample, the rest form one more, trained on little.
    rest = ~np.any(tests, axis=0)
    if rest.any():
        few = np.linspace(0, len(y) - 1, 200).astype(int)
        cv.append((few, np.flatnonzero(rest)))
    scores = cross_val_predict(model, x, y, cv=cv, n_jobs=-1, method="predict_proba")
    return rows.assign(score=scores[:, 1])[~rest]


def compare_boosting(panel: Panel, sample: Sample) -> None:
    loco = splits.leave_one_country_out(panel)
    grouped = _some(splits.country_groups(panel, GROUPS, SEED), sample.scored_groups)
    fast, exact = Booster(), Booster("exact")
    by_fast, by_exact = (_cold(cross_predict, panel, model, grouped)[1] for model in (fast, exact))
    ours, our_rows = _cold(cross_predict, panel, fast, loco)
    theirs, _ = _cold(_in_turn, panel, exact, _some(loco, sample.slow_folds))
    _show(("Baseline", "GradientBoostingClassifier"), ours, theirs, ([by_fast], [by_exact]))

    for name, model in ready_made(panel.labels[panel.labelled]).items():
        _ready_made(panel, model, _some(loco, 2))  # starts the workers off the clock
        theirs, rows = _cold(_ready_made, panel, model, _some(loco, sample.ready_made_folds))
        _show(
            ("Baseline", f"{name}, all cores"), ours, theirs, ([our_rows.loc[rows.index]], [rows])
        )


def _stacked(panel: Panel, recipe: Network, split: Split) -> pd.DataFrame:
    return run_networks(panel, [(recipe, split)])[0].predictions


def _plain_loop(panel: Panel, recipe: Network, split: Split, workers: int = -1) -> pd.DataFrame:
    x, train = network_inputs(panel), joblib.delayed(plain_network)
    scores = joblib.Parallel(workers)(
        train(x, panel.labels, ~split.held_out(fold), split.train(fold), split.test(fold), recipe)
        for fold in split.folds
    )
    return pd.concat(
        panel.rows[split.test(fold)].assign(score=score)
        for fold, score in zip(split.folds, scores, strict=True)
    )


def compare_network(panel: Panel, sample: Sample) -> None:
    loco, grouped = (
        splits.hide_labels(panel, split, ROWS_PER_LABEL, SEED)
        for split in (
            splits.leave_one_country_out(panel),
            splits.country_groups(panel, GROUPS, SEED),
        )
    )
    grouped = _some(grouped, sample.scored_groups)
    seeded = [Network(seed=SEED + more) for more in range(sample.network_seeds)]
    # These runs also import torch in every worker, off the clock.
    by_stack, by_loop = (
        [_cold(work, panel, recipe, grouped)[1] for recipe in seeded]
        for work in (_stacked, _plain_loop)
    )
    ours, shared_rows = _cold(_stacked, panel, Network(), loco)
    few, more = (_some(loco, sample.slow_folds * cores) for cores in (1, joblib.cpu_count()))
    loops = {
        "Plain loop": _cold(partial(_plain_loop, workers=1), panel, Network(), few)[0],
        "Plain loop, all cores": _cold(_plain_loop, panel, Network(), more)[0],
    }
    for name, theirs in loops.items():
        _show(("SSL", name), ours, theirs, (by_stack, by_loop))
    if sample.pretrain_each_fold:
        each, rows = _cold(_stacked, panel, Network(pretrain_groups=len(loco.folds)), loco)
        _show(("SSL", "Ours, pretrained for each fold"), ours, each, ([shared_rows], [rows]))
        for name, theirs in loops.items():
            _show(("SSL, pretrained for each fold", name), each, theirs, (by_stack, by_loop))


def compare(name: str, panel: Panel, sample: Sample) -> None:
    heading(
        f"{name}: {len(panel.rows):,} rows, {len(panel.countries)} folds",
        "Work | Rival | Folds timed | Ours, s | Rival, s | Ratio | Our F1 / AUC | Rival's",
    )
    compare_boosting(panel, sample)
    compare_network(panel, sample)
