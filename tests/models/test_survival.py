"""Survival models with every verb and plan, on hard data and on bad input. R's numbers are in oracles/."""

import io
import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.duration.hazard_regression import PHReg

import statcv
from statcv import StatcvError, StatcvWarning
from statcv.api.replay import Replay
from statcv.cli import main


def simulated(n=120):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=n), rng.choice(list("abc"), n)
    life, lost = rng.weibull(1.4, n) * 10 * np.exp(-0.7 * x - (g == "a")), rng.uniform(5, 30, n)
    columns = {"time": np.ceil(np.minimum(life, lost)), "died": (life < lost) * 1, "x": x, "g": g}
    return pd.DataFrame({**columns, "z": rng.normal(size=n), "site": np.arange(n) // 4})


DATA, FORMULA = simulated(), "Surv(time, died) ~ x + g"
both_kinds = pytest.mark.parametrize("make", [statcv.cox, statcv.aft])
cv = partial(statcv.cv, k=3)


@pytest.mark.parametrize(
    "left",
    [
        "Surv(time, died + 1)",
        "Surv(time, is_dead)",
        "Surv(time, state == 'dead')",
        "Surv(event=died, time=time, type='right')",
        "Surv(time + 3, died, origin=3)",
        "Surv(end - start, died)",
        "Surv(duration, died)",
        "Surv((time / 10 + age) - age, died)",  # rounding must not break the ties
    ],
)
def test_every_spelling_of_the_response_is_one_model(left):
    start, duration = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.site, "D"),
        pd.to_timedelta(DATA.time, "D"),
    )
    data = DATA.assign(is_dead=DATA.died == 1, state=np.where(DATA.died, "dead", "alive"), age=50 + DATA.z)
    data = data.assign(start=start, end=start + duration, duration=duration)
    assert_allclose(statcv.fit(f"{left} ~ x + g", data).coefficients, statcv.fit(FORMULA, DATA).coefficients)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(time - 2, died) ~ x", "has a negative time in"),
        ("Surv(time, died * 0) ~ x", "has no events"),
        ("Surv(time, site %% 3) ~ x", "has the codes 0, 1 and 2"),
        ("Surv(time, died * 2) ~ x", "has the codes 0 and 2"),
        ("Surv(died, time) ~ x", "The time comes first"),
        ("Surv(time, g) ~ x", "holds the labels .* Name the one that means censored"),
        ("Surv(day, died) ~ x", "holds dates"),
        ("Surv(time * 0 + 1, died) ~ x", "has the time 1 in every row"),
        ("Surv(site, time, died) ~ x", "not after its start"),
        ("Surv(time, site, type='interval2') ~ x", "interval-censored"),
        ("Surv(time, status=died) ~ x", "cannot be read"),
        ("log(Surv(time, died)) ~ x", "must be the whole left side"),
        ("x ~ Surv(time, died)", "must be the whole left side"),
        ("Surv(time, died == 1) ~ x + died", "also enters the right side, in died"),
        ("Surv(time, died) ~ x + log(time)", "also enters the right side"),
        ("Surv(time, died) ~ x + strata(died)", "also enters the right side"),
        ("Surv(time, died) ~ strata(g, sep='-')", "takes no options"),
        ("Surv(time, died) ~ x + cluster(site)", "give groups= or cluster="),
    ],
)
def test_bad_formulas_and_data_are_refused(formula, message):
    with pytest.raises(StatcvError, match=message):
        cv(formula, DATA.assign(day=pd.Timestamp("2020-01-01")))


def test_codes_of_1_and_2_are_read_before_incomplete_rows_are_dropped():
    data = DATA.assign(status=DATA.died + 1, v=DATA.z.where(DATA.died == 0))
    with pytest.raises(StatcvError, match="every complete row is censored"):
        cv("Surv(time, status) ~ x + v", data)


