"""All that the chapters' results say of one country. Its page and its JSON both come from this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from heldout.countries import countries
from heldout.panel.table import FEW_POSITIVES
from heldout.report.absence import Absence
from heldout.report.results import FORMAT_VERSION, Result

Facts = dict[str, Any]
# A close view, and a link to the source, reach this far to each side of an event's start.
AROUND_DAYS = 14
OUTCOMES = ("found", "missed", "merged", "not monitored")
_POSITIVE_MEANS = {
    "rule": "A positive day is one on which enough tests of sensitive websites looked blocked. "
    "That does not prove that a government blocked anything: a network fault, a site that turns "
    "visitors away, or one tester's office filter looks the same.",
    "incidents": "A positive day is one that the study's list of incidents covers. The list may be "
    "wrong, and it does not prove who caused an incident.",
    "table": "A positive day is one that the study's table marks so. This book cannot check that "
    "mark, and it does not prove that a government blocked anything.",
}


def country_facts(code: str, results: Mapping[str, Result]) -> Facts:
    def metric(chapter: str, name: str) -> dict[str, Any]:
        return dict(results.get(chapter, {}).get("metrics", {}).get(name) or {})

    any_result, country = next(iter(results.values())), countries()[code]
    study, settings = any_result["study"], any_result["settings"]
    days = metric("panel", "by_country").get(code)
    # Under this many positives one F1 would be mostly luck, so only its interval is given.
    has_f1 = days is not None and days["positives"] >= FEW_POSITIVES

    if baseline := metric("baseline", "countries").get(code):
        timeline = metric("baseline", "timeline")
        scores = timeline.pop("scores", {}).get(code)
        baseline = baseline | {
            "f1": baseline["f1"] if has_f1 else None,
            "latest": metric("baseline", "latest").get(code),
            "timeline": timeline | {"scores": scores} if scores else None,
        }
    absence = Absence(code, results)
    if rate := metric("zero_shot", "countries").get(code):
        has_tests = bool(days or rate["uses_own_history"])
        unaided = metric("zero_shot", "scores").get("no_history", {})
        rate = rate | {
            "window": results["zero_shot"]["metrics"].get("target_window"),
            "reason": absence.block_rate(has_tests) if rate["observed"] is None else None,
            "r2_without_history": unaided.get("r2", {}).get("value"),
        }
    signals, watched = metric("events", "signals"), metric("events", "countries").get(code, {})
    if study["kind"] == "simulated":
        # No source has a chart of made-up days.
        signals = {name: signal | {"source": None} for name, signal in signals.items()}

    def about(name: str) -> Facts:
        signal = signals[name]
        span = signal.get("span") or [signal["first"], signal["last"]]
        link = _link(signal.get("source"), code, *span)
        return {"title": signal["title"], "span": span, "link": link}

    facts = {
        "format_version": FORMAT_VERSION,
        "study": study["name"],
        "dates": {"first": study.get("first_day"), "last": study.get("last_day")},
        "kind": study["kind"],
        "country": code,
        "name": country.name,
        "region": country.subregion,
        "reason": None if days else absence.days(),
        "note": settings.get("notes", {}).get(code),
        "tails": [name for name, tail in metric("panel", "tails").items() if code in tail],
        "days": days,
        "baseline": baseline,
        "pooling": metric("pooling", "countries").get(code) if has_f1 else None,
        "ssl": metric("ssl", "countries").get(code) if has_f1 else None,
        "zero_shot": rate,
        "events": {name: about(name) | story for name, story in watched.items()},
        "unwatched": {
            name: about(name) | {"reason": absence.signal(name)}
            for name in signals
            if name not in watched
        },
        "listed": [
            _with_link(event, code, signals) for event in metric("events", "listed").get(code, [])
        ],
    }
    return facts | {"caveats": list(_caveats(facts, study))}


def distinct_events(listed: Iterable[Facts]) -> list[Facts]:
    """Each listed event once, in order of date. Where signals overlap, its best outcome holds."""
    best: dict[tuple[str, str, int], Facts] = {}
    twins: Counter[tuple[str, str, str]] = Counter()
    for event in sorted(listed, key=lambda event: OUTCOMES.index(event["outcome"])):
        twins[own := (event["date"], event["kind"], event["signal"])] += 1
        best.setdefault((event["date"], event["kind"], twins[own]), event)
    return [best[key] for key in sorted(best)]


def _with_link(event: Facts, code: str, signals: Mapping[str, Facts]) -> Facts:
    day, days = date.fromisoformat(event["date"]), timedelta(AROUND_DAYS)
    source = signals[event["signal"]].get("source")
    return event | {"link": _link(source, code, str(day - days), str(day + days))}


def _link(source: str | None, code: str, first: str, last: str) -> str | None:
    """The source's own chart of those days."""
    if source == "ooni":
        # OONI's `until` is the day after the last, where Tor's `end` is the last itself.
        return (
            f"https://explorer.ooni.org/chart/mat?probe_cc={code}&since={first}"
            f"&until={date.fromisoformat(last) + timedelta(1)}&time_grain=day"
            "&axis_x=measurement_start_day&axis_y=category_code&test_name=web_connectivity"
        )
    if source in ("bridge", "relay"):
        return (
            f"https://metrics.torproject.org/userstats-{source}-country.html"
            f"?start={first}&end={last}&country={code.lower()}"
        )
    return None


def _caveats(facts: Facts, study: Mapping[str, Any]) -> Iterator[str]:
    days, baseline = facts["days"], facts["baseline"]
    if facts["kind"] == "simulated":
        yield f"Every number here is simulated, and says nothing about the real {facts['name']}."
    if "simulator" in study.get("sources", []) and facts["events"]:
        yield "The signals come from one simulated world, and the classifier's days from another."
    if not days:
        yield "A lack of data is no sign that a country is free of censorship, or that it is not."
    else:
        means = _POSITIVE_MEANS[study["labels"]]
        yield f"{means} Nor does a negative day prove that nothing was blocked."
        if not days["labelled"]:
            yield "No day here has a label, so the classifier cannot be scored."
        elif not days["positives"]:
            yield "With no positive day there is nothing to find, and so no F1."
        elif days["positives"] < FEW_POSITIVES:
            yield "With so few positive days, a single F1 would be mostly luck."
        elif days["positives"] >= 0.9 * days["labelled"]:
            yield "Nearly every day here is positive, so flagging them all would score well too."
    if baseline and baseline["false_alarms"] > baseline["hits"]:
        yield "Most of the days that the classifier flags here are not positive."
    if baseline and baseline["positives"]:
        yield "F1's interval takes the days as independent. They are not, so it is too narrow."
    if facts["events"]:
        yield (
            "An alarm says that a signal changed, and not why: a power cut can look like a "
            "shutdown. No list of events is complete, and an event may leave no trace in a signal."
        )
