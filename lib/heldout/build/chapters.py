"""The book's chapters, ours and a user's, and changes to a study or to their parameters."""

import json
import re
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

Book = Mapping[str, Path]
# In `-p rule.threshold=...`, these could not be told from a chapter's name.
_SECTIONS = ("data", "simulator", "rule", "booster", "chapters")


def book_settings() -> dict[str, Any]:
    return dict(yaml.safe_load((ROOT / "_quarto.yml").read_text("utf-8")))


def chapters(own: Sequence[Path] = ()) -> dict[str, Path]:
    """Each chapter's notebook, in the book's order. A user's `own` come before the appendices."""
    listed = book_settings()["book"]
    main, appendices = (
        {Path(file).stem: ROOT / file for file in listed[part] if file.endswith(".ipynb")}
        for part in ("chapters", "appendices")
    )
    for path in own:
        name, taken = chapter_name(path), [*main, *appendices, *_SECTIONS]
        # Some file systems ignore case.
        if name.lower() in map(str.lower, taken):
            raise HeldOutError(f"{path}: the book already uses the name {name}. Rename the file.")
        for called in re.findall(r"""\bChapter\(\s*["'](.+?)["']""", _python_in(path)):
            if called in taken:
                raise HeldOutError(
                    f'{path}: another chapter has the name in Chapter("{called}", ...). '
                    f'Write Chapter("{name}", ...).'
                )
        main[name] = path
    return main | appendices


def chapter_name(notebook: Path) -> str:
    return re.sub(r"[^\w-]+", "-", notebook.stem).strip("-_") or "chapter"


def _python_in(path: Path) -> str:
    try:
        notebook = json.loads(path.read_text("utf-8-sig"))
        language = notebook["metadata"].get("kernelspec", {}).get("language", "python")
        code = [cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except ValueError, KeyError, TypeError, AttributeError:
        raise HeldOutError(f"{path} is not a Jupyter notebook (.ipynb, format 4).") from None
    if language.lower() != "python":
        raise HeldOutError(f"{path} is in {language}, and a chapter must be in Python.")
    return "\n".join(map("".join, code))


def check_parameters(
    chapter: str, given: Mapping[str, Any], book: Book | None = None
) -> dict[str, Any]:
    book = book or chapters()
    if chapter not in book:
        raise HeldOutError(
            f"No chapter is named {chapter!r}. There are: {', '.join(book)}. "
            "--chapter adds one of your own."
        )
    return validate(declared_in(book[chapter]), given)


def open_study(source: str, changes: Mapping[str, Any], book: Book | None = None) -> Study:
    """Without a `book`, a chapter that is not ours may be one of the user's, and is let be."""
    study = load_study(source, dict(changes))
    for chapter, given in study.chapters.items():
        if book or chapter in chapters():
            check_parameters(chapter, given, book)
    return study


def parse_changes(
    assignments: Sequence[str], only: Sequence[str] = (), book: Book | None = None
) -> dict[str, Any]:
    """NAME=VALUE texts as changes to a study.

    NAME is one chapter's parameter (pooling.k_grid), or else a study setting (seed,
    rule.threshold) and the parameter of that name in every chapter being built (k_grid).
    """
    book = book or chapters()
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise HeldOutError(f"-p {assignment}: write it as NAME=VALUE.")
        chapter, _, parameter = name.removeprefix("chapters.").rpartition(".")
        if chapter in book:
            owners = [chapter]
        else:
            parameter = name
            owners = [c for c in only or book if name in check_parameters(c, {}, book)]
            if name.split(".")[0] in Study.model_fields:
                changes[name] = _setting(name, value)
            elif not owners:
                among = " of the --only chapters. For another's, write CHAPTER.NAME" if only else ""
                raise HeldOutError(f"-p {name}: neither a study setting nor a parameter{among}.")
        for owner in owners:
            changes[f"chapters.{owner}.{parameter}"] = _parameter(book[owner], parameter, value)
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
    return getattr(kind, "__origin__", kind) is list


def _parameter(notebook: Path, name: str, text: str) -> Any:
    field = declared_in(notebook).model_fields.get(name)
    return _value(text, field and field.annotation)


def _setting(name: str, text: str) -> Any:
    lists = ("tail", "exclude", "rule.categories", "data.exports", "data.tor", "data.incidents")
    if name == "data.incident_period":
        return [day.strip(" \"'") for day in text.strip("[]").split(",")]
    return _value(text, list[str] if name in lists else str if name in ("title", "name") else None)
