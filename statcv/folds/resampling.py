"""The bootstrap: train on rows drawn with replacement, and hold out the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base import checks
from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError
from statcv.folds.plan import Plan, Structure, check_work
from statcv.folds.resamples import Resamples
from statcv.folds.splits import Splits

METHODS = {"optimism": "optimism-corrected", "632+": ".632+", "out_of_bag": "out-of-bag"}
"""Each method, and the word for its estimate."""


@dataclass(frozen=True)
class Bootstrap(Plan):
    """The plan of resamples. Without a ``method`` it starts from optimism, and the models may change that."""

    resamples: int
    method: str | None

    def as_call(self) -> tuple[str, dict[str, Any]]:
        return "bootstrap", {"resamples": self.resamples, "method": self.method}

    def _split(self, structure: Structure) -> Splits:
        count = structure.unit_count
        units = "rows" if structure.groups is None else f"{structure.groups_name} groups"
        if structure.frequencies is not None:
            raise StatcvError(
                "The bootstrap does not resample a table of counts. Expand it, with "
                "data.loc[data.index.repeat(counts)], or use k-fold."
            )
        if count < 2:
            raise StatcvError(f"The bootstrap needs at least 2 {units}, but there is 1. Use more data.")
        check_work(structure.n, self.resamples)
        rows = np.arange(structure.n)
        random = np.random.default_rng(structure.seed)
        tests: list[Positions] = []
        trains = []
        while len(tests) < self.resamples:
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            times = drawn if structure.groups is None else drawn[structure.groups]
            if not times.all():  # a resample that holds every row leaves nothing to score
                tests.append(rows[times == 0])
                trains.append(times.astype(np.min_scalar_type(times.max())))
        method = self.method or "optimism"
        description = f"bootstrap ({METHODS[method]}), {self.resamples:,} resamples of {count:,} {units}"
        splits = Splits.from_lists(
            f"{description}, seed {structure.seed}", structure.n, tests, Resamples(rows, trains)
        )
        return replace(splits, bootstrap=method)


def with_method(splits: Splits, method: str) -> Splits:
    """The same resamples, under another of the bootstrap's methods."""
    description = splits.description.replace(METHODS[splits.bootstrap], METHODS[method], 1)
    return replace(splits, description=description, bootstrap=method)


def bootstrap(resamples: int = 200, method: str | None = None) -> Plan:
    """Validate by refitting to resamples of the rows, as R's ``rms::validate`` does.

    Everything is learned again in each resample, including the search of `tuned` or `stepwise`. With
    ``groups``, whole groups are resampled. ``.predictions``, ``.scores`` and the plots are those of the
    rows that each resample left out.

    Parameters
    ----------
    resamples : int
        The number of resamples. Each is one fold of the result.
    method : {"optimism", "632+", "out_of_bag"}, optional
        ``"optimism"`` takes from the training score the mean amount by which a resample's fit does
        better on the resample than on the original rows. ``"632+"`` blends the training and out-of-bag
        scores, and suits models that can fit their rows exactly. ``"out_of_bag"`` is pessimistic, since
        a resample holds only about 63% of the distinct rows.

        Optimism flatters a model that can fit its rows closely. So it is the default only where every model
        is a regression, and none is flattered by more than a standard error. Otherwise the default is .632+.

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> table = statcv.cv("mpg ~ weight", auto, folds=statcv.folds.bootstrap(50)).table
    >>> table.columns[-2:].tolist()
    ['training', 'optimism']
    """
    if method is not None:
        method = checks.one_of("632+" if method == ".632+" else method, "method", METHODS)
    return Bootstrap(checks.whole(resamples, "resamples", 2, 100_000), method)
