"""Ten times the rows: read exports, build the panel, run the baseline's LOCO."""

import resource
import sys
from pathlib import Path

from benchmarks.exports import write_exports
from benchmarks.measure import cold_cache, heading, python, show, timed
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import leave_one_country_out
from heldout.methods.boosting import Booster
from heldout.panel.build import build_panel
from heldout.sources.inputs import read_inputs
from heldout.sources.studies import load_study
from heldout.study import Simulator, Study


def generated(times: int) -> Study:
    """As many countries as ooni-2022, and `times` its days, rows, labels and positives."""
    sizes = {"days": 364, "rows": 39_288, "labelled": 37_951, "positives": 6_048}
    scaled = {name: size * times for name, size in sizes.items()}
    simulator = Simulator.model_validate(scaled | {"countries": 183, "feature_categories": 26})
    return Study(name="generated", title="Generated", simulator=simulator)


def compare(scratch: Path) -> None:
    heading(
        "Scaling, on generated exports",
        "Size | MB | Read, s | Panel, s | LOCO, s | Total, s | Ratio | Peak GB",
    )
    totals = []
    for times in (1, 10):
        folder = write_exports(generated(times), scratch / f"exports-{times}")
        with cold_cache():
            *steps, peak = map(float, python("-m", "benchmarks.scaling", folder)[1].stdout.split())
        totals.append(sum(steps))
        size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        show(
            times,
            f"{size:.0f}",
            *(f"{s:.1f}" for s in (*steps, totals[-1], totals[-1] / totals[0], peak)),
        )


def _peak_gigabytes() -> float:
    """Of this process alone. Its folds run in threads, so that is all of the work."""
    status = Path("/proc/self/status")
    if status.exists():  # getrusage on Linux would report the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


if __name__ == "__main__":
    study = load_study(sys.argv[1])
    reading, inputs = timed(lambda: read_inputs(study))
    building, panel = timed(lambda: build_panel(inputs, study.rule))
    fitting, _ = timed(lambda: cross_predict(panel, Booster(), leave_one_country_out(panel)))
    print(reading, building, fitting, _peak_gigabytes())
