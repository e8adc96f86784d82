"""Learn a final model's prediction intervals from the held-out errors of its validation."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.kept.intervals import PredictionIntervals, error_predictors
from statcv.base.arrays import Codes, Floats, Positions
from statcv.base.quiet import quietly
from statcv.data.frame import Frame
from statcv.data.ordering import evenly_spaced
from statcv.engine.bound import BoundModel
from statcv.engine.fitted_model import FittedModel
from statcv.engine.one_scale import original_response
from statcv.engine.run import Run
from statcv.folds.origins import Origins
from statcv.formula.model import FormulaModel
from statcv.numerics.inference.conformal import HeldOutErrors, Margins
from statcv.numerics.inference.error_model import PREDICTION, WEIGHT, ErrorPredictors
from statcv.numerics.inference.horizons import spreads_by_horizon
from statcv.procedures.clusters import known_clusters, tested_as_new
from statcv.procedures.selection import Tuned
from statcv.responses.scales import ResponseScale, recognise

_MOST_ROWS = 20_000
"""So many held-out rows give the coverage to a few tenths of a percent, and more would only take longer."""
_AS_IT_IS = ResponseScale(power=1.0, shift=0.0, slope=1.0, constant=0.0)


def learn_intervals(validated: HeldOutModel, final: FittedModel) -> PredictionIntervals:
    """Learn from the held-out errors of the first repeat. ``final`` is the fit to all rows."""
    run = validated.info.live("a prediction interval")
    validated.info.scorer.observed.response.check_interval()
    known = tuple(sorted(known_clusters(run)))
    model = validated.model("a prediction interval")
    weight_column = _weight_column(run, validated.name)
    if run.scorer.splits.bootstrap:  # a resample has fewer distinct rows, and so larger errors
        validated = validated.in_ten_folds()
    transform = _AS_IT_IS if model.rescaling is None else model.rescaling.transform
    limits = _limits(model)
    is_positive = limits[0] == 0 and transform.is_linear
    is_multiplicative = is_positive and model.family is not None and model.family.link == "log"
    rows, frequencies = run.scorer.splits.whole
    trained = len(rows) if frequencies is None else float(frequencies.sum())
    entries = _sampled_entries(validated, weight_column)
    frame = _used_columns(run, validated.info.scorer.splits.held[entries])
    tested = tuple(sorted(tested_as_new(model, validated.info.scorer.splits)))
    origins = validated.info.scorer.splits.origins
    furthest = origins.furthest if origins is not None and validated.reads_earlier_responses else None
    spreads = None
    with quietly():
        # The lags in the data were not known to a long forecast, and would give its error away.
        predictors = {} if furthest is not None and furthest > 1 else error_predictors(final, frame)
        held = _held_out_errors(validated, entries, predictors, transform, limits)
        if origins is not None and origins.furthest > 1:
            held, spreads = _by_horizon(held, origins, entries, validated.info.scorer.splits.fold_of_held)
        margins = Margins.learn(held, trained, is_positive, is_multiplicative)
        weighted = None
        if weight_column is not None:
            weights = np.resize(frame.column(weight_column).numbers("weights"), len(held.errors))
            held = replace(held, columns={**held.columns, WEIGHT: weights})
            weighted = Margins.learn(held, trained, is_positive, is_multiplicative)
    return PredictionIntervals(
        transform, limits, tested, known, margins, weight_column, weighted, spreads, furthest
    )


def _by_horizon(
    held: HeldOutErrors, origins: Origins, entries: Positions, folds: Codes
) -> tuple[HeldOutErrors, Floats]:
    """Put the errors in units of their horizon's spread. Those of one stretch of time are alike.

    So a few origins may all err one way by chance, and each error counts as much with the other sign.
    """
    ahead = origins.ahead[entries]
    stretches = (origins.last[folds[entries]] - origins.last[0]) // (np.ptp(origins.ahead) + 1)
    spreads = spreads_by_horizon(held.errors, ahead, held.weights, len(np.unique(stretches)))
    errors = held.errors / spreads[ahead - 1]
    both_signs = HeldOutErrors(
        np.append(errors, -errors),
        {name: np.tile(values, 2) for name, values in held.columns.items()},
        np.tile(held.weights, 2) / 2,
        np.append(2 * stretches, 2 * stretches + 1),
        np.tile(held.is_least, 2),
    )
    return both_signs, spreads


def _limits(model: BoundModel) -> tuple[float, float]:
    """The range of the response on the scale that is predicted.

    A log of prices may be negative although none was, so the range of a transformed response is that of the
    column behind it, transformed.
    """
    if model.rescaling is not None:
        return _range_of(model.response.y, model, model.rescaling.transform)
    original = original_response(model)
    if original is None or model.origin is None:
        return _range_of(model.response.y, model, _AS_IT_IS)
    with quietly():
        transform = recognise(model.response.y, original.y, model.origin.constants)
        if transform is None:
            return _range_of(model.response.y, model, _AS_IT_IS)
        low, high = np.sort(transform.forward(np.array(_range_of(original.y, model, transform))))
    # A transform is recognised only to within rounding, which must not move a limit off zero.
    return round(float(low), 9), round(float(high), 9)


def _range_of(y: Floats, model: BoundModel, transform: ResponseScale) -> tuple[float, float]:
    """A response that is never negative stays so. One from 0 to 1 is a share, unless its family says not."""
    low = 0.0 if y.min() >= 0 else -math.inf
    if not transform.is_linear:
        low = max(low, -transform.shift)
    has_open_family = model.family is not None and model.family.name not in ("gaussian", "binomial")
    if y.min() >= 0 and y.max() <= 1 and not has_open_family:
        return low, 1.0
    return low, math.inf


def _weight_column(run: Run, name: str) -> str | None:
    """The column that the model was given as ``weights``, if it was given one by name."""
    model = run.models[name] if name in run.models else next(iter(run.models.values()))
    while isinstance(model, Tuned):
        model = model.grid.model
    given = model.vectors.get("weights") if isinstance(model, FormulaModel) else None
    if isinstance(given, str):
        return given
    return None


def _sampled_entries(validated: HeldOutModel, weight_column: str | None) -> Positions:
    """Some held-out entries of the first repeat that have weight, whatever the order of the rows."""
    run = validated.info.live("a prediction interval")
    scored = validated.first_repeat
    is_used = scored.weights > 0
    if weight_column is not None:
        is_used &= run.column(weight_column).numbers("weights")[run.kept[scored.rows]] > 0
    order = np.lexsort((scored.y, scored.predicted))
    return evenly_spaced(order[is_used[order]], _MOST_ROWS)


def _used_columns(run: Run, rows: Positions) -> Frame:
    """Some of the run's rows, as new data."""
    columns = {column.name: column.values for column in reversed(run.columns) if column.values.ndim == 1}
    return Frame(pd.DataFrame(columns, range(run.n_given)).take(run.kept[rows]))


def _held_out_errors(
    validated: HeldOutModel,
    entries: Positions,
    predictors: ErrorPredictors,
    transform: ResponseScale,
    limits: tuple[float, float],
) -> HeldOutErrors:
    """The errors of some held-out ``entries`` on the model's own scale."""
    scored = validated.scored.take(entries)
    centre = transform.forward(np.clip(scored.predicted, *limits))
    errors = transform.forward(scored.y) - centre
    varying = {name: values for name, values in predictors.items() if np.nanmax(values) > np.nanmin(values)}
    # By Kish's formula, rows with unequal score weights are worth fewer rows of equal weight.
    score_weights = scored.observed.weights[scored.rows]
    weights = scored.weights * scored.weights.sum() / (scored.weights @ score_weights)
    units = validated.info.scorer.splits.units
    columns = {PREDICTION: centre, **varying}
    is_least = transform.forward(scored.y) <= transform.forward(np.array(limits)).min()
    return HeldOutErrors(errors, columns, weights, None if units is None else units[entries], is_least)
