"""Designs and responses on which a plain statsmodels loop crashes, or is silently wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from oracles.literal import held_out, no_warnings, with_folds
from sklearn.datasets import load_iris

import statcv

RAW = " + ".join(f"I(horsepower**{power})" for power in range(1, 11))


@pytest.fixture(params=["auto", "refit"])
def cv(request):
    return lambda *args, **options: statcv.cv(*args, engine=request.param, **options)


@pytest.fixture
def cars(auto):
    return with_folds(auto).assign(
        frugal=lambda d: (d.mpg > 23).astype(int),
        heavy=lambda d: (d.weight > 3000).astype(int),
        faults=lambda d: np.where(d.origin == 2, 0, d.cylinders + (d.index % 7) ** 2),
    )


def the_note(result, words):
    (note,) = (note for note in result.notes if words in note)
    return note


def test_raw_powers_of_degree_ten(cv, auto):
    assert cv(f"mpg ~ {RAW}", auto, k="loo").estimate == pytest.approx(19.4909, abs=5e-5)


@pytest.mark.parametrize("make", [statcv.ols, lambda formula: statcv.glm(formula, "gamma", "log")])
def test_the_fit_of_raw_powers_has_its_full_rank(cars, make):
    raw, orthogonal = (
        statcv.cv(make(f"mpg ~ {terms}"), cars, folds="fold").fit(1)
        for terms in (RAW, "poly(horsepower, 10)")
    )
    np.testing.assert_allclose(raw.fittedvalues, orthogonal.fittedvalues, rtol=1e-5)
    assert raw.df_resid == 294 - 11
    assert raw.tvalues.iloc[-1] == pytest.approx(orthogonal.tvalues.iloc[-1], rel=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        statcv.ols("mpg ~ weight + year"),
        statcv.glm("mpg ~ weight + year", "inverse_gaussian"),
        statcv.glm("faults ~ weight + year", "poisson"),
        statcv.logit("frugal ~ weight + year"),
        statcv.probit("frugal ~ weight + year"),
        statcv.mnlogit("origin ~ weight + year"),
        statcv.negbin("faults ~ weight + year"),
    ],
    ids=repr,
)
def test_rescaling_columns_changes_only_their_coefficients(cv, cars, model):
    scaled = cars.assign(weight=cars.weight * 1e12, year=cars.year * 1e-12)
    before, after = (cv(model, data, folds="fold", metric="deviance") for data in (cars, scaled))
    assert after.estimate == pytest.approx(before.estimate, rel=1e-8)
    assert after.notes == before.notes
    plain, fit = before.fit(1), after.fit(1)
    np.testing.assert_allclose(fit.params.loc["weight"] * 1e12, plain.params.loc["weight"], rtol=1e-6)
    np.testing.assert_allclose(fit.tvalues, plain.tvalues, rtol=1e-6)
    assert fit.df_resid == plain.df_resid


def test_robust_errors_of_a_badly_scaled_fit(cars):
    fit = statcv.cv("mpg ~ I(weight * 1e14) + year", cars, folds="fold").fit(1)
    plain = smf.ols("mpg ~ weight + year", cars[cars.fold != 1]).fit()
    np.testing.assert_allclose(fit.HC1_se * [1, 1e14, 1], plain.HC1_se)


@pytest.mark.parametrize("response", ["mpg", "frugal", "factor(origin)"])
def test_an_aliased_column_is_dropped(cv, cars, response):
    full = cv(f"{response} ~ weight + year + I(weight - 3 * year)", cars, folds="fold", metric="deviance")
    assert full.estimate == pytest.approx(
        cv(f"{response} ~ weight + year", cars, folds="fold", metric="deviance").estimate
    )
    assert "every fold: I(weight - 3 * year)" in the_note(full, "Aliased")
    assert full.coefficients.filter(like="I(").isna().all(axis=None)
    assert list(full.fit(1).params.index) == ["Intercept", "weight", "year"]


def test_more_columns_than_rows_keeps_the_first_as_r_does(cv):
    data = with_folds(pd.DataFrame(np.random.default_rng(0).normal(size=(12, 21))).add_prefix("x"))
    result = cv("x0 ~ .", data, folds="fold")
    first = "x0 ~ " + " + ".join(f"x{j}" for j in range(1, 9))
    expected = held_out(data, lambda train, test: smf.ols(first, train).fit().predict(test))
    np.testing.assert_allclose(result.predictions.predicted, expected, rtol=1e-6)
    assert "x9" in the_note(result, "Aliased")
    assert "12 held-out rows" in the_note(result, "do not identify")


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_complete_separation(cv, cars, link):
    cars = cars[(cars.weight - 3000).abs() > 100]
    result = cv(statcv.glm("heavy ~ weight", "binomial", link), cars, folds="fold")
    assert result.estimate == 0
    assert result.predictions.p_1.between(0, 1).all()
    assert "every fold" in the_note(result, "Separation")
    fit = result.fit(1)
    np.testing.assert_allclose(fit.params, result.coefficients.loc[1, 1], rtol=1e-6)
    assert not fit.converged


def test_separation_in_one_fold_names_that_fold(cv, cars):
    cars.loc[cars[cars.fold == 3].weight.idxmin(), "heavy"] = 1
    assert the_note(cv("heavy ~ weight", cars, folds="fold"), "Separation").startswith(
        "Separation in fold 3:"
    )


def _iris():
    iris = load_iris()
    return pd.DataFrame(iris.data, columns=list("abcd")).assign(species=iris.target_names[iris.target])


@pytest.mark.parametrize("load", [_iris, lambda: statcv.datasets.load("penguins")], ids=["iris", "penguins"])
def test_separated_classes_under_mnlogit(cv, load):
    result = cv(statcv.mnlogit("species ~ ."), load(), k=5)
    np.testing.assert_allclose(result.predictions.filter(like="p_").sum(axis=1, skipna=False), 1)
    assert result.estimate < 0.05
    assert the_note(result, "Separation")
    with no_warnings():
        np.testing.assert_allclose(np.ravel(result.fit(1).params.T), result.coefficients.loc[1, 1], rtol=1e-3)


@pytest.mark.parametrize("make", [lambda formula: statcv.glm(formula, "poisson"), statcv.negbin])
def test_a_cell_of_zero_counts(cv, cars, make):
    result = cv(make("faults ~ C(origin)"), cars, folds="fold")
    means = held_out(cars, lambda train, test: test.origin.map(train.groupby("origin").faults.mean()))
    np.testing.assert_allclose(result.predictions.predicted, means, atol=1e-5)
    assert the_note(result, "Separation")


def test_counts_without_overdispersion_get_the_poisson(cv, cars):
    result = cv(statcv.negbin("cylinders ~ weight"), cars, folds="fold")
    expected = held_out(cars, lambda a, b: smf.poisson("cylinders ~ weight", a).fit(disp=False).predict(b))
    np.testing.assert_allclose(result.predictions.predicted, expected, rtol=1e-7)
    assert the_note(result, "not overdispersed")
    assert type(result.fit(1).model).__name__ == "Poisson"


def test_counts_in_the_millions_converge(cv, cars):
    result = cv(statcv.negbin("I(faults * 1e6) ~ weight"), cars, folds="fold")
    assert not any("converge" in note for note in result.notes)
    fit = result.fit(1)
    residuals = (fit.model.endog - fit.predict()) / (1 + fit.params["alpha"] * fit.predict())
    assert residuals.mean() == pytest.approx(0, abs=1e-7)


def test_a_maximum_on_the_boundary_is_not_a_failure(cv, cars):
    result = cv(statcv.glm("heavy ~ weight", "binomial", "identity"), cars, k=3)
    assert result.predictions.p_1.between(0, 1).all()
    assert result.estimate < cars.heavy.mean()


def test_a_fit_that_does_not_converge_gets_a_note(cv, cars):
    with pytest.warns(statcv.StatcvWarning, match="did not converge in every fold"):
        result = cv(statcv.glm("frugal ~ weight + horsepower", "binomial", "log"), cars, folds="fold")
    assert result.predictions.p_1.between(0, 1).all()


def test_a_fold_that_cannot_be_fitted_is_an_error_and_a_failed_model(cv, cars):
    model = statcv.ols("mpg ~ weight", weights=(cars.fold == 2).astype(float))
    with pytest.raises(statcv.FitError, match="fold 2: every training row has weight zero"):
        cv(model, cars, folds="fold")
    result = statcv.compare({"bad": model, "a": "mpg ~ weight", "b": "mpg ~ year"}, cars, folds="fold")
    assert result.best == "a"
    assert "fold 2" in the_note(result, "'bad' failed")


def test_a_class_that_the_training_rows_lack(cv, cars):
    cars.loc[cars.origin == 2, "fold"] = 1
    result = cv(statcv.mnlogit("origin ~ weight"), cars, folds="fold")
    held, train = result.predictions[cars.fold == 1], cars[cars.fold != 1]
    fit = smf.logit("I((origin == 3) * 1) ~ weight", train).fit(disp=False)
    assert (held.p_2 == 0).all()
    np.testing.assert_allclose(held.p_3, fit.predict(cars[cars.fold == 1]), rtol=1e-6)
    assert "fold 1 lack class 2" in the_note(result, "probability 0 there")


def test_training_rows_of_one_class(cv, cars):
    result = cv("heavy ~ year", cars, folds=cars.heavy.to_numpy())
    assert result.estimate == 1
    assert the_note(result, "lack class")
    with pytest.raises(statcv.FitError, match="all of one class"):
        result.fit(0)


def test_a_row_of_leverage_one(cv, cars):
    cars = cars.head(40).assign(alone=np.arange(40) == 5, fold=np.arange(40))
    expected = held_out(cars, lambda a, b: smf.ols("mpg ~ weight + I(alone * 1)", a).fit().predict(b))
    np.testing.assert_allclose(
        cv("mpg ~ weight + I(alone * 1)", cars, k="loo").predictions.predicted, expected
    )
