"""A final model as a model whose fit is already made, so that the usual run can score it on other rows."""

from __future__ import annotations

import copy
import math
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np

from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Note, gather
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.engine.adjustments import KeepLabels
from statcv.engine.bound import BoundModel, Procedure, SingleModel
from statcv.engine.fit import FoldFit
from statcv.engine.fitted_model import FittedModel
from statcv.engine.rescaling import Rescaling, ToOriginalScale
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Subset
from statcv.formula.design.encoder import EncodedRows
from statcv.formula.design.right_side import read_vector
from statcv.formula.left_side import LeftSide
from statcv.formula.model_frame import Binding, ModelFrame, Request
from statcv.numerics.families import Family
from statcv.procedures.reduced import null_model
from statcv.protocol.capabilities import HasSurvival
from statcv.protocol.method import FitControl, Fitted, Method
from statcv.protocol.training import Training
from statcv.responses.numbers import Numeric
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response

_NO_ROWS = np.arange(0)


@dataclass(frozen=True)
class Guess:
    """The one prediction that a model with no predictors makes for every row, on the original scale.

    It stands in for that model's residuals, which would give away the training rows' responses.
    """

    mean: float
    median: float | None
    q: float | None

    def __call__(self, predictions: list[Prediction]) -> list[Prediction]:
        (each,) = predictions
        count = len(np.asarray(each.mean))
        mean, median, q = (None if value is None else np.full(count, value) for value in astuple(self))
        return [replace(each, mean=mean, median=median, q=q)]


@dataclass(frozen=True, eq=False, kw_only=True)
class TestRecord:
    """What a final model needs, beyond its predictions, to be scored on other rows. It holds no rows."""

    left_side: LeftSide
    modelled: Response
    """The response as the formula writes it, on no rows."""
    description: str
    title: str
    predicts: frozenset[str]
    default_metric: str
    family: Family | None
    follows_threshold: bool
    """Whether the run's threshold decides its classes. If not, it decides them itself."""
    rescales_weights: bool
    horizon: float | None
    """For censored times, a time to which the training rows were followed."""
    baseline: FittedModel | None
    """The model with no predictors, fitted to the same rows, unless that fit failed."""
    guess: Guess | None

    @classmethod
    def of(
        cls, model: BoundModel, fit: FoldFit, train: Subset, control: RunControl, follows_threshold: bool
    ) -> TestRecord:
        """Make the record of a model, given its ``fit`` to the rows ``train``."""
        record = cls._of_frame(model, fit.frame, train, control)
        baseline, guess = _fit_baseline(model, train, control)
        predicts = model.predicts
        if "log_score" in predicts and not _prepared_for_log_score(fit):
            predicts -= {"log_score"}
        return replace(
            record, predicts=predicts, follows_threshold=follows_threshold, baseline=baseline, guess=guess
        )

    @classmethod
    def without_baseline(cls, model: BoundModel, train: Subset, control: RunControl) -> TestRecord:
        """Make the record of a model that was fitted from sums, and is bound only to a sample, ``train``."""
        return cls._of_frame(model, model.members[0].frame, train, control)

    @classmethod
    def _of_frame(
        cls, model: BoundModel, frame: ModelFrame, train: Subset, control: RunControl
    ) -> TestRecord:
        return cls(
            left_side=frame.left_side.learned(frame.design.table, train.rows, len(frame.response.classes)),
            modelled=frame.response.take(_NO_ROWS),
            description=model.description,
            title=model.title,
            predicts=model.predicts,
            default_metric=model.default_metric,
            family=model.family,
            follows_threshold=True,
            rescales_weights=frame.rescales_weights,
            horizon=next(iter(control.horizons), None),
            baseline=None,
            guess=None,
        )


def _prepared_for_log_score(fit: FoldFit) -> bool:
    """Have a fit estimate its dispersion, and say whether it can then give a log score."""
    try:
        return fit.fitted.prepare_log_score(fit.train)
    except FitError:  # It has left no degrees of freedom.
        return False


def _fit_baseline(
    model: BoundModel, train: Subset, control: RunControl
) -> tuple[FittedModel | None, Guess | None]:
    """Fit the model with no predictors. If it has a transform, return its one prediction in place of that."""
    try:
        fit = null_model(model, "").fit(train, control)
        _prepared_for_log_score(fit)
        baseline = fit.model.without_unused_levels()
        if _transform(baseline) is None or fit.encoded.offset is not None:
            return baseline, None
        (first,) = baseline.predict(fit.encoded.design, train.rows[:1])
    except (StatcvError, np.linalg.LinAlgError, ArithmeticError):
        return None, None
    mean, median, q = (None if each is None else each.item() for each in (first.mean, first.median, first.q))
    assert mean is not None
    return replace(baseline, adjustments=()), Guess(mean, median, q)


def _transform(model: FittedModel) -> ToOriginalScale | None:
    return next((each for each in model.adjustments if isinstance(each, ToOriginalScale)), None)


@dataclass(frozen=True, eq=False)
class _NoFitting(Method):
    """The method whose fit is one that was made before, whatever rows it is given."""

    fitted: Fitted
    words: str

    def title(self, response: Response) -> str:
        return self.words

    def fit(self, train: Training, control: FitControl) -> Fitted:
        fitted = copy.copy(self.fitted)
        fitted.diagnostics = ()  # they were said when it was fitted, and its summary has them
        fitted.choice = {}
        if isinstance(fitted, HasSurvival):
            return fitted.for_run(control)
        return fitted


