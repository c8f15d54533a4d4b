"""Prints the table of docs/performance.md, a row at a time."""

import argparse
import os
import platform
import sys
import time
import traceback
from importlib import import_module

import joblib

from benchmarks.measure import HEADER, main_study

# Each is a module with `rows(slow: bool) -> Iterator[Row]`.
PARTS = ("models", "network", "compare", "alerts", "events", "reading", "book", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--slow", action="store_true", help="add the slow rivals and sizes")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    os.environ["TQDM_DISABLE"] = "1"
    machine = f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, study {main_study()}\n\n{HEADER}")

    started, failed = time.perf_counter(), []
    for part in options.parts or PARTS:
        try:
            for row in import_module(f"benchmarks.{part}").rows(options.slow):
                print(row, flush=True)
        except Exception:  # one part's fault should not cost the others their run
            traceback.print_exc()
            failed.append(part)
    print(f"\nThis took {(time.perf_counter() - started) / 60:.1f} minutes.")
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
