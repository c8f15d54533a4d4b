"""The book's chapters and their parameters, read from _quarto.yml and from the notebooks."""

import ast
import json
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import yaml

from heldout.errors import HeldOutError, explain
from heldout.paths import ROOT
from heldout.sources.studies import load_study
from heldout.study import Countries, Settings, Share, Study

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
_STUDY_PARAMETERS = ("study", "changes")


def book_settings() -> dict[str, Any]:
    return dict(yaml.safe_load((ROOT / "_quarto.yml").read_text("utf-8")))


def chapters() -> dict[str, Path]:
    """Each chapter's notebook, in the book's order."""
    book = book_settings()["book"]
    files = [Path(file) for file in book["chapters"] + book["appendices"]]
    return {file.stem: ROOT / file for file in files if file.suffix == ".ipynb"}


@cache
def _declared(notebook: Path) -> type[Settings]:
    fields: dict[str, Any] = {}
    for cell in json.loads(notebook.read_text("utf-8"))["cells"]:
        if "parameters" not in cell["metadata"].get("tags", []):
            continue
        for line in ast.parse("".join(cell["source"])).body:
            if not (isinstance(line, ast.AnnAssign) and line.value):
                raise HeldOutError(f"{notebook.name}: write each parameter as name: type = value.")
            name, kind = ast.unparse(line.target), eval(ast.unparse(line.annotation), globals())
            if name not in _STUDY_PARAMETERS:
                default = ast.literal_eval(line.value)
                needs_items = {"min_length": 1} if isinstance(default, list) and default else {}
                fields[name] = (kind, pydantic.Field(default, **needs_items))  # type: ignore[call-overload]
    return pydantic.create_model(notebook.stem, __base__=Settings, **fields)


def check_parameters(chapter: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """All of a chapter's parameters: those given, once checked, and the notebook's defaults."""
    if chapter not in chapters():
        raise HeldOutError(f"No chapter is named {chapter!r}. There are: {', '.join(chapters())}.")
    model = _declared(chapters()[chapter])
    defaults = {name: field.default for name, field in model.model_fields.items()}
    try:
        return dict(model.model_validate(defaults | dict(given)))
    except pydantic.ValidationError as error:
        known = ", ".join(defaults) or "none"
        raise HeldOutError(f"{chapter}: {explain(error)}. Its parameters: {known}.") from None


def open_study(source: str, changes: Mapping[str, Any]) -> Study:
    study = load_study(source, dict(changes))
    for chapter, given in study.chapters.items():
        check_parameters(chapter, given)
    return study


def parse_changes(assignments: Sequence[str], only: Sequence[str] = ()) -> dict[str, Any]:
    """NAME=VALUE texts as changes to a study.

    NAME is a study setting (seed, rule.threshold), one chapter's parameter (pooling.k_grid), or a
    parameter of every chapter being built that has it (k_grid).
    """
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise HeldOutError(f"-p {assignment}: write it as NAME=VALUE.")
        chapter, _, parameter = name.removeprefix("chapters.").rpartition(".")
        if chapter in chapters():
            changes[f"chapters.{chapter}.{parameter}"] = _parameter(chapter, parameter, value)
        elif name.split(".")[0] in Study.model_fields:
            changes[name] = _setting(name, value)
        else:
            owners = [c for c in only or chapters() if name in check_parameters(c, {})]
            if not owners:
                among = " of the --only chapters. For another's, write CHAPTER.NAME" if only else ""
                raise HeldOutError(f"-p {name}: neither a study setting nor a parameter{among}.")
            changes |= {f"chapters.{c}.{name}": _parameter(c, name, value) for c in owners}
    return changes


def _value(text: str, kind: Any) -> Any:
    """Read as TOML, which leaves NO a string. Text and lists may go without quotes and brackets."""
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
        if isinstance(value, str | list) or not (kind is str or _is_list(kind)):
            return value
    if _is_list(kind):
        return [_value(item.strip(), None) for item in text.strip("[]").split(",") if item.strip()]
    return text


def _is_list(kind: Any) -> bool:
    return getattr(kind, "__origin__", None) is list


def _parameter(chapter: str, name: str, text: str) -> Any:
    field = _declared(chapters()[chapter]).model_fields.get(name)
    return _value(text, field and field.annotation)


def _setting(name: str, text: str) -> Any:
    lists = ("tail", "exclude", "rule.categories", "data.exports")
    return _value(text, list[str] if name in lists else str if name in ("title", "name") else None)
