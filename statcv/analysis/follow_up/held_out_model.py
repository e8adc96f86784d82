"""One model with its held-out predictions, from which everything after the ranking is worked out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from statcv.analysis.classical import ClassicalTests, FullFit, classical_tests
from statcv.analysis.run_info import RunInfo
from statcv.base.arrays import Codes, Floats, Positions
from statcv.base.errors import StatcvError
from statcv.engine import loop
from statcv.engine.bound import BoundModel
from statcv.engine.estimates import estimates
from statcv.engine.guessing import naive_forecast, threshold_for_guessing
from statcv.folds.splits import Splits
from statcv.metrics.bootstrap import Optimism
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.procedures.reduced import null_model, terms_of
from statcv.protocol.capabilities import Probe
from statcv.responses.prediction import Prediction
from statcv.responses.response import Decision

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel

MOST_FOLDS = 500
"""What needs a fit per fold and per new row, or per training size, falls back on 10 folds beyond this."""


@dataclass(frozen=True, eq=False)
class HeldOutModel:
    """One model of a run, with its held-out predictions and its ``estimate`` of the first metric.

    ``bound`` is the model itself, which a loaded run does not have.
    """

    info: RunInfo
    name: str
    prediction: Prediction
    estimate: MetricEstimate
    bound: BoundModel | None
    probed: Sequence[Prediction] = ()
    is_naive: bool = False
    """Whether it is a baseline that copies the last value seen."""

    is_validated: ClassVar[bool] = True
    """Whether the final model's prediction intervals are to come from these predictions."""

    @property
    def scored(self) -> ScoredRows:
        return self.info.scorer.scored(self.prediction)

    @property
    def first_repeat(self) -> ScoredRows:
        splits = self.info.scorer.splits
        return self.scored.take(splits.entries(splits.repeats[0]))

    @property
    def reads_earlier_responses(self) -> bool:
        members = self.model("the horizons").members
        return any(each.frame.series and each.frame.series.response_lags for each in members)

    @property
    def steps_ahead(self) -> Codes:
        """The number of steps by which each held-out entry follows the last response that it could use."""
        origins = self.info.scorer.splits.origins
        if origins is None:
            raise StatcvError(
                "Only forward folds have horizons. Give folds=statcv.folds.forward(time=..., horizon=...)."
            )
        if not origins.are_fixed and self.reads_earlier_responses:
            return np.ones_like(origins.ahead)
        return origins.ahead

    @cached_property
    def survival_by_time(self) -> dict[float, Floats]:
        """The held-out survival at those other times than the run's for which it has been refitted."""
        return {}

    def confusion_matrix(self) -> pd.DataFrame:
        scorer = self.info.scorer
        response = scorer.observed.response
        if not response.classes:
            raise StatcvError(
                f"{response.name} is not modelled as classes, so it has no confusion matrix. See "
                ".predictions."
            )
        counts = self._confusion() / len(scorer.splits.repeats)
        if np.allclose(counts, counts.round(), 0, 1e-6):
            counts = counts.round().astype(int)
        return pd.DataFrame(
            counts, *(pd.Index(response.classes, name=name) for name in ("observed", "predicted"))
        )

    def _confusion(self) -> Floats:
        return self.scored.confusion()

    def held_out(self) -> tuple[Positions, pd.DataFrame]:
        """Return the held-out predictions as a table, one repeat after another, and each row's position."""
        splits = self.info.scorer.splits
        observed = self.info.scorer.observed
        order = np.lexsort((splits.held, splits.repeat[splits.fold_of_held]))
        scored = self.scored.take(order)
        given = observed.response.take(scored.rows).to_frame()
        columns = {
            **self.info.fold_columns(splits.fold_of_held[order]),
            **(
                {"horizon": splits.origins.ahead[order]}
                if splits.origins and splits.origins.furthest > 1
                else {}
            ),
            "observed": given.pop("observed").array,
            **observed.response.predicted_columns(
                scored.prediction, Decision(observed.positive, observed.threshold)
            ),
            **observed.response.columns_at(
                scored.prediction, () if self.prediction.survival is None else observed.horizons
            ),
            **{name: column.array for name, column in given.items()},
            **({} if scored.counts is None else {"count": scored.counts.astype(np.int64)}),
        }
        return scored.rows, pd.DataFrame(columns, observed.index[scored.rows])

    def predictions(self) -> Any:
        """Return the held-out predictions as a user reads them."""
        return self.held_out()[1]

    def fold_coefficients(self) -> pd.DataFrame:
        """Return the coefficients of each fold's fit, with a row for each fold."""
        run = self.info.refittable("the table of coefficients")
        (outcome,) = loop.run(
            [self.model("another fit")], run.scorer.splits, run.control, keep_coefficients=True
        )
        if isinstance(outcome, StatcvError):
            raise outcome
        if outcome.coefficients is None:
            raise StatcvError(f"{self.name} has no coefficients. Look at one fold's fit with .fit(1).")
        return outcome.coefficients.reindex(range(len(run.scorer.splits)))

    def kept_model(self) -> KeptModel:
        """Fit the model to every row that it can use."""
        from statcv.analysis.kept.fitting import fit_to_keep

        return fit_to_keep(self.info, self.model("the final model"))

    @cached_property
    def full_fit(self) -> FullFit | None:
        """The model's likelihood on all rows, if it has one."""
        run = self.info.refittable("a classical test of this pair")
        return FullFit.of(self.model("another fit"), run.scorer.splits, run.control)

    def classical_tests(self, other: HeldOutModel) -> ClassicalTests:
        """Test this model against another of the same run, both being fitted to all rows."""
        return classical_tests(self.full_fit, other.full_fit, self.info.scorer.splits)

    @property
    def baseline(self) -> MetricEstimate | None:
        """The first metric of the model with no predictors, or None if that cannot be had."""
        try:
            return self.null.estimate
        except StatcvError:
            return None

    def model(self, what: str) -> BoundModel:
        """Return the model with the run's rows, or refuse ``what`` needs them."""
        self.info.live(what)
        assert self.bound is not None
        return self.bound

    @property
    def metric(self) -> MetricSpec:
        return self.info.live("the metric").scoring.metrics[0]

    def rerun(
        self, model: BoundModel, splits: Splits | None = None, probe: Probe | None = None
    ) -> HeldOutModel:
        """Validate another model, or this one on other folds, in the same way."""
        run = self.info.live("another fit")
        scorer = (
            self.info.scorer if splits is None else run.scoring.scorer(run.scorer.observed.response, splits)
        )
        control = replace(run.control, wanted=frozenset({self.metric.needs}))
        is_guess = bool(model.response.classes) and not terms_of(model)
        threshold = threshold_for_guessing(scorer, self.metric) if is_guess else None
        (outcome,) = loop.run(
            [model],
            scorer.splits,
            control,
            spread=model.fit_count > 1,
            probes=[probe],
            thresholds=None if threshold is None else [[threshold]],
            optimism=Optimism(scorer, [self.metric]),
        )
        if isinstance(outcome, StatcvError):
            raise outcome
        if is_guess and threshold is None:
            outcome = _as_guessing(scorer, self.metric, outcome)
        (estimate,) = estimates(scorer, self.metric, [outcome], with_training=False)
        return HeldOutModel(
            replace(self.info, scorer=scorer),
            model.description,
            outcome.held_out[0],
            estimate,
            model,
            outcome.probed,
        )

    def in_ten_folds(self) -> HeldOutModel:
        """Validate the same model on the folds that a search would use, which keep groups and time order."""
        run = self.info.live("another fit")
        return self.rerun(
            self.model("another fit"), run.control.inner_folds.split(run.scorer.splits.whole, None)
        )

    @cached_property
    def null(self) -> HeldOutModel:
        """The model with no predictors, on the same folds; or the naive forecast, where that is better."""
        null = self.rerun(null_model(self.model("the baseline"), self.metric.needs))
        naive = naive_forecast(self.info.live("the baseline"), null.model("the baseline"), null.prediction)
        if naive is None:
            return null
        (estimate,) = self.info.scorer.score(self.metric, [naive], [0.0])
        return replace(null, name="the naive forecast", prediction=naive, estimate=estimate, is_naive=True)


def _as_guessing(scorer: Scorer, metric: MetricSpec, outcome: loop.Outcome) -> loop.Outcome:
    """Return the outcome of a model without predictors, as the guess that it stands for.

    With no predictors, the training rows' shares lean away from the classes that were held out. That makes
    classes predicted for single rows, or ranks pooled over folds, far worse than guessing. There the fit to
    all rows, which is constant, stands in for the folds' fits.
    """
    splits = scorer.splits
    if splits.trains is not None or len(splits) == 1 or metric.needs not in ("prediction", "score"):
        return outcome
    is_ranked = metric.needs == "score" and scorer.score(metric, outcome.held_out, [1.0])[0].is_pooled
    if not (splits.one_row_each or is_ranked):
        return outcome
    constant = outcome.training[0].take(splits.held)
    return replace(outcome, held_out=[constant])
