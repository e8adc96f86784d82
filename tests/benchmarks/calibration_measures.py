"""What the calibration study measures in a cell.

Each measure returns its rows by name. A row has, for each column, a value from each data set or one for all.
"""

import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import calibration_published as published
import numpy as np
from scipy.special import expit, ndtr, ndtri

import statcv
from statcv.api.cv import outcomes_of
from statcv.engine.estimates import estimates, refitting_of
from statcv.procedures.given import as_models, prepare_run
from statcv.procedures.selection import complete

ALPHA = 0.05
FIFTHS = ("lowest fifth", "2nd", "3rd", "4th", "highest")
STEPS = {"1 step": 1, "2 steps": 2, "6 steps": 6, "12 steps": 12}


@dataclass(frozen=True)
class Pair:
    """Two of a cell's models, by position, under one metric. ``targets`` bounds each measure's percentage."""

    name: str = ""
    a: int = 0
    b: int = 1
    metric: str = "mse"
    targets: dict = field(default_factory=dict)
    is_stated_limit: bool = False
    """Whether docs/limits.md says that it may miss, so that a miss is marked and does not fail the study."""


@dataclass(frozen=True)
class Cell:
    """One way to draw data and validate models. Each of its ``pairs`` is a row of the table."""

    name: str
    draw: Callable
    models: list
    options: dict = field(default_factory=dict)
    pairs: tuple = (Pair(),)
    datasets: int = 1000
    truth: float | None = None
    """The expected error of a fit to all n rows, where it has a closed form."""
    error_of: Callable | None = None
    """The true error of one fit, given its coefficients."""


class Figure(NamedTuple):
    """A percentage and its simulation error."""

    value: float
    error: float


def runs(cell, datasets, seed):
    """Each data set, with the options for it."""
    for number in range(datasets):
        rng = np.random.default_rng([seed, zlib.crc32(cell.name.encode()), number])
        yield cell.draw(rng), {**cell.options, "seed": number}


def tests_of(cell, data, options):
    """Each pair's test and its models' estimates, by the steps of `statcv.compare`.

    A comparison tests only its first metric. These steps test several from one set of fits.
    """
    names = list(dict.fromkeys(pair.metric for pair in cell.pairs))
    models = as_models({str(place): model for place, model in enumerate(cell.models)})
    run = prepare_run(
        {name: complete(each) for name, each in models.items()}, data, {**options, "metric": names}
    )
    refitting = refitting_of(run.scorer, run.scoring.metrics[0], run.bound)
    outcomes = outcomes_of(run, run.scoring.metrics, refitting.probes)
    probed = {name: outcome.probed for name, outcome in outcomes.items()}
    if run.failures:
        raise RuntimeError(f"A model failed in {cell.name!r}: {run.failures}")
    for name, metric in zip(names, run.scoring.metrics, strict=True):
        pairs = [pair for pair in cell.pairs if pair.metric == name]
        used = sorted({place for pair in pairs for place in (pair.a, pair.b)})
        scores = estimates(run.scorer, metric, [outcomes[str(place)] for place in used], with_training=True)
        errors = refitting.errors(metric, dict(zip(map(str, used), scores, strict=True)), probed)
        for pair in pairs:
            a, b = used.index(pair.a), used.index(pair.b)
            yield pair.name, run.scorer.difference(scores[a], scores[b], errors[a, b]), scores[a], scores[b]


def _holds(lower, upper, truth):
    return (lower <= truth) & (truth <= upper)


def paired(cell, drawn):
    """How often each test rejects, and how often the first model's interval covers.

    "SE over SD" sets the reported standard error of the difference against its spread over the data sets.
    The estimates' own mean is the expected error at the size of the training sets.
    """
    found, rows = defaultdict(list), {}
    for data, options in drawn:
        for name, test, score, _ in tests_of(cell, data, options):
            found[name].append((test.p_value, test.diff, test.se, score.estimate, *score.ci))
    for name, values in found.items():
        p_values, gaps, errors, estimates, lower, upper = np.transpose(values)
        rows[name] = {
            "rejects": p_values < ALPHA,
            "SE over SD": np.sqrt(np.nanmean(errors**2) / np.nanvar(gaps)),
            "covers": _holds(lower, upper, np.nanmean(estimates)),
        }
    return rows


def beside_published_tests(cell, drawn):
    """How often statcv's test and the published ones reject, on the same data sets.

    The corrected t test is given statcv's ten folds, and also the 15 random splits that its authors advise.
    """
    rows = defaultdict(lambda: defaultdict(list))
    for data, options in drawn:
        splits = {"folds": statcv.folds.monte_carlo(0.1, 15), "seed": options["seed"]}
        resampled = {name: a.by_fold - b.by_fold for name, _, a, b in tests_of(cell, data, splits)}
        for name, test, a, b in tests_of(cell, data, options):
            p_values = {
                "statcv": test.p_value,
                "Plain CLT": published.plain_clt(a.parts - b.parts)[0],
                "Corrected t, 10 folds": published.corrected_t(a.by_fold - b.by_fold, 1 / 9),
                "Corrected t, 15 splits": published.corrected_t(resampled[name], 1 / 9),
            }
            for column, p_value in p_values.items():
                rows[name][column].append(p_value < ALPHA)
    return rows


