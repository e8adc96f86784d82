"""Splines, smearing, weights of zero, separation, windows and stepwise: "auto" must equal "refit"."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_shortcuts import assert_engines_agree, make_data

import statcv
from statcv.folds import forward
from statcv.folds.windows import Windows
from statcv.formula.design.layout import lay_out
from statcv.formula.functions.restricted_splines import RestrictedSplines
from statcv.formula.functions.transforms import BSplines, NaturalSplines
from statcv.formula.functions.values import Numbers


@pytest.fixture(scope="module")
def data():
    made = make_data(1, n=30)
    return made.assign(
        tied=made["x"].round(),
        zeros=made["binary"] & (made["g"] != "c"),
        spread=np.random.default_rng(0).negative_binomial(1, 1 / (1 + np.exp(1 + made["x"]))),
    )


def both(model, data, **options):
    return [statcv.cv(model, data, engine=engine, **options) for engine in ("auto", "refit")]


@pytest.mark.parametrize(
    ("model", "options", "engine"),
    [
        (statcv.ols("y ~ bs(x, 4) + g"), {}, "hat values"),
        (statcv.ols("y ~ ns(tied, 2) + ns(w2, 2)", weights="some_zero"), {}, "hat values"),
        (statcv.ridge("y ~ ns(x, 2)", alpha=0.1), {}, "cross-product update"),
        (statcv.glm("count ~ ns(x, 2)", "poisson"), {}, "batched Newton"),
        (statcv.glm("count ~ x", "poisson", weights="some_zero"), {}, "batched Newton"),
        (statcv.ols("y ~ x + rare", weights="some_zero"), {"metric": "r2"}, "hat values"),
        (statcv.ols("log(amount) ~ x"), {"scale": "original", "metric": ["log_score", "mae"]}, "hat values"),
        (statcv.ols("sqrt(amount) ~ x", weights="some_zero"), {"scale": "original"}, "hat values"),
    ],
)
def test_leave_one_out(data, model, options, engine):
    assert assert_engines_agree(model, data, 1e-7, k="loo", **options).engine.startswith(engine)


@pytest.mark.parametrize("k", [3, 10])
def test_a_level_of_zeros_is_batched_and_noted(data, k):
    result = assert_engines_agree(statcv.logit("zeros ~ w2 + g"), data, 1e-6, k=k, metric="log_loss")
    assert result.engine.startswith("batched Newton")
    assert any(note.startswith("Separation in every fold") for note in result.notes)


@pytest.mark.parametrize(
    "model", [statcv.negbin("spread ~ x + g"), statcv.mnlogit("rare ~ x", weights="weight")]
)
def test_likelihoods_reach_the_same_maximum(data, model):
    assert_engines_agree(model, data, 1e-6, k=4, stratify=False, metric="log_score")


def test_a_level_that_only_rows_of_weight_zero_have_is_still_unseen(data):
    weights = (data["g"] != "c").to_numpy(float)
    result = assert_engines_agree(statcv.ols("y ~ x + g", weights=weights), data, 1e-8, k=3)
    assert any("the training rows lack, in " in note and "('c')" in note for note in result.notes)


@pytest.mark.parametrize(
    ("formula", "plan"),
    [
        ("y ~ x + g", forward("t", initial=5)),
        ("y ~ x + t", forward("t", initial=8, window=10, gap=2, horizon=2)),
        ("log(amount) ~ x", forward("t", k=3, window=6, horizon=7)),
    ],
)
def test_running_windows(data, formula, plan):
    result = assert_engines_agree(
        statcv.ols(formula, weights="weight"), data, 1e-8, folds=plan, scale="original"
    )
    assert result.engine.startswith("least-squares update")


@pytest.mark.parametrize("column", ["y", "x"])
def test_a_wild_value_does_not_spoil_the_windows_that_lack_it(data, column):
    wild = data.assign(**{column: data[column].mask(data["t"] == 0, 1e9)})
    auto, refit = both("y ~ x", wild, folds=forward("t", k=5, horizon=1, window=10))
    np.testing.assert_allclose(auto.predictions["predicted"], refit.predictions["predicted"], rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (
            statcv.ols("y ~ ns(x, 2) + spike", weights="some_zero"),
            {"metric": "r2", "score_weights": "weight"},
        ),
        (statcv.ols("log(amount) ~ x"), {"metric": "mae", "scale": "original"}),
        (statcv.logit("binary ~ x"), {"metric": "log_loss"}),
    ],
)
def test_the_adjusted_estimate(data, model, options):
    auto, refit = both(model, data, k="loo", **options)
    assert auto.adjusted == pytest.approx(refit.adjusted, rel=1e-7)


@pytest.mark.parametrize(
    "terms", ["poly(x, 2) * scale(w2)", "center(x) + scale(w2, center=FALSE) + ns(t, 2)"]
)
def test_coefficients_are_in_each_folds_own_columns(data, terms):
    auto, refit = both(statcv.ols(f"y ~ {terms}", weights="some_zero"), data, k="loo")
    pd.testing.assert_frame_equal(auto.coefficients, refit.coefficients, rtol=1e-7, atol=1e-9)


def test_a_comparison_gets_the_same_refitting_term(data):
    models = ["log(amount) ~ ns(x, 2)", statcv.ols("amount ~ x", weights="some_zero")]
    auto, refit = (statcv.compare(models, data, k="loo", engine=engine) for engine in ("auto", "refit"))
    pd.testing.assert_frame_equal(auto.table, refit.table, rtol=1e-7)
    assert auto.notes == refit.notes


@pytest.mark.parametrize(
    ("terms", "criterion", "direction"),
    [
        ("x * g + poly(w2, 2)", "aic", "both"),
        ("0 + x * w2 + t", "bic", "forward"),
        ("x:g + w2", "aic", "backward"),
    ],
)
def test_stepwise_makes_the_same_choices(data, terms, criterion, direction):
    auto, refit = both(statcv.stepwise(f"y ~ {terms}", criterion, direction, weights="weight"), data, k=3)
    pd.testing.assert_frame_equal(auto.choices, refit.choices)
    assert auto.estimate == pytest.approx(refit.estimate, rel=1e-9)


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.sampled_from([0, 1, 3]), st.integers(4, 8))
def test_rows_between_two_landmarks_leave_the_same_knots(seed, digits, df):
    x = np.random.default_rng(seed).normal(size=104).round(digits)
    for kind, options in (
        (BSplines, {"Boundary_knots": (-1, 2)}),
        (NaturalSplines, {}),
        (RestrictedSplines, {}),
    ):
        if kind is RestrictedSplines and digits < 3:
            continue

        def learned(values, kind=kind, options=options):
            spline = kind()
            spline.learn(values, df, **options)
            return spline

        marks = np.unique(learned(x).landmarks(x))
        places = np.searchsorted(marks, x, "left") + np.searchsorted(marks, x, "right")
        for place in np.unique(places):
            rows = np.flatnonzero(places == place)
            ends = rows[[x[rows].argmin(), x[rows].argmax()]]
            np.testing.assert_array_equal(*(learned(np.delete(x, row)).transform(x) for row in ends))


@given(st.lists(st.integers(0, 3), min_size=2, max_size=20), st.integers(1, 20))
def test_the_windows_that_lack_a_level(codes, width):
    codes, stops = np.array(codes), np.arange(1, len(codes) + 1)
    windows = Windows(np.arange(len(codes))[::-1], np.maximum(stops - width, 0), stops)
    lacking = [set(codes[windows[fold]]) != set(codes) for fold in range(len(windows))]
    assert windows.starved(codes, np.arange(len(codes))).tolist() == lacking


@pytest.mark.parametrize("terms", [[(1, 0), (), (2,), (0,)], [(2,), (0, 1, 2), (1,)], [()]])
def test_numeric_columns_are_laid_out_as_patsy_would(terms):
    formula = " + ".join(["0", *(":".join("abc"[p] for p in term) or "1" for term in terms)])
    theirs = patsy.dmatrix(formula, pd.DataFrame(np.eye(3), columns=list("abc"))).design_info.column_names
    values = dict.fromkeys(range(3), Numbers(np.empty((1, 0))))
    assert list(lay_out(terms, "abc", values, {}, one_hot=False).names) == theirs
