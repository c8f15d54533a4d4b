"""What a finding's method is put through besides its gate. Each takes the notebook's own code."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from heldout.errors import Unsupported
from heldout.evaluation.gates import Gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.panel.table import Panel
from heldout.study import Simulator, Study


def control_worlds(
    method: Literal["pooling", "zero_shot", "ssl"], seed: int, seeds: int = 3, **sizes: int
) -> dict[str, LoadedStudy]:
    """One with an effect planted for a method, and one with none. `sizes` set the simulator."""
    worlds = {}
    for title, world in (("Effect planted", method), ("Nothing planted", "null")):
        simulator = Simulator.model_validate(sizes | {"world": world})
        study = Study(name="control", title=title, seed=seed, seeds=seeds, simulator=simulator)
        worlds[title] = LoadedStudy.read(study)
    return worlds


def at_thresholds(
    data: LoadedStudy, thresholds: Iterable[float], judge: Callable[[LoadedStudy], Gate]
) -> dict[float, Gate]:
    """The gate under each threshold of the label rule that leaves enough positives."""
    gates = {}
    if data.settings.label_source == "rule":
        for threshold in sorted({*thresholds, data.settings.rule.threshold}):
            with suppress(Unsupported):
                gates[threshold] = judge(data.with_rule(threshold=threshold))
    return gates


def is_blind(panel: Panel, predict: Callable[[Panel], pd.DataFrame]) -> bool:
    """Whether turning a country's labels over leaves its own predictions as they were.

    The country is the one with the most positives among those that are mostly negative.
    """
    counts = panel.by_country().query("labelled > 0")
    country = (counts["positives"] * (2 * counts["positives"] < counts["labelled"])).idxmax()
    turned = np.where(panel.rows["country"] == country, 1 - panel.labels, panel.labels)
    before, after = (
        rows.loc[rows["country"] == country, ["score", "flag"]]
        for rows in map(predict, (panel, panel.relabelled(turned)))
    )
    return before.equals(after)
