"""What every model of one formula shares: its weights and offsets, and the sample they make."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask, Positions
from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Note, doubt
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows, complete_rows
from statcv.formula.binding import BoundFormula, bind
from statcv.formula.design import Coding, Design
from statcv.formula.response import Response, read_response
from statcv.formula.source import Formula, is_constant, mentioned_names
from statcv.models.protocol import Binding, BoundModel, Fit, Model, Origin, Request
from statcv.numerics.families import Family
from statcv.protocol.prediction import Prediction

VECTORS = ("weights", "freq_weights", "offset", "exposure")
_NO_TRIALS = (
    "Each row is scored as one trial that succeeds or fails, so its errors are not those of the proportion. "
    "Give the numbers of trials as weights=, or use cbind()."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """A formula and its vectors on the rows of a run. ``weights`` multiply all kinds, and trials."""

    text: str
    design: Design
    response: Response
    origin: Origin | None
    weights: Floats | None
    frequencies: Floats | None
    offset: Floats | None
    offset_sources: dict[str, Any]
    notes: list[Note]
    index: pd.Index

    def training(self, train: Positions) -> Positions:
        """As in R, rows of weight zero take no part in a fit."""
        train = train if self.weights is None else train[self.weights[train] > 0]
        if not len(train):
            raise FitError("every training row has weight zero")
        return train

    def weights_of(self, rows: Positions) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def count(self, rows: Positions) -> float:
        """The number of observations that rows stand for."""
        return len(rows) if self.frequencies is None else float(self.frequencies[rows].sum())

    def precision(self, rows: Positions) -> Any:
        """The prior weights, which divide a row's variance."""
        if self.weights is None:
            return 1.0
        if self.frequencies is None:
            return self.weights[rows]
        return np.divide(
            self.weights, self.frequencies, out=np.ones_like(self.weights), where=self.frequencies > 0
        )[rows]


def at(values: Floats | None, rows: Positions) -> Floats | None:
    return None if values is None else values[rows]


@dataclass(frozen=True, eq=False, repr=False)
class FormulaModel(Model):
    """A subclass gives `learner`. ``kind`` is the name of the function that made it."""

    kind: str
    formula: Formula
    _: KW_ONLY
    family: Family | None = None
    weights: Any = None
    freq_weights: Any = None
    offset: Any = None
    exposure: Any = None

    tunable: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for role in VECTORS:
            object.__setattr__(self, role, copy.copy(getattr(self, role)))

    def learner(self, sample: Sample) -> BoundModel:
        raise NotImplementedError

    def interpret(self, response: Response, weights: Floats | None) -> Response:
        """The response as this model reads it: as its family needs, or else as it looks."""
        if self.family is None:
            return response.guessed()
        if self.family.name == "binomial":
            return response.as_binomial(self.kind, weights)
        return response.as_numbers(self.kind if self.kind != "glm" else f"The {self.family.name} family")

    def settings(self) -> dict[str, Any]:
        """The arguments that were given, as short values."""
        vectors = {role: getattr(self, role) for role in VECTORS}
        named = {role: v if isinstance(v, str) else "..." for role, v in vectors.items() if v is not None}
        return {**{name: getattr(self, name) for name in self.tunable}, **named}

    def name(self, detailed: bool = False) -> str:
        text = " ".join(self.formula.text.split()) if "\n" in self.formula.text else self.formula.text
        constants = {name: value for name, value in self.formula.variables.items() if is_constant(value)}
        details = {**self.settings(), **constants} if detailed else {}
        arguments = "".join(
            f", {name}={_short(value)}" for name, value in details.items() if value is not None
        )
        return text if self.kind == "formula" and not arguments else f"{self.kind}({text}{arguments})"

    def formula_variables(self) -> list[str]:
        return [name for name in mentioned_names(self.formula.text) if name not in self.tunable]

    def parameters(self) -> dict[str, Any]:
        variables = {name: self.formula.variables.get(name) for name in self.formula_variables()}
        return {**variables, **{name: getattr(self, name) for name in self.tunable}}

    def with_parameters(self, values: Mapping[str, Any]) -> FormulaModel:
        own = {name: value for name, value in values.items() if name in self.tunable}
        variables = {name: value for name, value in values.items() if name not in own}
        return replace(self, formula=self.formula.with_variables(variables), **own)

    def bind(self, request: Request) -> Binding:
        given = {role: getattr(self, role) for role in VECTORS if getattr(self, role) is not None}
        vectors = {role: request.frame.vector(value, role) for role, value in given.items()}
        named = {role: value for role, value in given.items() if isinstance(value, str)}
        carried = [name for role, name in named.items() if role in ("offset", "exposure")]
        formula = bind(
            self.formula, request.frame, {*request.reserved, *named.values()}, request.time, carried
        )
        return Binding(
            [*formula.columns.values(), *vectors.values()],
            lambda rows: self.learner(self._sample(formula, vectors, rows, request.refuse_unseen)),
        )

    def _sample(
        self, formula: BoundFormula, vectors: dict[str, Column], rows: Rows, refuse_unseen: bool
    ) -> Sample:
        values = {role: read_vector(role, column, rows) for role, column in vectors.items()}
        is_binomial = self.family is not None and self.family.name == "binomial"
        written, notes = read_response(formula, rows, sum_means_counts=is_binomial)
        response = self.interpret(written, values.get("weights"))
        notes += _check_range(response, self.family, rows, "weights" in values)
        design = Design(formula, rows, refuse_unseen)
        if "freq_weights" in values:
            notes.append(
                Note("freq_weights affect only the fit. Give them as score_weights too, to weigh the errors.")
            )
        sources = formula.response.columns
        constants = [
            f"{name} = {_short(value)}" for name, value in formula.variables.items() if is_constant(value)
        ]
        return Sample(
            text=" ".join(self.formula.text.split())
            + (f", where {', '.join(constants)}" if constants else ""),
            design=design,
            response=response,
            origin=Origin(design.table[sources[0]], formula.response_constants)
            if len(sources) == 1
            else None,
            weights=_combined(np.multiply, values.get("weights"), values.get("freq_weights"), written.trials),
            frequencies=values.get("freq_weights"),
            offset=_combined(np.add, design.offset, values.get("offset"), values.get("exposure")),
            offset_sources={role: getattr(self, role) for role in ("offset", "exposure") if role in values},
            notes=[*formula.notes, *notes, *design.notes],
            index=rows.index,
        )


