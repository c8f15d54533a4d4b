"""`heldout alerts`, from a new process to its last row."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, cold_cache, main_study, python
from heldout.events.simulator import simulate_events
from heldout.paths import data_folder

FIFTEEN_YEARS = 5480


def _run(command: str, path: Path) -> tuple[float, str]:
    with cold_cache():
        seconds, done = python("-m", "heldout", command, path)
    return seconds, f"{len(done.stdout.splitlines()) - 1:,} alarms"


def _tor_file(folder: Path, days: int) -> Path:
    users = simulate_events(42, countries=200, days=days).users
    assert users is not None
    path = folder / f"userstats-bridge-country-{days}.csv"
    users.assign(country=users["country"].str.lower(), frac=80).to_csv(path, index=False)
    return path


def rows(slow: bool) -> Iterator[Row]:
    if main_study() == "ooni-2022":
        for name, path in {"Tor's bridge users": "tor", "OONI 2022": "ooni-2022/wc"}.items():
            with tempfile.TemporaryDirectory() as folder:
                # Uganda's export is cut off, and the study leaves it out.
                for file in (data_folder() / path).iterdir():
                    if not file.stem.endswith("_UG"):
                        Path(folder, file.name).symlink_to(file.resolve())
                seconds, raised = _run("alerts", Path(folder))
                reading, _ = _run("check", Path(folder))
            yield Row(f"`alerts` on {name}", "`check`, same files", seconds, reading, None, raised)
    with tempfile.TemporaryDirectory() as folder:
        (long, many), (short, few) = (
            _run("alerts", _tor_file(Path(folder), days))
            for days in (FIFTEEN_YEARS, FIFTEEN_YEARS // 10)
        )
    work = "`alerts` on 15 years of simulated Tor counts, 200 countries"
    yield Row(work, "A tenth of the days", long, short, 1 / 12, f"{many}; {few}")
