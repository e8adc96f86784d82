"""A model's response, predictors, weights and offsets on the rows of a run, as R's ``model.frame``."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError, unknown
from statcv.base.notes import Note
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows
from statcv.data.timeline import Timeline
from statcv.folds.splits import Subset
from statcv.formula.design.binding import BoundFormula, bind
from statcv.formula.design.encoder import EncodedRows, Encoder
from statcv.formula.design.imputation import check_observed
from statcv.formula.design.missing import Missing, check_gaps_are_kept, predictor_kinds
from statcv.formula.design.right_side import Design, RightSide, read_vector
from statcv.formula.design.series import Series
from statcv.formula.forecasting import on_lags, series_of
from statcv.formula.functions.values import shared_value
from statcv.formula.left_side import LeftSide
from statcv.formula.model import FormulaModel, short
from statcv.formula.order import ordered, unordered
from statcv.formula.parse.source import is_constant
from statcv.formula.response import interpreted, read_response
from statcv.formula.sampling import are_sampling_weights
from statcv.protocol.capabilities import HasCheck
from statcv.protocol.method import PARTS, Method, Task
from statcv.protocol.training import Training
from statcv.responses.response import Response

Built = TypeVar("Built")
_OFFSETS = ("offset", "exposure")


@dataclass(frozen=True)
class Request:
    """The data of a run, before incomplete rows are dropped. ``.`` leaves out the ``reserved`` columns."""

    frame: Frame
    reserved: frozenset[str]
    timeline: Timeline | None
    refuse_unseen: bool
    missing: Missing = field(default_factory=Missing)
    steps_ahead: int = 1
    """Under forward folds, how many distinct times a prediction may lie beyond the last known response."""
    test_from: int | None = None
    """In an external test, the position of the first test row."""
    positive: object = None
    """The label of the positive class, if the user named one."""
    score_weights: Column | None = None


@dataclass(frozen=True)
class Binding(Generic[Built]):
    """The columns that must be complete for a model, and what to build once the complete rows are known.

    ``optional`` has the columns that it uses but that may have gaps, each with its kind.
    """

    columns: list[Column]
    build: Callable[[Rows], Built]
    optional: list[tuple[Column, str]]


@dataclass(frozen=True)
class Origin:
    """The one column that a response is computed from, and the numbers written in its transform."""

    column: Column
    constants: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """A formula's response and predictors, evaluated on the rows of a run.

    ``weights`` is the product of prior weights and trials.
    """

    text: str
    constants: dict[str, object]
    left_side: LeftSide
    right_side: RightSide
    design: Design
    response: Response
    origin: Origin | None
    weights: Floats | None
    frequencies: Floats | None
    notes: list[Note]
    is_sample: bool = False
    """Whether the prior weights are sampling weights."""
    rescales_weights: bool = False
    """Whether each training set's weights get a mean of 1, since their scale would decide shrinkage."""
    models_first_class: bool = False
    """Whether the first of two classes is the positive one, so that methods are given it as their second."""
    is_smeared: bool = False
    """Whether its formula asks for predictions on the scale that the response had before its transform."""
    test_from: int = 0
    """In an external test, the position of the first test row."""
    series: Series | None = None
    """All the rows in time order, if the formula has lags."""

    @cached_property
    def modelled_response(self) -> Response:
        """The response as a method sees it."""
        if self.models_first_class:
            return self.response.with_classes_swapped()
        return self.response

    @property
    def task(self) -> Task:
        """What a method must be suited to, in order to fit this frame."""
        is_weighted = self.weights is not None or self.frequencies is not None
        return Task(self.response, self.right_side.roles, is_weighted)

    def training_rows(self, train: Subset) -> EncodedRows:
        """Learn an encoder from some rows. As in R, rows of weight zero take no part in a fit."""
        rows, frequencies = train
        if self.frequencies is None or frequencies is None:
            frequencies = None if self.frequencies is None else self.frequencies[rows]
        if present := [values > 0 for values in (frequencies, _at(self.weights, rows)) if values is not None]:
            kept = np.logical_and.reduce(present)
            rows = rows[kept]
            frequencies = _at(frequencies, kept)
        if not len(rows):
            raise FitError("every training row has weight zero")
        return EncodedRows(*Encoder.learn(self.right_side, self.design, rows, frequencies), rows, frequencies)

    def training(self, train: Subset) -> Training:
        return self.with_response(self.training_rows(train))

    def with_response(self, encoded: EncodedRows) -> Training:
        rows = encoded.rows
        data = encoded.design.data
        frequencies = encoded.frequencies
        weights = _at(self.weights, rows)
        response = self.modelled_response.take(rows)
        if self.rescales_weights and weights is not None and weights.any():
            trials = np.ones(len(rows)) if response.trials is None else response.trials
            weights = (
                weights * np.average(trials, weights=frequencies) / np.average(weights, weights=frequencies)
            )
        if frequencies is not None:
            weights = frequencies if weights is None else weights * frequencies
        return Training(
            encoded, response, weights, frequencies, None if data is None else data.take(rows), self.is_sample
        )

    def describe(self, method: Method, hidden: Collection[str] = ()) -> tuple[str, str]:
        """The formula and the kind of fit in words, with their settings except the ``hidden`` ones."""
        settings = {
            name: v for name, v in method.settings().items() if name in method.tunable and v is not None
        }
        constants, parameters = (
            [f"{name} = {short(value)}" for name, value in values.items() if name not in hidden]
            for values in (self.constants, settings)
        )
        where = f", where {', '.join(constants)}" if constants else ""
        return self.text + where, ", ".join([method.title(self.response), *parameters])


