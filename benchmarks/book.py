"""Building the book, and rebuilding one chapter, against the project's own earlier commit."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from benchmarks.measure import Row, cold_cache, main_study, python
from heldout.build.quarto import find_quarto
from heldout.paths import ROOT, data_folder

EARLIER = "5758213"
# That commit's record of its cold build of ooni-2022, on the machine in docs/performance.md.
RECORDED_SECONDS = 437.6
K_GRIDS = ("4,8,16", "6,12,24")

# The earlier commit holds the executed notebooks and the results of its ooni-2022 book. A rebuild
# reads nothing else of a built book but the manifest, so this stands in for its cold build.
_ADOPT_COMMITTED_BOOK = """
import shutil, sys, tempfile
from pathlib import Path
from heldout.paths import ROOT
from heldout.report.book import Build
from heldout.report.install import install

with tempfile.TemporaryDirectory() as site:
    shutil.copytree(ROOT / "notebooks", Path(site, "notebooks"))
    shutil.copytree(ROOT / "models/ooni-2022", Path(site, "results"))
    install(Path(site), Path(sys.argv[1]), Build("ooni-2022")._signatures())
"""


def _report(study: str, book: Path, *options: str) -> tuple[float, dict[str, float]]:
    """The time of the whole command, and of each step that it reports."""
    seconds, done = python("-m", "heldout", "report", study, "--out", book, *options)
    return seconds, {
        step: float(s) for step, s in re.findall(r"(\w+) took ([\d.]+) s", done.stderr)
    }


def _rebuild(study: str, book: Path) -> tuple[float, dict[str, float]]:
    changes = (f"pooling.k_grid={grid}" for grid in K_GRIDS)
    runs = [_report(study, book, "--only", "pooling", "-p", change) for change in changes]
    return mean(seconds for seconds, _ in runs), runs[-1][1]


def _listed(steps: dict[str, float]) -> str:
    return ", ".join(f"{step} {seconds:.{int(seconds < 10)}f}" for step, seconds in steps.items())


@contextmanager
def _earlier_commit(folder: Path) -> Iterator[None]:
    """New processes run that commit's code, with today's libraries, Quarto and data."""
    archive = folder.with_suffix(".tar")
    if subprocess.run(["git", "archive", "--output", archive, EARLIER], cwd=ROOT).returncode:
        raise RuntimeError(f"Commit {EARLIER} is needed: use a clone with its whole history.")
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    shared = {"HELDOUT_QUARTO": find_quarto(), "HELDOUT_DATA": str(data_folder())}
    with cold_cache(), patch.dict(os.environ, shared, PYTHONPATH=str(folder / "lib")):
        yield


def earlier_times(study: str, scratch: Path, slow: bool) -> tuple[float | None, float]:
    """Its cold build, where that is run, and its rebuild."""
    book, cold = scratch / "earlier-book", None
    with _earlier_commit(scratch / "earlier"):
        if slow or study != "ooni-2022":
            cold, _ = _report(study, book)
        else:
            python("-c", _ADOPT_COMMITTED_BOOK, book)
            _report(study, book, "--only", "pooling")  # fills the cache
        return cold, _rebuild(study, book)[0]


def rows(slow: bool) -> Iterator[Row]:
    study = main_study()
    with tempfile.TemporaryDirectory() as scratch:
        book = Path(scratch, "book")
        their_cold, their_rebuild = earlier_times(study, Path(scratch), slow)
        with cold_cache():
            cold, steps = _report(study, book)
            yield Row(
                "The whole book, cold, with all seeds",
                f"Commit {EARLIER}, one seed{'' if their_cold else ' (its recorded time)'}",
                cold,
                their_cold or RECORDED_SECONDS,
                target=1,
                check=f"Seconds: {_listed(steps)}",
            )
            rebuild, steps = _rebuild(study, book)
            yield Row(
                "Rebuilding `pooling` in a built book after changing k",
                f"Commit {EARLIER}",
                rebuild,
                their_rebuild,
                target=4,
                check=f"Seconds: {_listed(steps)}",
            )
