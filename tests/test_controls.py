"""Each method finds an effect that was planted for it, and none where nothing was planted."""

import pytest

from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.controls import control_worlds
from heldout.evaluation.pooling import pooling_folds
from heldout.evaluation.scores import Scores
from heldout.evaluation.ssl import run_networks
from heldout.methods.boosting import Booster
from heldout.methods.network import Network
from heldout.methods.pooling import Pooling

pytestmark = pytest.mark.parametrize("seed", [42, 43])


def test_pooling(seed):
    found = []
    for world in control_worlds(
        "pooling", seed, days=60, rows=3000, labelled=2600, positives=900
    ).values():
        split = splits.country_groups(world.panel, 5, seed)
        folds = pooling_folds(world.panel, Booster(), split, 3, seed, world.panel.own_features)
        before, after = (
            Scores(rows, world.bootstrap)
            for rows in (folds.outer, folds.nested(Pooling(), [4, 20, 60]))
        )
        found.append((after.mean_f1 - before.mean_f1).sign > 0)
    assert found == [True, False]


def test_pretraining(seed):
    found = []
    for world in control_worlds("ssl", seed, rows=15_000, labelled=2000, positives=1000).values():
        split = splits.hide_labels(
            world.panel, splits.country_groups(world.panel, 5, seed), 150, seed
        )
        (run,) = run_networks(world.panel, [(Network(seed=seed), split)])
        trees = cross_predict(world.panel, Booster(), split, world.panel.own_features)
        network, rival = (Scores(rows, world.bootstrap) for rows in (run.predictions, trees))
        found.append((network.pooled_f1 - rival.pooled_f1).sign > 0)
    assert found == [True, False]
