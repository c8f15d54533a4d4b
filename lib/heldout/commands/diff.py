"""What differs between two runs: their data, settings, verdicts and key numbers."""

import json
import textwrap
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from heldout.errors import HeldOutError
from heldout.evaluation.metrics import METRICS
from heldout.paths import PUBLISHED_STUDY, committed_results
from heldout.report import text
from heldout.report.results import Result, read_results

Run = Mapping[str, Result]
Values = dict[str, Any]
WIDTH = 100
# The lines that each part may take, so that all of them fit one screen.
_MOST_LINES = {"Data": 5, "Settings": 8, "Verdicts": 7, "Key numbers": 11}
_BASELINE_SCORES = ("mean_f1", "pooled_f1", "auc")
# The first release stored four decimals.
_ROUNDING = 0.000051
_ABSENT = "(none)"


def read_run(place: str) -> Run:
    """Of a built book, a folder of results, or the name of the study that is committed."""
    folder = committed_results(place) if place == PUBLISHED_STUDY else Path(place)
    if (folder / "results").is_dir():
        folder /= "results"
    results = read_results(folder)
    if not results or not all("chapter" in result for result in results.values()):
        raise HeldOutError(f"{place} is neither a built book nor a folder of results.")
    return results


def diff(first: str, second: str, whole: bool = False) -> str:
    runs = [
        {name: result for name, result in read_run(place).items() if "metrics" in result}
        for place in (first, second)
    ]
    shared = [name for name in runs[0] if name in runs[1]]
    a, b = ({name: run[name] for name in shared} for run in runs)
    lines = [f"A: {first}", f"B: {second}"]
    for label, run in zip("AB", runs, strict=True):
        if alone := [name for name in run if name not in shared]:
            lines += _wrapped(f"Only {label} has results for: {', '.join(alone)}")
            verdicts_alone = _verdicts({name: run[name] for name in alone}, with_seeds=False)
            lines += [f"  {name}: {verdict}" for name, verdict in verdicts_alone.items()]
    if not shared:
        return "\n".join([*lines, "No chapter has results in both."])

    # The first release tried one seed and did not say so, which alone is no change of verdict.
    with_seeds = all("seeds" in gate for run in (a, b) for gate in _gates(run).values())
    verdicts = partial(_verdicts, with_seeds=with_seeds)
    parts: dict[str, Callable[[Run], Values]] = {
        "Data": _data,
        "Settings": _settings,
        "Verdicts": verdicts,
        "Key numbers": _numbers,
    }
    for title, values in parts.items():
        rows = _rows(values(a), values(b))
        if len(rows) > (most := _MOST_LINES[title]) and not whole:
            rows[most - 1 :] = [f"  and {len(rows) - most + 1} more, which --all shows"]
        lines += [f"{title}, A -> B", *rows] if rows else [f"{title}: the same"]
    counts = {name: _count_changes(a[name], b[name]) for name in shared}
    changed = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
    return "\n".join([*lines, *_wrapped(f"Stored values that differ: {changed or 'none'}")])


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, WIDTH, subsequent_indent="  ", max_lines=2)


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(item, f"{name}.{key}" if name else key)
    else:
        yield name, value


def _data(run: Run) -> Values:
    first = next(iter(run.values()))
    study, inputs = first["study"], first["inputs"]
    return {
        "study": f"{study['name']} ({study['kind']})",
        "days": f"{study.get('first_day')} to {study.get('last_day')}",
        "labels": study["labels"],
    } | {f"checksum of {name}": digest[:8] for name, digest in inputs.items()}


def _settings(run: Run) -> Values:
    settings = next(iter(run.values()))["settings"]
    params = {name: result["params"] for name, result in run.items()}
    return {name: value for name, value in [*_flat(settings), *_flat(params)] if value is not None}


def _gates(run: Run) -> Values:
    gates = {name: result["gate"] for name, result in run.items() if "gate" in result}
    for name, result in run.items():
        for design, entry in result["metrics"].get("challengers", {}).items():
            gates[f"{name}, {design}"] = entry["gate"]
    return gates


def _verdicts(run: Run, with_seeds: bool) -> Values:
    return {
        name: text.outcome(gate).replace(", but close", ", close")
        + (" ({passed}/{tried} seeds)".format(**gate["seeds"]) if with_seeds else "")
        for name, gate in _gates(run).items()
    }


def _numbers(run: Run) -> Values:
    """Estimates, which `_shown` puts on the pages' scale."""
    loco = run.get("baseline", {}).get("metrics", {}).get("loco", {})
    numbers = {
        f"baseline, {METRICS[name]}": loco[name] for name in _BASELINE_SCORES if name in loco
    }
    for name, result in run.items():
        key = result.get("finding", {}).get("key")
        if key:
            numbers[f"{name}, {result['finding']['key_text'].partition(':')[0]}"] = key
        for effect, estimate in result.get("effects", {}).items():
            if estimate != key:
                numbers[f"{name}, {effect}"] = estimate
    return {
        name: tuple(e[part] for part in ("value", "low", "high")) for name, e in numbers.items()
    }


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b, strict=True))
    if isinstance(a, dict) and isinstance(b, dict):
        return all(_same(a[key], b[key]) for key in a.keys() & b.keys())
    return abs(a - b) <= _ROUNDING if isinstance(a, float) and isinstance(b, float) else a == b


def _count_changes(a: Result, b: Result) -> int:
    """Among the values that both hold."""
    ours, theirs = (dict(_flat(result["metrics"])) for result in (a, b))
    return sum(not _same(value, theirs[name]) for name, value in ours.items() if name in theirs)


def _rows(a: Values, b: Values) -> list[str]:
    pairs = {name: (a.get(name, _ABSENT), b.get(name, _ABSENT)) for name in a | b}
    differing = {
        name: pair
        for name, pair in pairs.items()
        if not (_same(*pair) if isinstance(pair[0], tuple) else pair[0] == pair[1])
    }
    # What only one run has says least, so it is the first to be cut.
    names = sorted(differing, key=lambda name: _ABSENT in differing[name])
    rows = []
    for name in names:
        old, new = _shown_apart(*differing[name])
        room = WIDTH - len(f"  :  -> {old}{new}")
        rows.append(f"  {_cut(name, room)}: {old} -> {new}")
    return rows


def _shown_apart(old: Any, new: Any) -> list[str]:
    shown = [_shown(old), _shown(new)]
    most = WIDTH // 3
    if _cut(shown[0], most) == _cut(shown[1], most) and isinstance(old, list):
        # Long lists that start alike are shown from where they part.
        alike = next((i for i, (x, y) in enumerate(zip(old, new, strict=False)) if x != y), None)
        start = min(len(old), len(new)) - 1 if alike is None else alike
        shown = [f"[..., {_shown(values[start:])[1:]}" for values in (old, new)]
    return [_cut(words, most) for words in shown]


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return "{} ({} to {})".format(*map(text.score, value)).replace(text.MINUS, "-")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cut(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 3] + "..."
