"""Whether Voidly's reports agree with their own tables. None of our data is used."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from heldout.countries import country_name
from heldout.methods.pooling import weight
from heldout.published import PUBLISHED
from heldout.report import tables, text

_SAID, _BASELINE, _POOLING, _ZERO_SHOT = (
    PUBLISHED[part] for part in ("statements", "baseline", "pooling", "zero_shot")
)
_TAIL = pd.DataFrame(_ZERO_SHOT["tail"]).set_index("country")
_ERROR = (_TAIL["predicted"] - _TAIL["observed"]).abs()
_OWN_TABLE, _TWO_REPORTS = "disagrees with its own table", "the two reports differ"
# A statement, what the figures give, whether they agree, and the reading where they do not.
Check = tuple[str, str, bool, str]


def _names(codes: Any) -> str:
    return text.listing(map(country_name, codes))


def _on_the_classifier() -> Iterator[Check]:
    perfect = _SAID["near_perfect"]
    scores = [_BASELINE["country_f1"][code] for code in perfect["countries"]]
    yield (
        f"{_names(perfect['countries'])} have an F1 near {text.score(perfect['f1'], 0)}",
        f"Another report gives {text.listing(map(text.score, scores))}",
        min(scores) >= perfect["f1"] - 0.05,
        _TWO_REPORTS,
    )
    full, own = _BASELINE["with_contagion"], _BASELINE["own_features"]
    for metric, title in (("stratified_f1", "F1 on shuffled days"), ("median_f1", "median F1")):
        stated, found = _SAID["contagion_gain"][metric], full[metric] - own[metric]
        agrees, mixed = abs(found - stated) <= 0.005, full[metric] - own["mean_f1"]
        finding = f"They add {text.score(found)}"
        if not agrees and abs(mixed - stated) <= 0.005:
            finding += f". The new median less the old mean is {text.score(mixed)}"
        yield (
            f"Neighbours add {text.score(stated, 0)} points of {title}",
            finding,
            agrees,
            _OWN_TABLE,
        )


def _on_the_tail() -> Iterator[Check]:
    fewest, most = _SAID["tail_positive_days"]
    yield (
        f"Tail countries have fewer than {_SAID['tail_incidents_below']} incidents each",
        f"Another report gives {fewest} to {most} positive days",
        most < _SAID["tail_incidents_below"],
        "unclear: an incident may last several days",
    )
    smallest = min(_POOLING["rows"].values())
    for k, stated in _SAID["least_weight"].items():
        w = float(weight(smallest, int(k)))
        yield (
            f"At k = {k}, every tail country keeps {text.percent(stated)} of its own score",
            f"The fewest listed rows, {smallest}, give {text.percent(w, 1)}",
            w >= stated - 0.005,
            _OWN_TABLE,
        )
    extra = sorted({*_POOLING["rows"], *_POOLING["positives"]} - set(_TAIL.index))
    finding = f"Only the pooling report lists {_names(extra)}"
    yield "The reports share one tail", finding, not extra, _TWO_REPORTS


def _on_zero_shot() -> Iterator[Check]:
    win, gain = _SAID["zero_shot_win"], _TAIL["gain"]
    finding = f"Its gain is {text.number(gain[win], 0)} points"
    yield f"{country_name(win)} is a zero-shot win", finding, gain[win] > 0, _OWN_TABLE
    gulf, (least, most) = _ERROR[_SAID["gulf_errors"]["countries"]], _SAID["gulf_errors"]["range"]
    yield (
        f"The errors for {_names(gulf.index)} are {least * 100:.0f} to {most * 100:.0f} points",
        f"They are {text.listing(text.score(miss, 0) for miss in gulf)}",
        gulf.between(least - 0.01, most + 0.01).all(),
        _OWN_TABLE,
    )
    gainers, median = _ZERO_SHOT["tail_gainers"], 100 * _ZERO_SHOT["median_gain"]
    yield (
        f"{gainers} tail countries gain, by a median of {median:.1f} points",
        f"{(gain > 0).sum()} gain, by a median of {gain.median():.0f}",
        (gain > 0).sum() == gainers and abs(gain.median() - median) <= 0.5,
        _OWN_TABLE,
    )


def statements() -> pd.DataFrame:
    """Each statement beside the arithmetic, which allows for rounding."""
    checks = [*_on_the_classifier(), *_on_the_tail(), *_on_zero_shot()]
    return pd.DataFrame(
        {
            "Statement": statement,
            "Reading": "agrees" if agrees else otherwise,
            "From their figures": tables.published(finding),
        }
        for statement, finding, agrees, otherwise in checks
    )


def zero_shot_firmness(constant: float) -> dict[str, Any]:
    """How narrowly the published gate passed, and how guessing `constant` would have fared."""
    from scipy.stats import binom

    gain, observed = _TAIL["gain"], _TAIL["observed"]
    gainers, needed = (gain > 0).sum(), np.ceil(_ZERO_SHOT["gate"]["tail_share"] * len(gain))
    constant_gain = (_ZERO_SHOT["flat_prior"] - observed).abs() - (constant - observed).abs()
    return {
        "countries": len(gain),
        "gainers": int(gainers),
        "spare_countries": int(gainers - needed),
        "narrowest": gain[gain > 0].idxmin(),
        "narrowest_gain": gain[gain > 0].min() / 100,
        "sign_test_p": binom.sf(gainers - 1, len(gain), 0.5),
        "tail_correlation": observed.corr(_TAIL["predicted"]),
        "covered": int((1.645 * _ZERO_SHOT["residual_sd"] >= _ERROR).sum()),
        "constant_gainers": int((constant_gain > 0).sum()),
        "constant_median_gain": constant_gain.median(),
        "constant_passes": (constant_gain > 0).sum() >= needed and constant_gain.median() >= 0,
    }
