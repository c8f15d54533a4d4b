"""Prose with named blanks, which are filled from a notebook's variables.

A blank is a Jinja expression, and comes out as plain text whatever it holds. A line that starts
with `%` is a statement, as in `% if gate.promoted`.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from markupsafe import Markup

from heldout.evaluation.bootstrap import Estimate
from heldout.report import text


def _markup(function: Callable[..., str]) -> Callable[..., Markup]:
    return lambda *args, **options: Markup(function(*args, **options))


def _marking(kind: str) -> Callable[[Any], Markup]:
    return lambda value: Markup(text.mark(kind, _filled(value)))


def _interval(estimate: Estimate, form: str = "score") -> str:
    return text.with_interval(estimate, getattr(text, form))


def _filled(value: Any) -> str:
    return value if isinstance(value, Markup) else text.escape(value)


_JINJA = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    finalize=_filled,
    # Quarto writes {#sec-name}, which would start a comment.
    comment_start_string="{##",
    comment_end_string="##}",
)
_PLAIN = ("number", "score", "percent", "count", "points", "change", "moves", "by_sign", "listing")
_JINJA.filters |= {
    name: getattr(text, name) for name in (*_PLAIN, "firmness", "of", "relative")
} | {
    "interval": _interval,
    "verdict": text.outcome,
    "day": lambda day: f"{day.day} {day:%B %Y}",
    "names": _markup(text.names),
    "published": _marking("published"),
    "simulated": _marking("simulated"),
}


def fill(template: str, variables: Mapping[str, Any]) -> str:
    # Jinja's own line statements would swallow the blank line that ends a paragraph.
    source = re.sub(r"(?m)^% (.*)\n?", r"{% \1 %}", template)
    # A number that starts a wrapped line of a list item would start a list of its own.
    source = re.sub(r"(?<=\S)\n +(?=\{\{)", " ", source)
    return _JINJA.from_string(source).render(variables).strip()


def paragraphs(markdown: str) -> list[str]:
    """Each on one line."""
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", markdown) if part.strip()]
