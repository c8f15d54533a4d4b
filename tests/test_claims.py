import pytest

from benchmarks.methods import method_of

claims = method_of("claims")


@pytest.mark.parametrize(
    ("interval", "direction", "published", "outcome"),
    [
        ((-4.0, 0.2), -1, -25, "not seen here"),
        ((1, 3), 1, 5, "smaller here"),
        ((1, 6), 1, 5, "carries over"),
        ((6, 9), 1, 5, "larger here"),
        ((-1, 6), 1, 5, "inconclusive"),
        ((-3, -1), 1, 5, "does not carry over"),
        ((-3, -1), -1, None, "carries over"),
        ((-3, 1), -1, None, "inconclusive"),
    ],
)
def test_a_claim_is_judged_by_size_and_direction(interval, direction, published, outcome):
    assert claims.judge(*interval, direction, published) == outcome


def estimate(low, high):
    return {"value": (low + high) / 2, "low": low, "high": high}


def test_the_ledger_tests_each_claim_as_it_is_stated():
    # A fall of few points that is as large a share as the published one.
    fall = {"points": estimate(-0.14, -0.1), "share": estimate(-0.4, -0.3)}
    metrics = {
        "fall": fall,
        "gap": estimate(-0.04, 0.002),
        "least": 0.71,
        "lone": estimate(0.2, 0.2),
    }
    results = {
        "pooling": {"metrics": metrics, "gate": {"promoted": False, "close": False}},
        "zero_shot": {"metrics": {}, "gate": {"promoted": True, "close": True}},
    }
    ledger = claims.Ledger(results)
    ledger.change("Falls by a third", "pooling#result", "fall", 0.75, 0.5)
    ledger.change("Falls by a half", "pooling#result", "fall", 0.24, 0.12)
    ledger.direction("Rises", "pooling#result", "gap", 1)
    ledger.direction("No worse", "pooling#result", "gap", 1, slack=0.05)
    ledger.level("High", "pooling#result", "gap", "above", 0.3, "a caveat")
    ledger.level(
        "Every country", "pooling#why", "least", "above", 0.93, "93%", " (mere arithmetic)"
    )
    ledger.verdict("Fails", "pooling#result")
    ledger.verdict("Passes", "zero_shot#result")
    ledger.direction("From one country", "pooling#result", "lone", 1)
    ledger.direction("Never run", "ssl#why", "steps/network", -1)
    ledger.verdict("Never judged", "ssl#result")
    assert [row["Outcome"] for row in ledger.rows] == [
        "carries over",
        "smaller here",
        "inconclusive",
        "carries over",
        "does not carry over",
        "does not carry over (mere arithmetic)",
        "carries over",
        "inconclusive",
    ]
    assert [words for words, *_ in ledger.untested] == [
        "From one country",
        "Never run",
        "Never judged",
    ]
    assert "(zero_shot.ipynb#sec-zero-shot-result)" in ledger.rows[-1]["Claim"].shown
