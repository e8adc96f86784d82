"""A user's own model gives what a literal loop gives, and its faults are named."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from oracles.literal import held_out, with_folds
from statsmodels.tsa.arima.model import ARIMA

import statcv

AUTO = with_folds(statcv.datasets.load("auto")).set_axis([f"car {i}" for i in range(392)])
PENGUINS = with_folds(statcv.datasets.load("penguins"))


def run(formula, predict, data=AUTO, fit=lambda train: None, **options):
    return statcv.cv(statcv.custom(formula, fit, predict), data, folds="fold", **options)


def test_gee_equals_a_literal_loop(grunfeld):
    data = grunfeld.assign(fold=pd.factorize(grunfeld.firm)[0] % 4)

    def fit(train):
        return smf.gee("invest ~ value + capital", "firm", train).fit()

    result = run("invest ~ value + capital", lambda gee, new: gee.predict(new), data, fit, groups="firm")
    expected = held_out(data, lambda train, test: fit(train).predict(test))
    np.testing.assert_allclose(result.predictions["predicted"], expected)
    assert type(result.fit(0)).__name__ == "GEEResultsWrapper"


def test_arima_under_forward_folds_equals_a_literal_loop(macro):
    def fit(train):
        return ARIMA(train["inflation"].to_numpy(), order=(1, 0, 0)).fit()

    model = statcv.custom("inflation ~ 1", fit, lambda arima, new: arima.forecast(len(new)))
    result = statcv.cv(model, macro, folds=statcv.folds.forward("date", k=2))
    rows = macro.dropna(subset="inflation")
    expected = [
        fit(rows.head(n)).forecast(m) for n, m in result.scores[["n_train", "n_test"]].values.tolist()
    ]
    np.testing.assert_allclose(result.predictions["predicted"], np.concatenate(expected))


def test_the_functions_see_copies_of_the_right_rows_and_never_the_held_out_response():
    seen, before = [], AUTO.copy()

    def fit(train):
        rows = train.copy()
        train["weight"] = 0
        return rows

    def predict(train, new):
        seen.append((train, new.copy()))
        new.iloc[:, :] = 0
        return np.zeros(len(new))

    run("I(mpg / year - acceleration) ~ weight + acceleration", predict, fit=fit)
    for fold, (train, new) in enumerate(seen[:4], 1):
        pd.testing.assert_frame_equal(train, before[before.fold != fold])
        pd.testing.assert_frame_equal(new, before[before.fold == fold].drop(columns=["mpg", "year"]))
    pd.testing.assert_frame_equal(AUTO, before)


def test_only_the_formulas_columns_must_be_complete_and_none_is_coded(penguins):
    data = penguins.assign(fold=np.arange(344) % 2, tag=[f"bird {i}" for i in range(344)])
    result = run("body_mass_g ~ tag", lambda _, new: np.full(len(new), 4000), data)
    assert (result.n, len(result.notes)) == (342, 2)  # the dropped rows, and the given folds


def test_rows_and_classes_are_matched_by_their_labels():
    shuffled = run("mpg ~ weight", lambda _, new: new["weight"].sort_values() / 100)
    np.testing.assert_array_equal(shuffled.predictions["predicted"], AUTO["weight"] / 100)
    shares = {"Gentoo": 0.5, "Adelie": 0.3, "Chinstrap": 0.2}
    result = run("species ~ 1", lambda _, new: pd.DataFrame(shares, new.index), PENGUINS)
    assert result.predictions.filter(like="p_").iloc[0].to_dict() == {f"p_{k}": v for k, v in shares.items()}


def test_one_number_is_the_probability_of_the_second_class():
    def fit(train):
        return smf.logit("I(1 * (sex == 'male')) ~ body_mass_g", train).fit(disp=False)

    own = run("sex ~ body_mass_g", lambda logit, new: logit.predict(new), PENGUINS, fit, metric="log_loss")
    assert own.estimate == pytest.approx(
        statcv.cv("sex ~ body_mass_g", PENGUINS, folds="fold", metric="log_loss").estimate
    )


@pytest.mark.parametrize(
    ("formula", "predict", "cause"),
    [
        ("body_mass_g ~ 1", lambda _, new: new["body_mass_g"], "predict function raised KeyError"),
        ("body_mass_g ~ 1", lambda _, new: [1.0, 2.0], "returned 2 values for 84 rows"),
        ("body_mass_g ~ 1", lambda _, new: 1.0, "returned 1 value for 84 rows"),
        ("body_mass_g ~ 1", lambda _, new: None, "returned None"),
        ("body_mass_g ~ 1", lambda _, new: np.ones((len(new), 2)), r"shape \(84, 2\)"),
        ("body_mass_g ~ 1", lambda _, new: np.where(new.index == 4, np.nan, 1), r"NaN .* 1 row \(4\)"),
        ("sex ~ 1", lambda _, new: ["male"] * len(new), "not hold only numbers.*'female' and 'male'"),
        ("sex ~ 1", lambda _, new: np.full(len(new), 1.2), "not probabilities"),
        ("species ~ 1", lambda _, new: np.full(len(new), 0.5), r"shape \(84,\)"),
        ("species ~ 1", lambda _, new: np.full((len(new), 3), 0.5), "not probabilities"),
    ],
)
def test_a_faulty_prediction_names_the_fold_and_the_cause(formula, predict, cause):
    with pytest.raises(statcv.FitError, match=f"failed in fold 1: .*{cause}"):
        run(formula, predict, PENGUINS)


def test_a_fit_that_raises_names_its_fold_and_one_that_warns_gets_a_note():
    def fit(train):
        warnings.warn("shaky", stacklevel=1)
        return 1 / int((train.fold == 3).any())

    with pytest.raises(statcv.FitError, match="fold 3: the fit function raised ZeroDivisionError"):
        run("mpg ~ 1", lambda _, new: new.year, fit=fit)
    result = run("mpg ~ 1", lambda _, new: new.year, AUTO.assign(fold=AUTO.fold + 3), lambda t: fit(AUTO))
    assert "The fit function warned in every fold: UserWarning: shaky" in result.notes
    with pytest.raises(statcv.StatcvError, match="predict must be a function"):
        statcv.custom("mpg ~ 1", fit, "predict")


def test_a_refused_statsmodels_class_shows_the_custom_call(grunfeld):
    with pytest.raises(statcv.StatcvError, match=r"statcv\.custom\('invest ~ value', fit="):
        statcv.cv(smf.gee("invest ~ value", "firm", grunfeld).fit())
