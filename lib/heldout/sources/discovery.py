"""What kind of data each file holds, so that a bare path needs no study file."""

import re
from pathlib import Path
from typing import Any

from heldout.errors import HeldOutError
from heldout.sources.formats import WORKBOOKS, NotAReply, read_head, read_sheet
from heldout.sources.incidents import COUNTRY, END, START
from heldout.sources.sheets import Sheet
from heldout.sources.storage import MAX_BYTES, check_size, plain_name

_SUFFIXES = {".csv", ".tsv", ".json", ".parquet"}
BOOK_MANIFEST = ".heldout-files.json"
UNFINISHED = ".unfinished"
# Each kind of file, and how it is named when a study has no use for it.
KINDS = {
    "exports": "an OONI export",
    "table": "a ready-made table",
    "unlabelled": "a table without labels",
    "alarms": "a list of alarms",
    "tor": "Tor's users",
    "incidents": "an incident list",
    "regimes": "a list of regimes",
    "empty": "empty",
    "workbook": "a workbook; save it as CSV",
    "other format": "not named .csv, .tsv, .json or .parquet",
    "unrelated": "its columns are of no known kind",
}


def sheet_kind(sheet: Sheet) -> str:
    if not sheet.titles:
        return "empty"
    if sheet.find("measurement_start_day"):
        return "exports"
    if sheet.find("country", "probe_cc") and sheet.find("date"):
        if sheet.find("label"):
            return "table"
        if sheet.find("score") and sheet.find("reason"):
            return "alarms"
        is_tor = sheet.find("users") and (sheet.find("frac") or len(sheet.titles) == 3)
        if not (sheet.find(*START) and sheet.find(*END)):
            return "tor" if is_tor else "unlabelled"
    if sheet.find(*START) and sheet.find(*COUNTRY):
        return "incidents"
    if sheet.find("Political regime"):
        return "regimes"
    return "exports" if sheet.find("anomaly_count") else "unrelated"


def _file_kind(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        check_size([path])
    # An export as OONI wrote it is known by its first bytes, however large it is.
    if path.suffix.lower() != ".parquet" and re.search(
        r'"measurement_start_day" ?:|^[\w,]*\bmeasurement_start_day(,|\r?\n)', read_head(path)
    ):
        return "exports"
    return sheet_kind(read_sheet(path, header_only=True))


def _kind_in_folder(path: Path) -> str:
    suffix = plain_name(path).suffix.lower()
    if suffix not in _SUFFIXES:
        return "workbook" if suffix in WORKBOOKS else "other format"
    try:
        return _file_kind(path)
    except NotAReply:
        return "unrelated"
    except HeldOutError:
        # A damaged file, or an error saved in a reply's place, must not pass for a stranger.
        is_stranger = suffix in (".csv", ".tsv") and not re.search(
            r"(^|[\W_])[A-Z]{2}\.", path.name
        )
        if is_stranger and read_head(path).lstrip()[:1] not in "{<":
            return "unrelated"
        raise


def survey(folder: Path) -> dict[Path, str]:
    """The kind of each file at any depth, leaving out hidden files, study files and built books."""
    if (folder / UNFINISHED).exists():
        raise HeldOutError(
            f"{folder} is an unfinished download. Run `heldout fetch` again to resume."
        )
    kinds: dict[Path, str] = {}
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "~$", "__MACOSX")) or (entry / BOOK_MANIFEST).exists():
            continue
        if entry.is_dir():
            kinds |= survey(entry)
        elif entry.suffix != ".toml":
            kinds[entry] = _kind_in_folder(entry)
    return kinds


def describe(path: Path) -> dict[str, Any]:
    """The [data] section of a study of this file or folder."""
    kinds = survey(path) if path.is_dir() else {path: _file_kind(path)}
    found = {kind: [file for file in kinds if kinds[file] == kind] for kind in KINDS}
    if not (found["exports"] or found["table"] or found["tor"]):
        # Beside other data it is a stranger, such as the output of `heldout score`.
        found["table"] = found["unlabelled"] or ([path] if path in found["unrelated"] else [])
    data: dict[str, Any] = {k: [str(path)] for k in ("exports", "tor", "incidents") if found[k]}
    for kind in ("table", "regimes"):
        if len(found[kind]) > 1:
            names = ", ".join(map(str, found[kind]))
            raise HeldOutError(f"{path} holds more than one file of {kind}: {names}.")
        if found[kind]:
            data[kind] = str(found[kind][0])
    if not data.keys() & {"exports", "tor", "table"}:
        seen = ", ".join(f"{file.name} ({KINDS[kinds[file]]})" for file in list(kinds)[:10])
        advice = (
            "Give an incident list with --incidents, beside measurements"
            if found["incidents"]
            else "Expected an OONI export (measurement_start_day, measurement_count, ...), Tor's "
            "users (date, country, users) or a table (country, date, label)"
        )
        raise HeldOutError(
            f"No data: {path} holds no measurements. Found: {seen or 'no file'}. {advice}."
        )
    has_labels = "table" in kinds.values()
    return data | ({"labels": "incidents"} if found["incidents"] and not has_labels else {})
