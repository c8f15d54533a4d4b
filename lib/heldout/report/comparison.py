"""A user's method beside the baseline, as `heldout.compare` returns it."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from heldout.countries import country_name
from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.metrics import METRICS
from heldout.evaluation.scores import Scores
from heldout.report import text


@dataclass(repr=False)
class Comparison:
    study: LoadedStudy
    scores: Scores
    baseline: Scores
    gate: Gate
    # Why the scores are not held-out scores, if they are not.
    leak: str = ""

    @property
    def promoted(self) -> bool:
        return bool(self.gate.promoted)

    @property
    def gains(self) -> dict[str, Estimate]:
        return self.scores.gains_over(self.baseline)

    @property
    def table(self) -> pd.DataFrame:
        """Each metric from 0 to 1, with the paired difference and its 95% interval."""
        ours, theirs = self.scores.summary(), self.baseline.summary()
        rows = {
            name: (theirs[name].value, ours[name].value, gain.value, *gain.interval)
            for name, gain in self.gains.items()
        }
        columns = ["baseline", "model", "difference", "low", "high"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("metric")

    @property
    def countries(self) -> pd.DataFrame:
        """Each held-out country's counts and F1, as means over the seeds."""
        ours, theirs = self.scores.by_country, self.baseline.by_country
        table = ours.join(theirs[["false_alarms", "f1"]].add_prefix("baseline_"))
        table.insert(0, "name", table.index.map(country_name))
        return table.assign(difference=ours["f1"] - theirs["f1"]).rename_axis("country")

    @property
    def predictions(self) -> pd.DataFrame:
        """Each labelled day's held-out prediction, under the study's first seed."""
        theirs = self.baseline.predictions[["score", "flag"]].add_prefix("baseline_")
        return self.scores.predictions.join(theirs).reset_index(drop=True)

    def _verdict(self) -> str:
        if self.leak:
            return f"Not promoted. {self.leak} Its scores say nothing of an unseen country."
        gain, extra = self.gate.conditions
        return (
            f"{text.outcome(self.gate).capitalize()}. This "
            f"{text.moves(gain.value, 'mean F1')}. The gate asks for {text.points(gain.bar)}, and "
            "for no extra false positives in clean countries "
            f"({text.count(extra.value, True)} here). {text.firmness(self.gate)}"
        )

    def _rows(self) -> list[list[str]]:
        rows = [["Held-out countries", "Baseline", "Yours", "Difference (95% interval)"]]
        for name, gain in self.gains.items():
            is_count = name == "clean_false_alarms"
            level, step = (text.count, text.count) if is_count else (text.score, text.points)
            sides = (level(getattr(side, name)) for side in (self.baseline, self.scores))
            rows.append([METRICS[name], *sides, text.with_interval(gain, step)])
        return rows

    def _source(self) -> str:
        study = self.study.settings
        return f"{study.title} ({study.kind} data). Scores are out of 100; a lower Brier is better."

    def __repr__(self) -> str:
        titles, *rows = self._rows()
        table = pd.DataFrame(rows, columns=titles).set_index(titles[0]).rename_axis(None)
        return f"{textwrap.fill(self._verdict(), 88)}\n\n{table.to_string()}\n\n{self._source()}"

    def _repr_markdown_(self) -> str:
        titles, *rows = (f"| {' | '.join(row)} |" for row in self._rows())
        table = "\n".join([titles, "|:--|--:|--:|--:|", *rows])
        return f"{self._verdict()}\n\n{table}\n\n{text.escape(self._source())}\n"
