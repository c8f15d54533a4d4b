"""A study's inputs in, its panel out."""

import re

import numpy as np
import pandas as pd

from heldout.panel.features import own_features
from heldout.panel.grid import Grid
from heldout.panel.labels import incident_days, rule_labels
from heldout.panel.neighbours import contagion_features, find_neighbours
from heldout.panel.table import Panel
from heldout.sources.inputs import Inputs, read_inputs
from heldout.study import Rule, Study


def load_panel(study: Study) -> Panel:
    return build_panel(read_inputs(study), study.rule, study.label_source)


def build_panel(inputs: Inputs, rule: Rule, label_source: str = "rule") -> Panel:
    if inputs.table is not None:
        return _ready_made(inputs.table)
    assert inputs.counts is not None
    grid = Grid.spanning(inputs.counts)
    features = own_features(inputs.counts, grid, rule)
    rate = features["block_rate"]
    is_row = ~np.isnan(rate)
    if label_source == "rule":
        labels = rule_labels(inputs.counts, grid, rule)[is_row]
    elif inputs.incidents is not None:
        labels = incident_days(inputs.incidents, grid)[is_row].astype(float)
    else:
        labels = np.full(is_row.sum(), np.nan)
    neighbours = find_neighbours(grid, rate)
    contagion = contagion_features(neighbours, rate, labels)
    own = {name: values[is_row] for name, values in features.items()}
    rows = grid.rows(is_row).assign(label=labels)
    return Panel(rows, pd.DataFrame(own | contagion), tuple(contagion), neighbours)


def _ready_made(table: pd.DataFrame) -> Panel:
    key = ["country", "date", "label"]
    features = table.drop(columns=key)
    contagion = tuple(name for name in features if re.match("neighbou?r", name, re.I))
    return Panel(table[key], features, contagion if len(contagion) < features.shape[1] else ())
