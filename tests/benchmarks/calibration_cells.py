"""The cells of the calibration study, in sections that each make one table."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import calibration_data as data
import calibration_measures as measures
from calibration_data import formula
from calibration_measures import Cell

import statcv
from statcv.folds import forward, holdout, monte_carlo


class Section(NamedTuple):
    title: str
    measure: Callable
    columns: tuple
    cells: list


PAIR = [formula(1), formula(2)]
EQUAL, NOISE = (0.5, 0.5), (0.0, 0.0)
STRONG = (1.0, 1.0)
SIZE, GROUPED_SIZE = {"statcv": (0, 7.5)}, {"statcv": (0, 8)}
BY_GROUP = {"groups": "group"}
TESTS = ("statcv", "t over folds", "Nadeau-Bengio")
ALL_TESTS = (*TESTS, "t, 10 repeats", "5x2cv F")


def rows(n, beta=EQUAL, response="normal"):
    return partial(data.independent, n=n, beta=beta, response=response)


def groups(count, beta=EQUAL, **others):
    return partial(data.grouped, groups=count, beta=beta, **others)


def halves(count):
    """Two formulas with ``count`` predictors each, and none in common."""
    return [formula(1, count), formula(count + 1, 2 * count)]


def both(model, formulas=PAIR, **others):
    return [model(each, **others) for each in formulas]


def nested(added):
    beta = (0.5, data.break_even(90, 1, 1 + added), *[0.0] * (added - 1))
    name = f"n = 100, nested, {added} added at break-even"
    return Cell(name, rows(100, beta), [formula(1), formula(1, 1 + added)], targets=SIZE)


def gaussian(n, predictors, least, greatest):
    return Cell(
        f"Gaussian MSE, n = {n}, {predictors} predictors",
        rows(n, [0.5] * predictors),
        [formula(1, predictors)],
        targets=dict.fromkeys(("covers", "covers at n"), (least, greatest)),
        truth=data.gaussian_error(n, predictors),
    )


def candidates(name, beta, targets):
    return Cell(name, rows(100, beta), [formula(j + 1) for j in range(len(beta))], targets=targets)


def in_time(n, rho, beta=EQUAL):
    name = f"forward, n = {n}, AR(1) {rho}" + (", no signal" if beta == NOISE else "")
    return explore(name, partial(data.series, n=n, beta=beta, rho=rho), options={"folds": forward()})


def explore(name, draw, models=PAIR, options=None, datasets=1000):
    return Cell(name, draw, models, options or {}, datasets=datasets)


def classes(name, beta=STRONG, n=200, **options):
    return explore(name, rows(n, beta, "binary"), options=options, datasets=500)


SIZES = [
    Cell("n = 100", rows(100), PAIR, targets=SIZE, with_refits=True),
    Cell("n = 100, no signal", rows(100, NOISE), PAIR, targets=SIZE, with_refits=True),
    Cell("n = 40", rows(40), PAIR, targets=SIZE),
    Cell("n = 2000", rows(2000), PAIR, targets=SIZE),
    Cell("n = 100, t(5) errors", rows(100, response="t5"), PAIR, targets=SIZE),
    Cell("n = 100, 20 predictors each", rows(100, [0.1] * 40), halves(20), targets=SIZE),
    nested(1),
    nested(10),
    Cell("n = 200, MER", rows(200, STRONG, "binary"), PAIR, targets=SIZE),
    Cell("30 groups of 8", groups(30), PAIR, BY_GROUP, GROUPED_SIZE),
    Cell("10 groups of 8", groups(10), PAIR, BY_GROUP, GROUPED_SIZE),
]
POWER = [
    Cell("y = 0.75 x1 + 0.35 x2", rows(100, (0.75, 0.35)), PAIR, {}, {"statcv": (64, 100)}, with_refits=True)
]
COVERAGE = [
    gaussian(100, 3, 93, 97),
    gaussian(500, 3, 93, 97),
    gaussian(40, 8, 92, 98),
    gaussian(100, 20, 92, 98),
    Cell(
        "MER, 30 groups of 8",
        groups(30, STRONG, response="binary"),
        [formula(1, 2)],
        BY_GROUP,
        {"covers": (90, 100)},
    ),
]
PLANS = [
    explore("k = 2", rows(100), options={"k": 2}),
    explore("k = 2, no signal", rows(100, NOISE), options={"k": 2}),
    explore("k = 5", rows(100), options={"k": 5}),
    explore("leave-one-out", rows(100), options={"k": "loo"}),
    explore("leave-one-out, no signal", rows(100, NOISE), options={"k": "loo"}),
    explore("5 repeats", rows(100), options={"repeats": 5}),
    explore("stratified by y", rows(100), options={"stratify": True}),
    explore(
        "lognormal score weights", partial(data.weighted, n=200, beta=EQUAL), options={"score_weights": "w"}
    ),
    explore("holdout, n = 200", rows(200), options={"folds": holdout()}),
    explore("Monte Carlo", rows(100), options={"folds": monte_carlo()}),
    explore("Monte Carlo, no signal", rows(100, NOISE), options={"folds": monte_carlo()}),
    explore("30 uneven groups", groups(30, uneven=True), options=BY_GROUP),
    explore("30 groups, MER", groups(30, STRONG, response="binary"), options=BY_GROUP, datasets=500),
    explore("30 groups, not declared", groups(30), datasets=500),
    in_time(200, 0),
    in_time(200, 0.5),
    in_time(200, 0.9),
    in_time(200, 0.9, NOISE),
    in_time(60, 0.5),
    in_time(1000, 0.9),
]
MODELS = [
    explore(
        "Poisson deviance",
        rows(100, EQUAL, "poisson"),
        both(statcv.glm, family="poisson"),
        {"metric": "deviance"},
        500,
    ),
    explore("Poisson MSE", rows(100, EQUAL, "poisson"), both(statcv.glm, family="poisson"), {}, 500),
    explore(
        "Gamma deviance",
        rows(100, EQUAL, "gamma"),
        both(statcv.glm, family="gamma", link="log"),
        {"metric": "deviance"},
        500,
    ),
    explore(
        "log(y), smeared, MSE",
        rows(100, EQUAL, "lognormal"),
        [formula(j, response="log(y)") for j in (1, 2)],
        {"scale": "original"},
        500,
    ),
    explore("high leverage", partial(data.high_leverage, n=100, beta=EQUAL)),
    explore("tree", rows(100), both(statcv.tree, alpha=0.02), datasets=300),
    explore("tree, no signal", rows(100, NOISE), both(statcv.tree, alpha=0.02), datasets=300),
    explore("tree, MER, n = 200", rows(200, STRONG, "binary"), both(statcv.tree, alpha=0.01), datasets=300),
    explore(
        "ridge, 20 predictors", rows(100, [0.2] * 40), both(statcv.ridge, halves(20), alpha=0.5), datasets=300
    ),
    explore(
        "lasso, 20 predictors", rows(100, [0.2] * 40), both(statcv.lasso, halves(20), alpha=0.1), datasets=300
    ),
    explore("RMSE", rows(100), options={"metric": "rmse"}, datasets=500),
    explore("R2", rows(100), options={"metric": "r2"}, datasets=500),
    explore("median AE", rows(100), options={"metric": "median_ae"}, datasets=500),
    classes("log loss, n = 200", metric="log_loss"),
    classes("MER, n = 200, no signal", NOISE),
    classes("AUC, n = 200", metric="auc"),
    classes("AUC, n = 200, no signal", NOISE, metric="auc"),
    classes("F1, n = 200", metric="f1"),
    classes("AUC, holdout, n = 400", n=400, metric="auc", folds=holdout()),
]
BEST_SET = [
    candidates("10 models, one a little better", (0.35, *[0.3] * 9), {"holds the best": (96, 100)}),
    candidates("2 models, one a little better", (0.52, 0.5), {"holds the best": (96, 100)}),
    candidates("10 equally good models", [0.3] * 10, {"drops any": (0, 7.5)}),
    candidates("50 equally good models", [0.3] * 50, {"drops any": (0, 7.5)}),
]
SECTIONS = [
    Section("Size: rejections of a true null at 5%", measures.pair, ALL_TESTS, SIZES),
    Section("Power", measures.pair, ALL_TESTS, POWER),
    Section("Coverage of 95% intervals", measures.single, ("covers", "covers at n"), COVERAGE),
    Section("Other plans: size and coverage", measures.pair, (*TESTS, "covers"), PLANS),
    Section("Other models and metrics: size and coverage", measures.pair, (*TESTS, "covers"), MODELS),
    Section("The best set", measures.best_set, ("holds the best", "drops any", "share kept"), BEST_SET),
]
