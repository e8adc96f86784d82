"""Gather what the naive forecast of a run needs: its response at every time, and a panel's units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.base.quiet import quietly
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.data.timeline import Timeline, unit_codes
from statcv.engine.bound import BoundModel
from statcv.engine.one_scale import original_response
from statcv.metrics.naive import Past
from statcv.responses.response import Response
from statcv.responses.scales import recognise


def past_of(
    timeline: Timeline | None,
    models: Sequence[BoundModel],
    response: Response,
    rows: Rows,
    cluster: Column | None,
) -> Past | None:
    """Return None unless the response is a number, and the rows are known to be one series or several."""
    if timeline is None or not response.is_a_number:
        return None
    units: Codes | None = np.zeros(rows.frame.n, dtype=np.intp)
    if timeline.is_panel:
        found = (unit_codes(columns, rows.frame.n) for columns in _possible_units(models, rows, cluster))
        units = next(filter(timeline.is_divided_by, found), None)
    if units is None:
        return None
    return Past(_in_every_row(models[0], response, rows), timeline, units, rows.kept)


def _possible_units(
    models: Sequence[BoundModel], rows: Rows, cluster: Column | None
) -> Iterator[list[Column]]:
    """Yield the groups of the models' lags, then the clusters, and then the labels that are predictors."""
    frames = [member.frame for model in models for member in model.members]
    for frame in frames:
        for lag in frame.series.lags if frame.series else ():
            yield [rows.frame.column(name) for name in lag.units if name in rows.frame.positions]
    if cluster is not None:
        yield [cluster]
    for column in rows.frame.used_columns:
        if column.is_labels or column.values.dtype.kind in "iu":
            yield [column]


def _in_every_row(model: BoundModel, response: Response, rows: Rows) -> Floats:
    values = np.full(rows.frame.n, np.nan)
    original = original_response(model)
    if original is not None and model.origin is not None and original.name in rows.frame.positions:
        with quietly():
            scale = recognise(response.y, original.y, model.origin.constants)
            if scale is not None:
                values = scale.forward(rows.frame.column(original.name).amounts)
    values[rows.kept] = response.y
    return values
