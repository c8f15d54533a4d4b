import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.gates import Condition, Gate, challenger_gate, pooling_gate
from heldout.evaluation.noise import FixedClassifier
from heldout.evaluation.scores import Scores
from heldout.report import text

COUNTRIES = list("ABCDEFGH")


def random_predictions(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"country": rng.choice(COUNTRIES, 400), "label": rng.random(400) < 0.3})
    rows["label"] = ((rows["label"] & (rows["country"] != "A")) | (rows["country"] == "B")).astype(
        float
    )
    rows["score"] = np.round(0.3 * rows["label"] + 0.7 * rng.random(400), 1)  # with many ties
    return rows.assign(flag=rows["score"] >= 0.5)


def by_scikit_learn(parts):
    rows = pd.concat(parts)
    y, score = rows["label"], rows["score"]
    f1 = [metrics.f1_score(part["label"], part["flag"]) for part in parts if part["label"].any()]
    within = [
        metrics.roc_auc_score(p["label"], p["score"]) for p in parts if p["label"].nunique() == 2
    ]
    return {
        "mean_f1": np.mean(f1),
        "median_f1": np.median(f1),
        "pooled_f1": metrics.f1_score(y, rows["flag"]),
        "auc": metrics.roc_auc_score(y, score),
        "within_auc": np.mean(within),
        "average_precision": metrics.average_precision_score(y, score),
        "brier": metrics.brier_score_loss(y, score),
    }


@pytest.mark.parametrize("seed", range(4))
def test_metrics_and_their_resamples_agree_with_scikit_learn(seed):
    rows, bootstrap = random_predictions(seed), Bootstrap(COUNTRIES, seed, draws=4)
    ours = Scores(rows, bootstrap).summary()
    assert list(bootstrap.picks[0]) == list(range(8))
    for sample, picks in enumerate(bootstrap.picks):
        theirs = by_scikit_learn([rows[rows["country"] == COUNTRIES[pick]] for pick in picks])
        assert {name: e.samples[sample] for name, e in ours.items()} == pytest.approx(
            theirs, abs=1e-6
        )


def test_regression_scores_agree_with_scikit_learn_and_scipy():
    observed, guess = (pd.Series(v, COUNTRIES) for v in np.random.default_rng(0).random((2, 8)))
    bootstrap = Bootstrap(COUNTRIES, 0, draws=3)
    for sample, picks in enumerate(bootstrap.picks):
        pair = observed.iloc[picks], guess.iloc[picks]
        assert bootstrap.r2(observed, guess).samples[sample] == pytest.approx(
            metrics.r2_score(*pair)
        )
        assert bootstrap.rank_correlation(observed, guess).samples[sample] == pytest.approx(
            spearmanr(*pair)[0]
        )


def test_differences_are_paired():
    bootstrap, level = Bootstrap(COUNTRIES, 0), pd.Series(np.arange(8.0), COUNTRIES)
    small_gain = bootstrap.mean(level * 1.001 + 0.01) - bootstrap.mean(level)
    assert small_gain.sign == 1


@pytest.mark.parametrize(
    ("samples", "wording"),
    [
        ([0.03, 0.01, 0.05], "a gain of 3.0"),
        ([-0.03, -0.01, -0.05], "a loss of 3.0"),
        ([0.03, -0.01, 0.05], "an inconclusive change of +3.0"),
        ([0.03, 0.03, 0.03], "an inconclusive change"),
        ([np.nan] * 3, "no change that can be measured"),
    ],
)
def test_words_follow_the_interval(samples, wording):
    assert text.change(Estimate(np.array(samples))).startswith(wording)


def test_a_gate_needs_every_condition_and_no_oracle():
    firm = Condition("firm", Estimate(np.ones(5)), 1)
    shaky = Condition("shaky", Estimate(np.array([1, 1, 1, 1, 0.0])), 1)
    unknown = Condition("unknown", Estimate(np.full(5, np.nan)), 0)
    gates = [Gate([firm]), Gate([firm, shaky]), Gate([firm, unknown]), Gate([firm], oracle=True)]
    assert [(g.promoted, g.support, g.close) for g in gates] == [
        (True, 1, False),
        (True, 0.75, True),
        (False, 1, False),
        (False, 1, False),
    ]


def test_gates_say_yes_to_a_perfect_model_and_no_to_the_baseline_itself():
    rows, bootstrap = random_predictions(0), Bootstrap(COUNTRIES, 0)
    baseline, perfect = (
        Scores(rows, bootstrap),
        Scores(rows.assign(flag=rows["label"] == 1), bootstrap),
    )
    # A has no positive and Z no row, so the share is of the two that can be scored.
    tails = {"named": ["A", "C", "D", "Z"], "positive-poor": []}
    for model, passes in ((perfect, True), (baseline, False)):
        pooling = pooling_gate(model, baseline, tails, 0.039, 0.03, 0.625, 0.02)
        assert (pooling.promoted, pooling.conditions[1].value.value) == (passes, passes)
        assert (
            challenger_gate(model, baseline, baseline, tails, 0.1, 0.03, 0.625, 0.97).promoted
            == passes
        )
    assert not challenger_gate(perfect, baseline, perfect, tails, 0.1, 0.03, 0.625, 0.97).promoted


def test_the_noise_floor_of_two_positives():
    draws = FixedClassifier(hit_rate=0.5, false_alarm_rate=0).f1_draws([2], [70], 4000, 0)
    values, counts = np.unique(draws, return_counts=True)
    assert values == pytest.approx([0, 2 / 3, 1])
    assert counts / 4000 == pytest.approx([0.25, 0.5, 0.25], abs=0.03)
