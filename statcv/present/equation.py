"""A linear predictor as a sum that a reader can work out from a row's own values, knots and all."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.formula.design.encoder import Encoder
from statcv.formula.design.layout import CodedTerm
from statcv.formula.functions.expression import Expression
from statcv.formula.functions.restricted_splines import RestrictedSplines
from statcv.formula.functions.transforms import BoxCox, BSplines, NaturalSplines, Poly, Scale

_MOST_TERMS = 100
_ROUNDING = 1e-9


class _Pieces(NamedTuple):
    """A factor's columns as sums of some ``texts``, which have a row of ``multiples`` each. "" is 1."""

    texts: list[str]
    multiples: Floats


def _number(value: float) -> str:
    return f"{value:.8g}"


def _less(x: str, value: float) -> str:
    return f"{x} {'-' if value >= 0 else '+'} {abs(value):.10g}"  # A knot may be a year.


def written_out(name: str, coefficients: pd.Series, encoder: Encoder) -> str:
    """Write a linear predictor with one term to a line. A term whose coefficient is zero is left out."""
    coefficients = coefficients.fillna(0.0)
    sums: dict[str, float] = defaultdict(float, {"": coefficients.get("Intercept", 0.0)})
    for block in encoder.layout.blocks:
        own = coefficients.reindex(encoder.names[block.start : block.stop], fill_value=0.0).to_numpy()
        if not (block.term and own.any()):
            continue
        factors = [_pieces(encoder, block, position) for position in reversed(block.factors)]
        multiples: Floats = np.ones((1, 1))
        for factor in factors:  # The first factor's columns vary fastest.
            multiples = np.kron(multiples, factor.multiples)
        for texts, value in zip(product(*(factor.texts for factor in factors)), multiples @ own, strict=True):
            sums[" * ".join(filter(None, reversed(texts)))] += value
    lines = [f"{name} = {_number(sums.pop(''))}"]
    lines += [
        f"  {'+' if value > 0 else '-'} {_number(abs(value))} * {text}"
        for text, value in sums.items()
        if value
    ]
    if len(lines) > _MOST_TERMS:
        raise StatcvError(f"It has over {_MOST_TERMS} terms.")
    return "\n".join([*lines, *(f"  + {offset}" for offset in _offsets(encoder))])


def _offsets(encoder: Encoder) -> list[str]:
    side = encoder.right_side
    written = [each.name.removeprefix("offset") for each in side.offsets]
    for role, column in side.offset_columns.items():
        column = column or f"the {role}"
        written.append(f"log({column})" if role == "exposure" else column)
    return written


def _pieces(encoder: Encoder, block: CodedTerm, position: int) -> _Pieces:
    factor = encoder.right_side.factors[position]
    if position in block.contrasts:
        if factor.stateful:
            raise _not_written(factor)
        return _of_levels(factor, list(encoder.shares[position]), block.contrasts[position])
    if factor.stateful:
        return _of_transform(factor, encoder)
    width = len(encoder.forms[position].columns)  # type: ignore[union-attr]
    if width > 1 or encoder.right_side.dates.intersection(factor.columns):
        raise _not_written(factor)
    return _Pieces(
        [factor.name.removeprefix("I") if factor.name.startswith("I(") else factor.name], np.ones((1, 1))
    )


def _not_written(factor: Expression) -> StatcvError:
    return StatcvError(f"The term {factor.name} has no short form.")


def _of_levels(factor: Expression, levels: list[object], contrasts: Floats) -> _Pieces:
    shown = re.sub(r"^(?:factor|as\.factor|C|relevel)\(([\w.]+|`[^`]+`)(?:,.*)?\)$", r"\1", factor.name)
    if "labels" in factor.name:  # Its levels are then not the column's values.
        shown = factor.name
    shown = shown.removeprefix("I") if shown.startswith("I(") else shown
    texts = [f"({shown} == {level!r})" for level in pd.Index(levels, dtype=object).map(_plain)]
    return _Pieces(texts, contrasts[: len(levels)])


def _plain(level: object) -> object:
    if isinstance(level, np.generic):
        return level.item()
    return level if isinstance(level, bool | int | float) else str(level)


