"""The cells of the calibration study, in sections that each make one table.

A cell's name seeds its data sets, so two cells of one name have the same ones.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import calibration_data as data
import calibration_measures as measures
from calibration_data import formula
from calibration_measures import Cell, Pair
from sklearn.ensemble import RandomForestRegressor

import statcv
from statcv.folds import bootstrap, forward, spatial


class Section(NamedTuple):
    title: str
    measure: Callable
    columns: tuple
    cells: list
    is_wide: bool = False
    """Whether a cell is one row, with a column for the test of each of its pairs."""


PAIR = [formula(1), formula(2)]
EQUAL, NOISE, STRONG = (0.5, 0.5), (0.0, 0.0), (1.0, 1.0)
SIZE, WIDER_SIZE, NOT_TIMID = {"rejects": (0, 7)}, {"rejects": (0, 8)}, {"rejects": (2, 7)}
BY_GROUP = {"groups": "group"}
TESTED = ("rejects", "SE over SD", "covers")


def rows(n, beta=EQUAL, response="normal"):
    return partial(data.independent, n=n, beta=beta, response=response)


def groups(count, beta=EQUAL, **others):
    return partial(data.grouped, groups=count, beta=beta, **others)


def halves(count):
    """Two formulas with ``count`` predictors each, and none in common."""
    return [formula(1, count), formula(count + 1, 2 * count)]


def both(model, formulas=PAIR, **others):
    return [model(each, **others) for each in formulas]


def one(name, draw, models=PAIR, options=None, targets=SIZE, metric="mse", datasets=1000):
    return Cell(name, draw, models, options or {}, (Pair(metric=metric, targets=targets),), datasets)


def several(name, draw, metrics, options=None, models=PAIR, targets=SIZE, datasets=1000):
    """AUC, MER and F1 have real signal in these cells, so their tests must not be timid either."""
    pairs = []
    for metric in metrics:
        own = NOT_TIMID if metric in ("auc", "mer", "f1") and targets is SIZE else targets
        pairs.append(Pair(metric, 0, 1, metric, own, is_stated_limit=metric == "precision"))
    return Cell(name, draw, models, options or {}, tuple(pairs), datasets)


def nulls(k, n=100, response="normal", in_groups=False):
    """Six true nulls from one run."""
    models = [formula(j) for j in (1, 2, 3, 4)]
    models += [f"{formula(first, last)} + x1" for first, last in data.ADDED.values()]
    size, loss = WIDER_SIZE if k == 2 or in_groups else SIZE, "mse" if response == "normal" else "log_loss"
    pairs = [Pair("signal", 0, 1, loss, size), Pair("no signal", 2, 3, loss, size)]
    pairs += [Pair(f"nested, {added} added", 0, 4 + j, loss, size) for j, added in enumerate(data.ADDED)]
    trained = n - 1 if k == "loo" else round(n - n / k)
    draw = partial(data.nested, n=n, trained=trained, response=response, in_groups=in_groups)
    name = (
        f"{n // 8} groups of 8, k = {k}"
        if in_groups
        else f"{'OLS' if response == 'normal' else 'logit'}, n = {n}, k = {k}"
    )
    return Cell(name, draw, models, {"k": k, **(BY_GROUP if in_groups else {})}, tuple(pairs))


def of_classes(cell, metrics):
    """The two pairs of some `nulls` that are not nested, under other metrics."""
    pairs = []
    for metric in metrics:
        pairs.append(Pair(f"{metric}, signal", 0, 1, metric, NOT_TIMID))
        pairs.append(Pair(f"{metric}, no signal", 2, 3, metric, SIZE))
    return replace(cell, models=cell.models[:4], pairs=tuple(pairs))


def beside_published(cell):
    """The same cell, with its targets on the column of statcv's own test."""
    pairs = [
        replace(pair, targets={"statcv": pair.targets["rejects"]}) if pair.targets else pair
        for pair in cell.pairs
    ]
    return replace(cell, pairs=tuple(pairs))


def gaussian(n, predictors, least, greatest):
    targets = dict.fromkeys(("covers", "covers at n"), (least, greatest))
    beta = [0.5] * predictors
    return Cell(
        f"Gaussian MSE, n = {n}, {predictors} predictors",
        rows(n, beta),
        [formula(1, predictors)],
        pairs=(Pair("statcv", targets=targets), Pair("plain CLT"), Pair("nested CV")),
        truth=data.gaussian_error(n, predictors),
        error_of=partial(data.error_of_fit, beta),
    )


