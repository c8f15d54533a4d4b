"""A chapter's result: one JSON file that says what was run, on what, and what came out."""

import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from heldout.errors import HeldOutError
from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Condition, Gate
from heldout.files import write_whole

FORMAT_VERSION = 1
Result = dict[str, Any]


def as_json(value: Any) -> Any:
    match value:
        case Estimate():
            low, high = value.interval
            seeds = {"by_seed": value.by_seed} if len(value.by_seed) > 1 else {}
            ends = {"low": low, "high": high, "sign": value.sign}
            return as_json({"value": value.value} | ends | seeds)
        case Condition():
            return as_json({k: getattr(value, k) for k in (*vars(value), "holds")})
        case Gate():
            parts = (*vars(value), "promoted", "support", "close", "seeds")
            return as_json({part: getattr(value, part) for part in parts})
        case _ if is_dataclass(value):
            return as_json(vars(value))
        case pd.DataFrame():
            return as_json(value.to_dict("index"))
        case pd.Series() | Mapping():
            return {str(key): as_json(item) for key, item in value.items()}
        case list() | tuple() | pd.Index() | np.ndarray():
            return [as_json(item) for item in value]
        case pd.Timestamp():
            return f"{value:%Y-%m-%d}"
        case np.generic():
            return as_json(value.item())
        case float():
            return round(value, 6) + 0.0 if math.isfinite(value) else None
    return value


def write_result(folder: Path, result: Result) -> None:
    content = {"format_version": FORMAT_VERSION} | result
    write_whole(
        folder / f"{result['chapter']}.json",
        json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n",
    )


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text("utf-8"))
        version = content["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise HeldOutError(f"{path}: not a file that heldout wrote ({error!r}).") from None
    if version != FORMAT_VERSION:
        raise HeldOutError(
            f"{path}: format_version {version!r} is not one that this release reads "
            f"({FORMAT_VERSION}). Upgrade heldout."
        )
    return dict(content)


def read_results(folder: Path) -> dict[str, Result]:
    """By chapter. One that could not be computed has `lacks`, and no `metrics`."""
    return {path.stem: read_versioned(path) for path in sorted(folder.glob("*.json"))}
