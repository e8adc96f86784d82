"""What follows the ranking agrees with literal loops and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcv

AUTO = statcv.datasets.load("auto").reset_index(drop=True).assign(fold=lambda d: d.index % 4)
VOTES = statcv.datasets.load("election").assign(fold=lambda d: d.index % 4)
CLASSIFIER = statcv.cv("vote ~ party + age", VOTES, folds="fold")


def run(model, data=AUTO, **options):
    return statcv.cv(model, data, folds="fold", **options)


def held_out(fit, data=AUTO):
    return pd.concat(
        [fit(data[data.fold != k]).predict(part) for k, part in data.groupby("fold")]
    ).sort_index()


def mse(formula):
    errors = AUTO.mpg - held_out(lambda train: smf.ols(formula, train).fit())
    return (errors**2).groupby(AUTO.fold).mean().mean()


@pytest.mark.parametrize("model", ["mpg ~ weight", "log(mpg) ~ weight", statcv.tree("mpg ~ weight", alpha=1)])
def test_the_baseline_of_a_number_predicts_the_training_mean(model):
    assert run(model, scale="original").baseline == pytest.approx(mse("mpg ~ 1"))


def test_the_baseline_of_classes_is_the_commonest_class():
    assert CLASSIFIER.baseline == pytest.approx((VOTES.vote == "Dole").mean())
    assert "Baseline: MER 0.4163 with no predictors" in str(CLASSIFIER)


def test_holding_out_a_class_does_not_make_guessing_look_worse_than_it_is(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.normal(size=60), "c": ["a", "b"] * 30, "site": rng.integers(0, 8, 60)})
    result = statcv.cv("c ~ x", noise, k="loo")
    assert result.baseline == 0.5
    assert result.importance().lower["x"] < 0
    assert statcv.cv("c ~ x", noise, metric="auc", groups="site", k="loo", aggregate="pooled").baseline == 0.5
    statcv.write_report(statcv.cv("c ~ x", noise, k="loo"), tmp_path / "page.html")
    assert "is wrong for 50" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert np.isnan(run("vote ~ age", VOTES, metric="calibration_slope").baseline)


def test_the_baseline_keeps_the_exposure():
    result = run(statcv.glm("cylinders ~ year", "poisson", exposure="weight"))
    rates = [AUTO[AUTO.fold != k].pipe(lambda d: d.cylinders.sum() / d.weight.sum()) for k in range(4)]
    assert result.baseline == pytest.approx(
        ((AUTO.cylinders - AUTO.weight * np.take(rates, AUTO.fold)) ** 2).mean()
    )


def test_a_baseline_chooses_its_own_threshold_as_the_model_does():
    result = run(statcv.tuned("vote ~ party", {"threshold": [0.1, 0.5]}, k=3), VOTES, metric="cost(1, 5)")
    assert result.baseline == pytest.approx((VOTES.vote == "Clinton").mean())


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_importance_refits_without_a_term_and_all_that_contain_it(engine):
    full = "mpg ~ weight * year + C(origin)"
    smaller = {
        "weight": "mpg ~ year + C(origin)",
        "year": "mpg ~ weight + C(origin)",
        "C(origin)": "mpg ~ weight * year",
        "weight:year": "mpg ~ weight + year + C(origin)",
    }
    table = run(full, engine=engine).importance()
    assert list(table.columns) == ["diff", "se", "lower", "upper"]
    assert table["diff"].is_monotonic_decreasing
    assert table["diff"].to_dict() == pytest.approx({term: mse(f) - mse(full) for term, f in smaller.items()})
    for term, formula in smaller.items():
        paired = statcv.compare([formula, full], AUTO, folds="fold").test(formula, full)
        assert table.se[term] == pytest.approx(paired.se)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("mpg ~ poly(weight, 3) * C(origin) + year", {"k": "loo"}),
        ("mpg ~ weight + year + offset(acceleration)", {"k": 3, "repeats": 2, "metric": "log_score"}),
        (statcv.ols("mpg ~ weight + year", weights="origin"), {"groups": "year", "k": 3, "metric": "rmse"}),
        (statcv.glm("mpg ~ weight + year", freq_weights="origin"), {"k": 3, "metric": "log_score"}),
        ("mpg ~ weight + horsepower", {"folds": statcv.folds.forward("year", 3)}),
        ("mpg ~ 0 + C(origin) + C(fold) + weight", {"k": 3}),
        ("mpg ~ weight + I(2 * weight) + year", {"k": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
def test_importance_from_one_fit_is_that_of_refitting(model, options):
    data = AUTO[::4].assign(fold=lambda d: d.index % 3)
    quick, slow = (statcv.cv(model, data, engine=e, **options).importance() for e in ("auto", "refit"))
    assert_allclose(quick, slow.loc[quick.index], 1e-6, 1e-8)


def test_importance_is_positive_for_a_useful_term_whichever_way_the_metric_points():
    assert run("vote ~ party + age", VOTES, metric="auc").importance().lower["party"] > 0.2


def test_a_pipeline_that_names_its_columns_has_them_shuffled():
    scaled = make_column_transformer((StandardScaler(), ["weight", "acceleration"]))
    table = run(
        statcv.estimator("mpg ~ weight + acceleration", make_pipeline(scaled, LinearRegression()))
    ).importance()
    assert table.lower["weight"] > 10 * table["diff"]["acceleration"]


def test_a_tuned_tree_can_lose_its_only_term():
    result = run(statcv.tuned(statcv.tree("mpg ~ weight"), k=2))
    assert result.importance()["diff"]["weight"] == pytest.approx(mse("mpg ~ 1") - result.estimate)


def test_by_scores_each_level_of_any_column():
    result = run("mpg ~ weight", metric="mae")
    errors = (result.predictions.observed - result.predictions.predicted).abs()
    table = result.by("cylinders")
    assert table.estimate.to_dict() == pytest.approx(errors.groupby(AUTO.cylinders).mean().to_dict())
    assert table.n.to_dict() == AUTO.cylinders.value_counts().to_dict()
    assert_allclose(table.se[[4, 6, 8]], errors.groupby(AUTO.cylinders).sem()[[4, 6, 8]], 0.1)
    assert_allclose(
        result.by("weight").estimate, errors.groupby(pd.qcut(AUTO.weight, 4), observed=True).mean()
    )


def test_by_counts_a_repeated_row_once_and_keeps_missing_levels():
    data = AUTO.assign(make=np.where(AUTO.origin == 1, "home", None))
    once, thrice = (statcv.cv("mpg ~ weight", data, repeats=repeats).by("make") for repeats in (1, 3))
    assert thrice.n.to_dict() == {"home": 245, "(missing)": 147}
    assert_allclose(thrice.se, once.se, 0.03)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (np.arange(392) + 20230101.0, ["20230101 to 20230198", "20230199 to 20230296"]),
        (np.minimum(np.arange(392), 15), ["0 to 14", "15"]),
        (np.where(np.arange(392) < 15, np.arange(392), np.inf), ["0 to 14", "inf"]),
    ],
)
def test_by_tells_large_and_tied_numbers_apart(values, labels):
    assert run("mpg ~ weight").by(values).index[:2].tolist() == labels


def test_by_sums_each_row_once_however_often_it_was_held_out():
    plan = statcv.folds.monte_carlo(0.3, 5)
    total, mean = (statcv.cv("mpg ~ weight", AUTO, folds=plan, metric=m).by("origin") for m in ("sse", "mse"))
    assert_allclose(total.estimate, mean.estimate * mean.n)


def test_test_rows_take_the_types_of_the_data():
    data = AUTO.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(AUTO.index, "D"), old=AUTO.year < 75)
    formula, test = "mpg ~ weight + day + old", data[::3]
    data = data.drop(test.index)
    as_text = statcv.cv(formula, data, test=test.astype({"weight": str, "day": str, "old": str}))
    assert as_text.estimate == pytest.approx(statcv.cv(formula, data, test=test).estimate)


def test_calibration_bins_hold_every_row_and_its_observed_share():
    table, rows = CLASSIFIER.calibration(), CLASSIFIER.predictions.sort_values("p_Dole")
    bins = np.repeat(table.index, table.n)
    assert_allclose(table.observed, (rows.observed == "Dole").groupby(bins).mean())
    assert_allclose(table.predicted, rows.p_Dole.groupby(bins).mean())
    assert ((table.lower >= 0) & (table.lower <= table.observed) & (table.observed <= table.upper)).all()


@given(st.floats(0.05, 0.9))
def test_thresholds_agree_with_scikit_learn(cut):
    rows = CLASSIFIER.predictions
    case, flagged = rows.observed == "Dole", rows.p_Dole > cut
    precision = metrics.precision_score(case, flagged)
    expected = {
        "threshold": cut,
        "flagged": flagged.mean(),
        "precision": precision,
        "recall": metrics.recall_score(case, flagged),
        "specificity": metrics.recall_score(~case, ~flagged),
        "lift": precision / case.mean(),
        "net_benefit": (case & flagged).mean() - (~case & flagged).mean() * cut / (1 - cut),
    }
    assert CLASSIFIER.thresholds([cut]).iloc[0].to_dict() == pytest.approx(expected)


def test_a_grid_of_thresholds_scores_each_as_the_option_does():
    options = {"folds": "fold", "metric": "cost(1, 5)"}
    found = statcv.tune("vote ~ party + age", VOTES, {"threshold": [0.1, 0.2, 0.7]}, **options)
    each = [statcv.cv("vote ~ party + age", VOTES, threshold=t, **options).estimate for t in (0.1, 0.2, 0.7)]
    assert_allclose(found.table.estimate, each)
    chance = found.predict(VOTES, probabilities=True).p_Dole
    assert ((found.predict(VOTES) == "Dole") == (chance > found.best["threshold"])).all()
    with pytest.raises(statcv.StatcvError, match="does not depend on the threshold"):
        statcv.tune("vote ~ age", VOTES, {"threshold": [0.1, 0.2]}, metric="auc")


def test_a_learning_curve_follows_the_closed_form_for_least_squares():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 21))).add_prefix("x")
    result = statcv.cv("x0 ~ .", data, repeats=3)
    curve = result.learning_curve()
    assert curve.n.tolist() == [54, 108, 189, 270, 405, 540]
    assert curve.estimate.iloc[-1] == result.estimate
    assert_allclose(curve.estimate, data.x0.var() * (1 + 1 / curve.n) * (curve.n - 2) / (curve.n - 22), 0.08)


def test_a_learning_curve_keeps_whole_groups_and_the_latest_times(grunfeld, macro):
    assert not (statcv.cv("invest ~ value", grunfeld, groups="firm", k="loo").learning_curve().n % 20).any()
    seen = []
    model = statcv.custom("y ~ t", lambda train: seen.append(train.t) or 0, lambda _, new: new.t * 0.0)
    data = pd.DataFrame({"t": np.arange(len(macro)), "y": macro.iloc[:, -1].to_numpy()})
    result = statcv.cv(model, data, folds=statcv.folds.forward("t", 2))
    ends = {times.max() for times in seen}
    result.learning_curve()
    assert {times.max() for times in seen} == ends
    assert max(times.min() for times in seen) > 100


def test_an_external_test_scores_one_fit_on_other_rows():
    train, test = VOTES[:600].assign(dole=lambda d: (d.vote == "Dole") * 1), VOTES[600:]
    fit = smf.glm(
        "dole ~ party + bs(age, 4, lower_bound=0, upper_bound=99)", train, family=sm.families.Binomial()
    )
    result = statcv.cv(fit.formula.replace("dole", "vote"), train, test=test, metric=["log_loss", "auc"])
    case, chance = test.vote == "Dole", fit.fit().predict(test)
    assert_allclose(
        result.table.estimate, [metrics.log_loss(case, chance), metrics.roc_auc_score(case, chance)]
    )
    assert result.se == pytest.approx(
        -np.log(np.where(case, chance, 1 - chance)).std(ddof=1) / -(344**0.5), 0.02
    )
    assert result.predictions.index.equals(test.index)
    assert_allclose(result.predict(test, probabilities=True).p_Dole, chance, 1e-6)


def test_a_test_file_keeps_the_codes_of_the_data(tmp_path):
    data = AUTO.assign(plant=AUTO.origin.map({1: "007", 2: "08", 3: "X"}))
    data, test = data[::2], data[1::2]
    test[test.origin < 3].to_csv(tmp_path / "test.csv", index=False)
    result = statcv.cv("mpg ~ plant", data, test=tmp_path / "test.csv")
    assert set(result.predictions.predicted.round(6)) == set(data.groupby("plant").mpg.mean()[:2].round(6))
    assert_allclose(result.predict(tmp_path / "test.csv"), result.predictions.predicted)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: statcv.cv("mpg ~ weight", AUTO, test=AUTO[["mpg"]]), "no column 'weight'"),
        (lambda: statcv.cv("origin ~ mpg", AUTO[AUTO.origin < 3], test=AUTO), "but also 3 in the test"),
        (
            lambda: statcv.cv("mpg ~ age", AUTO.assign(age=1.5), test=VOTES.assign(mpg=1, age=VOTES.vote)),
            "kind of",
        ),
        (lambda: statcv.cv("mpg ~ weight", AUTO, test=AUTO, k=3), "cannot apply"),
        (lambda: statcv.tune(statcv.ridge("mpg ~ weight"), AUTO, test=AUTO), "spoil them as a test"),
        (lambda: run("mpg ~ weight").thresholds(), "two classes"),
        (lambda: run("mpg ~ weight").by("wieght"), "Did you mean 'weight'"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(statcv.StatcvError, match=cause):
        call()


def test_a_loaded_run_keeps_what_needs_no_data(tmp_path):
    CLASSIFIER.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert loaded.baseline == CLASSIFIER.baseline
    assert loaded.calibration().equals(CLASSIFIER.calibration())
    with pytest.raises(statcv.StatcvError, match="importance"):
        loaded.importance()
