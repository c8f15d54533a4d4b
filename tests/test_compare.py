import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import heldout
from heldout.errors import HeldOutError, Unsupported
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import leave_one_country_out
from heldout.methods.any_classifier import AnyClassifier
from support import ROOT

pytestmark = pytest.mark.usefixtures("one_worker")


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
        make_pipeline(StandardScaler(), LogisticRegression(alpha=0.01)),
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
    models = [LinearSVC(), HistGradientBoostingClassifier(max_iter=2)]
    models.append(make_pipeline(SimpleImputer(add_indicator=True), LinearSVC()))
    assert [AnyClassifier.probing(m, small.panel).imputes for m in models] == [True, False, False]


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


class Plain(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.inner_ = LogisticRegression().fit(x, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, x):
        return self.inner_.predict_proba(x)

    def predict(self, x):
        return self.inner_.predict(x)


class Column(Plain):
    def predict(self, x):
        return super().predict(x)[:, None]


class Renamed(Plain):
    def __init__(self, negative, positive):
        self.negative, self.positive = negative, positive

    def fit(self, x, y):
        return super().fit(x, np.where(y, self.positive, self.negative))


class Reversed(Plain):
    def fit(self, x, y):
        self.classes_ = super().fit(x, y).classes_[::-1]
        return self

    def predict_proba(self, x):
        return super().predict_proba(x)[:, ::-1]


@pytest.mark.parametrize(
    "model",
    [
        Column(),
        Renamed("0", "1"),
        Renamed(False, True),
        Renamed(-1, 1),
        Renamed("no", "yes"),
        Renamed("open", "blocked"),
        Reversed(),
    ],
    ids=repr,
)
def test_the_form_of_a_models_answers_changes_no_prediction(small, model):
    found, expected = (heldout.compare(small, each).predictions for each in (model, Plain()))
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)


class Diverges(Plain):
    def __init__(self, score, rows):
        self.score, self.rows = score, rows

    def predict_proba(self, x):
        return super().predict_proba(x) if len(x) > self.rows else np.full((len(x), 2), self.score)


@pytest.mark.parametrize("rows", [40, 1000], ids=["in a fold alone", "always"])
def test_scores_that_are_no_numbers_name_the_model_and_the_fold(small, rows):
    with pytest.raises(HeldOutError, match=r"Diverges gave NaN .* fold 1, which holds out Iran"):
        heldout.compare(small, Diverges(np.nan, rows))


class Remembers:
    """Holds a fitted model where nothing can see it, and ignores its training rows."""

    def __init__(self, fitted):
        self.predict_proba = lambda x: fitted.predict_proba(x)

    def fit(self, x, y):
        return self


@pytest.fixture(scope="module")
def fitted(small):
    x = small.panel.features.to_numpy("float32")
    return RandomForestClassifier(20, random_state=0).fit(x, small.panel.labels.astype(int))


@pytest.mark.parametrize(
    "wrap",
    [
        FrozenEstimator,
        Remembers,
        lambda model: make_pipeline(FrozenEstimator(model)),
        lambda model: CalibratedClassifierCV(FrozenEstimator(model)),
    ],
    ids=["frozen", "hidden", "in a pipeline", "calibrated in each fold"],
)
def test_a_model_that_was_fitted_beforehand_is_never_promoted(small, fitted, wrap):
    result = heldout.compare(small, wrap(fitted))
    assert result.scores.mean_f1.value > 0.95
    assert not result.promoted
    assert "nothing was held out" in " ".join(repr(result).split())


def test_a_split_of_ones_own_refuses_such_a_model(small, fitted):
    with pytest.raises(HeldOutError, match="fitted beforehand"):
        cross_predict(small.panel, FrozenEstimator(fitted), leave_one_country_out(small.panel))


def test_a_fitted_model_that_can_learn_again_is_fitted_anew(small, fitted):
    found, expected = (heldout.compare(small, each) for each in (fitted, clone(fitted)))
    assert found.predictions.equals(expected.predictions)
    assert not found.leak


def gap(days):
    return (days["x"] - days["y"]).rename("gap")


def by_date(days):
    return days.sort_values("date").reset_index(drop=True)


@pytest.mark.parametrize(
    "features",
    [
        lambda days: gap(by_date(days)),
        lambda days: gap(by_date(days)).to_numpy(),
        lambda days: gap(days.sort_values("x", ignore_index=True)),
        lambda days: gap(days.iloc[::-1]).to_numpy(),
    ],
)
def test_values_that_would_land_on_the_wrong_rows_are_refused(small, features):
    with pytest.raises(HeldOutError, match="wrong days"):
        heldout.compare(small, features=features)


def test_renumbered_rows_that_keep_their_country_and_date_are_put_back(small):
    found = heldout.compare(small, features=lambda days: by_date(days).assign(gap=gap))
    assert found.predictions.equals(heldout.compare(small, features=gap).predictions)


def test_columns_can_be_chosen_by_name(small, table):
    chosen = ColumnTransformer([("keep", "passthrough", ["x", "y"])])
    expected = heldout.compare(table.drop(columns="z"), LogisticRegression()).predictions["score"]
    for result in (
        heldout.compare(small, LogisticRegression(), features=["x", "y"]),
        heldout.compare(small, make_pipeline(chosen, LogisticRegression())),
    ):
        np.testing.assert_allclose(result.predictions["score"], expected, atol=1e-4)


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
        ({"features": ["x", "w"]}, "No feature is named 'w'"),
        ({"model": Diverges(7.0, 1000)}, "numbers from 0 to 1"),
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
