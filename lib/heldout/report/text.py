"""Numbers and names as words. A sentence that states a result is built from the result."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from heldout.countries import country_name
from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Gate

UNDEFINED = "n/a"
MINUS = "\u2212"


def escape(text: object) -> str:
    """Text that stays text in Markdown, HTML, table cells and Quarto's shortcodes."""
    # The word joiner breaks a shortcode's "{{" even after entities have been decoded.
    plain = re.sub(r"\s+", " ", str(text)).replace("{{", "{\u2060{")
    return re.sub(
        r"""[\\`*_{}\[\]<>&#|$~^@!"]|(?<=-)-|(?<=:):""", lambda m: f"&#{ord(m[0])};", plain
    )


def number(value: float | Estimate | None, digits: int = 2, signed: bool = False) -> str:
    value = _value(value)
    if math.isnan(value):
        return UNDEFINED
    rounded = round(value, digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{digits}f}".replace("-", MINUS)


def _value(value: float | Estimate | None) -> float:
    return math.nan if value is None else value.value if isinstance(value, Estimate) else value


def score(value: float | Estimate | None, digits: int = 1) -> str:
    """F1, AUC and their like are out of 100 on every page."""
    return number(100 * _value(value), digits)


def percent(share: float | Estimate | None, digits: int = 0) -> str:
    text = score(share, digits)
    return text if text == UNDEFINED else f"{text}%"


def relative(change: float | Estimate | None) -> str:
    """A change as a share of where it started, as in "+12%"."""
    written = number(100 * _value(change), 0, signed=True)
    return written if written == UNDEFINED else f"{written}%"


def count(value: float | Estimate | None, signed: bool = False) -> str:
    """A whole number. A small mean over seeds keeps one decimal."""
    value = _value(value)
    return number(value, int(abs(value) < 20 and round(value, 1) % 1 != 0), signed)


def plural(noun: str) -> str:
    if noun.endswith("series"):
        return noun
    return re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|(?<!epo)ch|sh)$", r"\1e", noun)) + "s"


def of(amount: float | Estimate, noun: str) -> str:
    """As in "1 event", "0.25 alarms" and "2 countries"."""
    value = _value(amount)
    written = f"{value:.2g}" if 0 < abs(value) < 1 else count(value)
    written = written.replace("-", MINUS)
    return f"{written} {noun if written.lstrip(MINUS) == '1' else plural(noun)}"


def points(change: float | Estimate | None, signed: bool = True) -> str:
    """A difference between scores on a 0 to 1 scale, in hundredths."""
    change = _value(change)
    # Which side of zero an interval ends on decides its reading, so that must not round away.
    return number(100 * change, 2 if 0.00005 < abs(change) < 0.0005 else 1, signed)


def with_interval(estimate: Estimate, form: Callable[[float], str] = score) -> str:
    """As in "36.1 (30.2 to 42.0)"."""
    if math.isnan(estimate.value):
        return UNDEFINED
    return "{} ({} to {})".format(*map(form, (estimate.value, *estimate.interval)))


def _difference(difference: Estimate, up: str, down: str, unclear: str, unknown: str) -> str:
    if math.isnan(difference.value):
        return unknown
    span = "{} to {}".format(*map(points, difference.interval))
    if not difference.sign:
        return f"{unclear} ({points(difference)} points; {span})"
    size = points(abs(difference.value), signed=False)
    return f"{up if difference.sign > 0 else down} {size} points ({span})"


def change(difference: Estimate) -> str:
    """As in "a gain of 3.1 points (+1.0 to +5.2)", or "no clear change" where it may be zero."""
    unknown = "no change that can be measured"
    return _difference(difference, "a gain of", "a loss of", "no clear change", unknown)


def moves(difference: Estimate, what: str) -> str:
    """As in "raises mean F1 by 3.1 points (+1.0 to +5.2)"."""
    return _difference(
        difference,
        f"raises {what} by",
        f"lowers {what} by",
        f"makes no clear difference to {what}",
        f"has no effect on {what} that can be measured",
    )


def by_sign(difference: Estimate, above: str, below: str, inconclusive: str) -> str:
    """The wording that the interval supports."""
    return {1: above, -1: below, 0: inconclusive}[difference.sign]


def against(difference: Estimate, rival: str) -> str:
    """As in "does better than chance". It is a whole predicate, so that every branch fits."""
    if math.isnan(difference.value):
        return f"cannot be compared with {rival}"
    phrases = ("does better than", "does worse than", "does not clearly differ from")
    return f"{by_sign(difference, *phrases)} {rival}"


def listing(items: Iterable[str]) -> str:
    *others, last = list(map(str, items)) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def names(codes: Iterable[str], most: int = 12) -> str:
    found = [escape(country_name(code)) for code in codes]
    return listing(found if len(found) <= most else [*found[:most], f"{len(found) - most} more"])


def mark(kind: str, text: str) -> str:
    """Text in the look of its kind of number: published, measured or simulated."""
    return f'<span class="{kind}">{text}</span>'


def published(value: float | str, digits: int = 2) -> str:
    return mark("published", value if isinstance(value, str) else number(value, digits))


def verdict(promoted: bool | None, close: bool = False) -> str:
    if promoted is None:
        return "not evaluated"
    return ("promoted" if promoted else "not promoted") + (", but close" if close else "")


def outcome(gate: Gate | Mapping[str, Any]) -> str:
    """The verdict of a gate, or of one that a result has stored."""
    read = gate.get if isinstance(gate, Mapping) else partial(getattr, gate)
    return (
        "too close to call" if read("disputed") else verdict(read("promoted"), bool(read("close")))
    )


def firmness(gate: Gate) -> str:
    """How far the verdict depends on the seed, and on which countries were measured."""
    if gate.promoted is None:
        unknown = (c.name[0].lower() + c.name[1:] for c in gate.conditions if not c.measured)
        return f"This data cannot measure: {'; '.join(unknown)}."
    resamples = f"The verdict is the same in {percent(gate.support)} of resamples"
    if gate.seeds["tried"] == 1:
        return f"{resamples} of the countries."
    verb = "passes" if gate.seeds["passed"] == 1 else "pass"
    passed = "Taken one at a time, {passed} of {tried} seeds {}.".format(verb, **gate.seeds)
    return f"{resamples} of the countries and seeds. {passed}"


def badges(kinds: Iterable[str]) -> str:
    return " ".join(mark(f"kind {kind}", kind.capitalize()) for kind in dict.fromkeys(kinds))
