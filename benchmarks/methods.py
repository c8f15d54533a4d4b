"""A chapter's method, taken from its notebook, for the tests and the benchmarks."""

from pathlib import Path
from types import ModuleType
from typing import Any

import nbformat

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def method_of(chapter: str | Path, **overrides: Any) -> Any:
    """What the cells tagged `parameters` and `method` define, as attributes.

    `chapter` is a name or a notebook's path. `overrides` replace parameters, as papermill's do.
    Setting an attribute is like editing the notebook: the other functions see the change.
    """
    path = chapter if isinstance(chapter, Path) else NOTEBOOKS / f"{chapter}.ipynb"
    # Named as in a kernel, so that cloudpickle sends its functions by value.
    method = ModuleType("__main__")
    for cell in nbformat.read(path, as_version=4).cells:
        tags = cell.metadata.get("tags", ())
        if "parameters" in tags or "method" in tags:
            exec(compile(cell.source, f"<{path.name}>", "exec", dont_inherit=True), vars(method))
        if "parameters" in tags:
            if unknown := sorted(overrides.keys() - vars(method).keys()):
                raise TypeError(f"{path.name} has no parameter {unknown[0]}.")
            vars(method).update(overrides)
    return method
