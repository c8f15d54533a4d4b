"""A notebook's parameters: the types that it may declare, and checking values against them."""

import ast
import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from heldout.errors import HeldOutError, explain
from heldout.study import Countries, Settings, Share

Folds = Annotated[int, pydantic.Field(ge=2, le=100)]
Groups = Annotated[int, pydantic.Field(ge=3, le=20)]
Ratio = Annotated[float, pydantic.Field(ge=1)]
Fraction = Annotated[float, pydantic.Field(gt=0, lt=1)]
Count = pydantic.PositiveInt
Amount = Annotated[float, pydantic.Field(ge=0)]
# A parameter's annotation may use these names, and the built-in types.
__all__ = [
    "Amount",
    "Count",
    "Countries",
    "Folds",
    "Fraction",
    "Groups",
    "Literal",
    "Ratio",
    "Share",
]
# Every notebook declares these two, which say what study it runs on.
STUDY_PARAMETERS = ("study", "changes")


@cache
def declare(chapter: str, cell: str) -> type[Settings]:
    """The parameters in the text of a notebook's parameters cell."""
    fields: dict[str, Any] = {}
    for line in ast.parse(cell).body:
        if not (isinstance(line, ast.AnnAssign) and line.value):
            raise HeldOutError(f"{chapter}: write each parameter as name: type = value.")
        name, kind = ast.unparse(line.target), eval(ast.unparse(line.annotation), globals())
        if name not in STUDY_PARAMETERS:
            default = ast.literal_eval(line.value)
            needs_items = {"min_length": 1} if isinstance(default, list) and default else {}
            fields[name] = (kind, pydantic.Field(default, **needs_items))  # type: ignore[call-overload]
    return pydantic.create_model(chapter, __base__=Settings, **fields)


def declared_in(notebook: Path) -> type[Settings]:
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    return declare(notebook.stem, "\n".join("".join(cell["source"]) for cell in tagged))


def validate(declared: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
    """All of a chapter's parameters: those given, once checked, and the notebook's defaults."""
    defaults = {name: field.default for name, field in declared.model_fields.items()}
    try:
        return dict(declared.model_validate(defaults | dict(given)))
    except pydantic.ValidationError as error:
        known = ", ".join(defaults) or "none"
        raise HeldOutError(
            f"{declared.__name__}: {explain(error)}. Its parameters: {known}."
        ) from None


def running_parameters(
    chapter: str, namespace: Mapping[str, Any]
) -> tuple[type[Settings], dict[str, Any]]:
    """What a running notebook declares, and the checked values, from its kernel's history."""
    cell, injected = "", ""
    # A build's chapters share a kernel, whose history also holds the earlier chapters' cells.
    for source in namespace.get("In", []):
        if re.search(r"(?m)^study\s*:", source):
            cell, injected = source, ""
        elif source.startswith("# Parameters\n"):
            injected = source
    declared = declare(chapter, cell)
    # Papermill only warns of a name that the notebook does not declare.
    names = {*declared.model_fields, *re.findall(r"(?m)^(\w+) = ", injected)}
    given = {name: namespace[name] for name in names - {*STUDY_PARAMETERS} if name in namespace}
    return declared, validate(declared, given)
