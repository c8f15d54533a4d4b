"""A detector beside ours, Tor's rule and chance, as `heldout.compare_detector` returns it."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.events.detector import Reading
from heldout.events.rivals import TOR_SETTING
from heldout.events.trial import Tally, Trial
from heldout.panel.grid import Floats
from heldout.report import text
from heldout.sources.download import has_our_events

YOURS, OURS, TOR, CHANCE = "Yours", "Ours", "Tor's rule", "Chance"
BUDGETS = (0.25, 0.5, 1, 2, 4)


@dataclass(repr=False)
class DetectorComparison:
    study: LoadedStudy
    # All the signal's days, and those that are scored, which leave out a design year.
    whole: Trial
    trial: Trial
    reading: Reading
    # By detector. The first is the one that is judged.
    scores: dict[str, Floats]
    per_year: float
    alarm_share: float

    @property
    def judged(self) -> str:
        return next(iter(self.scores))

    def curves(self, budgets: Sequence[float] = BUDGETS) -> dict[str, dict[float, Tally]]:
        curves = {title: self.trial.at_budgets(s, budgets) for title, s in self.scores.items()}
        return curves | {CHANCE: {b: self.trial.chance(t) for b, t in curves[self.judged].items()}}

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        return {title: at[self.per_year] for title, at in self.curves([self.per_year]).items()}

    @cached_property
    def leads(self) -> dict[str, Estimate]:
        """The events that the judged detector finds beyond each other's."""
        found = self.tallies[self.judged].found
        return {title: found - t.found for title, t in self.tallies.items() if title != self.judged}

    @cached_property
    def tor(self) -> Tally:
        """Tor's rule at its own setting."""
        return self.trial.at_setting(self.scores[TOR], TOR_SETTING)

    @cached_property
    def gate(self) -> Gate:
        gate = self.trial.gate(self.scores[self.judged], self.tor, self.alarm_share)
        lead, share = gate.conditions
        telling = (self.tor.found - self.trial.chance(self.tor).found).sign > 0
        if telling or lead.value.sign or not lead.holds:
            return gate
        # To draw level with a rule that does no better than chance shows nothing.
        return Gate([replace(lead, value=lead.value * np.nan), share])

    @property
    def promoted(self) -> bool:
        return bool(self.gate.promoted)

    @property
    def table(self) -> pd.DataFrame:
        """Each detector at the budget. `lead` is how many more events the judged one finds."""
        found = self.tallies[self.judged].found
        rows = {
            title: (
                len(tally.events),
                *_with_ends(tally.found),
                round(tally.alarms.value),
                *_with_ends(found - tally.found),
            )
            for title, tally in self.tallies.items()
        }
        columns = ["events", "found", "low", "high", "alarms", "lead", "lead_low", "lead_high"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("detector")

    @property
    def by_budget(self) -> pd.DataFrame:
        """Events found against alarms raised."""
        rows = [
            (title, budget, round(tally.alarms.value), *_with_ends(tally.found))
            for title, curve in self.curves(sorted({*BUDGETS, self.per_year})).items()
            for budget, tally in curve.items()
        ]
        return pd.DataFrame(
            rows, columns=["detector", "per_year", "alarms", "found", "low", "high"]
        )

    @property
    def events(self) -> pd.DataFrame:
        """Every listed national event: the judged detector's outcome and why, and each one's."""
        # Our list spans ten years, most of which no signal of ours covers.
        everything = not has_our_events(self.study.settings)
        ledgers = {
            title: self.trial.ledger(s, self.trial.threshold(s, self.per_year), everything)
            for title, s in self.scores.items()
        }
        outcomes = pd.DataFrame({title: ledger["outcome"] for title, ledger in ledgers.items()})
        return ledgers[self.judged].drop(columns=["row", "day"]).join(outcomes)

    @property
    def alarms(self) -> pd.DataFrame:
        """The judged detector's alarms. One that is not `matched` is unexplained, not false."""
        raised = self.tallies[self.judged].raised
        return self.trial.signal.grid.rows(raised).assign(
            score=self.scores[self.judged][raised], matched=self.trial.near_event[raised]
        )

    def _verdict(self) -> str:
        found, alarms = self.trial.within(
            self.scores[self.judged], self.tor.alarms * self.alarm_share
        )
        facts = (
            f"Tor's rule, as we rebuilt it, finds {text.count(self.tor.found)} of "
            f"{text.of(len(self.trial.events), 'event')} with {text.of(self.tor.alarms, 'alarm')} "
            f"at its own setting. The gate asks for as many with {text.percent(self.alarm_share)} "
            f"of those alarms, and {self.judged.lower()} finds {text.count(found)} with "
            f"{text.count(alarms)}."
        )
        if self.gate.promoted is None:
            return f"No verdict. {facts} Here Tor's rule is too weak for a match to show anything."
        return f"{text.outcome(self.gate).capitalize()}. {facts} {text.firmness(self.gate)}"

    def _rows(self) -> list[list[str]]:
        budget = f"{text.of(self.per_year, 'alarm')} a country a year"
        rows = [[budget, "Alarms", "Events found", f"{self.judged} less this"]]
        for title, tally in self.tallies.items():
            lead = self.leads.get(title)
            found = text.with_interval(tally.found, text.count)
            ahead = text.with_interval(lead, lambda n: text.count(n, True)) if lead else ""
            rows.append([title, text.count(tally.alarms), found, ahead])
        return rows

    def _notes(self) -> str:
        study, trial = self.study.settings, self.trial
        outcomes = self.events["outcome"].value_counts()
        notes = [
            f"{study.title} ({study.kind} data): {trial.signal.title},",
            f"{trial.dates[0]:%Y-%m-%d} to {trial.dates[-1]:%Y-%m-%d}.",
            f"Brackets hold 95% intervals over countries. Listed events: {outcomes.sum()};",
            f"not monitored: {outcomes.get('not monitored', 0)};",
            f"merged with an earlier one: {outcomes.get('merged', 0)}.",
        ]
        if years := set(self.whole.dates.year) - set(trial.dates.year):
            notes.append(f"{min(years)} is left out, as the year of the design.")
        allowed, raised = int(self.per_year * trial.country_years), self.tallies[self.judged].alarms
        if raised.value < 0.8 * allowed:
            notes.append(
                f"{self.judged} raises only {text.count(raised)} of the {allowed} alarms allowed, "
                "as its scores tie or few are above 0."
            )
        return " ".join(notes)

    def __repr__(self) -> str:
        titles, *rows = self._rows()
        table = pd.DataFrame(rows, columns=titles).set_index(titles[0]).rename_axis(None)
        verdict, notes = (textwrap.fill(words, 88) for words in (self._verdict(), self._notes()))
        return f"{verdict}\n\n{table.rename_axis(columns=titles[0]).to_string()}\n\n{notes}"

    def _repr_markdown_(self) -> str:
        titles, *rows = (f"| {' | '.join(map(text.escape, row))} |" for row in self._rows())
        table = "\n".join([titles, "|:--|--:|--:|--:|", *rows])
        return f"{self._verdict()}\n\n{table}\n\n{text.escape(self._notes())}\n"


def _with_ends(estimate: Estimate) -> tuple[float, float, float]:
    return estimate.value, *estimate.interval
