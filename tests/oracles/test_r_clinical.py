"""Start-stop times, competing risks, penalised Cox and pooling against the values of make_clinical.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statcv
from statcv.numerics.inference.meta_analysis import random_effects

R = json.loads((Path(__file__).parent / "clinical.json").read_text())
DATA, HORIZON = pd.DataFrame(R["d"]), R["horizon"]
TABLES = {"d": DATA, "pieces": pd.DataFrame(R["pieces"]).merge(DATA, on="id")}
TIMED = [f"brier({HORIZON})", f"auc({HORIZON})"]
COX = "Surv(time, died) ~ x + z"
pytestmark = pytest.mark.filterwarnings("ignore:.*follow-up")


def each(cases):
    return pytest.mark.parametrize("case", R[cases], ids=lambda case: case.get("formula"))


@each("start_stop")
def test_start_stop_times_agree_with_coxph(case):
    model, data = statcv.cox(case["formula"], case["weights"]), TABLES[case["table"]]
    final = statcv.fit(model, data)
    results = final.results()
    order = np.argsort(results.params.to_numpy())
    assert_allclose(results.params.iloc[order], case["coefficients"], 1e-6)
    assert_allclose(results.bse.iloc[order], case["se"], 1e-6)
    assert results.llf == pytest.approx(case["log_likelihood"], 1e-9)
    if case["survival"]:
        assert_allclose(final.predict(data[:6], times=HORIZON)[HORIZON], case["survival"], 1e-6)
    if case["c_index"]:
        assert_allclose(
            statcv.cv(model, data, folds="fold", groups="id").scores.c_index, case["c_index"], 1e-9
        )


@each("competing")
def test_competing_risks_agree_with_csc_and_score(case):
    model = statcv.cox(case["formula"], cause=case["cause"])
    result = statcv.cv(model, DATA, folds="fold", metric=TIMED, censoring=case["censoring"])
    assert_allclose(result.predict(DATA[:6], times=HORIZON)[HORIZON], case["risk"], 1e-6)
    if "brier" in case:
        assert_allclose(result.table.pooled, [case["brier"], case["auc"]], 1e-6)


def test_weighted_competing_risks_are_the_product_limit_of_weighted_fits():
    final = statcv.fit(statcv.cox("Surv(month, status) ~ x + z", "w", cause=1), DATA)
    assert_allclose(final.predict(DATA[:6], times=HORIZON)[HORIZON], R["weighted_risk"], 1e-6)


def test_with_no_predictors_the_risk_is_aalen_and_johansens():
    final = statcv.fit(statcv.cox("Surv(month, status) ~ 1", cause=1), DATA)
    assert final.predict(DATA[:1], times=HORIZON).iloc[0, 0] == pytest.approx(R["aalen_johansen"], 1e-10)


def test_the_c_index_keeps_rows_of_another_cause_at_risk():
    data = DATA.assign(rank=DATA.x / 100)  # So slight a slope ranks the chances as it does the hazards.
    result = statcv.cv(statcv.cox("Surv(month, status) ~ offset(rank)", cause=1), data)
    assert result.table.training.iloc[0] == pytest.approx(R["competing_c_index"], 1e-9)


@pytest.mark.parametrize("censoring", ["km", "cox"])
def test_the_brier_score_and_auc_agree_with_score(censoring):
    result = statcv.cv(COX, DATA, folds="fold", metric=TIMED, censoring=censoring)
    expected = R["one_cause"][censoring]
    assert_allclose(result.table.pooled, [expected["brier"], expected["auc"]], 1e-6)


@pytest.mark.parametrize("name", ["integrated_brier", "calibration_slope", "calibration_intercept"])
def test_the_other_scores_at_a_time_agree_with_r(name):
    result = statcv.cv(COX, DATA, folds="fold", metric=f"{name}({HORIZON})", censoring="km")
    assert result.pooled == pytest.approx(R["one_cause"][name], 1e-6)


@each("penalised")
def test_penalised_cox_agrees_with_glmnet(case):
    given = {name: case[name] for name in ("alpha", "l1_ratio", "weights", "unpenalised")}
    found = statcv.fit(statcv.elastic_net(case["formula"], **given), DATA).coefficients
    assert_allclose(found, case["coefficients"], atol=2e-5)
    assert list(found == 0) == [value == 0 for value in case["coefficients"]]


def test_the_penalty_is_chosen_as_cv_glmnet_chooses_it():
    search = R["search"]
    model = statcv.lasso("Surv(time, died) ~ g + x + z + v")
    tuned = statcv.tune(model, DATA, {"alpha": search["alphas"]}, folds="fold")
    gains = tuned.table.set_index("alpha").estimate[search["alphas"]]
    assert_allclose(gains / gains.max(), search["gains"], atol=1e-5)
    assert tuned.best == {"alpha": search["best"]}


@each("pooled")
def test_random_effects_agree_with_metafor(case):
    found = random_effects(np.array(case["estimates"]), np.array(case["variances"]), 0.95)
    assert_allclose(found, case["values"], 1e-6, 1e-9)
