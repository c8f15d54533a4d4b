"""All that the chapters' results say of one country. Its page and its JSON both come from this."""

from collections.abc import Iterator, Mapping
from typing import Any

from heldout.countries import countries
from heldout.panel.table import FEW_POSITIVES
from heldout.report.results import FORMAT_VERSION, Result

Facts = dict[str, Any]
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
    if rate := metric("zero_shot", "countries").get(code):
        rate = rate | {"window": results["zero_shot"]["metrics"].get("target_window")}
    signals = metric("events", "signals")
    facts = {
        "format_version": FORMAT_VERSION,
        "study": study["name"],
        "dates": {"first": study.get("first_day"), "last": study.get("last_day")},
        "kind": study["kind"],
        "country": code,
        "name": country.name,
        "region": country.subregion,
        "reason": None if days else _why_no_days(code, results),
        "note": settings.get("notes", {}).get(code),
        "tails": [name for name, tail in metric("panel", "tails").items() if code in tail],
        "days": days,
        "baseline": baseline,
        "pooling": metric("pooling", "countries").get(code) if has_f1 else None,
        "ssl": metric("ssl", "countries").get(code) if has_f1 else None,
        "zero_shot": rate,
        "events": {
            signal: {"title": signals[signal]["title"]} | found
            for signal, found in metric("events", "countries").get(code, {}).items()
        },
    }
    return facts | {"caveats": list(_caveats(facts, study["labels"]))}


def _why_no_days(code: str, results: Mapping[str, Result]) -> str:
    panel = results.get("panel", next(iter(results.values())))
    if code in panel["settings"]["exclude"]:
        return "The study leaves this country out."
    if "by_country" not in panel.get("metrics", {}):
        return "The chapter that counts each country's days has no results in this book."
    if panel["study"]["kind"] == "simulated":
        return "The simulated world does not include this country."
    return "The study's data has no day with enough tests from this country."


def _caveats(facts: Facts, labels: str) -> Iterator[str]:
    days, baseline, rate = facts["days"], facts["baseline"], facts["zero_shot"]
    if facts["kind"] == "simulated":
        yield f"Every number here is simulated, and says nothing about the real {facts['name']}."
    if not days:
        yield "A lack of tests is no sign that a country is free of censorship, or that it is not."
    else:
        yield _POSITIVE_MEANS[labels] + " Nor does a negative day prove that nothing was blocked."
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
    if rate and not rate["uses_own_history"]:
        yield "The predicted block rate rests on no test from this country."
    if facts["events"]:
        yield (
            "An alarm says that a signal changed, and not why: a power cut can look like a "
            "shutdown. No list of events is complete, and an event may leave no trace in a signal."
        )
