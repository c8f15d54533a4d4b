"""Scores new country-days with a study's baseline."""

from pathlib import Path

import pandas as pd

from heldout.commands.classifier import MODEL_FILE, StoredClassifier
from heldout.errors import HeldOutError
from heldout.panel.build import build_panel, load_panel
from heldout.paths import committed_results
from heldout.sources.discovery import BOOK_MANIFEST
from heldout.sources.inputs import read_inputs
from heldout.sources.studies import bundled_studies, load_study
from heldout.study import Study


def find_baseline(source: str) -> StoredClassifier:
    """The stored model of a bundled study, a built book or a results folder; else a fresh fit."""
    folder = committed_results(source) if source in bundled_studies() else Path(source)
    is_stored = (folder / MODEL_FILE).is_file() or (folder / BOOK_MANIFEST).is_file()
    if is_stored or folder.name == MODEL_FILE.name:
        return StoredClassifier.read(folder)
    study = load_study(source)
    return StoredClassifier.fit(study, load_panel(study))


def score_days(data: Study, model: StoredClassifier) -> pd.DataFrame:
    """Features follow the model's own rule and kind of label, not the new data's."""
    panel = build_panel(read_inputs(data), model.rule, model.label_source)
    if panel.rows.empty:
        raise HeldOutError("No country-day has enough Web Connectivity tests to be scored.")
    scored = model.score(panel)
    return scored.assign(
        score=scored["score"].round(4),
        flag=scored["flag"].astype(int),
        study=model.study,
        kind=model.kind,
    )
