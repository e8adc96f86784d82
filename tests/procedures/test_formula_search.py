"""The search finds a formula that is there, finds none in noise, and is scored as a whole."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import statcv
from statcv.api.replay import Replay
from statcv.cli import main
from statcv.numerics.solvers.local_deviance import LocalDeviance

pytestmark = pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")


def simulated(n=600, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"a": np.exp(rng.normal(size=n)), "b": rng.uniform(-2, 2, n), "c": rng.normal(size=n)}
    )
    data = data.assign(g=rng.choice(list("pqr"), n), noise=rng.normal(size=n), site=rng.integers(0, 30, n))
    eta = 0.8 * np.log(data.a) + 0.6 * (data.b**2 - 1.3) + 1.0 * data.c * (data.g == "p")
    y = eta + rng.normal(size=n) / 2
    days = rng.uniform(1, 3, n)
    counts = rng.poisson(days * np.exp(eta))
    return data.assign(
        y=y,
        price=np.exp(y),
        clustered=y + 3 * rng.normal(size=30)[data.site],
        days=days,
        count=counts,
        spread=rng.negative_binomial(4, 4 / (4 + np.exp(1 + eta))),
        zeros=counts * (rng.random(n) < 0.8),
        answer=np.where(2 * eta + rng.logistic(size=n) > 0, "yes", "no"),
        grade=np.digitize(2 * eta + rng.logistic(size=n), [-1, 1]),
        share=expit(y),
        time=rng.exponential(np.exp(-eta)),
        died=rng.random(n) < 0.8,
    )


DATA = simulated()
X = "a + b + c + g + noise"
KINDS = {
    "least squares": (str, f"y ~ {X}"),
    "a logged response": (str, f"price ~ {X}"),
    "logit": (str, f"answer ~ {X}"),
    "exposure": (lambda formula: statcv.glm(formula, "poisson", exposure="days"), f"count ~ {X}"),
    "offset": (lambda formula: statcv.glm(formula, "poisson"), f"count ~ {X} + offset(log(days))"),
    "negbin": (statcv.negbin, f"spread ~ {X}"),
    "zero part": (statcv.zero_inflated, f"zeros ~ {X} | 1"),
    "ordinal": (statcv.ordinal, f"grade ~ {X}"),
    "multinomial": (str, f"factor(grade) ~ {X}"),
    "beta": (statcv.beta, f"share ~ {X}"),
    "cox": (str, f"Surv(time, died) ~ {X} + strata(site < 10)"),
    "aft": (statcv.aft, f"Surv(time, died) ~ {X}"),
    "mixed": (str, f"clustered ~ {X} + (1 | site)"),
}


def terms(formula):
    return formula.partition(" ~ ")[2].removesuffix(" | 1").split(" + ")


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_the_true_terms_and_its_formula_predicts_alike(kind, tmp_path):
    make, formula = KINDS[kind]
    final = statcv.fit(statcv.search(make(formula)), DATA)
    found = terms(final.formula)
    assert {"c", "g", "c:g"} <= set(found)
    assert any("log(a)" in term for term in found)
    assert any(term.startswith("rcs(b") for term in found)
    assert final.formula.startswith("log(price") == (kind == "a logged response")
    new = simulated(50, 1)
    final.save(tmp_path / "model.json")
    for other in (statcv.fit(make(final.formula), DATA), statcv.load(tmp_path / "model.json")):
        pd.testing.assert_series_equal(other.predict(new), final.predict(new), rtol=1e-6)


@pytest.mark.parametrize("response", ["price", "answer"])
def test_its_error_is_that_of_a_loop_that_searches_in_each_fold(response):
    model = statcv.search(f"{response} ~ {X}")
    data = DATA.head(240).assign(fold=np.arange(240) % 3)
    found = statcv.cv(model, data, folds="fold").predictions
    for fold in range(3):
        final = statcv.fit(model, data[data.fold != fold])
        pd.testing.assert_series_equal(
            found.predicted[data.fold == fold],
            final.predict(data[data.fold == fold]),
            check_dtype=False,
            check_categorical=False,
        )


@pytest.mark.parametrize("kind", ["numbers", "classes", "overdispersed counts"])
def test_on_noise_it_keeps_next_to_nothing(kind):
    kept = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x")
        counts = rng.negative_binomial(1, 0.1, 300)
        y = {"numbers": rng.normal(size=300), "classes": counts > 6, "overdispersed counts": counts}[kind]
        model = statcv.glm("y ~ .", "poisson") if kind == "overdispersed counts" else "y ~ ."
        kept += len(set(terms(statcv.fit(statcv.search(model), data.assign(y=y)).formula)) - {"1"})
    assert kept <= 6


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(25, 200), st.sampled_from(["y", "price", "answer"]))
def test_every_interaction_has_its_margins_whatever_the_columns(seed, n, response):
    data = simulated(n, seed)
    data = data.assign(
        **{"odd name": data.c.round().clip(0, 3)},
        tied=data.a.where(data.a > 2, 0),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * data.b).round(), unit="D"),
    )
    final = statcv.fit(statcv.search(f"{response} ~ `odd name` + tied + day + c + g"), data)
    found = terms(final.formula)
    assert all(set(term.split(":")) <= set(found) for term in found)
    pd.testing.assert_series_equal(statcv.fit(final.formula, data).predict(data), final.predict(data))


def test_a_skewed_column_with_too_few_values_for_knots_still_bends():
    rng = np.random.default_rng(0)
    x = rng.choice([0, 1, 2, 3], 400, p=[0.7, 0.15, 0.1, 0.05])
    data = pd.DataFrame({"x": x, "y": (x - 1.5) ** 2 + rng.normal(size=400)})
    assert statcv.fit(statcv.search("y ~ x"), data).formula == "y ~ x + I(x^2)"


def test_among_more_columns_than_rows_it_finds_the_true_ones_and_few_others():
    others = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(80, 300))).add_prefix("x")
        data["y"] = data.x7 - data.x200 + rng.normal(size=80) / 2
        used = set(re.findall(r"x\d+", statcv.fit(statcv.search("y ~ ."), data).formula))
        assert {"x7", "x200"} <= used
        others += len(used) - 2
    assert others <= 8


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_an_expansion_gives_the_score_and_wald_tests_of_statsmodels(family):
    y = DATA.y if family == "gaussian" else (DATA.answer == "yes").astype(float)
    details = statcv.fit(statcv.glm("y ~ c", family), DATA.assign(y=y))._kept.details
    expansion = details.fit.fitted.expansion(details.fit.train)
    local = LocalDeviance(expansion, lambda name: DATA[[name]].to_numpy())
    own = sm.GLM(y, sm.add_constant(DATA.c), getattr(sm.families, family.title())()).fit(tol=1e-12)
    score = own.score_test(exog_extra=DATA[["a"]].to_numpy(), observed=False)[0]
    assert_allclose(local.deviance(["c"]) - local.deviance(["c", "a"]), score, rtol=1e-5)
    assert_allclose(local.rough_gains(["c"], ["a"]), score, rtol=1e-4)
    assert_allclose(local.deviance([]) - local.deviance(["c"]), own.tvalues["c"] ** 2, rtol=1e-5)
    if family == "gaussian":
        jackknife = sm.OLS(y, sm.add_constant(DATA.c)).fit(cov_type="HC3").tvalues["c"] ** 2
        assert_allclose(local.robust_statistics(["c"]), jackknife, rtol=1e-5)


def test_all_that_follows_a_run_works(tmp_path):
    data = DATA.head(200)
    result = statcv.cv(statcv.search("price ~ a + b + noise"), data, k=3, groups="site")
    assert set(result.importance().index[:2]) == {"a", "b"}
    found = result.predict(data, interval=0.8)
    assert 0.7 < data.price.between(found.lower, found.upper).mean() < 0.92
    result.save(tmp_path / "run.json")
    saved = Replay(tmp_path / "run.json")
    assert "statcv.search('price ~ a + b + noise')" in saved.call()
    assert saved.run(data).results == []


@pytest.mark.parametrize("flags", [["--model", "search"], ["--model", "glm", "--search", "true"]])
def test_it_runs_from_the_command_line(flags, tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    words = ["cv", str(tmp_path / "data.csv"), "count ~ a + b", "-k", "2", "--family", "poisson", *flags]
    expected = statcv.cv(statcv.search(statcv.glm("count ~ a + b", "poisson")), DATA, k=2).summary()
    assert CliRunner().invoke(main, words).stdout.strip() == expected.as_text().strip()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (statcv.lasso("y ~ a"), "one unpenalised model with a likelihood"),
        ("y ~ s(b)", "finds curves by itself"),
        ("y ~ 0 + a", "needs an intercept"),
        (statcv.glm("answer ~ a", weights="days"), "Sampling weights"),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(statcv.StatcvError, match=cause):
        statcv.fit(statcv.search(model), DATA)
