"""Clocks, cold caches, and the rows of the table that every part prints."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

from heldout.evaluation.splits import Split
from heldout.sources.download import is_downloaded

HEADER = (
    "| Work | Rival | Ours, s | Rival, s | Measured | Target | Met | Check |\n"
    "|---|---|--:|--:|---|---|---|---|"
)


@dataclass(frozen=True)
class Row:
    """`target` is the least `theirs / ours` that is wanted: 1 / 12 allows 12 times the time."""

    work: str
    rival: str
    ours: float
    theirs: float | None  # None for work that no other tool does
    target: float | None = None
    check: str = ""  # what shows that both sides did the same work

    def __str__(self) -> str:
        if self.theirs is None:
            return f"| {self.work} | | {self.ours:,.1f} | | | | | {self.check} |"
        lead, wanted, met = self.theirs / self.ours, "", ""
        if self.target:
            wanted = "No slower" if self.target == 1 else _ratio(self.target, ".3g")
            met = "Yes" if lead >= self.target else "No"
        seconds = (f"{side:,.{1 if side >= 1 else 2}f}" for side in (self.ours, self.theirs))
        cells = self.work, self.rival, *seconds, _ratio(lead, ".2f"), wanted, met, self.check
        return f"| {' | '.join(cells)} |"


def _ratio(lead: float, form: str) -> str:
    times = "\u00d7"
    return f"{lead:{form}}{times} as fast" if lead >= 1 else f"{1 / lead:{form}}{times} the time"


def main_study() -> str:
    """The real data where it is at hand."""
    return "ooni-2022" if is_downloaded("ooni-2022") else "simulated"


def timed[Value](
    work: Callable[..., Value], *arguments: Any, **options: Any
) -> tuple[float, Value]:
    started = time.perf_counter()
    value = work(*arguments, **options)
    return time.perf_counter() - started, value


@contextmanager
def cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, HELDOUT_CACHE=folder):
        yield


def cold[Value](work: Callable[..., Value], *arguments: Any) -> tuple[float, Value]:
    with cold_cache():
        return timed(work, *arguments)


def some_folds(split: Split, count: int) -> Split:
    """Evenly spaced folds. Each trains on nearly all rows, so each takes about as long."""
    places = np.linspace(0, len(split.folds) - 1, count).astype(int)
    return replace(split, folds=tuple(split.folds[place] for place in places))


def python(*words: Any) -> tuple[float, subprocess.CompletedProcess[str]]:
    """Time a new Python process."""
    command = [sys.executable, *map(str, words)]
    seconds, done = timed(subprocess.run, command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return seconds, done


def quality(runs: Sequence[pd.DataFrame]) -> str:
    """Pooled F1 / AUC, each as a range where there are several runs."""
    f1 = [f1_score(rows["label"], rows["score"] >= 0.5) for rows in runs]
    auc = [roc_auc_score(rows["label"], rows["score"]) for rows in runs]
    return " / ".join(
        " to ".join(dict.fromkeys(f"{end(values):.3f}" for end in (min, max)))
        for values in (f1, auc)
    )
