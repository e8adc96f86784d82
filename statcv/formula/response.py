"""The left side of a formula, encoded once for every fold and model."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note
from statcv.data.frame import Rows
from statcv.formula.checks.columns import check_columns
from statcv.formula.design.binding import BoundFormula
from statcv.formula.functions.expression import Expression, Memory, TermColumns
from statcv.formula.functions.transforms import BoxCox
from statcv.formula.functions.values import Levels, evaluate, shared_value
from statcv.protocol.method import Method, Task
from statcv.responses.classes import Classes, Ordered
from statcv.responses.competing import CompetingRisks
from statcv.responses.measured import MEASURED
from statcv.responses.numbers import Numeric
from statcv.responses.response import Response
from statcv.responses.survival import Survival
from statcv.responses.trials import Trials

MOST_CLASSES = 500
_CLASS_CODINGS = ({0.0, 1.0}, {1.0, 2.0}, {-1.0, 1.0})


def interpreted(
    response: Response, method: Method, name: str, weights: Floats | None, roles: frozenset[str]
) -> Response:
    """The response as a method takes it. Where the method leaves it open, 0/1, 1/2 and -1/1 are classes."""
    family = method.family
    y = response.y
    if response.kind not in MEASURED or MEASURED.isdisjoint(method.responses):
        _check_kind(response, method.suited_to(Task(response, roles)), name)
        return response
    if family is not None and family.name == "binomial":
        return _as_binomial(response, name, weights)
    if "numeric" not in method.responses:
        return _as_classes(response)
    if family is not None or method.responses == {"numeric"}:
        return _as_numbers(response, f"The {family.name} family" if family and name == "glm" else name)
    is_coded = y.min() >= -1 and y.max() <= 2 and set(np.unique(y)) in _CLASS_CODINGS
    if is_coded:
        return _as_classes(response)
    return response


def _check_kind(response: Response, method: Method, name: str) -> None:
    """Refuse a response that the method does not take, and that cannot be read as another kind."""
    if response.kind not in method.responses:
        raise response.wrong_model(name, method.responses, bool(method.accepts & {"random", "smooth"}))


def _as_numbers(response: Response, model: str) -> Response:
    if not response.classes or (response.has_labels and response.classes == (False, True)):
        return Numeric(response.name, response.y.astype(float))
    raise StatcvError(
        f"{model} needs a numeric response, but {response.name} has classes "
        f"({listing(response.classes, 4)}). Use a classifier, such as logit, mnlogit or a binomial glm."
    )


def _as_classes(response: Response) -> Response:
    if response.classes:
        return response
    name = response.name
    (values, codes) = np.unique(response.y, return_inverse=True)
    whole = (values == np.round(values)).all()
    if len(values) > 2 and (not whole or len(values) > max(len(codes) / 4, 10)):
        raise StatcvError(
            f"The response {name} is numeric, with {len(values):,} distinct values, but this model "
            f"predicts classes. Use a regression model, or write factor({name}) if they are classes."
        )
    return _classified(name, codes, tuple((values.astype(int) if whole else values).tolist()))


def _as_binomial(response: Response, model: str, trials: Floats | None) -> Response:
    """Two classes, or proportions of ``trials``."""
    y = response.y
    if not response.classes and y.min() >= 0 and y.max() <= 1 and (y % 1 != 0).any():
        return Trials(response.name, y, trials=np.ones_like(y) if trials is None else trials)
    count = len(response.classes or np.unique(y))
    if count > 2:
        raise StatcvError(
            f"{model} needs two classes, a proportion or cbind(successes, failures), but {response.name} has "
            f"{count:,} distinct values. Use mnlogit for more classes, and ols or glm for numbers."
        )
    return _as_classes(response)


def read_response(
    formula: BoundFormula, rows: Rows, sum_means_counts: bool, test_from: int | None
) -> tuple[Response, list[Note]]:
    """The response on the rows of a run. Those from ``test_from`` on play no part in defining it."""
    expression = formula.response
    name = expression.name
    if formula.is_sum and not sum_means_counts:
        raise StatcvError(
            f"The response {name} is ambiguous. Write I({name}) for a sum, or cbind() for counts."
        )
    if BoxCox in expression.stateful.values():
        raise StatcvError(
            f"The response {name} would get its own scale in each fold, so boxcox() is only for predictors. "
            "Compare fixed transforms, such as 'log(y) ~ x' and 'sqrt(y) ~ x', with statcv.compare."
        )
    table = {key: rows.take(formula.columns[key]) for key in expression.columns}
    notes = check_columns([expression], table, rows)
    if expression.stateful:
        notes.append(
            Note(f"The response {name} is defined once for the data, so that all folds share one scale.")
        )
    if expression.stateful and test_from is not None:
        value = evaluate(expression, table, Memory(np.flatnonzero(rows.kept < test_from)), rows)
    else:
        value = shared_value(expression, table, rows)
    if isinstance(value, Levels):
        codes = value.codes
        classes = value.levels
        if _has_no_order(expression, table, classes):  # R sorts "no" before "Yes"
            order = sorted(
                range(len(classes)), key=lambda code: (classes[code].casefold(), classes[code].swapcase())
            )
            codes = np.argsort(order)[codes]
            classes = tuple(classes[code] for code in order)
        response = _classified(name, codes, classes)
        return Ordered(name, codes, classes) if value.is_ordered else response, notes
    if formula.causes is not None:
        return CompetingRisks.with_causes(name, value.columns, rows, formula.causes), notes
    if formula.is_survival:
        return Survival.read(name, value.columns, rows), notes
    if len(value.columns) == 1:
        return Numeric(name, value.columns[0]), notes
    return Trials.read(name, value.columns, rows), notes


def _has_no_order(expression: Expression, table: TermColumns, classes: tuple[Any, ...]) -> bool:
    """Whether the classes are text, bare or as in ``factor(y)``, with no argument that could order them."""
    is_text = all(column.text for column in table.values()) and all(isinstance(c, str) for c in classes)
    calls = (node for node in ast.walk(ast.parse(expression.code)) if isinstance(node, ast.Call))
    return is_text and all(len(call.args) + len(call.keywords) < 2 for call in calls)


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
    return Classes(name, codes, classes)
