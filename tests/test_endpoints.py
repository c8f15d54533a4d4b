from copy import deepcopy

import pytest
import requests

from heldout.build.endpoints import endpoints
from heldout.countries import countries
from heldout.paths import committed_results
from heldout.report.results import read_results


@pytest.mark.parametrize(
    ("folder", "study", "kind"),
    [("", "ooni-2022", "measured"), ("simulated/", "simulated", "simulated")],
)
def test_endpoints_over_http(site, folder, study, kind):
    def get(path):
        content = requests.get(f"{site}{folder}v1/{path}", timeout=10).json()
        assert (content["study"], content["kind"], content["dates"]["last"]) == (
            study,
            kind,
            "2022-12-30",
        )
        assert content["verdict"] in ("promoted", "not promoted")
        return content

    coverage = get("forecast/zero-shot/coverage")
    assert coverage["predicted"] == sorted(countries())
    for code in countries():
        forecast = get(f"forecast/zero-shot/{code}")
        low, high = forecast["interval_90"]
        assert 0 <= low <= forecast["estimate"] <= high <= 1
        assert forecast["measured"] == (code in coverage["measured"])
    assert not get("forecast/zero-shot/AQ")["measured"]
    info = get("forecast/zero-shot/info")
    assert len(info["candidates"]) == 5
    assert all(info[part] for part in ("scores", "tail_evaluation", "gate", "caveats"))
    assert 0 < get("classifier/info")["scores"]["mean_f1"]["value"] < 1
    assert 0 <= get("classifier/score/IR")["score"] <= 1
    assert get("classifier/score/AQ")["score"] is None


def test_the_baseline_is_served_unless_a_challenger_is_promoted():
    results = deepcopy(read_results(committed_results("ooni-2022")))
    challengers = results["tail"]["metrics"]["challengers"]
    for entry in challengers.values():
        entry["gate"]["promoted"], entry["latest"] = (
            False,
            {"IR": {"date": "2022-12-30", "score": 0.123, "flag": True}},
        )
    served = endpoints(results)["v1/classifier/score/IR"]
    assert (served["model"], served["score"]) == (
        "baseline",
        results["baseline"]["metrics"]["latest"]["IR"]["score"],
    )
    assert served["verdict"] == "not promoted"
    assert served["verdict_of"].startswith("the challengers, not the baseline")
    name = list(challengers)[-1]
    challengers[name]["gate"]["promoted"] = True
    served = endpoints(results)["v1/classifier/score/IR"]
    assert (served["model"], served["score"], served["verdict"]) == (
        f"challenger: {name}",
        0.123,
        "promoted",
    )
    assert served["verdict_of"] == served["model"]
