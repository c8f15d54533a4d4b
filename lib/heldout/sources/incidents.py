"""Incident lists: a country, a start and an end. Access Now's STOP sheet is one."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from heldout.countries import UNKNOWN
from heldout.sources.dates import date_order, read_days
from heldout.sources.numbers import MISSING
from heldout.sources.screening import drop, read_country
from heldout.sources.sheets import read_sheet

START, END = ("start", "start_date"), ("end", "end_date")
# Whole words only: the "National Capital Territory" is Delhi.
_NATIONAL = re.compile(
    r"\b(nation|country)[- ]?wide\b|\b(entire|whole|across the) country\b|^national\W*$", re.I
)


def read_incidents(path: Path) -> tuple[pd.DataFrame, Counter[str]]:
    """Events with `country`, `start`, an inclusive `end` (NaT while ongoing) and `national`."""
    sheet = read_sheet(path)
    columns = ["country", "start", "end", "national"]
    if not len(sheet):
        return pd.DataFrame(columns=columns), sheet.dropped
    start, end = sheet.require(*START), sheet.require(*END)
    order = date_order(sheet, start, end)
    area = sheet.find("area_name")
    events = pd.DataFrame(
        {
            "country": sheet.parse(sheet.require("country", "probe_cc"), read_country),
            "start": read_days(sheet, start, order),
            "end": read_days(sheet, end, order, blanks=[*MISSING, "ongoing"]),
            "national": sheet.parse(area, _is_national, bool) if area else True,
        }
    )
    if status := sheet.find("shutdown_status"):
        # With no end and no word that it went on, only the first day is known.
        ongoing = sheet.parse(status, lambda cell: cell.lower().startswith("ongoing"), bool)
        events["end"] = np.where(events["end"].isna() & ~ongoing, events["start"], events["end"])
    dropped = sheet.dropped
    events = drop(events, events["country"] == UNKNOWN, "incident in no known country", dropped)
    events = drop(
        events, events["end"] < events["start"], "incident ends before it starts", dropped
    )
    return events.sort_values(columns, ignore_index=True), dropped


def _is_national(area: str) -> bool:
    return bool(_NATIONAL.search(area))
