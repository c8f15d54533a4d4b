"""Features from a user's function, which is never shown a label that its fold holds out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from heldout.errors import HeldOutError
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import Mask, Split
from heldout.panel.table import Panel

MakeFeatures = Callable[[pd.DataFrame], Any]


def extended(panel: Panel, make: MakeFeatures, visible: Mask) -> Panel:
    """The panel with the columns that `make` returns when it sees only the `visible` labels."""
    known = panel.relabelled(np.where(visible, panel.labels, np.nan))
    given = pd.concat([known.rows, known.features], axis=1)
    made = make(given.copy())
    if made is None or np.isscalar(made):
        raise HeldOutError("features must return its new columns, as a DataFrame or a Series.")
    made = pd.DataFrame(made).rename(columns=str)
    if not (len(made) == len(given) and given.index.isin(made.index).all()):
        raise HeldOutError(
            f"features must return the {len(given):,} rows that it was given, under the same "
            "index. After a groupby, use transform."
        )
    made = made.loc[given.index]
    # A function may return the whole table with its columns added.
    new = [name for name in made if not (name in given and made[name].equals(given[name]))]
    if not new:
        raise HeldOutError("features returned no new column.")
    if taken := [name for name in new if name in given]:
        raise HeldOutError(f"features changed the column {taken[0]}. Give yours a new name.")
    if words := [name for name in new if not pd.api.types.is_numeric_dtype(made[name])]:
        raise HeldOutError(f"features returned {words[0]}, which does not hold numbers.")
    return panel.with_features(dict(made[new].astype(float).replace([np.inf, -np.inf], np.nan)))


def predict_with(panel: Panel, make: MakeFeatures, model: Any, split: Split) -> pd.DataFrame:
    blind = extended(panel, make, np.zeros(len(panel.rows), bool))
    if blind.features.equals(extended(panel, make, panel.labelled).features):
        # The columns owe nothing to the labels, so one copy made without any serves every fold.
        return cross_predict(blind, model, split)
    folds = (
        cross_predict(extended(panel, make, split.visible(f)), model, replace(split, folds=(f,)))
        for f in split.folds
    )
    return pd.concat(folds).sort_index()
