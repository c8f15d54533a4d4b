"""Results as static JSON under v1/, for programs."""

import html
import re
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from heldout.countries import countries
from heldout.report.absence import Absence
from heldout.report.results import FORMAT_VERSION, Result
from heldout.report.text import verdict

Endpoints = dict[str, dict[str, Any]]


def endpoints(results: Mapping[str, Result]) -> Endpoints:
    """Each path's content. A chapter that could not be computed answers with the reason."""
    served = _zero_shot(results["zero_shot"]) | _classifier(
        results["baseline"], results.get("tail", {})
    )
    served |= _alerts(results["events"]) if "events" in results else {}
    return {f"v1/{path}": content for path, content in served.items()}


def _envelope(result: Result, gate: Mapping[str, Any] | None, judged: str) -> dict[str, Any]:
    study = result["study"]
    return {
        "format_version": FORMAT_VERSION,
        "study": study["name"],
        "dates": {"first": study.get("first_day"), "last": study.get("last_day")},
        "kind": study["kind"],
        "verdict": verdict(gate["promoted"]) if gate else "not evaluated",
        "verdict_of": judged,
        "verdict_close": gate["close"] if gate else None,
        "verdict_disputed": gate.get("disputed", False) if gate else None,
        "verdict_seeds": gate.get("seeds") if gate else None,
        "available": "metrics" in result,
    } | ({"reason": result["lacks"]} if "lacks" in result else {})


def _caveats(result: Result) -> list[str]:
    return [html.unescape(re.sub("<[^>]+>", "", caveat)) for caveat in result.get("caveats", [])]


def _zero_shot(result: Result) -> Endpoints:
    envelope = _envelope(result, result.get("gate"), "zero-shot transfer")
    metrics = result.get("metrics", {})
    rates = metrics.get("countries", {})
    served = {}
    for code, country in countries().items():
        rate = rates.get(code, {})
        served[code] = {
            "country": code,
            "name": country.name,
            "estimate": rate.get("estimate"),
            "interval_90": [rate["low"], rate["high"]] if rate else None,
            "measured": rate.get("observed") is not None,
            "observed": rate.get("observed"),
            "uses_own_history": rate.get("uses_own_history", False),
        }
    served["coverage"] = {
        "predicted": sorted(rates),
        "measured": sorted(code for code in rates if served[code]["measured"]),
        "unmeasured": sorted(code for code in rates if not served[code]["measured"]),
        "interval_coverage": metrics.get("coverage"),
    }
    served["info"] = {
        name: metrics.get(name)
        for name in ("target_window", "candidates", "scores", "tail_evaluation")
    } | {"gate": result.get("gate"), "caveats": _caveats(result)}
    return {f"forecast/zero-shot/{path}": envelope | content for path, content in served.items()}


def _classifier(baseline: Result, tail: Result) -> Endpoints:
    challengers = tail.get("metrics", {}).get("challengers", {})
    promoted = [name for name, entry in challengers.items() if entry["gate"]["promoted"]]
    # Challengers are listed with the one that needs no labels from the country first.
    serving = challengers[promoted[0]] if promoted else baseline.get("metrics", {})
    model = f"challenger: {promoted[0]}" if promoted else "baseline"
    # When none is promoted, the verdict on all of them is no firmer than the closest.
    gates = [challengers[name]["gate"] for name in promoted[:1] or challengers]
    gate = max(gates, key=lambda gate: (gate["promoted"] is not None, gate["close"]), default=None)
    judged = model if promoted else "the challengers, not the baseline that is served"
    envelope = _envelope(baseline, gate, judged) | {"model": model}
    served = {
        "info": {
            "features": serving.get("features"),
            "design": serving.get("design"),
            "scores": serving.get("scores" if promoted else "loco"),
            "challenger_gates": {name: entry["gate"] for name, entry in challengers.items()},
            "caveats": _caveats(tail if promoted else baseline),
        }
    }
    for code, country in countries().items():
        latest = serving.get("latest", {}).get(code)
        about = {"country": code, "name": country.name, "measured": latest is not None}
        served[f"score/{code}"] = about | (latest or dict.fromkeys(("date", "score", "flag")))
    return {f"classifier/{path}": envelope | content for path, content in served.items()}


def _alerts(result: Result) -> Endpoints:
    metrics = result.get("metrics", {})
    where = ", on the relay users of its confirmation" if metrics.get("confirmation") else ""
    judged = f"the event detector, against Tor's rule{where}"
    envelope = _envelope(result, result.get("gate"), judged)
    # Tor's counts need not span the days of the study's panel.
    every, listed = metrics.get("signals", {}), metrics.get("listed", {})
    if spans := every.values():
        first, last = min(s["first"] for s in spans), max(s["last"] for s in spans)
        envelope["dates"] = {"first": first, "last": last}
    parts = ("signals", "held_out", "tor_rule", "confirmation", "outages")
    info = {name: metrics.get(name) for name in parts}
    served: Endpoints = {"info": info | {"gate": result.get("gate"), "caveats": _caveats(result)}}
    for code, country in countries().items():
        signals = metrics.get("countries", {}).get(code, {})
        absence = Absence(code, {"events": result})
        alarms = [a | {"signal": name} for name, part in signals.items() for a in part["alarms"]]
        served[code] = {
            "country": code,
            "name": country.name,
            "monitored": {
                name: {key: value for key, value in part.items() if key not in ("alarms", "weekly")}
                for name, part in signals.items()
            },
            "unwatched": {name: absence.signal(name) for name in every if name not in signals},
            "alarms": sorted(alarms, key=itemgetter("date")),
            "events": [
                {key: value for key, value in event.items() if key != "around"}
                for event in sorted(listed.get(code, []), key=itemgetter("date"))
            ],
        }
    return {f"alerts/{path}": envelope | content for path, content in served.items()}
