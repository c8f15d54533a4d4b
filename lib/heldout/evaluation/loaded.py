"""A study with its data read, ready to score methods on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from heldout.countries import countries
from heldout.evaluation.bootstrap import Bootstrap
from heldout.evaluation.scores import Predictions, Scores
from heldout.panel.build import build_panel
from heldout.panel.table import Panel
from heldout.published import PUBLISHED
from heldout.sources.inputs import Inputs, read_inputs
from heldout.study import Study

VOIDLYS_SIZE, FULL_SIZE = "Voidly's size", "full size"


@dataclass(repr=False)
class LoadedStudy:
    settings: Study
    inputs: Inputs

    @classmethod
    def read(cls, settings: Study) -> LoadedStudy:
        return cls(settings, read_inputs(settings))

    @cached_property
    def panel(self) -> Panel:
        return build_panel(self.inputs, self.settings.rule, self.settings.label_source)

    @cached_property
    def tails(self) -> dict[str, list[str]]:
        return self.panel.tails(self.settings.tail)

    def sizes(self, seeds: Sequence[int]) -> dict[str, list[Panel]]:
        """Each seed's panel at Voidly's size, and at full size. A study no larger has one size."""
        theirs, ours = PUBLISHED["baseline"]["size"], self.panel.totals()
        full = {FULL_SIZE: [self.panel] * len(seeds)}
        if all(ours[part] <= theirs[part] for part in theirs):
            return full
        return {VOIDLYS_SIZE: [self.panel.drawn(**theirs, seed=seed) for seed in seeds]} | full

    @cached_property
    def traits(self) -> pd.DataFrame:
        """What is known of every country beforehand: where it lies, its size, and its regime."""
        facts = pd.DataFrame.from_dict(
            {c: vars(known) for c, known in countries().items()}, "index"
        )
        traits = facts[["continent", "subregion", "population"]]
        if (regimes := self.inputs.regimes) is None:
            return traits
        earlier = regimes[regimes["year"] < self.panel.rows["date"].min().year]
        return traits.assign(regime=earlier.sort_values("year").groupby("country")["regime"].last())

    @property
    def has_voidlys_tail(self) -> bool:
        return set(self.settings.tail) == set(Study.model_fields["tail"].default)

    @property
    def has_events(self) -> bool:
        """Whether the events chapter has recorded or planted events to look for."""
        return self.inputs.incidents is not None or self.settings.simulator is not None

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    @property
    def network_seeds(self) -> range:
        return self.seeds[: self.settings.network_seeds]

    def with_rule(self, **changes: Any) -> LoadedStudy:
        """The same data, labelled by another rule."""
        rule = self.settings.rule.model_copy(update=changes)
        return LoadedStudy(self.settings.model_copy(update={"rule": rule}), self.inputs)

    def resample(self, countries: Iterable[str]) -> Bootstrap:
        return Bootstrap(countries, self.settings.seed, self.settings.bootstrap_draws)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return self.resample(self.panel.countries)

    def score(self, predictions: Predictions) -> Scores:
        """Scores of one table of held-out predictions, or of one for each seed."""
        return Scores(predictions, self.bootstrap)

    def __repr__(self) -> str:
        sizes = "{rows:,} country-days, {labelled:,} labelled, {positives:,} positive"
        return (
            f"{self.settings.title} ({self.settings.kind}): {sizes.format(**self.panel.totals())}"
        )
