"""Races against R, where Rscript is present, and those against boot, glmnet and rpart. R times itself."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import threadpoolctl
from speed_cases import LEAF_COSTS, PENALTIES
from timing import FULL, PLAIN, best_time, frame, race_row

import statcv

SCRIPT = """
if (!requireNamespace("{package}", quietly = TRUE)) quit()
d <- read.csv("{path}", stringsAsFactors = TRUE)
alphas <- c({alphas})
times <- c()
while (sum(times) < 3 && length(times) < 20)
  times <- c(times, system.time(answer <- {{ {code} }})[["elapsed"]])
cat(format(c(min(times), answer), digits = 15))
"""
# glmnet's default threshold stops short in the fourth digit.
GLMNET = f"""x <- model.matrix(~ {FULL}, d)[, -1]
glmnet::cv.glmnet(x, d$y, foldid = d$fold, lambda = alphas, thresh = 1e-12)$cvm"""
# rpart prunes between its own breakpoints, so only the two minima are compared, and loosely.
RPART = f"""fit <- rpart::rpart(y ~ {PLAIN}, d, cp = 0, xval = d$fold, maxcompete = 0, maxsurrogate = 0)
min(fit$cptable[, "xerror"]) * mean((d$y - mean(d$y))^2)"""


def _curve(model, data, alphas):
    return statcv.tune(model, data, grid={"alpha": alphas}, folds="fold").table["estimate"]


@dataclass
class InR:
    """R's ``code`` reads the data as ``d``, and gives the numbers that ``ours(data)`` does."""

    work: str
    package: str
    data: Callable
    code: str
    ours: Callable
    tolerance: float
    required: float | None = None
    threads: int | None = None
    """The number of threads that the target is stated for, if not the run's."""


def _folded(n):
    return lambda: frame(n).assign(fold=np.arange(n) % 10 + 1)


IN_R = (
    InR(
        "Logit, leave-one-out, n = 2,000, plain",
        "boot",
        _folded(2_000),
        f"boot::cv.glm(d, glm(z ~ {PLAIN}, binomial, d))$delta[1]",
        lambda data: statcv.cv(f"z ~ {PLAIN}", data, k="loo", metric="brier").estimate,
        1e-6,
    ),
    InR(
        "Lasso, 50 alphas, 10-fold, n = 20,000",
        "glmnet",
        _folded(20_000),
        GLMNET,
        lambda data: _curve(statcv.lasso(f"y ~ {FULL}"), data, PENALTIES),
        1e-5,
    ),
    InR(
        "Tree, 40 alphas, 10-fold, n = 5,000, plain",
        "rpart",
        _folded(5_000),
        RPART,
        lambda data: _curve(statcv.tree(f"y ~ {PLAIN}"), data, LEAF_COSTS).min(),
        1e-2,
    ),
)


def _in_r(package, data, code, threads):
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "data.csv"), Path(folder, "run.R")
        data.to_csv(path, index=False)
        alphas = ", ".join(map(str, PENALTIES))
        script.write_text(SCRIPT.format(package=package, path=path.as_posix(), alphas=alphas, code=code))
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": str(threads)}
        done = subprocess.run(
            ["Rscript", script], capture_output=True, text=True, check=True, env=environment
        )
    return [float(word) for word in done.stdout.split()]


def race(case, threads):
    """One row of the table and whether it passes, or None if R or its package is absent."""
    data, threads = case.data(), case.threads or threads
    printed = _in_r(case.package, data, case.code, threads) if shutil.which("Rscript") else []
    if not printed:
        return None
    with threadpoolctl.threadpool_limits(threads):
        ours, answer = best_time(lambda: case.ours(data))
    agrees = np.allclose(answer, printed[1:], rtol=case.tolerance, atol=0)
    return race_row(case, f"R's {case.package}", ours, printed[0], agrees)
