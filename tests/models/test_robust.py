"""Robust regression against R's rlm and statsmodels' RLM."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracles.literal import held_out, with_folds

import statcv

AUTO = with_folds(statcv.datasets.load("auto"))
FORMULA = "mpg ~ weight + horsepower + C(origin)"
NORMS = {"huber": sm.robust.norms.HuberT, "bisquare": sm.robust.norms.TukeyBiweight}
R_MAE = {"huber": 3.141596725, "bisquare": 3.126079557}
"""From MASS::rlm(mpg ~ weight + horsepower + factor(origin), psi, acc = 1e-12, maxit = 500) in each fold."""


def rlm(norm, data, **settings):
    return smf.rlm(FORMULA, data, M=NORMS[norm](**settings)).fit(conv="coefs", tol=1e-12, maxiter=500)


@pytest.mark.parametrize("norm", NORMS)
def test_it_agrees_with_r_and_with_a_statsmodels_loop(norm):
    result = statcv.cv(statcv.robust(FORMULA, norm), AUTO, folds="fold", metric="mae")
    assert result.pooled == pytest.approx(R_MAE[norm], rel=1e-6)
    expected = held_out(AUTO, lambda train, test: rlm(norm, train).predict(test))
    np.testing.assert_allclose(result.predictions["predicted"], expected, 1e-8)
    first = rlm(norm, AUTO[AUTO.fold != 1])
    pd.testing.assert_series_equal(result.fit(1).bse, first.bse, rtol=1e-6)
    np.testing.assert_allclose(result.coefficients.iloc[0], first.params, 1e-7)


@pytest.mark.parametrize("norm", NORMS)
def test_an_rlm_fit_is_imported_only_where_it_maps_exactly(norm):
    own = statcv.cv(statcv.robust(FORMULA, norm), AUTO, k=3)
    assert statcv.cv(rlm(norm, AUTO), k=3).estimate == own.estimate
    other_scale = smf.rlm(FORMULA, AUTO, M=NORMS[norm]()).fit(scale_est=sm.robust.scale.HuberScale())
    for fit in (rlm(norm, AUTO, **{"t" if norm == "huber" else "c": 3.0}), other_scale):
        with pytest.raises(statcv.StatcvError, match="default constants"):
            statcv.cv(fit)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_a_line_with_a_few_wild_rows_is_recovered_at_any_scale(norm, unit):
    x = np.arange(60.0)
    data = pd.DataFrame({"x": x, "y": unit * np.where(x % 12 == 5, 1e4, 3 + 2 * x)})
    result = statcv.cv(statcv.robust("y ~ x", norm), data, k=3)
    np.testing.assert_allclose(result.predictions["predicted"], unit * (3 + 2 * x), 1e-8)
    assert not any("converge" in note for note in result.notes)


def test_the_norm_is_checked_and_can_be_tuned():
    with pytest.raises(statcv.StatcvError, match="Did you mean 'bisquare'"):
        statcv.robust(FORMULA, "bisquared")
    table = statcv.tune(statcv.robust(FORMULA), AUTO, {"norm": list(NORMS)}, folds="fold", metric="mae").table
    np.testing.assert_allclose(table["estimate"], list(R_MAE.values()), 1e-6)
