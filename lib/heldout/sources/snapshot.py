"""During a build, each study and its data are read once, and every chapter gets that reading."""

import hashlib
import json
import os
import pickle
from collections.abc import Callable
from functools import wraps
from pathlib import Path

from heldout.files import write_whole

SNAPSHOT_VARIABLE = "HELDOUT_SNAPSHOT"


def read_once[**Arguments, Reading](
    identify: Callable[..., object],
) -> Callable[[Callable[Arguments, Reading]], Callable[Arguments, Reading]]:
    """Calls whose arguments `identify` alike each get their own copy of the first one's result."""

    def decorate(read: Callable[Arguments, Reading]) -> Callable[Arguments, Reading]:
        @wraps(read)
        def from_snapshot(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Reading:
            if not (folder := os.environ.get(SNAPSHOT_VARIABLE)):
                return read(*args, **kwargs)
            key = json.dumps([read.__name__, identify(*args, **kwargs)], default=str)
            stored = Path(folder, hashlib.sha256(key.encode()).hexdigest())
            if not stored.exists():
                write_whole(stored, pickle.dumps(read(*args, **kwargs)))
            return pickle.loads(stored.read_bytes())

        return from_snapshot

    return decorate
