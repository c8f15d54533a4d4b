import pytest
from heldout.report.claims import UNTESTED, Referee, judge


@pytest.mark.parametrize(
    ("interval", "direction", "published", "outcome"),
    [
        ((-4.0, 0.2), -1, -25, "smaller here"),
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
    assert judge(*interval, direction, published) == outcome


def estimate(low, high):
    return {"value": (low + high) / 2, "low": low, "high": high}


def test_the_referee_tests_each_claim_as_it_is_stated():
    metrics = {"fall": estimate(-0.04, 0.002), "least": 0.71, "lone": estimate(0.2, 0.2)}
    results = {
        "pooling": {"metrics": metrics, "gate": {"promoted": False, "close": False}},
        "zero_shot": {"metrics": {}, "gate": {"promoted": True, "close": True}},
    }
    referee = Referee(results)
    referee.difference("Falls", "pooling#result", "fall", -0.25)
    referee.within("No worse", "pooling#result", "fall", 0.05)
    referee.level("Low", "pooling#result", "fall", "above", 0.3, "a caveat")
    referee.minimum("Every country", "pooling#why", "least", 0.93)
    referee.mark_arithmetic()
    referee.verdict("Fails", "pooling#result")
    referee.verdict("Passes", "zero_shot#result")
    referee.difference("From one country", "pooling#result", "lone", "+")
    referee.difference("Never run", "ssl#why", "steps/network", "-")
    referee.verdict("Never judged", "ssl#result")
    assert [claim.outcome for claim in referee.claims] == [
        "smaller here",
        "carries over",
        "does not carry over",
        "does not carry over (mere arithmetic)",
        "carries over",
        "inconclusive",
        *[UNTESTED] * 3,
    ]
    table = referee.table()
    assert len(table) == 6
    assert "(zero_shot.ipynb#sec-zero-shot-result)" in table["Claim"].iloc[-1].shown
