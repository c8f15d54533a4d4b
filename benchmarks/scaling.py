"""Ten times the rows: read exports, build the panel, run the baseline's LOCO."""

import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import heldout
from benchmarks.exports import write_exports
from benchmarks.measure import Row, cold_cache, python, timed
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import leave_one_country_out
from heldout.methods.boosting import Booster
from heldout.study import Simulator, Study


def generated(times: int) -> Study:
    """As many countries as ooni-2022, and `times` its days, rows, labels and positives."""
    sizes = {"days": 364, "rows": 39_288, "labelled": 37_951, "positives": 6_048}
    scaled = {name: size * times for name, size in sizes.items()}
    simulator = Simulator.model_validate(scaled | {"countries": 183, "feature_categories": 26})
    return Study(name="generated", title="Generated", simulator=simulator)


def _run(times: int) -> tuple[float, float]:
    """Seconds and peak gigabytes, in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch, cold_cache():
        folder = write_exports(generated(times), Path(scratch))
        seconds, peak = map(float, python("-m", "benchmarks.scaling", folder)[1].stdout.split())
    return seconds, peak


def rows(slow: bool) -> Iterator[Row]:
    if slow:
        (usual, _), (large, peak) = _run(1), _run(10)
        work = "Reading, the panel and the baseline, on ten times the rows"
        yield Row(work, "Their usual size", large, usual, 1 / 12, f"{peak:.1f} GB at the peak")


def _peak_gigabytes() -> float:
    """Of this process alone. Its folds run in threads, so that is all of the work."""
    status = Path("/proc/self/status")
    if status.exists():  # getrusage on Linux would report the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _baseline(source: str) -> None:
    panel = heldout.load(source).panel
    cross_predict(panel, Booster(), leave_one_country_out(panel))


if __name__ == "__main__":
    print(timed(_baseline, sys.argv[1])[0], _peak_gigabytes())
