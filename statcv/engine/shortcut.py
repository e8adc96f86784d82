"""Offer a method's shortcut the folds that share a design, and finish its predictions as a fit's are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask, Positions
from statcv.engine.adjustments import SwapClasses
from statcv.engine.fit import FROM_DISTRIBUTION, with_losses
from statcv.engine.rescaling import Rescaling
from statcv.folds.splits import Splits
from statcv.formula.design.encoder import EncodedRows
from statcv.formula.design.leaving_one_out import own_coefficients, same_knots
from statcv.formula.functions.values import Levels
from statcv.formula.model_frame import ModelFrame
from statcv.protocol.capabilities import AllFolds, HasShortcut, Probe, ShortcutResult
from statcv.protocol.method import FitControl
from statcv.responses.prediction import Prediction

_FEWEST_FOLDS = 3
"""A design that serves fewer folds is not worth decomposing."""


@dataclass(frozen=True, eq=False)
class Shortcut:
    """One model on one set of folds. One design serves them all, or under leave-one-out a few do."""

    frame: ModelFrame
    method: HasShortcut
    rescaling: Rescaling | None
    splits: Splits
    control: FitControl

    def all_folds(
        self,
        keep_coefficients: bool,
        tick: Callable[[int], object],
        probe: Probe | None,
        without: Sequence[Sequence[int]] = (),
    ) -> ShortcutResult | None:
        """The held-out predictions of the folds that the method has exactly, or None if it has none."""
        whole = None
        keep_fits = self.rescaling is not None and not keep_coefficients
        for encoded, request in self._requests(keep_coefficients, keep_fits):
            result = self.method.all_folds(replace(request, tick=tick, probe=probe, without=without))
            if result is None or (keep_fits and result.fits is None):
                continue
            if result.coefficients is not None:
                table = self._coefficients(encoded, request, result.coefficients[result.exact_folds])
                if table is None:
                    return None
                result = replace(result, coefficients=table)
            result = self._finished(encoded, request, result, probe)
            whole = result if whole is None else _merged(whole, result, self.splits, probe)
        return whole

    def on_all_rows(
        self,
        score: Callable[[Prediction], float],
        from_mse: Callable[[Floats], Floats] | None,
        weights: Floats,
    ) -> dict[int, float]:
        """The ``score`` of each exact fold's predictions for all rows.

        If it is a function ``from_mse`` of the mean squared error, least squares need not predict them.
        """
        scores: dict[int, float] = {}
        for encoded, request in self._requests(keep_coefficients=False, keep_fits=True):
            result = self.method.all_folds(request)
            if result is None or (fits := result.fits) is None:
                continue
            folds = np.flatnonzero(result.exact_folds).tolist()
            y = request.rows.response.y
            if from_mse and not self.rescaling and (mse := fits.mse(y, weights)) is not None:
                scores.update(zip(folds, from_mse(mse[folds]), strict=True))
                continue
            ends = np.array([0, len(y)])
            for fold in folds:
                predictions = [fits.predict(fold)]
                if self.rescaling:
                    predictions = [self._restored(request, result, predictions[0], np.array([fold]), ends)]
                scores[fold] = score(*self._with_losses(predictions, encoded, self.splits.rows))
        return scores

    def _requests(self, keep_coefficients: bool, keep_fits: bool) -> Iterator[tuple[EncodedRows, AllFolds]]:
        """A request for each design, beside its rows of positive weight."""
        frame = self.frame
        side = self.frame.right_side
        splits = self.splits
        is_one_out = splits.one_row_each and splits.trains is None and frame.frequencies is None
        if side.gaps or side.parts or (splits.copies is not None and frame.frequencies is None):
            return
        if not is_one_out and (side.unsteady or (keep_coefficients and not side.is_fixed)):
            return
        if frame.frequencies is not None and not frame.frequencies[splits.rows].all():
            return
        whole = frame.training_rows(splits.whole)
        same_columns = all(p in side.unsteady for p in side.used if side.factors[p].stateful)
        for encoded, eligible in self._designs(whole):
            rows = encoded
            if len(encoded) < len(splits.rows):
                counts = splits.whole.frequencies
                if counts is None and frame.frequencies is not None:
                    counts = frame.frequencies[splits.rows]
                rows = replace(encoded, rows=splits.rows, frequencies=counts)
                if rows.unseen_levels():  # each fold would give such rows an average of its own
                    return
            local = splits.local or splits
            training = frame.with_response(rows)
            request = AllFolds(training, local, self.control, eligible, same_columns, keep_coefficients, int)
            yield encoded, replace(request, keep_fits=keep_fits)

    def _designs(self, whole: EncodedRows) -> Iterator[tuple[EncodedRows, Mask]]:
        """Each design, with the folds that have its knots and all its levels."""
        frame = self.frame
        splits = self.splits
        levels = [value.codes for value in frame.design.values.values() if isinstance(value, Levels)]
        if frame.weights is not None and len(whole) < len(splits.rows):
            levels = [(codes + 1) * (frame.weights > 0) for codes in levels or [np.zeros(1, np.intp)]]
        eligible = np.ones(len(splits), dtype=bool)
        for codes in levels:
            eligible &= ~splits.starved(codes)
        if not frame.right_side.unsteady:
            yield whole, eligible
        elif (knots := same_knots(whole, splits.held)) is not None:
            for code in np.flatnonzero(np.bincount(knots[eligible]) >= _FEWEST_FOLDS):
                folds = eligible & (knots == code)
                yield (
                    replace(frame.training_rows(splits.training(int(folds.argmax()))), rows=whole.rows),
                    folds,
                )

    def _coefficients(
        self, encoded: EncodedRows, request: AllFolds, table: pd.DataFrame
    ) -> pd.DataFrame | None:
        if request.same_columns:
            return table
        own = own_coefficients(encoded, self.splits.held[table.index], table.to_numpy())
        if own is None:
            return None
        return pd.DataFrame(own, table.index, table.columns)

    def _finished(
        self, encoded: EncodedRows, request: AllFolds, result: ShortcutResult, probe: Probe | None
    ) -> ShortcutResult:
        splits = self.splits
        held_out = result.held_out
        probed = list(result.probed)
        if self.rescaling and result.fits is not None:
            held_out = [self._restored(request, result, held_out[0], np.arange(len(splits)), splits.bounds)]
            if probe is not None and probed:
                bounds = np.arange(len(probe.folds) + 1) * len(probe.rows)
                probed = [self._restored(request, result, probed[0], probe.folds, bounds)]
        if probe is not None and probed:
            probed = self._with_losses(probed, encoded, probe.rows, len(probe.folds))
        is_whole = not (self.rescaling or self.frame.right_side.unsteady)
        exact = np.flatnonzero(result.exact_folds).tolist() if result.diagnostics else []
        return replace(
            result,
            held_out=self._with_losses(held_out, encoded, splits.held),
            training=self._with_losses(result.training, encoded, splits.rows) if is_whole else [],
            probed=probed,
            fits=None,
            by_fold=[(fold, each) for each in result.diagnostics for fold in exact],
        )

    def _restored(
        self,
        request: AllFolds,
        result: ShortcutResult,
        prediction: Prediction,
        folds: Positions,
        bounds: Positions,
    ) -> Prediction:
        """The prediction on the original scale. Each of the ``folds`` made it between two ``bounds``."""
        assert self.rescaling is not None
        assert result.fits is not None
        y = request.rows.response.y
        weights = request.rows.weights
        fits = result.fits

        def parts() -> Iterator[tuple[slice, Floats]]:
            exact = np.flatnonzero(result.exact_folds[folds])
            for place, errors in zip(exact.tolist(), fits.errors(y, folds[exact]), strict=True):
                errors = request.splits.in_training(errors, folds[place])
                if weights is not None:
                    errors = errors[request.splits.in_training(weights, folds[place]) > 0]
                yield slice(bounds[place], bounds[place + 1]), errors

        return self.rescaling.restored(prediction, parts(), self.control.wanted)

    def _with_losses(
        self, predictions: list[Prediction], encoded: EncodedRows, rows: Positions, times: int = 1
    ) -> list[Prediction]:
        """Finish predictions that are for the same ``rows`` so many ``times`` over."""
        if self.frame.models_first_class:
            predictions = SwapClasses()(predictions)
        if self.control.wanted.isdisjoint(FROM_DISTRIBUTION):
            return predictions
        gain = None if self.rescaling is None else self.rescaling.log_jacobian
        return with_losses(
            predictions, self.frame, encoded.at(np.tile(rows, times)), self.control.wanted, gain
        )


def _merged(
    whole: ShortcutResult, part: ShortcutResult, splits: Splits, probe: Probe | None
) -> ShortcutResult:
    """Add the exact folds of another design. The arrays of ``whole`` are overwritten."""
    pairs = [(whole.held_out, part.held_out, part.exact_folds[splits.fold_of_held])]
    if probe is not None:
        pairs.append(
            (list(whole.probed), list(part.probed), part.exact_folds[probe.folds].repeat(len(probe.rows)))
        )
    for olds, news, taken in pairs:
        for old, new in zip(olds, news, strict=True):
            for name, array in old.arrays().items():
                array[taken] = getattr(new, name)[taken]
    return replace(
        whole,
        exact_folds=whole.exact_folds | part.exact_folds,
        by_fold=[*whole.by_fold, *part.by_fold],
        coefficients=None
        if whole.coefficients is None
        else pd.concat([whole.coefficients, part.coefficients]),
    )
