"""A model fitted to one training set, and the one route by which it predicts held-out rows and new data."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError
from statcv.data.frame import Frame
from statcv.data.ordering import evenly_spaced
from statcv.engine.adjustments import SwapClasses
from statcv.formula.design.encoder import EncodedRows, Encoder
from statcv.formula.design.right_side import Design
from statcv.formula.functions.values import Levels, Numbers
from statcv.formula.model_frame import ModelFrame
from statcv.protocol.capabilities import HasPartialLikelihood
from statcv.protocol.method import Fitted
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Adjustment, Prediction


@dataclass(frozen=True, eq=False)
class FittedModel:
    """All that predicting needs, and no training rows. The ``adjustments`` are applied in turn."""

    encoder: Encoder
    fitted: Fitted
    adjustments: tuple[Adjustment, ...] = ()

    def adjusted(self, adjustment: Adjustment) -> FittedModel:
        return replace(self, adjustments=(*self.adjustments, adjustment))

    def predict(self, design: Design, rows: Positions) -> list[Prediction]:
        """One prediction per candidate for some ``rows`` of a design."""
        new = EncodedRows(self.encoder, design, rows)
        unseen = new.unseen_levels()
        first, *others = self.fitted.predict_path(new)
        predictions = [first.with_diagnostics(*unseen), *others]
        for adjust in self.adjustments:
            predictions = adjust(predictions)
        return predictions

    def predict_frame(self, frame: Frame) -> tuple[Positions, Prediction]:
        """Predict the rows of new data that lack no predictor, and return their positions too.

        An error that is the fault of some rows names them by their positions in the frame.
        """
        design, rows = self.encoder.new_design(frame)
        new = EncodedRows(self.encoder, design, np.arange(len(rows)))
        try:
            (prediction,) = self.predict(design, new.rows)
        except StatcvError as error:
            if error.fault is not None:
                error.in_rows(rows[error.fault.rows], error.fault.cause)
            raise
        return rows, prediction.with_diagnostics(*new.new_clusters())

    def predictor_values(self, frame: Frame, rarest: float) -> tuple[dict[str, Floats], Floats | None]:
        """Return the predictors of complete rows as named numbers, and their offset.

        A factor gives an indicator for each level that has at least the ``rarest`` share of training rows.
        """
        design, _ = self.encoder.new_design(frame)
        columns = {}
        for position, value in design.values.items():
            name = self.encoder.right_side.factors[position].name
            if isinstance(value, Numbers):
                for number, column in enumerate(value.columns):
                    columns[f"{name}[{number}]"] = column
                continue
            codes = {level: code for code, level in enumerate(value.levels)}
            for number, (level, share) in enumerate(self.encoder.shares[position].items()):
                if share >= rarest:
                    columns[f"{name}[{number}]"] = (value.codes == codes.get(level, len(codes))).astype(float)
        return columns, design.offset

    def under_known_levels(
        self, frame: Frame, skipped: Collection[str], most: int
    ) -> Iterator[tuple[Positions, list[Prediction]]]:
        """Yield each factor's rows that have a new level, and their predictions had they each known one.

        At ``most`` so many known levels are tried. The factors that are named in ``skipped`` are left out.
        """
        design, _ = self.encoder.new_design(frame)
        side = self.encoder.right_side
        for position, shares in self.encoder.shares.items():
            value = design.values[position]
            if position in side.labels or side.factors[position].name in skipped or len(shares) < 2:
                continue
            assert isinstance(value, Levels)
            new_codes = [code for code, label in enumerate(value.levels) if label not in shares]
            rows = np.flatnonzero(np.isin(value.codes, new_codes))
            if not len(rows):
                continue
            predictions = []
            for code in evenly_spaced(np.arange(len(shares)), most):
                as_known = replace(value, codes=np.full(len(value.codes), code), levels=tuple(shares))
                changed = replace(design, values={**design.values, position: as_known})
                predictions += self.predict(changed, rows)
            yield rows, predictions

    @property
    def smooths(self) -> list[str]:
        """The names of its smooth terms."""
        return [part.name for part in self.encoder.parts("smooth")]

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of any factor whose effects are absorbed, and so are not listed, by name."""
        if not self.encoder.absorbed_count:
            return {}
        return {self.encoder.absorbed_name: self.encoder.absorbed_count}

    @property
    def cluster_columns(self) -> list[str]:
        """The columns that give the clusters of its random terms, or the levels that it absorbs."""
        side = self.encoder.right_side
        positions = [part.group for part in self.encoder.parts("random") if part.group is not None]
        if side.absorbed is not None and side.absorbs:
            positions.append(side.absorbed)
        return [side.column_names[key] for position in positions for key in side.factors[position].columns]

    def factors_from(self, columns: Collection[object]) -> list[str]:
        """Return the names of its categorical factors that read one of these columns of the data."""
        side = self.encoder.right_side
        names = []
        for position in self.encoder.shares:
            if any(side.column_names[key] in columns for key in side.factors[position].columns):
                names.append(side.names[position])
        return names

    def without_unused_levels(self) -> FittedModel:
        """Return a model that predicts alike, but knows no level that its training rows lacked."""
        return replace(self, encoder=self.encoder.without_unused_levels())


