"""A notebook's parameters: the types that it may declare, and checking values against them."""

import ast
import json
import re
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from heldout.errors import HeldOutError, explain
from heldout.paths import ROOT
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


def assignments(chapter: str, cell: str) -> dict[str, tuple[Any, Any]]:
    """Each name's type and default. Without an annotation, the type is the default's."""
    try:
        return dict(map(_assignment, ast.parse(cell).body))
    except SyntaxError, ValueError, NameError:
        raise HeldOutError(
            f"{chapter}: write each parameter as name: type = value, with a plain value, and a "
            "built-in type or one of heldout.report.parameters."
        ) from None


def _assignment(line: ast.stmt) -> tuple[str, tuple[Any, Any]]:
    match line:
        case ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value):
            return name, (eval(ast.unparse(line.annotation), globals()), ast.literal_eval(value))
        case ast.Assign(targets=[ast.Name(name)]):
            default = ast.literal_eval(line.value)
            return name, (Any if default is None else type(default), default)
    raise ValueError


@cache
def declare(chapter: str, cell: str) -> type[Settings]:
    """The parameters in the text of a notebook's parameters cell."""
    fields: dict[str, Any] = {}
    for name, (kind, default) in assignments(chapter, cell).items():
        if name not in STUDY_PARAMETERS:
            needs_items = {"min_length": 1} if isinstance(default, list) and default else {}
            fields[name] = (kind, pydantic.Field(default, **needs_items))  # type: ignore[call-overload]
    return pydantic.create_model(chapter, __base__=Settings, **fields)


def parameters_cell(notebook: Path) -> str:
    cells = json.loads(notebook.read_text("utf-8-sig"))["cells"]
    tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    return "\n".join("".join(cell["source"]) for cell in tagged)


def declared_in(notebook: Path) -> type[Settings]:
    return declare(notebook.stem, parameters_cell(notebook))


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
    # nbval keeps no history, but it runs the book's own notebooks.
    ours = ROOT / "notebooks" / f"{chapter}.ipynb"
    cell, injected = parameters_cell(ours) if ours.is_file() else "", ""
    for before, source in pairwise(["", *namespace.get("In", [])]):
        if re.search(r"(?m)^study\s*:", source):
            cell, injected = source, ""
        elif source.startswith("# Parameters\n") and re.search(r"(?m)^study\s*[:=]", before):
            cell, injected = before, source
    declared = declare(chapter, cell)
    # Papermill only warns of a name that the notebook does not declare.
    names = {*declared.model_fields, *re.findall(r"(?m)^(\w+) = ", injected)}
    given = {name: namespace[name] for name in names - {*STUDY_PARAMETERS} if name in namespace}
    return declared, validate(declared, given)