def _short(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return f"{value:g}" if isinstance(value, float) else str(value)


def _combined(operation: Any, *vectors: Floats | None) -> Floats | None:
    present = [vector for vector in vectors if vector is not None]
    return operation.reduce(present) if present else None


def read_vector(role: str, column: Column, rows: Rows) -> Floats:
    """Weights or an offset on the complete rows. An exposure comes back as its log."""
    values = rows.take(column).numbers(role)
    least = {"offset": "", "exposure": " and above zero"}.get(role, " and not negative")
    allowed = np.isfinite(values) & (
        True if role == "offset" else values > 0 if role == "exposure" else values >= 0
    )
    if not allowed.all():
        raise StatcvError(
            f"{role} must be finite{least}, but {column.name!r} is not in "
            f"{rows.name(np.flatnonzero(~allowed))}. Correct or drop those rows."
        )
    if role.endswith("weights") and not values.any():
        raise StatcvError(f"{role} are all zero. Give some rows a positive weight.")
    return np.log(values) if role == "exposure" else values


def _check_range(response: Response, family: Family | None, rows: Rows, weighted: bool) -> list[Note]:
    if family is None or family.name == "gaussian":
        return []
    y, name = response.y, response.name
    if family.name == "binomial":
        counts = y * response.trials if response.trials is not None else y
        if np.allclose(counts, np.round(counts), atol=0.01):
            return []
        remedy = "Check them." if weighted else _NO_TRIALS
        return [doubt(f"The response {name} does not make whole numbers of successes. {remedy}")]
    needs_positive = family.name in ("gamma", "inverse_gaussian") or (
        family.name == "tweedie" and (family.parameter or 0) >= 2
    )
    bad: Mask = y <= 0 if needs_positive else y < 0
    if bad.any():
        fault = (
            "is zero or negative"
            if needs_positive
            else "has a negative count"
            if family.is_discrete
            else "is negative"
        )
        raise StatcvError(
            f"The response {name} {fault} in {rows.name(np.flatnonzero(bad))}, which this model's family "
            "does not allow. Correct or drop those rows, or use another family."
        )
    if family.is_discrete and (y % 1 != 0).any():
        return [
            doubt(f"The response {name} is not a whole count. For a rate, model the count with exposure=.")
        ]
    return []


class SampleLearner(BoundModel):
    def __init__(
        self, sample: Sample, title: str, provides: frozenset[str], family: Family | None = None
    ) -> None:
        self.sample, self.provides, self.family = sample, provides, family
        self.response, self.origin, self.notes = sample.response, sample.origin, sample.notes
        self.title, self.description = title, f"{sample.text} ({title})"


class MatrixFit(Fit):
    """A fit that predicts from a design matrix. A subclass gives `from_matrix`."""

    def __init__(self, sample: Sample, coding: Coding) -> None:
        self.sample, self.coding = sample, coding

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        raise NotImplementedError

    def with_losses(self, prediction: Prediction, rows: Positions) -> Prediction:
        """Add the deviance and log score, which need the observed values."""
        return prediction

    def predict(self, rows: Positions) -> Prediction:
        return self.with_losses(self._prediction(self.coding, at(self.sample.offset, rows), rows), rows)

    def predict_new(self, frame: Frame) -> tuple[Positions, Prediction]:
        table = self.sample.design.new_table(frame)
        vectors = {}
        for role, source in self.sample.offset_sources.items():
            if not isinstance(source, str):
                raise StatcvError(
                    f"The {role} was given as values, so new rows have none. Give it as a column name."
                )
            vectors[role] = frame.column(source, " in the new data")
        rows, _ = complete_rows(frame, [*table.values(), *vectors.values()])
        coding, offset = self.coding.on_new_rows(
            {key: rows.take(column) for key, column in table.items()}, rows
        )
        offset = _combined(
            np.add, offset, *(read_vector(role, column, rows) for role, column in vectors.items())
        )
        return rows.kept, self._prediction(coding, offset, np.arange(rows.n))

    def _prediction(self, coding: Coding, offset: Floats | None, rows: Positions) -> Prediction:
        unseen = coding.unseen(rows)
        prediction = self.from_matrix(coding.matrix(rows), offset, rows)
        return replace(prediction, diagnostics=(*unseen, *prediction.diagnostics)) if unseen else prediction


def refuse_extras(sample: Sample, kind: str) -> None:
    """For models that take neither offsets nor counts of successes."""
    if sample.offset is not None:
        raise StatcvError(f"{kind} cannot use an offset. Remove it, or make it a predictor.")
    if sample.response.trials is not None:
        raise StatcvError(f"{kind} needs one class per row, not counts. Use glm(..., family='binomial').")


def require_predictors(sample: Sample, kind: str) -> None:
    if not sample.design.values:
        raise StatcvError(
            f"{kind} needs at least one predictor. For the null model, use the formula 'y ~ 1'."
        )