def test_several_causes_are_not_told_to_censor_one_another():
    data = DATA.assign(status=DATA.died * (1 + DATA.site % 2))
    with pytest.raises(StatcvError, match=r"cause=1\).*any cause.*status != 0\)"):
        cv("Surv(time, status) ~ x", data)
    assert cv("Surv(time, status != 0) ~ x", data).estimate == cv("Surv(time, died) ~ x", data).estimate


@pytest.mark.parametrize("left", ["time * 0.1", "(time / 10 + age) - age", "time / 10"])
def test_times_and_horizons_that_differ_by_rounding_are_one_time(left):
    data = DATA.assign(age=40 + DATA.site / 10)
    whole = cv("Surv(time, died) ~ x", data, metric="brier(3)")
    steps = [3, 6, 7, DATA.time.max()]
    for horizon in (0.3, 3 * 0.1, 0.7 - 0.4):
        tenths = cv(f"Surv({left}, died) ~ x", data, metric=f"brier({horizon})")
        assert tenths.estimate == pytest.approx(whole.estimate)
    for times in ([step * 0.1 for step in steps], [step / 10 + 4 - 4 for step in steps]):
        assert_allclose(tenths.predict(data[:2], times=times), whole.predict(data[:2], times=steps))


def test_survival_past_the_follow_up_of_a_rows_stratum_is_left_empty():
    is_cut = (DATA.g == "b") & (DATA.time > 5)
    data = DATA.assign(time=DATA.time.mask(is_cut, 5), died=DATA.died.mask(is_cut, 0))
    final = statcv.fit("Surv(time, died) ~ x + strata(g)", data)
    with pytest.warns(StatcvWarning, match="past the follow-up of the row's stratum"):
        assert final.predict(data, times=[8])[8].isna().tolist() == (data.g == "b").tolist()
    assert final.predict(data, times=[5])[5].notna().all()


def test_what_a_survival_model_cannot_do_is_refused():
    result, plain = cv(FORMULA, DATA), cv("x ~ z", DATA)
    for call, message in [
        (lambda: cv(statcv.aft("Surv(time - 1, died) ~ x"), DATA), "has a time of 0 in"),
        (lambda: cv(statcv.aft(f"{FORMULA} + strata(site)"), DATA), "aft cannot fit strata"),
        (lambda: statcv.aft(FORMULA, "gamma"), "Unknown distribution"),
        (lambda: statcv.compare([FORMULA, "time ~ x"], DATA), "cannot be put on one scale"),
        (lambda: statcv.compare([FORMULA, "Surv(time) ~ x"], DATA), "predict different events"),
        (lambda: result.predict(DATA, times=[1000]), "past the end of follow-up"),
        (lambda: result.predict(DATA, times=[]), "is empty"),
        (lambda: result.predict(DATA, times=[-1]), "Each time must be"),
        (lambda: result.predict(DATA, probabilities=True), "need a time"),
        (lambda: result.predict(DATA, interval=0.9), "is censored"),
        (lambda: result.calibration(1000), "No row is followed past"),
        (result.confusion_matrix, "not modelled as classes"),
        (result.thresholds, "two classes"),
        (lambda: plain.predict(DATA, times=[1]), "times= is for"),
        (lambda: plain.calibration(1), "time= is for"),
        (lambda: result.plot(kind="scores", time=1), "time= is only for"),
    ]:
        with pytest.raises(StatcvError, match=message):
            call()


def test_a_callers_own_surv_wins():
    def Surv(time, event):
        return time * event

    assert cv("Surv(time, died) ~ x", DATA).estimate == cv("I(time * died) ~ x", DATA).estimate


def test_folds_are_stratified_by_event_and_a_dot_leaves_out_both_columns():
    result = statcv.cv("Surv(time, died) ~ .", DATA)
    assert np.ptp(result.predictions.groupby("fold").event.sum()) <= 1
    assert not {"time", "died"} & set(result.final.coefficients.index)
    assert (result.table.index.tolist(), result.baseline) == (["c_index"], 0.5)