def winner(name, n, beta, targets):
    """Each model has one of the predictors."""
    cell = one(name, rows(n, beta), [formula(j + 1) for j in range(len(beta))], targets=targets, datasets=300)
    return replace(cell, error_of=partial(data.error_of_fit, beta))


def new_rows(spread, kinds=("OLS", "OLS of the log", "GLM", "tree")):
    right = formula(1, 3)
    is_count = spread.startswith("counts")
    models = {
        "OLS": right,
        "OLS of the log": formula(1, 3, "log1p(y)" if is_count else "log(y)"),
        "GLM": statcv.glm(right, "poisson" if is_count else "gamma", "log"),
        "tree": statcv.tree(right, alpha=0.01),
    }
    targets = {"50 rows": (88, 93), "400 rows": (88, 93), **dict.fromkeys(measures.FIFTHS, (84, 100))}
    draw = partial(data.few_many_and_new, spread=spread)
    return [one(f"{spread}, {kind}", draw, [models[kind]], targets=targets, datasets=100) for kind in kinds]


def candidates(name, n, beta, targets):
    return one(name, rows(n, beta), [formula(j + 1) for j in range(len(beta))], targets=targets)


def in_time(n, rho, beta=EQUAL):
    name = f"forward, n = {n}, AR(1) {rho}" + (", no signal" if beta == NOISE else "")
    return one(name, partial(data.series, n=n, beta=beta, rho=rho), options={"folds": forward()})


def few_times(rho, targets):
    name = f"forward, a panel, 8 times held out, AR(1) {rho} in the losses"
    draw = partial(data.drifting_effects, times=23, rho=rho)
    return one(name, draw, options={"folds": forward("time", initial=15)}, targets=targets)


def costly(name, draw, models, options=None, metric="mse"):
    """These are measured, and have no target."""
    return one(name, draw, models, {"k": 5} if options is None else options, {}, metric, 300)


def resampled(method):
    """A fit to a resample has about twice the variance of a fit to all rows, which moves the break-even."""
    draw = partial(data.nested, n=100, trained=49 if method == "out_of_bag" else 100)
    pairs = (Pair("signal"), Pair("nested, 1 added", 0, 2))
    return Cell(
        f"bootstrap, {method}", draw, [*PAIR, "y ~ x1 + x5"], {"folds": bootstrap(25, method)}, pairs, 300
    )


def mixed(name, draw, options):
    models = [f"{each} + (1 | group)" for each in PAIR]
    return one(f"mixed, {name}", draw, models, {"k": 5, **options}, WIDER_SIZE, datasets=500)


