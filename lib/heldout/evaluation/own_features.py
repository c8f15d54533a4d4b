"""Features from a user's function, which is never shown a label that its fold holds out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from heldout.errors import HeldOutError
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import Mask, Split
from heldout.panel.leaks import label_leak
from heldout.panel.table import Panel

MakeFeatures = Callable[[pd.DataFrame], Any]
_KEY = ["country", "date"]


def _given(panel: Panel, visible: Mask) -> pd.DataFrame:
    known = panel.relabelled(np.where(visible, panel.labels, np.nan))
    return pd.concat([known.rows, known.features], axis=1)


def _made(make: MakeFeatures, given: pd.DataFrame) -> pd.DataFrame:
    made = make(given.copy())
    if made is None or np.isscalar(made):
        raise HeldOutError("features must return its new columns, as a DataFrame or a Series.")
    made = pd.DataFrame(made).rename(columns=str)
    if {*_KEY} <= {*made}:
        # A row's country and date say where it belongs, however it was sorted or numbered.
        made.index = pd.MultiIndex.from_frame(given[_KEY]).get_indexer(
            pd.MultiIndex.from_frame(made[_KEY])
        )
    if not (len(made) == len(given) and given.index.isin(made.index).all()):
        raise HeldOutError(
            f"features must return the {len(given):,} rows that it was given, under the same "
            "index. After a groupby, use transform."
        )
    return made.loc[given.index]


def check_features(panel: Panel, make: MakeFeatures) -> None:
    """Refuse a function whose values land on the wrong rows, or that has labels from elsewhere."""
    blind = extended(panel, make, np.zeros(len(panel.rows), bool))
    if leak := label_leak(blind):
        raise HeldOutError(f"{leak.partition('. ')[0]}. Take labels from the argument only.")
    given = _given(panel, panel.labelled)
    whole = _made(make, given).select_dtypes(["number", "bool"])

    def values_for(rows: pd.Index) -> tuple[Any, Any]:
        again = _made(make, given.loc[rows].reset_index(drop=True))
        return whole.loc[rows].to_numpy(float), again[list(whole)].to_numpy(float)

    # A function that sorts and renumbers puts the same values on other rows when the countries
    # come in another order, and misplaces them again when the table is cut short.
    try:
        is_first = (given["country"] == given["country"].iloc[0]).to_numpy()
        old, new = values_for(given.index[np.argsort(is_first, kind="stable")])
        is_moved = _same(np.sort(old, axis=0), np.sort(new, axis=0)) and not _same(old, new)
        is_moved = is_moved and not _same(*values_for(given.index[: len(given) * 5 // 7]))
    except HeldOutError, KeyError, ValueError:
        return  # it is written for this very table
    if is_moved:
        raise HeldOutError(
            "features sorts its rows and then drops their index, so its values would land on the "
            "wrong days. Keep the index, or return country and date beside the new columns."
        )


def _same(one: Any, other: Any) -> bool:
    return bool(np.allclose(one, other, equal_nan=True))


def extended(panel: Panel, make: MakeFeatures, visible: Mask) -> Panel:
    """The panel with the columns that `make` returns when it sees only the `visible` labels."""
    given = _given(panel, visible)
    made = _made(make, given)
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