@dataclass(frozen=True, eq=False)
class FoldFit:
    """A fitted model beside the run's rows, so that it can be scored and inspected."""

    model: FittedModel
    frame: ModelFrame
    encoded: EncodedRows
    """The training rows."""
    log_jacobian: Floats | None = None
    """What each row's log density gains on the scale that is scored."""

    @property
    def fitted(self) -> Fitted:
        return self.model.fitted

    @property
    def train(self) -> Training:
        return self.frame.with_response(self.encoded)

    def results(self) -> object:
        return self.fitted.results(self.train)

    def adjusted(self, adjustment: Adjustment) -> FoldFit:
        return replace(self, model=self.model.adjusted(adjustment))

    def predict(self, rows: Positions, wanted: frozenset[str]) -> list[Prediction]:
        predictions = self.model.predict(self.encoded.design, rows)
        if "partial_likelihood" in wanted:
            predictions = self._with_likelihood_gains(predictions, rows)
        return with_losses(predictions, self.frame, self.encoded.at(rows), wanted, self.log_jacobian)

    def _with_likelihood_gains(self, predictions: list[Prediction], rows: Positions) -> list[Prediction]:
        """Score some rows beside the other training rows of their table, with which they share risk sets."""
        assert isinstance(self.fitted, HasPartialLikelihood)
        others = self.encoded.rows[~np.isin(self.encoded.rows, rows)]
        if rows.min() >= self.frame.test_from > 0:
            others = others[:0]
        old, new = (self.frame.with_response(self.encoded.at(each)) for each in (others, rows))
        gains = self.fitted.likelihood_gains(old, new)
        return [replace(each, partial_likelihood=own) for each, own in zip(predictions, gains, strict=True)]


def with_losses(
    predictions: list[Prediction],
    frame: ModelFrame,
    encoded: EncodedRows,
    wanted: frozenset[str],
    log_jacobian: Floats | None = None,
) -> list[Prediction]:
    """Apply each predictive distribution to the observed response, where the metrics want that."""
    if not wanted & {"deviance", "log_score"}:
        return predictions
    gain = 0.0 if log_jacobian is None else log_jacobian[encoded.rows]
    if "log_score" in wanted and np.isposinf(gain).any():
        raise FitError(
            "its density is infinite at the least value of the response, so it has no log score",
            "Use mse, or add a constant inside the transform.",
        )
    observed = frame.with_response(encoded)
    scored = []
    for each in predictions:
        if (distribution := each.distribution) and "deviance" in wanted:
            each = replace(each, deviance=distribution.deviance(observed.response))
        if distribution and "log_score" in wanted:
            density = distribution.log_density(observed.response, observed.prior_weights())
            each = replace(each, log_score=-density - gain)
        scored.append(each)
    return scored


def fitted_model(frame: ModelFrame, encoder: Encoder, fitted: Fitted) -> FittedModel:
    """A fit to some of a frame's rows, as a model that predicts the frame's response."""
    return FittedModel(encoder, fitted, (SwapClasses(),) if frame.models_first_class else ())


@dataclass(eq=False)
class OneClass(Fitted):
    """The fit to training rows that are all of one class. It predicts in the form that the method would."""

    code: int
    classes: int
    predicts: frozenset[str]
    candidates: int

    def predict(self, new: Predictors) -> Prediction:
        label = np.full(len(new), self.code)
        if "probability" in self.predicts:
            return Prediction(
                probability=np.eye(self.classes)[label], label=label if "label" in self.predicts else None
            )
        return Prediction(label=label, decision_value=label - 0.5 if "score" in self.predicts else None)

    def predict_path(self, new: Predictors) -> list[Prediction]:
        return [self.predict(new) for _ in range(self.candidates)]

    def path_df(self, train: Training) -> Floats:
        return np.zeros(self.candidates)

    def results(self, train: Training) -> object:
        raise FitError(
            "These training rows are all of one class, so no model was fitted", "Use stratified folds."
        )