@dataclass(frozen=True, eq=False, kw_only=True)
class TestedModel(SingleModel):
    """A final model that is bound to test rows. It has no training rows, and learns nothing."""

    model: FittedModel
    decides_classes: bool
    baseline: TestedModel | None = None

    @property
    def has_own_threshold(self) -> bool:
        return self.decides_classes

    def fit(self, train: Subset, control: RunControl) -> FoldFit:
        """Return the kept fit, whose adjustments already hold its threshold and its scale."""
        fit = self.fit_own_scale(train, control)
        if self.rescaling is None:
            return fit
        return replace(fit, log_jacobian=self.rescaling.log_jacobian)

    def fit_own_scale(self, train: Subset, control: RunControl) -> FoldFit:
        encoded = EncodedRows(self.model.encoder, self.frame.design, _NO_ROWS)
        fitted = self.method.fit(self.frame.with_response(encoded), control)
        fit = FoldFit(replace(self.model, fitted=fitted), self.frame, encoded)
        if self.decides_classes:
            return fit.adjusted(KeepLabels())
        return fit

    def kept_baseline(self) -> BoundModel:
        if self.baseline is None:
            raise StatcvError("The model with no predictors could not be fitted to the training rows.")
        return self.baseline


@dataclass(frozen=True, eq=False, repr=False)
class AlreadyFitted(Procedure):
    """The recipe that stands for a final model in a run. ``scored`` is its response on no rows."""

    model: FittedModel
    scored: Response
    record: TestRecord

    def name(self, detailed: bool = False) -> str:
        return self.record.description

    def bind(self, request: Request) -> Binding[BoundModel]:
        frame = request.frame
        side = self.model.encoder.right_side
        left = self.record.left_side.columns(frame)
        weights = self.record.left_side.weights(frame)
        right = self.model.encoder.new_columns(frame, " in the test data")
        complete = [column for key, column in right.items() if key not in side.optional]
        optional = [(column, side.optional[key]) for key, column in right.items() if key in side.optional]
        build = partial(self._build, left, weights)
        return Binding([*left.values(), *complete, *weights.values()], build, optional)

    def _build(self, left: dict[str, Column], weights: dict[str, Column], rows: Rows) -> TestedModel:
        record = self.record
        frame = self._frame(left, weights, rows)
        response, rescaling = self._on_scored_scale(frame.response, left, rows)
        bound = TestedModel(
            frame,
            _NoFitting(self.model.fitted, record.title, family=record.family),
            model=self.model,
            decides_classes=not record.follows_threshold,
            response=response,
            description=record.description,
            title=record.title,
            predicts=record.predicts,
            notes=[*frame.notes, *self._on_new_clusters(frame)],
            origin=None,
            family=record.family,
            is_weighted=bool(weights),
            frequencies=frame.frequencies,
            rescaling=rescaling,
            default_metric=record.default_metric,
            followed_until=math.inf if record.horizon is None else record.horizon,
        )
        return replace(bound, baseline=self._baseline(bound, rows))

    def _frame(self, left: dict[str, Column], weights: dict[str, Column], rows: Rows) -> ModelFrame:
        """Compute the response, the weights and the design on the complete test rows."""
        record = self.record
        values = {role: read_vector(role, column, rows) for role, column in weights.items()}
        prior = values.get("weights")
        response, notes = record.left_side.read(record.modelled, left, prior, rows)
        if record.family is not None:
            notes += response.check_range(record.family, rows, prior is not None)
        return ModelFrame(
            text=record.description,
            constants={},
            left_side=record.left_side,
            right_side=self.model.encoder.right_side,
            design=self.model.encoder.design_on(rows),
            response=response,
            origin=None,
            weights=prior,
            frequencies=values.get("freq_weights"),
            notes=notes,
            rescales_weights=record.rescales_weights,
        )

    def _on_scored_scale(
        self, modelled: Response, left: dict[str, Column], rows: Rows
    ) -> tuple[Response, Rescaling | None]:
        """Return the response as it is scored: as modelled, as 0 and 1, or before its transform."""
        restore = _transform(self.model)
        if restore is not None:
            (column,) = left.values()
            original = Numeric(self.scored.name, rows.take(column).numbers("The response"))
            return original, Rescaling.of(restore.transform, original.y, self.record.family)
        if modelled.classes != self.scored.classes:
            return Numeric(self.scored.name, modelled.y.astype(float)), None
        return modelled, None

    def _baseline(self, bound: TestedModel, rows: Rows) -> TestedModel | None:
        model = self.record.baseline
        if model is None:
            return None
        if self.record.guess is not None:
            model = model.adjusted(self.record.guess)
        frame = replace(
            bound.frame, right_side=model.encoder.right_side, design=model.encoder.design_on(rows)
        )
        method = _NoFitting(model.fitted, "no predictors", family=self.record.family)
        return replace(bound, frame=frame, method=method, model=model, decides_classes=False)

    def _on_new_clusters(self, frame: ModelFrame) -> list[Note]:
        every_row = np.arange(len(frame.response.y))
        found = EncodedRows(self.model.encoder, frame.design, every_row).new_clusters()
        ids = [each.subject for each in found]
        return gather(((0, each) for each in found), lambda _: "the test data", "row", id_columns=ids)
