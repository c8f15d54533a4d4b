"""The pretraining chapter's network at Voidly's size, against a plain PyTorch loop."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd

import heldout
from benchmarks.measure import Row, cold, cold_cache, main_study, quality, some_folds, timed
from benchmarks.methods import method_of
from benchmarks.rivals import plain_network
from heldout.evaluation.networks import Recipe
from heldout.evaluation.splits import Split
from heldout.panel.table import Panel

Trial = tuple[int, Panel, Split]
LOOP = "A plain PyTorch loop"


def _ours(method: Any, recipe: Recipe, trial: Trial) -> pd.DataFrame:
    return method.predictions({0: (recipe, [trial])})[0][0]


def _loop(method: Any, trial: Trial, workers: int) -> tuple[pd.DataFrame, Any]:
    """Its predictions, and the seconds that a fold spends on pretraining and on fine-tuning."""
    deal, recipe = method.deal(*trial), method.recipe()
    fits = joblib.Parallel(workers)(
        joblib.delayed(plain_network)(recipe, deal.x, deal.y, studied, *fold, deal.seed + number)
        for number, (studied, fold) in enumerate(zip(deal.pretrained_on, deal.folds, strict=True))
    )
    scores, seconds = zip(*fits, strict=True)
    pairs = zip(deal.folds, scores, strict=True)
    scored = pd.concat(trial[1].rows[test].assign(score=score) for (_, test), score in pairs)
    return scored, np.mean(seconds, axis=0)


def _qualities(method: Any, panel: Panel, seeds: range) -> str:
    """A few countries say little about quality, so all are scored, in groups."""
    trials = list(
        method.trials([panel] * len(seeds), seeds, lambda p, seed: method.by_country(p, seed, 4))
    )
    _, found = cold(method.predictions, {0: (method.recipe(), trials)})
    theirs = [_loop(method, trial, -1)[0] for trial in trials]
    how = f"{len(seeds)} seeds on 4 groups of countries"
    return f"F1 / AUC {quality(found[0])} against {quality(theirs)} over {how}"


def rows(slow: bool) -> Iterator[Row]:
    study = heldout.load(main_study())
    (panel,) = next(iter(study.sizes(study.seeds[:1]).values()))
    book, method = method_of("ssl"), method_of("ssl", pretrain_groups=len(panel.countries))
    # This also imports torch and starts the workers off the clock, for both sides.
    scored = _qualities(method, panel, study.seeds[: 10 if slow else 3])

    (trial,) = method.trials([panel], study.seeds, method.by_country)
    recipe, folds = method.recipe(), len(trial[2].folds)
    with cold_cache():
        untuned = replace(recipe, tuning=replace(recipe.tuning, epochs=0))
        pretraining, _ = timed(_ours, method, untuned, trial)
        tuning, own_rows = timed(_ours, method, recipe, trial)  # the pretrainings are cached
    shared, shared_rows = cold(_ours, book, book.recipe(), trial)

    count = joblib.cpu_count() * (4 if slow else 2)
    sample = trial[0], panel, some_folds(trial[2], count)
    _, (a_pretraining, a_tuning) = _loop(method, sample, 1)
    on_all_cores = timed(_loop, method, sample, -1)[0] * folds / count
    timed_on = f"rival timed on {count} of {folds} folds"

    yield Row(
        "Pretraining a network a fold", LOOP, pretraining, a_pretraining * folds, None, timed_on
    )
    yield Row("Fine-tuning them", LOOP, tuning, a_tuning * folds, None, timed_on)
    both, looped = pretraining + tuning, (a_pretraining + a_tuning) * folds
    yield Row("Both, each country held out", LOOP, both, looped, 30, f"{scored}; {timed_on}")
    yield Row(
        "Both, each country held out", "That loop on all cores", both, on_all_cores, None, scored
    )
    yield Row(
        f"Both, with {book.pretrain_groups} shared pretrainings as in the book",
        f"{LOOP} that shares them too",
        shared,
        a_pretraining * book.pretrain_groups + a_tuning * folds,
        30,
        f"F1 / AUC {quality([shared_rows])}, and {quality([own_rows])} with a pretraining a fold",
    )
