"""The part of the front page that states results, written from the chapters' results."""

from collections.abc import Mapping

import pandas as pd

from heldout.report import figures, text, theme
from heldout.report.results import Result
from heldout.report.tables import Cell, table_output


def front_page(results: Mapping[str, Result]) -> str:
    """`results` is in the book's order."""
    study = next(iter(results.values()))["study"]
    lessons = _sentences(results, "lesson")
    limit = " ".join(_sentences(results, "limit").values())
    parts = [
        "::: {.lead-grid}\n::: {.lead-text}",
        _short_answer(results),
        f"**The data.** {text.escape(study['title'])}.",
        f"**The main limit.** {limit}" if limit else "",
        ":::\n::: {.lead-figure}",
        _effects_figure(results, study["kind"]),
        ":::\n:::",
        _findings_table(results, study["kind"]),
        "## What else we learned" if lessons else "",
        "\n".join(
            f"- {lesson} [Read the chapter](notebooks/{name}.ipynb)."
            for name, lesson in lessons.items()
        ),
        _missing(results),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _sentences(results: Mapping[str, Result], role: str) -> dict[str, str]:
    found = {name: result.get("front_page", {}).get(role) for name, result in results.items()}
    return {name: sentence for name, sentence in found.items() if sentence}


def _effects(results: Mapping[str, Result]) -> dict[str, dict[str, float]]:
    found = {
        name: e for result in results.values() for name, e in result.get("effects", {}).items()
    }
    return {name: effect for name, effect in found.items() if effect["value"] is not None}


def _short_answer(results: Mapping[str, Result]) -> str:
    findings = [result for result in results.values() if "finding" in result]
    passed = [
        result["finding"]["title"].lower() + (", narrowly" if result["gate"]["close"] else "")
        for result in findings
        if result["gate"]["promoted"]
    ]
    if not findings:
        opening = "No finding has been tested in this book. The list below says why."
    elif not passed:
        opening = "No idea passed its test."
    else:
        opening = (
            f"{'One idea' if len(passed) == 1 else f'{len(passed)} ideas'} passed: "
            f"{'; '.join(passed)}."
        )
    return " ".join(
        ["**The short answer.**", opening, *_sentences(results, "short_answer").values()]
    )


def _effects_figure(results: Mapping[str, Result], kind: str) -> str:
    effects = _effects(results)
    if not effects:
        return ""
    ranges = {name: (e["value"], e["low"], e["high"]) for name, e in effects.items()}
    figure = figures.intervals({"": ranges}, "Change in mean F1, in points", scale=100)
    figure.update_xaxes(rangemode="tozero")
    alt = "Change in mean F1 against the baseline. " + " ".join(
        f"{name}: {text.points(value)} points, from {text.points(low)} to {text.points(high)}."
        for name, (value, low, high) in ranges.items()
    )
    caption = " ".join(
        [
            "F1 scores how well censored days are found, out of 100. Right of zero beats the plain "
            "classifier. Lines are 95% intervals.",
            *_sentences(results, "figure_note").values(),
        ]
    )
    return str(theme.figure_output(figure, "story", "", caption, alt, [kind])["text/markdown"])


def _findings_table(results: Mapping[str, Result], kind: str) -> str:
    rows = []
    for name, result in results.items():
        if finding := result.get("finding"):
            ours = text.verdict(result["gate"]["promoted"], result["gate"]["close"])
            theirs = "none" if finding["published"] is None else text.verdict(finding["published"])
            link = f"[{finding['title']}](notebooks/{name}.ipynb)"
            rows.append(
                {
                    "Idea": Cell(
                        f'{link} <span class="interval">{finding["idea"]}</span>', finding["title"]
                    ),
                    "Published": Cell(text.published(theirs), theirs),
                    "Our verdict": Cell(text.mark(kind, ours), ours),
                    "Key number (95% interval)": finding["key_text"],
                }
            )
    if not rows:
        return ""
    table = pd.DataFrame(rows)
    caption = "*Promoted* means that an idea cleared every bar of its test, or *gate*."
    return table_output(table, "findings", caption, [kind, "published"])[0]


def _missing(results: Mapping[str, Result]) -> str:
    lines = [
        f"- [{text.escape(name)}](notebooks/{name}.ipynb): {text.escape(result['lacks'])}"
        for name, result in results.items()
        if "lacks" in result
    ]
    return "## Chapters without results\n\n" + "\n".join(lines) if lines else ""
