import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest, spearmanr
from sklearn import metrics

from benchmarks.methods import method_of
from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.metrics import f1_interval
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
        "clean_false_alarms": sum(p["flag"].sum() for p in parts if not p["label"].any()),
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
        ([0.03, -0.01, 0.05], "no clear change (+3.0"),
        ([0.03, 0.03, 0.03], "no clear change"),
        ([np.nan] * 3, "no change that can be measured"),
    ],
)
def test_words_follow_the_interval(samples, wording):
    assert text.change(Estimate(np.array(samples))).startswith(wording)


@pytest.mark.parametrize("counts", [(3, 1, 2), (0, 4, 1), (40, 25, 9), (5, 0, 0)])
def test_the_f1_interval_is_wilsons_on_the_days_flagged_or_positive(counts):
    shares = binomtest(counts[0], sum(counts)).proportion_ci(0.95, "wilson")
    assert np.array(f1_interval(*counts)) == pytest.approx(
        [2 * share / (1 + share) for share in shares], abs=1e-4
    )
    assert np.isnan(f1_interval(0, 3, 0)).all()


def test_an_estimate_is_the_mean_over_seeds_and_its_interval_resamples_them():
    bootstrap = Bootstrap(COUNTRIES, 0, draws=4000)
    # Every country agrees within a seed, so only the seeds can give the interval a width.
    levels = [0.0, 0, 0, 1]
    mean = bootstrap.over_seeds(bootstrap.mean(pd.Series(level, COUNTRIES)) for level in levels)
    assert (mean.value, list(mean.by_seed)) == (0.25, levels)
    assert mean.interval == tuple(binom.ppf([0.025, 0.975], 4, 0.25) / 4)


def test_seeds_are_paired_too():
    bootstrap, runs = Bootstrap(COUNTRIES, 0), [random_predictions(0)] * 3
    runs = [
        rows.assign(flag=rows["score"] >= cut)
        for rows, cut in zip(runs, (0.3, 0.5, 0.7), strict=True)
    ]
    one, other = Scores(runs, bootstrap), Scores(runs, bootstrap)
    assert (one.mean_f1 - other.mean_f1).interval == (0, 0)
    assert one.mean_f1.value == pytest.approx(np.mean([by_country_f1(rows) for rows in runs]))


def by_country_f1(rows):
    return by_scikit_learn([days for _, days in rows.groupby("country")])["mean_f1"]


def test_the_noise_floor_of_two_positives():
    draws = method_of("tail").f1_by_luck(np.array([2]), 70, hit_rate=0.5, false_rate=0, seed=0)
    values, counts = np.unique(draws, return_counts=True)
    assert values == pytest.approx([0, 2 / 3, 1])
    assert counts / 4000 == pytest.approx([0.25, 0.5, 0.25], abs=0.03)
