"""Clocks, cold caches and quality scores."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

Value = TypeVar("Value")


def timed(work: Callable[..., Value], *arguments: Any, **options: Any) -> tuple[float, Value]:
    started = time.perf_counter()
    value = work(*arguments, **options)
    return time.perf_counter() - started, value


@contextmanager
def cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, HELDOUT_CACHE=folder):
        yield


def python(*words: Any) -> tuple[float, subprocess.CompletedProcess[str]]:
    command = [sys.executable, *map(str, words)]
    return timed(lambda: subprocess.run(command, capture_output=True, text=True, check=True))


def quality(runs: Sequence[pd.DataFrame]) -> str:
    """Pooled F1 / AUC, each as a range where there are several runs."""
    f1 = [f1_score(rows["label"], rows["score"] >= 0.5) for rows in runs]
    auc = [roc_auc_score(rows["label"], rows["score"]) for rows in runs]
    return " / ".join(
        " to ".join(dict.fromkeys(f"{end(values):.3f}" for end in (min, max)))
        for values in (f1, auc)
    )


def show(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(title: str, columns: str) -> None:
    print(f"\n### {title}\n")
    show(columns)
    show(*["---"] * len(columns.split("|")))
