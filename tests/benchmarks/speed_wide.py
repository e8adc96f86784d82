"""Penalty searches on wide data against glmnet, and the costs of many columns, levels and resamples."""

import functools

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import threadpoolctl
from speed_in_r import InR
from timing import cpu_ratio, limit_row, peak_bytes

import statcv

# Each side searches its own automatic path, so the two least losses agree only roughly.
GLMNET = """x <- as.matrix(d[grep("^v", names(d))])
y <- {response}
fit <- glmnet::cv.glmnet(x, y, family = "{family}", alpha = {ratio}, foldid = d$fold, nlambda = 50)
min(fit$cvm) / fit$cvm[1]"""
METRICS = {"gaussian": "mse", "binomial": "log_loss", "multinomial": "log_loss", "poisson": "deviance"}


@functools.cache
def wide(family, n, p):
    """The columns have a correlation of 0.2, and ten of them matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    eta = x[:, :10] @ np.tile([0.6, -0.6], 5)
    utilities = np.column_stack([eta, -eta, 0 * eta]) + rng.gumbel(size=(n, 3))
    responses = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": 1 * (eta + rng.logistic(size=n) > 0),
        "poisson": rng.poisson(np.exp(0.5 + eta / 3)),
        "multinomial": np.array(["a", "b", "c"])[utilities.argmax(axis=1)],
        "cox": rng.exponential(np.exp(-eta / 2)),
    }
    others = {"y": responses[family], "fold": np.arange(n) % 10 + 1}
    if family == "cox":
        others["event"] = 1 * (rng.random(n) < 0.7)
    return pd.concat([pd.DataFrame(x).add_prefix("v"), pd.DataFrame(others)], axis=1)


def _search(family, n, p, ratio, most):
    """A search may take at ``most`` so many times as long as glmnet's."""
    formula = "Surv(y, event) ~ ." if family == "cox" else "y ~ ."
    model = statcv.elastic_net(formula, l1_ratio=ratio, family="poisson" if family == "poisson" else None)
    options = {"metric": METRICS[family]} if family in METRICS else {}

    def ours(data):
        table = statcv.tune(model, data, folds="fold", **options).table.sort_values("alpha")
        losses = table.estimate.abs()
        return losses.min() / losses.iloc[-1]

    response = "survival::Surv(d$y, d$event)" if family == "cox" else "d$y"
    return InR(
        f"{family.capitalize()} {'lasso' if ratio else 'ridge'}, {n:,} x {p:,}",
        "glmnet",
        functools.partial(wide, family, n, p),
        GLMNET.format(response=response, family=family, ratio=ratio),
        ours,
        0.02,
        required=most and 1 / most,
        threads=1,
    )


IN_R = (
    _search("binomial", 150, 300, 0, 3),
    _search("binomial", 150, 1_500, 1, 3),
    _search("gaussian", 150, 5_000, 1, 2),
    _search("binomial", 4_000, 80, 1, 2),
    _search("gaussian", 200, 20_000, 1, None),
    _search("binomial", 200, 20_000, 1, None),
    _search("poisson", 150, 1_500, 1, None),
    _search("multinomial", 150, 1_500, 1, None),
    _search("cox", 150, 1_500, 1, None),
)


def with_levels(n):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, n))
    level = rng.integers(1_000, size=n)
    eta = a / 2 - b / 3 + rng.normal(0, 0.3, 1_000)[level]
    count = rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta)))
    return pd.DataFrame(
        {"a": a, "b": b, "g": [f"g{j}" for j in level], "y": eta + rng.normal(size=n), "c": count}
    )


def limits():
    with threadpoolctl.threadpool_limits(1):
        data = with_levels(10_000)
        fits = (
            functools.partial(statcv.fit, statcv.negbin(f"c ~ a + b{more}"), data) for more in (" + g", "")
        )
        yield limit_row("Negative binomial: time with 1,000 levels over none", cpu_ratio(*fits), 10)
        by = functools.partial(statcv.cv("y ~ a + b", data).by, "g")
        one_fit = cpu_ratio(by, lambda: smf.ols("y ~ a + b", data).fit())
        yield limit_row(".by on 1,000 levels: time over one fit", one_fit, 10)

        data = wide("gaussian", 200, 20_000).drop(columns="fold")
        fit = functools.partial(statcv.fit, statcv.lasso("y ~ .", alpha=0.1), data)
        predict = functools.partial(fit().predict, data.head(5))
        yield limit_row("20,000 columns: time to predict 5 rows over the fit", cpu_ratio(predict, fit, 2), 1)

        resampled = functools.partial(
            statcv.cv, "y ~ a + b", with_levels(100_000), folds=statcv.folds.bootstrap()
        )
        yield limit_row("Bootstrap of 100,000 rows: peak megabytes", peak_bytes(resampled) / 1e6, 300)
