"""From a draft to the model that its formula stands for, on the rows of a run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from statcv.engine.bound import SingleModel
from statcv.formula.functions import namespace
from statcv.formula.functions.expression import Expression, Memory
from statcv.formula.functions.values import evaluate_around_gaps
from statcv.formula.text import written
from statcv.procedures.formula_search.draft import Draft
from statcv.procedures.formula_search.variables import SQUARE
from statcv.procedures.reduced import with_only_terms
from statcv.protocol.training import Term


def of_logged_response(model: SingleModel) -> SingleModel | None:
    """Return the same model of the response's log, if it is a positive column fitted by least squares."""
    frame = model.frame
    response = frame.left_side.expression
    is_linear = model.family is not None and model.family.is_linear
    if not (
        is_linear and response.bare_column and frame.design.offset is None and frame.response.y.min() > 0
    ):
        return None
    logged = response.inside(namespace.log, "log", "_statcv_log_", ", smear=True")
    values = replace(frame.response, name=logged.name, y=np.log(frame.response.y))
    left_side = replace(frame.left_side, expression=logged)
    return replace(
        model, response=values, frame=replace(frame, response=values, left_side=left_side, is_smeared=True)
    )


def with_draft(model: SingleModel, draft: Draft) -> SingleModel:
    """Return the model with the draft's terms in place of its own. Its other parts stay."""
    frame = model.frame
    side = frame.right_side
    factors = list(side.factors)

    def placed(factor: Expression) -> int:
        if factor not in factors:
            factors.append(factor)
        return factors.index(factor)

    terms: list[Term] = [()]
    straight = {}
    for position, form in draft.entries:
        factor = side.factors[position]
        if form.scale:
            factor = factor.inside(namespace.R[form.scale], form.scale, f"_statcv_log{position}_")
        # A spline includes its straight line, but an interaction needs that as a term of its own.
        has_line = form.knots in (0, SQUARE) or position in draft.interacting
        if has_line:
            straight[position] = placed(factor)
            terms.append((straight[position],))
        if form.knots:
            terms.append((placed(_curve(factor, form.knots, has_line, f"_statcv_curve{position}_")),))
    terms += [(straight[a], straight[b]) for a, b in draft.pairs]

    values = dict(frame.design.values)
    for place in range(len(side.factors), len(factors)):
        values[place] = evaluate_around_gaps(factors[place], frame.design.table, Memory())
    side = replace(side, factors=tuple(factors))
    frame = replace(frame, right_side=side, design=replace(frame.design, values=values))
    frame = with_only_terms(frame, terms, side.parts)
    frame = replace(frame, text=written(frame.left_side.expression, frame.right_side))
    return replace(model, frame=frame)


def _curve(factor: Expression, knots: int, has_line: bool, key: str) -> Expression:
    if knots == SQUARE:
        squared = factor.inside(np.square, "square", key)
        return replace(squared, name=f"I({factor.name}^2)")
    arguments = f", {knots}, linear=False" if has_line else f", {knots}"
    return factor.inside(namespace.R["rcs"], "rcs", key, arguments)
