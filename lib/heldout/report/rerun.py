"""The foot of a chapter: how to run it again."""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from heldout.paths import INSTALLED
from heldout.report import text
from heldout.study import Study


def changes_to(chapters: Collection[str], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Without the parameters of other chapters, which must not alter these chapters' pages."""
    return {
        name: value
        for name, value in changes.items()
        if not name.startswith("chapters.") or name.split(".")[1] in chapters
    }


def rerun_command(
    program: str, source: str, chapter: str, changes: Mapping[str, Any], options: Sequence[str] = ()
) -> str:
    words = [program, "report", source, *options, "--only", chapter]
    for name, value in changes.items():
        words += ["-p", f"{name.removeprefix('chapters.')}={_as_typed(value)}"]
    return shlex.join(words)


def _as_typed(value: Any) -> str:
    """As the TOML that `-p` reads."""
    if isinstance(value, dict):
        pairs = (f"{_as_typed(key)} = {_as_typed(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_typed, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def rerun_section(
    chapter: str, source: str, changes: Mapping[str, Any], study: Study, params: Mapping[str, Any]
) -> str:
    """A build puts in the command that fits its own folder and options: see build/marks.py."""
    program = "heldout" if INSTALLED else ".venv/bin/heldout"
    command = rerun_command(program, source, chapter, changes_to([chapter], changes))
    settings = ", ".join(f"{name} = {_as_typed(value)}" for name, value in params.items())
    return (
        "## Rerun this chapter\n\n"
        f'<a class="notebook" href="{chapter}.ipynb" download data-noresolveinput="true">'
        "Download the notebook</a>, or [get the code and the data](../references.qmd#get-the-code) "
        "and run:\n\n"
        f'<pre class="command rerun"><code>{text.escape(command)}</code></pre>\n\n'
        f"Study: {text.escape(study.title)}, seed {study.seed}. "
        + (f"Add `-p NAME=VALUE` to change any of: {text.escape(settings)}." if settings else "")
    )
