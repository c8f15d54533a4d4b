"""What a user waits for, timed through the command."""

import re
from pathlib import Path
from typing import Any

from benchmarks.measure import cold_cache, heading, python, show

_CHANGES = [
    ("k", "pooling", "pooling.k_grid=4,8,16"),
    ("the tail", "pooling", "tail=TN,JO,QA"),
    ("a gate", "ssl", "ssl.stratified_margin=0.05"),
]


def _heldout(*words: Any) -> tuple[float, dict[str, float]]:
    seconds, done = python("-m", "heldout", *words)
    return seconds, {
        name: float(s) for name, s in re.findall(r"(\w+) took ([\d.]+) s", done.stderr)
    }


def commands(study: str, scratch: Path) -> None:
    heading(f"Commands on {study}", "Step | Cold, s | Warm, s")
    for words in (["--help"], ["check", study], ["score", study, "--study", study]):
        with cold_cache():
            show(f"`heldout {words[0]}`", *(f"{_heldout(*words)[0]:.1f}" for _ in range(2)))
    build = ["report", study, "--out", scratch / study]
    with cold_cache():
        (cold, cold_steps), (warm, warm_steps) = (_heldout(*build) for _ in range(2))
        changed, _ = _heldout(*build, "--only", "pooling", "-p", _CHANGES[0][2])
    show("`heldout report`", f"{cold:.1f}", f"{warm:.1f}")
    for step in cold_steps:
        show(f"of which {step}", cold_steps[step], warm_steps[step])
    show("`--only pooling` with another k, in that book", "", f"{changed:.1f}")


def rebuilds(study: str, scratch: Path) -> None:
    heading(
        f"Rebuilding one chapter of {study}",
        "Change | Chapter | Cold, s | Changed, s | Ratio | Notebook, cold | Notebook | Quarto",
    )
    for chapter in dict.fromkeys(chapter for _, chapter, _ in _CHANGES):
        build = ["report", study, "--only", chapter, "--out", scratch / f"{study}-{chapter}"]
        with cold_cache():
            cold, cold_steps = _heldout(*build)
            for change, _, assignment in (entry for entry in _CHANGES if entry[1] == chapter):
                warm, steps = _heldout(*build, "-p", assignment)
                parts = cold_steps[chapter], steps[chapter], steps["Quarto"]
                figures = cold, warm, cold / warm, *parts
                show(change, chapter, *(f"{figure:.1f}" for figure in figures))
