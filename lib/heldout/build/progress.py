"""A line for each step of a build."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def timed(announcement: str, name: str) -> Iterator[None]:
    tell(announcement)
    started = time.perf_counter()
    yield
    tell(f"  {name} took {time.perf_counter() - started:.1f} s")
