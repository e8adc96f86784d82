"""Laws that hold for every kind of model, on seeded random data."""

import inspect

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.test_every_kind import KINDS
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcv
from statcv import StatcvError

N = 90
FOLDS = np.arange(N) % 3
LEFT = {
    **dict.fromkeys(("logit", "probit"), "answer"),
    **dict.fromkeys(("mnlogit", "ordinal"), "grade"),
    **dict.fromkeys(("glm", "negbin", "zero_inflated", "hurdle"), "count"),
    **dict.fromkeys(("cox", "aft"), "Surv(days, died)"),
    "beta": "share",
}
PARTS = {"mixed": " + (1 | site)", "gam": " + s(v, k=5)"}
NEEDED = {
    "forest": {"trees": 10},
    "glm": {"family": "poisson"},
    **{kind: {"alpha": 0.02} for kind in ("ridge", "lasso", "elastic_net", "tree")},
    "estimator": {"estimator": LinearRegression()},
    "custom": {
        "fit": lambda train: np.polyfit(train.x, train.y, 1),
        "predict": lambda b, new: np.polyval(b, new.x),
    },
}
TERMS = [
    "x + z + g",
    "ns(x, 2) + poly(z, 2)",
    "abs(x - median(x)) + scale(z):g",
    "cut(x, quantile(x, c(0, 0.5, 1)), include.lowest=TRUE) + I(z / sd(z))",
]
"""Each gives the same model in any units."""
every_kind = pytest.mark.parametrize("kind", KINDS)
seeds = st.integers(0, 10_000)
terms = st.sampled_from(TERMS)
missing = st.sampled_from(["drop", "median", "iterative"])


def simulated(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.normal(size=N) for name in "xzv"})
    data["g"] = rng.permutation(np.arange(N) % 2).astype(bool)
    data["site"] = rng.permutation(np.arange(N) % 9)
    signal = (data.x + data.z / 2 + data.g / 2) / 2 + rng.normal(size=9)[data.site] / 2
    data["y"] = signal + rng.normal(size=N)
    return data.assign(
        answer=np.where(data.y > 0, "yes", "no"),
        grade=np.digitize(data.y, [-0.5, 0.5]),
        count=rng.negative_binomial(2, 2 / (2 + np.exp(1.2 + signal))) * (rng.random(N) < 0.8),
        share=1 / (1 + np.exp(-data.y)),
        days=rng.exponential(np.exp(-signal)),
        died=rng.random(N) < 0.8,
        w=rng.uniform(0.5, 3, N),
        copies=rng.integers(1, 4, N),
    )


def make(kind, right, left=None, **arguments):
    formula = f"{left or LEFT.get(kind, 'y')} ~ {right}{PARTS.get(kind, '')}"
    return KINDS[kind].make(formula, **{**NEEDED.get(kind, {}), **arguments})


def predictions(model, data, **options):
    """The held-out numbers: probabilities where there are any."""
    table = statcv.cv(model, data, **{"folds": FOLDS, **options}).predictions
    probabilities = table.filter(regex="^p_")
    return probabilities if probabilities.shape[1] else table[["predicted"]]


def with_gaps(data):
    return data.assign(z=data.z.mask(data.index % 11 == 4))


@every_kind
@settings(max_examples=3)
@given(seed=seeds, right=terms, how=missing, engine=st.sampled_from(["auto", "refit"]))
def test_a_held_out_row_never_changes_the_predictions_of_the_others(kind, seed, right, how, engine):
    data = with_gaps(simulated(seed))
    changed = data.copy()
    changed.loc[0] = simulated(seed + 1).loc[1]
    changed.loc[0, ["x", "z", "v"]] = [4.0, -4.0, 4.0]
    before, after = (
        predictions(make(kind, right), each, missing=how, engine=engine) for each in (data, changed)
    )
    others = before.index[FOLDS[before.index] == 0][1:]
    np.testing.assert_allclose(after.loc[others], before.loc[others], rtol=1e-4, atol=1e-5)
    assert not np.allclose(after.drop(others), before.drop(others), rtol=1e-4, atol=1e-5)


@every_kind
@settings(max_examples=3)
@given(seed=seeds, right=terms, how=missing, power=st.integers(-4, 5))
def test_no_prediction_depends_on_the_units_of_a_predictor(kind, seed, right, how, power):
    data = with_gaps(simulated(seed))
    unit = 1.7 * 10.0**power
    converted = data.assign(x=(data.x + 32) * unit, z=data.z / unit, v=data.v * unit)
    if kind == "estimator":  # Only its pipeline can make an estimator independent of units.
        model = make(kind, right, estimator=make_pipeline(StandardScaler(), Ridge()))
    else:
        model = make(kind, right)
    found, expected = (predictions(model, each, missing=how) for each in (converted, data))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


