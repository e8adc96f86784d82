"""Held-out rows do not shape a fold's design."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.model_selection import TimeSeriesSplit

import statcv

FOLDS = np.arange(60) % 3
GROUP_MEANS = "g.astype(object).map(x.groupby(g).mean()).fillna(mean(x))"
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


def middle(x):
    return (x.min() + x.max()) / 2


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
    other.loc[0, ["x", "z", "y", "g"]] = [40.0, 30.0, -90.0, "new"]
    before, after = (statcv.cv(f"y ~ {right}", d, folds=FOLDS, engine=engine) for d in (data, other))
    mates = np.flatnonzero(FOLDS == 0)[1:]
    np.testing.assert_allclose(
        after.predictions.predicted[mates], before.predictions.predicted[mates], rtol=1e-7
    )


def test_a_nested_transform_equals_a_literal_loop(data):
    expected = np.empty(60)
    for held in (fold == FOLDS for fold in range(3)):
        design = sm.add_constant(np.exp((data.x - data.x[~held].mean()) / data.x[~held].std()))
        expected[held] = sm.OLS(data.y[~held], design[~held]).fit().predict(design[held])
    np.testing.assert_allclose(
        statcv.cv("y ~ exp(scale(x))", data, folds=FOLDS).predictions.predicted, expected
    )


SUMMARIES = {
    "I((x - mean(x))^2)": lambda rows, train: (rows.x - train.x.mean()) ** 2,
    "I((x - x.mean())**2)": lambda rows, train: (rows.x - train.x.mean()) ** 2,
    "abs(x - np.mean(x))": lambda rows, train: abs(rows.x - train.x.mean()),
    "I((x - x.median()).abs())": lambda rows, train: abs(rows.x - train.x.median()),
    "abs(x - middle(x))": lambda rows, train: abs(rows.x - middle(train.x)),
    "exp(x / sd(x))": lambda rows, train: np.exp(rows.x / train.x.std()),
    "exp(z / max(z))": lambda rows, train: np.exp(rows.z / train.z.max()),
    "exp(z * length(z) / sum(z))": lambda rows, train: np.exp(rows.z / train.z.mean()),
    "I(x > quantile(x, 0.3))": lambda rows, train: rows.x > train.x.quantile(0.3),
    "x.clip(*np.percentile(x, [10, 90]))": lambda rows, train: rows.x.clip(*train.x.quantile([0.1, 0.9])),
    "x.clip(upper=x.max())": lambda rows, train: rows.x.clip(upper=train.x.max()),
    "abs(x - x[g == 'a'].mean())": lambda rows, train: abs(rows.x - train.x[train.g == "a"].mean()),
    "I(x - g.map(x.groupby(g).mean()))": lambda rows, train: rows.x - rows.g.map(train.groupby("g").x.mean()),
    "pmin(x, max(scale(x)) - 1)": lambda rows, train: rows.x.clip(
        upper=(train.x.max() - train.x.mean()) / train.x.std() - 1
    ),
    "as.numeric(factor(x > median(x), labels=c('low', 'high')))": lambda rows, train: (
        rows.x > train.x.median()
    ),
    "as.numeric(cut(x, quantile(x), include.lowest=TRUE))": lambda rows, train: np.searchsorted(
        train.x.quantile([0.25, 0.5, 0.75]), rows.x
    ),
}


def literal(term, train, new):
    slope, intercept = np.polyfit(1.0 * SUMMARIES[term](train, train), train.y, 1)
    return intercept + slope * np.asarray(SUMMARIES[term](new, train))


@pytest.mark.parametrize("term", SUMMARIES)
@pytest.mark.parametrize("folds", [FOLDS, np.arange(60)], ids=["three", "loo"])
def test_a_summary_is_learned_from_each_folds_training_rows(term, folds, data):
    expected = np.empty(60)
    for fold in set(folds):
        expected[folds == fold] = literal(term, data[folds != fold], data[folds == fold])
    np.testing.assert_allclose(statcv.cv(f"y ~ {term}", data, folds=folds).predictions.predicted, expected)


@pytest.mark.parametrize("term", SUMMARIES)
def test_test_rows_and_new_rows_get_the_training_rows_summary(term, data):
    train = data[:40]
    new = data[40:].assign(x=data.x + 1, z=data.z * 2)
    expected = literal(term, train, new)
    np.testing.assert_allclose(statcv.cv(f"y ~ {term}", train, test=new).predictions.predicted, expected)
    final = pickle.loads(pickle.dumps(statcv.fit(f"y ~ {term}", train)))
    np.testing.assert_allclose(final.predict(new), expected)
    np.testing.assert_allclose(final.predict(new[:1]), expected[:1])


@pytest.mark.parametrize(
    "options",
    [{"folds": FORWARD}, {"folds": statcv.folds.bootstrap(5)}, {"missing": "median"}, {"missing": "drop"}],
    ids=str,
)
def test_a_summary_equals_the_transform_that_it_spells_out(options, data):
    data = data.assign(x=data.x.mask(data.t % 9 == 0))
    terms = (
        "exp((x - mean(x)) / sd(x) - min(scale(x)) / 9)",
        "exp(scale(x) - (min(x) - mean(x)) / sd(x) / 9)",
    )
    spelled, expected = (statcv.cv(f"y ~ {term}", data, **options).estimate for term in terms)
    assert spelled == pytest.approx(expected)


def test_test_rows_play_no_part_in_defining_the_response(data):
    train = data[:40]
    test = data[40:].assign(y=data.y + 1)
    found = statcv.cv("I(y > median(y)) ~ x", train, test=test).predictions
    assert found.observed.tolist() == (test.y > train.y.median()).tolist()


@pytest.mark.parametrize(
    ("term", "remedy"),
    [
        ("centred(x)", "I(x - mean(x))"),
        ("pd.qcut(x, 4)", "cut(x, quantile(x), include.lowest=TRUE)"),
        ("cut(x, 3)", "cut(x, quantile(x), include.lowest=TRUE)"),
        ("x.rank()", "ns(x, 4)"),
        ("I(rank(x) / length(x))", "ns(x, 4)"),
        ("x.groupby(g).transform('mean')", GROUP_MEANS),
        ("x.shift(-1)", "x.shift(1)"),
        ("x.rolling(3, center=True).mean()", "x.rolling(3).mean()"),
    ],
)
@pytest.mark.parametrize("folds", [FOLDS, FORWARD], ids=["three", "forward"])
def test_any_other_term_that_mixes_rows_is_refused_with_a_remedy_that_works(term, remedy, folds, data):
    with pytest.raises(statcv.StatcvError, match=r"mixes rows|later rows") as refusal:
        statcv.cv(f"y ~ {term}", data, folds=folds)
    assert remedy in str(refusal.value) or "x.shift(1)" in str(refusal.value)
    assert np.isfinite(statcv.cv(f"y ~ {remedy}", data, folds=folds).estimate)


@pytest.mark.parametrize("kind", [str, "category", int])
def test_a_groups_training_mean_can_be_had_for_any_labels_and_for_a_new_one(kind, data):
    data["g"] = pd.Series([7, *data.s[1:]]).astype(kind)
    train = data[FOLDS != 0]
    means = train.groupby("g", observed=True).x.mean().to_dict()
    expected = statcv.cv("y ~ v", data.assign(v=[means.get(g, train.x.mean()) for g in data.g]), folds=FOLDS)
    found = statcv.cv(f"y ~ {GROUP_MEANS}", data, folds=FOLDS)
    np.testing.assert_allclose(found.predictions.predicted[::3], expected.predictions.predicted[::3])


def test_quantiles_that_tie_in_some_training_set_give_fewer_intervals_there(data):
    data["v"] = data.t.clip(lower=11)
    result = statcv.cv("y ~ cut(v, quantile(v, c(0, 0.188, 0.6, 1)), include.lowest=TRUE)", data, k="loo")
    assert set(result.coefficients.count(axis=1)) == {2, 3}


def test_a_running_total_needs_forward_folds(data):
    with pytest.raises(statcv.StatcvError, match=r"mixes rows.*folds\.forward"):
        statcv.cv("y ~ cumsum(x)", data)
    assert statcv.cv("y ~ cumsum(x)", data, folds=FORWARD).n == 60


@pytest.mark.parametrize("term", ["x.shift(1)", "x.diff()", "x.rolling(3).mean()", "x.groupby(g).shift(1)"])
def test_a_lag_of_a_predictor_is_a_column_under_any_folds(term, data):
    expected = statcv.cv("y ~ v", data.assign(v=eval(term, dict(data))))
    assert statcv.cv(f"y ~ {term}", data).estimate == pytest.approx(expected.estimate)


@pytest.mark.parametrize(
    "term",
    ["x.abs()", "x.clip(-1, 1)", "g.str.upper()", "cut(z, c(0, 3, 6))", "z.apply(np.log)", "I(g %in% 'a')"],
)
def test_a_row_wise_term_can_be_computed_for_one_new_row(term, data):
    final = statcv.fit(f"y ~ {term}", data)
    assert final.predict(data[:1]).item() == pytest.approx(final.predict(data)[0])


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
@pytest.mark.parametrize("gap_in", [None, "z"])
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


def test_a_shift_is_no_lag_when_rows_share_a_time(data):
    with pytest.raises(statcv.StatcvError, match="same time"):
        statcv.cv("y ~ x.shift(1)", data.assign(t=data.t // 2), folds=FORWARD)


@pytest.mark.parametrize("order", [["year", "firm"], ["firm", "year"]])
def test_a_panels_lag_is_told_to_stay_within_its_unit(order, grunfeld):
    panel = grunfeld.sort_values(order)
    plan = statcv.folds.forward("year")
    with pytest.raises(statcv.StatcvError, match=r"invest\.groupby\(firm\)\.shift\(1\)"):
        statcv.cv("invest ~ invest.shift(1)", panel, folds=plan)
    expected = statcv.cv("invest ~ v", panel.assign(v=panel.groupby("firm").invest.shift(1)), folds=plan)
    found = statcv.cv("invest ~ invest.groupby(firm).shift(1)", panel, folds=plan)
    assert found.estimate == pytest.approx(expected.estimate)


@pytest.mark.parametrize(
    ("plan", "steps"),
    [
        (statcv.folds.forward("t", initial=20, horizon=6), 6),
        (statcv.folds.forward("t", initial=20, gap=2), 3),
        (statcv.folds.forward("t", k=3, horizon=4, gap=1), 5),
        (statcv.folds.forward("t", k=5, gap=1), 11),
        (TimeSeriesSplit(3, test_size=4, gap=1), 5),
    ],
)
def test_a_lag_of_classes_must_reach_back_to_the_folds_origin(plan, steps, data):
    data["y"] = (data.y > 9) * 1
    for term in (f"y.shift({steps - 1})", "y.shift(1).rolling(12).mean()"):
        with pytest.raises(statcv.StatcvError, match=rf"not yet known.*shift\({steps}\)"):
            statcv.cv(f"y ~ {term}", data, folds=plan)
    before = statcv.cv(f"y ~ y.shift({steps})", data, folds=plan).predictions
    first = before.index[before.fold == before.fold.iloc[0]]
    changed = data.assign(y=data.y.where(data.index < first[0], 1 - data.y))
    after = statcv.cv(f"y ~ y.shift({steps})", changed, folds=plan).predictions
    np.testing.assert_allclose(after.p_1[first], before.p_1[first])