def _of_transform(factor: Expression, encoder: Encoder) -> _Pieces:
    """Write a factor that is one transform, with what it learned, of something that learns nothing."""
    call = ast.parse(factor.code, mode="eval").body
    is_one_call = isinstance(call, ast.Call) and ast.unparse(call.func) in factor.stateful and call.args
    if not is_one_call or len(factor.stateful) > 1 or encoder.right_side.dates.intersection(factor.columns):
        raise _not_written(factor)
    assert isinstance(call, ast.Call)
    x = _argument(factor)
    learned = encoder.memory.learned[ast.unparse(call.func)]
    if isinstance(learned, Scale) and np.size(learned.centre) == np.size(learned.spread) == 1:
        return _Pieces(
            [f"({_less(x, float(np.sum(learned.centre)))})"], np.array([[1 / np.sum(learned.spread)]])
        )
    if isinstance(learned, BoxCox) and learned.power:
        power = _number(learned.power)
        scaled = f"({x} / {_number(np.exp(learned.log_unit))})" if learned.log_unit else x
        return _Pieces([f"(({scaled}^({power}) - 1) / ({power}))"], np.ones((1, 1)))
    width = len(encoder.forms[encoder.right_side.factors.index(factor)].columns)  # type: ignore[union-attr]
    pieces = _of_polynomials(x, learned)
    if pieces is None:
        raise _not_written(factor)
    return _Pieces(pieces.texts, pieces.multiples[:, -width:])  # rcs may leave out its first column.


def _argument(factor: Expression) -> str:
    """Return the first argument of a call as it was written, in brackets unless it is a name or a call."""
    depth = 0
    text = ""
    for token in re.findall(r"`[^`]*`|.", factor.name[factor.name.index("(") + 1 :]):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if depth < 0 or (token == "," and not depth):
            break
        text += token
    text = text.strip()
    return text if re.fullmatch(r"[\w.]+|`[^`]+`|[\w.]+\([^()]*\)", text) else f"({text})"


def _of_polynomials(x: str, learned: Any) -> _Pieces | None:
    """Write a spline or a polynomial as powers of ``x``, and of how far it lies past each knot."""
    if isinstance(learned, RestrictedSplines):
        return _in_powers(x, learned, learned.knots[0], np.ptp(learned.knots), 1, learned.knots, 3)
    if isinstance(learned, NaturalSplines):
        return _in_powers(
            x, learned, learned.bounds[0], np.ptp(learned.bounds), 1, np.unique(learned.basis.t), 3
        )
    if isinstance(learned, BSplines) and learned.basis.k:
        knots = np.unique(learned.basis.t)
        return _in_powers(x, learned, knots[0], np.ptp(knots), learned.basis.k, knots[1:-1], learned.basis.k)
    if isinstance(learned, Poly) and learned.width == 1:
        if learned.bases is None:
            return _Pieces(
                [x, *(f"{x}^{power}" for power in range(2, learned.degree + 1))], np.eye(learned.degree)
            )
        (basis,) = learned.bases
        return _in_powers(x, learned, basis.centre, basis.steps[0][1], learned.degree, np.empty(0), 0)  # type: ignore[attr-defined]
    return None


def _in_powers(
    x: str, learned: Any, origin: float, span: float, degree: int, knots: Floats, bend: int
) -> _Pieces | None:
    """Solve for the multiples of the powers up to ``degree``, and of the power ``bend`` past each knot."""
    edges = np.unique([origin - span, origin, *knots, origin + span, origin + 2 * span])
    points = np.unique([np.linspace(low, high, degree + 5) for low, high in pairwise(edges)])
    powers = np.arange(degree + 1)
    past = np.maximum(points[:, None] - knots, 0) / span
    basis = np.column_stack([((points[:, None] - origin) / span) ** powers, past**bend])
    columns = learned.transform(points)
    multiples = np.linalg.lstsq(basis, columns, rcond=None)[0]
    if np.abs(basis @ multiples - columns).max() > 1e-7 * np.abs(columns).max():  # Its knots are tied.
        return None
    multiples[np.abs(multiples) < _ROUNDING * np.abs(multiples).max(axis=0)] = 0.0
    multiples /= np.append(span**powers, np.full(len(knots), span**bend))[:, None]
    texts = ["", *(f"({_less(x, origin)})" + (f"^{power}" if power > 1 else "") for power in powers[1:])]
    return _Pieces([*texts, *(f"max({_less(x, knot)}, 0)^{bend}" for knot in knots)], multiples)


def with_strata(baseline: pd.DataFrame, encoder: Encoder) -> pd.DataFrame:
    """Put the levels of each of the formula's strata() terms in place of a baseline's ``cell``."""
    table = baseline.copy()
    cells = table.pop("cell").to_numpy()
    for part in reversed(encoder.parts("strata")):
        assert part.group is not None
        levels = list(encoder.shares[part.group])
        cells, codes = np.divmod(cells, len(levels))
        table.insert(0, part.name, [levels[code] for code in codes])
    return table
