"""The part of the front page that states results. The chapters write its sentences."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup

from heldout.report import figures, text, theme
from heldout.report.prose import fill
from heldout.report.results import Result

SUMMARY = "_summary.md"
_ROLES = ("opening", "lead", "baseline", "baseline_on_events", "tail")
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
    others = {name: result for name, result in results.items() if "finding" not in result}
    found = {name: _finding(name, results) for name in results if name not in others}
    parts = {
        "study": study,
        "changed": [f"{name} = {json.dumps(value)}" for name, value in changed.items()],
        "sentences": {role: said(results, role) for role in _ROLES},
        "limit": said(others, "limit"),
        # The detector is no idea for the classifier, and has a section of its own.
        "detector": found.pop("events", None),
        "findings": list(found.values()),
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


def _finding(name: str, results: Mapping[str, Result]) -> dict[str, Any]:
    """An idea that was put to a gate, with its outcome in words."""
    result = results[name]
    finding, gate = result["finding"], result["gate"]
    return {
        "link": name,
        "title": finding["title"],
        "outcome": said({name: result}, "outcome") or f"{finding['idea']}. {finding['key_text']}",
        "figure": Markup(result.get("front_figure", "")),
        "limit": said({name: result}, "limit"),
        "on_events": said(results, _ON_EVENTS.get(name, "")),
        "promoted": gate["promoted"],
        "close": gate["close"],
        "disputed": gate.get("disputed", False),
        "ours": Markup(text.mark(result["study"]["kind"], text.outcome(gate))),
        "seeds": gate["seeds"],
        "theirs": None if finding["published"] is None else text.verdict(finding["published"]),
    }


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
