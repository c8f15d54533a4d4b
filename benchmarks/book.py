"""Building the book from an empty cache, and rebuilding one chapter."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, cold_cache, main_study, python


def _report(work: str, book: Path, *options: str) -> Row:
    """The time of the whole command, and of each step that it reports."""
    seconds, done = python("-m", "heldout", "report", main_study(), "--out", book, *options)
    steps = re.findall(r"(\w+) took ([\d.]+) s", done.stderr)
    listed = ", ".join(f"{step} {float(own):.0f}" for step, own in steps)
    return Row(work, "", seconds, None, check=f"Seconds: {listed}")


def rows(slow: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, cold_cache():
        book, change = Path(scratch, "book"), ("--only", "pooling", "-p", "k_grid=4,8,16")
        yield _report("The whole book, cold, with all seeds", book)
        yield _report("Rebuilding `pooling` in that book after changing k", book, *change)
