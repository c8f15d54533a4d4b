"""The stored baseline's model card."""

from typing import Any

from heldout.evaluation.metrics import METRICS
from heldout.methods.thresholds import DEFAULT
from heldout.report import text
from heldout.report.results import FORMAT_VERSION, Result


def model_card(result: Result) -> str:
    """From the baseline chapter's result."""
    study, loco = result["study"], result["metrics"]["loco"]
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
        "| Metric | Value | 95% interval |",
        "|---|---|---|",
        *(_card_row(name, estimate) for name, estimate in loco.items()),
        "",
        "## Limits",
        "",
        *(f"- {caveat}" for caveat in result["caveats"]),
        "- A model or result made from OONI's data (© OONI) is under CC BY-NC-SA 4.0.",
    ]
    return "\n".join(lines) + "\n"


def _card_row(name: str, estimate: dict[str, Any]) -> str:
    value, low, high = (text.number(estimate[part], 3) for part in ("value", "low", "high"))
    return f"| {METRICS[name]} | {value} | {low} to {high} |"
