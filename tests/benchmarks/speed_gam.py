"""Additive models against loops of mgcv's gam and bam, and how their time and memory grow."""

import functools

import numpy as np
import pandas as pd
import threadpoolctl
from speed_in_r import InR
from timing import cpu_ratio, growth_rows, limit_row

import statcv

ROWS = 20_000
LOOP = """mean(sapply(1:{folds}, function(j) {{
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
        work,
        "mgcv",
        _data,
        LOOP.format(call=call, y=y, folds=10),
        functools.partial(_cv, y, basis),
        1e-4,
        required,
        1,
    )


def _with_places_and_clusters(n=ROWS):
    """There are 40 rows to a cluster, on average."""
    data = _data(n)
    rng = np.random.default_rng(1)
    g = rng.integers(n // 40, size=n)
    responses = {"v": data.y + np.sin(5 * data.a * data.b), "u": data.y + rng.normal(size=n // 40)[g]}
    return data.assign(**responses, g=[f"g{each}" for each in g])


def _other_race(work, formula, peer, in_mgcv, tolerance, required, folds_in_r=10):
    call = f"{peer}({in_mgcv}, method = {'REML' if peer == 'gam' else 'fREML'!r}"
    return InR(
        f"GAM, {work}, 10-fold, n = {ROWS:,}, against {peer}",
        "mgcv",
        _with_places_and_clusters,
        LOOP.format(call=call, y=formula[0], folds=folds_in_r),
        lambda data: statcv.cv(formula, data, folds="fold").scores["mse"][:folds_in_r].mean(),
        tolerance,
        required,
        1,
    )


CLUSTERED = "u ~ s(a, bs = 'cr') + d + e"
IN_R = (
    _race("gam", "y", "cr", 5),
    _race("bam", "y", "cr", 1),
    _race("bam", "z", "cr", 1),
    # The two take different samples of the points for their bases.
    _other_race("a thin plate surface", "v ~ s(a, b) + d", "bam", "v ~ s(a, b) + d", 2e-3, 1),
    _other_race("a tensor product", "v ~ te(a, b) + d", "bam", "v ~ te(a, b) + d", 1e-4, 1),
    # Ten folds take gam over half an hour, so statcv's ten are raced against its first.
    _other_race(
        "a smooth and 500 clusters (R fits one fold)",
        f"{CLUSTERED} + (1 | g)",
        "gam",
        f"{CLUSTERED} + s(g, bs = 're')",
        1e-4,
        5,
        folds_in_r=1,
    ),
)


def limits():
    """Ten times the rows is 12.3 times the work if that grows as n log n."""
    with threadpoolctl.threadpool_limits(1):
        thin_plate, cubic = (functools.partial(_cv, "y", basis, _data()) for basis in ("tp", "cr"))
        yield limit_row("GAM: time with tp smooths over cr", cpu_ratio(thin_plate, cubic), 2.5)
        for name, y, basis in (("gaussian, tp", "y", "tp"), ("binomial, cr", "z", "cr")):
            call = functools.partial(statcv.cv, _formula(y, basis), k=2)
            yield from growth_rows(f"GAM, {name}", call, _data, 12.3, 12.3)
        call = functools.partial(statcv.cv, f"{CLUSTERED} + (1 | g)", k=2)
        yield from growth_rows("GAM, 40 rows to a cluster", call, _with_places_and_clusters, 12.3, 12.3)
        call = functools.partial(statcv.cv, "y ~ c", folds=statcv.folds.spatial("a", "b", buffer=0.02))
        yield from growth_rows("Spatial folds with a buffer", call, _data, 13, 12.3)
