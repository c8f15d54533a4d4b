"""The baseline as a stored model: fitting it on all rows, reading it back, scoring new days."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
lazy import lightgbm

from heldout.errors import HeldOutError
from heldout.methods.boosting import Booster, Trees
from heldout.methods.thresholds import DEFAULT
from heldout.panel.table import Panel
from heldout.report.results import FORMAT_VERSION, read_versioned
from heldout.study import Rule, Study

MODEL_FILE = Path("model") / "classifier.json"


@dataclass(frozen=True)
class StoredClassifier:
    study: str
    kind: str
    label_source: str
    rule: Rule
    features: list[str]
    trees: Trees

    @classmethod
    def fit(cls, study: Study, panel: Panel) -> Self:
        known = panel.require(countries=1).labelled
        x, y = panel.features.to_numpy(np.float32)[known], panel.labels[known].astype(int)
        # scikit-learn's exact booster can only be stored as a pickle, which runs code.
        trees = replace(Booster.of(study), kind="histogram").fit(x, y)
        assert isinstance(trees, Trees)
        return cls(
            study.name, study.kind, study.label_source, study.rule, panel.all_features, trees
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        found = [
            path
            for path in (folder / MODEL_FILE, folder / "results" / MODEL_FILE, folder)
            if path.is_file()
        ]
        if not found:
            raise HeldOutError(f"{folder} holds no model. Name a built book or its results folder.")
        stored = read_versioned(found[0])
        try:
            model = "\n".join(stored["lightgbm"])
            # LightGBM's reader can crash on a damaged model, so it never sees one.
            if _checksum(model) != stored["sha256"]:
                raise ValueError("its trees do not match their checksum")
            # A model stored without this setting was trained on labels that kept the repeats.
            rule = Rule(**{"repeats": False} | stored["rule"])
            facts = stored["study"], stored["kind"], stored["labels"], rule
            return cls(*facts, stored["features"], Trees(lightgbm.Booster(model_str=model)))
        except (KeyError, TypeError, ValueError) as error:
            raise HeldOutError(f"{found[0]}: not a whole model ({error}).") from None

    def to_json(self) -> str:
        model = self.trees.model.model_to_string()
        stored = {
            "format_version": FORMAT_VERSION,
            "study": self.study,
            "kind": self.kind,
            "labels": self.label_source,
            "rule": self.rule.model_dump(),
            "features": self.features,
            "sha256": _checksum(model),
            "lightgbm": model.split("\n"),
        }
        return json.dumps(stored, indent=1) + "\n"

    def score(self, panel: Panel) -> pd.DataFrame:
        if missing := [name for name in self.features if name not in panel.features]:
            raise HeldOutError(
                f"The model of {self.study} needs these features: {', '.join(missing)}."
            )
        score = self.trees.predict_proba(panel.features[self.features].to_numpy(np.float32))[:, 1]
        return panel.rows[["country", "date"]].assign(score=score, flag=score >= DEFAULT)


def latest_scores(scored: pd.DataFrame) -> pd.DataFrame:
    """Each country's last day."""
    return scored.groupby("country")[["date", "score", "flag"]].last()


def _checksum(model: str) -> str:
    return hashlib.sha256(model.encode()).hexdigest()