@both_kinds
@pytest.mark.parametrize("term", ["spared", "order"])
def test_a_monotone_likelihood_gives_finite_predictions_and_a_note(make, term):
    data = DATA.assign(
        spared=(DATA.died == 0) & (DATA.index % 2 == 0), order=np.log(DATA.time) - DATA.died * 1e-3
    )
    model, found = make(f"Surv(time, died) ~ z + {term}"), []
    for engine in ("auto", "refit"):
        with pytest.warns(StatcvWarning, match="no finite maximum in"):
            found.append(cv(model, data[:40], k=2, metric=["c_index", "brier(5)"], engine=engine).predictions)
    assert np.isfinite(found[0]).all(axis=None)
    assert_frame_equal(*found)


@both_kinds
def test_training_rows_without_events_predict_survival(make):
    with pytest.warns(StatcvWarning, match="have no events"):
        result = statcv.cv(make("Surv(time, died) ~ x"), DATA, folds=DATA.died + 0, metric="brier(5)")
    assert_allclose(result.predictions.query("event == 1").survival_5, 1, atol=1e-4)


@both_kinds
def test_scaling_and_whole_weights_change_nothing(make):
    counts = np.arange(len(DATA)) % 3
    untied = DATA.assign(time=DATA.time + DATA.index / 1000)
    expected = statcv.fit(make("Surv(time, died) ~ x + I(x^2)"), untied).predict(DATA, times=5)
    scaled = make("Surv(time * 1e9, died) ~ I(x + 1e4) + I((x + 1e4)^2)")
    assert_allclose(statcv.fit(scaled, untied).predict(DATA, times=5e9), expected, 1e-5)
    weighted = statcv.fit(make(FORMULA, weights=1.0 * (counts > 0)), DATA)
    assert_allclose(weighted.coefficients, statcv.fit(make(FORMULA), DATA[counts > 0]).coefficients)


def test_strata_take_part_in_the_ranking_and_alias_what_is_constant_in_them():
    assert cv("Surv(time, died) ~ strata(g)", DATA).estimate > 0.55
    with pytest.warns(StatcvWarning, match=r"Aliased columns were dropped .*: g\[T.b\] and g\[T.c\]"):
        final = statcv.fit(f"{FORMULA} + strata(g)", DATA)
    with warnings.catch_warnings(action="error"):
        assert final.predict(DATA).notna().all()
    assert final.coefficients["x"] == pytest.approx(
        statcv.fit("Surv(time, died) ~ x + strata(g)", DATA).coefficients["x"]
    )


def test_two_strata_terms_are_their_combinations():
    data = DATA.assign(h=DATA.z > 0)
    a, b = (
        statcv.fit(f"Surv(time, died) ~ x + {s}", data) for s in ("strata(g, h)", "strata(g) + strata(h)")
    )
    assert_allclose(a.predict(data, times=3), b.predict(data, times=3))


def test_a_new_stratum_gets_the_average_hazard():
    final, new = (
        statcv.fit("Surv(time, died) ~ x + strata(g)", DATA),
        pd.DataFrame({"x": 0.3, "g": list("abcd")}),
    )
    with pytest.warns(StatcvWarning, match=r"a level that the training rows lack, in g \('d'\)"):
        logs = np.log(final.predict(new, times=[4])[4])
    assert logs[3] == pytest.approx(logs[:3] @ DATA.g.value_counts(normalize=True).sort_index().to_numpy())


def test_the_baseline_hazard_and_the_risk_score_give_the_survival():
    final = pickle.loads(pickle.dumps(statcv.fit("Surv(time, died) ~ x + offset(z) + strata(g)", DATA)))
    hazards = final.results().baseline.query("time <= 6").groupby("g").cumulative_hazard.last()
    expected = np.exp(-hazards[DATA.g].to_numpy() * np.exp(final.predict(DATA)))
    assert_allclose(final.predict(DATA, times=[0, 6]), np.column_stack([np.ones(len(DATA)), expected]))


