"""engine="auto" must give the numbers and notes of engine="refit"."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statcv

PLANS = {
    "5-fold": {"k": 5},
    "loo": {"k": "loo"},
    "repeated": {"k": 3, "repeats": 2},
    "grouped": {"k": 4, "groups": "subject"},
    "one group out": {"k": "loo", "groups": "subject"},
    "holdout": {"folds": statcv.folds.holdout(0.3)},
    "monte carlo": {"folds": statcv.folds.monte_carlo(0.2, 4)},
    "forward": {"folds": statcv.folds.forward("t", k=2, gap=1)},
    "sliding": {"folds": statcv.folds.forward("t", k=1, window=25)},
}
TERMS = {
    "plain": "x + w2 + g",
    "no intercept": "0 + x + w2",
    "interaction": "x * g",
    "polynomial": "poly(x, 3) + scale(w2)",
    "polynomial without its margin": "poly(x, 2):g",
    "spline": "ns(x, 3) + w2",
    "leverage 1": "x + spike",
    "rare level": "x + rare",
    "aliased": "x + w2 + I(x - 2 * w2)",
    "ill-conditioned": "far + I(far^2) + I(far^3) + I(far^4)",
    "nearly collinear": "x + twin",
}
FAMILIES = {
    "binary": ("binomial", "logit"),
    "binary ": ("binomial", "probit"),
    "cbind(hits, misses)": ("binomial", "cloglog"),
    "separable": ("binomial", "logit"),
    "count": ("poisson", "log"),
    "amount": ("gamma", "log"),
    "amount ": ("gamma", "inverse"),
    "amount  ": ("inverse_gaussian", "log"),
    "count ": ("tweedie", "log"),
}


def make_data(seed, n=60):
    rng = np.random.default_rng(seed)
    x, w2 = rng.normal(size=(2, n))
    hits = rng.binomial(6, 1 / (1 + np.exp(-0.5 * x)))
    separable = (x > 0).astype(int)
    separable[np.argsort(x)[-8]] = 0  # only this row keeps the classes from being separated
    return pd.DataFrame(
        {
            "x": x,
            "w2": w2,
            "g": rng.choice(list("abc"), n),
            "rare": ["only", "pair", "pair", *rng.choice(["p", "q"], n - 3)],
            "spike": np.eye(n)[5],
            "far": 50 + 10 * x,
            "twin": x + 1e-5 * w2,
            "subject": rng.integers(12, size=n),
            "t": rng.permutation(n),
            "weight": rng.uniform(0.3, 3, n),
            "some_zero": rng.choice([0, 1, 2], n, p=[0.1, 0.6, 0.3]),
            "shift": rng.uniform(0, 0.05, n),
            "y": 5 + x + rng.normal(size=n),
            "binary": rng.random(n) < 1 / (1 + np.exp(-x)),
            "separable": separable,
            "hits": hits,
            "misses": 6 - hits,
            "count": rng.poisson(np.exp(0.5 + 0.4 * x)),
            "amount": rng.gamma(8, np.exp(0.15 * x) / 8),
        }
    )


def attempt(model, data, **options):
    try:
        return statcv.cv(model, data, **options)
    except statcv.FitError as error:
        return str(error)


def assert_engines_agree(model, data, tolerance, **options):
    auto, refit = (attempt(model, data, engine=engine, **options) for engine in ("auto", "refit"))
    if isinstance(refit, str):
        assert auto == refit
        return auto
    assert refit.engine == "refit"
    assert auto.notes == refit.notes
    ours, theirs = (result.predictions.select_dtypes(float) for result in (auto, refit))
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * theirs.abs().median().max())
    np.testing.assert_allclose(auto.table, refit.table, rtol=100 * tolerance)
    return auto


seeds = st.integers(0, 10_000)
plans, terms = st.sampled_from(list(PLANS)), st.sampled_from(list(TERMS))
vectors = st.fixed_dictionaries(
    {},
    optional={
        "weights": st.sampled_from(["weight", "some_zero"]),
        "offset": st.just("shift"),
    },
)


@settings(max_examples=100)
@given(seeds, plans, terms, vectors, st.booleans())
def test_least_squares(seed, plan, term, extras, frequencies):
    model = statcv.glm(
        f"y ~ {TERMS[term]}", "gaussian", freq_weights="hits" if frequencies else None, **extras
    )
    metrics = ["mse"] if extras.get("weights") == "some_zero" else ["mse", "log_score"]
    assert_engines_agree(model, make_data(seed).eval("hits = hits + 1"), 1e-8, metric=metrics, **PLANS[plan])


@settings(max_examples=100)
@given(seeds, plans, terms, vectors, st.sampled_from(list(FAMILIES)))
def test_glms(seed, plan, term, extras, response):
    model = statcv.glm(f"{response} ~ {TERMS[term]}", *FAMILIES[response], **extras)
    assert_engines_agree(model, make_data(seed), 1e-6, metric="mse", **PLANS[plan])


@settings(max_examples=50)
@given(seeds, plans, terms, vectors, st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([0.0, 0.01, 0.5]))
def test_penalised_least_squares(seed, plan, term, extras, l1_ratio, alpha):
    model = statcv.elastic_net(f"y ~ {TERMS[term]}", alpha, l1_ratio, **extras)
    assert_engines_agree(model, make_data(seed), 1e-8, **PLANS[plan])


@pytest.mark.parametrize(
    ("model", "plan", "engine"),
    [
        (statcv.ols("y ~ x + g"), "5-fold", "least-squares update"),
        (statcv.ols("y ~ poly(x, 3) * g"), "loo", "hat values"),
        (statcv.ols("y ~ x + spike"), "loo", "hat values (59 folds) + direct (1 fold)"),
        (statcv.ols("y ~ ns(x, 3)"), "5-fold", "direct"),
        (statcv.logit("binary ~ x"), "loo", "batched Newton"),
        (statcv.glm("count ~ x", "poisson"), "forward", "batched Newton"),
        (statcv.glm("amount ~ x", "gamma", "identity"), "5-fold", "refit"),
        (statcv.lasso("y ~ x + g", alpha=0.1), "repeated", "cross-product update"),
        (statcv.mnlogit("g ~ x"), "5-fold", "direct"),
        (statcv.negbin("count ~ w2"), "5-fold", "direct"),
    ],
)
def test_the_shortcut_that_ran_is_named(model, plan, engine):
    assert assert_engines_agree(model, make_data(1), 1e-6, **PLANS[plan]).engine == engine


def test_only_the_separated_fold_is_refitted():
    result = assert_engines_agree(statcv.logit("separable ~ x"), make_data(1), 1e-6, k="loo")
    assert result.engine == "batched Newton (59 folds) + direct (1 fold)"
    assert any(note.startswith("Separation in fold ") for note in result.notes)


def test_a_row_of_leverage_one_is_predicted_from_the_other_rows():
    data = make_data(2)
    slope, intercept = np.polyfit(data["x"].drop(5), data["y"].drop(5), 1)
    predicted = statcv.cv("y ~ x + spike", data, k="loo").predictions["predicted"]
    assert predicted[5] == pytest.approx(intercept + slope * data["x"][5], rel=1e-10)


@pytest.mark.parametrize("column", ["y", "x"])
@pytest.mark.parametrize("model", [statcv.ols("y ~ x"), statcv.ridge("y ~ x", alpha=0.1)])
def test_a_wild_value_does_not_spoil_the_fold_that_holds_it_out(model, column):
    data = make_data(3)
    data.loc[0, column] = 1e13
    auto, refit = (statcv.cv(model, data, k=5, engine=engine).predictions for engine in ("auto", "refit"))
    same_fold = auto["fold"] == auto["fold"][0]
    np.testing.assert_allclose(auto["predicted"][same_fold], refit["predicted"][same_fold], rtol=1e-8)


@pytest.mark.parametrize("formula", ["y ~ x + rare", "y ~ poly(x, 2)", "binary ~ x + w2 + I(x + w2)"])
@pytest.mark.parametrize("k", [5, "loo"])
def test_coefficients_agree(formula, k):
    auto, refit = (statcv.cv(formula, make_data(4), k=k, engine=engine) for engine in ("auto", "refit"))
    pd.testing.assert_frame_equal(
        auto.coefficients, refit.coefficients, rtol=1e-6, atol=1e-7, check_like=True
    )


@pytest.mark.parametrize(
    "model",
    [statcv.lasso("y ~ x + w2 + g"), statcv.best_of(["binary ~ x", "binary ~ w2 + rare"], metric="log_loss")],
)
def test_shortcuts_inside_a_training_set_agree(model):
    auto, refit = (statcv.cv(model, make_data(5), k=3, engine=engine) for engine in ("auto", "refit"))
    pd.testing.assert_frame_equal(auto.choices, refit.choices)
    assert auto.estimate == pytest.approx(refit.estimate, rel=1e-8)


@pytest.mark.parametrize("response", ["y", "binary"])
def test_many_rows_start_from_a_sample_and_reach_the_same_fit(response):
    model = statcv.glm(f"{response} ~ x + w2", offset="shift")
    assert assert_engines_agree(model, make_data(6, n=20_000), 1e-8, k=2).engine != "refit"


def test_a_design_that_a_training_set_cannot_hold_fails_only_its_own_candidate(auto):
    result = statcv.cv(statcv.tuned("mpg ~ poly(weight, q)", {"q": [1, 200]}), auto, k=2)
    assert result.choices["q"].tolist() == [1, 1]
    assert any("passed over: q = 200" in note for note in result.notes)
