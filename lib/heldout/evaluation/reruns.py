"""The findings' gates again, on other labels or other worlds, a group of countries at a time.

`params` are the parameters of the finding's own chapter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from heldout.evaluation import splits
from heldout.evaluation.gates import Gate, pooling_gate, ssl_gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.pooling import pooling_folds
from heldout.evaluation.seeds import evaluate, with_seed
from heldout.methods.boosting import Booster
from heldout.methods.network import Network
from heldout.methods.pooling import Pooling

Params = Mapping[str, Any]


def rerun_pooling(
    data: LoadedStudy,
    params: Params,
    groups: int,
    seeds: Sequence[int],
    features: Sequence[str] | None = None,
) -> Gate:
    before, after = [], []
    for seed in seeds:
        model = with_seed(Booster.of(data.settings), seed)
        split = splits.country_groups(data.panel, groups, seed)
        folds = pooling_folds(data.panel, model, split, params["inner_groups"], [seed], features)
        before += folds.baseline
        after += folds.nested(Pooling(), params["k_grid"])
    bars = [params[name] for name in ("mean_margin", "tail_gain", "tail_share", "median_slack")]
    return pooling_gate(data.score(after), data.score(before), data.tails, *bars)


def rerun_ssl(
    data: LoadedStudy, params: Params, groups: int, seeds: Sequence[int], rival: str = "trees"
) -> Gate:
    """The recipe against "trees", or the network with nothing frozen against one from "scratch"."""
    panel, ours, theirs = data.panel.require_verdict(), {}, {}
    recipe = Network(**{name: params[name] for name in ("pretrain_epochs", "pretrain_groups")})
    tests = {
        "stratified": [splits.stratified(panel, params["stratified_folds"], s) for s in seeds],
        "loco": [splits.country_groups(panel, groups, s) for s in seeds],
    }
    for test, dealt in tests.items():
        scarce = splits.with_scarce_labels(panel, dealt, params["rows_per_label"], seeds)
        network = replace(recipe, epochs=params[f"{test}_epochs"], freeze=rival == "trees")
        other = Booster.of(data.settings) if rival == "trees" else network.from_scratch()
        ours[test] = evaluate(data, network, scarce)
        theirs[test] = evaluate(data, other, scarce, panel.own_features)
    return ssl_gate(ours, theirs, params["stratified_margin"], params["median_margin"])
