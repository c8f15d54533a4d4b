"""Prose with named blanks, which are filled from a notebook's variables.

A blank is a Jinja expression, and comes out as plain text whatever it holds. A line that starts
with `%` is a statement, as in `% if gate.promoted`. After a blank that comes out as 1, the book's
usual nouns and verbs turn singular.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from markupsafe import Markup

from heldout.evaluation.bootstrap import Estimate
from heldout.report import text

# Follows a blank that came out as 1, until the words after it have been made to agree.
_ONE = "\ue000"
_NOUNS = "alarm country day epoch event feature fold label point positive row seed test time week"
_SINGULAR = {text.plural(noun): noun for noun in _NOUNS.split()}
_VERBS = {"are": "is", "were": "was", "have": "has", "do": "does", "match": "matches"}
_VERBS |= {verb: f"{verb}s" for verb in ("fall", "gain", "lie", "lose", "move", "rise")}
_ADJECTIVES = (
    "clean|earlier|false|hard|held-out|known|labelled|listed|measured|more|national|other|positive"
    "|recorded|such|tail|unexplained"
)
_AFTER_ONE = re.compile(
    rf"{_ONE}(?P<between>(?:</span>|\*\*)?(?P<of>\s+of(?:\s+(?:the|those|these|them|[\d,]+{_ONE}?))+)?"
    rf"(?:\s+(?:{_ADJECTIVES})\b)*)(?:(?P<gap>\s+)(?P<noun>{'|'.join(_SINGULAR)})\b)?"
    rf"(?:(?P<link>(?:\s+that)?\s+)(?P<verb>{'|'.join(_VERBS)})\b)?"
)


def _agreeing(match: re.Match[str]) -> str:
    """Gives "1 day is" for "1 days are", and "1 of 5 days is" for "1 of 5 days are"."""
    part = match.groupdict("")
    is_among_several = part["of"] and not part["of"].endswith(_ONE)
    noun = part["noun"] if is_among_several else _SINGULAR.get(part["noun"], "")
    # In "1 of 5 days that are", the verb belongs to the five.
    is_theirs = is_among_several and "that" in part["link"]
    verb = part["verb"] if is_theirs else _VERBS.get(part["verb"], "")
    return f"{part['between']}{part['gap']}{noun}{part['link']}{verb}"


def _markup(function: Callable[..., str]) -> Callable[..., Markup]:
    return lambda *args, **options: Markup(function(*args, **options))


def _marking(kind: str) -> Callable[[Any], Markup]:
    return lambda value: Markup(text.mark(kind, _filled(value)))


def _interval(estimate: Estimate, form: str = "score") -> str:
    return text.with_interval(estimate, getattr(text, form))


def _filled(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    written = text.escape(value)
    return written + _ONE * (written == "1")


_JINJA = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    finalize=_filled,
    # Quarto writes {#sec-name}, which would start a comment.
    comment_start_string="{##",
    comment_end_string="##}",
)
_PLAIN = ("number", "score", "percent", "count", "points", "change", "moves", "by_sign", "listing")
_JINJA.filters |= {
    name: getattr(text, name) for name in (*_PLAIN, "against", "firmness", "of", "relative")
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
    filled = _JINJA.from_string(source).render(variables).strip()
    return _AFTER_ONE.sub(_agreeing, filled).replace(_ONE, "")


def paragraphs(markdown: str) -> list[str]:
    """Each on one line."""
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", markdown) if part.strip()]
