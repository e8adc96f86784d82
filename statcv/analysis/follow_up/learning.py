"""A learning curve: the same held-out rows, predicted from ever more of each fold's training rows."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import MOST_FOLDS, HeldOutModel
from statcv.base import progress
from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import doubt, warn
from statcv.folds.plan import Structure
from statcv.folds.splits import Copies, Splits
from statcv.folds.training_sets import Listed

_SHARES = (0.1, 0.2, 0.35, 0.5, 0.75)


def learning_curve(validated: HeldOutModel) -> pd.DataFrame:
    model = validated.model("a learning curve")
    splits = validated.info.scorer.splits
    if splits.bootstrap or len(splits) > MOST_FOLDS or (splits.one_row_each and splits.copies is not None):
        validated = validated.in_ten_folds()
    splits = validated.info.scorer.splits
    structure = validated.info.refittable("the learning curve").control.inner_folds.structure
    rows = {}
    doubts = []
    for share in progress.each((*_SHARES, 1), "sizes"):
        smaller = _thinned(splits, structure, share) if share < 1 else splits
        n = round(float(smaller.observations()[0].mean()))
        try:
            point = validated.rerun(model, smaller) if share < 1 else validated
        except StatcvError as error:
            doubts.append(doubt(f"The learning curve leaves out the training size {n:,}. {error}"))
        else:
            found = point.estimate
            rows[n] = (n, found.estimate, found.se)
            if not math.isfinite(found.estimate):
                cause = point.info.scorer.why_not_finite(point.metric, point.prediction, found.estimate)
                doubts.append(doubt(f"At the training size {n:,}, the {found.label} is not finite: {cause}."))
    warn(doubts)
    return pd.DataFrame(list(rows.values()), columns=["n", "estimate", "se"])


def _thinned(splits: Splits, structure: Structure, share: float) -> Splits:
    """Keep a share of each training set: its latest times, whole groups, or rows evenly from each stratum."""
    if splits.copies is not None and splits.trains is None and structure.groups is None:
        return _thinned_counts(splits, share, np.random.default_rng(structure.seed))
    trains = []
    is_forward = splits.trains is not None and structure.steps is not None
    for fold in range(len(splits)):
        train = splits.train(fold)
        priority = _priority(structure, train, is_forward, np.random.default_rng([structure.seed, fold]))
        distinct = np.unique(priority)
        trains.append(train[priority <= distinct[math.ceil(share * len(distinct)) - 1]])
    return replace(splits, trains=Listed(trains), local=None)


def _priority(
    structure: Structure, train: Positions, is_forward: bool, random: np.random.Generator
) -> Floats:
    """Rows of lower priority enter first, so each smaller training set lies within the next."""
    if is_forward and structure.steps is not None:
        return -structure.steps[train].astype(float)
    if structure.groups is not None:
        return random.random(structure.unit_count)[structure.groups[train]]
    draws = pd.Series(random.random(len(train)))
    strata = draws.groupby(np.zeros(len(train)) if structure.strata is None else structure.strata[train])
    return ((strata.rank() - draws) / strata.transform("size")).to_numpy()


def _thinned_counts(splits: Splits, share: float, random: np.random.Generator) -> Splits:
    """Every row becomes an entry of every fold, which withholds more of it than it scores."""
    assert splits.copies is not None
    frequencies = splits.copies.frequencies
    scored = np.zeros((len(splits), len(splits.rows)))
    scored[splits.fold_of_held, np.searchsorted(splits.rows, splits.held)] = splits.copies.scored
    withheld = frequencies - random.binomial((frequencies - scored).astype(np.int64), share)
    units = None
    if splits.unit != "row":
        units = np.zeros(scored.shape, int)
        units[splits.fold_of_held, np.searchsorted(splits.rows, splits.held)] = splits.units
    return replace(
        splits,
        held=np.tile(splits.rows, len(splits)),
        bounds=np.arange(len(splits) + 1) * len(splits.rows),
        units=None if units is None else units.ravel(),
        copies=Copies(frequencies, withheld.ravel(), scored.ravel()),
        local=None,
    )