def beside_nested_cv(cell, drawn):
    """How often three intervals for the error of least squares on all the predictors cover."""
    found, own_errors = defaultdict(list), []
    for data, options in drawn:
        result = statcv.cv(cell.models[0], data, **options)
        losses = (result.predictions.observed - result.predictions.predicted).to_numpy() ** 2
        x = np.column_stack([np.ones(len(data)), data.drop(columns="y")])
        estimate, ends = published.nested_cv(x, data.y.to_numpy(), np.random.default_rng(options["seed"]))
        found["statcv"].append((result.estimate, *result.ci))
        found["plain CLT"].append((losses.mean(), *published.plain_clt(losses)[1]))
        found["nested CV"].append((estimate, *ends))
        own_errors.append(cell.error_of(result.final.coefficients))
    rows = {}
    for name, values in found.items():
        estimates, lower, upper = np.transpose(values)
        rows[name] = {
            "covers": _holds(lower, upper, estimates.mean()),
            "covers at n": _holds(lower, upper, cell.truth),
            "covers this fit": _holds(lower, upper, np.array(own_errors)),
            "width": (upper - lower) / cell.truth,
        }
    return rows


def best_set(cell, drawn):
    """The first model is the true best, or one of them."""
    tables = (statcv.compare(cell.models, data, **options).table for data, options in drawn)
    kept = np.array([table["in_best_set"][cell.models] for table in tables])
    return {
        "": {"holds the best": kept[:, 0], "drops any": ~kept.all(axis=1), "share kept": kept.mean(axis=1)}
    }


def winners_error(cell, drawn):
    """The winner's plain and corrected estimates and intervals, against the true error of its final fit."""
    row = defaultdict(list)
    for data, options in drawn:
        comparison = statcv.compare(cell.models, data, **options)
        truth = cell.error_of(comparison.final.coefficients)
        plain = comparison.results[comparison.best]
        for name, found in (("plain", plain), ("corrected", comparison.corrected)):
            row[f"{name} bias"].append(found.estimate / truth - 1)
            row[f"{name} covers"].append(_holds(*found.ci, truth))
        row["change"].append(abs(comparison.corrected.estimate / plain.estimate - 1))
    return {"": row}


def prediction_intervals(cell, drawn):
    """The share of new rows in their 90% intervals, after few rows and after many.

    After many it is also given for each fifth of the new rows, by their predictions.
    """
    row = defaultdict(list)
    for (few, many, new), options in drawn:
        for data in (few, many):
            found = statcv.cv(cell.models[0], data, scale="original", **options).predict(new, interval=0.9)
            is_covered = _holds(found.lower, found.upper, new.y).to_numpy()
            row[f"{len(data)} rows"].append(is_covered.mean())
        in_order = is_covered[np.argsort(found.predicted.to_numpy(), kind="stable")]
        for name, fifth in zip(FIFTHS, np.split(in_order, 5), strict=True):
            row[name].append(fifth.mean())
    return {"": row}


def forecast_intervals(cell, drawn):
    """The chance that a 90% interval holds the series at some steps ahead, which is known to be normal."""
    rho = cell.draw.keywords["rho"]
    steps = np.arange(1, 13)
    spreads = np.sqrt(np.cumsum(rho ** (2 * steps - 2)))
    row = defaultdict(list)
    for data, options in drawn:
        found = statcv.cv(cell.models[0], data, **options).predict(
            {"time": len(data) - 1 + steps}, interval=0.9
        )
        lower, upper = (found[["lower", "upper"]].to_numpy().T - data.y.iloc[-1] * rho**steps) / spreads
        for name, step in STEPS.items():
            row[name].append(ndtr(upper[step - 1]) - ndtr(lower[step - 1]))
    return {"": row}


def new_region(cell, drawn):
    """Each plan's mean estimate, as a share of the final model's mean error in regions far from the data."""
    found = defaultdict(list)
    truths = []
    for (data, new), options in drawn:
        for name, plan in cell.options.items():
            result = statcv.cv(cell.models[0], data, folds=plan, seed=options["seed"])
            found[name].append(result.estimate)
        truths.append(np.mean((result.predict(new) - new.y) ** 2))
    return {"": {name: np.divide(estimates, np.mean(truths)) for name, estimates in found.items()}}


def new_site(cell, drawn):
    """How often a new site's interval holds the final model's true value there."""
    x = ndtri((np.arange(2000) + 0.5) / 2000)
    rows = defaultdict(lambda: defaultdict(list))
    for (data, (intercept, slope)), options in drawn:
        result = statcv.cv(cell.models[0], data, metric=[pair.metric for pair in cell.pairs], **options)
        fitted = result.final.coefficients
        chance, predicted = expit(intercept + slope * x), expit(fitted["Intercept"] + fitted["x1"] * x)
        below = np.cumsum(1 - chance) - (1 - chance) / 2
        truths = {
            "auc": chance @ below / (chance.sum() * (1 - chance).sum()),
            "brier": np.mean(chance * (1 - chance) + (chance - predicted) ** 2),
            "calibration_slope": slope / fitted["x1"],
        }
        table = result.heterogeneity("group")
        for pair in cell.pairs:
            found = table.loc[pair.metric]
            rows[pair.name]["covers"].append(_holds(found.new_lower, found.new_upper, truths[pair.metric]))
            rows[pair.name]["tau is 0"].append(found.tau == 0)
    return rows


def _figure(values):
    values = 100 * np.atleast_1d(values)
    return Figure(round(float(values.mean()), 6), float(values.std() / np.sqrt(len(values))))


def percentages(measure, cell, datasets, seed=0):
    with warnings.catch_warnings(action="ignore", category=statcv.StatcvWarning):
        rows = measure(cell, runs(cell, datasets, seed))
    return {name: {column: _figure(values) for column, values in row.items()} for name, row in rows.items()}