NULLS = [
    *(nulls(k) for k in (2, 3, 10, "loo")),
    nulls(2, 200, "binary"),
    nulls(3, 200, "binary"),
    nulls(10, 200, "binary"),
    nulls("loo", 100, "binary"),
    nulls(10, 240, in_groups=True),
]
CLASSES = [
    of_classes(nulls(10, 200, "binary"), ("mer", "auc")),
    of_classes(nulls("loo", 100, "binary"), ("mer",)),
    Cell(
        "F1, n = 200, k = 10",
        rows(200, (*STRONG, *NOISE), "binary"),
        [formula(j) for j in (1, 2, 3, 4)],
        {},
        (Pair("signal", 0, 1, "f1", NOT_TIMID), Pair("no signal", 2, 3, "f1", SIZE)),
    ),
]
SIZES = [nulls(10), nulls(10, 200, "binary")]
POWER = [
    one("y = 0.75 x1 + 0.35 x2", rows(100, (0.75, 0.35)), targets={"rejects": (66, 100)}, datasets=2000),
    one("one useful added term", rows(100, (0.5, 0.5)), [formula(1), formula(1, 2)], targets={}),
    one(
        "10 useless added terms",
        rows(100, (0.5, *[0.0] * 10)),
        [formula(1), formula(1, 11)],
        targets={},
        datasets=300,
    ),
]
BEST_SET = [
    candidates(
        "10 graded models, n = 300",
        300,
        [0.6 * (9 - j) / 9 for j in range(10)],
        {"holds the best": (95, 100), "share kept": (0, 58)},
    ),
    candidates("5 equally good models", 100, [0.3] * 5, {"drops any": (0, 7)}),
]
COVERAGE = [gaussian(100, 3, 93, 97), gaussian(100, 20, 92, 98), gaussian(40, 8, 92, 98)]
HONEST = {"corrected covers": (90, 100)}
WINNERS = [
    winner("50 useless models, n = 60", 60, [0.0] * 50, HONEST),
    winner("20 graded models", 100, [0.3 * (19 - j) / 19 for j in range(20)], HONEST),
    winner("a clear winner among 10", 100, [1.0] + [0.0] * 9, {"change": (0, 3), **HONEST}),
]
NEW_ROWS = [
    *new_rows("constant spread"),
    *new_rows("growing spread"),
    *new_rows("lognormal errors"),
    *new_rows("counts"),
    *new_rows("counts near 1", ("OLS", "GLM")),
    *new_rows("spread set by x3", ("OLS",)),
]
PLANS = [
    one("n = 40", rows(40)),
    one("n = 2000, no signal, k = 5", rows(2000, NOISE), options={"k": 5}),
    one("5 repeats", rows(100), options={"repeats": 5}),
    one("10 groups of 8", groups(10), options=BY_GROUP, targets=WIDER_SIZE),
    one("30 uneven groups", groups(30, uneven=True), options=BY_GROUP, targets=WIDER_SIZE),
    one("30 clusters of 8", groups(30), options={"cluster": "group"}, targets=WIDER_SIZE),
    one("30 clusters of 8, no signal", groups(30, NOISE), options={"cluster": "group"}, targets=WIDER_SIZE),
    one("30 groups, not declared", groups(30), targets={}, datasets=300),
    in_time(200, 0.9),
    in_time(200, 0.9, NOISE),
    in_time(1000, 0.9),
    one(
        "forward, 8 times held out, AR(1) 0.5",
        partial(data.series, n=60, beta=EQUAL, rho=0.5),
        options={"folds": forward(initial=52)},
        targets=WIDER_SIZE,
    ),
    few_times(0.5, WIDER_SIZE),
    few_times(0.8, {}),
]
CLASS_METRICS = ("auc", "f1", "precision", "recall", "balanced_accuracy", "mcc", "average_precision")
MODELS = [
    one("high leverage", partial(data.high_leverage, n=100, beta=EQUAL)),
    several(
        "Poisson", rows(100, EQUAL, "poisson"), ("deviance", "mse"), models=both(statcv.glm, family="poisson")
    ),
    one(
        "log(y), smeared, k = 5",
        rows(100, EQUAL, "lognormal"),
        [formula(j, response="log(y)") for j in (1, 2)],
        {"scale": "original", "k": 5},
    ),
    one("ordinal, rps, k = 5", rows(100, STRONG, "ordinal"), both(statcv.ordinal), {"k": 5}, metric="rps"),
    one(
        "ordinal, rps, no signal, k = 5",
        rows(100, NOISE, "ordinal"),
        both(statcv.ordinal),
        {"k": 5},
        metric="rps",
    ),
    *(
        one(
            f"quantile, pinball({q}){said}, k = 5",
            rows(100, beta),
            both(statcv.quantile, q=q),
            {"k": 5},
            metric=f"pinball({q})",
        )
        for q, beta, said in ((0.5, EQUAL, ""), (0.9, EQUAL, ""), (0.9, NOISE, ", no signal"))
    ),
    one("lasso, 10 predictors each", rows(100, [0.2] * 20), both(statcv.lasso, halves(10), alpha=0.1)),
    several(
        "rare cases, n = 400", partial(data.rare, n=400, beta=STRONG), CLASS_METRICS, {"threshold": 0.15}
    ),
    several(
        "n = 200, k = 5",
        rows(200, STRONG, "binary"),
        ("calibration_slope", "calibration_intercept"),
        {"k": 5},
        targets={},
        datasets=300,
    ),
    several("30 groups", groups(30, STRONG, response="binary"), ("mer", "auc"), BY_GROUP, targets=WIDER_SIZE),
]
MIXED = [
    mixed("new rows of 30 known clusters", partial(data.known_clusters, groups=30, beta=EQUAL), {}),
    mixed("new rows, clusters as a sample", groups(30), {"cluster": "group"}),
    mixed("30 new clusters", groups(30), BY_GROUP),
]
FOREST = RandomForestRegressor(5, min_samples_leaf=3)
COSTLY = [
    costly("tree, k = 10", rows(100), both(statcv.tree, alpha=0.02), {}),
    costly(
        "tree, MER, n = 200, k = 10", rows(200, STRONG, "binary"), both(statcv.tree, alpha=0.01), {}, "mer"
    ),
    costly(
        "tuned ridge",
        rows(100, [0.2] * 20),
        [statcv.tuned(m, {"alpha": [0.01, 0.1, 1, 10]}, k=3) for m in both(statcv.ridge, halves(10))],
    ),
    costly(
        "tuned tree",
        rows(100),
        [statcv.tuned(m, {"alpha": [0.01, 0.03, 0.1]}, k=3) for m in both(statcv.tree)],
    ),
    costly("stepwise", rows(100, (0.4, 0.2, 0.0) * 2), both(statcv.stepwise, halves(3))),
    costly(
        "forest of 5 trees, k = 3",
        rows(100, [0.4] * 6),
        [statcv.estimator(f, FOREST) for f in halves(3)],
        {"k": 3},
    ),
    resampled("optimism"),
    resampled("out_of_bag"),
]


