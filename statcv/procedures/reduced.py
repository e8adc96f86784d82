"""Smaller versions of a bound model: without one term, or without any."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from statcv.base.errors import StatcvError
from statcv.engine.bound import BoundModel, SingleModel
from statcv.folds.splits import Subset
from statcv.formula.design.missing import Missing
from statcv.formula.design.right_side import RightSide
from statcv.formula.functions.values import Levels, Numbers
from statcv.formula.model_frame import ModelFrame
from statcv.models.glm.regression import Regression
from statcv.models.plain import plain_method
from statcv.numerics.families import GAUSSIAN
from statcv.protocol.training import Part, Term
from statcv.responses.comparing import scored_position


def terms_of(model: BoundModel) -> dict[frozenset[str], str]:
    """Each term's name, by the names of its factors. A search has the terms of all its candidates.

    A random term, a smooth or strata count as one term, whose only factor is itself.
    """
    found = {}
    for member in model.members:
        side = member.frame.right_side
        terms = list(side.terms)
        for part in side.parts:
            if part.role == "zero":
                terms += part.terms
        for term in filter(None, terms):
            names = [side.names[position] for position in term]
            found[frozenset(names)] = ":".join(names)
        for part in side.parts:
            if part.role != "zero":
                found[frozenset({part.name})] = part.name
    return found


def _lacking(side: RightSide, terms: Sequence[Term], factors: frozenset[str]) -> tuple[Term, ...]:
    names = side.names
    return tuple(term for term in terms if not factors <= {names[p] for p in term})


def kept_terms(model: SingleModel, factors: frozenset[str]) -> tuple[Term, ...]:
    return _lacking(model.frame.right_side, model.frame.right_side.terms, factors)


def _kept_parts(side: RightSide, factors: frozenset[str]) -> tuple[Part, ...]:
    """A random slope goes with its fixed effect. A smooth or strata go whole, with any of their columns."""
    parts = []
    for part in side.parts:
        group = () if part.group is None else (part.group,)
        terms = tuple(t for t in part.terms if _lacking(side, [(*t, *group)], factors))
        is_whole = bool(_lacking(side, [tuple(part.factors)], factors))
        if factors != {part.name} and (part.role == "zero" or (terms if part.role == "random" else is_whole)):
            parts.append(part._replace(terms=terms))
    return tuple(parts)


def without(model: BoundModel, factors: frozenset[str], seed: int, shuffle: bool) -> BoundModel:
    """The model without the terms that contain ``factors``, or with their own columns shuffled."""
    if not model.submodels:
        return _member_without(model.members[0], factors, seed, shuffle)
    loses_all = not shuffle and all(factors <= term for term in terms_of(model))
    if loses_all and all(member.method.needs_predictors for member in model.members):
        return null_model(model, "")
    return model.with_submodels(lambda each: without(each, factors, seed, shuffle))


def _member_without(model: SingleModel, factors: frozenset[str], seed: int, shuffle: bool) -> BoundModel:
    kept = kept_terms(model, factors)
    side = model.frame.right_side
    parts = _kept_parts(side, factors)
    if (kept, parts) == (side.terms, side.parts):
        return model
    if shuffle or side.coding == "none":
        return replace(model, frame=_shuffled(model.frame, kept, seed))
    if model.method.needs_predictors and not (any(kept) or parts):
        return replace(null_model(model, ""), rescaling=model.rescaling)
    frame = with_only_terms(model.frame, kept, parts)
    return replace(model, frame=frame, method=model.method.suited_to(frame.task))


def lost_columns(model: SingleModel, rows: Subset) -> dict[frozenset[str], list[int]]:
    """The columns that go with each term, where the model without it is the other columns in every fold."""
    encoder = model.frame.training_rows(rows).columns
    found = {}
    for factors in terms_of(model):
        smaller = encoder.with_terms(kept_terms(model, factors))
        kept = set(smaller.names)
        if smaller.right_side.has_fixed_span and kept and kept < set(encoder.names):
            found[factors] = [place for place, name in enumerate(encoder.names) if name not in kept]
    return found


def null_model(model: BoundModel, needs: str) -> BoundModel:
    """The model with an intercept alone, and with the same family, weights and offsets."""
    kept = model.kept_baseline()
    if kept is not None:
        return kept
    single = model.members[scored_position([member.response for member in model.members])]
    frame = with_only_terms(single.frame, [()])
    frame = replace(frame, right_side=replace(frame.right_side, coding="contrasts"))
    rescaling = model.rescaling or single.rescaling
    method = single.method.suited_to(frame.task)
    is_plain = needs == "mean" and not single.is_weighted and "quantile" not in single.predicts
    if rescaling and frame.design.offset is None and is_plain:
        # Smearing a constant gives the mean on the original scale, which least squares gives far quicker.
        frame = replace(frame, response=model.response)
        rescaling = None
        method = Regression(family=GAUSSIAN)
    if method.null is None:
        method = plain_method(frame.task, single.family)
    else:
        method = method.null.suited_to(frame.task)
    predicts = method.predicts(frame.response)
    null = replace(single, frame=frame, method=method, predicts=predicts, rescaling=rescaling)
    return model.lend_threshold(null)


def with_only_terms(frame: ModelFrame, terms: Sequence[Term], parts: tuple[Part, ...] = ()) -> ModelFrame:
    """Return the model frame with only some of its terms.

    Nothing is left of the other terms: no imputer reads their columns, and no fold learns their knots.
    """
    side = replace(frame.right_side.with_terms(terms), parts=parts)
    keys = {key for position in side.used for key in side.factors[position].columns}
    optional = {key: kind for key, kind in side.optional.items() if key in keys}
    side = replace(
        side,
        optional=optional,
        gaps=side.gaps & keys,
        missing=side.missing if optional else Missing(),
        layouts={},
    )
    values = {position: value for position, value in frame.design.values.items() if position in side.used}
    return replace(frame, right_side=side, design=replace(frame.design, values=values))


def _shuffled(frame: ModelFrame, kept: Sequence[Term], seed: int) -> ModelFrame:
    side = frame.right_side
    design = frame.design
    needed = {key for term in kept for position in term for key in side.factors[position].columns}
    own = [position for position in side.used if needed.isdisjoint(side.factors[position].columns)]
    keys = {key for position in own for key in side.factors[position].columns}
    if not keys:
        raise StatcvError(
            "Its columns also enter other terms, so they cannot be shuffled. Compare two models instead."
        )
    if frame.series is not None and frame.series.is_fed_back:
        raise StatcvError(
            "Its forecasts rest on each other, so no column can be shuffled. Compare two models."
        )
    order = np.random.default_rng(seed).permutation(len(design.index))
    values = dict(design.values)
    for position, value in design.values.items():
        if position not in own:
            continue
        if isinstance(value, Levels):
            values[position] = replace(value, codes=value.codes[order])
        else:
            values[position] = Numbers(value.columns[:, order])
    table = {key: column.take(order) if key in keys else column for key, column in design.table.items()}
    data = None if design.data is None else design.data.copy()
    for place, name in enumerate(() if data is None else data.columns):
        if data is not None and str(name) in {side.column_names[key] for key in keys}:
            data.isetitem(place, data.iloc[order, place].array)
    return replace(frame, design=replace(design, table=table, values=values, data=data))
