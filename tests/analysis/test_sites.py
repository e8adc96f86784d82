"""Validation between sites, decision curves and the smooth curve of calibration."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from numpy.testing import assert_allclose
from patients import patients
from scipy.special import expit, logit

import statcv
from statcv import StatcvError, StatcvWarning
from statcv.analysis.follow_up.smooth_calibration import Outcomes, smooth_curve
from statcv.cli import main
from statcv.numerics.inference.meta_analysis import random_effects

DATA = patients(1200, sites=10).assign(case=lambda table: (table.life < 4) * 1)
METRICS = ["auc", "brier", "calibration_slope", "calibration_intercept"]
BY_SITE = {"groups": "site", "k": "loo"}
RESULT = statcv.cv("case ~ x + z", DATA, metric=METRICS, **BY_SITE)


def test_each_site_has_its_own_value_and_an_error_from_its_rows():
    table = RESULT.by("site", metric="calibration_slope")
    assert table.index.tolist() == list(range(10))
    assert_allclose(RESULT.scores.calibration_slope, table.estimate)
    held = RESULT.predictions[DATA.site == 3]
    fit = sm.Logit(held.observed, sm.add_constant(logit(held.p_1))).fit(disp=0, cov_type="HC0")
    assert table.estimate[3] == pytest.approx(fit.params.iloc[1])
    assert table.se[3] == pytest.approx(fit.bse.iloc[1], 0.01)
    assert_allclose(RESULT.by("site", "brier").se[3], ((held.observed - held.p_1) ** 2).sem(), 0.01)


def test_sites_that_agree_by_chance_do_not_make_calibration_seem_exact():
    alike = pd.concat([DATA[:200].assign(site=site, x=DATA.x[:200] + 1e-3 * site) for site in range(4)])
    by_site = statcv.cv("case ~ x", alike, metric="calibration_slope", **BY_SITE)
    by_row = statcv.cv("case ~ x", alike, metric="calibration_slope", folds="site")
    assert by_site.se == pytest.approx(by_row.se)


def test_by_takes_any_metric_that_the_predictions_can_give():
    named = statcv.cv("case ~ x + z", DATA, metric={"first": "mer", "mine": "log_loss"}, **BY_SITE)
    assert named.by("g", "mine").equals(RESULT.by("g", "log_loss"))
    survival = statcv.cv("Surv(time, died) ~ x", DATA, metric="brier(5)")
    assert survival.by("g", "auc(5)").estimate.between(0.6, 0.8).all()
    for metric, message in (
        ("auc(9)", "Add it to the run's metric="),
        ("mse", "cannot score"),
        (["auc(5)", "c_index"], "one metric"),
    ):
        with pytest.raises(StatcvError, match=message):
            survival.by("g", metric)


def test_each_metric_is_pooled_on_its_own_scale():
    found = RESULT.heterogeneity("site")
    assert list(found) == ["pooled", "lower", "upper", "tau", "new_lower", "new_upper"]
    scales = {
        "auc": (logit, lambda p: 1 / (p * (1 - p)), expit),
        "brier": (np.log, lambda loss: 1 / loss, np.exp),
        "calibration_slope": (np.positive, np.ones_like, np.positive),
    }
    for name, (there, slope, back) in scales.items():
        estimates, errors = RESULT.by("site", name)[["estimate", "se"]].to_numpy().T
        effects = random_effects(there(estimates), (errors * slope(estimates)) ** 2, 0.95)
        assert_allclose(found.loc[name], np.where(found.columns == "tau", effects.tau, back(effects)))


def test_numbered_sites_are_not_cut_at_their_quartiles_and_a_missing_one_is_no_site():
    plain = statcv.cv("case ~ x", DATA.assign(site=DATA.site.mask(DATA.site == 9)), metric="auc")
    ax = plain.plot(kind="forest", column="site")
    assert len(ax.get_yticklabels()) == 9 + 2
    with pytest.raises(StatcvError, match="x holds measurements, not sites"):
        plain.heterogeneity("x")


def test_a_site_without_a_value_is_left_out_and_fewer_than_three_are_refused():
    data = DATA.assign(case=DATA.case * (DATA.site != 0), half=DATA.site % 2)
    result = statcv.cv("case ~ x", data, metric="auc")
    with pytest.warns(StatcvWarning, match="The AUC leaves out 1 of 10 sites"):
        assert result.heterogeneity("site").notna().all(axis=None)
    for ask in (result.heterogeneity, lambda column: result.plot(kind="forest", column=column)):
        with pytest.raises(StatcvError, match=r"2 sites of half.*at least three"):
            ask("half")


def test_a_site_with_shorter_follow_up_is_weighted_by_its_own(tmp_path):
    data = patients(9000, sites=3)
    lost = np.where(data.site == 0, np.random.default_rng(1).uniform(0, 7, len(data)), 50)
    data = data.assign(time=np.minimum(data.life, lost), died=data.life < lost)
    truth = statcv.cv("Surv(life) ~ x + z", data, metric="brier(5)", **BY_SITE).by("site").estimate
    held_out = statcv.cv("Surv(time, died) ~ x + z", data, metric="brier(5)", **BY_SITE)
    shuffled = statcv.cv("Surv(time, died) ~ x + z", data, metric="brier(5)", k=3)
    for found in (held_out.scores["brier(5)"], held_out.by("site").estimate, shuffled.by("site").estimate):
        assert_allclose(found, truth, atol=0.01)
    one_curve = statcv.cv("Surv(time, died) ~ x + z", data, metric="brier(5)", censoring="km", **BY_SITE)
    assert one_curve.by("site").estimate[0] < truth[0] - 0.05
    held_out.save(tmp_path / "run.json")
    assert statcv.load(tmp_path / "run.json").decision_curve().equals(held_out.decision_curve())
    with pytest.raises(StatcvError, match=r"in one it ends at 6.9"):
        statcv.cv("Surv(time, died) ~ x", data, metric="brier(9)", **BY_SITE)
    late = statcv.cv("Surv(time, died) ~ x", data, metric="brier(9)", k=3).by("site")
    assert late.estimate.isna().tolist() == [True, False, False]
    assert "follow-up ends before that time" in late.attrs["reason"]


def test_the_command_line_and_the_report_show_the_spread_but_name_sites_only_if_asked(tmp_path):
    data = DATA.assign(site="clinic " + DATA.site.astype(str))
    data.to_csv(tmp_path / "data.csv", index=False)
    command = [
        "cv",
        str(tmp_path / "data.csv"),
        "case ~ x + z",
        "--groups",
        "site",
        "--k",
        "loo",
        "--metric",
        "auc",
    ]
    printed = json.loads(CliRunner().invoke(main, [*command, "--format", "json"]).stdout)
    assert printed["heterogeneity"]["site"][0]["new_lower"] == pytest.approx(
        RESULT.heterogeneity("site").new_lower["auc"]
    )
    assert "in a new one" in CliRunner().invoke(main, [*command, "--by", "site"]).stdout
    statcv.write_report(statcv.cv("case ~ x", data, **BY_SITE), tmp_path / "report.html", importance=False)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "in a new one" in page
    assert "clinic 3" not in page


def test_the_net_benefit_is_hits_less_weighted_false_alarms():
    comparison = statcv.compare({"all": "case ~ x + z", "small": "case ~ z"}, DATA, metric="brier")
    table = comparison.decision_curve([0.2, 0.5])
    assert list(table) == ["all (model)", "small", "all", "none"]
    held = comparison.results["small"].predictions
    for cut, row in table.iterrows():
        gain = np.where(held.observed == 1, 1, -cut / (1 - cut))
        assert_allclose(row[1:], [(gain * (held.p_1 > cut)).mean(), gain.mean(), 0])
    assert len(comparison.plot(kind="decision_curve").lines) == 4


def test_the_net_benefit_at_another_time_allows_for_censoring():
    data = patients(6000)
    found = statcv.cv(statcv.cox("Surv(time, status) ~ x", cause=1), data, folds="fold")
    truth = statcv.cv(statcv.cox("Surv(life, fate) ~ x", cause=1), data, folds="fold")
    assert_allclose(found.decision_curve([0.2, 0.4], 9), truth.decision_curve([0.2, 0.4], 9), atol=0.012)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("x ~ z", {}, "needs the chance of one of two classes"),
        ("g ~ z", {}, "needs the chance of one of two classes"),
        ("case ~ x", {"time": 5}, "time= is for"),
        ("case ~ x", {"thresholds": [1]}, "between 0 and 1"),
        ("Surv(time, died) ~ x", {"time": 1000}, "No row is followed past"),
    ],
)
def test_a_decision_curve_is_refused_where_it_has_no_meaning(formula, arguments, message):
    with pytest.raises(StatcvError, match=message):
        statcv.cv(formula, DATA, k=2).decision_curve(**arguments)


def test_the_smooth_curve_finds_a_bend_that_a_slope_would_miss():
    rng = np.random.default_rng(0)
    chance = expit(rng.normal(size=30_000))

    def truth(chance):
        return expit(logit(chance) + 0.3 * logit(chance) ** 2)

    curve = smooth_curve(Outcomes(chance, rng.random(len(chance)) < truth(chance), np.ones(len(chance))))
    assert_allclose(curve.observed, truth(curve.predicted), atol=0.04)
    assert smooth_curve(Outcomes(chance.round(), chance > 0.3, np.ones(len(chance)))).empty


@pytest.mark.parametrize(
    ("model", "curves"),
    [
        ("case ~ x", 1),
        ("g ~ x", 3),
        ("Surv(time, died) ~ x", 1),
        (statcv.cox("Surv(time, status) ~ x", cause=1), 1),
        ("x ~ z", 0),
    ],
)
def test_the_calibration_plot_has_a_curve_through_its_bins(model, curves):
    lines = statcv.cv(model, DATA, k=3).plot(kind="calibration").lines
    smooth = [line.get_xydata() for line in lines if len(line.get_xdata()) == 100]
    assert len(smooth) == curves
    for curve, bins in zip(smooth, (line.get_xydata() for line in lines), strict=False):
        assert np.abs(np.interp(bins[:, 0], *curve.T) - bins[:, 1]).mean() < 0.05