OTHER_VALUES = {
    "family": ["gaussian", "poisson", "negbin", "tweedie"],
    "link": ["sqrt", "probit"],
    "weights": ["w"],
    "freq_weights": ["copies"],
    "offset": ["w"],
    "exposure": ["w"],
    "levels": [[1, 0, 2]],
    "q": [0.8],
    "alpha": [0.2],
    "l1_ratio": [0.1],
    "unpenalised": [["x"]],
    "min_split": [50],
    "min_leaf": [20],
    "risk": ["brier"],
    "trees": [7],
    "column_share": [1],
    "learning_rate": [0.5],
    "leaves": [2],
    "criterion": ["bic"],
    "direction": ["forward"],
    "distribution": ["lognormal"],
    "cause": [1],
    "reml": [False],
    "new_clusters": ["typical"],
    "norm": ["bisquare"],
    "estimator": [Ridge(30)],
    "fit": [lambda train: np.polyfit(train.x, train.y, 2)],
    "predict": [lambda b, new: np.polyval(b, new.z)],
}
"""For each argument of any kind, values besides the one that it has in `NEEDED` or by default."""
CONTEXT = {
    "risk": {"left": "answer"},
    "new_clusters": {"left": "count", "family": "poisson"},
    "criterion": {"right": "x + z + g + v + w + copies + I(x^2) + I(z^2) + I(v^2) + sin(9 * x)"},
    "direction": {"right": "x + I(x + v / 50) + I(z + 9 * w) + w"},
}
"""What an argument needs beside it in order to matter."""


@pytest.mark.parametrize(
    ("kind", "argument"), [(kind, argument) for kind in KINDS for argument in KINDS[kind].keywords]
)
def test_every_argument_has_an_effect_or_is_refused(kind, argument):
    data = simulated(0)
    context = {"right": "x + z + g", **CONTEXT.get(argument, {})}
    if argument == "family":
        context["left"] = "count"
    options = {"folds": data.site % 3} if argument == "new_clusters" else {}
    usual = predictions(make(kind, **context), data, **options)
    default = inspect.signature(KINDS[kind].make).parameters[argument].default
    for value in OTHER_VALUES[argument]:
        if value == NEEDED.get(kind, {}).get(argument, default) or (value, default) == ("gaussian", None):
            continue
        try:
            found = predictions(make(kind, **context, **{argument: value}), data, **options)
        except StatcvError as refusal:
            words = str(refusal)
        else:
            assert found.shape != usual.shape or not np.allclose(found, usual, rtol=1e-6), value
            continue
        assert argument in words or str(value) in words


@every_kind
def test_every_kind_refuses_an_unseen_level_when_asked_to(kind):
    data = simulated(0)
    data["h"] = data.answer.mask(data.index == 0, "rare").mask(data.index % 7 == 1, "other")
    with pytest.raises(StatcvError, match="lack level 'rare' of h"):
        predictions(make(kind, "x + h"), data, unseen="error")
    assert predictions(make(kind, "x + h"), data, unseen="average").notna().all(axis=None)


