"""`heldout check` on 300 MB of exports, against pandas reading and grouping the same files."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.measure import Row, cold_cache, python
from heldout.countries import countries
from heldout.study import Rule

# A child's peak is read by a small parent, as a child starts with its parent's.
_MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e9, file=sys.stderr)
"""
_PANDAS = """
import pathlib, sys
import pandas as pd
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
rows = pd.concat(pd.read_csv(file, keep_default_na=False) for file in files)
print(len(rows.groupby(["probe_cc", "measurement_start_day"]).sum(numeric_only=True)))
"""
_CATEGORIES = sorted(
    [*Rule().categories, *(f"CAT{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ")]
)


def write_years(folder: Path, places: int, days: int, one_file: bool) -> int:
    """Exports by day and site category, as OONI orders their rows. Returns the country-days."""
    rng = np.random.default_rng(0)
    dates = np.tile(np.datetime64("2012-01-01") + np.arange(days), len(_CATEGORIES))
    categories = pa.array(np.repeat(_CATEGORIES, days))
    folder.mkdir()
    for number, code in enumerate(list(countries())[:places]):
        total = rng.poisson(rng.lognormal(3.5, 1.2), len(dates)) + 1
        anomalies = rng.binomial(total, rng.uniform(0, 0.15))
        failures = (total - anomalies) // 30
        columns = {
            "anomaly_count": anomalies,
            "category_code": categories,
            "confirmed_count": total * 0,
            "failure_count": failures,
            "measurement_count": total,
            "measurement_start_day": dates,
            "ok_count": total - anomalies - failures,
            "probe_cc": pa.repeat(code, len(dates)),
        }
        with (folder / f"wc_{'all' if one_file else code}.csv").open("ab") as file:
            if not (one_file and number):
                file.write(f"{','.join(columns)}\n".encode())
            options = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(pa.table(columns), file, options)
    return places * days


def _measure(*words: object) -> tuple[float, float, str]:
    seconds, done = python("-c", _MEASURED, *words)
    return seconds, float(done.stderr.split()[-1]), done.stdout


def rows(slow: bool) -> Iterator[Row]:
    for one_file in (True, False):
        with tempfile.TemporaryDirectory() as scratch, cold_cache():
            folder = Path(scratch, "exports")
            written = write_years(folder, 183, 1650, one_file)
            sizes = [file.stat().st_size for file in folder.iterdir()]
            ours, our_peak, report = _measure("-m", "heldout", "check", folder, "--json")
            theirs, their_peak, groups = _measure("-c", _PANDAS, folder)
        assert (
            int(groups) == written == json.loads(report)["rows"]
            and not json.loads(report)["dropped"]
        )
        files = "one file" if one_file else f"{len(sizes)} files"
        yield Row(
            f"`heldout check`, {sum(sizes) / 1e6:.0f} MB in {files}",
            "pandas `read_csv` and `groupby`",
            ours,
            theirs,
            1,
            f"Peak {our_peak:.2f} GB against {their_peak:.2f} GB, or {our_peak / their_peak:.0%} "
            "(target: 50%)",
        )
