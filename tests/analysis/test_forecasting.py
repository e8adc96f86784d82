"""A final model continues its series: in memory, from a file, and on the command line."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from series import panel, series

import statcv
from statcv.api.replay import Replay
from statcv.cli import main
from statcv.folds import forward
from statcv.jobs.output import rendered

DATA = series(90)
PAST, FUTURE = DATA[:82], DATA[82:]
PLAN = forward("month", initial=40, horizon=8, step=2)
FORMULA = "y ~ y.shift(1) + y.shift(3).rolling(2).mean() + x + x.shift(1)"


def from_the_last_origin(model, data, time="month", **options):
    return statcv.cv(model, data, folds=forward(time, k=1, horizon=8), **options).predictions.predicted


@pytest.mark.parametrize("time", ["month", "t", None])
@pytest.mark.parametrize(
    "model",
    [FORMULA, "log(y, smear=TRUE) ~ log(y.shift(1))", statcv.naive("y", 3), statcv.lasso(FORMULA, 0.1)],
)
def test_new_rows_get_the_forecasts_of_a_fold_with_that_origin(model, time, tmp_path):
    final = statcv.fit(model, PAST, folds=forward(time, k=2, horizon=8))
    final.save(tmp_path / "model.json")
    expected = from_the_last_origin(model, DATA, time)
    for each in (final, statcv.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(final))):
        assert_allclose(each.predict(FUTURE.drop(columns="y")), expected, 1e-7)
        assert_allclose(each.predict(FUTURE.assign(y=1.0)), expected, 1e-7)
    if time:
        assert_allclose(final.predict(FUTURE[::-1])[::-1], expected, 1e-7)
        assert_allclose(final.predict(pd.concat([PAST, FUTURE.assign(y=np.nan)]))[82:], expected, 1e-7)


def test_a_panel_is_continued_unit_by_unit_and_a_new_unit_is_left_empty():
    data = panel()
    formula = "y ~ y.groupby(unit).shift(1) + y.groupby(unit).shift(2) + x"
    final = statcv.fit(formula, data[data.t < 22], folds=forward("t", k=1, horizon=3))
    future = data[data.t >= 22].drop(columns="y")
    expected = from_the_last_origin(formula, data, "t")
    assert_allclose(final.predict(future), expected)
    with pytest.warns(statcv.StatcvWarning, match="left empty in 8 of 32 rows"):
        found = final.predict(future.replace({"unit": {"a": "new"}}))
    assert_allclose(found, expected.mask(future.unit == "a"))


def test_responses_are_read_where_they_update_the_origin_or_the_model_is_of_one_step():
    final = statcv.fit("y ~ y.shift(1)", PAST, folds=PLAN)
    intercept, slope = final.coefficients
    updated = final.predict(FUTURE.assign(y=FUTURE.y.where(FUTURE.t < 85)))
    assert updated[86] == pytest.approx(intercept + slope * (intercept + slope * DATA.y[84]))
    one_step = statcv.fit("y ~ y.shift(1)", PAST, folds=forward("month"))
    assert_allclose(one_step.predict(FUTURE), intercept + slope * DATA.y[81:89])
    assert_allclose(one_step.predict(FUTURE[["month"]]), final.predict(FUTURE))


def test_missing_responses_at_the_end_of_the_training_rows_are_forecast():
    gappy = DATA.assign(y=DATA.y.mask(DATA.t.isin([79, 80])))
    formula = "y ~ y.shift(1) + y.shift(2)"
    ahead = gappy.assign(y=gappy.y.where(gappy.t < 82))
    final = statcv.fit(formula, ahead, folds=forward("t", k=2, horizon=4))
    expected = from_the_last_origin(formula, gappy, "t")
    assert_allclose(final.predict(FUTURE[["t"]])[expected.index], expected)


def test_a_saved_model_holds_only_the_values_that_its_lags_read(tmp_path):
    statcv.cv(FORMULA, PAST, folds=PLAN).final.save(tmp_path / "model.json")
    latest = json.loads((tmp_path / "model.json").read_text())["history"]["latest"]
    assert [column["values"] for column in latest["values"]] == [PAST.x[-4:].tolist(), PAST.y[-4:].tolist()]
    whole = statcv.fit("y ~ y.expanding().mean().shift(1)", PAST, folds=PLAN)
    assert np.float64(PAST.y[3]).tobytes() not in pickle.dumps(whole)
    with pytest.raises(statcv.StatcvError, match="reads the whole series"):
        whole.predict(FUTURE)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (
            FUTURE[2:],
            "must continue the training rows, but month skips 2 times between 2006-10-01 and 2007-01-01",
        ),
        (FUTURE.drop(85), "month skips 1 time"),
        (pd.concat([FUTURE, FUTURE[:1]]), "in more than one row in the new data"),
        (FUTURE.drop(columns="x"), "no column 'x'"),
        (FUTURE.drop(columns="month"), "no column 'month'"),
        (FUTURE.assign(x=FUTURE.x.mask(FUTURE.t == 84)), "needs future values of x"),
    ],
)
def test_new_rows_that_cannot_continue_the_series_are_refused(new, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.fit(FORMULA, PAST, folds=PLAN).predict(new)


def test_a_predictor_is_needed_only_as_far_as_its_lag_reaches():
    final = statcv.fit("y ~ x.shift(3)", PAST, folds=PLAN)
    assert_allclose(final.predict(FUTURE[["month"]][:3]), from_the_last_origin("y ~ x.shift(3)", DATA)[:3])
    with pytest.raises(statcv.StatcvError, match="needs future values of x"):
        final.predict(FUTURE[["month"]][:4])


def test_the_intervals_of_a_random_walk_widen_with_the_root_of_the_horizon():
    data = pd.DataFrame({"t": range(3000), "y": np.random.default_rng(0).normal(size=3000).cumsum()})
    result = statcv.cv(statcv.naive("y"), data, folds=forward("t", initial=10, horizon=9))
    with pytest.warns(statcv.StatcvWarning, match=r"left empty beyond 9 steps ahead.*horizon=10"):
        found = result.predict({"t": range(3000, 3010)}, interval=0.9)
    widths = found.upper - found.lower
    assert_allclose(widths[:9], 2 * 1.645 * np.sqrt(np.arange(1, 10)), 0.12)
    assert np.isnan(widths[9])


def test_a_model_without_lags_has_wider_intervals_further_ahead_too():
    data = pd.DataFrame({"t": range(300), "y": np.random.default_rng(1).normal(size=300).cumsum()})
    result = statcv.cv("y ~ 1", data, folds=forward("t", window=5, initial=5, horizon=20))
    found = result.predict({"t": [300, 319]}, interval=0.8)
    near, far = found.upper - found.lower
    assert far > 1.5 * near


def test_a_kept_model_is_validated_on_forecasts():
    tested = statcv.fit(FORMULA, PAST, folds=PLAN).validate(FUTURE)
    assert tested.estimate == pytest.approx(np.mean((from_the_last_origin(FORMULA, DATA) - FUTURE.y) ** 2))
    assert "forecasts of up to 8 steps" in " ".join(tested.notes)


@pytest.mark.parametrize(
    "plan", [forward("month", k=4, horizon=5), forward("month")], ids=["horizon", "one step"]
)
@pytest.mark.parametrize(("rho", "rival"), [(0.99, statcv.naive("y")), (0, "y ~ 1")])
def test_the_baseline_is_the_better_of_the_naive_forecast_and_the_mean(rho, rival, plan):
    data = series(120, rho=rho)
    comparison = statcv.compare({"model": "y ~ x", "rival": rival, "lag": "y ~ y.shift(1)"}, data, folds=plan)
    assert comparison.baseline == pytest.approx(comparison.results["rival"].estimate)
    assert ("naive forecast" in dict(comparison.summary().facts)["Baseline"]) == bool(rho)


def test_a_trend_makes_the_naive_forecast_the_baseline_however_far_ahead():
    data = DATA.assign(y=DATA.y / 10 + DATA.t)
    plan = forward("t", initial=12, horizon=10)
    assert (
        statcv.cv("y ~ x", data, folds=plan).baseline
        == statcv.cv(statcv.naive("y"), data, folds=plan).estimate
    )


def test_forecasts_that_settle_at_the_mean_are_not_taken_for_drift():
    data = panel(40, "abcdefghijkl").assign(y=np.random.default_rng(0).normal(size=480))
    final = statcv.fit("y ~ y.groupby(unit).shift(1)", data[data.t < 28], folds=forward("t", k=1, horizon=9))
    with warnings.catch_warnings(action="error"):
        assert final.predict(data[data.t >= 28]).notna().all()


def test_a_panels_baseline_and_mase_stay_within_each_unit():
    data = panel().sort_values("t")
    plan = forward("t", initial=20, horizon=5, window=20)
    naive = statcv.cv(statcv.naive("y", by="unit"), data, folds=plan, metric=["mae", "mase(2)"])
    assert statcv.cv("y ~ x", data, folds=plan, metric="mae", cluster="unit").baseline == pytest.approx(
        naive.estimate
    )
    windows = (data[data.t.between(start, start + 19)] for start in (0, 5))
    scales = [window.groupby("unit").y.diff(2).abs().mean() for window in windows]
    assert_allclose(naive.scores["mase(2)"], naive.scores.mae / scales)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: statcv.cv("y ~ x", DATA, metric="mase"), "needs folds=statcv.folds.forward"),
        (lambda: statcv.cv("y ~ x", panel(), folds=forward("t"), metric="mase"), "cluster="),
        (lambda: statcv.cv("y ~ x", DATA, folds=PLAN, metric="mase(40)"), "over 40 times within every"),
        (lambda: statcv.cv("y ~ x", DATA, folds=PLAN, metric="mase(1.5)"), "whole number"),
        (lambda: statcv.cv("y ~ x", DATA).by("horizon"), "Only forward folds"),
        (lambda: statcv.cv("y ~ x", DATA).plot(kind="forecast"), "needs a run with folds"),
        (lambda: statcv.naive("y ~ 1"), r"Write naive\('y'\)"),
        (lambda: statcv.cv(statcv.naive("y"), DATA), "folds.forward"),
    ],
)
def test_what_needs_a_series_is_refused_without_one(call, message):
    with pytest.raises(statcv.StatcvError, match=message):
        call()


def test_a_run_is_saved_replayed_drawn_and_reported(tmp_path):
    data = DATA.rename(columns={"y": "units sold"})
    models = ["`units sold` ~ `units sold`.shift(1) + x", statcv.naive("units sold", 2)]
    result = statcv.compare(models, data, folds=PLAN, metric="mase(12)")
    result.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert loaded.summary() == result.summary()
    assert_frame_equal(loaded.results[loaded.best].predictions, result.results[result.best].predictions)
    assert Replay(tmp_path / "run.json").run(data).results == []
    observed, first_path = loaded.plot(kind="forecast").lines[:2]
    assert_allclose(observed.get_ydata(), DATA.y[2:])
    assert_allclose(
        first_path.get_ydata(), result.results[result.best].predictions.query("fold == 1").predicted
    )
    page = rendered(result, "html", importance=False).decode()
    for words in (
        "Forecasts over time",
        "grows with the horizon",
        "the naive forecast",
        "statcv.naive(",
    ):
        assert words in page
    assert "Forecasts over time" in rendered(loaded, "html").decode()


def test_the_command_line_forecasts_from_a_saved_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = panel()
    data[data.t < 26].to_csv("past.csv", index=False)
    data[data.t >= 26][["month", "unit"]].to_csv("future.csv", index=False, sep=";", date_format="%d.%m.%Y")
    words = (
        "cv past.csv y --model naive --season 2 --unit unit --time month --initial 10 --horizon 4 --step 1"
    )
    done = CliRunner().invoke(main, [*words.split(), "--by", "horizon", "--save-model", "model.json"])
    assert "origins 1 apart" in " ".join(done.output.split())
    words = "predict model.json future.csv --read-new date_order=dmy --interval 0.8 --output scored.csv"
    assert CliRunner().invoke(main, words.split()).exit_code == 0
    values = data.set_index(["unit", "t"]).y
    expected = [values[row.unit, 24 + row.t % 2] for row in data[data.t >= 26].itertuples()]
    assert_allclose(pd.read_csv("scored.csv").predicted, expected)
