"""Plain columns of a wide table go through the formula layer as one block, and give what they do singly."""

import gc

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import statcv

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(300, 130))).add_prefix("x")
DATA = DATA.assign(
    x3=RNG.integers(20, 60, 300), g=RNG.choice(list("abc"), 300), y=DATA.x0 + RNG.normal(size=300)
)
DATA.index = RNG.permutation(300) + 1000


@pytest.mark.parametrize("others", ["g", "g * x5 + x7:x9", "center(x2):g + np.exp(x4)"])
def test_a_wide_design_is_patsys(others):
    plain = [f"x{j}" for j in RNG.permutation(130) if j != 2]
    formula = "y ~ " + " + ".join([*plain[:50], others, *plain[50:]])
    y, x = patsy.dmatrices(formula, DATA, return_type="dataframe")
    expected = np.linalg.lstsq(x, y, rcond=None)[0].ravel()
    final = statcv.fit(formula, DATA)
    assert_allclose(final.coefficients, expected, atol=1e-9)
    assert_allclose(final.predict(DATA.tail(5).iloc[:, ::-1]), x.tail(5) @ expected)


def test_a_later_change_to_the_data_does_not_reach_the_result():
    data = DATA.copy()
    result = statcv.cv("y ~ .", data)
    data.iloc[:, :3] = 0.0
    assert_allclose(result.final.coefficients, statcv.fit("y ~ .", DATA).coefficients)


def test_wide_new_rows_keep_their_checks():
    final = statcv.fit("y ~ .", statcv.read(DATA, na="-999"))
    new = DATA.head(4).assign(x8=[0.1, -999, np.nan, np.inf])
    with pytest.warns(statcv.StatcvWarning, match="left empty in 3 of 4"):
        assert final.predict(new).notna().tolist() == [True, False, False, False]
    with pytest.raises(statcv.StatcvError, match="-999"):
        statcv.fit("y ~ .", DATA).predict(new)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_refused_formula_leaves_the_garbage_collector_as_it_was(auto, is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        with pytest.raises(statcv.StatcvError, match="wieght"):
            statcv.cv("mpg ~ wieght", auto)
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
