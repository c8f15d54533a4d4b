"""Opening a study from its name, its file, or the data alone."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from heldout.errors import HeldOutError, explain
from heldout.paths import ROOT
from heldout.sources.discovery import describe, sheet_kind
from heldout.sources.sheets import FRAME, Sheet
from heldout.sources.snapshot import read_once
from heldout.sources.storage import decode, plain_name
from heldout.study import FORMAT_VERSION, Study

DATA_PATHS = ("exports", "table", "tor", "incidents", "regimes")
STUDIES = ROOT / "data" / "studies"
# Study files of 0.2.0 give these parameters to the chapter that then reran the two findings.
_MOVED_FROM_LABELS = {
    "thresholds": "thresholds",
    "threshold_seeds": "threshold_seeds",
    "groups": "threshold_groups",
}


@read_once(lambda source, changes=None: [source, changes or {}])
def load_study(source: str | Path, changes: dict[str, Any] | None = None) -> Study:
    """Open a bundled study's name, a study file or a bare data path.

    `changes` maps dotted names, such as "rule.threshold", to values that replace the file's. A
    path among them is relative to the current folder.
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
    stem = (
        path.resolve().parent.name if path.name == "study.toml" else plain_name(path.resolve()).stem
    )
    settings: dict[str, Any] = {
        "name": re.sub(r"[^\w-]+", "-", stem).strip("-") or "study",
        "title": stem,
    }
    settings |= _read_study_file(path) if is_study_file else {"data": describe(path)}
    study = _changed(source, settings, changes or {})
    study._folder = path.parent if is_study_file else Path()
    return study


def study_of_frame(frame: pd.DataFrame, changes: dict[str, Any] | None = None) -> Study:
    """The settings for data in memory, which `inputs_from_frame` reads."""
    kind = sheet_kind(
        Sheet(Path(FRAME), [str(name) for name in (*frame.index.names, *frame) if name])
    )
    data = {kind: [FRAME]} if kind in ("exports", "tor") else {"table": FRAME}
    return _changed(FRAME, {"name": "frame", "title": "A DataFrame", "data": data}, changes or {})


def _changed(source: str | Path, settings: dict[str, Any], changes: dict[str, Any]) -> Study:
    for dotted, value in changes.items():
        *sections, key = dotted.split(".")
        table: Any = settings
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise HeldOutError(f"{dotted}: {section} has no settings of its own.")
        is_path = sections == ["data"] and key in DATA_PATHS
        table[key] = _from_here(value) if is_path else value
    try:
        study = Study.model_validate(settings)
    except ValidationError as error:
        raise HeldOutError(f"{source}: {explain(error)}") from None
    if not re.fullmatch(r"[\w-]+", study.name):
        raise HeldOutError(f"{source}: a name holds only letters, digits, - and _.")
    return study


def _from_here(paths: Any) -> Any:
    if isinstance(paths, list):
        return list(map(_from_here, paths))
    return str(Path(paths).absolute()) if isinstance(paths, str | Path) else paths


def bundled_studies() -> list[str]:
    return sorted(path.stem for path in STUDIES.glob("*.toml"))


def _read_study_file(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(decode(path.read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise HeldOutError(f"{path}: not valid TOML: {error}") from None
    version = settings.get("format_version")
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise HeldOutError(
            f"{path}: format_version {version} is not one that this release "
            f"reads ({FORMAT_VERSION}). Upgrade heldout."
        )
    with suppress(KeyError, TypeError, AttributeError):  # a malformed file is refused later
        chapters = settings["chapters"]
        for old, new in _MOVED_FROM_LABELS.items():
            if (value := chapters["labels"].pop(old, None)) is not None:
                for chapter in ("pooling", "ssl"):
                    chapters.setdefault(chapter, {}).setdefault(new, value)
    return settings
