"""The refitting term and the model confidence set, against docs/methods.md written out literally."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import statcv
from statcv.folds import forward

NESTED = ["y ~ a", "y ~ a + c"]


def simulated(n):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    y = data.a + 0.7 * data.b + rng.normal(size=n)
    return data.assign(
        y=y, up=(y > 0) * 1, fold=np.arange(n) % 5, g=np.arange(n) % 40, w=rng.integers(1, 4, n)
    )


def losses(data, columns, train):
    x = np.column_stack([np.ones(len(data)), data[columns]])
    return (data.y.to_numpy() - x @ np.linalg.lstsq(x[train], data.y[train], rcond=None)[0]) ** 2


@pytest.mark.parametrize(("k", "units"), [(2, 40), (5, 40), (40, 40), (5, 20)])
@pytest.mark.parametrize("model", [statcv.ols, partial(statcv.ridge, alpha=1e-12)])
def test_a_nested_pair_has_the_refitting_terms(k, units, model):
    """Only a penalised model has the first-order one."""
    data, row = simulated(40), np.arange(40)
    trained = row % k != np.arange(k)[:, None]
    d = np.array([losses(data, ["a"], train) - losses(data, ["a", "c"], train) for train in trained])
    plain = np.bincount(row % units, d[row % k, row] * units / 40).var(ddof=1) / units
    used = trained | (k == 2)
    change = used * (d - d.mean(axis=0, where=used)) / np.sqrt(used.sum(axis=0) - 1) / 40
    term = (k - 1) * (change.reshape(k, -1, units).sum(axis=1) ** 2).sum() * (k / (k - 1)) ** 2 / 3
    held = np.bincount(row % k, d[row % k, row]) * k / 40
    held, moved = (held - held.mean()) / (k - 1), change.sum(axis=1) * np.sqrt(k - 1)
    term += (model is not statcv.ols) * max(0, (k - 1) / k * ((held - moved) ** 2 - held**2).sum())
    found = statcv.compare(
        {each: model(each) for each in NESTED},
        data,
        folds=row % k,
        groups=None if units == 40 else row % units,
    )
    assert found.test(*NESTED).se ** 2 == pytest.approx(max(43 / 37 * plain, plain + term))
    assert k == 2 or plain + term > 43 / 37 * plain


@pytest.mark.parametrize(
    ("models", "options"),
    [
        (NESTED, {"k": "loo", "metric": "log_score"}),
        (["up ~ a", "up ~ a + c", "up ~ a + d"], {"metric": "auc", "k": 4}),
        (["y ~ a", "y ~ a + C(w == 9)", "y ~ a + I(g == 7)"], {"groups": "g", "metric": "deviance"}),
        ([statcv.ridge(formula, alpha=0.01) for formula in NESTED], {"k": 3, "repeats": 2}),
    ],
)
def test_the_shortcuts_give_the_tests_of_refitting(models, options):
    auto, refit = (statcv.compare(models, simulated(60), engine=e, **options) for e in ("auto", "refit"))
    pd.testing.assert_frame_equal(auto.table, refit.table, rtol=1e-6)


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {"k": "loo"}),
        ("y", {"folds": "fold", "groups": "g"}),
        ("y", {"folds": "fold", "metric": "median_ae", "aggregate": "pooled"}),
        ("up", {"folds": "fold", "metric": "log_loss"}),
        ("up", {"folds": "fold", "metric": "auc"}),
    ],
)
def test_nothing_depends_on_the_order_of_the_rows(response, options):
    """There are more rows than the refitting term samples."""
    data, models = simulated(1500), [f"{response} ~ a{more}" for more in ("", " + c", " + d")]
    first, second = (
        statcv.compare(models, d, **options) for d in (data, data.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first.table, second.table, rtol=1e-6)


@pytest.mark.parametrize(("metric", "n"), [("log_loss", 100), ("auc", 100), ("log_loss", 600)])
def test_counts_give_the_test_of_the_expanded_table(metric, n):
    data, formulas = simulated(n), {"small": "up ~ a", "large": "up ~ a + c"}
    counted = {name: statcv.glm(each, "binomial", freq_weights="w") for name, each in formulas.items()}
    short, long = (
        statcv.compare(models, table, folds="fold", metric=metric).table
        for models, table in ((counted, data), (formulas, data.loc[data.index.repeat(data.w)]))
    )
    pd.testing.assert_frame_equal(short, long, rtol=1e-6)


def test_an_estimator_has_the_term_too_and_leaves_other_pairs_alone():
    wrapped = {formula: statcv.estimator(formula, LinearRegression()) for formula in NESTED}
    data, own = simulated(300), dict(zip("ab", NESTED, strict=True))
    alone, mixed = (statcv.compare(models, data) for models in (own, own | wrapped))
    assert mixed.test("a", "b").se == pytest.approx(alone.test("a", "b").se)
    assert mixed.test(*NESTED).se == pytest.approx(alone.test("a", "b").se, rel=0.3)


def test_a_model_that_cannot_predict_other_rows_is_ranked_without_a_note():
    def predict(mean, new):
        if 20 < len(new) < 200:
            raise ValueError("not these rows")
        return np.full(len(new), mean)

    own = statcv.custom("y ~ a", lambda train: train.y.mean(), predict)
    comparison = statcv.compare({"own": own, "line": "y ~ a"}, simulated(200))
    assert comparison.test("own", "line").p_value < 0.001
    assert not any("these rows" in note for note in comparison.notes)


def test_under_forward_folds_a_model_is_asked_only_for_the_held_out_rows():
    asked = []

    def predict(mean, new):
        asked.append(len(new))
        return np.full(len(new), mean)

    own = statcv.custom("y ~ a", lambda train: train.y.mean(), predict)
    statcv.compare([own, "y ~ a"], simulated(60), folds=forward(k=5), cluster="g")
    assert asked == [10] * 5 + [60]


def test_a_loaded_run_gives_the_same_test(tmp_path):
    comparison = statcv.compare([*NESTED, "y ~ a + d"], simulated(60))
    comparison.save(tmp_path / "run.json")
    assert statcv.load(tmp_path / "run.json").test(*NESTED) == comparison.test(*NESTED)


def test_the_best_set_is_that_of_a_literal_multiplier_bootstrap():
    data = simulated(200)
    comparison = statcv.compare(
        ["y ~ a + b", "y ~ a + I(b > 0)", "y ~ a + I(b > 1)", "y ~ a + I(b**3)"], data
    )
    left, expected = list(comparison.table.index), {}
    errors = {
        name: each.predictions.eval("(observed - predicted) ** 2")
        for name, each in comparison.results.items()
    }
    multipliers = np.random.default_rng(1).normal(size=(10_000, len(data)))
    while len(left) > 1:
        tests = [comparison.test(a, b) for a, b in itertools.permutations(left, 2)]
        worst = max(tests, key=lambda test: test.diff / test.se)
        gaps = np.array([errors[test.a] - errors[test.b] for test in tests]).T
        ranges = (multipliers @ stats.zscore(gaps)).max(axis=1) / np.sqrt(len(data))
        expected[worst.a] = max([np.mean(ranges > stats.norm.isf(worst.p_value / 2)), *expected.values()])
        left.remove(worst.a)
    found = comparison.table.iloc[1:]
    assert found.p_value.to_dict() == pytest.approx(expected, abs=0.004, rel=0.15)
    assert found.in_best_set.tolist() == (found.p_value >= 0.05).tolist()


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {"metric": "r2", "repeats": 2}),
        ("y", {"metric": "rmse", "folds": statcv.folds.bootstrap(10)}),
        ("y", {"metric": "median_ae"}),
        ("y", {"metric": "calibration_slope", "groups": "g"}),
        ("y", {"folds": forward()}),
        ("up", {"metric": "auc"}),
        ("up", {"metric": "accuracy"}),
    ],
)
def test_the_cross_product_gives_every_pairs_own_test(response, options):
    comparison = statcv.compare([f"{response} ~ {x}" for x in ("a", "a + c", "b")], simulated(100), **options)
    scores = [result._scores[0] for result in comparison.results.values()]
    t, _, df = comparison._info.scorer.uncertainty.all_pairs(scores, comparison._refitting)
    for (i, a), (j, b) in itertools.permutations(enumerate(comparison.results), 2):
        assert 2 * stats.t.sf(abs(t[i, j]), df) == pytest.approx(comparison.test(a, b).p_value)
    assert (t[2, 0] > 0) == (scores[2].sort_key > scores[0].sort_key)
