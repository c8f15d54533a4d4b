"""What a bare path holds, so that it needs no study file."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from heldout.errors import HeldOutError
from heldout.sources.incidents import START
from heldout.sources.sheets import check_size, read_sheet

_SUFFIXES = {".csv", ".tsv", ".json", ".parquet"}
BOOK_MANIFEST = ".heldout-files.json"
UNFINISHED = ".unfinished"


def data_files(path: Path) -> list[Path]:
    """The file itself, or the data files at any depth of a folder, leaving out built books."""
    if not path.is_dir():
        return [path]
    if (path / UNFINISHED).exists():
        raise HeldOutError(
            f"{path} is an unfinished download. Run `heldout fetch` again to resume."
        )
    files: list[Path] = []
    for entry in sorted(path.iterdir()):
        if entry.name.startswith((".", "~$", "__MACOSX")) or (entry / BOOK_MANIFEST).exists():
            continue
        if entry.is_dir() or entry.suffix.lower() in _SUFFIXES:
            files += data_files(entry)
    return files


def _kind(path: Path) -> str:
    # An export as OONI wrote it is known by its first bytes, however large it is.
    with path.open("rb") as file:
        if b"measurement_start_day" in file.read(1000):
            return "exports"
    sheet = read_sheet(path, header_only=True)
    if sheet.find("measurement_start_day"):
        return "exports"
    if sheet.find("users") and sheet.find("frac"):
        return "tor"
    if sheet.find(*START) and not sheet.find("date"):
        return "incidents"
    if sheet.find("Political regime"):
        return "regimes"
    is_table = sheet.find("country", "date", "label") and not sheet.find("anomaly_count")
    return "table" if is_table or sheet.find("label") else "exports"


def describe(path: Path) -> dict[str, Any]:
    """The [data] section of a study of this file or folder."""
    files = data_files(path)
    if not files:
        raise HeldOutError(f"No data: {path} holds no CSV, JSON or Parquet file.")
    check_size(files)
    found = defaultdict(list)
    for file in files:
        found[_kind(file)].append(str(file))
    if set(found) <= {"incidents", "regimes"}:
        raise HeldOutError(
            f"{path} holds no measurements. Give an incident list with --incidents, beside exports."
        )
    data: dict[str, Any] = {kind: found.pop(kind, []) for kind in ("exports", "tor", "incidents")}
    for kind, names in found.items():
        if len(names) > 1:
            raise HeldOutError(f"{path} holds more than one file of {kind}: {', '.join(names)}.")
        data[kind] = names[0]
    return data | ({"labels": "incidents"} if data["incidents"] and data["exports"] else {})