def test_aft_extrapolates_with_a_warning_and_its_median_is_where_half_survive():
    final = statcv.fit(statcv.aft(FORMULA, "loglogistic"), DATA)
    assert final.predict(DATA[:1], times=final.predict(DATA[:1])).iloc[0, 0] == pytest.approx(0.5)
    with pytest.warns(StatcvWarning, match="rests on the shape of the distribution"):
        final.predict(DATA, times=[1000])


def test_rows_that_cannot_be_predicted_stay_empty():
    with pytest.warns(StatcvWarning, match="left empty in 1 of 2"):
        found = statcv.fit(FORMULA, DATA).predict({"x": [0, np.nan], "g": ["a", "a"]}, times=[2, 4])
    assert found.isna().to_numpy().tolist() == [[False, False], [True, True]]


def test_calibration_at_any_time_is_that_of_a_run_at_that_time():
    table = cv(FORMULA, DATA).calibration(4)
    assert_frame_equal(table, cv(FORMULA, DATA, metric="brier(4)").calibration())
    assert table.attrs["time"] == 4
    # No row is censored so early, so the Kaplan-Meier estimates are plain shares.
    assert table.n @ table.observed == pytest.approx((DATA.time > 4).sum())
    assert (
        (table.lower <= table.observed) & (table.observed <= table.upper) & (table.lower < table.upper)
    ).all()


def test_the_plots_show_survival():
    result = cv(FORMULA, DATA)
    ax = result.plot(kind="calibration", time=4)
    assert ax.get_xlabel() == "Mean predicted survival at time 4"
    assert_allclose(ax.lines[0].get_xydata(), result.calibration(4)[["predicted", "observed"]])
    at_five = {
        each.get_label(): np.interp(5, *each.get_data()) for each in result.plot(kind="predictions").lines
    }
    assert list(at_five.values()) == sorted(at_five.values(), reverse=True)
    assert len(at_five) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"groups": "site", "k": 3},
        {"folds": statcv.folds.forward(time="site", k=3)},
        *({"folds": statcv.folds.bootstrap(4, method)} for method in ("optimism", "632+", "out_of_bag")),
    ],
    ids=["groups", "forward", "optimism", "632+", "out_of_bag"],
)
def test_other_plans_agree_roughly_with_k_fold(options):
    metrics = ["c_index", "brier(5)"]
    table = statcv.cv(FORMULA, DATA, metric=metrics, **options).table
    assert_allclose(table.estimate, cv(FORMULA, DATA, metric=metrics).table.estimate, atol=0.04)
    assert (table.se > 0).all()


def test_a_search_may_mix_kinds_and_choose_at_its_own_horizon():
    models = {"cox": "Surv(time, died) ~ z", "aft": statcv.aft(FORMULA)}
    chosen = cv(statcv.best_of(models, k=2, metric="brier(8)"), DATA, metric=["brier(3)", "c_index"])
    alone = cv(models["aft"], DATA, metric=["brier(3)", "c_index"])
    assert_allclose(chosen.table.estimate, alone.table.estimate)
    assert chosen.predict(DATA).corr(alone.predict(DATA), "spearman") == pytest.approx(-1)  # risk, not time
    assert statcv.tune("Surv(time, died) ~ I(x^d)", DATA, grid={"d": [1, 2]}, k=3).best == {"d": 1}


def test_a_custom_model_gives_a_risk_score():
    own = statcv.custom("Surv(time, died) ~ x", lambda train: None, lambda _, new: new.x)
    assert cv(own, DATA).estimate == pytest.approx(cv("Surv(time, died) ~ x", DATA).estimate)
    with pytest.raises(StatcvError, match="needs survival probabilities"):
        cv(own, DATA, metric="brier(5)")


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (FORMULA, statcv.aft(FORMULA), "only with that of a Cox model with the same strata"),
        ("Surv(time, died) ~ x", "Surv(time, died) ~ x + z + strata(g)", "the same strata"),
        ("Surv(time, died) ~ x", "Surv(time, died) ~ z", "Vuong's test needs a likelihood for each row"),
        (*(statcv.cox(f, np.linspace(1, 2, 120)) for f in (FORMULA, f"{FORMULA} + z")), "sampling weights"),
    ],
)
def test_classical_tests_are_withheld_where_they_do_not_hold(a, b, reason):
    result = statcv.compare({"a": a, "b": b}, DATA, k=2)
    assert result.classical("a", "b").empty
    assert reason in result.classical("a", "b").attrs["reason"]
    assert ("AIC" in str(result)) == ("Vuong" in reason)


