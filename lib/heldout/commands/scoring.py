"""Scores new country-days with a study's baseline."""

from pathlib import Path

import numpy as np
import pandas as pd

from heldout.commands.classifier import MODEL_FILE, StoredClassifier
from heldout.errors import HeldOutError
from heldout.panel.build import assemble_panel, load_panel
from heldout.panel.neighbours import POSITIVE_DAYS, WEEK
from heldout.panel.table import Panel
from heldout.paths import committed_results
from heldout.sources.discovery import BOOK_MANIFEST
from heldout.sources.inputs import read_inputs
from heldout.sources.studies import bundled_studies, load_study
from heldout.study import Study

_HISTORY_DAYS = 28


def find_baseline(source: str) -> StoredClassifier:
    """The stored model of a bundled study, a built book or a results folder; else a fresh fit."""
    folder = committed_results(source) if source in bundled_studies() else Path(source)
    is_stored = (folder / MODEL_FILE).is_file() or (folder / BOOK_MANIFEST).is_file()
    if is_stored or folder.name == MODEL_FILE.name:
        return StoredClassifier.read(folder)
    study = load_study(source)
    return StoredClassifier.fit(study, load_panel(study))


def score_days(data: Study, model: StoredClassifier) -> tuple[pd.DataFrame, list[str]]:
    """The scores, and what a user should know of them.

    Features follow the model's own rule and kind of label, not the new data's.
    """
    inputs = read_inputs(data)
    panel = assemble_panel(inputs, model.rule, model.label_source)
    if panel.rows.empty:
        raise HeldOutError(f"Nothing to score. {panel.shortfall()}")
    blank = [name for name in inputs.blank_features if name in model.features]
    panel = panel.with_features(dict.fromkeys(blank, np.nan))
    scored = model.score(panel)
    notes = [f"{name} is blank throughout, and is scored as missing." for name in blank]
    notes += inputs.doubts + [reason for reason in inputs.dropped if "passed over" in reason]
    if inputs.counts is not None:
        notes += _missing_context(panel, model, scored["flag"])
    scored = scored.assign(score=scored["score"].round(4), flag=scored["flag"].astype(int))
    return scored.assign(date=scored["date"].dt.date, study=model.study, kind=model.kind), notes


def _missing_context(panel: Panel, model: StoredClassifier, flags: pd.Series) -> list[str]:
    """Rows that lack earlier days or neighbours, and how many of their flags hang on it."""
    rate, rows = panel.features["block_rate"], panel.rows
    age = rows["date"] - rows.groupby("country")["date"].transform("min")
    # Each lack is filled in two ways: with no blocking, and with as much as on the day itself.
    lacks = {
        f"{_HISTORY_DAYS} earlier days of history": (
            age.dt.days < _HISTORY_DAYS,
            [{"rate_spike": spike, "rate_x_spike": rate * spike} for spike in (rate, rate * 0)],
        ),
        "neighbouring countries with earlier days in common": (
            panel.features["neighbour_rate_7d"].isna(),
            [
                {
                    "neighbour_rate_7d": rate * alike,
                    "neighbour_highest_rate_7d": rate * alike,
                    POSITIVE_DAYS: flags * alike * WEEK,
                }
                for alike in (0, 1)
            ],
        ),
    }
    notes = []
    for wanted, (lacking, fillings) in lacks.items():
        if lacking.any():
            short = Panel(rows[lacking], panel.features[lacking])
            others = [short.with_features({k: v[lacking] for k, v in f.items()}) for f in fillings]
            changed = np.any([model.score(p)["flag"] != flags[lacking] for p in others], axis=0)
            notes.append(
                f"{lacking.sum():,} of {len(rows):,} rows lack {wanted}, which could change "
                f"{changed.sum():,} of their flags."
            )
    return notes
