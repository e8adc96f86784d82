"""Tests that use all rows at once: F and likelihood ratio for nested models, Vuong, J and Cox for others."""

from __future__ import annotations

import math

import numpy as np

from statcv.base.arrays import Floats

Test = tuple[float, float]
"""A statistic and its p-value."""


def lies_within(small: Floats, large: Floats) -> bool:
    """Whether the columns of ``small`` lie in the span of ``large``, whose columns are well conditioned."""
    if not small.size:
        return True
    left = small - large @ np.linalg.solve(large.T @ large, large.T @ small)
    return bool((np.linalg.norm(left, axis=0) <= 1e-6 * np.linalg.norm(small, axis=0)).all())


def f_test(deviance_drop: float, df: int, dispersion: float, residual_df: float) -> Test:
    from scipy.special import fdtrc

    statistic = max(deviance_drop, 0.0) / df / dispersion
    return statistic, float(fdtrc(df, residual_df, statistic))


def likelihood_ratio(gain: float, df: int) -> Test:
    from scipy.special import chdtrc

    statistic = 2 * max(gain, 0.0)
    return statistic, float(chdtrc(df, statistic))


def vuong(differences: Floats, counts: Floats) -> Test:
    """Vuong's two-sided test, from each row's difference in log likelihood. Positive favours the first."""
    n = counts.sum()
    mean = counts @ differences / n
    spread = math.sqrt(counts @ (differences - mean) ** 2 / (n - 1))
    statistic = float(math.sqrt(n) * mean / spread) if spread > 1e-7 else math.nan
    return statistic, math.erfc(abs(statistic) / math.sqrt(2))


def j_and_cox(y: Floats, a: Floats, b: Floats) -> dict[str, Test]:
    """The J and Cox tests of two least-squares designs. The letter in a test's name is its null model."""
    from statsmodels.regression.linear_model import OLS
    from statsmodels.stats.diagnostic import compare_cox, compare_j

    y = y / y.std()  # the J test sets fitted values beside columns of size 1
    fit_a, fit_b = OLS(y, a).fit(), OLS(y, b).fit()
    # statsmodels' J takes the null model second, and its Cox takes it first.
    found = {
        "J (a)": compare_j(fit_b, fit_a),
        "J (b)": compare_j(fit_a, fit_b),
        "Cox (a)": compare_cox(fit_a, fit_b),
        "Cox (b)": compare_cox(fit_b, fit_a),
    }
    return {name: (float(test[0]), float(test[1])) for name, test in found.items()}
