"""What the calibration study measures in a cell. Each measure returns rows of shares, by name."""

import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import statcv
from statcv.engine.estimates import estimates, refitting_of
from statcv.selection.given import as_models, prepare_run
from statcv.selection.procedures import complete
from statcv.verbs.validation import outcomes_of

ALPHA = 0.05


@dataclass(frozen=True)
class Pair:
    """Two of a cell's models, by position, under one metric. ``targets`` bounds each measure's percentage."""

    name: str = ""
    a: int = 0
    b: int = 1
    metric: str = "mse"
    targets: dict = field(default_factory=dict)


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


def runs(cell, datasets, seed):
    """Each data set, with the options for it."""
    for number in range(datasets):
        rng = np.random.default_rng([seed, zlib.crc32(cell.name.encode()), number])
        yield cell.draw(rng), {**cell.options, "seed": number}


def tests_of(cell, data, options):
    """Each pair's test and its first model's estimate, by the steps of `statcv.compare`.

    A comparison tests only its first metric. These steps test several from one set of fits.
    """
    names = list(dict.fromkeys(pair.metric for pair in cell.pairs))
    models = as_models({str(place): model for place, model in enumerate(cell.models)})
    run = prepare_run(
        {name: complete(each) for name, each in models.items()}, data, {**options, "metric": names}
    )
    refitting = refitting_of(run.scorer, run.scoring.metrics[0], run.bound)
    outcomes = outcomes_of(run, refitting.probes)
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
            yield pair.name, run.scorer.difference(scores[a], scores[b], errors[a, b]), scores[a]


def _coverage(estimates, lower, upper, truth=None):
    """The estimates' own mean is the expected error at the size of the training sets."""
    centres = {"covers": np.nanmean(estimates), **({} if truth is None else {"covers at n": truth})}
    return {name: np.mean((lower <= centre) & (centre <= upper)) for name, centre in centres.items()}


def paired(cell, drawn):
    """How often each test rejects, and how often the first model's interval covers.

    "SE over SD" sets the reported standard error of the difference against its spread over the data sets.
    """
    found, rows = defaultdict(list), {}
    for data, options in drawn:
        for name, test, score in tests_of(cell, data, options):
            found[name].append((test.p_value, test.diff, test.se, score.estimate, *score.ci))
    for name, values in found.items():
        p_values, gaps, errors, *first = np.transpose(values)
        accuracy = np.sqrt(np.nanmean(errors**2) / np.nanvar(gaps))
        rows[name] = {"rejects": np.mean(p_values < ALPHA), "SE over SD": accuracy, **_coverage(*first)}
    return rows


def single(cell, drawn):
    results = (statcv.cv(cell.models[0], data, **options) for data, options in drawn)
    return {"": _coverage(*np.transpose([(result.estimate, *result.ci) for result in results]), cell.truth)}


def best_set(cell, drawn):
    """The first model is the true best, or one of them."""
    tables = (statcv.compare(cell.models, data, **options).table for data, options in drawn)
    kept = np.array([table["in_best_set"][cell.models] for table in tables])
    return {
        "": {
            "holds the best": kept[:, 0].mean(),
            "drops any": 1 - kept.all(axis=1).mean(),
            "share kept": kept.mean(),
        }
    }


def percentages(measure, cell, datasets, seed=0):
    with warnings.catch_warnings(action="ignore", category=statcv.StatcvWarning):
        rows = measure(cell, runs(cell, datasets, seed))
    return {
        name: {key: round(100 * float(share), 6) for key, share in row.items()} for name, row in rows.items()
    }
