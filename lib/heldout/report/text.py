"""Numbers and names as words. A sentence that states a result is built from the result."""

import math
import re
from collections.abc import Iterable

from heldout.countries import country_name
from heldout.evaluation.bootstrap import Estimate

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
    value = value.value if isinstance(value, Estimate) else value
    if value is None or math.isnan(value):
        return UNDEFINED
    rounded = round(value, digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{digits}f}".replace("-", MINUS)


def percent(share: float | Estimate) -> str:
    text = number(100 * (share.value if isinstance(share, Estimate) else share), 0)
    return text if text == UNDEFINED else f"{text}%"


def points(change: float | None, signed: bool = True) -> str:
    """A difference between scores on a 0 to 1 scale, in hundredths."""
    if change is None:
        return UNDEFINED
    # Which side of zero an interval ends on decides its reading, so that must not round away.
    return number(100 * change, 2 if 0.00005 < abs(change) < 0.0005 else 1, signed)


def with_interval(estimate: Estimate, digits: int = 2) -> str:
    if math.isnan(estimate.value):
        return UNDEFINED
    low, high = (number(end, digits) for end in estimate.interval)
    return f"{number(estimate, digits)} ({low} to {high})"


def change(difference: Estimate) -> str:
    """As in "a gain of 3.1 points (+1.0 to +5.2)". One that may be zero is called inconclusive."""
    if math.isnan(difference.value):
        return "no change that can be measured"
    low, high = map(points, difference.interval)
    size = points(abs(difference.value), signed=False)
    opening = by_sign(
        difference,
        f"a gain of {size}",
        f"a loss of {size}",
        f"an inconclusive change of {points(difference.value)}",
    )
    return f"{opening} points ({low} to {high})"


def by_sign(difference: Estimate, above: str, below: str, inconclusive: str) -> str:
    """The wording that the interval supports."""
    return {1: above, -1: below, 0: inconclusive}[difference.sign]


def listing(items: Iterable[str]) -> str:
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def names(codes: Iterable[str], most: int = 12) -> str:
    found = [escape(country_name(code)) for code in codes]
    return listing(found if len(found) <= most else [*found[:most], f"{len(found) - most} more"])


def mark(kind: str, text: str) -> str:
    """Text in the look of its kind of number: published, measured or simulated."""
    return f'<span class="{kind}">{text}</span>'


def published(value: float | str, digits: int = 2) -> str:
    return mark("published", value if isinstance(value, str) else number(value, digits))


def verdict(promoted: bool, close: bool = False) -> str:
    return ("promoted" if promoted else "not promoted") + (", but close" if close else "")


def badges(kinds: Iterable[str]) -> str:
    return " ".join(mark(f"kind {kind}", kind.capitalize()) for kind in dict.fromkeys(kinds))
