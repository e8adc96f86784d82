"""Work just off the plain path, in CPU time on one thread, as a multiple of one statsmodels formula fit."""

import functools

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import threadpoolctl
from timing import cpu_ratio, limit_row

import statcv

FOUR = "x1 + x2 + x3 + x4"
FIVE = f"x0 + {FOUR}"


@functools.cache
def frame(n):
    """Thirty numeric columns, of which five matter, and a response of each kind."""
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=(n, 30)), rng.integers(5, size=n)
    signal = x[:, :5] @ np.linspace(0.2, 0.6, 5)
    return (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(
            t=np.arange(n),
            g=np.array(list("abcde"))[level],
            w=rng.choice(3, n, p=[0.1, 0.6, 0.3]),
            y=signal + rng.normal(size=n),
            amount=np.exp(signal + rng.normal(size=n)),
            count=rng.poisson(rng.gamma(2, np.exp(signal) / 2)),
            kind=np.digitize(signal + rng.logistic(size=n), [-0.7, 0.7]),
            event=((signal + rng.logistic(size=n) > 0) & (level != 4)).astype(int),
        )
    )


def work():
    """Each piece of work: its name, its limit, its rows, the call on them, and the one fit."""
    cv, plain = statcv.cv, f"y ~ {FIVE}"

    def fit(formula, kind=smf.ols):
        return lambda data: kind(formula, data).fit(**({} if kind is smf.ols else {"disp": False}))

    def loo(model, **options):
        return lambda data: cv(model, data, k="loo", **options)

    for ours, theirs in (
        ("bs(x0, df=6)", "bs(x0, df=6)"),
        ("ns(x0, df=4)", "cr(x0, df=4, constraints='center')"),
    ):
        yield (
            f"Leave-one-out, `{ours}`",
            10,
            5_000,
            loo(f"y ~ {ours} + {FOUR}"),
            fit(f"y ~ {theirs} + {FOUR}"),
        )
    logged = f"np.log(amount) ~ {FIVE}"
    yield (
        "Leave-one-out, `log(y)` on the original scale",
        60,
        10_000,
        loo(logged, scale="original"),
        fit(logged),
    )
    yield "Leave-one-out and `.adjusted`", 10, 5_000, lambda data: loo(plain)(data).adjusted, fit(plain)
    curved = "y ~ poly(x0, 2) + scale(x1) + x2 + x3"
    for formula, theirs in ((plain, plain), (curved, "y ~ x0 + I(x0 ** 2) + scale(x1) + x2 + x3")):
        name = "Leave-one-out and `.coefficients`" + ", `poly` and `scale`" * (formula == curved)
        yield name, 10, 5_000, lambda data, formula=formula: loo(formula)(data).coefficients, fit(theirs)
    yield (
        "Leave-one-out, weights of zero",
        10,
        5_000,
        loo(statcv.ols(plain, weights="w")),
        lambda data: smf.wls(plain, data, weights=data["w"]).fit(),
    )
    wide = "y ~ " + " + ".join(f"x{j}" for j in range(30))
    yield "`stepwise`, 30 terms, 10-fold", 15, 1_000, lambda data: cv(statcv.stepwise(wide), data), fit(wide)
    counts, kinds = f"count ~ {FIVE}", f"kind ~ {FIVE}"
    for n in (1_000, 10_000):
        yield (
            "`negbin`, 10-fold",
            4,
            n,
            lambda data: cv(statcv.negbin(counts), data),
            fit(counts, smf.negativebinomial),
        )
        yield (
            "`mnlogit`, 10-fold",
            4,
            n,
            lambda data: cv(statcv.mnlogit(kinds), data),
            fit(kinds, smf.mnlogit),
        )
    zeros = f"event ~ {FOUR} + g"
    for n in (500, 5_000):
        yield (
            "Logit with a level of zeros, 10-fold",
            3,
            n,
            lambda data: cv(zeros, data),
            fit(zeros, smf.logit),
        )
    yield "Logit with a level of zeros, leave-one-out", 30, 500, loo(zeros), fit(zeros, smf.logit)
    for origins, n in ((10_000, 20_000), (20_000, 200_000)):
        plan = statcv.folds.forward("t", k=origins)
        yield (
            f"Forward folds, {origins:,} origins",
            15,
            n,
            lambda data, plan=plan: cv(plain, data, folds=plan),
            fit(plain),
        )
    rng = np.random.default_rng(0)
    models = {
        f"m{j}": "y ~ " + " + ".join(f"x{c}" for c in rng.choice(30, 5, replace=False)) for j in range(200)
    }
    yield (
        "`compare`, 200 OLS models on shared columns",
        50,
        10_000,
        lambda data: statcv.compare(models, data),
        fit(plain),
    )


def limits():
    with threadpoolctl.threadpool_limits(1):
        for name, limit, n, ours, one_fit in work():
            calls = (functools.partial(call, frame(n)) for call in (ours, one_fit))
            ratio = cpu_ratio(*calls, rounds=20)  # the least of five can be a fifth off, either way
            yield limit_row(f"{name}, n = {n:,}: time over one fit", ratio, limit)
