"""`heldout look`: what each signal did in one country around one day, alarm or not."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
lazy from resvg_py import svg_to_bytes

from heldout.commands.alerts import code_of, graded_episodes, watched_signals
from heldout.countries import country_name
from heldout.errors import HeldOutError
from heldout.events.budgets import threshold_for
from heldout.events.detector import Change, Detector, Reading
from heldout.events.levels import last_week
from heldout.files import write_whole
from heldout.panel.grid import Floats
from heldout.sources.inputs import Inputs
lazy from heldout.report.signal_chart import signal_chart, standalone

_DAYS_LISTED, _DAYS_DRAWN = 7, 28
# As in the book, an alarm from the day before to two days after speaks of the day.
_WINDOW = pd.Timedelta(days=-1), pd.Timedelta(days=2)
_SOURCES = {
    "tor": "Tor Metrics, by the Tor Project (CC0)",
    "ooni": "OONI, the Open Observatory of Network Interference (CC BY-NC-SA 4.0)",
}
_CAUTION = "An alarm shows an unusual change, not its cause. Most shutdowns and blocks raise none."


def look(
    inputs: Inputs,
    country: str,
    day: pd.Timestamp,
    per_year: float = 1,
    out: Path | None = None,
    source: str = "",
    is_simulated: bool = False,
) -> str:
    """The text to print. `source` names the data in the chart, where it is not Tor's or OONI's."""
    code, watched = code_of(country, "COUNTRY"), watched_signals(inputs, per_year)
    if not any(day in signal.dates for signal in watched):
        periods = (f"{s.title}, {s.dates[0]:%Y-%m-%d} to {s.dates[-1]:%Y-%m-%d}" for s in watched)
        raise HeldOutError(f"{day:%Y-%m-%d} is outside the data: {'; '.join(periods)}.")
    present = [s for s in watched if day in s.dates and code in s.grid.countries]
    views = [View(Detector().read(signal), code, day, per_year) for signal in present]
    absent = [
        f"{signal.title}: not monitored ({signal.why_unmonitored(code, day)})."
        for signal in watched
        if not any(signal is other for other in present)
    ]
    # The signal with the most to say gives the verdict.
    views.sort(key=lambda view: view.weight, reverse=True)
    place = _where(code, day) + " (simulated data)" * is_simulated
    verdict = views[0].verdict if views else "Nothing can be said: the data has no such country."
    if out:
        if not views:
            raise HeldOutError(f"There is nothing to draw: {code} is not in the data of that day.")
        _write_chart(out, views, source, is_simulated)
    tables = [view.table(with_verdict=view is not views[0]) for view in views]
    return "\n\n".join([f"{place}. {verdict}", *tables, *absent, _CAUTION])


@dataclass(frozen=True)
class View:
    """One signal in one country."""

    reading: Reading
    code: str
    day: pd.Timestamp
    per_year: float

    @cached_property
    def row(self) -> int:
        return int(self.reading.signal.grid.countries.get_loc(self.code))

    @cached_property
    def episodes(self) -> pd.DataFrame:
        rows = graded_episodes(self.reading, self.per_year)
        return rows[rows["country"] == self.code]

    @cached_property
    def episode(self) -> pd.Series | None:
        """The alarm nearest to the day, or else the latest episode that holds it."""
        rows, (before, after) = self.episodes, _WINDOW
        near = rows[rows["date"].between(self.day + before, self.day + after)]
        near = near.sort_values("date", key=lambda days: -abs(days - self.day), kind="stable")
        holding = rows[(rows["date"] <= self.day) & (rows["end"] >= self.day)]
        return next((part.iloc[-1] for part in (near, holding) if len(part)), None)

    @property
    def weight(self) -> tuple[float, ...]:
        if self.episode is None:
            return 0, not self.why_unjudged
        return 1, -abs((self.episode["date"] - self.day).days), self.episode["score"]

    @cached_property
    def why_unjudged(self) -> str:
        if reason := self.reading.signal.why_unmonitored(self.code, self.day):
            return f"the country was not monitored ({reason})"
        is_known = not np.isnan(self.reading.changes[0].before[self.row, self._place(self.day)])
        return "" if is_known else "the week before has too few days to compare with"

    @cached_property
    def share(self) -> Change | None:
        """The blocked share that raised the alarm, or else the one that rose most that day."""
        day = self._place(self.day if self.episode is None else self.episode["date"])
        shares = self.reading.changes[1:] + self.reading.minor_changes
        shares = [c for c in shares if not np.isnan(c.series.value[self.row]).all()]
        if self.episode is None or self.reading.cause(self.row, day).series.is_count:
            shares = [c for c in shares if any(c is m for m in self.reading.changes)] or shares
        return max(shares, key=lambda change: change.score[self.row, day], default=None)

    @cached_property
    def days(self) -> pd.DataFrame:
        signal, count = self.reading.signal, self.reading.changes[0]
        columns = {
            "count": signal.count[self.row],
            "usual": self._usual(count),
            "world": np.expm1(count.world[0]),
            "score": self.reading.scores[self.row],
        }
        if self.share and (tested := self.share.series.tested) is not None:
            columns |= {"share": self.share.series.value[self.row], "tested": tested[self.row]}
            columns["usual_share"] = self._usual(self.share)
        return pd.DataFrame(columns, signal.dates)

    def titles(self) -> tuple[str, str]:
        """A chart's title and subtitle. The title's day is the one that its numbers are of."""
        title, found = self.reading.signal.title, self.episode
        if found is None:
            finding = f"{title} cannot be judged" if self.why_unjudged else f"no alarm in {title}"
            return f"{_where(self.code, self.day)}: {finding}", self.verdict
        finding, sample = re.split(r"(?: \((?=[^(]*\)$)|$)", found["reason"], maxsplit=1)
        subtitle = f"{sample[:-1]}. " * bool(sample) + f"The change {_until(found)}."
        return f"{_where(self.code, found['date'])}: {finding}", subtitle

    @property
    def verdict(self) -> str:
        signal, found, today = self.reading.signal, self.episode, self.days.loc[self.day]
        if found is not None:
            is_near = found["date"] >= self.day + _WINDOW[0]
            lead = "Something changed" if is_near else "A change was still going on"
            return (
                f"{lead}: {found['reason']}, a {found['strength']} alarm on "
                f"{found['date']:%Y-%m-%d} whose episode {_until(found)}."
            )
        if self.why_unjudged:
            return f"Nothing can be said from {signal.title}: {self.why_unjudged}."
        usual = f", where {_number(today['usual'])} are usual"
        return (
            f"No alarm: {_number(today['count'])} {signal.unit}{usual}, and a score of "
            f"{today['score']:.1f} where an alarm takes {threshold_for(signal, self.per_year):.1f}."
        )

    def table(self, with_verdict: bool) -> str:
        signal, days = self.reading.signal, self._around(_DAYS_LISTED)
        columns = {
            "count": days["count"].map(_number),
            "usual": days["usual"].map(_number),
            "change": (days["count"] / days["usual"].where(days["usual"] > 0) - 1).map(_change),
            "world": days["world"].map(_change),
        }
        heading = f'{signal.title}. "World" is the median country\'s change.'
        if self.share:
            heading += f' "Blocked" is of {self.share.series.name}.'
            columns["blocked"] = pd.Series(
                map(_sample, days["share"], days["tested"], strict=True), days.index
            )
        columns["score"] = days["score"].map(lambda score: f"{score:.1f}".replace("nan", "-"))
        lines = pd.DataFrame(columns).to_string(col_space=8).splitlines()
        lines[1:] = [
            f"{line}  {self._remark(day)}".rstrip()
            for line, day in zip(lines[1:], days.index, strict=True)
        ]
        return "\n".join([heading, *[self.verdict] * with_verdict, *lines])

    def charts(self, kind: str) -> list[dict[str, object]]:
        signal, days = self.reading.signal, self._around(_DAYS_DRAWN)
        panels = [(signal.unit, f"{signal.title} a day", days["count"], days["usual"], False)]
        if self.share and days["share"].notna().any():
            title = f"Share of tests that looked blocked: {self.share.series.name}"
            panels.append(("Blocked", title, 100 * days["share"], 100 * days["usual_share"], True))
        is_share = [
            not self.reading.cause(self.row, self._place(day)).series.is_count
            for day in self.episodes["date"]
        ]
        if self.episode is not None and is_share[self.episodes.index.get_loc(self.episode.name)]:
            panels.reverse()
        return [
            signal_chart(
                {name: values},
                title,
                usual=usual,
                events=[self.day],
                event_name=f"{self.day.day} {self.day:%B}",
                alarms=self.episodes["date"][np.equal(is_share, percent) | (len(panels) == 1)],
                unmonitored=signal.unmonitored_spans(self.code)[["start", "end"]].to_numpy(),
                percent=percent,
                kind=kind,
            )
            for name, title, values, usual, percent in panels
        ]

    def _usual(self, change: Change) -> Floats:
        """Last week's median. Days inside an episode count as the level that its alarm names."""
        values, named = change.series.value[self.row], self.reading.usual(change)[self.row]
        held = np.full(len(values), np.nan)
        for episode in self.episodes[::-1].itertuples():
            first, last = self._place(episode.date), self._place(episode.end)
            if self.reading.cause(self.row, first) is change:
                held[first : last + 1] = named[first]
        is_held = ~np.isnan(held)
        return np.where(is_held, held, last_week(np.where(is_held, held, values)[None])[0])

    def _remark(self, day: pd.Timestamp) -> str:
        rows, reason = self.episodes, self.reading.signal.why_unmonitored(self.code, day)
        remarks = {
            "<- this day": day == self.day,
            f"not monitored: {reason}": reason,
            "alarm": (rows["date"] == day).any(),
            "in an episode": ((rows["date"] < day) & (rows["end"] >= day)).any(),
        }
        return ", ".join(remark for remark, holds in remarks.items() if holds)

    def _around(self, days: int) -> pd.DataFrame:
        return self.days[abs((self.days.index - self.day).days) <= days]

    def _place(self, day: pd.Timestamp) -> int:
        return int((day - self.reading.signal.grid.first_day).days)


