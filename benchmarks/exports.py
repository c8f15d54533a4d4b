"""Generated input files, for the benchmarks and the tests."""

from pathlib import Path

from heldout.sources.simulator import simulate
from heldout.study import Study


def write_exports(study: Study, folder: Path) -> Path:
    """A simulated study's counts, as the files that OONI would give."""
    assert study.simulator
    raw, _ = simulate(study.simulator, study.rule.categories, study.tail, study.seed)
    raw = raw.rename(columns={"date": "measurement_start_day"})
    folder.mkdir(parents=True, exist_ok=True)
    for (code, is_web), rows in raw.groupby(["country", raw["series"].str.isupper()]):
        kind, axis = ("wc", "category_code") if is_web else ("cir", "test_name")
        rows = rows.drop(columns="country").rename(columns={"series": axis})
        rows.to_csv(folder / f"{kind}_{code}.csv", index=False)
    return folder
