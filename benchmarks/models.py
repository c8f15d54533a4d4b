"""A country-by-country evaluation, ours against each rival's, for speed and for quality."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from heldout.evaluation.ssl import network_inputs, run_networks
from heldout.methods.network import Network
from sklearn.model_selection import cross_val_predict

from benchmarks.measure import Row, cold_cache, main_study, quality, timed
from benchmarks.rivals import plain_network, ready_made
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import Split
from heldout.methods.boosting import Booster
from heldout.panel.build import load_panel
from heldout.panel.table import Panel
from heldout.sources.studies import load_study

SEED, ROWS_PER_LABEL = 42, 2.3
Runs = Sequence[pd.DataFrame]


@dataclass(frozen=True)
class Sample:
    """How much of a slow rival is run."""

    timed_folds: int
    # A few countries say little about quality, so all are scored, in this many groups.
    groups: int
    network_seeds: int
    ready_made: tuple[str, ...]


QUICK = Sample(2, 4, 1, ("LightGBM",))
SLOW = Sample(4, 10, 3, ("LightGBM", "XGBoost", "HistGradientBoosting"))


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


def _row(
    work: str, rival: str, times: tuple[Timing, Timing], target: float | None, *scored: Runs
) -> Row:
    ours, theirs = times
    check = "F1 / AUC " + " against ".join(map(quality, scored))
    if theirs.folds < ours.folds:
        check += f" on country groups; rival timed on {theirs.folds} of {ours.folds} folds"
    seconds = theirs.seconds * ours.folds / theirs.folds
    return Row(work, rival, ours.seconds, seconds, target, check)


def _in_turn(panel: Panel, model: Booster, split: Split) -> pd.DataFrame:
    return pd.concat(cross_predict(panel, model, replace(split, folds=(f,))) for f in split.folds)


def _ready_made(panel: Panel, model: Any, split: Split) -> pd.DataFrame:
    # cross_val_predict takes one fixed matrix, so these rivals are spared each fold's features.
    rows = panel.rows[panel.labelled]
    x, y = panel.features.to_numpy(np.float32)[panel.labelled], rows["label"].to_numpy(int)
    tests = [split.test(fold)[panel.labelled] for fold in split.folds]
    cv = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    scores = cross_val_predict(model, x, y, cv=cv, n_jobs=-1, method="predict_proba")
    return rows.assign(score=scores[:, 1])


def _boosting(panel: Panel, sample: Sample) -> Iterator[Row]:
    work, loco = "Baseline LOCO, on every row", splits.leave_one_country_out(panel)
    grouped = splits.country_groups(panel, sample.groups, SEED)
    fast, exact = Booster(), Booster("exact")
    # The runs on groups also import, compile and start workers off the clock, for both sides.
    by_fast, by_exact = (_cold(cross_predict, panel, model, grouped)[1] for model in (fast, exact))
    ours, our_rows = _cold(cross_predict, panel, fast, loco)
    for name in sample.ready_made:
        model = ready_made(name, panel.labels[panel.labelled])
        _ready_made(panel, model, grouped)
        theirs, rows = _cold(_ready_made, panel, model, loco)
        rival = f"{name} in `cross_val_predict`, all cores"
        yield _row(work, rival, (ours, theirs), 2, [our_rows], [rows])
    theirs, _ = _cold(_in_turn, panel, exact, _some(loco, sample.timed_folds))
    rival = "`GradientBoostingClassifier`, fold after fold"
    yield _row(work, rival, (ours, theirs), 100, [by_fast], [by_exact])


def _compiled(panel: Panel, recipe: Network, split: Split) -> pd.DataFrame:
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


def _network(panel: Panel, sample: Sample) -> Iterator[Row]:
    loco, grouped = (
        splits.hide_labels(panel, split, ROWS_PER_LABEL, SEED)
        for split in (
            splits.leave_one_country_out(panel),
            splits.country_groups(panel, sample.groups, SEED),
        )
    )
    seeded = [Network(seed=SEED + more) for more in range(sample.network_seeds)]
    scored = [
        [_cold(work, panel, recipe, grouped)[1] for recipe in seeded]
        for work in (_compiled, _plain_loop)
    ]
    work = "SSL LOCO, one pretraining a fold"
    ours, rows = _cold(_compiled, panel, Network(pretrain_groups=len(loco.folds)), loco)
    loop = _cold(partial(_plain_loop, workers=1), panel, Network(), _some(loco, sample.timed_folds))
    yield _row(work, "A plain PyTorch loop", (ours, loop[0]), 30, *scored)
    loop = _cold(_plain_loop, panel, Network(), _some(loco, joblib.cpu_count()))
    yield _row(work, "That loop on all cores", (ours, loop[0]), 15, *scored)
    shared, shared_rows = _cold(_compiled, panel, Network(), loco)
    work = f"SSL LOCO, {Network().pretrain_groups} shared pretrainings"
    yield _row(work, "Ours, with one a fold", (shared, ours), None, [shared_rows], [rows])


def rows(slow: bool) -> Iterator[Row]:
    panel, sample = load_panel(load_study(main_study())), SLOW if slow else QUICK
    yield from _boosting(panel, sample)
    yield from _network(panel, sample)