def _at(values: Floats | None, rows: Positions) -> Floats | None:
    if values is None:
        return None
    return values[rows]


def bind_frame(model: FormulaModel, request: Request) -> Binding[tuple[ModelFrame, Method]]:
    """Match a model to the data. What is built is its frame, and the method that suits its response."""
    vectors = {role: request.frame.vector(given, role) for role, given in model.vectors.items()}
    named = {role: given for role, given in model.vectors.items() if isinstance(given, str)}
    carried = [name for role, name in named.items() if role in _OFFSETS]
    reserved = {*request.reserved, *named.values()}
    formula = bind(
        model.formula,
        request.frame,
        reserved,
        request.timeline,
        carried,
        model.method.accepts,
        model.method.cause,
    )
    predictors = {key for factor in formula.factors for key in factor.columns}
    kinds = predictor_kinds(formula, request.frame.positions)
    optional = {} if request.missing.how == "drop" else kinds
    check_gaps_are_kept(formula, optional)
    right_side = RightSide(
        formula.terms,
        formula.factors,
        formula.offsets,
        formula.keeps_span,
        formula.fixed_to_rows,
        column_names={key: column.name for key, column in formula.columns.items()},
        dates=frozenset(key for key, column in formula.columns.items() if column.kind == "M"),
        offset_columns={role: named.get(role) for role in _OFFSETS if role in vectors},
        response_columns=tuple(
            formula.columns[k].name for k in formula.response.columns if k not in predictors
        ),
        coding=model.method.coding,
        refuse_unseen=request.refuse_unseen,
        missing=request.missing,
        optional=optional,
        parts=formula.parts,
        zero_offsets=formula.zero_offsets,
    )
    return Binding(
        [*(column for key, column in formula.columns.items() if key not in optional), *vectors.values()],
        lambda rows: _build(model, formula, right_side, vectors, rows, request),
        [(formula.columns[key], kind) for key, kind in optional.items()],
    )


