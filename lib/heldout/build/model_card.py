"""The stored baseline's model card."""

from typing import Any

from heldout.build.credits import terms
from heldout.evaluation.metrics import METRICS
from heldout.methods.thresholds import DEFAULT
from heldout.report import text
from heldout.report.results import FORMAT_VERSION, Result


def model_card(result: Result) -> str:
    """From the baseline chapter's result."""
    study, loco = result["study"], result["metrics"]["loco"]
    # Tor's counts are the panel only where the study has no other measurements.
    signal = next(s for s in ("ooni", "table", "simulator", "tor") if s in study["sources"])
    credits = [] if signal == "simulator" else terms([signal])
    if signal == "ooni" and study["labels"] == "rule" and result["settings"]["rule"]["repeats"]:
        credits.append(
            "The labels' factors for repeated tests come from the Citizen Lab's test lists: "
            "CC BY-NC-SA 4.0."
        )
    lines = [
        f"# Model card: the baseline of {text.escape(study['name'])}",
        "",
        "Gradient-boosted trees that score a country-day for signs of censorship. Use it to",
        "rank days for a person to look at, never as proof that a government blocked anything.",
        "",
        f"- **Data:** {text.escape(study['title'])} ({study['kind']}), {study['first_day']} to "
        f"{study['last_day']}.",
        f"- **Labels from:** {study['labels']}.",
        f"- **Features:** {text.escape(', '.join(result['metrics']['features']))}.",
        f"- **Output:** a score from 0 to 1, flagged from {DEFAULT}. Classes are balanced in",
        "  training, so the score is not a probability.",
        f"- **Format:** version {FORMAT_VERSION}; LightGBM's text form inside JSON. Reading it "
        "runs no code.",
        "",
        "## Skill in countries left out of training",
        "",
        "Scores are out of 100, and false positives are days.",
        "",
        "| Metric | Value | 95% interval |",
        "|---|---|---|",
        *(_card_row(name, estimate) for name, estimate in loco.items()),
        "",
        "## Limits",
        "",
        *(f"- {caveat}" for caveat in result["caveats"]),
        *(f"- {sentence}" for sentence in credits),
    ]
    return "\n".join(lines) + "\n"


def _card_row(name: str, estimate: dict[str, Any]) -> str:
    form = text.count if name == "clean_false_alarms" else text.score
    value, low, high = (form(estimate[part]) for part in ("value", "low", "high"))
    return f"| {METRICS[name]} | {value} | {low} to {high} |"
