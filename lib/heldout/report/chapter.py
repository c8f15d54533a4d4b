"""What a notebook works through: its study, its parameters, and the parts of a finding."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.scores import Predictions, Scores
from heldout.panel.table import Panel
from heldout.published import PUBLISHED
from heldout.report import score_tables, text
from heldout.report.magics import Prose
from heldout.report.page import Page, say
from heldout.report.parameters import running_parameters, validate
from heldout.report.record import Record
from heldout.report.rerun import rerun_section
from heldout.report.results import Result, as_json
from heldout.sources.studies import load_study

__all__ = ["Chapter", "say"]


class Chapter(Page):
    def __init__(self, name: str, namespace: Mapping[str, Any]) -> None:
        """`namespace` is the notebook's `globals()`, which hold its parameters."""
        declared, self.params = running_parameters(name, namespace)
        source, changes = namespace["study"], namespace.get("changes", {})
        study = load_study(source, dict(changes))
        record = Record(name, self.params, validate(declared, {}))
        super().__init__(
            name, study, record, rerun_section(name, source, changes, study, self.params)
        )
        if shell := get_ipython():
            shell.register_magics(Prose(shell, self))

    @cached_property
    def data(self) -> LoadedStudy:  # type: ignore[override]
        return LoadedStudy.read(self.study)

    @property
    def panel(self) -> Panel:
        return self.data.panel

    def score(self, predictions: Predictions) -> Scores:
        return self.data.score(predictions)

    def other_results(self) -> dict[str, Result]:
        return self._record.others(self.study.name)

    def record(self, **metrics: Any) -> None:
        self._record.add("metrics", metrics)

    def attach(self, path: Path, content: str) -> None:
        """Store a file beside the result."""
        self._record.attach(path, content)

    def finding(
        self,
        gate: Gate,
        *,
        title: str,
        idea: str,
        key_name: str,
        key: Estimate,
        in_points: bool = True,
        aside: str = "",
    ) -> None:
        """Make this chapter a finding. Its answer opens with the verdict, beside any published one.

        The keywords make its row on the front page: what it is, and its key number.
        """
        theirs = PUBLISHED.get(self.name, {}).get("promoted")
        key_text = text.change(key) if in_points else text.with_interval(key, text.percent)
        finding = {"title": title, "idea": idea, "published": theirs, "key": key}
        self._record.add(
            "finding", finding | {"key_text": f"{key_name}: {key_text}. {aside}".strip()}
        )
        self._record.result["gate"] = as_json(gate)
        ours = text.mark(self.study.kind, text.outcome(gate))
        opening = "**No verdict.**" if gate.promoted is None else f"**Our verdict: {ours}.**"
        if theirs is not None:
            opening += f" Voidly's: {text.published(text.verdict(theirs))}."
        if gate.disputed:
            opening += f" Two forms of it disagree, and ours is {text.verdict(gate.promoted)}."
        self._opening = f"{opening} {text.escape(text.firmness(gate))}\n\n"

    def verdict(self, gate: Gate, explanation: str, **finding: Any) -> None:
        """`finding` and `answer` in one call."""
        self.finding(gate, **finding)
        self.answer(explanation)

    def gate(self, gate: Gate) -> None:
        say(score_tables.gate_checklist(gate))

    def effect(self, name: str, gain_in_mean_f1: Estimate) -> None:
        """Add a row to the front page's figure of gains on the baseline."""
        self._record.add("effects", {name: gain_in_mean_f1})

    def name_the_tails(self) -> None:
        named, poor = self.data.tails.values()
        whose = "that Voidly's classifier found hardest"
        say(
            f"The *named tail* is the {text.of(len(named), 'country')} "
            f"{whose if self.data.has_voidlys_tail else 'that this study names'}: "
            f"{text.names(named, len(named))}. The *positive-poor tail* is every country with one "
            f"to nine positive days, of which there are {len(poor)}."
        )

    def tail_tables(self, ours: pd.DataFrame, caption: str, theirs: pd.DataFrame) -> None:
        """A row for each country of each tail, from our columns and Voidly's, by country."""
        counts = self.panel.by_country()[["labelled", "positives"]]
        counts.columns = ["Labelled days", "Positive days"]
        for name, codes in self.data.tails.items():
            if codes:
                parts = (part.astype(object).reindex(codes) for part in (ours, theirs))
                table = (
                    counts.reindex(codes, fill_value=0).join(list(parts)).dropna(axis=1, how="all")
                )
                table = table.astype(object).where(table.notna(), None).rename_axis("country")
                folded = f"The same for the {name} tail" * (name != "named")
                label = f"{name.replace('-', '_')}_tail"
                self.table(label, table, f"The {name} tail. {caption}", folded=folded)

    def control(self, gates: Mapping[str, Gate]) -> None:
        """Report a positive control: the gate with an effect planted, then with none."""
        self.record(control=gates)
        planted, null = (gate.promoted for gate in gates.values())
        caption = (
            "The gate passes where the effect was planted, and fails where it was not."
            if planted and null is False
            else "**This control did not come out as it should, so read the verdict with care.**"
        )
        self.table("control", score_tables.gates_table(gates, "World"), caption, "simulated")

    def thresholds(self, gates: Mapping[float, Gate], how: str) -> None:
        """Report the gate under other thresholds of the label rule. `how` says how it was run."""
        self.record(thresholds={f"{threshold:g}": gate for threshold, gate in gates.items()})
        if len(gates) > 1:
            same = len({gate.promoted for gate in gates.values()}) == 1
            named = {text.percent(threshold): gate for threshold, gate in gates.items()}
            caption = (
                f"The label rule's threshold is our choice, and the verdict "
                f"{'is the same under each' if same else 'changes with it'}. {how}"
            )
            self.table("thresholds", score_tables.gates_table(named, "Threshold"), caption)