REMEDIES = [
    # What is refused; the words of its remedy; the remedy.
    ("mixed('answer ~ x + (1 | site)', reml=False)", "leave it out", "mixed('answer ~ x + (1 | site)')"),
    ("mixed('y ~ x', reml=False)", "such as (1 | g)", "mixed('y ~ x + (1 | site)', reml=False)"),
    ("mixed('count ~ x', new_clusters='typical')", "leave out new_clusters=", "mixed('count ~ x')"),
    (
        "mixed('y ~ x + (1 | site)', 'gamma')",
        "gaussian with the identity",
        "mixed('y ~ x + (1 | site)', 'gaussian')",
    ),
    ("'y ~ factor(site) + (1 | site)'", "as fixed or as random", "'y ~ (1 | site)'"),
    ("'y ~ (1 | site + g)'", "(1 | a) + (1 | b)", "'y ~ (1 | site) + (1 | g)'"),
    ("'y ~ (1 | x)'", "a column of labels", "'y ~ (1 | site)'"),
    ("'y ~ x | site'", "+ factor(site)", "'y ~ x + factor(site)'"),
    ("'y ~ x | site'", "+ (1 | site)", "'y ~ x + (1 | site)'"),
    ("'y ~ copies | site'", "I(copies | site)", "'y ~ x + I(copies | site)'"),
    ("mixed('y ~ s(x) + (1 | site)')", "statcv.gam", "gam('y ~ s(x) + (1 | site)')"),
    ("\"y ~ x + s(site, bs='re')\"", "write (1 | g)", "'y ~ s(x) + (1 | site)'"),
    ("'y ~ s(copies)'", "k=3", "'y ~ s(copies, k=3)'"),
    ("lasso('y ~ s(x)')", "ns(x, 4)", "lasso('y ~ ns(x, 4)', 0.1)"),
    ("glm('count ~ x', 'negbin')", "statcv.negbin", "negbin('count ~ x')"),
    ("glm('y ~ x', link='log')", "family='gaussian', link='log'", "glm('days ~ x', 'gaussian', 'log')"),
    ("glm('y ~ x', exposure='w')", "offset=", "glm('y ~ x', offset='w')"),
    ("glm('share ~ x', 'binomial')", "statcv.beta", "beta('share ~ x')"),
    ("glm('I(grade / 2) ~ x', 'binomial')", "cbind(", "glm('cbind(grade, 2 - grade) ~ x', 'binomial')"),
    (
        "glm('I(grade / 2) ~ x', 'binomial')",
        "weights=",
        "glm('I(grade / 2) ~ x', 'binomial', weights=[2] * 90)",
    ),
    (
        "tree('cbind(grade, 2 - grade) ~ x')",
        "family='binomial'",
        "glm('cbind(grade, 2 - grade) ~ x', 'binomial')",
    ),
    ("tree('y ~ 1')", "'y ~ 1'", "'y ~ 1'"),
    ("robust('y ~ x + strata(g)')", "a plain term", "robust('y ~ x + g')"),
    ("ordinal('answer ~ x')", "levels=", "ordinal('answer ~ x', levels=['no', 'yes'])"),
    ("mnlogit('round(y * 9) ~ x')", "a regression model", "ols('round(y * 9) ~ x')"),
    ("beta('I(share * 100) ~ x')", "/ 100)", "beta('I(I(share * 100) / 100) ~ x')"),
    ("hurdle('I(count / 2) ~ x')", "family='tweedie'", "glm('I(count / 2) ~ x', family='tweedie')"),
    ("stepwise(lasso('y ~ x + z'))", "statcv.best_of", "best_of([lasso('y ~ x + z', 0.1), 'y ~ x'], k=2)"),
    ("stepwise('answer ~ x + z', weights='w')", "statcv.lasso", "lasso('answer ~ x + z', 0.1, weights='w')"),
    (
        "stepwise('answer ~ x', weights='copies')",
        "freq_weights=",
        "stepwise(glm('answer ~ x', freq_weights='copies'))",
    ),
    ("'Surv(days, died) ~ s(x)'", "ns(x, 4)", "'Surv(days, died) ~ ns(x, 4) + strata(g)'"),
    ("'Surv(days, grade) ~ x'", "status != 0", "'Surv(days, grade != 0) ~ x'"),
    ("tree('Surv(days, died) ~ x')", "statcv.aft", "aft('Surv(days, died) ~ x')"),
    ("aft('Surv(floor(days), died) ~ x')", "statcv.cox", "cox('Surv(floor(days), died) ~ x')"),
    ("'y ~ x + offset(log(w / mean(w)))'", "offset(log(n / 100))", "'y ~ x + offset(log(w / 100))'"),
    ("'y ~ x * offset(w)'", "Add it with +", "'y ~ x + offset(w)'"),
    ("'y ~ boxcox(x)'", "add a constant", "'y ~ boxcox(x + 9)'"),
    ("'y ~ max(x, 0)'", "pmax()", "'y ~ pmax(x, 0)'"),
    ("'y ~ x^2'", "I(x**2)", "'y ~ I(x**2)'"),
    ("'y - x ~ z'", "I(y - x)", "'I(y - x) ~ z'"),
]


@pytest.mark.parametrize(("refused", "words", "remedy"), REMEDIES)
def test_the_remedy_that_a_message_names_works(refused, words, remedy):
    names = {name: getattr(statcv, name) for name in (*KINDS.keys() - {"formula"}, "best_of")}
    with pytest.raises(StatcvError) as refusal:
        predictions(eval(refused, names), simulated(0))
    assert words in str(refusal.value)
    assert predictions(eval(remedy, names), simulated(0)).notna().all(axis=None)
