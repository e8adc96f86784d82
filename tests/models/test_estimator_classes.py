"""An estimator keeps its own decision, and shares statcv's positive class."""

import numpy as np
import pytest
from oracles.literal import held_out, with_folds
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcv

VOTES = with_folds(statcv.datasets.load("election").head(240), 3)
VOTES = VOTES.assign(won=(VOTES.vote == "Dole") * 1, said=np.where(VOTES.vote == "Dole", "Yes", "no"))
COLUMNS = ["self_lr", "age"]


class NumbersOnly(LogisticRegression):
    """It refuses other labels than 0 and 1, as XGBoost does."""

    def fit(self, x, y):
        if set(y) != {0, 1}:
            raise ValueError("Invalid classes inferred from unique values of y")
        return super().fit(x, y)


def run(left, estimator, **options):
    return statcv.cv(statcv.estimator(f"{left} ~ self_lr + age", estimator), VOTES, folds="fold", **options)


def literal(estimator, method, left="won"):
    def predict(train, test):
        return getattr(clone(estimator).fit(train[COLUMNS], train[left]), method)(test[COLUMNS])

    return held_out(VOTES, predict)


def test_classes_come_from_its_own_predict_unless_a_threshold_is_given(tmp_path):
    eager = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    own, given = run("won", eager), run("won", eager, threshold=0.5)
    np.testing.assert_array_equal(own.predictions["predicted"], literal(eager, "predict"))
    np.testing.assert_array_equal(given.predictions["predicted"], literal(LogisticRegression(), "predict"))
    assert ["probability" in dict(each.summary().facts)["Classes"] for each in (own, given)] == [False, True]
    chosen = statcv.best_of([statcv.estimator("won ~ self_lr + age", eager), "won ~ 1"], k=3)
    assert (
        statcv.cv(chosen, VOTES, folds="fold", metric="recall").estimate
        == run("won", eager, metric="recall").estimate
    )
    own.save(tmp_path / "run.json")
    assert statcv.load(tmp_path / "run.json").predictions.equals(own.predictions)


@pytest.mark.parametrize(("left", "positive"), [("said", "Yes"), ("vote", "Dole"), ("I(1 - won)", 0)])
def test_its_class_one_is_the_positive_class(left, positive):
    rising = HistGradientBoostingClassifier(monotonic_cst=[1, 0], max_iter=5)
    for estimator in (rising, NumbersOnly()):
        found = run(left, estimator, positive=positive).predictions[f"p_{positive}"]
        np.testing.assert_allclose(found, literal(estimator, "predict_proba")[:, 1])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda weights: make_pipeline(StandardScaler(), LogisticRegression(class_weight=weights)),
        lambda weights: GridSearchCV(LogisticRegression(), {"class_weight": [weights]}, cv=2),
    ],
)
def test_a_class_weight_by_label_still_works(wrap):
    estimator = wrap({"Yes": 9, "no": 1})
    expected = literal(wrap({1: 9, 0: 1}), "predict_proba")[:, 1]
    np.testing.assert_allclose(run("said", estimator).predictions["p_Yes"], expected)
    assert "Yes" in repr(estimator)


def test_it_keeps_the_users_labels_where_their_order_agrees():
    assert run("vote", LogisticRegression()).fit(1).classes_.tolist() == ["Clinton", "Dole"]


def test_one_that_stays_fitted_when_cloned_is_refused():
    frozen = FrozenEstimator(LinearRegression().fit(VOTES[["age"]].to_numpy(), VOTES.won))
    for estimator in (frozen, make_pipeline(StandardScaler(), frozen)):
        with pytest.raises(statcv.StatcvError, match="FrozenEstimator stays fitted"):
            statcv.estimator("won ~ age", estimator)