def _build(
    model: FormulaModel,
    formula: BoundFormula,
    side: RightSide,
    vectors: dict[str, Column],
    rows: Rows,
    request: Request,
) -> tuple[ModelFrame, Method]:
    weights = {role: read_vector(role, vectors[role], rows) for role in vectors if role not in _OFFSETS}
    family = model.method.family
    written, notes = read_response(
        formula, rows, family is not None and family.name == "binomial", request.test_from
    )
    response = interpreted(
        written, model.method, model.method.name or model.kind, weights.get("weights"), side.roles
    )
    levels = model.method.order
    response, on_order = (
        unordered(response, model.kind == "formula") if levels is None else ordered(response, levels)
    )
    notes += on_order
    if family is not None:
        notes += response.check_range(family, rows, "weights" in weights)
    frequencies = weights.pop("freq_weights", None)
    factors = [*weights.values(), *([] if written.trials is None else [written.trials])]
    method = model.method.suited_to(Task(response, side.roles, bool(factors) or frequencies is not None))
    given = [*vectors, *(["offset"] if formula.offsets or formula.zero_offsets else [])]
    _check_accepted(model.kind, method, response, given, side)
    table = {key: rows.take(column) for key, column in formula.columns.items()}
    side = replace(side, gaps=frozenset(key for key in side.optional if table[key].missing.any()))
    if side.missing.how == "keep" and side.used and method.takes_missing is False:
        raise StatcvError(
            f"{method.name or model.kind} cannot take missing values, so missing='keep' cannot apply. Fill "
            "them with missing='median', or use statcv.estimator with a pipeline that has an imputer."
        )
    for key in sorted(side.gaps):
        check_observed(table[key], slice(None), "row")
    values, doubts = ({}, []) if side.coding == "none" else side.checked_values(table, rows, method.absorbs)
    if side.coding == "none" and side.refuse_unseen:  # The terms are needed only to know their levels.
        values = {place: shared_value(factor, table, rows) for place, factor in enumerate(side.factors)}
    side = side.absorbing(values, method.absorbs)
    is_sample = False
    weights_are_trials = written.trials is None and response.trials is not None
    if "weights" in weights and not weights_are_trials:
        scored = (
            None
            if request.score_weights is None
            else read_vector("score_weights", request.score_weights, rows)
        )
        is_sample = are_sampling_weights(weights["weights"], scored, method.family, response, side.parts)
    # Smooths and random effects would take sampling weights for counts of rows, and hardly be shrunk.
    rescales_weights = False
    if is_sample and side.parts:
        rescales_weights = response.weight_meaning(method.family) == "sampling"
    sources = () if formula.is_survival else formula.response.columns
    series = None
    if formula.lags and request.timeline is not None:
        series = series_of(formula, method, response, vectors, rows, request.timeline, request.steps_ahead)
        series.check_feedback(request.steps_ahead)
        notes += on_lags(series, side)
    frame = ModelFrame(
        text=" ".join(model.formula.text.split()),
        constants={name: value for name, value in formula.variables.items() if is_constant(value)},
        left_side=_left_side(model, formula),
        right_side=side,
        design=side.design(table, values, vectors, rows),
        response=response,
        origin=Origin(table[sources[0]], formula.response_constants) if len(sources) == 1 else None,
        weights=np.multiply.reduce(factors) if factors else None,
        frequencies=frequencies,
        notes=[*formula.notes, *notes, *doubts],
        models_first_class=response.is_reversed_by(request.positive),
        is_smeared=formula.is_smeared,
        is_sample=is_sample,
        rescales_weights=rescales_weights,
        test_from=int(np.searchsorted(rows.kept, request.test_from or 0)),
        series=series,
    )
    if isinstance(method, HasCheck):
        frame.notes.extend(method.check(frame.training(Subset(np.arange(rows.n), None))))
    return frame, method


def _left_side(model: FormulaModel, formula: BoundFormula) -> LeftSide:
    weight_columns = {}
    for role, given in model.vectors.items():
        if role not in _OFFSETS:
            weight_columns[role] = given if isinstance(given, str) else None
    names = {key: formula.columns[key].name for key in formula.response.columns}
    return LeftSide(formula.response, names, formula.response_is_row_wise, weight_columns)


def _check_accepted(kind: str, method: Method, response: Response, given: list[str], side: RightSide) -> None:
    """Refuse whatever the method has not declared, so that nothing can be ignored silently."""
    name = method.name or ("A bare formula" if kind == "formula" else kind)
    for part in side.parts:
        if part.role not in method.accepts:
            raise StatcvError(f"{name} cannot fit {part.name}. {PARTS[part.role]}")
    for argument, written in method.named_terms.items():
        if lacking := [each for each in written if side.term_named(each) is None]:
            known = [":".join(side.names[p] for p in term) for term in side.terms if term]
            raise unknown("term", lacking[0], known, f" in {argument}=")
    for role in given:
        if role in _OFFSETS and role not in method.accepts:
            raise StatcvError(f"{name} cannot use an {role}. Remove it, or make it a predictor.")
        if role not in method.accepts:
            raise StatcvError(f"{name} takes no {role}. Leave them out, or use another model.")
    if response.trials is not None and "trials" not in method.responses:
        raise StatcvError(f"{name} needs one class per row, not counts. Use glm(..., family='binomial').")
    if response.kind not in method.responses:
        raise response.wrong_model(name, method.responses, has_parts=False)
    if method.needs_predictors and not side.used:
        raise StatcvError(
            f"{name} needs at least one predictor. For the null model, use the formula 'y ~ 1'."
        )
