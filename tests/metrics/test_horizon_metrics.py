"""Scores of censored times at a horizon, and the weights for censoring behind them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from patients import patients

import statcv
from statcv import StatcvError
from statcv.metrics.scored import Observed, ScoredRows
from statcv.metrics.survival import named_at
from statcv.responses.prediction import Prediction
from statcv.responses.survival import Survival

DATA, FORMULA = patients(), "Surv(time, died) ~ x + z"
TIMED = ["brier(5)", "auc(5)", "calibration_slope(5)", "calibration_intercept(5)", "integrated_brier(5)"]


def censoring(result):
    return dict(result.summary().facts)["Censoring"]


def test_without_censoring_they_are_the_scores_of_two_classes():
    result = statcv.cv("Surv(life) ~ x + z", DATA, folds="fold", metric=TIMED[:4])
    data = DATA.assign(case=DATA.life <= 5, risk=1 - result.predictions.survival_5)
    given = statcv.custom("case ~ risk", lambda rows: None, lambda _, rows: rows.risk)
    classes = statcv.cv(given, data, folds="fold", metric=[name[:-3] for name in TIMED[:4]])
    assert_allclose(result.table.estimate, classes.table.estimate)
    assert_allclose(result.table.se, classes.table.se, 0.01)
    assert_allclose(result.decision_curve(), classes.decision_curve(), atol=1e-12)


@pytest.mark.parametrize("name", ["auc", "calibration_slope", "calibration_intercept"])
def test_the_influences_are_the_derivatives_by_each_weight(name):
    data, metric = DATA[:60], named_at(name, 5)
    response = Survival("y", np.ceil(data.time.to_numpy()), event=data.died.to_numpy() == 1)
    prediction = Prediction(survival=np.exp(-np.exp(data.x.to_numpy() / 2 - 0.3))[:, None])

    def scored(weights):
        return ScoredRows(Observed(response, data.index, weights, horizons=(5.0,)), np.arange(60), prediction)

    weights = 1.0 + data.id.to_numpy() % 3
    slopes = [
        metric.value(scored(weights + h)) - metric.value(scored(weights - h)) for h in 1e-4 * np.eye(60)
    ]
    found = metric.influence(scored(weights), np.zeros(60, int))[0]
    # DeLong's divisors make those of the AUC larger by up to one part in twice the cases.
    assert_allclose(
        found, np.array(slopes) / 2e-4, atol=(3e-2 if name == "auc" else 1e-5) * np.abs(found).max()
    )


def test_the_integral_of_many_rows_is_close_to_the_mean_over_a_fine_grid():
    data = patients(5000)
    grid = [f"brier({time:.3f})" for time in np.arange(0.04, 8, 0.08)]
    result = statcv.cv(FORMULA, data, k=2, metric=["integrated_brier(8)", *grid], censoring="km")
    assert result.estimate == pytest.approx(result.table.estimate[1:].mean(), 2e-3)
    alone = statcv.cv(FORMULA, data, k=2, metric="integrated_brier(8)")
    assert [name for name in alone.predictions if name.startswith("survival")] == ["survival_8"]


def test_censoring_that_depends_on_a_predictor_is_allowed_for(tmp_path):
    data = patients(8000, censoring_slope=1.0)
    truth = statcv.cv("Surv(life) ~ x + z", data, folds="fold", metric=TIMED).table.estimate
    found = statcv.cv(FORMULA, data, folds="fold", metric=TIMED)
    one_curve = statcv.cv(FORMULA, data, folds="fold", metric=TIMED, censoring="km")
    assert "Cox" in censoring(found)
    assert "Kaplan-Meier" in censoring(one_curve)
    assert ((found.table.estimate - truth).abs() < 2 * found.table.se).all()
    assert ((one_curve.table.estimate - truth) / one_curve.table.se)["calibration_slope(5)"] > 4
    found.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert loaded.summary() == found.summary()
    assert_frame_equal(loaded.calibration(), found.calibration())


def test_censoring_has_all_the_runs_predictors_for_every_model():
    data = patients(2000, censoring_slope=1.0)
    both = statcv.compare({"x": FORMULA, "z": "Surv(time, died) ~ z"}, data, k=2, metric="brier(5)")
    assert "Cox" in censoring(both.results["z"])
    assert "Kaplan-Meier" in censoring(statcv.cv("Surv(time, died) ~ z", data, k=2, metric="brier(5)"))


def test_the_end_of_the_study_does_not_hide_what_earlier_censoring_depends_on():
    data = patients(4000, censoring_slope=1.0)
    ended = data.assign(time=data.time.clip(upper=2.01), died=data.died * (data.time <= 2.01))
    hazards = statcv.cv(
        "Surv(time, died) ~ x", ended, k=2, metric="brier(2)"
    )._info.scorer.observed.censoring.log_hazards
    assert np.polyfit(data.x, hazards, 1)[0] == pytest.approx(1.0, abs=0.1)


@pytest.mark.parametrize(("slope", "expected"), [(0.0, "Kaplan-Meier"), (1.0, "Cox")])
def test_many_columns_are_not_taken_to_explain_censoring_by_chance(slope, expected):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 150))).add_prefix("v")
    data = pd.concat([patients(censoring_slope=slope)[["time", "died", "x"]], noise], axis=1)
    assert expected in censoring(
        statcv.cv(statcv.lasso("Surv(time, died) ~ .", 0.1), data, k=2, metric="brier(3)")
    )


def test_an_inner_search_learns_nothing_of_censoring_from_the_held_out_rows():
    run = statcv.cv(FORMULA, DATA, folds="fold", metric="brier(5)")._info.run
    train = run.scorer.splits.training(0)
    inner = run.scoring.scorer(run.scorer.observed.response, run.control.inner_folds.split(train, 2))
    alone = statcv.cv(FORMULA, DATA.iloc[train.rows], k=2, metric="brier(5)")._info.scorer
    assert_allclose(inner.observed.censoring.weights(5, train.rows), alone.observed.censoring.weights(5))


def test_calibration_without_a_time_takes_the_runs_first():
    found = statcv.cv(FORMULA, DATA, metric=["calibration_slope", "brier(7)", "calibration_slope(7)"])
    assert found.table.estimate["calibration_slope"] == found.table.estimate["calibration_slope(7)"]
    assert "calibration slope at 7" in str(found)
    alone = statcv.cv(statcv.aft(FORMULA), DATA, metric="calibration_intercept")
    assert f"at {alone.calibration().attrs['time']:g}" in alone.summary().verdict


def test_a_users_metric_gets_the_chance_by_the_horizon_or_the_risk_score():
    from sklearn.metrics import roc_auc_score

    def pairs_in_order(observed, risk):
        first = observed.event.to_numpy()[:, None] * (
            observed.time.to_numpy()[:, None] < observed.time.to_numpy()
        )
        return (first * (risk[:, None] > risk)).sum() / first.sum()

    squares = statcv.Metric(
        lambda y, p: (y - p) ** 2, greater_is_better=False, needs="probability", per_row=True
    )
    own = {"squares": squares, "roc": roc_auc_score, "pairs": pairs_in_order}
    table = statcv.cv(FORMULA, DATA, metric={"b": "brier(5)", "a": "auc(5)", "c": "c_index", **own}).table
    assert_allclose(table.estimate[3:], table.estimate[:3])
    assert table.se["squares"] == pytest.approx(table.se["b"])
    unweighted = statcv.Metric(lambda y, p: (y - p).mean(), greater_is_better=False, needs="probability")
    with pytest.raises(StatcvError, match=r"weights for censoring. Give it a sample_weight"):
        statcv.cv(FORMULA, DATA, metric=unweighted)


def test_each_chooses_within_a_search():
    for metric in ("auc(5)", "integrated_brier(5)"):
        model = statcv.best_of({"x": FORMULA, "noise": "Surv(time, died) ~ fold"}, k=2, metric=metric)
        assert set(statcv.cv(model, DATA, k=2).choices.model) == {"x"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc(1000)"}, "No row is followed past the time 1000"),
        ({"metric": "integrated_brier(1000)"}, "No row is followed past"),
        ({"metric": "integrated_brier(0)"}, "must be a number above 0"),
        ({"metric": "integrated_brier"}, "takes a time in brackets"),
        ({"metric": "auc(0.0001)"}, "no fold holds both"),
        ({"metric": "auc(5)", "k": "loo"}, "Use k=10"),
        ({"metric": "auc"}, r"as in 'brier\(365\)' or 'auc\(365\)'"),
        ({"censoring": "weibull"}, "value for censoring"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(StatcvError, match=message):
        statcv.cv(FORMULA, DATA, **options)
