"""A report's pictures of the final model, and its table of coefficients, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import norm

import statcv
from statcv.render.content import Table
from statcv.render.document import Figure
from statcv.report import final_model
from statcv.report.coefficients import coefficient_table

pytestmark = pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(10, 50, 400), "g": RNG.choice(["a:1", "b]", "b]", "c"], 400)})
DATA["k"] = RNG.choice([1, 2, 2, 2, 3], 400)
DATA["site"] = RNG.choice([f"clinic {number}" for number in range(20)], 400)
ETA = DATA.x / 20 + (DATA.g == "c") + DATA.k / 2 - 3
DATA["y"] = ETA + RNG.normal(size=400)
DATA["sick"] = (ETA + RNG.logistic(size=400) > 0).astype(int)
DATA["visits"] = RNG.poisson(np.exp(ETA))
DATA["days"] = RNG.exponential(np.exp(-ETA))
DATA["died"] = RNG.random(400) < 0.8


def drawn(model, **options):
    """The first curve of each picture, by its predictor."""
    blocks = final_model.section(statcv.cv(model, DATA, k=2, **options))
    figures = [block.draw for block in blocks if isinstance(block, Figure)]
    return {each.keywords["predictor"]: next(iter(each.args[0].values())) for each in figures}


@pytest.mark.parametrize(
    ("response", "family", "unit"),
    [("y", "Gaussian", 1), ("sick", "Binomial", 100), ("visits", "Poisson", 1)],
)
def test_the_curve_and_its_band_are_those_of_statsmodels(response, family, unit):
    formula = f"{response} ~ np.log(x) + g + k"
    curves = drawn(statcv.glm(formula, family.lower()))
    assert next(iter(curves)) == "x"
    assert curves["k"].index.tolist() == [1, 2, 3]
    assert_allclose(curves["x"].index[[0, -1]], DATA.x.quantile([0.01, 0.99]), rtol=0.02)
    fit = smf.glm(formula, DATA, family=getattr(sm.families, family)()).fit()
    expected = fit.get_prediction(pd.DataFrame({"x": curves["x"].index, "g": "b]", "k": 2})).summary_frame()
    assert_allclose(curves["x"], unit * expected[["mean", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (statcv.lasso("y ~ x + g", 0.01), {}),
        (statcv.search("y ~ x + g"), {}),
        (statcv.boosting("y ~ x + g"), {}),
        ("y ~ x + g + site", {"groups": "site"}),
    ],
)
def test_there_is_no_band_where_none_is_valid_and_no_picture_of_clusters(model, options):
    curves = drawn(model, **options)
    assert set(curves) == {"x", "g"}
    assert curves["x"].columns.tolist() == ["predicted"]


def test_a_mixed_model_is_drawn_for_a_new_cluster():
    curves = drawn("y ~ x + (1 | site)")
    fixed = statcv.fit("y ~ x + (1 | site)", DATA).coefficients
    assert list(curves) == ["x"]
    assert_allclose(curves["x"].predicted, fixed["Intercept"] + fixed["x"] * curves["x"].index)
    assert (curves["x"].lower < curves["x"].predicted).all()


def test_hazards_are_set_against_the_typical_row():
    fit = smf.phreg("days ~ k", DATA, status=DATA.died, ties="efron").fit()
    ends = fit.params[0] + fit.bse[0] * norm.ppf([0.5, 0.025, 0.975])
    assert_allclose(drawn("Surv(days, died) ~ k")["k"].loc[[2, 3]], [[1, 1, 1], np.exp(ends)], rtol=1e-5)
    table = coefficient_table(statcv.cv("Surv(days, died) ~ k", DATA, k=2))
    assert_allclose(table.loc["k", ["hazard ratio", "lower", "upper"]].astype(float), np.exp(ends), rtol=1e-5)


def test_levels_are_in_words_and_only_whole_effects_have_an_odds_ratio():
    result = statcv.cv("sick ~ g + x * factor(k) + poly(days, 2)", DATA, k=2)
    table = coefficient_table(result).set_index("meaning")
    assert {"g = b] (against a:1)", "x × k = 3 (against 1)", "poly(days, 2), part 2"} <= set(table.index)
    fit = smf.logit("sick ~ g + x * C(k) + days + I(days**2)", DATA).fit(disp=False)
    expected = np.exp(fit.conf_int().assign(ratio=fit.params).loc[["g[T.b]]", "g[T.c]"], ["ratio", 0, 1]])
    assert_allclose(table[["odds ratio", "lower", "upper"]].dropna(), expected, rtol=1e-5)
    (shown,) = (block for block in final_model.section(result) if isinstance(block, Table))
    assert [row[0] for row in shown.rows] == table.index.tolist()


@pytest.mark.parametrize("model", ["y ~ x", statcv.probit("sick ~ x"), statcv.hurdle("visits ~ x")])
def test_other_models_have_no_ratio(model):
    assert coefficient_table(statcv.cv(model, DATA, k=2)).columns.tolist() == ["coefficient", "meaning", "se"]
