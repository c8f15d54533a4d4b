"""`heldout alerts` and `heldout look`, from a new process to the last row."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, cold_cache, main_study, python
from heldout.events.simulator import simulate_events
from heldout.paths import data_folder

FIFTEEN_YEARS = 5480
# Each real signal's folder, and a country and day to look at.
REAL = {
    "Tor's bridge users": ("tor", "IR", "2019-11-17"),
    "OONI 2022": ("ooni-2022/wc", "IR", "2022-09-21"),
}


def _run(*words: object) -> tuple[float, str]:
    with cold_cache():
        seconds, done = python("-m", "heldout", *words)
    return seconds, done.stdout


def _alerts(path: Path) -> tuple[float, str]:
    seconds, printed = _run("alerts", path)
    return seconds, f"{len(printed.splitlines()) - 1:,} alarms"


def _against_check(name: str, path: Path, country: str, day: str) -> Iterator[Row]:
    reading, _ = _run("check", path)
    seconds, raised = _alerts(path)
    yield Row(f"`alerts` on {name}", "`check`, same files", seconds, reading, 1 / 2, raised)
    seconds, printed = _run("look", path, country, day)
    verdict = printed.partition(":")[0]
    yield Row(f"`look` on {name}", "`check`, same files", seconds, reading, 1 / 2, verdict)


def _tor_file(folder: Path, days: int) -> tuple[Path, str]:
    users = simulate_events(42, countries=200, days=days).users
    assert users is not None
    path = folder / f"userstats-bridge-country-{days}.csv"
    users.assign(country=users["country"].str.lower(), frac=80).to_csv(path, index=False)
    return path, users["country"].iloc[0]


def rows(slow: bool) -> Iterator[Row]:
    for name, (path, country, day) in REAL.items() if main_study() == "ooni-2022" else ():
        with tempfile.TemporaryDirectory() as folder:
            # Uganda's export is cut off, and the study leaves it out.
            for file in (data_folder() / path).iterdir():
                if not file.stem.endswith("_UG"):
                    Path(folder, file.name).symlink_to(file.resolve())
            yield from _against_check(name, Path(folder), country, day)
    with tempfile.TemporaryDirectory() as folder:
        (short, _), (long, country) = (
            _tor_file(Path(folder), days) for days in (FIFTEEN_YEARS // 10, FIFTEEN_YEARS)
        )
        name = "15 years of simulated Tor counts, 200 countries"
        raising, looking = _against_check(name, long, country, "2001-12-01")
        yield from (raising, looking)
        seconds, few = _alerts(short)
        check = f"{raising.check}; {few}"
        yield Row(raising.work, "A tenth of the days", raising.ours, seconds, 1 / 10, check)
        seconds, _ = _run("look", short, country, "2001-12-01")
        yield Row(looking.work, "A tenth of the days", looking.ours, seconds, 1 / 10)
