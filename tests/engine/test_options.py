"""Every option of a run has an effect or is refused, and the remedy that a refusal names works."""

import numpy as np
import pandas as pd
import pytest

import statcv
from statcv import StatcvError, folds
from statcv.engine.options import Keywords

RNG = np.random.default_rng(0)
N = 95
DATA = pd.DataFrame({"x": RNG.normal(size=N), "site": np.arange(N) % 13, "w": RNG.uniform(1, 3, N)})
DATA["y"] = np.exp(DATA.x / 2 + RNG.normal(size=N) / 2)
DATA["c"] = np.where(DATA.y > 1.2, "yes", "no")
DATA["count"] = RNG.poisson(DATA.y)
DATA["died"] = RNG.random(N) < 0.7
DATA["gappy"] = DATA.w.mask(DATA.index % 9 == 0)
DATA["level"] = np.where(DATA.index == 88, "rare", np.where(DATA.index % 2, "a", "b"))
VALUES = {
    "k": 4,
    "repeats": 2,
    "seed": 1,
    "stratify": "level",
    "groups": "site",
    "cluster": "site",
    "metric": "mae",
    "aggregate": "pooled",
    "scale": "original",
    "score_weights": "w",
    "threshold": 0.3,
    "positive": "no",
    "level": 0.8,
    "missing": "median",
    "unseen": "error",
    "censoring": "cox",
}
NOT_OF_THE_RESULT = {"engine", "n_jobs", "progress"}
PLANS = {
    "k-fold": {},
    "given": {"folds": np.arange(N) % 5},
    "monte carlo": {"folds": folds.monte_carlo(0.4, 6)},
    "forward": {"folds": folds.forward(DATA.index // 2)},
    "bootstrap": {"folds": folds.bootstrap(10)},
}
WITHOUT_CHANCE = {"given", "forward"}
"""Their seed is only for models that draw at random."""


def outcome(formula, **options):
    result = statcv.cv(formula, DATA, **options)
    return [result.estimate, *result.ci, result.final.coefficients.iloc[-1]]


def test_every_option_is_tried():
    assert set(Keywords.__annotations__) == {*VALUES, *NOT_OF_THE_RESULT, "folds", "test"}


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("option", VALUES)
@pytest.mark.parametrize("left", ["log(y)", "c"])
def test_an_option_has_an_effect_or_is_refused(left, option, plan):
    if (option == "seed" and plan in WITHOUT_CHANCE) or (option, left) == ("scale", "c"):
        pytest.skip("There is nothing here for this option to choose between.")
    if (option, plan) == ("aggregate", "monte carlo"):
        pytest.skip("Over splits of one size, the mean of a loss is its pooled value.")
    formula = f"{left} ~ level + gappy + x"
    try:
        found = outcome(formula, **PLANS[plan], **{option: VALUES[option]})
    except StatcvError as refusal:
        words = str(refusal)
    else:
        assert not np.allclose(found, outcome(formula, **PLANS[plan]), rtol=1e-9)
        return
    assert option in words


@pytest.mark.parametrize("option", sorted(VALUES.keys() - {"missing", "unseen", "seed", "metric"}))
def test_an_option_of_a_plain_fit_has_an_effect_or_is_refused(option):
    """A seed matters only to a model that draws at random, and a metric only if it has costs."""
    formula = "log(y) ~ x" if option == "scale" else "c ~ x"
    usual = statcv.fit(formula, DATA)
    try:
        found = statcv.fit(formula, DATA, **{option: VALUES[option]})
    except StatcvError as refusal:
        words = str(refusal)
    else:
        assert str(found) != str(usual) or not found.predict(DATA).equals(usual.predict(DATA))
        return
    assert option in words


COUNTS = [statcv.ols("count ~ x"), statcv.glm("count ~ x", "poisson")]
BOOTSTRAP = {"folds": folds.bootstrap(5, "632+")}
OUT_OF_BAG = {"folds": folds.bootstrap(5, "out_of_bag")}
REMEDIES = [
    # The models; the options that are refused; the words of the remedy; the options that follow it.
    (COUNTS, {"metric": "log_score"}, "Use mse or mae", {"metric": "mae"}),
    (COUNTS, {"metric": "deviance"}, "Rank by mse", {"metric": "mse"}),
    (["y ~ x"], {"metric": "log_score", **BOOTSTRAP}, "out_of_bag", {"metric": "log_score", **OUT_OF_BAG}),
    (["c ~ x"], {"metric": "auc", "k": "loo"}, "Use k=10", {"metric": "auc", "k": 10}),
    (["Surv(y, died) ~ x"], {"metric": "auc"}, "auc(365)", {"metric": "auc(1)"}),
    (["y ~ x", "log(y) ~ x"], {"scale": "model"}, "scale='original'", {"scale": "original"}),
    (["y ~ x"], {"folds": "level", "groups": "site"}, "cluster=", {"folds": "level", "cluster": "site"}),
]


@pytest.mark.parametrize(("models", "refused", "words", "remedy"), REMEDIES)
def test_the_remedy_that_a_refusal_names_works(models, refused, words, remedy):
    def run(options):
        if len(models) == 1:
            return statcv.cv(models[0], DATA, **options)
        return statcv.compare(models, DATA, **options)

    with pytest.raises(StatcvError) as refusal:
        run(refused)
    assert words in str(refusal.value)
    assert np.isfinite(run(remedy).table.estimate).all()
