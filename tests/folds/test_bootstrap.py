"""The bootstrap against literal loops and R's rms."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import statcv
from statcv.api.replay import Replay
from statcv.base import arrays
from statcv.cli import main
from statcv.folds import bootstrap

AUTO = statcv.datasets.load("auto").iloc[::4].reset_index(drop=True)
VOTES = statcv.datasets.load("election").iloc[::5].reset_index(drop=True)


def resamples(data, plan, **options):
    """The rows that each resample trains on, as a custom model sees them."""
    seen = []
    spy = statcv.custom(f"{data.columns[0]} ~ 1", seen.append, lambda _, new: np.zeros(len(new)))
    statcv.cv(spy, data, folds=plan, **options)
    return seen[:-1]


def mse(fit, rows):
    return ((rows.mpg - fit.predict(rows)) ** 2).mean()


def test_each_method_equals_a_literal_loop():
    formula = "mpg ~ cr(weight, df=4) + year"
    samples = resamples(AUTO, bootstrap(6))
    fits, full = [smf.ols(formula, rows).fit() for rows in samples], smf.ols(formula, AUTO).fit()
    pairs, apparent = list(zip(fits, samples, strict=True)), mse(full, AUTO)
    optimism = np.mean([mse(fit, rows) - mse(fit, AUTO) for fit, rows in pairs])
    out_of_bag = np.mean([mse(fit, AUTO.drop(rows.index.unique())) for fit, rows in pairs])
    no_information = (np.subtract.outer(AUTO.mpg.to_numpy(), full.fittedvalues.to_numpy()) ** 2).mean()
    weight = 0.632 / (1 - 0.368 * (out_of_bag - apparent) / (no_information - apparent))
    expected = {
        "optimism": apparent - optimism,
        "out_of_bag": out_of_bag,
        "632+": (1 - weight) * apparent + weight * out_of_bag,
    }
    for method, value in expected.items():
        result = statcv.cv(formula, AUTO, folds=bootstrap(6, method), metric=["mse", "deviance"])
        np.testing.assert_allclose(
            result.table[["estimate", "optimism"]], [[value, apparent - value]] * 2, 1e-8
        )
        assert result.ci[0] < value < result.ci[1]
    assert all(len(rows) == len(AUTO) > rows.index.nunique() for rows in samples)


def test_the_optimism_of_auc_equals_a_literal_loop():
    data = VOTES.assign(dole=(VOTES.vote == "Dole") * 1.0)

    def auc(train, test):
        return roc_auc_score(test.dole, smf.logit("dole ~ age + income", train).fit(disp=False).predict(test))

    samples = resamples(data[["age", "income", "dole"]], bootstrap(5))
    expected = auc(data, data) - np.mean([auc(rows, rows) - auc(rows, data) for rows in samples])
    assert statcv.cv("vote ~ age + income", data, folds=bootstrap(5), metric="auc").estimate == pytest.approx(
        expected
    )


def test_the_optimism_at_each_threshold_equals_a_literal_loop():
    data = VOTES.assign(dole=(VOTES.vote == "Dole") * 1.0)[["age", "income", "dole"]]
    samples = resamples(data, bootstrap(5))

    def error(train, test, cut):
        flagged = smf.logit("dole ~ age + income", train).fit(disp=False).predict(test) > cut
        return (flagged != test.dole).mean()

    cuts = [0.3, 0.45]
    expected = [
        error(data, data, cut)
        - np.mean([error(rows, rows, cut) - error(rows, data, cut) for rows in samples])
        for cut in cuts
    ]
    model = statcv.logit("dole ~ age + income")
    found = statcv.tune(model, data, grid={"threshold": cuts}, folds=bootstrap(5, "optimism"), metric="mer")
    np.testing.assert_allclose(found.table.sort_values("threshold").estimate, expected)


@pytest.mark.parametrize("options", [{}, {"score_weights": "year"}, {"groups": "year"}])
def test_scoring_in_blocks_changes_no_number(monkeypatch, options):
    def table():
        metrics = ["mse", "r2", "mae"]
        formulas = ["mpg ~ weight", "mpg ~ horsepower"]
        result = statcv.compare(formulas, AUTO, folds=bootstrap(6), metric=metrics, **options)
        return result.table.select_dtypes("number")

    whole = table()
    monkeypatch.setattr(arrays, "_LARGE_BLOCK", 17)
    np.testing.assert_allclose(table(), whole, 1e-10)


def test_memory_is_a_few_numbers_for_each_held_out_row(monkeypatch):
    monkeypatch.setattr(arrays, "_LARGE_BLOCK", 10_000)
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 2)), columns=["x", "y"])
    statcv.cv("y ~ x", data.head(50), folds=bootstrap(2))
    tracemalloc.start()
    statcv.cv("y ~ x", data, folds=bootstrap(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    held_out = 100 * len(data) / np.e
    assert peak < 5.5 * 8 * held_out


def test_a_metric_that_fails_only_on_a_resamples_own_rows_is_not_passed_over():
    def loss(observed, predicted):
        if len(observed) == len(AUTO) and len(set(observed)) < AUTO.mpg.nunique():
            raise ValueError("no copies")
        return (observed - predicted) ** 2

    metric = statcv.Metric(loss, greater_is_better=False, per_row=True)
    with pytest.raises(statcv.StatcvError, match=r"^The metric .*no copies"):
        statcv.cv("mpg ~ weight", AUTO, folds=bootstrap(5), metric=metric)


def test_it_agrees_with_rms_to_within_the_noise_of_resampling():
    # validate(lrm(vote ~ self_lr + age + income + tv_news + dole_lr + clinton_lr), B = 4000)
    formula = "vote ~ self_lr + age + income + tv_news + dole_lr + clinton_lr"
    table = statcv.cv(
        formula, VOTES, folds=bootstrap(150), metric=["auc", "calibration_slope", "brier"]
    ).table
    np.testing.assert_allclose(table["training"], [0.920069, 1, 0.105578], 1e-4)
    assert (np.abs(table["estimate"] - [0.905082, 0.875688, 0.117492]) < [0.004, 0.03, 0.004]).all()


def test_groups_are_resampled_whole(grunfeld):
    for rows in resamples(grunfeld[["invest", "firm"]], bootstrap(4), groups="firm"):
        times = rows.groupby([rows.index, "firm"]).size()
        assert (len(rows), times.groupby("firm").nunique().max(), set(times.groupby("firm").size())) == (
            220,
            1,
            {20},
        )


def test_a_search_is_repeated_in_each_resample_with_the_copies_of_a_row_in_one_fold():
    # If copies were split, the nearest neighbour would find itself and win.
    noise = AUTO.assign(mpg=np.random.default_rng(0).normal(size=len(AUTO)))
    search = statcv.tuned(
        statcv.estimator("mpg ~ weight", KNeighborsRegressor()), {"n_neighbors": [1, 25]}, k=5
    )
    assert statcv.cv(search, noise, folds=bootstrap(4)).choices["n_neighbors"].tolist() == [25] * 4
    stepwise = statcv.stepwise("mpg ~ weight + year + acceleration + displacement")
    assert statcv.cv(stepwise, noise, folds=bootstrap(6)).choices["terms"].nunique() > 1
    ridge = statcv.tuned(statcv.ridge("mpg ~ weight + year"), [0.01, 0.1, 1], k=3)
    auto, refit = (statcv.cv(ridge, AUTO, folds=bootstrap(4), engine=engine) for engine in ("auto", "refit"))
    assert auto.estimate == pytest.approx(refit.estimate)


def test_a_comparison_is_centred_on_the_corrected_estimates_and_is_saved_and_replayed(tmp_path):
    result = statcv.compare(["mpg ~ weight + year", "mpg ~ weight"], AUTO, folds=bootstrap(8, "632+"))
    row = result.table.iloc[1]
    assert row["diff"] == pytest.approx(row["estimate"] - result.table["estimate"].iloc[0])
    assert (row["diff_lower"] + row["diff_upper"]) / 2 == pytest.approx(row["diff"])
    result.save(tmp_path / "run.json")
    saved = Replay(tmp_path / "run.json")
    assert (saved.saved.summary(), saved.run(AUTO).results) == (result.summary(), [])
    assert saved.saved.test(*result.results) == result.test(*result.results)
    assert "statcv.folds.bootstrap(resamples=8, method='632+')" in saved.call()


def test_the_command_line_takes_it_and_metrics_with_arguments():
    line = [
        "cv",
        "election",
        "vote ~ age",
        "--resamples",
        "5",
        "--method",
        ".632+",
        "--metric",
        "cost(1, 5),mer",
    ]
    expected = statcv.cv(
        "vote ~ age",
        statcv.datasets.load("election"),
        folds=bootstrap(5, "632+"),
        metric=["cost(1,5)", "mer"],
    )
    assert CliRunner().invoke(main, line).stdout.strip() == expected.summary().as_text().strip()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bootstrap(1), "resamples must be"),
        (lambda: bootstrap(method="jackknife"), "Unknown method"),
        (
            lambda: statcv.cv("mpg ~ year", AUTO, folds=bootstrap(3, "632+"), metric="log_score"),
            "no no-information value",
        ),
        (lambda: statcv.cv("mpg ~ year", AUTO, folds=bootstrap(3)).adjusted, "hold out every row once"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(statcv.StatcvError, match=message):
        call()
