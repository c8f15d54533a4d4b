"""Opening a study from its name, its file, or the data alone."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from heldout.errors import HeldOutError, explain
from heldout.paths import ROOT
from heldout.sources.discovery import describe
from heldout.sources.sheets import read_text
from heldout.sources.snapshot import read_once
from heldout.study import FORMAT_VERSION, Study

STUDIES = ROOT / "data" / "studies"


@read_once(lambda source, changes=None: [source, changes or {}])
def load_study(source: str | Path, changes: dict[str, Any] | None = None) -> Study:
    """Open a bundled study's name, a study file or a bare data path.

    `changes` maps dotted names, such as "rule.threshold", to values that replace the file's.
    """
    path = Path(source)
    if str(source) in bundled_studies():
        path = STUDIES / f"{source}.toml"
    elif (path / "study.toml").is_file():
        path = path / "study.toml"
    elif not path.exists():
        known = ", ".join(bundled_studies())
        raise HeldOutError(f"{source}: no such file, folder or bundled study ({known}).")

    is_study_file = path.suffix.lower() == ".toml" and path.is_file()
    stem = path.resolve().parent.name if path.name == "study.toml" else path.resolve().stem
    settings: dict[str, Any] = {
        "name": re.sub(r"[^\w-]+", "-", stem).strip("-") or "study",
        "title": stem,
    }
    settings |= _read_study_file(path) if is_study_file else {"data": describe(path)}
    for dotted, value in (changes or {}).items():
        *sections, key = dotted.split(".")
        table: Any = settings
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise HeldOutError(f"{dotted}: {section} has no settings of its own.")
        table[key] = value
    try:
        study = Study.model_validate(settings)
    except ValidationError as error:
        raise HeldOutError(f"{source}: {explain(error)}") from None
    if not re.fullmatch(r"[\w-]+", study.name):
        raise HeldOutError(f"{source}: a name holds only letters, digits, - and _.")
    study._folder = path.parent if is_study_file else Path()
    return study


def bundled_studies() -> list[str]:
    return sorted(path.stem for path in STUDIES.glob("*.toml"))


def _read_study_file(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise HeldOutError(f"{path}: not valid TOML: {error}") from None
    version = settings.get("format_version")
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise HeldOutError(
            f"{path}: format_version {version} is not one that this release "
            f"reads ({FORMAT_VERSION}). Upgrade heldout."
        )
    return settings
