"""The part of the front page that states results. The chapters write its sentences."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from heldout.report import figures, tables, text, theme
from heldout.report.prose import fill
from heldout.report.results import Result

SUMMARY = "_summary.md"
_ROLES = ("opening", "lead", "baseline", "limit")
# What the events chapter calls its test of each finding.
_ON_EVENTS = {
    "pooling": "events_pooling",
    "zero_shot": "events_transfer",
    "ssl": "events_pretraining",
}


def front_page(results: Mapping[str, Result]) -> str:
    """`results` is in the book's order."""
    study = next(iter(results.values()))["study"]
    changed = {k: v for result in results.values() for k, v in result.get("changed", {}).items()}
    pictures = [result["front_figure"] for result in results.values() if "front_figure" in result]
    parts = {
        "study": study,
        "changed": [f"{name} = {json.dumps(value)}" for name, value in changed.items()],
        "figure": Markup("".join(pictures[:1])),
        "sentences": {role: said(results, role) for role in _ROLES},
        "findings": findings(results),
        "table": Markup(_verdicts_table(results, study["kind"])),
        "effects": Markup(_effects_figure(results, study["kind"])),
        "lessons": [
            (name, lesson)
            for name, result in results.items()
            for role in ("lesson", "second_lesson")
            if (lesson := said({name: result}, role))
        ],
        "missing": [(name, r["lacks"]) for name, r in results.items() if "lacks" in r],
    }
    return fill(Path(__file__).with_suffix(".md").read_text("utf-8"), parts) + "\n"


def said(results: Mapping[str, Result], role: str) -> Markup:
    sentences = (result.get("front_page", {}).get(role) for result in results.values())
    return Markup(" ".join(filter(None, sentences)))


def findings(results: Mapping[str, Result]) -> list[dict[str, Any]]:
    """Each idea that was put to a gate, with its outcome in words."""
    return [
        {
            "link": name,
            "title": finding["title"],
            "outcome": said({name: result}, "outcome")
            or f"{finding['idea']}. {finding['key_text']}",
            "on_events": said(results, _ON_EVENTS.get(name, "")),
            "promoted": result["gate"]["promoted"],
            "close": result["gate"]["close"],
            "ours": text.outcome(result["gate"]),
            "seeds": result["gate"]["seeds"],
            "theirs": None if finding["published"] is None else text.verdict(finding["published"]),
        }
        for name, result in results.items()
        # The events chapter leads the page, and is not an idea for the classifier.
        if (finding := result.get("finding")) and name != "events"
    ]


def _verdicts_table(results: Mapping[str, Result], kind: str) -> str:
    rows = [
        {
            "Idea": finding["title"],
            "Our verdict": finding["ours"],
            "Runs that pass": "{passed} of {tried}".format(**finding["seeds"]),
            "Voidly's verdict": tables.published(finding["theirs"]),
        }
        for finding in findings(results)
    ]
    caption = (
        "*Promoted* means that an idea cleared every bar of its test, on average over runs with "
        "different random draws. A verdict is *close* when it could well have gone the other way."
    )
    return tables.table_output(pd.DataFrame(rows), "findings", caption, [kind])[0] if rows else ""


def _effects_figure(results: Mapping[str, Result], kind: str) -> str:
    ranges = {
        name: (effect["value"], effect["low"], effect["high"])
        for result in results.values()
        for name, effect in result.get("effects", {}).items()
        if effect["value"] is not None
    }
    if not ranges:
        return ""
    figure = figures.intervals({"": ranges}, "Change in mean F1, points", scale=100)
    alt = " ".join(f"{name}: {text.points(r[0])} points." for name, r in ranges.items())
    words = "Gains on the baseline", "Lines are 95% intervals.", alt
    return str(theme.figure_output(figure, "story", *words, [kind])["text/markdown"])
