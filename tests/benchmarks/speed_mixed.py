"""Mixed models against loops of lme4 and glmmTMB, and how they grow with the rows and clusters."""

import functools

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import threadpoolctl
from speed_in_r import InR
from timing import growth_rows, limit_row, time_ratio

import statcv

FIXED = "x1 + x2 + x3 + x4 + x5"
SLOPE = f"y ~ {FIXED} + (x1 | g)"
LOOP = """mean(sapply(1:10, function(fold) {{
  fit <- {fit}({formula}, d[d$fold != fold, ]{family})
  held <- d[d$fold == fold, ]
  mean((held${response} - predict(fit, held, type = "response", allow.new.levels = TRUE))^2)
}}))"""


@functools.cache
def clustered(n=20_000):
    """There are 40 rows to a cluster of g, on average, and h has 100 levels."""
    rng = np.random.default_rng(0)
    x, g, h = rng.normal(size=(n, 5)), rng.integers(n // 40, size=n), rng.integers(100, size=n)
    effects = rng.normal(size=(n // 40, 2))[g] @ [[1, 0.2], [0, 0.5]]
    eta = x @ np.linspace(-0.5, 0.5, 5) + effects[:, 0] + effects[:, 1] * x[:, 0] + rng.normal(0, 0.5, 100)[h]
    data = pd.DataFrame(x, columns=FIXED.split(" + ")).assign(g=g, h=h, fold=np.arange(n) % 10 + 1)
    data = data.assign(y=eta + rng.normal(size=n), z=(eta + rng.logistic(size=n) > 0).astype(int))
    return data.assign(count=rng.negative_binomial(2, 2 / (2 + np.exp(eta / 2))))


def _race(random, required, response="y"):
    formula = f"{response} ~ {FIXED} + {random}"
    fit, family = ("lme4::lmer", "") if response == "y" else ("lme4::glmer", ", binomial")
    return InR(
        f"Mixed, {'binomial, ' * (response == 'z')}{random}, 10-fold, n = 20,000",
        "lme4",
        clustered,
        LOOP.format(fit=fit, formula=formula, family=family, response=response),
        lambda data: statcv.cv(formula, data, folds="fold", metric="mse").estimate,
        1e-5,
        required,
        threads=1,
    )


COUNTS = f"count ~ {FIXED} + (1 | g)"
IN_R = (
    _race("(x1 | g)", 8),
    _race("(1 | g) + (1 | h)", 3),
    _race("(1 | g)", 8, "z"),
    InR(
        "Mixed, negative binomial, (1 | g), 10-fold, n = 20,000",
        "glmmTMB",
        clustered,
        LOOP.format(fit="glmmTMB::glmmTMB", formula=COUNTS, family=", glmmTMB::nbinom2", response="count"),
        lambda data: statcv.cv(statcv.mixed(COUNTS, "negbin"), data, folds="fold").estimate,
        1e-5,
        5,
        threads=1,
    ),
)


def limits():
    call = functools.partial(statcv.cv, SLOPE, folds="fold")

    def one_fit():
        smf.mixedlm(f"y ~ {FIXED}", clustered(), groups="g", re_formula="~x1").fit()

    with threadpoolctl.threadpool_limits(1):
        ratio = time_ratio(functools.partial(call, clustered()), one_fit, rounds=3)
        yield limit_row("Mixed, 10-fold: time over one MixedLM fit", ratio, 0.5)
        yield from growth_rows("Mixed, 40 rows to a cluster", call, clustered, 13, 11)
