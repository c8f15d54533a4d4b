"""What a notebook works through. Whatever it shows on the page also goes into its result."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from IPython import get_ipython
from IPython.display import display

from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.scores import Predictions, Scores
from heldout.panel.table import Panel
from heldout.paths import ROOT
from heldout.published import PUBLISHED
from heldout.report import score_tables, tables, text, theme
from heldout.report.magics import Prose, say
from heldout.report.parameters import declared_in, running_parameters, validate
from heldout.report.record import Record
from heldout.report.rerun import rerun_section
from heldout.report.results import Result, as_json
from heldout.sources.studies import load_study

__all__ = ["Chapter", "say"]
_SHOWN_AS: dict[str, Any] = {
    "points": tables.gain,
    "percent": tables.percent,
    "count": tables.count,
}


class Chapter:
    def __init__(self, name: str, namespace: Mapping[str, Any]) -> None:
        """`namespace` is the notebook's `globals()`, which hold its parameters."""
        declared, self.params = running_parameters(name, namespace)
        self.name = name
        self._source, self._changes = namespace["study"], namespace.get("changes", {})
        self.study = load_study(self._source, dict(self._changes))
        self._record = Record(name, self.params, validate(declared, {}))
        self._figures: dict[str, tuple[Any, ...]] = {}
        self._opening = ""
        if shell := get_ipython():
            shell.register_magics(Prose(shell, self))

    @cached_property
    def data(self) -> LoadedStudy:
        return LoadedStudy.read(self.study)

    @property
    def panel(self) -> Panel:
        return self.data.panel

    def score(self, predictions: Predictions) -> Scores:
        return self.data.score(predictions)

    def other_results(self) -> dict[str, Result]:
        return self._record.others(self.study.name)

    def parameters_of(self, chapter: str) -> dict[str, Any]:
        """Another chapter's parameters, as the study sets them."""
        declared = declared_in(ROOT / "notebooks" / f"{chapter}.ipynb")
        params = validate(declared, self.study.chapters.get(chapter, {}))
        self._record.add("borrowed_params", {chapter: params})
        return params

    def record(self, **metrics: Any) -> None:
        self._record.add("metrics", metrics)

    def attach(self, path: Path, content: str) -> None:
        """Store a file beside the result."""
        self._record.attach(path, content)

    def _label(self, name: str) -> str:
        return f"{self.name}-{name}".replace("_", "-")

    def table(
        self, name: str, table: pd.DataFrame, caption: str, kind: str | None = None, digits: int = 2
    ) -> None:
        kinds = [kind or self.study.kind]
        markdown, values = tables.table_output(table, self._label(name), caption, kinds, digits)
        self._record.add("tables", {name: values.to_dict("split", index=False)})
        say(markdown)

    def figure(
        self,
        name: str,
        figure: go.Figure,
        caption: str,
        alt: str,
        kinds: Sequence[str] = (),
        title: str = "",
    ) -> None:
        """The kind "study" stands for that of the study's data."""
        kinds = [self.study.kind if kind == "study" else kind for kind in kinds or ["study"]]
        self._figures[name] = figure, title, caption, alt, kinds
        display(
            theme.figure_output(figure, self._label(name), title, caption, alt, kinds), raw=True
        )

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
        ours = text.mark(self.study.kind, text.verdict(gate.promoted, gate.close))
        opening = "**No verdict.**" if gate.promoted is None else f"**Our verdict: {ours}.**"
        if theirs is not None:
            opening += f" Voidly's: {text.published(text.verdict(theirs))}."
        self._opening = f"{opening} {text.escape(text.firmness(gate))}\n\n"

    def answer(self, markdown: str) -> None:
        """The chapter's conclusion, which the book lifts to the top of the page."""
        self._record.result["answer"] = self._opening + markdown
        say(f'<div class="verdict">\n\n{self._opening}{markdown}\n\n</div>')

    def verdict(self, gate: Gate, explanation: str, **finding: Any) -> None:
        """`finding` and `answer` in one call."""
        self.finding(gate, **finding)
        self.answer(explanation)

    def gate(self, gate: Gate) -> None:
        say(score_tables.gate_checklist(gate))

    def control(self, gates: Mapping[str, Gate]) -> None:
        """Report a positive control: the gate with an effect planted, then with none."""
        self.record(control=gates)
        rows = {
            world: {
                gate.conditions[0].name: _SHOWN_AS[gate.conditions[0].unit](
                    gate.conditions[0].value
                ),
                "Verdict": text.verdict(gate.promoted, gate.close),
                "Seeds that pass": "{passed} of {tried}".format(**gate.seeds),
            }
            for world, gate in gates.items()
        }
        planted, null = (gate.promoted for gate in gates.values())
        caption = (
            "The gate passes where the effect was planted, and fails where it was not."
            if planted and not null
            else "**This control did not come out as it should, so read the verdict with care.**"
        )
        self.table("control", tables.rows_of(rows, "World"), caption, "simulated")

    def front_page(self, **sentences: str) -> None:
        """Sentences for the front page, by role, such as `lesson` or `limit`."""
        self._record.add("front_page", sentences)

    def front_figure(self, name: str) -> None:
        """Show one of this chapter's figures on the front page too."""
        figure, *words = self._figures[name]
        output = theme.figure_output(figure, self._label(f"front-{name}"), *words)
        self._record.result["front_figure"] = output["text/markdown"]

    def effect(self, name: str, gain_in_mean_f1: Estimate) -> None:
        """Add a row to the front page's figure of gains on the baseline."""
        self._record.add("effects", {name: gain_in_mean_f1})

    def finish(self, caveats: Sequence[str]) -> None:
        """Close the page with its caveats and the way to rerun it, and store the result."""
        if self.study.kind == "simulated":
            caveats = [*caveats, "The data is simulated, and says nothing about any real country."]
        say("## Caveats\n\n" + "\n".join(f"- {caveat}" for caveat in caveats))
        say(rerun_section(self.name, self._source, self._changes, self.study, self.params))
        self._record.result["caveats"] = list(caveats)
        self._record.store(self.data)
