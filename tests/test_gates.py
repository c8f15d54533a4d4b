from itertools import product

import numpy as np
import pandas as pd
import pytest

from benchmarks.methods import method_of
from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.gates import Condition, Gate, at_every_size, gain_gate
from heldout.evaluation.scores import Scores
from heldout.report import text
from heldout.report.results import as_json

BOOTSTRAP = Bootstrap("ABCDZ", 0)
# Z is clean, and Y has no row.
TAILS = {"named": ["A", "B", "C", "Z", "Y"], "positive-poor": ["D"]}
pooling_gate, design_gate = method_of("pooling").pooling_gate, method_of("tail").design_gate


def run(hits, clean_alarms=0):
    """A to D have ten positives each and no false positive, so F1 is 2h / (10 + h)."""
    flags = [day < found for found in (*hits, clean_alarms) for day in range(10)]
    rows = {"country": np.repeat(list("ABCDZ"), 10), "label": [1.0] * 40 + [0.0] * 10}
    return pd.DataFrame(rows | {"flag": flags, "score": np.array(flags, float)})


def scores(*hits, clean_alarms=0):
    return Scores(run(hits, clean_alarms), BOOTSTRAP)


def values(conditions):
    return [condition.value.value for condition in conditions]


def test_a_gate_needs_every_condition_and_no_oracle():
    firm = Condition("firm", Estimate(np.ones(5)), 1)
    shaky = Condition("shaky", Estimate(np.array([1, 1, 1, 1, 0.0])), 1)
    failed = Condition("failed", Estimate(np.zeros(5)), 1)
    gates = [Gate([firm]), Gate([firm, shaky]), Gate([firm, failed]), Gate([firm], oracle=True)]
    assert [(g.promoted, g.support, g.close) for g in gates] == [
        (True, 1, False),
        (True, 0.75, True),
        (False, 1, False),
        (False, 1, False),
    ]


def test_what_cannot_be_measured_gives_no_verdict():
    firm, failed = (Condition("Known", Estimate(np.full(5, value)), 1) for value in (1.0, 0.0))
    unknown = Condition("Gain in the tail", Estimate(np.full(5, np.nan)), 0)
    assert Gate([firm, unknown]).promoted is None
    assert text.firmness(Gate([firm, unknown])) == "This data cannot measure: gain in the tail."
    assert Gate([failed, unknown]).promoted is False


@pytest.mark.parametrize(("by_seed", "promoted"), [([9] * 9 + [-1], True), ([-9] * 9 + [1], False)])
def test_one_dissenting_seed_makes_a_verdict_close(by_seed, promoted):
    gain = BOOTSTRAP.over_seeds(BOOTSTRAP.mean(pd.Series(v, list("ABCDZ"))) for v in by_seed)
    stored = as_json(Gate([Condition("Gain", gain, 0)]))
    assert stored["seeds"] == {"tried": 10, "passed": 9 if promoted else 1}
    assert (stored["promoted"], stored["support"], stored["close"]) == (promoted, 1, True)


def test_a_method_must_pass_at_every_size():
    passed, failed = (Gate([Condition("Gain", Estimate(np.full(5, v)), 1)]) for v in (1.0, 0.0))
    for small, full in product((passed, failed), repeat=2):
        gate = at_every_size({"small": small, "full": full})
        assert gate.promoted == (small is passed and full is passed)
        assert [condition.name for condition in gate.conditions] == [
            "Gain, at small",
            "Gain, at full",
        ]
    for sizes in ({"full": passed}, {"small": passed, "full": passed}):
        assert at_every_size(sizes, oracle=True).promoted is False


def test_a_verdict_that_an_equally_fair_method_disputes_is_close():
    firm = [Condition("Gain", Estimate(np.ones(5)), 1)]
    assert [Gate(firm, disputed=disputed).close for disputed in (False, True)] == [False, True]


def test_poolings_gate_by_hand():
    baseline = scores(5, 5, 5, 5)
    gate = pooling_gate(scores(10, 10, 5, 5), baseline, TAILS)
    assert values(gate.conditions) == pytest.approx([1 / 6, 2 / 3, 1 / 6])
    assert values([*gate.as_published, *gate.other_tail]) == pytest.approx([5 / 6, 2, 0])
    assert gate.promoted
    assert pooling_gate(scores(10, 5, 5, 10), baseline, TAILS).promoted is False


def test_the_tails_share_is_judged_seed_by_seed():
    by_seed = Scores([run((10, 5, 5, 5)), run((5, 10, 5, 5)), run((5, 5, 10, 5))], BOOTSTRAP)
    gate = pooling_gate(by_seed, scores(5, 5, 5, 5), TAILS)
    # Each of the three gains on average, but only one does in any run.
    assert gate.conditions[1].value.value == pytest.approx(1 / 3)


def test_pretrainings_gate_needs_both_tests():
    ssl_gate = method_of("ssl").ssl_gate
    rival = dict.fromkeys(("stratified", "loco"), scores(5, 5, 5, 5))
    better = {"stratified": scores(10, 10, 5, 5), "loco": scores(10, 10, 10, 5)}
    gate = ssl_gate(better, rival)
    assert values(gate.conditions) == pytest.approx([6 / 7 - 2 / 3, 1 / 3])
    assert gate.promoted
    for test in better:
        assert ssl_gate(better | {test: rival[test]}, rival).promoted is False


def test_a_designs_gate_by_hand():
    baseline = scores(10, 5, 5, 5)
    gate = design_gate(scores(10, 10, 10, 5), baseline, baseline, TAILS)
    # A is perfect already, so the tail's share is of B and C.
    assert values(gate.conditions) == pytest.approx([1 / 6, 14 / 15 - 10 / 13, 1, 0])
    assert gate.promoted
    perfect = scores(10, 10, 10, 10)
    assert design_gate(perfect, baseline, perfect, TAILS).promoted is False


@pytest.mark.parametrize(("alarms", "promoted"), [(2, True), (3, False)])
def test_no_gate_of_ours_is_passed_by_flagging_clean_countries(alarms, promoted):
    baseline, method = scores(5, 5, 5, 5, clean_alarms=2), scores(*[10] * 4, clean_alarms=alarms)
    gates = [
        gain_gate(method, baseline, 0.039),
        design_gate(method, baseline, baseline, TAILS),
    ]
    assert [gate.promoted for gate in gates] == [promoted] * 2
