"""The same work in R's boot, glmnet and rpart, where Rscript is present. R times itself."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from speed_cases import LEAF_COSTS, PENALTIES
from timing import FULL, PLAIN, best_time, frame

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


WORK = (
    (
        "Logit, leave-one-out, n = 2,000, plain",
        "boot",
        2_000,
        f"boot::cv.glm(d, glm(z ~ {PLAIN}, binomial, d))$delta[1]",
        lambda data: statcv.cv(f"z ~ {PLAIN}", data, k="loo", metric="brier").estimate,
        1e-6,
    ),
    (
        "Lasso, 50 alphas, 10-fold, n = 20,000",
        "glmnet",
        20_000,
        GLMNET,
        lambda data: _curve(statcv.lasso(f"y ~ {FULL}"), data, PENALTIES),
        1e-5,
    ),
    (
        "Tree, 40 alphas, 10-fold, n = 5,000, plain",
        "rpart",
        5_000,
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


def races(threads):
    rows = []
    for work, package, n, code, call, tolerance in WORK if shutil.which("Rscript") else ():
        data = frame(n).assign(fold=np.arange(n) % 10 + 1)
        printed = _in_r(package, data, code, threads)
        if printed:
            ours, answer = best_time(lambda call=call, data=data: call(data))
            agrees = np.allclose(answer, printed[1:], rtol=tolerance, atol=0)
            times = [f"{ours * 1e3:,.1f} ms", f"{printed[0] * 1e3:,.0f} ms", f"{printed[0] / ours:.1f}x"]
            rows.append(([work, f"R's {package}", *times, "", "yes" if agrees else "NO"], agrees))
    return rows
