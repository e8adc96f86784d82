"""Simulated data for the calibration study. Each function draws one data set from ``rng``.

The predictors x1, x2, ... are exchangeable, so two models that use equally many of them, with equal
coefficients, have exactly the same expected error.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

RESPONSES = {
    "normal": lambda rng, eta: eta + rng.normal(size=len(eta)),
    "t5": lambda rng, eta: eta + rng.standard_t(5, len(eta)),
    "binary": lambda rng, eta: rng.binomial(1, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(0.5 + eta)),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
    "lognormal": lambda rng, eta: np.exp(eta + rng.normal(0, 0.5, len(eta))),
}


def formula(first, last=None, response="y"):
    return f"{response} ~ " + " + ".join(f"x{j}" for j in range(first, (last or first) + 1))


def _frame(x, y, **others):
    return pd.DataFrame({"y": y, **{f"x{j + 1}": x[:, j] for j in range(x.shape[1])}, **others})


def independent(rng, n, beta, response="normal"):
    x = rng.normal(size=(n, len(beta)))
    return _frame(x, RESPONSES[response](rng, x @ beta))


def weighted(rng, n, beta):
    return independent(rng, n, beta).assign(w=rng.lognormal(size=n))


def high_leverage(rng, n, beta):
    """Predictors from t(3), so that a few rows lie far out."""
    x = rng.standard_t(3, size=(n, len(beta)))
    return _frame(x, RESPONSES["normal"](rng, x @ beta))


def grouped(rng, groups, beta, response="normal", uneven=False):
    """Half of the variance of each predictor is between groups, and each group has its own intercept."""
    sizes = np.ceil(rng.lognormal(1.6, 1, groups)).astype(int) if uneven else 8
    group = np.repeat(np.arange(groups), sizes)
    x = (rng.normal(size=(groups, len(beta)))[group] + rng.normal(size=(len(group), len(beta)))) / np.sqrt(2)
    return _frame(x, RESPONSES[response](rng, x @ beta + rng.normal(size=groups)[group]), group=group)


def series(rng, n, beta, rho):
    """Predictors and errors are stationary AR(1) series of variance 1."""
    shocks = rng.normal(size=(n, len(beta) + 1))
    shocks[1:] *= np.sqrt(1 - rho**2)
    values = lfilter([1], [1, -rho], shocks, axis=0)
    return _frame(values[:, 1:], values[:, 1:] @ beta + values[:, 0])


def gaussian_error(rows, predictors):
    """The expected squared error of least squares with an intercept, Gaussian predictors and unit noise."""
    return (1 + 1 / rows) * (rows - 2) / (rows - predictors - 2)


def break_even(rows, small, large):
    """The coefficient of one added predictor at which the small and the large model predict equally well."""
    return np.sqrt(gaussian_error(rows, large) / gaussian_error(rows, small) - 1)
