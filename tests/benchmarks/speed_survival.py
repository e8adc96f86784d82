"""Cox models against a loop of R's coxph, and how their time and memory grow with the rows."""

import functools

import numpy as np
import threadpoolctl
from speed_in_r import InR
from timing import frame, growth_rows

import statcv

FORMULA = "Surv(time, event) ~ x0 + x1 + x2 + x3 + x4"
# R is timed on its fits and predictions, and on the C index that scores them.
COXPH = f"""library(survival)
mean(sapply(1:10, function(k) {{
  held <- d[d$fold == k, ]
  risk <- predict(coxph({FORMULA}, d[d$fold != k, ]), held)
  concordance(Surv(held$time, held$event) ~ risk, reverse = TRUE)$concordance
}}))"""
N_LOG_N = 13
"""At ten times 20,000 rows, n log n is 12.3 times as large."""


@functools.cache
def lifetimes(n):
    """About a third of the rows are censored. Times are in hundredths of a day, so a few events tie."""
    data, rng = frame(n), np.random.default_rng(1)
    life = rng.weibull(1.3, n) * 500 * np.exp(-data.x0 / 2 + data.x1 / 3 - data.x2 / 4)
    lost = rng.uniform(0, 1500, n)
    time = np.ceil(100 * np.minimum(life, lost)) / 100
    columns = {"time": time, "event": (life < lost).astype(int), "fold": np.arange(n) % 10 + 1}
    return data[["x0", "x1", "x2", "x3", "x4"]].assign(**columns)


IN_R = (
    InR(
        "Cox with the C index, 10-fold, n = 20,000",
        "survival",
        lambda: lifetimes(20_000),
        COXPH,
        lambda data: statcv.cv(FORMULA, data, folds="fold").estimate,
        1e-6,
        required=2,
        threads=1,
    ),
)


def limits():
    with threadpoolctl.threadpool_limits(1):
        for name, model in (("Cox", FORMULA), ("Weibull", statcv.aft(FORMULA))):
            call = functools.partial(statcv.cv, model, metric=["c_index", "brier(365)"])
            yield from growth_rows(f"{name}, 10-fold", call, lifetimes, N_LOG_N, N_LOG_N)
