"""Start and stop times: late entry, predictors that change, and subjects of several rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from patients import in_pieces, patients

import statcv
from statcv import StatcvError

WHOLE = patients()
PIECES = in_pieces(WHOLE)
FORMULA = "Surv(start, time, died) ~ x + g"
METRICS = ["c_index", "partial_likelihood"]


@pytest.mark.parametrize("make", [statcv.cox, lambda formula: statcv.ridge(formula, 0)])
def test_splitting_a_subjects_time_changes_nothing_where_no_predictor_changes(make):
    whole = statcv.cv(make("Surv(time, died) ~ x + g"), WHOLE, folds="fold", groups="id")
    split = statcv.cv(make(FORMULA), PIECES, folds="fold", groups="id")
    assert split.estimate == pytest.approx(whole.estimate)
    assert split.se == pytest.approx(whole.se, 0.01)  # The allowance for shared training rows counts rows.
    assert_allclose(split.predict(WHOLE, times=[2, 9]), whole.predict(WHOLE, times=[2, 9]), 1e-6)


def test_a_predictor_that_changes_has_a_risk_score_but_no_survival_curve(tmp_path):
    result = statcv.cv(f"{FORMULA} + dose", PIECES, groups="id", metric=METRICS)
    result.final.save(tmp_path / "model.json")
    result.save(tmp_path / "run.json")
    assert statcv.load(tmp_path / "run.json").predictions.equals(result.predictions)
    for final in (
        result.final,
        statcv.load(tmp_path / "model.json"),
        statcv.fit(f"{FORMULA} + dose", PIECES),
    ):
        assert_allclose(final.predict(PIECES[:3]), result.predict(PIECES[:3]))
        with pytest.raises(StatcvError, match="future course of dose, which changes with time"):
            final.predict(PIECES[:3], times=5)


def test_late_entry_needs_no_groups_and_undoes_the_bias_of_leaving_out_early_deaths():
    data = patients(4000).assign(start=lambda table: np.random.default_rng(1).uniform(0, 6, len(table)))
    seen = data[data.time > data.start].drop(columns="id")
    final = statcv.cv("Surv(start, time, died) ~ 1", seen, k=2).final
    assert final.predict(seen[:1], times=5).iloc[0, 0] == pytest.approx((data.life > 5).mean(), abs=0.04)


def test_whole_years_of_age_are_not_taken_for_rows_that_follow_on():
    entry = 40 + WHOLE.id % 25
    data = WHOLE.assign(entry=entry, exit=entry + np.ceil(WHOLE.time)).drop(columns="id")
    assert statcv.cv("Surv(entry, exit, died) ~ x + entry", data).estimate > 0.55


def test_a_column_that_only_marks_the_period_is_aliased():
    first = WHOLE.assign(start=0, time=WHOLE.time.clip(upper=3), died=WHOLE.died * (WHOLE.time <= 3), late=0)
    data = pd.concat([first, WHOLE[WHOLE.time > 3].assign(start=3, late=1)], ignore_index=True)
    with pytest.warns(statcv.StatcvWarning, match="late"):
        found = statcv.fit("Surv(start, time, died) ~ x + late", data).coefficients
    assert np.isnan(found["late"])
    assert found["x"] == pytest.approx(statcv.fit("Surv(time, died) ~ x", WHOLE).coefficients["x"])


def test_it_is_compared_tuned_resampled_imputed_and_tested():
    models = {"x": FORMULA, "noise": "Surv(start, time, died) ~ dose"}
    assert statcv.compare(models, PIECES, groups="id", k=3).best == "x"
    tuned = statcv.tune(statcv.lasso(f"{FORMULA} + dose"), PIECES, {"alpha": [0.01, 1]}, groups="id", k=3)
    assert tuned.best == {"alpha": 0.01}
    expected = statcv.cv(FORMULA, PIECES, groups="id").estimate
    gappy = PIECES.assign(x=PIECES.x.mask(PIECES.id % 15 == 0))
    resampled = statcv.cv(FORMULA, gappy, groups="id", missing="median", folds=statcv.folds.bootstrap(10))
    assert resampled.estimate == pytest.approx(expected, abs=0.03)
    train, test = PIECES[PIECES.id < 150], PIECES[PIECES.id >= 150]
    tested = statcv.cv(FORMULA, train, test=test, cluster="id", metric=METRICS)
    kept = statcv.fit(FORMULA, train).validate(test, METRICS, cluster="id")
    assert_allclose(kept.table[["estimate", "se"]], tested.table[["estimate", "se"]])


def test_sites_hold_whole_subjects_whose_intervals_overlap_each_others():
    by_site = statcv.cv(FORMULA, PIECES, groups="site", k="loo")
    assert by_site.estimate == pytest.approx(statcv.cv(FORMULA, PIECES, groups="id", folds="site").estimate)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (PIECES, {}, "would be split across folds. Give groups='id'"),
        (PIECES, {"folds": "fold"}, "Give groups='id'"),
        (PIECES, {"cluster": "id"}, "Give groups='id'"),
        (PIECES.assign(site=PIECES.index % 7), {"groups": "site"}, "would be split across folds"),
        (PIECES.assign(fold=PIECES.index % 7), {"groups": "id", "folds": "fold"}, "split a id group"),
        (
            PIECES[["start", "time", "died", "dose", "g"]].rename(columns={"dose": "x"}),
            {},
            "subject as groups=",
        ),
        (PIECES.assign(start=0), {"groups": "id"}, "Intervals of one id overlap"),
        (pd.concat([PIECES, PIECES[:1]]), {"groups": "id"}, "Intervals of one id overlap in row"),
        (
            PIECES.assign(start=PIECES.start.mask(PIECES.index == 4, PIECES.time + 1)),
            {"groups": "id"},
            "not after its start in row 4",
        ),
        (PIECES.assign(start=PIECES.time), {"groups": "id"}, "not after its start"),
        (PIECES, {"groups": "id", "metric": "brier(5)"}, "no fate by a time.*Use c_index"),
        (PIECES, {"groups": "id", "metric": "calibration_slope"}, "no fate by a time"),
        (PIECES[:300], {"test": PIECES[300:], "cluster": "id"}, "both in data and in the test data"),
        (PIECES[PIECES.id < 99], {"test": PIECES[PIECES.id >= 99]}, "Give cluster='id'"),
    ],
)
def test_bad_intervals_and_folds_are_refused(data, options, message):
    with pytest.raises(StatcvError, match=message):
        statcv.cv(FORMULA, data, **options)


def test_what_cannot_take_start_and_stop_times_is_refused():
    with pytest.raises(StatcvError, match="aft cannot fit the start and stop times"):
        statcv.cv(statcv.aft(FORMULA), PIECES, groups="id")
    with pytest.raises(StatcvError, match=r"also enters the right side, in x:log|in log"):
        statcv.cv(f"{FORMULA} + x:log(time)", PIECES, groups="id")
    with pytest.raises(StatcvError, match="Give groups='id'"):
        statcv.fit(statcv.lasso(FORMULA), PIECES)
    result = statcv.cv(FORMULA, PIECES, groups="id", k=2)
    for ask in (result.calibration, result.decision_curve, lambda: result.plot(kind="predictions")):
        with pytest.raises(StatcvError, match="start and stop times have no"):
            ask()
