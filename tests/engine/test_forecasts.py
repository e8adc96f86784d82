"""Forecasts from an origin, against a literal loop that writes each forecast into the data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from series import panel, series
from sklearn.model_selection import TimeSeriesSplit

import statcv
from statcv.folds import forward

DATA = series()
PLAN = forward("month", initial=56, horizon=8)


def literal(formula, data, origins, horizon, gap=0, undo=lambda values: values):
    """The forecasts from each origin in turn. A missing response on the way is forecast too."""
    data = data.sort_values("t", kind="stable")
    found = []
    for origin in origins:
        fit = smf.ols(formula, data[data.t < origin]).fit()
        known = data.assign(y=data.y.where(data.t < origin))
        for time in known.t[known.y.isna() & (known.t < origin + gap + horizon)].unique():
            is_due = (known.t == time) & known.y.isna()
            known.loc[is_due, "y"] = undo(fit.predict(known))[is_due]
        found.append(known.y[data.t.between(origin + gap, origin + gap + horizon - 1)])
    return pd.concat(found)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize(
    "right",
    [
        "y.shift(1)",
        "y.shift(3) + y.shift(12) + x",
        "y.shift(1) * x + x.shift(1)",
        "y.shift(1).rolling(4).mean() + y.diff().shift(1)",
        "y.ewm(alpha=0.3).mean().shift(1)",
        "np.log(y).shift(2) + I((y > 30).astype(float).shift(1))",
        "y.shift(8) + x",
    ],
)
def test_a_lag_that_reaches_past_the_origin_takes_the_models_own_forecast(right, engine):
    result = statcv.cv(f"y ~ {right}", DATA, folds=PLAN, engine=engine)
    assert_allclose(result.predictions.predicted, literal(f"y ~ {right}", DATA, (56, 64, 72), 8))
    assert result.predictions.horizon.tolist() == 3 * list(range(1, 9))


@pytest.mark.parametrize(
    "plan", [forward("t", k=2, horizon=5, gap=3), TimeSeriesSplit(2, test_size=5, gap=3)]
)
def test_the_times_of_a_gap_are_forecast_too(plan):
    result = statcv.cv("y ~ y.shift(1) + x", DATA, folds=plan)
    assert_allclose(result.predictions.predicted, literal("y ~ y.shift(1) + x", DATA, (67, 72), 5, gap=3))
    assert result.by("horizon").index.tolist() == [4, 5, 6, 7, 8]


def test_a_log_is_fed_back_without_smearing_and_then_smeared():
    formula = "np.log(y) ~ np.log(y.shift(1)) + x"
    medians = literal(formula, DATA, [56], 8, undo=np.exp)
    plan = forward("t", k=1, initial=56, horizon=8)
    assert_allclose(statcv.cv(formula, DATA, folds=plan).predictions.predicted, np.log(medians))
    smearing = np.exp(smf.ols(formula, DATA[:56]).fit().resid).mean()
    assert_allclose(
        statcv.cv(formula, DATA, folds=plan, scale="original").predictions.predicted, medians * smearing
    )


@pytest.mark.parametrize("lag", ["y.groupby(unit).shift(1)", "y.groupby(unit).shift(1).groupby(unit).diff()"])
def test_each_unit_of_a_panel_follows_its_own_forecasts_whatever_the_order_of_the_rows(lag):
    data = panel()
    data = data[(data.unit != "b") | (data.t > 6)]
    found = statcv.cv(
        f"y ~ {lag} + unit", data, folds=forward("t", initial=20, horizon=5)
    ).predictions.predicted
    assert_allclose(found.sort_index(), literal(f"y ~ {lag} + unit", data, (20, 25), 5).sort_index())


def test_missing_responses_move_no_origin_and_are_forecast_where_they_are_needed():
    data = DATA.assign(y=DATA.y.mask(DATA.t.isin([10, 54, 55, 66])))
    found = statcv.cv("y ~ y.shift(1) + x", data, folds=PLAN).predictions
    assert_allclose(found.predicted, literal("y ~ y.shift(1) + x", data, (56, 64, 72), 8)[found.index])
    assert found.horizon.tolist() == ((found.index - 56) % 8 + 1).tolist()
    assert {56, 66, 67}.isdisjoint(found.index)


def test_each_penalty_of_a_path_follows_its_own_forecasts():
    formula = "y ~ y.shift(1) + y.shift(1).rolling(3).mean() + x"
    alphas = [0.5, 0.05, 0.005]
    table = statcv.tune(statcv.lasso(formula), DATA, grid={"alpha": alphas}, folds=PLAN).table
    each = [statcv.cv(statcv.lasso(formula, alpha), DATA, folds=PLAN).estimate for alpha in alphas]
    assert_allclose(table.estimate, each, 1e-6)


MODELS = [
    "y ~ y.shift(1) + x",
    "log(y) ~ y.shift(2).rolling(3).median() + ns(x, 2)",
    "y ~ y.expanding().mean().shift(1) + y.shift(5)",
    statcv.naive("y", 3),
    statcv.tree("y ~ y.shift(1) + x", 0.01, min_split=6, min_leaf=3),
    statcv.tuned(statcv.ridge("y ~ y.shift(1) + y.shift(2)"), grid={"alpha": [0.01, 1]}, k=2),
    statcv.stepwise("y ~ y.shift(1) + y.shift(4) + x"),
]


@settings(max_examples=30)
@given(
    st.sampled_from(MODELS),
    st.integers(2, 7),
    st.integers(0, 3),
    st.integers(1, 6),
    st.integers(0, 2),
    st.randoms(),
)
def test_no_response_after_an_origin_changes_its_forecasts(model, horizon, gap, step, fold, random):
    plan = forward("month", k=3, initial=40, horizon=horizon, gap=gap, step=step)
    origin = 40 + fold * step
    is_later = DATA.t >= origin
    other = DATA.assign(y=DATA.y + is_later * [random.uniform(1, 50) for _ in DATA.t])
    other["x"] += 9 * (DATA.t >= origin + gap + horizon)
    before, after = (statcv.cv(model, data, folds=plan).predictions for data in (DATA, other))
    assert_allclose(after.predicted[after.fold == fold + 1], before.predicted[before.fold == fold + 1], 1e-7)


@pytest.mark.parametrize("plan", [PLAN, forward("month")], ids=["horizon", "one step"])
def test_lags_follow_the_time_column(plan):
    formula = "y ~ y.shift(1) + x.diff() + cumsum(x)"
    shuffled = statcv.cv(formula, DATA.sample(frac=1, random_state=0), folds=plan).predictions
    assert_frame_equal(shuffled.sort_index(), statcv.cv(formula, DATA, folds=plan).predictions)


def test_the_rows_that_lags_use_up_do_not_move_the_origins():
    result = statcv.cv("y ~ y.shift(12)", DATA, folds=PLAN)
    assert (result.predictions.index[0], result.scores.n_train.tolist()) == (56, [44, 52, 60])
    with pytest.raises(statcv.StatcvError, match="lags or missing values use them up"):
        statcv.cv("y ~ y.shift(12)", DATA, folds=forward("t", initial=12))


def test_without_a_horizon_each_row_is_a_forecast_of_one_step_and_the_summary_says_so():
    result = statcv.cv("y ~ y.shift(1)", DATA, folds=forward("t"))
    assert "forecast of one step" in " ".join(result.notes)
    assert result.by("horizon").index.tolist() == [1]
    assert statcv.cv("y ~ t", DATA, folds=forward("t")).by("horizon").index.tolist() == list(range(1, 14))


TIMES = {
    "months": DATA.month,
    "years": 1900 + DATA.t,
    "decimal years": (2000 + DATA.t / 12).round(3),
    "weekdays": pd.Series(pd.bdate_range("2024-01-01", periods=80)),
    "hours": pd.Series(pd.date_range("2024-03-30", periods=80, freq="h", tz="Europe/Paris")),
    "days in a zone": pd.Series(pd.date_range("2024-03-01", periods=80, tz="America/Chicago")),
}


@pytest.mark.parametrize("kind", TIMES)
def test_a_gap_that_a_lag_would_cross_is_refused_and_both_remedies_work(kind):
    data = DATA.assign(when=TIMES[kind])
    plan = forward("when", k=2, horizon=4)
    assert statcv.cv("y ~ y.shift(1)", data, folds=plan).n == 79
    gappy = data.drop([30, 31, 32])
    with pytest.raises(statcv.StatcvError, match=r"when skips 3 times between .* Add a row"):
        statcv.cv("y ~ y.shift(1)", gappy, folds=plan)
    assert statcv.cv("y ~ x", gappy, folds=plan).n == 77
    assert statcv.cv("y ~ y.shift(1)", gappy.reindex(data.index).assign(when=data.when), folds=plan).n == 75
    assert statcv.cv("y ~ y.shift(1)", gappy.assign(when=range(77)), folds=plan).n == 76


def test_holidays_among_trading_days_and_irregular_times_are_no_gaps():
    trading = DATA.assign(when=TIMES["weekdays"]).drop([20, 44, 45])
    visits = DATA.assign(when=np.random.default_rng(0).exponential(size=80).cumsum())
    assert [statcv.cv("y ~ y.shift(1)", data, folds=forward("when")).n for data in (trading, visits)] == [
        76,
        79,
    ]


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ y.shift(1)", pd.concat([DATA, DATA[3:4]]), "t is 3 in more than one row"),
        ("y ~ y.shift(1)", DATA.assign(t=DATA.t.mask(DATA.t == 9)), "t is missing in row 9"),
        ("y ~ y.shift(1)", panel(), r"as in y\.groupby\(unit\)\.shift\(1\)"),
        ("y ~ y.groupby(unit).shift(1)", panel().drop(40), "skips 1 time between 9 and 11 of one unit"),
        (
            "y ~ y.groupby(unit).shift(1)",
            panel().replace({"t": {5: 4}}),
            "t is 4 in more than one row of one unit",
        ),
        (
            "y ~ y.shift(1) + x",
            DATA.assign(x=DATA.x.mask(DATA.t == 77)),
            "earlier row, which lacks a predictor",
        ),
        ("y.diff() ~ y.diff().shift(1)", DATA, "If the response is a difference, make it a column"),
        (statcv.quantile("y ~ y.shift(1)", 0.9), DATA, "not yet known"),
    ],
)
def test_what_cannot_be_forecast_is_refused(formula, data, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.cv(formula, data, folds=forward("t", k=2, horizon=4))


def test_a_predictor_that_is_filled_lets_the_forecast_go_on():
    plan = forward("t", k=1, horizon=4)
    gappy = DATA.assign(x=DATA.x.mask(DATA.t == 77))
    filled = gappy.fillna(DATA.x[1:76].median())
    found = statcv.cv("y ~ y.shift(1) + x", gappy, folds=plan, missing="median").predictions.predicted
    assert_allclose(found, literal("y ~ y.shift(1) + x", filled, [76], 4))


def test_overlapping_origins_do_not_count_a_time_more_than_once():
    data = series(400)
    apart, overlapping = (
        statcv.cv("y ~ y.shift(1)", data, folds=forward("t", initial=208, horizon=8, step=step))
        for step in (8, 1)
    )
    assert len(overlapping.predictions) > 7 * len(apart.predictions)
    assert 0.6 < overlapping.se / apart.se < 1.4


def test_the_winner_of_overlapping_folds_is_chosen_only_by_folds_that_have_ended():
    plan = forward("t", initial=50, horizon=6, step=2)
    comparison = statcv.compare(["y ~ y.shift(1)", "y ~ y.shift(2)", "y ~ 1"], DATA, folds=plan)
    losses = np.column_stack([each.scores.mse for each in comparison.results.values()])
    chosen = losses.cumsum(axis=0).argmin(axis=1)[:-3]
    best = list(comparison.results).index(comparison.best)
    change = np.mean(losses[3:][np.arange(len(chosen)), chosen] - losses[3:, best])
    assert change > 0
    assert comparison.corrected.estimate == pytest.approx(losses[:, best].mean() + change)
