"""The gates pass on a planted effect in worlds other than the book's, and fail without one."""

import pytest
from heldout.evaluation.controls import SSL_WORLD, control_worlds
from heldout.evaluation.reruns import rerun_pooling, rerun_ssl

from heldout.build.chapters import check_parameters


def test_pooling():
    worlds = control_worlds("pooling", 1, days=60, rows=3000, labelled=2600, positives=900)
    params = check_parameters("pooling", {})
    gates = [rerun_pooling(w, params, 10, w.seeds, w.panel.own_features) for w in worlds.values()]
    assert [gate.promoted for gate in gates] == [True, False]


@pytest.mark.parametrize("rival", ["scratch", "trees"])
def test_pretraining(rival):
    worlds = control_worlds("ssl", 1, **SSL_WORLD["sizes"])
    params = check_parameters("ssl", SSL_WORLD["params"])
    gates = [rerun_ssl(world, params, 5, world.seeds, rival) for world in worlds.values()]
    assert [gate.promoted for gate in gates] == [True, False]
