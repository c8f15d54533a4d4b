"""What a notebook works through: its study and data, its page, and its result."""

import ast
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from IPython.display import display

from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.gates import Gate
from heldout.evaluation.metrics import Scores
from heldout.files import write_whole
from heldout.fingerprint import versions
from heldout.panel.build import build_panel
from heldout.panel.table import Panel
from heldout.paths import committed_results
from heldout.published import PUBLISHED
from heldout.report import tables, text, theme
from heldout.report.parameters import check_parameters, open_study
from heldout.report.results import Result, as_json, read_results, write_result
from heldout.report.score_tables import gate_table
from heldout.sources.inputs import Inputs, read_inputs

# Where a build collects results. Without it, as in JupyterLab, a notebook writes nothing.
RESULTS_VARIABLE = "HELDOUT_RESULTS"


def say(markdown: str) -> None:
    display({"text/markdown": markdown + "\n"}, raw=True)


def _injected_names(namespace: Mapping[str, Any]) -> list[str]:
    """What papermill assigned. It only warns of a name that the notebook does not declare."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    # A build's chapters share a kernel, whose history also holds the earlier chapters' cells.
    lines = ast.parse(cells[-1]).body if cells else []
    return [ast.unparse(line.targets[0]) for line in lines if isinstance(line, ast.Assign)]


class Chapter:
    def __init__(self, name: str, namespace: Mapping[str, Any]) -> None:
        """`namespace` is the notebook's `globals()`, which hold its parameters."""
        given = {*check_parameters(name, {}), *_injected_names(namespace)} - {"study", "changes"}
        self.name = name
        self.params = check_parameters(name, {key: namespace[key] for key in given})
        self._source, self._changes = namespace["study"], namespace["changes"]
        self.study = open_study(self._source, self._changes)
        folder = os.environ.get(RESULTS_VARIABLE)
        self._results_folder = Path(folder) if folder else None
        self._result: Result = {"metrics": {}, "tables": {}}

    @cached_property
    def inputs(self) -> Inputs:
        return read_inputs(self.study)

    @cached_property
    def panel(self) -> Panel:
        return build_panel(self.inputs, self.study.rule, self.study.label_source)

    @cached_property
    def tails(self) -> dict[str, list[str]]:
        return self.panel.tails(self.study.tail)

    def resample(self, countries: Sequence[str]) -> Bootstrap:
        return Bootstrap(countries, self.study.seed, self.study.bootstrap_draws)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return self.resample(self.panel.countries)

    def score(self, predictions: pd.DataFrame) -> Scores:
        return Scores(predictions, self.bootstrap)

    def other_results(self) -> dict[str, Result]:
        """The finished chapters of this study, from this build or else as committed."""
        self._result["summarises"] = True
        found = read_results(self._results_folder or committed_results(self.study.name))
        return {name: result for name, result in found.items() if "metrics" in result}

    def record(self, **metrics: Any) -> None:
        self._result["metrics"] |= as_json(metrics)

    def attach(self, path: Path, content: str) -> None:
        """Store a file beside the result."""
        self._result.setdefault("files", []).append(path.as_posix())
        if self._results_folder:
            write_whole(self._results_folder / path, content)

    def table(
        self, name: str, table: pd.DataFrame, caption: str, kind: str | None = None, digits: int = 2
    ) -> None:
        table = tables.with_row_titles(table)
        cells = [cell for cell in table.to_numpy().flat if isinstance(cell, tables.Cell)]
        kinds = [kind or self.study.kind, *(cell.kind for cell in cells if cell.kind)]
        values = tables.plain(table)
        self._result["tables"][name] = as_json(values.to_dict("split", index=False))
        label = f"{self.name}-{name}".replace("_", "-")
        link = tables.download_link(values.assign(**{"Kind of data": kinds[0]}), label)
        say(
            f"{tables.pipe_table(table, digits)}\n\n: {caption} {text.badges(kinds)} "
            f"{{#tbl-{label}}}\n\n{link}"
        )

    def figure(
        self, name: str, figure: go.Figure, caption: str, alt: str, kinds: Sequence[str] = ()
    ) -> None:
        kinds = kinds or [self.study.kind]
        spec = theme.specification(figure, kinds[0])
        label = f"{self.name}-{name}".replace("_", "-")
        block = theme.figure_block(spec, label, f"{caption} {text.badges(kinds)}", alt)
        # JupyterLab draws the first of these, and Quarto takes the second.
        display({"application/vnd.plotly.v1+json": spec, "text/markdown": block}, raw=True)

    def answer(self, markdown: str) -> None:
        """The chapter's conclusion, which the book lifts to the top of the page."""
        self._result["answer"] = markdown
        say(f'<div class="verdict">\n\n{markdown}\n\n</div>')

    def verdict(
        self,
        gate: Gate,
        explanation: str,
        *,
        title: str,
        idea: str,
        key_name: str,
        key: Estimate,
        in_points: bool = True,
        aside: str = "",
    ) -> None:
        """Open a finding with our verdict beside the published one.

        The keywords make its row on the front page: what it is, and its key number.
        """
        theirs = PUBLISHED.get(self.name, {}).get("promoted")
        key_text = text.change(key) if in_points else text.with_interval(key)
        finding = {"title": title, "idea": idea, "published": theirs, "key": key}
        finding["key_text"] = f"{key_name}: {key_text}. {aside}".strip()
        self._result |= as_json({"gate": gate, "finding": finding})
        ours = text.mark(self.study.kind, text.verdict(gate.promoted, gate.close))
        beside = (
            "" if theirs is None else f" Published verdict: {text.published(text.verdict(theirs))}."
        )
        self.answer(
            f"**Our verdict: {ours}.**{beside} Ours comes out the same in "
            f"{text.percent(gate.support)} of resamples of the countries.\n\n{explanation}"
        )

    def front_page(self, **sentences: str) -> None:
        """Sentences for the front page, as `short_answer`, `limit`, `figure_note` or `lesson`."""
        self._result["front_page"] = sentences

    def gate(self, gate: Gate, name: str = "gate", caption: str = "The gate.") -> None:
        self.table(
            name, gate_table(gate), f"{caption} Every deciding condition must hold.", digits=3
        )

    def control(self, gains: Mapping[str, Estimate], measure: str) -> None:
        """Report a positive control: the gain with an effect planted, then with none."""
        rows = {
            world: {measure: tables.gain(gain), "Effect found": gain.sign > 0}
            for world, gain in gains.items()
        }
        self.table(
            "control",
            tables.rows_of(rows, "World"),
            "The positive control, in points.",
            "simulated",
        )
        planted, null = (gain.sign > 0 for gain in gains.values())
        self.record(control=gains)
        say(
            "The pipeline finds the planted effect, and finds none where there is none."
            if planted and not null
            else "**This control did not come out as it should, so read the verdict with care.**"
        )

    def effect(self, name: str, gain_in_mean_f1: Estimate) -> None:
        """Add a row to the front page's figure."""
        self._result.setdefault("effects", {})[name] = as_json(gain_in_mean_f1)

    def finish(self, caveats: Sequence[str]) -> None:
        """Close the page with its caveats and the way to rerun it, and store the result."""
        if self.study.kind == "simulated":
            caveats = [*caveats, "The data is simulated, and says nothing about any real country."]
        say("## Caveats\n\n" + "\n".join(f"- {caveat}" for caveat in caveats))
        say(self._rerun_section())
        if self._results_folder:
            write_result(
                self._results_folder, self.provenance() | {"caveats": list(caveats)} | self._result
            )

    def provenance(self) -> Result:
        dates = self.panel.rows["date"]
        settings = self.study.model_dump(
            exclude={"data", "chapters", "name", "title", "format_version"}
        )
        study = {"name": self.study.name, "title": self.study.title, "kind": self.study.kind}
        study |= as_json({"first_day": dates.min(), "last_day": dates.max()}) if len(dates) else {}
        return {
            "chapter": self.name,
            "study": study | {"labels": self.study.label_source},
            "settings": settings,
            "params": self.params,
            "inputs": self.inputs.checksums(),
            "versions": versions(),
        }

    def _rerun_section(self) -> str:
        words = ["heldout", "report", self._source, "--only", self.name]
        for name, value in self._changes.items():
            words += ["-p", f"{name.removeprefix('chapters.')}={json.dumps(value)}"]
        settings = ", ".join(f"{name} = {json.dumps(value)}" for name, value in self.params.items())
        return (
            "## Rerun this chapter\n\n"
            f'<a href="{self.name}.ipynb" download data-noresolveinput="true">'
            "Download the notebook</a>, or run:\n\n"
            f'<pre class="command"><code>{text.escape(shlex.join(words))}</code></pre>\n\n'
            f"Study: {text.escape(self.study.title)}, seed {self.study.seed}. "
            + (
                f"Add `-p NAME=VALUE` to change any of: {text.escape(settings)}."
                if settings
                else ""
            )
        )
