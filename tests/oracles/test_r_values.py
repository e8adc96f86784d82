"""Against the values that tests/oracles/make_values.R computed in R."""

from pathlib import Path

import pandas as pd
import pytest
from oracles.literal import with_folds

import statcv

FOLDER = Path(__file__).parent
VALUES = pd.read_csv(FOLDER / "values.csv", keep_default_na=False)
BOOT_FOLDS = pd.read_csv(FOLDER / "boot_folds.csv", dtype=str, index_col="data")["digit_a_row"]


def cases(rows):
    return pytest.mark.parametrize(
        "case", [*rows.itertuples()], ids=lambda c: f"{c.model} {c.formula} {c.link}"
    )


def model_of(case):
    weights = case.weights or None
    if case.model == "lm":
        return statcv.ols(case.formula, weights)
    if case.model == "glm":
        return statcv.glm(case.formula, case.family, case.link, weights=weights)
    return {"glm.nb": statcv.negbin, "multinom": statcv.mnlogit}[case.model](case.formula)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@cases(VALUES[VALUES.plan == "fold"])
def test_estimate_equals_a_loop_in_r(case, engine):
    data = with_folds(statcv.datasets.load(case.data))
    result = statcv.cv(model_of(case), data, folds="fold", metric=case.metric, engine=engine)
    assert result.estimate == pytest.approx(case.estimate, rel=1e-6)


@cases(VALUES[VALUES.plan != "fold"])
def test_pooled_and_adjusted_are_the_deltas_of_cv_glm(case):
    plan = {"k": "loo"} if case.plan == "loo" else {"folds": list(BOOT_FOLDS[case.data])}
    result = statcv.cv(model_of(case), statcv.datasets.load(case.data), metric=case.metric, **plan)
    assert (result.pooled, result.adjusted) == pytest.approx((case.estimate, float(case.adjusted)), rel=1e-6)
