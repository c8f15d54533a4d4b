"""The gates pass on a planted effect in worlds other than the book's, and fail without one."""

from benchmarks.methods import method_of


def verdicts(gates):
    return [gate.promoted for gate in gates.values()]


def test_pooling():
    assert verdicts(method_of("pooling").controls(seed=1)) == [True, False]


def test_zero_shot():
    assert verdicts(method_of("zero_shot").controls(seed=43)) == [True, False]


def test_pretraining_against_no_pretraining_and_against_the_trees():
    assert list(map(verdicts, method_of("ssl").controls(seed=1))) == [[True, False]] * 2
