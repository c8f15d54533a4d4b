"""The book's chapters, from _quarto.yml, and changes to a study or to their parameters."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from heldout.errors import HeldOutError
from heldout.paths import ROOT
from heldout.report.parameters import declared_in, validate
from heldout.sources.studies import load_study
from heldout.study import Study


def book_settings() -> dict[str, Any]:
    return dict(yaml.safe_load((ROOT / "_quarto.yml").read_text("utf-8")))


def chapters() -> dict[str, Path]:
    """Each chapter's notebook, in the book's order."""
    book = book_settings()["book"]
    files = [Path(file) for file in book["chapters"] + book["appendices"]]
    return {file.stem: ROOT / file for file in files if file.suffix == ".ipynb"}


def check_parameters(chapter: str, given: Mapping[str, Any]) -> dict[str, Any]:
    if chapter not in chapters():
        raise HeldOutError(f"No chapter is named {chapter!r}. There are: {', '.join(chapters())}.")
    return validate(declared_in(chapters()[chapter]), given)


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
    field = declared_in(chapters()[chapter]).model_fields.get(name)
    return _value(text, field and field.annotation)


def _setting(name: str, text: str) -> Any:
    lists = ("tail", "exclude", "rule.categories", "data.exports", "data.tor", "data.incidents")
    if name == "data.incident_period":
        return [day.strip(" \"'") for day in text.strip("[]").split(",")]
    return _value(text, list[str] if name in lists else str if name in ("title", "name") else None)
