"""How a run scores its models, and cross-validation inside a training set for models that select."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, listing
from statcv.engine.options import DEFAULT_FOLDS, Options
from statcv.folds.k_fold import KFold
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits, Subset
from statcv.metrics.censoring import CensoringModel
from statcv.metrics.naive import Past
from statcv.metrics.scored import Observed
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.metrics.survival import grid_for, suited_to_times
from statcv.protocol.method import FitControl
from statcv.responses.response import Response


@dataclass(frozen=True, eq=False)
class Scoring:
    """The metrics of a run, and the weights and threshold that they use."""

    options: Options
    index: pd.Index
    score_weights: Floats | None
    metrics: tuple[MetricSpec, ...]
    test_from: int = 0
    """In an external test, the position of the first test row."""
    is_default_error_rate: bool = False
    """Whether classes are scored and no metric was named, so that a choice may be made by a better one."""
    censoring_model: CensoringModel = field(default_factory=CensoringModel)
    followed_until: float = math.inf
    """A time to which a model that was fitted before has followed its training rows."""
    past: Past | None = None
    """Under forward folds, what the naive forecast copies."""

    def threshold(self) -> float | None:
        """The threshold that was given, or else the one at which the costs of the two mistakes are equal."""
        if self.options.threshold is not None:
            return self.options.threshold
        costs = {metric.break_even: metric.name for metric in self.metrics if metric.break_even is not None}
        if len(costs) > 1:
            raise StatcvError(
                f"The metrics {listing(costs.values())} call for different thresholds, and a run has one. "
                "Run each by itself, or give threshold=."
            )
        return next(iter(costs), None)

    def observed(self, response: Response) -> Observed:
        """Return the response with how to score it. Options that do not suit it are refused."""
        positive = response.positive_class(self.options.positive, self.options.threshold)
        observed = Observed(
            response,
            self.index,
            self.score_weights,
            positive,
            self.threshold(),
            test_from=self.test_from,
            censoring_model=self.censoring_model,
        )
        asked = dict.fromkeys(metric.horizon for metric in self.metrics if metric.horizon is not None)
        horizons = observed.checked_horizons(list(asked))
        if not horizons:
            return observed
        if not asked:
            horizons = (min(observed.usual_horizon(), self.followed_until),)
        grid = grid_for(self.metrics, observed)
        return replace(observed, horizons=horizons, grid=grid, has_timed_metric=bool(asked))

    def suited_to(self, response: Response) -> Scoring:
        """Return the scoring with each metric as it applies to a response."""
        if "risk" not in response.outputs:
            if self.options.censoring != "auto":
                raise StatcvError(
                    f"censoring= is for Surv(time, event), but {response.name} {response.contents}. "
                    "Leave it out."
                )
            return self
        observed = self.observed(response)
        return replace(self, metrics=tuple(suited_to_times(metric, observed) for metric in self.metrics))

    def scorer(
        self, response: Response, splits: Splits, find_keys: Callable[[], Floats] | None = None
    ) -> Scorer:
        observed = replace(self.observed(response), find_keys=find_keys, among=splits.rows)
        observed = replace(observed, naive_errors=self._naive_errors(splits))
        return Scorer(observed, splits, self.options.level, self.options.aggregate or "auto")

    def _naive_errors(self, splits: Splits) -> dict[int, Floats]:
        seasons = [metric.season for metric in self.metrics if metric.season is not None]
        if not seasons:
            return {}
        if splits.origins is None:
            raise StatcvError(
                "mase is scaled by the error of copying an earlier value, so it needs "
                "folds=statcv.folds.forward(time=...). Otherwise use mae."
            )
        if self.past is None:
            raise StatcvError(
                "Several rows share a time, and mase cannot tell which series each is of. Name the column "
                "of their units with cluster=, or use mae."
            )
        return {season: self.past.naive_errors(season, splits) for season in seasons}


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Folds within a training set, which keep the run's groups, strata and time order."""

    plan: Plan
    structure: Structure

    def split(self, train: Subset, k: int | None) -> Splits:
        structure = self.structure.take(*train)
        rows, copy_of = np.unique(train.rows, return_inverse=True)
        if len(rows) < len(train.rows) and structure.groups is None:  # the copies in a resample stay together
            structure = replace(structure, groups=copy_of, groups_name="resampled row")
        is_counted = train.frequencies is not None and structure.groups is None
        units = int(np.asarray(train.frequencies).sum()) if is_counted else structure.unit_count
        plan = self.plan.inner(k) or KFold(k or max(2, min(DEFAULT_FOLDS, units)))
        return plan.split(structure).renumbered(train.rows)


@dataclass(frozen=True)
class RunControl(FitControl):
    """How to fit, with what a procedure needs to cross-validate inside its training rows."""

    scoring: Scoring
    inner_folds: InnerFolds
