"""Simulated data for the calibration study. Each function draws one data set from ``rng``.

The predictors x1, x2, ... are exchangeable, so two models that use equally many of them, with equal
coefficients, have exactly the same expected error.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

RESPONSES = {
    "normal": lambda rng, eta: eta + rng.normal(size=len(eta)),
    "t5": lambda rng, eta: eta + rng.standard_t(5, len(eta)),
    "binary": lambda rng, eta: rng.binomial(1, expit(eta)),
    "ordinal": lambda rng, eta: np.digitize(eta + rng.logistic(size=len(eta)), [-1.5, 0.0, 1.5]),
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


def rare(rng, n, beta):
    """About one row in seven is a case."""
    x = rng.normal(size=(n, len(beta)))
    return _frame(x, RESPONSES["binary"](rng, x @ beta - 2.3))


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


def known_clusters(rng, groups, beta):
    """The same clusters, with the same intercepts, in every data set: only their rows are drawn anew."""
    effects, group = np.random.default_rng(0).normal(size=groups), rng.integers(groups, size=8 * groups)
    x = rng.normal(size=(len(group), len(beta)))
    return _frame(x, RESPONSES["normal"](rng, x @ beta + effects[group]), group=group)


def censored(rng, n, beta, in_groups=False):
    """Weibull times with a median near 1, of which about a third are censored at random."""
    frame = grouped(rng, n // 8, beta) if in_groups else independent(rng, n, beta)
    life, lost = rng.weibull(1.5, n) * np.exp(-frame.y / 2), rng.uniform(0, 3.5, n)
    return frame.assign(time=np.minimum(life, lost), event=life < lost)


def competing(rng, n, beta, censoring_slope=0.0):
    """The times of `censored` as cause 1, beside a second cause. Censoring may depend on x1 + x2."""
    frame = independent(rng, n, beta)
    life, other = rng.weibull(1.5, n) * np.exp(-frame.y / 2), rng.exponential(3, n)
    lost = rng.exponential(3, n) * np.exp(-censoring_slope * (frame.x1 + frame.x2))
    times = np.column_stack([lost, life, other])
    return frame.assign(time=times.min(axis=1), event=times.argmin(axis=1))


def sites(rng, count, rows, tau):
    """Sites whose intercepts and slopes each vary by ``tau``, and the two of one more site."""
    intercepts, slopes = rng.normal([[-1], [1]], tau, (2, count + 1))
    site, x = np.repeat(np.arange(count), rows), rng.normal(size=count * rows)
    y = RESPONSES["binary"](rng, intercepts[site] + slopes[site] * x)
    return _frame(x[:, None], y, group=site), (intercepts[-1], slopes[-1])


def series(rng, n, beta, rho):
    """Predictors and errors are stationary AR(1) series of variance 1."""
    shocks = rng.normal(size=(n, len(beta) + 1))
    shocks[1:] *= np.sqrt(1 - rho**2)
    values = lfilter([1], [1, -rho], shocks, axis=0)
    return _frame(values[:, 1:], values[:, 1:] @ beta + values[:, 0])


def autoregression(rng, n, rho, beta=()):
    """A series that keeps ``rho`` of its last value, and adds the effects of its predictors and an error."""
    frame = independent(rng, n + 50, beta)
    return frame.assign(y=lfilter([1], [1, -rho], frame.y), time=np.arange(-50, n))[50:]


def mapped(rng, n, beta, reach):
    """Places in a unit square. The predictors and most of the error vary smoothly from place to place.

    Their correlation at a distance d is exp(-(d / reach)^2).
    """
    places = rng.uniform(size=(n, 2))
    count = len(beta) + 1
    waves = places @ rng.normal(0, np.sqrt(2) / reach, (count, 2, 100)) + rng.uniform(
        0, 2 * np.pi, (count, 1, 100)
    )
    error, *x = np.cos(waves).sum(axis=2) * np.sqrt(2 / 100)
    x = np.transpose(x)
    return _frame(x, x @ beta + error + rng.normal(0, 0.5, n), east=places[:, 0], north=places[:, 1])


def two_regions(rng, n, beta, reach):
    """A region with data, and as many rows from each of five others that are far from it."""
    return mapped(rng, n, beta, reach), pd.concat([mapped(rng, n, beta, reach) for _ in range(5)])


def drifting_effects(rng, times, rho):
    """A panel of 20 rows a time, in which the gap between the effects of x1 and x2 is an AR(1) series."""
    tilt = 0.3 * series(rng, times, [], rho).y.to_numpy().repeat(20)
    x = rng.normal(size=(len(tilt), 2))
    eta = (0.5 + tilt) * x[:, 0] + (0.5 - tilt) * x[:, 1]
    return _frame(x, RESPONSES["normal"](rng, eta), time=np.arange(times).repeat(20))


SPREADS = {
    "constant spread": lambda rng, eta, x: 12 + 2 * eta + rng.normal(size=len(eta)),
    "growing spread": lambda rng, eta, x: rng.gamma(8, np.exp(2 + eta) / 8),
    "lognormal errors": lambda rng, eta, x: np.exp(1 + eta + rng.normal(0, 0.6, len(eta))),
    "counts": lambda rng, eta, x: rng.poisson(np.exp(1.5 + eta)),
    "counts near 1": lambda rng, eta, x: rng.poisson(np.exp(eta)),
    "spread set by x3": lambda rng, eta, x: 12 + 2 * eta + rng.normal(size=len(eta)) * np.exp(x[:, 2] / 2),
}
"""The responses for prediction intervals. Only x1 and x2 move their mean."""


def few_many_and_new(rng, spread):
    """Tables of 50 and of 400 rows to learn from, and one of 1,000 new rows."""
    xs = [rng.normal(size=(n, 3)) for n in (50, 400, 1000)]
    return [_frame(x, SPREADS[spread](rng, x @ [0.6, 0.3, 0.0], x)) for x in xs]


def error_of_fit(beta, coefficients):
    """The squared error that a linear fit makes on new `independent` rows, given its coefficients by name."""
    true = pd.Series(beta, [f"x{j + 1}" for j in range(len(beta))])
    return 1 + (coefficients.sub(true, fill_value=0.0) ** 2).sum()


def gaussian_error(rows, predictors):
    """The expected squared error of least squares with an intercept, Gaussian predictors and unit noise."""
    return (1 + 1 / rows) * (rows - 2) / (rows - predictors - 2)


ADDED = {1: (5, 5), 2: (6, 7), 3: (8, 10), 10: (11, 20)}
"""In `nested` data, the first and last predictor of each set of added terms. Only the first has an effect."""


def _coefficients(main, added):
    """x1 and x2 have the ``main`` effect, and x3 and x4 have none."""
    beta = np.zeros(20)
    beta[:2], beta[[first - 1 for first, _ in ADDED.values()]] = main, added
    return beta


def _draw(rng, n, beta, response, in_groups):
    return grouped(rng, n // 8, beta, response) if in_groups else independent(rng, n, beta, response)


def nested(rng, n, trained, response="normal", in_groups=False):
    """Fitted to ``trained`` rows, y ~ x1 predicts exactly as well with each set of added terms as without."""
    return _draw(rng, n, _break_even(trained, response, in_groups), response, in_groups)


@cache
def _break_even(rows, response, in_groups):
    """This has a closed form for Gaussian rows. Otherwise it is found by fitting many samples."""
    share = np.array([1 - gaussian_error(rows, 1) / gaussian_error(rows, 1 + added) for added in ADDED])
    if response == "normal" and not in_groups:
        return _coefficients(0.5, np.sqrt(1.25 * share / (1 - share.sum())))
    main, squares = (0.5, 5 * share) if response == "normal" else (1.0, 7 * share)
    for _ in range(4):
        beta = _coefficients(main, np.sqrt(squares))
        frame = _draw(np.random.default_rng(0), 1000 * rows, beta, response, in_groups)
        x, y = frame.filter(like="x").to_numpy().reshape(1000, rows, -1), frame.y.to_numpy().reshape(1000, -1)
        sets = [[0], *([0, *range(first - 1, last)] for first, last in ADDED.values())]
        small, *large = (_expected_loss(x[..., each], y, x @ beta, response) for each in sets)
        squares = squares + (np.array(large) - small) / (1 if response == "normal" else 0.075)
    return _coefficients(main, np.sqrt(squares))


def _expected_loss(x, y, eta, response):
    """Fit each sample by Newton's method, and score it on the next sample's true means."""
    x = np.concatenate([np.ones((*y.shape, 1)), x], axis=2)
    coef, is_logit = np.zeros((len(x), x.shape[2], 1)), response == "binary"
    for _ in range(5 if is_logit else 1):
        mean = expit(x @ coef) if is_logit else x @ coef
        weighted = x * mean * (1 - mean) if is_logit else x
        coef += np.linalg.solve(weighted.swapaxes(1, 2) @ x, x.swapaxes(1, 2) @ (y[..., None] - mean))
    fitted = (x @ np.roll(coef, 1, axis=0))[..., 0]
    return np.mean(np.logaddexp(0, fitted) - expit(eta) * fitted if is_logit else (fitted - eta) ** 2)
