"""The panel: one row a country-day, with its label and features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.errors import HeldOutError, Unsupported
from heldout.panel.grid import Floats
from heldout.panel.neighbours import POSITIVE_DAYS, WEEK, Neighbours

FEW_POSITIVES = 10


@dataclass(frozen=True, eq=False)
class Design:
    """A panel as plain arrays, which is all that a fold's worker receives."""

    x: NDArray[np.float32]  # (rows, features)
    y: Floats  # (rows,) NaN where unlabelled
    neighbours: Neighbours | None = None
    label_made_column: int | None = None

    def features_given(self, visible: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The features as they would be if only the `visible` rows' labels were known."""
        if self.neighbours is None:
            return self.x
        x = self.x.copy()
        x[:, self.label_made_column] = self.neighbours.positive_days(
            np.where(visible, self.y, np.nan)
        )
        return x

    def without_labels(self) -> NDArray[np.float32]:
        """The label-made feature runs evenly over its range instead, so any fold may bin by it."""
        x = self.x.copy()
        if self.neighbours is not None:
            x[:, self.label_made_column] = np.resize([np.nan, *np.linspace(0, WEEK, 211)], len(x))
        return x


@dataclass(frozen=True)
class Panel:
    rows: pd.DataFrame  # country, date, label; sorted by country and date
    features: pd.DataFrame
    contagion: tuple[str, ...] = ()
    neighbours: Neighbours | None = None

    @property
    def all_features(self) -> list[str]:
        return list(self.features)

    @property
    def own_features(self) -> list[str]:
        return [name for name in self.features if name not in self.contagion]

    @property
    def labels(self) -> Floats:
        return self.rows["label"].to_numpy()

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.labels)

    @property
    def countries(self) -> list[str]:
        """Those with a labelled row."""
        return list(self.rows["country"][self.labelled].unique())

    def totals(self) -> dict[str, int]:
        return {
            "rows": len(self.rows),
            "labelled": int(self.labelled.sum()),
            "positives": int(np.nansum(self.labels)),
            "countries": len(self.countries),
        }

    def by_country(self) -> pd.DataFrame:
        labels = self.rows.groupby("country")["label"]
        return labels.agg(rows="size", labelled="count", positives="sum").astype(int)

    def tails(self, named: Sequence[str]) -> dict[str, list[str]]:
        positives = self.by_country()["positives"]
        poor = positives.index[positives.between(1, FEW_POSITIVES - 1)]
        return {"named": list(named), "positive-poor": list(poor)}

    def design(self, features: Sequence[str] | None = None) -> Design:
        names = self.all_features if features is None else list(features)
        x = np.ascontiguousarray(self.features[names], np.float32)
        if self.neighbours is None or POSITIVE_DAYS not in names:
            return Design(x, self.labels.copy())
        # Blanked here, so that no fold can use it without saying which labels it may see.
        x = x.copy()
        x[:, names.index(POSITIVE_DAYS)] = np.nan
        return Design(x, self.labels.copy(), self.neighbours, names.index(POSITIVE_DAYS))

    def relabelled(self, labels: Any) -> Self:
        rows = self.rows.assign(label=np.asarray(labels, float))
        if self.neighbours is None:
            return replace(self, rows=rows)
        positive_days = self.neighbours.positive_days(rows["label"].to_numpy())
        return replace(self, rows=rows).with_features({POSITIVE_DAYS: positive_days})

    def drawn(self, rows: int, labelled: int, seed: int) -> Self:
        """That many rows at random, of which that many keep their labels.

        Features stay as they are, but the label-made one sees the kept labels only.
        """
        order = np.random.default_rng([seed, 1]).permutation(len(self.rows))
        keeps_label = np.zeros(len(order), bool)
        keeps_label[order[self.labelled[order]][:labelled]] = True
        # The others are dealt again, or they would be the unlabelled rows that were passed over.
        others = np.random.default_rng([seed, 2]).permutation(np.flatnonzero(~keeps_label))
        kept = np.union1d(np.flatnonzero(keeps_label), others[: rows - keeps_label.sum()])
        fewer = replace(
            self,
            rows=self.rows.iloc[kept].reset_index(drop=True),
            features=self.features.iloc[kept].reset_index(drop=True),
            neighbours=self.neighbours and self.neighbours.of_rows(kept),
        )
        return fewer.relabelled(np.where(keeps_label, self.labels, np.nan)[kept])

    def only(self, features: Sequence[str]) -> Self:
        names = list(dict.fromkeys([features] if isinstance(features, str) else features))
        if not names or (unknown := [name for name in names if name not in self.features]):
            fault = f"No feature is named {unknown[0]!r}" if names else "No feature was named"
            raise HeldOutError(f"{fault}. There are: {', '.join(self.all_features)}.")
        neighbours = self.neighbours if POSITIVE_DAYS in names else None
        return replace(self, features=self.features[names], neighbours=neighbours)

    def with_features(self, more: Mapping[str, Any]) -> Self:
        return replace(self, features=pd.DataFrame({**self.features, **more}))

    def shortfall(self, countries: int = 2) -> str | None:
        """Why no classifier can be scored on held-out countries here, if none can."""
        totals = self.totals()
        if not self.all_features:
            return "Tor's user counts alone make no panel, which needs OONI's exports or a table."
        if not totals["rows"]:
            return "No country-day has enough Web Connectivity tests to be a row."
        if not totals["labelled"]:
            return (
                "No row is labelled. Labels need exports by category_code, an incident list that "
                "covers these days, or a label column."
            )
        if totals["countries"] < countries:
            found = "one country has" if totals["countries"] == 1 else "a few countries have"
            return f"Only {found} labelled rows, and holding countries out needs {countries}."
        if totals["positives"] in (0, totals["labelled"]):
            missing = "negatives" if totals["positives"] else "positives"
            return f"The labelled rows hold no {missing}, so there is nothing to learn."
        return None

    def require_verdict(self) -> Self:
        """Resampling fewer than three countries says nothing of how firm a result is."""
        found = int((self.require(countries=3).by_country()["positives"] > 0).sum())
        if found < 3:
            raise Unsupported(
                f"Only {'one country has' if found == 1 else 'two countries have'} a positive "
                "day. Comparing methods needs positives in three or more."
            )
        return self

    def require(self, countries: int = 2) -> Self:
        if reason := self.shortfall(countries):
            raise Unsupported(reason)
        return self
