"""A study's inputs in, its panel out."""

import re

import numpy as np
import pandas as pd

from heldout.errors import HeldOutError
from heldout.panel.features import own_features
from heldout.panel.grid import Floats, Grid
from heldout.panel.labels import incident_labels, rule_labels
from heldout.panel.leaks import label_leak
from heldout.panel.neighbours import contagion_features, find_neighbours
from heldout.panel.table import Panel
from heldout.sources.inputs import Inputs, read_inputs
from heldout.study import Rule, Study


def load_panel(study: Study) -> Panel:
    return build_panel(read_inputs(study), study.rule, study.label_source)


def build_panel(inputs: Inputs, rule: Rule, label_source: str = "rule") -> Panel:
    """The panel that methods are judged on."""
    panel = assemble_panel(inputs, rule, label_source)
    if inputs.table is not None and (leak := label_leak(panel)):
        raise HeldOutError(leak)
    return panel


def assemble_panel(inputs: Inputs, rule: Rule, label_source: str) -> Panel:
    if inputs.table is not None:
        table = inputs.table
        if label_source == "incidents":
            grid = Grid.spanning(table)
            table = table.assign(label=grid.at(table, _listed(inputs, grid)))
        return _ready_made(table)
    if inputs.counts is None:
        types = {"country": "str", "date": "datetime64[s]", "label": "float"}
        return Panel(pd.DataFrame(columns=list(types)).astype(types), pd.DataFrame())
    grid = Grid.spanning(inputs.counts)
    features = own_features(inputs.counts, grid, rule)
    rate = features["block_rate"]
    is_row = ~np.isnan(rate)
    labels = grid_labels(inputs, grid, rule, label_source)[is_row]
    neighbours = find_neighbours(grid, rate)
    contagion = contagion_features(neighbours, rate, labels)
    own = {name: values[is_row] for name, values in features.items()}
    rows = grid.rows(is_row).assign(label=labels)
    return Panel(rows, pd.DataFrame(own | contagion), tuple(contagion), neighbours)


def grid_labels(inputs: Inputs, grid: Grid, rule: Rule, label_source: str) -> Floats:
    if label_source == "rule":
        return rule_labels(inputs.counts, grid, rule)
    return _listed(inputs, grid)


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