def survival(name, n, options=None, in_groups=False, draw=None, cause=None):
    """Cox models of x1 against x2, which have equal effects, and of x3 against x4, which have none."""
    size = WIDER_SIZE if in_groups else SIZE
    pairs = tuple(
        Pair(f"{metric}, {signal}", a, a + 1, metric, size)
        for metric in ("c_index", "brier(1)", "auc(1)")
        for signal, a in (("signal", 0), ("no signal", 2))
    )
    draw = partial(draw or partial(data.censored, in_groups=in_groups), n=n, beta=(*STRONG, *NOISE))
    models = [statcv.cox(formula(j, response="Surv(time, event)"), cause=cause) for j in (1, 2, 3, 4)]
    return Cell(name, draw, models, options or {}, pairs)


SURVIVAL = [
    survival("Cox, n = 200, k = 10", 200),
    survival("Cox, 30 groups of 8, k = 5", 240, {"k": 5, **BY_GROUP}, True),
    survival("Competing risks, n = 300, k = 10", 300, draw=data.competing, cause=1),
    survival(
        "Competing risks, censoring by x1 + x2, n = 500, k = 5",
        500,
        {"k": 5},
        draw=partial(data.competing, censoring_slope=0.5),
        cause=1,
    ),
]


def between_sites(count, rows, tau, is_stated_limit=False):
    pairs = tuple(
        Pair(name, metric=name, targets={"covers": (92, 100)}, is_stated_limit=is_stated_limit)
        for name in ("auc", "brier", "calibration_slope")
    )
    draw = partial(data.sites, count=count, rows=rows, tau=tau)
    return Cell(
        f"{count} sites of {rows}, tau = {tau:g}", draw, [formula(1)], {"k": "loo", **BY_GROUP}, pairs
    )


SITES = [
    between_sites(4, 500, 0.3),
    between_sites(10, 500, 0.3),
    between_sites(30, 500, 0.3),
    between_sites(10, 150, 0.2, is_stated_limit=True),
    between_sites(30, 150, 0.1, is_stated_limit=True),
]


