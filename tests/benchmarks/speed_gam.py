"""Additive models against loops of mgcv's gam and bam, and how their time and memory grow."""

import functools

import numpy as np
import pandas as pd
import threadpoolctl
from speed_in_r import InR
from timing import cpu_ratio, growth_rows, limit_row

import statcv

ROWS = 20_000
LOOP = """mean(sapply(1:10, function(j) {{
  fit <- mgcv::{call}, data = d[d$fold != j, ])
  mean((predict(fit, d[d$fold == j, ], type = "response") - d${y}[d$fold == j])^2)
}}))"""


@functools.cache
def _data(n=ROWS):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(n, 5)), columns=list("abcde"))
    signal = np.sin(6 * data.a) + 4 * (data.b - 0.5) ** 2 + 0.5 * data.c + 0.5 * data.d - data.e
    responses = {"y": signal + rng.normal(size=n), "z": (signal + rng.logistic(size=n) > 0).astype(int)}
    return data.assign(**responses, fold=np.arange(n) % 10 + 1)


def _formula(y, basis):
    return f"{y} ~ {' + '.join(f's({x}, bs = {basis!r})' for x in 'abc')} + d + e"


def _cv(y, basis, data):
    return statcv.cv(_formula(y, basis), data, folds="fold", metric="mse" if y == "y" else "brier").estimate


def _race(peer, y, basis, required):
    family, method = "gaussian" if y == "y" else "binomial", "REML" if peer == "gam" else "fREML"
    call = f"{peer}({_formula(y, basis)}, {family}, method = {method!r}"
    work = f"GAM, {family}, three {basis} smooths, 10-fold, n = {ROWS:,}, against {peer}"
    return InR(
        work, "mgcv", _data, LOOP.format(call=call, y=y), functools.partial(_cv, y, basis), 1e-4, required, 1
    )


IN_R = (_race("gam", "y", "cr", 5), _race("bam", "y", "cr", 1), _race("bam", "z", "cr", 1))


def limits():
    """Ten times the rows is 12.3 times the work if that grows as n log n."""
    with threadpoolctl.threadpool_limits(1):
        thin_plate, cubic = (functools.partial(_cv, "y", basis, _data()) for basis in ("tp", "cr"))
        yield limit_row("GAM: time with tp smooths over cr", cpu_ratio(thin_plate, cubic), 2.5)
        for name, y, basis in (("gaussian, tp", "y", "tp"), ("binomial, cr", "z", "cr")):
            call = functools.partial(statcv.cv, _formula(y, basis), k=2)
            yield from growth_rows(f"GAM, {name}", call, _data, 12.3, 12.3)
