"""A factor with many levels is absorbed, and gives what its columns would."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import statcv
from statcv.formula.design import right_side as design


def panel(n, firms, seed=0):
    rng = np.random.default_rng(seed)
    place = rng.permutation(n)
    firm, year, (x, z) = place % firms, rng.integers(2001, 2005, n), rng.normal(size=(2, n))
    eta = x / 2 + rng.normal(size=firms)[firm] / 2 + (year - 2002) / 5
    responses = {
        "y": eta + rng.normal(size=n),
        "cost": rng.gamma(5, np.exp(eta)),
        "count": rng.poisson(np.exp(eta - 0.5)),
        "sold": rng.random(n) < 1 / (1 + np.exp(-eta)),
        "hits": rng.binomial(9, 1 / (1 + np.exp(-eta))),
    }
    others = {
        "size": np.sin(firm),
        "region": firm % 7,
        "w": rng.integers(0, 9, n),
        "fold": place // firms % 3,
    }
    return pd.DataFrame({"firm": firm, "year": year, "x": x, "z": z, **responses, **others})


DATA = panel(700, 110)


@pytest.fixture
def both(monkeypatch):
    """What a function gives with the factor absorbed, and with its columns built."""

    def run(function):
        absorbed = function()
        with monkeypatch.context() as patch:
            patch.setattr(design, "_MOST_LEVELS_CODED", 10_000)
            return absorbed, function()

    return run


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + C(year) + C(firm) + z:C(year)", sm.families.Gaussian()),
        ("y ~ 0 + x + C(firm) + C(year)", sm.families.Gaussian()),
        ("y ~ C(firm)", sm.families.Gaussian()),
        ("cost ~ x + C(firm)", sm.families.Gamma(sm.families.links.Log())),
        ("I(count + 1) ~ C(firm) + C(year) + x", sm.families.Poisson()),
    ],
)
def test_predictions_coefficients_and_standard_errors_are_those_of_statsmodels(formula, family):
    result = statcv.cv(statcv.glm(formula, family), DATA, folds="fold")
    fit = smf.glm(formula, DATA[DATA.fold > 0], family=family).fit(tol=1e-13)
    assert result.engine == "direct"
    assert_allclose(result.predictions.predicted[DATA.fold == 0], fit.predict(DATA[DATA.fold == 0]), 1e-6)
    assert_series_equal(result.coefficients.iloc[0], fit.params, check_names=False, atol=1e-6)
    whole, errors = smf.glm(formula, DATA, family=family).fit(tol=1e-13), result.final._kept.standard_errors
    assert_allclose(errors, whole.bse[errors.index], 1e-5)
    assert list(errors.index) == [n for n in whole.params.index if "firm" not in n and n != "Intercept"]
    assert_series_equal(result.final.results().params, whole.params, atol=1e-6)


MODELS = {
    "weights": statcv.ols("y ~ poly(x, 2) + factor(firm) + offset(z)", weights="w"),
    "spline": statcv.ols("y ~ ns(x, 3) + factor(firm)"),
    "constant within firms": statcv.ols("y ~ x + size + factor(firm)"),
    "counts of rows": statcv.glm("y ~ x + factor(firm)", freq_weights="w"),
    "firms with only zeros": statcv.glm("count ~ x + factor(firm)", "poisson", exposure="cost"),
    "separated": statcv.logit("sold ~ x + factor(firm) + factor(year)"),
    "trials": statcv.glm("cbind(hits, 9 - hits) ~ x + factor(firm)", "binomial", "probit"),
    "stepwise": statcv.stepwise("y ~ x + z + factor(firm)"),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("plan", [{"k": 3}, {"k": 2, "groups": "region"}], ids=["rows", "new firms"])
def test_a_run_is_that_with_all_the_columns(name, plan, both):
    data = panel(1200, 210) if "groups" in plan else DATA
    metric = ["mse", "log_score"][: 1 + (name != "counts of rows")]
    absorbed, coded = both(lambda: statcv.cv(MODELS[name], data, metric=metric, **plan))
    assert_frame_equal(absorbed.table, coded.table, rtol=1e-5)
    assert absorbed.notes == coded.notes


@pytest.mark.parametrize("name", ["weights", "spline", "constant within firms"])
def test_leave_one_out_takes_hat_values(name, both):
    data = panel(330, 120).iloc[20:]
    pair = [MODELS[name], "y ~ z"]
    absorbed, coded = both(lambda: statcv.compare(pair, data, k="loo", metric=["mse", "log_score"]))
    assert next(iter(absorbed.results.values())).engine.startswith("hat values")
    assert_frame_equal(absorbed.table, coded.table, rtol=1e-7)
    assert absorbed.notes == coded.notes


@pytest.mark.parametrize(
    ("other", "relation"),
    [
        ("y ~ x + size + factor(region)", "F"),
        ("y ~ x + z + factor(firm + 1)", "F"),
        ("y ~ z + factor(firm)", "J (a)"),
        ("y ~ x + factor(year)", "Cox (b)"),
        ("y ~ x + factor((firm + year) % 105)", "Vuong"),
    ],
)
def test_classical_tests_are_those_with_all_the_columns(other, relation, both):
    models = {"a": statcv.ols("y ~ x + factor(firm)", "cost"), "b": statcv.ols(other, "cost")}
    absorbed, coded = both(lambda: statcv.compare(models, DATA, k=2).classical("a", "b"))
    assert relation in absorbed.index
    assert_frame_equal(absorbed, coded, rtol=1e-6)


def test_all_that_follows_the_ranking_is_the_same(both, tmp_path):
    new = DATA.head(5).assign(firm=[0, 1, 2, 999, 3])

    def follow():
        result = statcv.cv("log(cost) ~ x + factor(firm)", DATA, k=3, scale="original")
        return result.importance(), result.predict(new, interval=0.8), result.adjusted, result

    absorbed, coded = both(follow)
    for own, theirs in zip(absorbed[:3], coded, strict=False):
        assert_allclose(own, theirs, 1e-7)
    final = pickle.loads(pickle.dumps(absorbed[3].final))
    assert final.summary().verdict.startswith(
        "It predicts cost, with 1 coefficient and an effect for each of the 110 levels of factor(firm)."
    )
    statcv.write_report(absorbed[3], tmp_path / "report.html")
    assert "Each of the 110 categories of" in (tmp_path / "report.html").read_text()


def test_a_new_level_is_refused_on_request():
    with pytest.raises(statcv.StatcvError, match="The training rows lack level"):
        statcv.cv("y ~ x + factor(firm)", DATA, groups="region", k=2, unseen="error")


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.floats(-1e6, 1e6))
def test_moving_each_firm_by_its_own_amount_leaves_the_slopes(seed, size):
    data = panel(400, 101, seed)
    moved = data.assign(y=data.y + size * data["size"], x=data.x - size * np.cos(data.firm))
    before, after = (statcv.fit("y ~ x + z + C(firm)", each).coefficients for each in (data, moved))
    assert_allclose(after[["x", "z"]], before[["x", "z"]], atol=1e-8)


def test_memory_follows_the_rows_and_not_the_levels():
    data = panel(60_000, 20_000)
    tracemalloc.start()
    try:
        result = statcv.cv("y ~ x + factor(firm) + factor(year)", data, k=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 600 * len(data)
    assert len(result.final.coefficients) == 20_000 + 4
    with pytest.raises(statcv.StatcvError, match=r"each level of factor\(firm\), which are too many"):
        result.final.results()


@pytest.mark.parametrize("response", ["count", "hits"])
def test_a_negative_binomial_model_absorbs_its_factor(both, response):
    data = DATA.assign(count=DATA["count"] * (1 + DATA.w % 3), time=1 + DATA.w)
    model = statcv.negbin(
        f"{response} ~ x + size + factor(firm)", exposure="time" if response == "count" else None
    )
    absorbed, built = both(lambda: statcv.cv(model, data, folds="fold", metric=["mse", "mae"]))
    assert_allclose(absorbed.table.estimate, built.table.estimate, rtol=1e-6)
    absorbed, built = both(lambda: statcv.fit(model, data))
    assert "an effect for each of the 110 levels" in str(absorbed)
    assert absorbed.coefficients.index.equals(built.coefficients.index)
    assert_allclose(absorbed.coefficients[["x", "alpha"]], built.coefficients[["x", "alpha"]], rtol=1e-6)
