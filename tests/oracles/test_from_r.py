"""Each equivalence in docs/from-r.md, against the value that make_equivalences.R computed in R.

The models that test_r_values.py covers are not repeated here.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from oracles.literal import by_fold, with_folds

import statcv

R = json.loads((Path(__file__).parent / "equivalences.json").read_text())
AUTO = with_folds(statcv.datasets.load("auto").head(390))
ELECTION = with_folds(statcv.datasets.load("election").head(202))
FEW = ELECTION.head(60)
CARS, VOTE, VOTES = (
    "mpg ~ horsepower + weight + year",
    "vote ~ age + self_lr",
    "vote ~ age + self_lr + income",
)
LAMBDA = [2, 0.5, 0.1, 0.02]


def close(expected):
    return pytest.approx(expected, rel=1e-6)


def by_column(model, data, **options):
    return statcv.cv(model, data, folds="fold", **options)


def fitted(model, data, alpha):
    return statcv.tune(model, data, {"alpha": [alpha]}, folds="fold")


@pytest.mark.parametrize(
    ("key", "model", "data", "column"),
    [
        ("logit", statcv.logit(VOTE), ELECTION, "p_Dole"),
        ("exposure", statcv.glm("tv_news ~ income", "poisson", exposure="age"), ELECTION, "predicted"),
        ("step", statcv.stepwise("mpg ~ . - origin"), AUTO, "predicted"),
    ],
)
def test_a_model_predicts_as_rs_does(key, model, data, column):
    assert by_column(model, data).predictions[column].head().tolist() == close(R[key])


def test_polynomial_contrasts_give_the_coefficients_of_an_ordered_factor():
    found = by_column("mpg ~ C(origin, contr.poly)", AUTO).coefficients
    assert found.iloc[0].tolist() == close(R["ordered"])


def test_raw_high_powers_are_dropped_as_in_r_but_fewer_of_them():
    result = by_column("mpg ~ poly(year, 12, raw=TRUE)", AUTO)
    assert 0 < result.coefficients.isna().sum(axis=1).max() < R["raw_powers_dropped"]
    assert any("Aliased" in note for note in result.notes)


def test_the_default_cost_of_cv_glm_is_the_brier_score():
    result = statcv.cv(VOTE, FEW, k="loo", metric="brier")
    assert [result.pooled, result.adjusted] == close(R["default_cost"])


def test_a_cost_function_is_a_metric():
    cubed = statcv.Metric(lambda y, yhat: np.mean(abs(y - yhat) ** 3), greater_is_better=False)
    assert statcv.cv("income ~ age", FEW, k="loo", metric=cubed).pooled == close(R["own_cost"])
    cutoff = statcv.Metric(
        lambda y, p: np.mean((y == "Dole") != (p > 0.3)), greater_is_better=False, needs="probability"
    )
    assert statcv.cv(VOTE, FEW, k="loo", metric=cutoff).pooled == close(R["own_cutoff"])


def test_weights_affect_only_the_fit_as_in_cv_glm():
    assert statcv.cv(statcv.ols("income ~ age", "education"), FEW, k="loo").pooled == close(R["weighted"])


def test_cv_glm_scores_the_rows_of_counts_and_statcv_their_trials():
    result = statcv.cv("cbind(tv_news, education) ~ age", FEW, k="loo", metric="brier")
    share, p = FEW.tv_news / (FEW.tv_news + FEW.education), result.predictions.p_success
    assert np.mean((share - p) ** 2) == close(R["counts"])
    trials = FEW.tv_news * (1 - p) ** 2 + FEW.education * p**2
    assert result.pooled == close(trials.sum() / (FEW.tv_news + FEW.education).sum())


def test_caret_averages_over_folds_and_its_rsquared_is_a_squared_correlation():
    result = by_column("mpg ~ weight + year", AUTO, metric=["rmse", "mae"])
    assert result.table["estimate"].tolist() == close([R["caret_cv"]["RMSE"], R["caret_cv"]["MAE"]])
    squared = by_fold(result.predictions, lambda part: part.observed.corr(part.predicted) ** 2)
    assert squared.mean() == close(R["caret_cv"]["Rsquared"])


def test_caret_pools_under_leave_one_out():
    assert statcv.cv("mpg ~ weight + year", AUTO.head(60), k="loo", metric="rmse").pooled == close(
        R["caret_loo"]
    )


def test_time_slices_that_do_not_overlap_are_forward_folds():
    plans = (statcv.folds.forward(k=2, window=window) for window in (None, 130))
    found = [statcv.cv("mpg ~ weight + year", AUTO, folds=plan, metric="rmse").estimate for plan in plans]
    assert found == close(R["caret_slices"])


def test_caret_takes_the_first_level_as_the_event():
    result = by_column(VOTE, ELECTION, metric=["auc", "recall"], positive="Clinton")
    assert result.table["estimate"].tolist() == close([*R["caret_classes"].values()])


@pytest.mark.parametrize(("mix", "expected"), [*zip((1, 0.5, 0), R["glmnet"], strict=True)])
def test_glmnet_divides_the_ridge_part_by_the_deviation_of_a_gaussian_response(mix, expected):
    alpha = 0.5 * (mix + (1 - mix) / AUTO.mpg.std(ddof=0))
    search = fitted(statcv.elastic_net(CARS, l1_ratio=0.5 * mix / alpha), AUTO, alpha)
    assert search.predict(AUTO.head()).tolist() == close(expected)


def test_glmnets_penalty_for_classes_is_statcvs():
    search = fitted(statcv.elastic_net(VOTES, l1_ratio=0.5), ELECTION, 0.05)
    assert search.predict(ELECTION.head(), probabilities=True).iloc[:, 1].tolist() == close(
        R["glmnet_binomial"]
    )


def test_cvm_is_the_estimate_for_equal_folds():
    search = statcv.tune(statcv.lasso(CARS), AUTO.head(388), {"alpha": LAMBDA}, folds="fold")
    assert search.table.set_index("alpha")["estimate"][LAMBDA].tolist() == close(R["cvm_even"])
    assert search.best_min == {"alpha": R["lambda_min"]}


@pytest.mark.parametrize(("key", "weights"), [("cvm", None), ("cvm_weighted", "cylinders")])
def test_cvm_is_the_pooled_error_for_any_folds(key, weights):
    result = by_column(statcv.lasso(CARS, LAMBDA[1], weights=weights), AUTO, score_weights=weights)
    assert result.pooled == close(R[key][1])
    assert result.estimate != close(R[key][1])


def test_cvm_for_classes_is_twice_the_log_loss():
    result = by_column(statcv.lasso(VOTES, 0.02), ELECTION, metric="log_loss")
    assert 2 * result.pooled == close(R["cvm_binomial"][1])


def test_cp_is_alpha_over_the_roots_error():
    root = AUTO.mpg.var(ddof=0)
    table = statcv.tune(statcv.tree("mpg ~ weight + year"), AUTO, folds="fold").table
    assert table["cp"].head().tolist() == close(R["cp"])
    pruned = fitted(statcv.tree("mpg ~ weight + year"), AUTO, 0.02 * root)
    assert pruned.predict(AUTO[::60]).tolist() == close(R["pruned"])
    classes = statcv.tune(statcv.tree("vote ~ self_lr + age"), ELECTION, folds="fold").table
    assert classes["cp"].iloc[0] == close(R["class_cp"])


def test_xerror_is_the_pooled_error_over_the_roots():
    root = AUTO.mpg.var(ddof=0)
    for row in (1, 2, 3):
        alpha = root * np.sqrt(R["cp"][row - 1] * R["cp"][row])
        assert by_column(statcv.tree("mpg ~ weight + year", alpha), AUTO).pooled / root == close(
            R["xerror"][row]
        )
