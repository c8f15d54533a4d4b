"""The foot of a chapter: how to run it again."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from heldout.report import text
from heldout.study import Study


def rerun_section(
    chapter: str, source: str, changes: Mapping[str, Any], study: Study, params: Mapping[str, Any]
) -> str:
    words = ["heldout", "report", source, "--only", chapter]
    for name, value in changes.items():
        words += ["-p", f"{name.removeprefix('chapters.')}={json.dumps(value)}"]
    settings = ", ".join(f"{name} = {json.dumps(value)}" for name, value in params.items())
    return (
        "## Rerun this chapter\n\n"
        f'<a href="{chapter}.ipynb" download data-noresolveinput="true">'
        "Download the notebook</a>, or run:\n\n"
        f'<pre class="command"><code>{text.escape(shlex.join(words))}</code></pre>\n\n'
        f"Study: {text.escape(study.title)}, seed {study.seed}. "
        + (f"Add `-p NAME=VALUE` to change any of: {text.escape(settings)}." if settings else "")
    )
