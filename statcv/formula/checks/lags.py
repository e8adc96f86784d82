"""Compute a part of a term that reads other rows in time order, and find how far back it reads."""

from __future__ import annotations

import ast
from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes
from statcv.base.errors import StatcvError
from statcv.data.column import Column, clean
from statcv.data.timeline import Timeline, unit_codes, within_units
from statcv.formula.checks.probing import Experiment, cuts
from statcv.formula.functions.expression import Expression
from statcv.formula.functions.lag import Lag
from statcv.formula.functions.values import check_shape
from statcv.formula.parse.syntax import Scope
from statcv.formula.parse.tokens import quote

AS_A_COLUMN = "If its values are known before any prediction is made, make it a column of the data."
_IDS_TRIED = 30
_MOSTLY = 1 / 3


def in_time_order(
    scope: Scope, node: ast.expr, term: str, timeline: Timeline, response: tuple[str, ...]
) -> tuple[Lag, Column]:
    """Return the lag that ``node`` is, and its value in each row of the data.

    It is given all the rows that have a time, since it must not step over an incomplete one. ``response`` has
    the keys of the response's columns. A lag that reads a row's own response has a ``nearest`` of 0.
    """
    part = scope.expression(node, term)
    _check_all_timed(scope, part, timeline)
    order = timeline.order
    steps = timeline.steps[order]
    probe = Experiment(part, {key: scope.column(key).take(order) for key in part.columns})
    check_shape(part, probe.raw, probe.n)
    grouping = [scope.column(key) for key in _grouping_keys(scope, node)]
    names = tuple(column.name for column in grouping)
    units = unit_codes(grouping, scope.frame.n)
    _check_reads_the_past(scope, probe, timeline, units, names)
    if timeline.repeated_share(units) > _MOSTLY:  # It combines the rows of a time, as their mean does.
        grouping, names, units = [], (), np.zeros_like(units)
    spacing = timeline.checked_spacing(units, within_units(names), f"the term {term}")

    by_unit = units[order] if names else None
    read = [key for key in part.columns if key in response]
    lag = Lag(
        replace(part, name=scope.show(node)),
        {key: scope.column(key).name for key in part.columns},
        names,
        spacing,
        _depth(probe, [key for key in part.columns if scope.column(key) not in grouping], steps, by_unit),
        _nearest(probe, read, steps, by_unit) if read else None,
    )
    places = np.zeros(scope.frame.n, np.intp)  # A row without a time is dropped, whatever it gets here.
    places[order] = np.arange(len(order))
    return lag, clean(lag.name, probe.raw).take(places)


def _check_all_timed(scope: Scope, part: Expression, timeline: Timeline) -> None:
    has_values = ~np.any([scope.column(key).missing for key in part.columns], axis=0)
    untimed = np.flatnonzero(has_values & (timeline.steps < 0))
    if len(untimed):
        place = scope.frame.name_rows(untimed)
        raise StatcvError(
            f"{timeline.column.name} is missing in {place}, so the term {part.name} cannot place that in the "
            "series. Fill in the time, or drop the row."
        ).naming(place)


def _grouping_keys(scope: Scope, node: ast.expr) -> list[str]:
    keys: list[str] = []
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "groupby":
            for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                keys += scope.columns(argument)
    return list(dict.fromkeys(keys))


def _check_reads_the_past(
    scope: Scope, probe: Experiment, timeline: Timeline, units: Codes, names: tuple[str, ...]
) -> None:
    term = probe.expression.name
    time = timeline.steps[timeline.order].astype(float)
    if probe.sees_later_rows(time):
        raise StatcvError(
            f"The term {term} depends on later rows, so forward folds would train on their future. Use a lag "
            "such as x.shift(1)."
        )
    is_order_needed = timeline.is_panel and probe.depends_on_order_within(time)
    unit = None if names or not timeline.is_panel else _unit_column(scope, timeline)
    if (names and is_order_needed) or (unit is None and timeline.repeated_share(units) <= _MOSTLY):
        timeline.check_one_row_each(units, within_units(names), f"the term {term}")
    if not is_order_needed:
        return
    column = scope.column(probe.expression.columns[0]).name
    raise StatcvError(
        f"The term {term} takes values from other rows of the same time, so it is no lag. Where several "
        f"series share the times, take the lag within each, as in {quote(column)}.groupby("
        f"{quote(unit or 'unit')}).shift(1), or give naive its by=. {AS_A_COLUMN}"
    )


def _unit_column(scope: Scope, timeline: Timeline) -> str | None:
    """Name a column of the data that seems to tell a panel's series apart."""
    for name in scope.frame.names[:_IDS_TRIED]:
        if timeline.is_divided_by(pd.factorize(scope.frame.data.iloc[:, scope.frame.positions[name]])[0]):
            return name
    return None


def _rows_since(cut: float, steps: Codes, units: Codes | None) -> Codes:
    """Count for each row the earlier times of its unit from ``cut`` on. It is negative before the cut."""
    if units is None:
        return (steps - cut).astype(np.intp)
    return pd.Series(steps >= cut).groupby(units).cumsum().to_numpy() - 1


def _nearest(probe: Experiment, response: list[str], steps: Codes, units: Codes | None) -> int:
    """Disturb the responses from some times on, and see how soon the lag shows it."""
    nearest = int(steps[-1]) + 1
    for cut in np.append(0, cuts(steps)):
        is_changed = probe.rows_changed(response, steps >= cut)
        if is_changed.any():
            nearest = min(nearest, max(int(_rows_since(cut, steps, units)[is_changed].min()), 0))
    return nearest


def _depth(probe: Experiment, keys: list[str], steps: Codes, units: Codes | None) -> int | None:
    """Disturb or remove the rows before some times, and see for how long the lag shows it."""
    depth = 0
    longest_unsettled = 0
    for cut in np.unique(np.ceil(steps[-1] * np.array([0.01, 0.25, 0.5]))):
        since = _rows_since(cut, steps, units)
        is_changed = probe.rows_changed(keys, steps < cut) | probe.rows_changed_without(steps < cut)
        reach = int(since[is_changed].max(initial=-1)) + 1
        if reach > since.max():
            longest_unsettled = max(longest_unsettled, reach)
        else:
            depth = max(depth, reach)
    if longest_unsettled > depth:
        return None
    return depth
