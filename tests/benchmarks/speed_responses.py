"""Ordinal, zero-inflated, quantile and robust models: against loops in R, and at ten times the size."""

import functools

import numpy as np
import pandas as pd
import threadpoolctl
from speed_in_r import InR
from timing import growth_rows

import statcv

ROWS = 20_000
TERMS = " + ".join(f"x{j}" for j in range(5))
GROWTH = round(10 * np.log(10 * ROWS) / np.log(ROWS), 1)
LOOP = """mean(sapply(1:10, function(k) {{
  train <- d[d$fold != k, ]; new <- d[d$fold == k, ]
  p <- predict({fit}, new{how})
  mean({loss})
}}))"""
CASES = (
    (
        statcv.ordinal(f"grade ~ {TERMS}"),
        ("MASS", f"MASS::polr(factor(grade) ~ {TERMS}, train)", ", type = 'probs'"),
        ("log_loss", "-log(p[cbind(seq_len(nrow(new)), new$grade)])"),
        3,
    ),
    (
        statcv.zero_inflated(f"count ~ {TERMS}"),
        ("pscl", f"pscl::zeroinfl(count ~ {TERMS}, train)", ""),
        ("mse", "(new$count - p)^2"),
        3,
    ),
    (
        statcv.quantile(f"y ~ {TERMS}", 0.9),
        ("quantreg", f"quantreg::rq(y ~ {TERMS}, 0.9, train, method = 'fn')", ""),
        ("pinball(0.9)", "(new$y - p) * (0.9 - (new$y < p))"),
        1,
    ),
    (
        statcv.robust(f"y ~ {TERMS}"),
        ("MASS", f"MASS::rlm(y ~ {TERMS}, train)", ""),
        ("mae", "abs(new$y - p)"),
        1,
    ),
)


@functools.cache
def frame(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 5))
    signal = x @ np.linspace(-0.4, 0.5, 5)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(5)]).assign(
        y=signal + rng.standard_t(4, n),
        grade=1 + np.digitize(signal + rng.logistic(size=n), [-1.5, -0.5, 0.5, 1.5]),
        count=rng.poisson(np.exp(0.7 + signal)) * (x[:, 0] / 2 + rng.logistic(size=n) < 1),
        fold=np.arange(n) % 10 + 1,
    )


def _estimate(model, metric, data):
    return statcv.cv(model, data, folds="fold", metric=metric).estimate


IN_R = [
    InR(
        f"{model.kind}, 10-fold, n = {ROWS:,}, one thread",
        package,
        functools.partial(frame, ROWS),
        LOOP.format(fit=fit, how=how, loss=loss),
        functools.partial(_estimate, model, metric),
        1e-5,
        required=required,
        threads=1,
    )
    for model, (package, fit, how), (metric, loss), required in CASES
]


def limits():
    with threadpoolctl.threadpool_limits(1):
        for model, _, (metric, _), _ in CASES:
            yield from growth_rows(
                model.kind, functools.partial(_estimate, model, metric), frame, GROWTH, GROWTH
            )
