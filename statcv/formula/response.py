"""The left side of a formula, encoded once for every fold and model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note
from statcv.data.frame import Rows
from statcv.data.suspects import check_text
from statcv.formula.binding import BoundFormula
from statcv.formula.expression import Expression, Memory, Table
from statcv.formula.values import Levels, evaluate

MOST_CLASSES = 500
_CLASS_CODINGS = ({0.0, 1.0}, {1.0, 2.0}, {-1.0, 1.0})
_SUCCESS = ("failure", "success")


@dataclass(frozen=True, eq=False)
class Response:
    """``y`` holds numbers, or class numbers from 0, or each row's share of successes in its ``trials``."""

    name: str
    y: Floats
    classes: tuple[Any, ...] = ()
    trials: Floats | None = None

    @property
    def kind(self) -> str:
        if not self.classes:
            return "numeric"
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def has_labels(self) -> bool:
        return bool(self.classes) and self.trials is None

    def guessed(self) -> Response:
        """As a bare formula reads it: 0/1, 1/2 and -1/1 are two classes."""
        if (
            not self.classes
            and self.y.min() >= -1
            and self.y.max() <= 2
            and set(np.unique(self.y)) in _CLASS_CODINGS
        ):
            return self.as_classes()
        return self

    def as_numbers(self, model: str) -> Response:
        if not self.classes or (self.has_labels and self.classes == (False, True)):
            return Response(self.name, self.y.astype(float))
        raise StatcvError(
            f"{model} needs a numeric response, but {self.name} has classes ({listing(self.classes, 4)}). "
            "Use logit, mnlogit or a binomial glm."
        )

    def as_classes(self) -> Response:
        if self.classes:
            return self
        values, codes = np.unique(self.y, return_inverse=True)
        if len(values) > 2 and ((values != np.round(values)).any() or len(values) > max(len(codes) / 4, 10)):
            raise StatcvError(
                f"The response {self.name} is numeric, with {len(values):,} distinct values, but this model "
                f"predicts classes. Use a regression model, or write factor({self.name}) if they are classes."
            )
        whole = (values == np.round(values)).all()
        return _classified(self.name, codes, tuple((values.astype(int) if whole else values).tolist()))

    def as_binomial(self, model: str, trials: Floats | None) -> Response:
        """Two classes, or proportions of ``trials``."""
        if not self.classes and self.y.min() >= 0 and self.y.max() <= 1 and (self.y % 1 != 0).any():
            return replace(self, classes=_SUCCESS, trials=np.ones_like(self.y) if trials is None else trials)
        count = len(self.classes or np.unique(self.y))
        if count > 2:
            raise StatcvError(
                f"{model} needs two classes, a proportion or cbind(successes, failures), but {self.name} has "
                f"{count:,} distinct values. Use mnlogit for more classes, and ols or glm for numbers."
            )
        return self.as_classes()


def read_response(formula: BoundFormula, rows: Rows, sum_means_counts: bool) -> tuple[Response, list[Note]]:
    expression = formula.response
    name = expression.name
    if formula.is_sum and not sum_means_counts:
        raise StatcvError(
            f"The response {name} is ambiguous. Write I({name}) for a sum, or cbind() for counts."
        )
    table = {key: rows.take(formula.columns[key]) for key in expression.columns}
    is_text = expression.bare_column and table[expression.code].text
    notes = check_text(table[expression.code], rows) if is_text else []
    if expression.stateful:
        notes.append(
            Note(f"The response {name} was computed once on all rows, so that all folds share one scale.")
        )
    value = evaluate(expression, table, Memory(), rows)
    if isinstance(value, Levels):
        codes, classes = value.codes, value.levels
        if _has_no_order(expression, table, classes):  # R sorts "no" before "Yes"
            order = sorted(
                range(len(classes)), key=lambda code: (classes[code].casefold(), classes[code].swapcase())
            )
            codes, classes = np.argsort(order)[codes], tuple(classes[code] for code in order)
        return _classified(name, codes, classes), notes
    if len(value.columns) == 1:
        return Response(name, value.columns[0]), notes
    return _counts(name, value.columns, rows), notes


def _has_no_order(expression: Expression, table: Table, classes: tuple[Any, ...]) -> bool:
    """Whether the classes are text, bare or as in ``factor(y)``, with no argument that could order them."""
    is_text = all(column.text for column in table.values()) and all(isinstance(c, str) for c in classes)
    return is_text and "," not in expression.code


def _classified(name: str, codes: Floats, classes: tuple[Any, ...]) -> Response:
    if len(classes) < 2:
        raise StatcvError(
            f"The response {name} is {classes[0]!r} in every complete row, so there is nothing to predict. "
            "Use rows with at least two classes."
        )
    if len(classes) > min(MOST_CLASSES, max(0.75 * len(codes), 2)):
        raise StatcvError(
            f"The response {name} has {len(classes):,} classes in {len(codes):,} rows; the limit is "
            f"{MOST_CLASSES}, with several rows each. If it holds numbers as text, convert it; else merge "
            "classes."
        )
    return Response(name, codes, classes)


def _counts(name: str, columns: Floats, rows: Rows) -> Response:
    if len(columns) != 2:
        raise StatcvError(
            f"The response {name} has {len(columns)} columns. Give one, or cbind(successes, failures)."
        )
    negative = np.flatnonzero((columns < 0).any(axis=0))
    if len(negative):
        raise StatcvError(
            f"The response {name} has a negative count in {rows.name(negative)}. Correct or drop those rows."
        )
    trials = columns.sum(axis=0)
    return Response(
        name, np.divide(columns[0], trials, out=np.zeros_like(trials), where=trials > 0), _SUCCESS, trials
    )
