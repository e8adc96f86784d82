"""Penalties for more than two classes, against glmnet and the optimality conditions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import statcv

GLMNET = json.loads((Path(__file__).parents[1] / "oracles" / "multinomial.json").read_text())
FORMULA = "species ~ bill_length_mm + bill_depth_mm + flipper_length_mm + body_mass_g"


@pytest.mark.parametrize("l1_ratio", GLMNET)
def test_the_coefficients_are_glmnets(penguins, l1_ratio):
    data = penguins.dropna()
    data = data.assign(w=1 + np.arange(1, len(data) + 1) % 3)
    found = statcv.fit(statcv.elastic_net(FORMULA, 0.02, float(l1_ratio), weights="w"), data).coefficients
    np.testing.assert_allclose(found, GLMNET[l1_ratio], rtol=1e-3, atol=1e-6)
    assert found.index[1] == "Adelie: bill_length_mm"


@pytest.mark.parametrize("shape", [(120, 6), (40, 150)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_fit_meets_the_optimality_conditions_on_every_column(l1_ratio, shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = (x[:, :4] + rng.gumbel(size=(len(x), 4))).argmax(axis=1)
    data = pd.DataFrame(x).add_prefix("x").assign(y=np.array(list("abcd"))[y])
    model = statcv.elastic_net("y ~ .", 0.05, l1_ratio, unpenalised="x5")
    params = statcv.fit(model, data).coefficients.to_numpy().reshape(4, -1)
    slopes = params[:, 1:]
    residuals = np.eye(4)[y] - softmax(params[:, 0] + x @ slopes.T, axis=1)
    alphas = np.where(np.arange(shape[1]) == 5, 0, 0.05) * np.ones((4, 1))
    pull = residuals.T @ x / len(x) - alphas * (1 - l1_ratio) * slopes
    active = slopes != 0
    assert np.abs(residuals.mean(axis=0)).max() < 1e-7
    assert pull[active] == pytest.approx((alphas * l1_ratio * np.sign(slopes))[active], abs=1e-6)
    assert (np.abs(pull) <= alphas * l1_ratio + 1e-6).all()


def test_the_automatic_path_starts_with_no_slope_and_equals_single_fits(penguins):
    result = statcv.tune(statcv.lasso(FORMULA), penguins, k=3)
    table = result.table.sort_values("alpha")
    assert table.df.iloc[-1] == 2
    alone = statcv.cv(statcv.lasso(FORMULA, table.alpha.iloc[30]), penguins, k=3, metric="log_loss")
    assert alone.estimate == pytest.approx(table.estimate.iloc[30], rel=1e-6)


def test_an_unpenalised_term_that_separates_is_named(penguins):
    with pytest.warns(statcv.StatcvWarning, match="Separation.*island"):
        statcv.fit(statcv.lasso(f"{FORMULA} + island", 0.1, unpenalised="island"), penguins)


def test_an_offset_is_refused(penguins):
    with pytest.raises(statcv.StatcvError, match="cannot use an offset"):
        statcv.fit(statcv.lasso(FORMULA, 0.1, offset="year"), penguins)
