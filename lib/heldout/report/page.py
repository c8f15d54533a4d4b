"""What a notebook shows. Whatever goes on its page also goes into its result."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from IPython.display import display

from heldout.evaluation.loaded import LoadedStudy
from heldout.report import tables, theme
from heldout.report.record import Record
from heldout.study import Study


def say(markdown: str) -> None:
    display({"text/markdown": markdown + "\n"}, raw=True)


class Page:
    data: LoadedStudy

    def __init__(self, name: str, study: Study, record: Record, foot: str) -> None:
        self.name, self.study, self._record, self._foot = name, study, record, foot
        self._figures: dict[str, tuple[Any, ...]] = {}
        self._opening = ""

    def _label(self, name: str) -> str:
        return f"{self.name}-{name}".replace("_", "-")

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        kind: str | None = None,
        digits: int = 2,
        folded: str = "",
    ) -> None:
        """With `folded`, the table opens from a line with those words."""
        kinds = [kind or self.study.kind]
        markdown, values = tables.table_output(table, self._label(name), caption, kinds, digits)
        self._record.add("tables", {name: values.to_dict("split", index=False)})
        opening = f'<details class="folded">\n<summary>{folded}</summary>'
        say(f"{opening}\n\n{markdown}\n\n</details>" if folded else markdown)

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

    def answer(self, markdown: str) -> None:
        """The chapter's conclusion, which the book lifts to the top of the page."""
        self._record.result["answer"] = self._opening + markdown
        say(f'<div class="verdict">\n\n{self._opening}{markdown}\n\n</div>')

    def front_page(self, **sentences: str) -> None:
        """Sentences for the front page, by role, such as `lesson` or `limit`."""
        self._record.add("front_page", sentences)

    def front_figure(self, name: str) -> None:
        """Show one of this chapter's figures on the front page too."""
        figure, *words = self._figures[name]
        output = theme.figure_output(figure, self._label(f"front-{name}"), *words)
        self._record.result["front_figure"] = output["text/markdown"]

    def finish(self, caveats: Sequence[str]) -> None:
        """Close the page with its caveats and the way to rerun it, and store the result."""
        if self.study.kind == "simulated":
            caveats = [*caveats, "The data is simulated, and says nothing about any real country."]
        say("## Caveats\n\n" + "\n".join(f"- {caveat}" for caveat in caveats))
        say(self._foot)
        self._record.result["caveats"] = list(caveats)
        self._record.store(self.data)
