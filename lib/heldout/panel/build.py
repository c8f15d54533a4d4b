"""A study's inputs in, its panel out."""

import re

import numpy as np
import pandas as pd

from heldout.panel.features import own_features
from heldout.panel.grid import Floats, Grid
from heldout.panel.labels import incident_labels, rule_labels
from heldout.panel.neighbours import contagion_features, find_neighbours
from heldout.panel.table import Panel
from heldout.sources.inputs import Inputs, read_inputs
from heldout.study import Rule, Study


def load_panel(study: Study) -> Panel:
    return build_panel(read_inputs(study), study.rule, study.label_source)


def build_panel(inputs: Inputs, rule: Rule, label_source: str = "rule") -> Panel:
    if inputs.table is not None:
        table = inputs.table
        if label_source == "incidents":
            grid = Grid.spanning(table)
            table = table.assign(label=_listed(inputs, grid).ravel()[grid.cells(table)])
        return _ready_made(table)
    if inputs.counts is None:
        types = {"country": "str", "date": "datetime64[s]", "label": "float"}
        return Panel(pd.DataFrame(columns=list(types)).astype(types), pd.DataFrame())
    grid = Grid.spanning(inputs.counts)
    features = own_features(inputs.counts, grid, rule)
    rate = features["block_rate"]
    is_row = ~np.isnan(rate)
    if label_source == "rule":
        labels = rule_labels(inputs.counts, grid, rule)[is_row]
    else:
        labels = _listed(inputs, grid)[is_row]
    neighbours = find_neighbours(grid, rate)
    contagion = contagion_features(neighbours, rate, labels)
    own = {name: values[is_row] for name, values in features.items()}
    rows = grid.rows(is_row).assign(label=labels)
    return Panel(rows, pd.DataFrame(own | contagion), tuple(contagion), neighbours)


def _listed(inputs: Inputs, grid: Grid) -> Floats:
    if inputs.incidents is None:
        return np.full(grid.shape, np.nan)
    counted = inputs.incidents[inputs.incidents["national"] | inputs.local_incidents]
    return incident_labels(counted, inputs.incident_periods, grid)


def _ready_made(table: pd.DataFrame) -> Panel:
    key = ["country", "date", "label"]
    features = table.drop(columns=key)
    contagion = tuple(name for name in features if re.match("neighbou?r", name, re.I))
    return Panel(table[key], features, contagion if len(contagion) < features.shape[1] else ())
