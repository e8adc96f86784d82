import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.model_selection import KFold

import statcv

FAMILIES = {
    "gaussian": sm.families.Gaussian,
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
}
TERMS = ["a", "b", "g", "a:b", "a:g"]


def simulate(family):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(160, 2)), columns=["a", "b"]).assign(g=rng.choice(list("uvw"), 160))
    eta = 0.5 * data.a + 0.35 * data.a * (data.g == "u") + 0.15 * data.b
    draws = rng.normal(eta), rng.binomial(1, 1 / (1 + np.exp(-2 * eta))), rng.poisson(np.exp(eta))
    return data.assign(y=dict(zip(FAMILIES, draws, strict=True))[family])


def literal_step(train, family, penalty, direction):
    def fit(terms):
        return smf.glm("y ~ " + " + ".join(["1", *terms]), train, family=FAMILIES[family]()).fit()

    def criterion(terms):
        found = fit(terms)
        misfit = len(train) * np.log(found.deviance) if family == "gaussian" else found.deviance
        return misfit + penalty * len(found.params)

    current = [] if direction == "forward" else TERMS
    while True:
        moves = [[t for t in TERMS if (t in current) != (t == term)] for term in TERMS]
        moves = [move for move in moves if all(set(t.split(":")) <= set(move) for t in move)]
        banned = {"forward": -1, "backward": 1, "both": 0}[direction]
        best = min([current, *(m for m in moves if len(m) - len(current) != banned)], key=criterion)
        if best == current:
            return current, fit(current)
        current = best


@pytest.mark.parametrize(
    ("family", "criterion", "direction"),
    [
        ("gaussian", "aic", "both"),
        ("gaussian", "bic", "forward"),
        ("binomial", "bic", "backward"),
        ("poisson", "aic", "forward"),
    ],
)
def test_each_fold_equals_a_literal_search(family, criterion, direction):
    data, folds = simulate(family), KFold(2, shuffle=True, random_state=0)
    model = statcv.stepwise("y ~ " + " + ".join(TERMS), criterion, direction, family=family)
    result = statcv.cv(model, data, folds=folds)
    predicted = result.predictions["p_1" if family == "binomial" else "predicted"]
    for chosen, (train, test) in zip(result.choices.terms, folds.split(data), strict=True):
        penalty = 2 if criterion == "aic" else np.log(len(train))
        terms, fit = literal_step(data.iloc[train], family, penalty, direction)
        assert set(chosen.split(" + ")) == set(terms or ["1"])
        assert predicted.iloc[test].to_numpy() == pytest.approx(fit.predict(data.iloc[test]).to_numpy())


def test_an_interaction_keeps_its_main_effects():
    data = simulate("gaussian").assign(y=lambda d: 5 * d.a * d.b + d.y - 0.6 * d.a)
    assert set(statcv.cv(statcv.stepwise("y ~ a * b", "bic"), data, k=3).choices.terms) == {"a + b + a:b"}


def test_an_aliased_term_is_dropped(auto):
    result = statcv.cv(statcv.stepwise("mpg ~ weight + I(2 * weight)"), auto, k=2)
    assert set(result.choices.terms) <= {"weight", "I(2 * weight)"}


def test_a_missing_intercept_shows_in_the_choice(auto):
    result = statcv.cv(statcv.stepwise("mpg ~ 0 + year", direction="forward"), auto, k=2)
    assert set(result.choices.terms) == {"0 + year"}


def test_only_a_forward_search_can_start_with_more_columns_than_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 10))).add_prefix("x")
    data["y"] = 20 * data.x3 + data.pop("x0")
    with pytest.raises(statcv.StatcvError, match="direction='forward'"):
        statcv.cv(statcv.stepwise("y ~ ."), data, k=2)
    assert (
        statcv.cv(statcv.stepwise("y ~ .", direction="forward"), data, k=2)
        .choices.terms.str.contains("x3")
        .all()
    )


def test_a_saturated_count_model_is_a_fair_start():
    data = pd.DataFrame({"g": list("uvw") * 2, "y": [9, 10, 11, 11, 10, 9], "fold": [1, 1, 1, 2, 2, 2]})
    result = statcv.cv(statcv.stepwise("y ~ factor(g)", family="poisson"), data, folds="fold")
    assert result.choices.terms.tolist() == ["1", "1"]


@pytest.mark.parametrize("arguments", [{"criterion": "cp"}, {"direction": "sideways"}])
def test_an_unknown_setting_is_refused(arguments):
    with pytest.raises(statcv.StatcvError, match="Unknown"):
        statcv.stepwise("y ~ x", **arguments)


def test_a_poisson_search_is_named_and_inspected_as_a_poisson_glm(visits):
    result = statcv.cv(statcv.stepwise("visits ~ diseases", family="poisson"), visits, k=2)
    plain = statcv.cv(statcv.glm("visits ~ diseases", "poisson"), visits, k=2)
    assert "GLM: poisson, log link, stepwise" in dict(result.summary().facts)["Model"]
    np.testing.assert_allclose(result.fit(1).params, plain.fit(1).params)
