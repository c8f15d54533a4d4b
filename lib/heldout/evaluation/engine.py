"""Runs folds side by side, locally or on a Dask cluster, and keeps each result on disk.

A job is a pure function of its arguments on one thread, so no result depends on where it ran.
"""

import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import cloudpickle
import joblib
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from heldout.errors import HeldOutError
from heldout.files import replacing
from heldout.fingerprint import fingerprint, own_code_by_value, own_files
from heldout.paths import cache_folder

Arrays = dict[str, NDArray[Any]]
Job = tuple[Any, ...]


@own_code_by_value()
def run(
    function: Callable[..., Arrays], jobs: Sequence[Job], title: str, threads: bool = False
) -> list[Arrays]:
    """`function(*job)` for each job. `threads` suits work that releases the interpreter lock."""
    # Jobs share their large arguments, which are hashed once.
    shared = {id(part): part for job in jobs for part in (function, *job)}
    digests = {identity: fingerprint(part) for identity, part in shared.items()}
    keys = [fingerprint([digests[id(part)] for part in (function, *job)]) for job in jobs]
    folder = cache_folder() / "folds"
    results = {key: found for key in keys if (found := _load(folder / f"{key}.npz")) is not None}
    waiting = {key: job for key, job in zip(keys, jobs, strict=True) if key not in results}
    if waiting:
        address = os.environ.get("HELDOUT_SCHEDULER")
        finished = (
            _on_cluster(function, waiting, address)
            if address
            else _locally(function, waiting, threads)
        )
        # `disable=None` draws the bar on a terminal only.
        for key, result in tqdm(finished, title, len(waiting), leave=False, disable=None):
            with replacing(folder / f"{key}.npz") as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **result)
            results[key] = result
    return [results[key] for key in keys]


def run_batches(
    function: Callable[..., Arrays],
    batches: Sequence[Sequence[Job]],
    title: str,
    threads: bool = False,
) -> list[list[Arrays]]:
    """Several lists of jobs as one run, so that no worker waits between them."""
    results = iter(run(function, [job for jobs in batches for job in jobs], title, threads))
    return [[next(results) for _ in jobs] for jobs in batches]


def _load(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except OSError, ValueError, EOFError, BadZipFile:
        return None


def _keyed(key: str, function: Callable[..., Arrays], *job: Any) -> tuple[str, Arrays]:
    return key, function(*job)


def _locally(
    function: Callable[..., Arrays], jobs: dict[str, Job], threads: bool
) -> Iterator[tuple[str, Arrays]]:
    # joblib suspects a leak in a worker that imports a large library, and replaces it.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    workers = int(os.environ.get("HELDOUT_JOBS") or joblib.cpu_count())
    parallel = joblib.Parallel(
        workers if len(jobs) > 1 else 1,
        backend="threading" if threads else "loky",
        return_as="generator_unordered",
        batch_size=1,
        # Workers keep what they have imported, so they start anew when a user's file changes.
        **({} if threads else {"initializer": bool, "initargs": (repr(own_files()),)}),
    )
    return parallel(joblib.delayed(_keyed)(key, function, *job) for key, job in jobs.items())


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise HeldOutError('A scheduler needs Dask: pip install ".[cluster]"') from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HeldOutError(f"No Dask scheduler answers at {address}: {error}") from None


def _run_pickled(key: str, code: str, *job: bytes) -> tuple[str, Arrays]:
    if fingerprint() != code:
        raise HeldOutError("A worker's heldout or libraries differ from this machine's.")
    return _keyed(key, *map(pickle.loads, job))


def _on_cluster(
    function: Callable[..., Arrays], jobs: dict[str, Job], address: str
) -> Iterator[tuple[str, Arrays]]:
    with connect(address) as client:
        from dask import delayed
        from distributed import as_completed

        # Arguments travel as tasks, not as scattered data: the scheduler can then make them
        # again when the worker that held them is lost.
        shared = {id(part): part for job in jobs.values() for part in (function, *job)}
        pickled = {identity: delayed(cloudpickle.dumps(part)) for identity, part in shared.items()}
        code = fingerprint()
        tasks = [
            delayed(_run_pickled)(key, code, *(pickled[id(part)] for part in (function, *job)))
            for key, job in jobs.items()
        ]
        for future in as_completed(client.compute(tasks, optimize_graph=False), loop=client.loop):
            yield future.result()
