"""On the same folds, a Dask DataFrame gives the numbers and notes that its rows give in memory."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from partitioned.same import both, close, split, table

import statcv
from statcv import compare, cv, glm, ols, ridge, tune

DATA = table()
CUBED = statcv.Metric(lambda y, p: np.abs(y - p) ** 3, greater_is_better=False, per_row=True)
NUMBERS = ["mse", "rmse", "sse", "r2", "mae", "mape", "deviance", "log_score", "pinball(0.9)", CUBED]
CLASSES = ["log_loss", "mer", "accuracy", "brier", "deviance", "rps", "cost(1, 5)"]
RUNS = {
    "every loss of a number": ("y ~ x + z + g", {"metric": NUMBERS}),
    "every loss of a class": ("yes ~ x + g", {"metric": CLASSES, "threshold": 0.4, "positive": "no"}),
    "row-wise terms": ("log(cost) ~ log(z) * g + I(x**2) + I(z > 2) + factor(trials)", {}),
    "poly and scale": ("y ~ poly(x, 3) + scale(z) + center(noise)", {}),
    "learned terms that change the fit": ("y ~ 0 + poly(x, 2) + standardize(z):g", {}),
    "weights": (ols("y ~ x + scale(z) + offset(noise)", weights="w"), {"score_weights": "w"}),
    "an aliased column": ("y ~ x + I(2 * x)", {"aggregate": "pooled", "level": 0.8}),
    "the dot": ("y ~ . - cost", {"engine": "refit"}),
    "probit": (statcv.probit("yes ~ x"), {}),
    "cbind": ("cbind(wins, trials - wins) ~ x + z", {"metric": ["deviance", "brier", "mer"]}),
    "a proportion": (glm("I(wins / trials) ~ x", "binomial", "cloglog", weights="trials"), {}),
    "exposure": (glm("count ~ x + g", "poisson", exposure="z"), {"metric": ["deviance", "log_score"]}),
    "gamma": (glm("cost ~ poly(x, 2)", "gamma", "log", weights="z"), {"metric": ["log_score", "mse"]}),
    "tweedie": (glm("count ~ x", "tweedie", offset="noise"), {"metric": "deviance"}),
    "ridge": (ridge("y ~ poly(x, 2) + g", 0.3, weights="w"), {}),
    "logistic ridge": (ridge("yes ~ x + z", 0.05), {}),
    "groups": ("y ~ x + g", {"groups": "firm", "k": 4, "seed": 3, "metric": ["mse", "r2"]}),
    "one group out": ("y ~ x", {"groups": "trials", "k": "loo"}),
    "clusters": ("y ~ x", {"cluster": "firm", "score_weights": "w"}),
}


@pytest.mark.parametrize("name", RUNS)
def test_cv(name):
    model, options = RUNS[name]
    ours, usual = both(cv, model, DATA, parts=2, **options)
    close(ours.final.coefficients.to_frame(), usual.final.coefficients.to_frame(), 1e-6)
    close(ours.predictions.compute(), usual.predictions.sort_index(), 1e-6)


def test_the_coefficients_of_each_fold_are_in_its_own_columns():
    ours, usual = both(cv, "y ~ poly(x, 2) + scale(z) + g", DATA)
    assert any("rare" in note for note in ours.notes)
    close(ours.coefficients, usual.coefficients)


def test_the_final_model_prints_predicts_and_pickles():
    ours, usual = both(cv, "yes ~ scale(x) + z", DATA)
    close(ours.confusion_matrix(), usual.confusion_matrix())
    assert str(ours.final) == str(usual.final)
    new, final = DATA.dropna().head(), pickle.loads(pickle.dumps(ours.final))
    close(final.predict(new, probabilities=True), usual.predict(new, probabilities=True))


@pytest.mark.parametrize(
    ("models", "options"),
    [
        (["y ~ x", "y ~ x + noise", "y ~ z + g", ridge("y ~ x + z", 0.1)], {}),
        (["yes ~ x", "yes ~ x + z"], {"metric": ["mer", "log_loss"]}),
        (["y ~ x", "y ~ x + z"], {"groups": "firm", "k": 3, "metric": "rmse"}),
        (["y ~ z", "y ~ noise", "y ~ nothing", "y ~ log(x)"], {"cluster": "firm"}),
    ],
)
def test_compare(models, options):
    options = options if "groups" in options else {"folds": "fold", **options}
    ours, usual = (compare(models, each, **options) for each in (split(DATA, 2), DATA))
    shared = [name for name in usual.table if name not in ("aic", "bic")]
    close(ours.table[shared], usual.table[shared], 1e-6)
    assert (ours.n, list(ours.failed)) == (usual.n, list(usual.failed))
    # The error of log(x) counts its rows only in memory.
    assert [n for n in ours.notes if "log(x)" not in n] == [n for n in usual.notes if "log(x)" not in n]
    a, b = list(usual.results)[:2]
    for field in ("diff", "se", "p_value"):
        assert getattr(ours.test(a, b), field) == pytest.approx(getattr(usual.test(a, b), field), rel=1e-6)


def test_a_comparison_of_many_rows_measures_refitting_on_the_same_few():
    data = table(6_000)
    ours, usual = (compare(["y ~ x", "y ~ x + noise"], each, folds="fold") for each in (split(data), data))
    np.testing.assert_allclose(ours.table["p_value"], usual.table["p_value"], 1e-6)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (ridge("y ~ x + z + g"), None),
        (ridge("count ~ x + noise", family="poisson"), {"alpha": [0.01, 0.1, 1]}),
        ("y ~ poly(x, d)", {"d": [1, 2, 3]}),
        ("yes ~ x", {"threshold": [0.3, 0.5, 0.7]}),
    ],
)
def test_tune(model, grid):
    ours, usual = both(tune, model, DATA, grid, parts=2, rtol=1e-6)
    assert ours.best == pytest.approx(usual.best)
    close(*(each.predict(DATA.dropna().head()).to_frame() for each in (ours, usual)), 1e-6)


def in_pieces(data, cuts):
    ends = [0, *sorted(cuts), len(data)]
    return dd.from_map(lambda place: data.iloc[ends[place] : ends[place + 1]], range(len(ends) - 1))


@settings(max_examples=5, phases=[Phase.generate])
@given(st.lists(st.integers(0, 200), min_size=1, max_size=4), st.integers(0, 9))
def test_the_partitions_do_not_matter(cuts, seed):
    """Folds from a seed depend on the order of the rows alone, and give the run that they would in memory."""
    data, formula = DATA.tail(200).sort_values("g"), "y ~ scale(x) + g"
    cut, whole = (cv(formula, each, k=3, seed=seed) for each in (in_pieces(data, cuts), in_pieces(data, [])))
    close(cut.table, whole.table, 1e-6)
    folds = whole.predictions["fold"].compute()
    assert np.ptp(folds.value_counts().to_numpy()) <= 1
    close(cut.table, cv(formula, data.assign(fold=folds), folds="fold").table, 1e-6)


def test_a_seed_shuffles_sorted_rows():
    data = split(DATA.dropna().sort_values("y").reset_index(drop=True))
    first, second = (cv("y ~ x", data, k=5, seed=seed).predictions["fold"].compute() for seed in (1, 2))
    assert (first == second).mean() == pytest.approx(0.2, abs=0.05)
    assert (first.diff() == 0).mean() == pytest.approx(0.2, abs=0.05)
    assert pd.crosstab(first, first.index // 300).min().min() > 35


def test_partitions_may_be_empty_or_have_no_complete_row():
    data = DATA.assign(x=DATA["x"].where(DATA.index >= 100), g=DATA["g"].where(DATA.index >= 100))
    ours = cv("y ~ x + g", in_pieces(data, [0, 100, 100, 900]), folds="fold")
    usual = cv("y ~ x + g", data, folds="fold")
    close(ours.table, usual.table)
    assert ours.notes == usual.notes
    assert len(ours.predictions.compute()) == usual.n


def test_a_categorical_keeps_its_order_and_an_ordered_pair_is_two_classes():
    kinds = {"g": pd.CategoricalDtype(["c", "unused", "b", "a", "rare"])}
    data = DATA.astype({**kinds, "yes": pd.CategoricalDtype(["yes", "no"], ordered=True)})
    ours, usual = both(cv, "yes ~ x + g", data.head(890))
    close(ours.coefficients, usual.coefficients)


def test_a_level_that_the_sample_lacks_is_found():
    data = DATA.assign(z=DATA["z"].where(DATA.index != 700, 3.14159))
    ours, usual = both(cv, "y ~ x + I(abs(z - 3.14159) < 1e-9)", data)
    assert ours.engine == "partitions (5 passes)"
    close(ours.coefficients, usual.coefficients)


def test_columns_of_large_numbers_lose_no_digits():
    both(cv, "y ~ poly(z, 2) + x", DATA.assign(z=DATA["z"] + 1e8, y=DATA["y"] + 1e6), rtol=1e-6)


def test_separation_gets_the_same_note():
    data = DATA.assign(yes=DATA["yes"].mask(DATA["g"] == "a", "no")).head(200)
    ours, _ = both(cv, "yes ~ x + g", data, parts=1, rtol=1e-4)
    assert any("Separation" in note for note in ours.notes)


def test_a_glm_gets_the_same_automatic_penalties():
    data = DATA.head(120).assign(fold=np.arange(120) % 2)
    both(tune, ridge("count ~ x", family="poisson"), data, parts=1, rtol=1e-5)


def test_a_model_that_fails_in_one_fold_leaves_the_others():
    data = DATA.assign(few=np.where(DATA["fold"] == 1, DATA["z"], DATA["trials"] % 2))
    models, options = ["y ~ x", "y ~ g", "y ~ poly(few, 2)", "y ~ z"], {"folds": "fold", "unseen": "error"}
    ours, usual = (compare(models, each, **options) for each in (split(data, 2), data))
    assert list(ours.failed) == list(usual.failed) == ["y ~ g", "y ~ poly(few, 2)"]
    assert ours.failed["y ~ g"] == usual.failed["y ~ g"]
    assert "fold 1" in ours.failed["y ~ poly(few, 2)"]
    close(*(each.table[["estimate", "se", "p_value"]] for each in (ours, usual)), 1e-6)


def test_one_count_that_is_not_whole_gets_the_same_note():
    data = DATA.assign(count=DATA["count"].mask(DATA.index == 700, 0.5))
    ours, _ = both(cv, glm("I(count + trials * 100 + firm) ~ z", "poisson"), data, parts=1)
    assert any("whole" in note for note in ours.notes), ours.notes
