import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import heldout
from heldout.errors import HeldOutError, Unsupported
from heldout.methods.any_classifier import AnyClassifier
from support import ROOT


@pytest.fixture(scope="module")
def table():
    """The label follows x - y, which shallow trees learn slowly and a line learns at once."""
    rng = np.random.default_rng(0)
    days = pd.MultiIndex.from_product(
        [["IR", "JO", "NO", "NA", "TN", "JP"], pd.date_range("2022-01-01", periods=40)]
    ).to_frame(index=False, name=["country", "date"])
    x, gap, z = 10 * rng.normal(size=len(days)), *rng.normal(size=(2, len(days)))
    z[::7] = np.nan
    return days.assign(label=(gap > 0.5) * 1, x=x, y=x - gap - 0.1 * rng.normal(size=len(x)), z=z)


@pytest.fixture(scope="module")
def small(table):
    return heldout.load(table, {"booster.trees": 20, "seeds": 3})


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        make_pipeline(StandardScaler(), LogisticRegression(C=100)),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
    ],
)
def test_predictions_are_scikit_learns_own(small, model):
    result, panel = heldout.compare(small, model), small.panel
    expected = cross_val_predict(
        make_pipeline(SimpleImputer(), model),
        panel.features.astype("float32"),
        panel.labels,
        groups=panel.rows["country"],
        cv=LeaveOneGroupOut(),
    )
    assert list(result.predictions["flag"]) == list(expected == 1)
    assert result.promoted
    assert result.table.loc["mean_f1", "low"] > 0
    assert result.countries["difference"].mean() == pytest.approx(result.gains["mean_f1"].value)
    assert result.gate.seeds == {"tried": 1, "passed": 1}


def test_a_random_model_runs_under_every_seed(small):
    result = heldout.compare(small, RandomForestClassifier(3, random_state=0))
    assert len(set(result.gains["auc"].by_seed)) == result.gate.seeds["tried"] == 3


def test_only_a_model_that_needs_it_gets_its_gaps_filled(small):
    x, y = small.panel.features.to_numpy("float32"), small.panel.labels.astype(int)
    models = [LinearSVC(), HistGradientBoostingClassifier(max_iter=2)]
    models.append(make_pipeline(SimpleImputer(add_indicator=True), LinearSVC()))
    assert [AnyClassifier.probing(m, x, y).imputes for m in models] == [True, False, False]


@pytest.mark.parametrize(
    "features",
    [
        lambda days: days["x"] - days["y"],
        lambda days: (days["x"] - days["y"]).to_numpy(),
        lambda days: days.assign(gap=days["x"] - days["y"]).sort_values("z"),
    ],
)
def test_a_useful_feature_is_promoted(small, features):
    result = heldout.compare(small, features=features)
    assert result.promoted
    assert result.scores.auc.value > 0.98


@pytest.mark.parametrize("model", [None, LinearSVC()])
def test_a_feature_made_of_the_label_gains_nothing(small, model):
    def leaky(days):
        return days.groupby("country")["label"].transform(lambda y: y.rolling(2, 1).mean())

    result = heldout.compare(small, model, features=lambda days: leaky(days).rename("recent"))
    honest = heldout.compare(small, model)
    assert (result.scores.auc - honest.scores.auc).sign <= 0
    assert model or not result.promoted


def test_it_reads_well_in_a_terminal_and_a_notebook(small):
    result = heldout.compare(small)
    for shown in (repr(result), result._repr_markdown_()):
        assert shown.startswith("Not promoted. This makes no clear difference to mean F1")
        assert re.search(rf"Mean F1[ |]+{100 * result.table.iloc[0, 0]:.1f}", shown)
        assert "False positives in clean countries" in shown
    assert max(map(len, repr(result).splitlines())) <= 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": LinearSVC}, "must be a scikit-learn classifier"),
        ({"model": LinearRegression()}, "neither predict_proba"),
        ({"features": lambda days: None}, "must return its new columns"),
        ({"features": lambda days: days}, "no new column"),
        ({"features": lambda days: days.assign(x=0)}, "changed the column x"),
        ({"features": lambda days: days.groupby("country")["x"].mean()}, "use transform"),
        ({"features": lambda days: days.assign(name="a")}, "does not hold numbers"),
    ],
)
def test_mistakes_are_named(small, options, message):
    with pytest.raises(HeldOutError, match=message):
        heldout.compare(small, **options)


def test_one_country_with_positives_gets_no_verdict(table):
    with pytest.raises(Unsupported, match="Only one country has a positive"):
        heldout.compare(table.assign(label=table["label"] * (table["country"] == "IR")))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_documented_examples_run(page, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    exec("\n".join(blocks), {})
    assert "promoted" in capsys.readouterr().out.lower()
