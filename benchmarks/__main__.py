"""Prints the tables of docs/performance.md. Name some parts to run only those."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import joblib

from benchmarks import models, scaling, waits
from heldout.panel.build import load_panel
from heldout.sources.download import is_downloaded
from heldout.sources.studies import load_study

PARTS = ("models", "large", "scaling", "commands", "rebuilds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    os.environ["TQDM_DISABLE"] = "1"
    print(f"{platform.machine()}, {joblib.cpu_count()} cores, Python {platform.python_version()}")
    samples = {"simulated": models.Sample(slow_folds=8)}
    if is_downloaded("ooni-2022"):
        samples["ooni-2022"] = models.Sample(slow_folds=4)
    else:
        print("ooni-2022 is left out: run `make data`, or set HELDOUT_DATA.")

    with tempfile.TemporaryDirectory() as scratch:
        for study, sample in samples.items():
            if "models" in parts:
                models.compare(study, load_panel(load_study(study)), sample)
            if "commands" in parts:
                waits.commands(study, Path(scratch))
            if "rebuilds" in parts:
                waits.rebuilds(study, Path(scratch))
        if "scaling" in parts:
            scaling.compare(Path(scratch))
        if "large" in parts:
            sample = models.Sample(
                1, ready_made_folds=12, scored_groups=2, network_seeds=1, pretrain_each_fold=False
            )
            models.compare(
                "Generated, ten times the size", load_panel(scaling.generated(10)), sample
            )


main()
