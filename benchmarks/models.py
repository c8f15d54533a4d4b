"""A country-by-country evaluation, ours against each rival's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

from benchmarks.measure import cold_cache, heading, quality, show, timed
from benchmarks.rivals import plain_network, ready_made
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict, fit_and_score
from heldout.evaluation.splits import Fold, Split
from heldout.evaluation.ssl import network_inputs, run_networks
from heldout.methods.boosting import Booster
from heldout.methods.network import Network
from heldout.panel.table import Panel


@dataclass(frozen=True)
class Sample:
    """How many folds a slow rival is timed on, and whether to add the slowest comparisons."""

    exact: int
    ready_made: int
    network: int
    network_for_each_fold: bool = True


def _spread(split: Split, count: int) -> Sequence[Fold]:
    """Evenly spaced folds. Each trains on nearly all rows, so each takes about as long."""
    return [
        split.folds[int(place)]
        for place in np.unique(np.linspace(0, len(split.folds) - 1, count).astype(int))
    ]


def _scored(
    panel: Panel, split: Split, folds: Sequence[Fold], scores: Sequence[Any]
) -> pd.DataFrame:
    return pd.concat(
        [
            panel.rows[split.test(fold)].assign(score=score)
            for fold, score in zip(folds, scores, strict=True)
        ]
    )


def _compare(
    work: str, rival: str, ours: tuple[float, pd.DataFrame], theirs: tuple[float, pd.DataFrame]
) -> None:
    (our_time, our_rows), (sample_time, their_rows) = ours, theirs
    run, total = their_rows["country"].nunique(), our_rows["country"].nunique()
    their_time = sample_time * total / run
    scores = quality(our_rows.loc[their_rows.index]), quality(their_rows)
    show(
        work,
        rival,
        f"{run} of {total}",
        f"{our_time:.1f}",
        f"{their_time:.1f}",
        f"{their_time / our_time:.1f}",
        *scores,
    )


def compare_boosting(panel: Panel, sample: Sample) -> None:
    split = splits.leave_one_country_out(panel)
    with cold_cache():
        ours = timed(lambda: cross_predict(panel, Booster(), split))

    design, folds = panel.design(), _spread(split, sample.exact)
    seconds, scores = timed(
        lambda: [
            fit_and_score(design, Booster("exact"), split, f, np.flatnonzero(split.test(f)))
            for f in folds
        ]
    )
    _compare(
        "Baseline",
        "GradientBoostingClassifier, in turn",
        ours,
        (seconds, _scored(panel, split, folds, scores)),
    )

    # cross_val_predict takes one fixed matrix, so these rivals are spared each fold's features.
    rows = panel.rows[panel.labelled]
    x, y = panel.features.to_numpy(np.float32)[panel.labelled], rows["label"].to_numpy(int)
    folds = _spread(split, sample.ready_made)
    tests = [split.test(fold)[panel.labelled] for fold in folds]
    rest = ~np.any(tests, axis=0)
    # Its folds must cover every row: with a sample, the rest form one more fold, trained on little.
    cv = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    cv += [
        (
            np.concatenate([np.flatnonzero(y == 0)[:5], np.flatnonzero(y == 1)[:5]]),
            np.flatnonzero(rest),
        )
    ] * int(rest.any())
    for name, make in ready_made(y).items():
        cross_val_predict(make(), x[::50], y[::50], n_jobs=-1)  # starts the workers off the clock
        seconds, scores = timed(
            cross_val_predict, make(), x, y, cv=cv, n_jobs=-1, method="predict_proba"
        )
        _compare(
            "Baseline",
            f"{name}, all cores",
            ours,
            (seconds, rows.assign(score=np.asarray(scores)[:, 1])[~rest]),
        )


def compare_network(panel: Panel, sample: Sample) -> None:
    split = splits.hide_labels(panel, splits.leave_one_country_out(panel), 2.3, 42)
    recipes = {"SSL": Network()}
    if sample.network_for_each_fold:
        recipes["SSL, pretrained for each fold"] = replace(
            Network(), pretrain_groups=len(split.folds)
        )
    ours = {}
    for name, recipe in recipes.items():
        with cold_cache():
            seconds, (run,) = timed(run_networks, panel, [(recipe, split)])
        ours[name] = seconds, run.predictions

    x = network_inputs(panel)

    def plain_loop(
        folds: Sequence[Fold], workers: int, recipe: Network
    ) -> tuple[float, pd.DataFrame]:
        jobs = [
            joblib.delayed(plain_network)(
                x, panel.labels, ~split.held_out(f), split.train(f), split.test(f), recipe
            )
            for f in folds
        ]
        seconds, scores = timed(lambda: joblib.Parallel(workers)(jobs))
        return seconds, _scored(panel, split, folds, scores)

    cores = joblib.cpu_count()
    for workers in (1, cores):
        plain_loop(
            _spread(split, 2 * cores), workers, Network(pretrain_epochs=0, epochs=1)
        )  # imports torch off the clock
        folds = _spread(split, max(sample.network // 4, 1) if workers == 1 else sample.network)
        theirs = plain_loop(folds, workers, Network())
        for name in recipes:
            _compare(
                name,
                "Plain loop, in turn" if workers == 1 else "Plain loop, all cores",
                ours[name],
                theirs,
            )


def compare(name: str, panel: Panel, sample: Sample) -> None:
    heading(
        f"{name}: {len(panel.rows):,} rows",
        *(
            "Work",
            "Rival",
            "Rival's folds",
            "Ours, s",
            "Rival, s",
            "Ratio",
            "Our F1 / AUC",
            "Rival's",
        ),
    )
    Booster(trees=1).fit(np.eye(2), np.arange(2))  # imports LightGBM off the clock
    compare_boosting(panel, sample)
    compare_network(panel, sample)
