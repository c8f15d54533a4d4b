"""One entry a country, gathered from the chapters' results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from heldout.countries import countries, country_name
from heldout.panel.table import FEW_POSITIVES
from heldout.report import text

Metrics = Mapping[str, Mapping[str, Any]]


def country_index(codes: Iterable[str]) -> str:
    links = (f"[{text.names([code])}](#country-{code})" for code in sorted(codes, key=country_name))
    return '<div class="country-index">\n\n' + " · ".join(links) + "\n\n</div>"


def country_cards(
    counts: pd.DataFrame, metrics: Metrics, tails: Mapping[str, Sequence[str]]
) -> str:
    cards = []
    for code in sorted(counts.index, key=country_name):
        found = {
            chapter: metrics.get(chapter, {}).get("countries", {}).get(code)
            for chapter in ("baseline", "pooling", "ssl", "zero_shot")
        }
        member = [f"In the {name} tail." for name, tail in tails.items() if code in tail]
        lines = [*_facts(counts.loc[code], found), _caveat(counts.loc[code])]
        cards.append(
            f"## {text.names([code])} ({code}) {{#country-{code} .unnumbered .unlisted}}\n\n"
            f"{' '.join([text.escape(countries()[code].subregion) + '.', *member])}\n\n"
            + "\n".join(f"- {line}" for line in lines if line)
        )
    return "\n\n".join(cards)


def _facts(counts: pd.Series, found: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"**Days:** {counts['rows']} with tests, {counts['labelled']} labelled, "
        f"{counts['positives']} positive."
    )
    enough = counts["positives"] >= FEW_POSITIVES
    if held_out := found["baseline"]:
        line = (
            f"**Baseline, held out:** positives found, {held_out['hits']}; false alarms, "
            f"{held_out['false_alarms']}."
        )
        if counts["positives"]:
            interval = f"{text.number(held_out['f1_low'])} to {text.number(held_out['f1_high'])}"
            line += (
                f" F1 {text.number(held_out['f1'])} ({interval})."
                if enough
                else f" F1 lies in {interval}."
            )
        yield line
    if enough and found["pooling"]:
        yield f"**With partial pooling:** F1 {text.number(found['pooling']['f1'])}."
    if enough and (network := found["ssl"]):
        yield (
            f"**Pretrained network:** F1 {text.number(network['f1'])}, against "
            f"{text.number(network['trees_f1'])} for trees on the same labels."
        )
    if rate := found["zero_shot"]:
        estimate, low, high = (f"{rate[part]:.1%}" for part in ("estimate", "low", "high"))
        seen = (
            "too few tests to check it"
            if rate["observed"] is None
            else f"observed {rate['observed']:.1%}"
        )
        yield (
            f"**Long-run block rate:** predicted {estimate} (90% interval {low} to {high}); {seen}."
        )


def _caveat(counts: pd.Series) -> str:
    if not counts["labelled"]:
        return "**Caveat:** no day has a label, so nothing is scored."
    if not counts["positives"]:
        return "**Caveat:** with no positive day, there is no F1."
    if counts["positives"] < FEW_POSITIVES:
        return "**Caveat:** with so few positives, a single F1 would be mostly luck."
    if counts["positives"] >= 0.9 * counts["labelled"]:
        return (
            "**Caveat:** nearly every day is positive, so flagging them all would score well too."
        )
    return ""
