"""Cox models against loops in R, and how their time and memory grow with the rows."""

import functools

import numpy as np
import pandas as pd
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
START_STOP = FORMULA.replace("Surv(time", "Surv(start, time")
COXPH_START_STOP = COXPH.replace(FORMULA, START_STOP).replace("Surv(held$time", "Surv(held$start, held$time")
COMPETING = FORMULA.replace("event", "status")
# R's loop predicts each fold, and scores all the held-out risks once.
CSC = f"""suppressMessages({{library(survival); library(prodlim); library(riskRegression)}})
risk <- numeric(nrow(d))
for (k in 1:10) {{
  fit <- CSC({COMPETING.replace("Surv", "Hist")}, d[d$fold != k, ])
  risk[d$fold == k] <- predictRisk(fit, d[d$fold == k, ], 365, cause = 1)
}}
Score(list(risk), Hist(time, status) ~ 1, d, times = 365, cause = 1, metrics = "brier", se.fit = FALSE,
      null.model = FALSE)$Brier$score$Brier"""
# Each side searches its own automatic path. The answer is the least deviance's penalty, which is on a grid.
GLMNET_COX = """x <- as.matrix(d[grep("^v", names(d))])
y <- survival::Surv(d$time, d$event)
glmnet::cv.glmnet(x, y, family = "cox", foldid = d$fold, nlambda = 50)$lambda.min"""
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


@functools.cache
def two_causes(n):
    data = lifetimes(n)
    other = np.ceil(100 * np.random.default_rng(2).exponential(1200 * np.exp(-data.x3 / 3))) / 100
    status = np.where(other < data.time, 2, data.event)
    return data.assign(time=np.minimum(data.time, other), status=status).drop(columns="event")


@functools.cache
def intervals(n):
    """Half as many subjects, each with two rows between which x4 changes."""
    whole = lifetimes(n // 2).assign(id=np.arange(n // 2))
    half = whole.time / 2
    first = whole.assign(start=0.0, time=half, event=0, x4=whole.x4.to_numpy()[::-1])
    return pd.concat([first, whole.assign(start=half)], ignore_index=True)


def wide_lifetimes():
    """500 rows of 200 columns, of which 10 matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 200))
    life, lost = rng.exponential(np.exp(-0.3 * x[:, :10].sum(axis=1))), rng.exponential(3, 500)
    columns = {"time": np.minimum(life, lost), "event": (life < lost) * 1, "fold": np.arange(500) % 10 + 1}
    return pd.DataFrame(x).add_prefix("v").assign(**columns)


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
    InR(
        "Start-stop Cox with the C index, 10-fold, n = 20,000",
        "survival",
        lambda: intervals(20_000),
        COXPH_START_STOP,
        lambda data: statcv.cv(START_STOP, data, folds="fold", groups="id").estimate,
        1e-6,
        required=2,
        threads=1,
    ),
    InR(
        "Competing risks with the Brier score, 10-fold, n = 20,000",
        "riskRegression",
        lambda: two_causes(20_000),
        CSC,
        lambda data: (
            statcv.cv(statcv.cox(COMPETING, cause=1), data, folds="fold", metric="brier(365)").pooled
        ),
        1e-6,
        required=2,
        threads=1,
    ),
    InR(
        "Lasso Cox, 50 alphas, 10-fold, 500 rows of 200 columns",
        "glmnet",
        wide_lifetimes,
        GLMNET_COX,
        lambda data: statcv.tune(statcv.lasso("Surv(time, event) ~ ."), data, folds="fold").best["alpha"],
        1e-4,
        required=0.5,
        threads=1,
    ),
)


def limits():
    with threadpoolctl.threadpool_limits(1):
        for name, model in (("Cox", FORMULA), ("Weibull", statcv.aft(FORMULA))):
            call = functools.partial(statcv.cv, model, metric=["c_index", "brier(365)"])
            yield from growth_rows(f"{name}, 10-fold", call, lifetimes, N_LOG_N, N_LOG_N)
        timed = functools.partial(statcv.cv, FORMULA, metric="auc(365)")
        yield from growth_rows("Cox with auc(t), 10-fold", timed, lifetimes, N_LOG_N, N_LOG_N)
        competing = functools.partial(statcv.cv, statcv.cox(COMPETING, cause=1), metric="brier(365)")
        yield from growth_rows("Competing risks, 10-fold", competing, two_causes, N_LOG_N, N_LOG_N)
