"""The work that is timed, each beside a peer in Python."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.formula.api as smf
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.tree import DecisionTreeRegressor
from timing import FULL, PLAIN, frame, matrix

import statcv

FOLDS = KFold(10, shuffle=True, random_state=0)
MSE = "neg_mean_squared_error"
PENALTIES = np.geomspace(1, 1e-4, 50)
LEAF_COSTS = np.geomspace(0.1, 1e-4, 40)


@dataclass
class Case:
    work: str
    peer_name: str
    required: float | None
    ours: Callable
    peer: Callable
    tolerance: float = 1e-8
    check: Callable = lambda answer: answer
    """Turns the peer's result into its answer, outside the timing."""

    def agrees(self, answer, reference):
        return np.allclose(answer, self.check(reference), rtol=self.tolerance, atol=0)


def cases():
    yield from least_squares()
    yield from logits()
    yield from paths()
    yield from fixed_effects()


def hand_loop(formula, data):
    errors = []
    for train, test in FOLDS.split(data):
        fit, held = smf.ols(formula, data.iloc[train]).fit(), data.iloc[test]
        errors.append(((held[formula.split()[0]] - fit.predict(held)) ** 2).mean())
    return np.mean(errors)


def press(fit):
    hat = np.einsum("ij,ji->i", fit.model.exog, fit.model.pinv_wexog)
    return np.mean((fit.resid / (1 - hat)) ** 2)


def least_squares():
    data, formula = frame(100_000), f"y ~ {FULL}"
    x, y = matrix(data), data["y"].to_numpy()

    def ten_fold():
        return statcv.cv(formula, data).estimate

    yield Case(
        "OLS, 10-fold, n = 100,000",
        "cross_val_score",
        3,
        ten_fold,
        lambda: -cross_val_score(LinearRegression(), x, y, cv=FOLDS, scoring=MSE).mean(),
    )
    yield Case(
        "OLS, 10-fold, n = 100,000", "statsmodels loop", None, ten_fold, lambda: hand_loop(formula, data)
    )
    yield Case(
        "OLS, leave-one-out, n = 100,000",
        "one smf.ols fit",
        3,
        lambda: statcv.cv(formula, data, k="loo").estimate,
        lambda: smf.ols(formula, data).fit(),
        check=press,
    )
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 21))).add_prefix("x")
    yield Case(
        "OLS, 10-fold and importance of 20 terms, n = 100,000",
        "statcv.cv alone",
        1 / 6,
        lambda: statcv.cv("x0 ~ .", wide).importance()["diff"]["x1"],
        lambda: statcv.cv("x0 ~ .", wide),
        1e-6,
        lambda full: statcv.cv("x0 ~ . - x1", wide).estimate - full.estimate,
    )
    auto, small = statcv.datasets.load("auto"), "mpg ~ horsepower + weight + year"
    yield Case(
        "OLS, 10-fold, auto",
        "statsmodels loop",
        5,
        lambda: statcv.cv(small, auto).estimate,
        lambda: hand_loop(small, auto),
    )


def logits():
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
    large, small = frame(100_000), frame(2_000)
    x, plain = matrix(large), matrix(small, plain=True)
    yield Case(
        "Logit, 10-fold, n = 100,000",
        "cross_val_score",
        2,
        lambda: statcv.cv(f"z ~ {FULL}", large, stratify=False, metric="log_loss").estimate,
        lambda: -cross_val_score(model, x, large["z"].to_numpy(), cv=FOLDS, scoring="neg_log_loss").mean(),
        1e-6,
    )
    yield Case(
        "Logit, leave-one-out, n = 2,000, plain",
        "cross_val_predict",
        25,
        lambda: statcv.cv(f"z ~ {PLAIN}", small, k="loo").predictions["p_1"],
        lambda: cross_val_predict(
            model, plain, small["z"].to_numpy(), cv=LeaveOneOut(), method="predict_proba"
        )[:, 1],
        1e-6,
    )


def curve(model, data, alphas):
    return statcv.tune(model, data, grid={"alpha": alphas}).table["estimate"]


def paths():
    data = frame(20_000)
    x, y = matrix(data), data["y"].to_numpy()
    # The peers get columns standardised once, where statcv standardises in each fold: hence the tolerance.
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    ridge = GridSearchCV(Ridge(), {"alpha": PENALTIES * 18_000}, cv=FOLDS, scoring=MSE)
    yield Case(
        "Ridge, 50 alphas, 10-fold, n = 20,000",
        "GridSearchCV",
        25,
        lambda: curve(statcv.ridge(f"y ~ {FULL}"), data, PENALTIES),
        lambda: -ridge.fit(x, y).cv_results_["mean_test_score"],
        1e-3,
    )
    yield Case(
        "Lasso, 50 alphas, 10-fold, n = 20,000",
        "LassoCV",
        1,
        lambda: curve(statcv.lasso(f"y ~ {FULL}"), data, PENALTIES),
        lambda: LassoCV(alphas=PENALTIES, cv=FOLDS).fit(x, y).mse_path_.mean(axis=1),
        1e-3,
    )
    few = frame(5_000)
    plain = matrix(few, plain=True)
    grown = DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7, random_state=0)
    search = GridSearchCV(grown, {"ccp_alpha": LEAF_COSTS}, cv=FOLDS, scoring=MSE)
    yield Case(
        "Tree, 40 alphas, 10-fold, n = 5,000, plain",
        "GridSearchCV",
        20,
        lambda: curve(statcv.tree(f"y ~ {PLAIN}"), few, LEAF_COSTS),
        lambda: -search.fit(plain, few["y"].to_numpy()).cv_results_["mean_test_score"],
    )


def fixed_effects():
    rng, n, five = np.random.default_rng(0), 200_000, "x0 + x1 + x2 + x3 + x4"
    data = frame(n).assign(firm=rng.integers(5_000, size=n), year=rng.integers(20, size=n))
    data["y"] += rng.normal(size=5_000)[data["firm"]] + data["year"] / 10

    def loop():
        errors = []
        for train, test in FOLDS.split(data):
            fit, held = pyfixest.feols(f"y ~ {five} | firm + year", data.iloc[train]), data.iloc[test]
            errors.append(np.mean((held["y"] - fit.predict(held)) ** 2))
        return np.mean(errors)

    yield Case(
        "Fixed effects, 5,000 firms and 20 years, 10-fold, n = 200,000",
        "pyfixest loop",
        3,
        lambda: statcv.cv(f"y ~ {five} + factor(firm) + factor(year)", data, folds=FOLDS).estimate,
        loop,
        1e-5,
    )
