"""The final model, its predictions for new rows, and their intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import statcv

AUTO = statcv.datasets.load("auto").reset_index(drop=True).assign(fold=lambda d: d.index % 4)
FORMULA = "mpg ~ np.log(weight) + year + C(origin)"
RESULT = statcv.cv(FORMULA, AUTO, folds="fold")


def test_it_is_the_statsmodels_fit_to_all_rows():
    final, fit = statcv.fit(FORMULA, AUTO), smf.ols(FORMULA, AUTO).fit()
    assert final.coefficients.to_dict() == pytest.approx(fit.params.to_dict())
    assert_allclose(final.predict(AUTO), fit.fittedvalues)
    assert final.results().rsquared == pytest.approx(fit.rsquared)
    assert f"{fit.bse['year']:.3f}" in str(final)


@pytest.mark.parametrize(
    ("model", "options", "text"),
    [
        ("mpg ~ weight * year", {}, "mpg ~ weight * year"),
        (statcv.stepwise("mpg ~ weight + year + displacement", "bic"), {}, "mpg ~ weight + year"),
        (statcv.tuned("mpg ~ poly(weight, d)", {"d": [1, 2]}), {}, "mpg ~ poly(weight, 2)"),
        (statcv.best_of(["mpg ~ year", "mpg ~ weight"]), {}, "mpg ~ weight"),
        (
            "mpg ~ . - horsepower - fold",
            {"groups": "year"},
            "mpg ~ cylinders + displacement + weight + acceleration + origin",
        ),
    ],
)
def test_the_formula_is_the_one_that_was_fitted(model, options, text):
    final = statcv.fit(model, AUTO, **options)
    assert final.formula == text
    assert_allclose(statcv.fit(text, AUTO).predict(AUTO), final.predict(AUTO))


def test_a_smeared_log_predicts_the_original_response():
    logs = statcv.fit("log(mpg) ~ weight", AUTO).predict(AUTO)
    duan = np.exp(logs) * np.exp(np.log(AUTO.mpg) - logs).mean()
    assert_allclose(statcv.fit("log(mpg, smear=TRUE) ~ weight", AUTO).predict(AUTO), duan)
    on_its_scale = statcv.cv("log(mpg) ~ weight", AUTO, scale="original").estimate
    assert statcv.cv("log(mpg, smear=TRUE) ~ weight", AUTO).estimate == pytest.approx(on_its_scale)


def test_the_best_of_a_comparison_predicts_on_the_scale_that_was_scored():
    fit = smf.ols("np.log(mpg) ~ weight + year", AUTO).fit()
    ranked = statcv.compare(["mpg ~ year", "log(mpg) ~ weight + year"], AUTO)
    assert_allclose(ranked.predict(AUTO), np.exp(fit.fittedvalues) * np.exp(fit.resid).mean())


def test_a_procedure_chooses_first_and_gives_no_standard_errors():
    final = statcv.fit(statcv.tuned("mpg ~ poly(horsepower, d)", {"d": [1, 2]}), AUTO)
    assert_allclose(
        final.predict(AUTO), np.polyval(np.polyfit(AUTO.horsepower, AUTO.mpg, 2), AUTO.horsepower)
    )
    assert "d = 2" in str(final)
    assert "SE" not in str(final)


def test_a_pickle_predicts_and_holds_no_training_rows():
    data = AUTO.assign(weight=AUTO.weight + np.random.default_rng(0).random(len(AUTO)))
    final = statcv.fit("mpg ~ weight + year", data)
    stored = pickle.dumps(final)
    assert sum(value.tobytes() in stored for value in data.weight.to_numpy()) == 0
    assert pickle.loads(stored).predict(data).equals(final.predict(data))
    assert pickle.loads(stored).summary() == final.summary()
    with pytest.raises(statcv.StatcvError, match="need the training rows"):
        pickle.loads(stored).results()
    assert final.results().nobs == len(data)
    assert pickle.dumps(final) == stored
    assert pickle.loads(pickle.dumps(final.results())).nobs == len(data)


def test_every_row_stays_in_its_place_and_each_doubt_is_said():
    new = pd.DataFrame(
        {"weight": [3000, None, -1, 50_000, 3000], "year": 76, "origin": [1, 1, 1, 1, 9]}, list("eeabc")
    )
    with pytest.warns(statcv.StatcvWarning) as caught:
        found = RESULT.predict(new, interval=0.9)
    assert found.index.equals(new.index)
    assert found.isna().sum(axis=1).tolist() == [0, 3, 3, 0, 0]
    assert found.predicted.iloc[0] == pytest.approx(smf.ols(FORMULA, AUTO).fit().predict(new[:1]).iloc[0])
    (said,) = (str(each.message) for each in caught)
    assert all(part in said for part in ("empty in 2 of 5 rows", "weight is far outside", "lack"))
    assert "origin is far outside" not in said


@pytest.mark.parametrize(
    "column", [AUTO.weight, AUTO.year > 75, pd.Timestamp("2020-01-01") + pd.to_timedelta(AUTO.index, "D")]
)
def test_a_stray_word_costs_only_its_own_row(column):
    data = AUTO.assign(v=column)
    final, new = (
        statcv.fit("mpg ~ v", data),
        data.v[:2].astype(str).str.upper().where([True, False], "unknown"),
    )
    with pytest.warns(statcv.StatcvWarning, match="'unknown', which was taken as missing"):
        assert_allclose(final.predict(new.to_frame()), [final.predict(data)[0], np.nan])


def test_gaps_that_were_filled_are_counted():
    with pytest.warns(statcv.StatcvWarning, match=r"filled in weight \(2\)"):
        statcv.fit("mpg ~ weight", AUTO, missing="median").predict({"weight": [None, 3000, None]})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: RESULT.predict(AUTO.drop(columns="year")), "year"),
        (lambda: RESULT.predict(AUTO, probabilities=True), "no probabilities"),
        (lambda: RESULT.predict(AUTO, interval=90), "interval must be"),
        (lambda: RESULT.predict(AUTO, interval=0.999), "too few"),
        (lambda: statcv.cv("I(mpg > 20) ~ year", AUTO).predict(AUTO, interval=0.9), "has classes"),
        (lambda: statcv.fit(FORMULA, AUTO, k=3), "validates nothing"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(statcv.StatcvError, match=cause):
        call()
