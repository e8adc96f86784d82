"""Held-out rows do not shape a fold's design, or the result says that they did."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import statcv

FOLDS = np.arange(60) % 3
FORWARD = statcv.folds.forward("t", k=3)


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"t": np.arange(60), "x": rng.normal(size=60), "z": rng.uniform(1, 5, 60)})
    frame["g"] = rng.choice(list("abc"), 60)
    return frame.assign(
        y=9 + frame.x + rng.normal(size=60), s=rng.integers(0, 5, 60), size=rng.integers(5, 9, 60)
    )


def centred(x):
    return x - x.mean()


def previous(x):
    return x.shift(1)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize(
    "right",
    [
        "poly(x, 3)",
        "poly(x, z, degree=2)",
        "bs(x, df=5)",
        "ns(x, 3):g",
        "cr(x, df=4, constraints='center')",
        "0 + scale(x)",
        "I(center(x)^2)",
        "exp(standardize(x))",
        "ns(scale(x) * center(z), 3)",
        "pmax(scale(scale(x)^2), 0)",
        "I(scale(x) > 0.5)",
        "scale(x).clip(-1, 1)",
        "C(g, Sum) + x",
    ],
)
def test_one_held_out_row_changes_no_prediction_in_its_fold_but_its_own(right, engine, data):
    other = data.copy()
    other.loc[0, ["x", "z", "y", "g"]] = [40.0, 30.0, -99.0, "new"]
    before, after = (statcv.cv(f"y ~ {right}", d, folds=FOLDS, engine=engine) for d in (data, other))
    mates = np.flatnonzero(FOLDS == 0)[1:]
    np.testing.assert_allclose(
        after.predictions.predicted[mates], before.predictions.predicted[mates], rtol=1e-7
    )
    assert not any("row-wise" in note for note in before.notes)


def test_a_nested_transform_equals_a_literal_loop(data):
    expected = np.empty(60)
    for held in (fold == FOLDS for fold in range(3)):
        design = sm.add_constant(np.exp((data.x - data.x[~held].mean()) / data.x[~held].std()))
        expected[held] = sm.OLS(data.y[~held], design[~held]).fit().predict(design[held])
    np.testing.assert_allclose(
        statcv.cv("y ~ exp(scale(x))", data, folds=FOLDS).predictions.predicted, expected
    )


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        ("I(x - x.mean())", "center"),
        ("I(x - np.mean(x))", "center"),
        ("centred(x)", "center"),
        ("I(x / x.std())", "scale"),
        ("I(z / z.max())", "scale"),
        ("I(x > x.median())", "fixed numbers"),
        ("x.clip(upper=x.quantile(0.98))", "fixed numbers"),
        ("pd.qcut(x, 4)", "fixed breaks"),
        ("pd.cut(z, 3)", "fixed breaks"),
        ("x.rank()", "ns"),
        ("x.groupby(g).transform('mean')", "factor"),
        ("x.shift(1)", "forward"),
        ("x.cumsum()", "forward"),
        ("x.rolling(3).mean()", "forward"),
    ],
)
def test_a_term_that_is_not_row_wise_is_computed_once_with_a_note(term, advice, data):
    column = eval(term.removeprefix("I"), {**globals(), **data})
    with pytest.warns(statcv.StatcvWarning, match=f"not row-wise.*fold-safe spelling is .*{advice}"):
        found = statcv.cv(f"y ~ {term}", data, k="loo")
    expected = statcv.cv("y ~ v", data.assign(v=column), k="loo")
    assert (found.n, found.estimate) == (expected.n, pytest.approx(expected.estimate))


@pytest.mark.parametrize(
    "term",
    ["x.abs()", "x.clip(-1, 1)", "g.str.upper()", "cut(z, c(0, 3, 6))", "z.apply(np.log)", "I(g %in% 'a')"],
)
def test_a_row_wise_term_gets_no_such_note(term, data):
    assert not any("row-wise" in note for note in statcv.cv(f"y ~ {term}", data).notes)


def test_a_term_that_reorders_the_rows_is_refused(data):
    with pytest.raises(statcv.StatcvError, match="another order"):
        statcv.cv("y ~ x.groupby(g).rolling(2).mean()", data)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ y.groupby(g).transform('mean')",
        "y ~ log(y)",
        "y ~ x + x:y",
        "y ~ offset(y)",
        "y ~ I(x - y.mean())",
        "y ~ centred(y)",
        "y ~ Q('y')",
        "y ~ y.shift(1)",
        "y ~ data.y",
        "y ~ log(copy)",
        "log(y) ~ poly(y, 2)",
        "I(y > 9) ~ y",
        "I(y - x) ~ x + y",
        "I(y - x) ~ y.groupby(g).transform('mean')",
        "cbind(s, size - s) ~ s",
        "cbind(s, size - s) ~ I(s / size)",
    ],
)
def test_held_out_responses_on_the_right_side_are_refused(formula, data):
    copy = data.y.to_numpy()  # noqa: F841
    with pytest.raises(statcv.StatcvError, match="also enters the right side"):
        statcv.cv(formula, data)


def test_the_response_as_an_offset_is_refused(data):
    with pytest.raises(statcv.StatcvError, match="also enters the right side"):
        statcv.cv(statcv.glm("y ~ x", offset="y"), data)


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("I(y - z) ~ z", "change ~ z"),
        ("I(y - z) ~ poly(z, 2) + g", "change ~ poly(z, 2) + g"),
        ("cbind(s, size - s) ~ size", "cbind(s, failures) ~ size"),
        ("cbind(s, failures) ~ log(s + failures)", "cbind(s, failures) ~ log(size)"),
    ],
)
def test_a_known_part_of_the_response_may_predict_it(formula, same, data):
    data = data.assign(change=data.y - data.z, failures=data["size"] - data.s)
    assert statcv.cv(formula, data).estimate == pytest.approx(statcv.cv(same, data).estimate)


@pytest.mark.parametrize(
    "term",
    [
        "y.shift(1)",
        "previous(y)",
        "np.log(y.shift(2))",
        "y.shift(1).rolling(3).mean()",
        "y.diff().shift(1)",
        "y.groupby(g).shift(1)",
        "y.expanding().mean().shift()",
        "x.cumsum()",
    ],
)
@pytest.mark.parametrize("gap_in", [None, "z", "t"])
def test_the_past_may_be_used_under_forward_folds(term, gap_in, data):
    if gap_in:
        data[gap_in] = data[gap_in].mask(data.index == 20)
    expected = statcv.cv("y ~ z + v", data.assign(v=eval(term, {**globals(), **data})), folds=FORWARD)
    found = statcv.cv(f"y ~ z + {term}", data, folds=FORWARD)
    assert (found.n, found.estimate) == (expected.n, pytest.approx(expected.estimate))


@pytest.mark.parametrize(
    "term",
    [
        "x.shift(-1)",
        "y.shift(-1)",
        "x.rank()",
        "centred(x)",
        "pd.qcut(x, 3)",
        "np.roll(y, 1)",
        "y.shift(1).bfill()",
        "x.rolling(3, center=True).mean()",
    ],
)
def test_later_rows_are_refused_under_forward_folds(term, data):
    with pytest.raises(statcv.StatcvError, match="depends on later rows"):
        statcv.cv(f"y ~ {term}", data, folds=FORWARD)


@pytest.mark.parametrize("term", ["y.diff()", "y.rolling(9).median()", "y.cummax()", "y.groupby(g).cumsum()"])
def test_the_present_response_is_refused_under_forward_folds(term, data):
    with pytest.raises(statcv.StatcvError, match="also enters the right side"):
        statcv.cv(f"y ~ {term}", data, folds=FORWARD)


def test_a_shift_is_no_lag_when_the_rows_are_out_of_order_or_share_a_time(data):
    with pytest.raises(statcv.StatcvError, match="sorted by time"):
        statcv.cv("y ~ y.shift(1)", data.sample(frac=1, random_state=0), folds=FORWARD)
    with pytest.raises(statcv.StatcvError, match="also enters the right side"):
        statcv.cv("y ~ y.shift(1)", data.assign(t=data.t // 2), folds=FORWARD)