def horizons(rho, n, horizon, step=None, datasets=1000):
    name = f"AR(1) {rho}, n = {n}, horizon {horizon}" + (f", origins {step} apart" if step else "")
    models = [f"y ~ y.shift(1) + x{j}" for j in (1, 2)]
    plan = forward("time", initial=n // 2, horizon=horizon, step=step)
    draw = partial(data.autoregression, n=n, rho=rho, beta=EQUAL)
    return one(name, draw, models, {"folds": plan}, WIDER_SIZE, datasets=datasets)


HORIZONS = [
    horizons(0.5, 100, 4),
    horizons(0.5, 200, 12),
    horizons(0.9, 100, 12),
    horizons(0.9, 200, 12),
    horizons(0.5, 100, 6, 1, 500),
    horizons(0.9, 100, 12, 1, 500),
    horizons(0.9, 200, 12, 3, 500),
]


def ahead(rho, n, initial, step=None):
    name = f"AR(1) {rho}, {(n - initial - 12) // (step or 12) + 1} origins {step or 12} apart"
    plan = forward("time", initial=initial, horizon=12, step=step)
    pair = Pair(targets=dict.fromkeys(measures.STEPS, (84, 96)))
    return Cell(
        name, partial(data.autoregression, n=n, rho=rho), ["y ~ y.shift(1)"], {"folds": plan}, (pair,), 300
    )


AHEAD = [ahead(rho, *sizes) for rho in (0.5, 0.95) for sizes in ((148, 100), (340, 100), (200, 100, 4))]


def blocks(reach, n=400, **settings):
    name = ", ".join([f"reach {reach}, n = {n}", *(f"{key} = {value}" for key, value in settings.items())])
    draw = partial(data.mapped, n=n, beta=EQUAL, reach=reach)
    return one(name, draw, options={"folds": spatial("east", "north", **settings)}, targets=WIDER_SIZE)


BLOCKS = [
    blocks(0.03),
    blocks(0.1),
    blocks(0.1, 100),
    blocks(0.1, buffer=0.1),
    blocks(0.1, 200, k="loo", buffer=0.15),
    blocks(0.25),
    one("reach 0.1, n = 400, shuffled folds", partial(data.mapped, n=400, beta=EQUAL, reach=0.1), targets={}),
]


def region(reach):
    plans = {
        "shuffled": None,
        "blocks": spatial("east", "north"),
        "with a buffer": spatial("east", "north", k=10, buffer=reach),
    }
    draw = partial(data.two_regions, n=400, beta=(*EQUAL, 0, 0), reach=reach)
    pair = Pair(targets={"with a buffer": (90, 110)})
    return Cell(f"reach {reach}", draw, [statcv.forest(formula(1, 4), trees=30)], plans, (pair,), 100)


REGIONS = [region(reach) for reach in (0.05, 0.1, 0.2)]
PUBLISHED = ("statcv", "Plain CLT", "Corrected t, 10 folds", "Corrected t, 15 splits")
IN_THE_MANUAL = [
    Section("Size", measures.beside_published_tests, PUBLISHED, [*map(beside_published, SIZES)]),
    Section("Power", measures.beside_published_tests, PUBLISHED, [*map(beside_published, POWER)]),
    Section(
        "Coverage", measures.beside_nested_cv, ("covers", "covers at n", "covers this fit", "width"), COVERAGE
    ),
    Section(
        "Prediction intervals",
        measures.prediction_intervals,
        ("50 rows", "400 rows", *measures.FIFTHS),
        NEW_ROWS,
    ),
    Section(
        "The winner's error",
        measures.winners_error,
        ("plain bias", "corrected bias", "plain covers", "corrected covers", "change"),
        WINNERS,
    ),
    Section("A new region", measures.new_region, tuple(REGIONS[0].options), REGIONS),
]
SECTIONS = [
    *IN_THE_MANUAL,
    Section(
        "True nulls",
        measures.paired,
        ("Signal", "No signal", *(f"{count} added" for count in data.ADDED), "covers"),
        NULLS,
        is_wide=True,
    ),
    Section("Metrics of classes", measures.paired, TESTED, CLASSES),
    Section("The best set", measures.best_set, ("holds the best", "drops any", "share kept"), BEST_SET),
    Section("Trees, selection, forests and the bootstrap", measures.paired, TESTED, COSTLY),
    Section("Mixed models", measures.paired, TESTED, MIXED),
    Section("Survival", measures.paired, TESTED, SURVIVAL),
    Section("A new site", measures.new_site, ("covers", "tau is 0"), SITES),
    Section("Horizons", measures.paired, TESTED, HORIZONS),
    Section("Intervals of forecasts", measures.forecast_intervals, tuple(measures.STEPS), AHEAD),
    Section("Spatial blocks", measures.paired, TESTED, BLOCKS),
    Section("Other sizes and plans", measures.paired, TESTED, PLANS),
    Section("Other models and metrics", measures.paired, TESTED, MODELS),
]
