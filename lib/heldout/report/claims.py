"""Sets a published claim beside a chapter's result, and names the outcome."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from heldout.published import PUBLISHED
from heldout.report import text
from heldout.report.results import Result
from heldout.report.tables import Cell, published

Side = Literal["above", "below"]
_OUTCOMES = {1: "carries over", -1: "does not carry over", 0: "inconclusive"}
_NO_RESULT = "This book has no result for it."


class Referee:
    def __init__(self, results: Mapping[str, Result]) -> None:
        self._results = results
        self._rows: list[dict[str, Any]] = []

    def difference(
        self, claim: str, figure: str, chapter: str, path: Sequence[str], side: Side, note: str = ""
    ) -> None:
        """The claim is that the paired difference at `path` lies on that side of zero."""
        if not (found := self._find(chapter, path)):
            return self.untestable(claim, figure, _NO_RESULT)
        value, low, high = (text.points(found[part]) for part in ("value", "low", "high"))
        check = f"{value} ({low} to {high})" + (f", {note}" if note else "")
        return self._add(
            claim, figure, check, chapter, found["sign"] * (1 if side == "above" else -1)
        )

    def level(
        self,
        claim: str,
        figure: str,
        chapter: str,
        path: Sequence[str],
        side: Side,
        bar: float,
        name: str,
    ) -> None:
        """The claim is that the estimate at `path` lies on that side of `bar`."""
        if not (found := self._find(chapter, path)):
            return self.untestable(claim, figure, _NO_RESULT)
        value, low, high = (text.number(found[part], 3) for part in ("value", "low", "high"))
        check = f"{name} {value} ({low} to {high}); the claim needs {side} {text.number(bar)}"
        sign = (found["low"] > bar) - (found["high"] < bar)
        return self._add(claim, figure, check, chapter, sign * (1 if side == "above" else -1))

    def verdict(self, claim: str, chapter: str) -> None:
        theirs = PUBLISHED[chapter]["promoted"]
        if not (gate := self._results.get(chapter, {}).get("gate")):
            return self.untestable(claim, text.verdict(theirs), _NO_RESULT)
        check = (
            f"{text.verdict(gate['promoted'])}, as in {text.percent(gate['support'])} of resamples"
        )
        agreement = 0 if gate["close"] else 1 if gate["promoted"] == theirs else -1
        return self._add(claim, text.verdict(theirs), check, chapter, agreement)

    def untestable(self, claim: str, figure: str, reason: str) -> None:
        self._rows.append(self._row(claim, figure, reason, "cannot be tested here"))

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows)

    def outcomes(self) -> list[str]:
        return [row["Outcome"] for row in self._rows]

    def _find(self, chapter: str, path: Sequence[str]) -> dict[str, Any] | None:
        found = self._results.get(chapter, {}).get("metrics")
        for key in path:
            found = (found or {}).get(key)
        return found if found and found["value"] is not None else None

    def _add(self, claim: str, figure: str, check: str, chapter: str, agreement: int) -> None:
        linked = Cell(f"{check} ([chapter]({chapter}.ipynb))", check)
        self._rows.append(self._row(claim, figure, linked, _OUTCOMES[agreement]))

    @staticmethod
    def _row(claim: str, figure: str, check: str | Cell, outcome: str) -> dict[str, Any]:
        return {
            "Claim": claim,
            "Published": published(figure),
            "Our check": check,
            "Outcome": outcome,
        }