def test_a_saved_external_comparison_keeps_its_numbers(tmp_path):
    train, test = DATA[:70], DATA[70:]
    result = statcv.compare([FORMULA, statcv.aft(FORMULA)], train, test=test, metric=["brier(6)", "c_index"])
    result.save(tmp_path / "run.json")
    saved = Replay(tmp_path / "run.json")
    assert saved.saved.summary() == result.summary()
    assert_frame_equal(saved.saved.calibration(), result.calibration())
    assert saved.run(train, test).results == []


def test_the_report_speaks_of_survival(tmp_path):
    result = cv(FORMULA, DATA, metric="brier(6)")
    statcv.write_report(result, tmp_path / "report.html", importance=False)
    text, share = (tmp_path / "report.html").read_text(), f"{100 * cv(FORMULA, DATA).estimate:.1f}%"
    for words in (
        f"higher risk in {share} of such pairs",
        "passing time 6",
        "raises the hazard",
        "Kaplan-Meier",
    ):
        assert words in text
    assert "average miss" not in text


def test_the_command_line_predicts_survival():
    formula = "Surv(months, died) ~ age"
    outcome = CliRunner().invoke(
        main, ["predict", "smokers", "smokers", formula, "--k", "2", "--times", "12,60.5"]
    )
    smokers = statcv.datasets.load("smokers")
    found = pd.read_csv(io.StringIO(outcome.stdout))[["survival_12", "survival_60.5"]]
    assert_allclose(found, statcv.fit(formula, smokers).predict(smokers, times=[12, 60.5]))
    assert "Predicts: a risk score" in outcome.stderr


def test_a_toml_file_predicts_survival(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    lines = ['data = "data.csv"', "k = 2", f'models = ["{FORMULA}"]', "[predict]", 'data = "data.csv"']
    (tmp_path / "run.toml").write_text("\n".join([*lines, 'output = "out.csv"', "times = [4]"]))
    outcome = CliRunner().invoke(
        main, ["report", str(tmp_path / "run.toml"), "-o", str(tmp_path / "run.xlsx")]
    )
    assert outcome.exit_code == 0, outcome.stderr
    assert_allclose(
        pd.read_csv(tmp_path / "out.csv").survival_4, statcv.fit(FORMULA, DATA).predict(DATA, times=4)[4]
    )
    assert pd.read_excel(tmp_path / "run.xlsx", "calibration").time.nunique() == 1


@pytest.mark.parametrize("extras", [{}, {"strata": "g", "offset": DATA.z.to_numpy() / 3}])
def test_a_phreg_is_imported(extras):
    theirs = PHReg.from_formula("time ~ x + np.sqrt(site)", DATA, status="died", ties="efron", **extras).fit()
    assert_allclose(statcv.fit(theirs).coefficients, theirs.params, 1e-6)
    assert cv(theirs).estimate > 0.6


@pytest.mark.parametrize(
    ("extras", "message"),
    [({}, "Breslow's method"), ({"ties": "efron", "entry": DATA.time / 2}, "entry times")],
)
def test_a_phreg_that_is_another_model_is_refused(extras, message):
    with pytest.raises(StatcvError, match=message):
        cv(PHReg.from_formula("time ~ x", DATA, status="died", **extras))


@pytest.mark.parametrize(
    ("flags", "title"), [(["--weights", "age"], "(Cox)"), (["--distribution", "lognormal"], "log-normal")]
)
def test_a_flag_without_a_model_leaves_the_kind_to_the_response(flags, title):
    done = CliRunner().invoke(main, ["cv", "smokers", "Surv(months, died) ~ sex", "-k", "2", *flags])
    assert title in done.stdout