def _where(code: str, day: pd.Timestamp) -> str:
    return f"{country_name(code)}, {day.day} {day:%B %Y}"


def _until(episode: pd.Series) -> str:
    end = episode["end"]
    return f"{'went on as of' if episode['ongoing'] else 'lasted to'} {end.day} {end:%B %Y}"


def _number(count: float) -> str:
    return "-" if np.isnan(count) else f"{count:,.0f}"


def _change(change: float) -> str:
    return "-" if np.isnan(change) else f"{change:+z.0%}"


def _sample(share: float, tested: float) -> str:
    return "-" if np.isnan(share) else f"{share * tested:,.0f} of {tested:,.0f} ({share:.0%})"


def check_chart_path(out: Path) -> None:
    if out.suffix.lower() not in (".svg", ".png"):
        raise HeldOutError(f"--out {out}: name the chart .svg or .png.")
    if out.exists():
        raise HeldOutError(f"{out} exists. Remove it, or choose another --out.")


def _write_chart(out: Path, views: list[View], source: str, is_simulated: bool) -> None:
    sources = [_SOURCES.get(view.reading.signal.name, source) for view in views]
    credit = "simulated, not measured" if is_simulated else "; ".join(dict.fromkeys(sources))
    title, subtitle = views[0].titles()
    drawing = standalone(
        [
            chart
            for view in views
            for chart in view.charts("simulated" if is_simulated else "measured")
        ],
        title + " (simulated data)" * is_simulated,
        f"Data: {credit}. Chart: Held Out. {_CAUTION}",
        subtitle,
    )
    write_whole(out, drawing if out.suffix.lower() == ".svg" else _as_png(drawing))


def _as_png(drawing: str) -> bytes:
    picture = svg_to_bytes(svg_string=drawing, zoom=2)
    # Without a font, the words are left out and no error says so.
    if picture == svg_to_bytes(svg_string=drawing, zoom=2, skip_system_fonts=True):
        raise HeldOutError(
            "A PNG needs the font Helvetica, Arial, Liberation Sans or DejaVu Sans, and this "
            "system has none. Install one, or write the chart as .svg."
        )
    return bytes(picture)
