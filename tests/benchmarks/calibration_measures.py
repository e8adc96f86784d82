"""What the calibration study measures in a cell, through statcv's public interface."""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

import statcv

ALPHA = 0.05


@dataclass(frozen=True)
class Cell:
    """``targets`` gives the least and greatest percentage allowed for a measure."""

    name: str
    draw: Callable
    models: list
    options: dict = field(default_factory=dict)
    targets: dict = field(default_factory=dict)
    datasets: int = 2000
    with_refits: bool = False
    """Whether to run the rival tests that need folds of their own."""
    truth: float | None = None
    """The expected error of a fit to all n rows, where it has a closed form."""


def _runs(cell, datasets):
    """Each data set, with the options for it. The cell's name and the data set's number are the seed."""
    for number in range(datasets):
        rng = np.random.default_rng([zlib.crc32(cell.name.encode()), number])
        yield cell.draw(rng), {**cell.options, "seed": number}


def _compare(cell, data, options):
    comparison = statcv.compare(
        dict(zip(map(str, range(len(cell.models))), cell.models, strict=True)), data, **options
    )
    if comparison.failed:
        raise RuntimeError(f"A model failed in {cell.name!r}: {dict(comparison.failed)}")
    return comparison


def _by_fold(comparison):
    """The difference in the first metric in each fold, and the ratio of held-out to training rows."""
    a, b = (result.scores for result in comparison.results.values())
    metric = a.columns[4]
    return a[metric].to_numpy() - b[metric].to_numpy(), a["n_test"].sum() / a["n_train"].sum()


def _t_rejects(differences, test_to_train=0.0):
    """The t test over folds; with ``test_to_train``, Nadeau and Bengio's."""
    k = len(differences)
    se = np.sqrt(differences.var(ddof=1) * (1 / k + test_to_train))
    return abs(differences.mean()) > stats.t.isf(ALPHA / 2, k - 1) * se


def _five_by_two_rejects(differences):
    """Alpaydin's combined 5x2cv F test."""
    within = differences.reshape(5, 2).var(axis=1, ddof=1).sum()
    return (differences**2).sum() > stats.f.isf(ALPHA, 10, 5) * 2 * within


def _coverage(estimates, intervals, truth):
    """The estimates' own mean is the expected error at the size of the training sets."""
    lower, upper = np.transpose(intervals)
    centres = {"covers": np.mean(estimates), **({} if truth is None else {"covers at n": truth})}
    return {name: np.mean((lower <= centre) & (centre <= upper)) for name, centre in centres.items()}


def pair(cell, datasets):
    """How often each test rejects, and how often the first model's interval covers.

    "SE over SD" sets the reported standard error of the difference against its spread over the data sets.
    """
    rows, estimates, intervals, gaps, errors = [], [], [], [], []
    for data, options in _runs(cell, datasets):
        comparison = _compare(cell, data, options)
        differences, ratio = _by_fold(comparison)
        second = comparison.table.iloc[1]
        row = {"statcv": second["p_value"] < ALPHA}
        if len(differences) > 1:
            row |= {"t over folds": _t_rejects(differences), "Nadeau-Bengio": _t_rejects(differences, ratio)}
        if cell.with_refits:
            repeated, halves = ({**options, "k": k, "repeats": r} for k, r in ((10, 10), (2, 5)))
            row["t, 10 repeats"] = _t_rejects(_by_fold(_compare(cell, data, repeated))[0])
            row["5x2cv F"] = _five_by_two_rejects(_by_fold(_compare(cell, data, halves))[0])
        rows.append(row)
        estimates.append(comparison.results["0"].estimate)
        intervals.append(comparison.results["0"].ci)
        gaps.append(comparison.results["0"].estimate - comparison.results["1"].estimate)
        errors.append(second["diff_se"])
    accuracy = {"SE over SD": np.sqrt(np.mean(np.square(errors)) / np.var(gaps))}
    return {**pd.DataFrame(rows).mean(), **accuracy, **_coverage(estimates, intervals, cell.truth)}


def single(cell, datasets):
    results = (statcv.cv(cell.models[0], data, **options) for data, options in _runs(cell, datasets))
    return _coverage(*zip(*((result.estimate, result.ci) for result in results), strict=True), cell.truth)


def best_set(cell, datasets):
    """The first model is the true best, or one of them."""
    tables = (_compare(cell, data, options).table for data, options in _runs(cell, datasets))
    kept = pd.DataFrame([table["in_best_set"].sort_index() for table in tables])
    return {
        "holds the best": kept["0"].mean(),
        "drops any": 1 - kept.all(axis=1).mean(),
        "share kept": kept.to_numpy().mean(),
    }


def percentages(measure, cell, datasets):
    with warnings.catch_warnings(action="ignore", category=statcv.StatcvWarning):
        return {name: round(100 * float(share), 6) for name, share in measure(cell, datasets).items()}
