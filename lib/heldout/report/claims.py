"""Sets a published claim beside a chapter's result, by size as well as direction."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from heldout.published import PUBLISHED
from heldout.report import tables, text
from heldout.report.results import Result
from heldout.report.tables import Cell

UNTESTED = "cannot be tested here"


def judge(low: float, high: float, direction: int, published: float | None = None) -> str:
    """The outcome of a claim that a difference has this sign and, where it is given, this size."""
    near, far = sorted((direction * low, direction * high))
    if far < 0:
        return "does not carry over"
    if published is not None and far < abs(published):
        return "smaller here"
    if near <= 0:
        return "inconclusive"
    return "larger here" if published is not None and near > abs(published) else "carries over"


@dataclass(frozen=True)
class Claim:
    """`where` is a chapter and the passage in it, as in "pooling#result"."""

    words: str
    report: str
    where: str = ""
    published: Cell | None = None
    ours: Cell | str = "This study has no result for it."
    outcome: str = UNTESTED
    # A difference and its interval, ours and then theirs, where both have a size.
    sizes: tuple[tuple[float, float, float], float] | None = None


class Referee:
    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = results
        self.claims: list[Claim] = []
        self.report = ""

    def _find(self, where: str, path: str) -> Any:
        found = self._results.get(where.partition("#")[0], {}).get("metrics")
        for key in path.split("/"):
            found = (found or {}).get(key)
        # An interval of no width comes from a single country, and shows nothing.
        return None if isinstance(found, dict) and found["low"] == found["high"] else found

    def _add(self, words: str, where: str, published: Cell | float | str, **outcome: Any) -> None:
        claim = Claim(words, self.report, published=tables.published(published))
        self.claims.append(replace(claim, where=where, **outcome) if outcome else claim)

    def difference(self, words: str, where: str, path: str, size: float | str) -> None:
        """`size` is the published difference, or "+" or "-" for a claim of direction alone."""
        sized = None if isinstance(size, str) else size
        theirs = "no figure" if sized is None else tables.gain(sized)
        if not (found := self._find(where, path)):
            return self._add(words, where, theirs)
        ends = found["low"], found["high"]
        direction = 1 if size == "+" or (sized or 0) > 0 else -1
        return self._add(
            words,
            where,
            theirs,
            ours=tables.ranged(text.points, found["value"], ends, "points"),
            outcome=judge(*ends, direction, sized),
            sizes=None if sized is None else ((found["value"], *ends), sized),
        )

    def level(self, words: str, where: str, path: str, side: str, bar: float, theirs: str) -> None:
        """The claim is that a share lies "above" or "below" the `bar`."""
        if not (found := self._find(where, path)):
            return self._add(words, where, theirs)
        ends = found["low"], found["high"]
        ours = tables.ranged(lambda share: text.percent(share, 1), found["value"], ends, "%")
        outcome = judge(ends[0] - bar, ends[1] - bar, 1 if side == "above" else -1)
        needs = f"needs to be {side} {text.percent(bar)}"
        return self._add(
            words, where, theirs, ours=tables.noted(ours, needs, bar=needs), outcome=outcome
        )

    def within(self, words: str, where: str, path: str, slack: float) -> None:
        """The claim is that a difference is no loss of more than `slack`."""
        if not (found := self._find(where, path)):
            return self._add(words, where, "no figure")
        ours = tables.ranged(text.points, found["value"], (found["low"], found["high"]), "points")
        outcome = judge(found["low"] + slack, found["high"] + slack, 1)
        return self._add(words, where, "no figure", ours=ours, outcome=outcome)

    def minimum(self, words: str, where: str, path: str, least: float) -> None:
        """The claim is that every country reaches `least`."""
        if (found := self._find(where, path)) is None:
            return self._add(words, where, tables.percent(least))
        outcome = "carries over" if found >= least else "does not carry over"
        ours = tables.percent(found)
        return self._add(words, where, tables.percent(least), ours=ours, outcome=outcome)

    def verdict(self, words: str, where: str) -> None:
        chapter = where.partition("#")[0]
        theirs, gate = PUBLISHED[chapter]["promoted"], self._results.get(chapter, {}).get("gate")
        if not gate or gate["promoted"] is None:
            return self._add(words, where, text.verdict(theirs))
        outcome = "carries over" if gate["promoted"] == theirs else "does not carry over"
        return self._add(
            words,
            where,
            text.verdict(theirs),
            ours=text.verdict(gate["promoted"], gate["close"]),
            outcome="inconclusive" if gate["close"] else outcome,
        )

    def untestable(self, words: str, reason: str) -> None:
        self.claims.append(Claim(words, self.report, ours=reason))

    def mark_arithmetic(self) -> None:
        """The last claim follows from a formula, and tests no model."""
        last = self.claims[-1]
        if last.outcome != UNTESTED:
            self.claims[-1] = replace(last, outcome=f"{last.outcome} (mere arithmetic)")

    def table(self) -> pd.DataFrame:
        """The claims that this study tested."""
        return pd.DataFrame(
            {"Claim": _linked(c), "Outcome": c.outcome, "Voidly": c.published, "Here": c.ours}
            for c in self.claims
            if c.outcome != UNTESTED
        )


def _linked(claim: Claim) -> Cell:
    chapter, _, passage = claim.where.partition("#")
    link = f"[{claim.words}]({chapter}.ipynb#sec-{chapter.replace('_', '-')}-{passage})"
    return tables.noted(Cell(link, claim.words), f"Report: {claim.report}", report=claim.report)
