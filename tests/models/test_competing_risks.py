"""Competing risks with every verb, on hard data and on bad input. R's numbers are in oracles/."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from patients import in_pieces, patients

import statcv
from statcv import StatcvError, StatcvWarning
from statcv.api.replay import Replay
from statcv.cli import main

DATA, FORMULA = patients(), "Surv(time, status) ~ x + z + g"
MODEL = statcv.cox(FORMULA, cause=1)
METRICS = ["brier(5)", "auc(5)", "integrated_brier(5)", "c_index", "calibration_slope"]


def test_the_risk_is_the_true_one_where_censoring_the_other_cause_overstates_it():
    data = patients(6000)
    new = pd.DataFrame({"x": [-1.0], "z": [1.0], "g": ["a"]})
    own, other = 0.1 * np.exp(-0.8), 0.06 * np.exp(0.5)
    truth = own / (own + other) * (1 - np.exp(-20 * (own + other)))
    assert statcv.fit(MODEL, data).predict(new, times=20).iloc[0, 0] == pytest.approx(truth, abs=0.03)
    censored = statcv.fit("Surv(time, status == 1) ~ x + z + g", data)
    assert 1 - censored.predict(new, times=20).iloc[0, 0] > 1.7 * truth
    assert "with cause=" in " ".join(censored.summary().notes)


def test_the_scores_are_those_that_the_uncensored_fates_would_give():
    data = patients(5000)
    result = statcv.cv(MODEL, data, k=3, metric=["brier(5)", "auc(5)"])
    risk, is_case = result.predictions.risk_5, (data.life <= 5) & (data.fate == 1)
    auc = (risk[is_case].to_numpy()[:, None] > risk[~is_case].to_numpy()).mean()
    assert_allclose(result.table.pooled, [((is_case - risk) ** 2).mean(), auc], atol=0.006)
    table = result.calibration()
    assert_allclose(table.observed, table.predicted, atol=0.06)
    assert result.baseline == pytest.approx(is_case.var(), abs=0.005)


def test_labels_other_numbers_and_the_order_of_the_causes_change_nothing():
    expected = statcv.cv(MODEL, DATA, folds="fold", metric=METRICS).table
    for codes, cause in (((0, 7, 3), 7), (("Censored", "relapse", "death"), "relapse")):
        data = DATA.assign(status=np.array(codes)[DATA.status])
        found = statcv.cv(statcv.cox(FORMULA, cause=cause), data, folds="fold", metric=METRICS)
        assert_frame_equal(found.table, expected)


def test_a_status_of_only_1_and_2_is_two_causes_and_not_rs_coding_of_one():
    final = statcv.fit(statcv.cox("Surv(life, fate) ~ 1", cause=1), DATA)
    assert final.predict(DATA[:1], times=5).iloc[0, 0] == pytest.approx(
        ((DATA.life <= 5) & (DATA.fate == 1)).mean()
    )


@pytest.mark.parametrize(("lacking", "cause"), [(2, 1), (2, 2)])
def test_a_cause_that_a_training_set_lacks_gets_no_hazard_there(lacking, cause):
    data = DATA.assign(status=DATA.status.mask((DATA.status == lacking) & (DATA.fold != 0), 0))
    with pytest.warns(StatcvWarning, match="fold 0 have no event of cause 2"):
        result = statcv.cv(statcv.cox(FORMULA, cause=cause), data, folds="fold", metric="brier(5)")
    found = result.predictions.risk_5[data.fold == 0]
    if cause == lacking:
        assert not found.any()
    else:
        alone = statcv.fit(MODEL, data[data.fold != 0]).predict(data[data.fold == 0], times=5)
        assert_allclose(found, alone[5])


def test_it_is_compared_tuned_selected_resampled_and_imputed():
    smaller = statcv.cox("Surv(time, status) ~ z", cause=1)
    comparison = statcv.compare({"full": MODEL, "small": smaller}, DATA, k=3, metric="brier(5)")
    assert comparison.best == "full"
    assert "LR has 6 degrees of freedom" in " ".join(comparison.summary().as_text().split())
    curved = statcv.cox("Surv(time, status) ~ poly(x, d)", cause=1)
    assert statcv.tune(curved, DATA, {"d": [1, 8]}, k=3, metric="brier(5)").best == {"d": 1}
    noisy = DATA.assign(noise=np.cos(np.arange(len(DATA))))
    chosen = statcv.fit(
        statcv.stepwise(statcv.cox("Surv(time, status) ~ x + z + noise", cause=1), "bic"), noisy
    )
    assert list(chosen.coefficients.index) == ["cause 1: x", "cause 1: z", "cause 2: x", "cause 2: z"]
    expected = statcv.cv(MODEL, DATA, metric=METRICS[:4]).table.estimate
    gappy = DATA.assign(z=DATA.z.mask(DATA.id % 10 == 0))
    for method in ("optimism", "632+"):
        plan = statcv.folds.bootstrap(8, method)
        found = statcv.cv(MODEL, gappy, folds=plan, missing="median", metric=METRICS[:4])
        assert_allclose(found.table.estimate, expected, atol=0.03)


def test_a_saved_run_and_a_saved_model_keep_the_causes(tmp_path):
    data = DATA.assign(status=np.array(["alive", "relapse", "death"])[DATA.status])
    model = statcv.cox(FORMULA, cause="relapse")
    result = statcv.cv(model, data[:200], k=3, metric=METRICS)
    result.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert loaded.summary() == result.summary()
    assert_frame_equal(loaded.predictions, result.predictions)
    assert_frame_equal(loaded.decision_curve(), result.decision_curve())
    assert Replay(tmp_path / "run.json").run(data[:200]).results == []
    result.final.save(tmp_path / "model.json")
    final = statcv.load(tmp_path / "model.json")
    expected = statcv.cv(model, data[:200], test=data[200:], metric=METRICS).table.estimate
    assert_allclose(final.validate(data[200:], METRICS).table.estimate, expected)
    with pytest.raises(StatcvError, match="a code in row 200 that the training rows did not use"):
        final.validate(data[200:].assign(status=data.status.mask(data.id == 200, "moved")))


def test_the_command_line_takes_a_cause_and_adds_its_chance(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    flags = ["--model", "cox", "--cause", "2", "--metric", "auc(5)", "--censoring", "cox"]
    run = CliRunner().invoke(main, ["cv", "data.csv", FORMULA, *flags, "--save-model", "model.json"])
    assert "predicting cause 2" in " ".join(run.stdout.split())
    assert "a Cox model on the predictors" in run.stdout
    CliRunner().invoke(main, ["predict", "model.json", "data.csv", "--times", "5", "--output", "out.csv"])
    expected = statcv.fit(statcv.cox(FORMULA, cause=2), DATA).predict(DATA, times=5)[5]
    assert_allclose(pd.read_csv("out.csv").risk_5, expected)


@pytest.mark.parametrize(
    ("left", "cause", "message"),
    [
        ("Surv(time, status)", 3, "Cause 3 never occurs.*0, 1 and 2"),
        ("Surv(time, status)", 0, "cause must be a whole number of at least 1"),
        ("Surv(time, status)", "relapse", "Cause relapse never occurs"),
        ("Surv(time, status / 2)", 1, "a whole number for each"),
        ("Surv(time, g)", "a", "Which means censored is not clear"),
        ("Surv(time, g)", None, "give it to statcv.cox as cause="),
        ("Surv(time)", 1, "has no causes"),
        ("time", 1, "needs censored times"),
    ],
)
def test_bad_causes_are_refused(left, cause, message):
    with pytest.raises(StatcvError, match=message):
        statcv.cv(statcv.cox(f"{left} ~ x", cause=cause), DATA)


def test_what_has_no_meaning_for_competing_risks_is_refused():
    with pytest.raises(StatcvError, match=r"predict different events.*the same cause="):
        statcv.compare({"one": MODEL, "two": statcv.cox(FORMULA, cause=2)}, DATA)
    with pytest.raises(StatcvError, match=r"No complete row.*ends by cause 1"):
        statcv.cv(MODEL, DATA.assign(x=DATA.x.mask(DATA.status == 1)), missing="drop")
    with pytest.raises(StatcvError, match="past the end of follow-up"):
        statcv.fit(MODEL, DATA).predict(DATA, times=1000)
    with pytest.raises(StatcvError, match="cannot be predicted from predictors that change with time"):
        statcv.cv(statcv.cox("Surv(start, time, status) ~ dose", cause=1), in_pieces(DATA), groups="id")
