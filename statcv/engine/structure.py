"""What a plan needs to know of a run's rows: their strata, groups, clusters and counts."""

from __future__ import annotations

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows
from statcv.data.timeline import Timeline
from statcv.engine.options import Options
from statcv.folds.given import sorted_codes
from statcv.folds.plan import Plan, Structure
from statcv.responses.response import Response

_MOST_STRATA = 50
_QUANTILE_STRATA = 5


def extra_columns(frame: Frame, plan: Plan, options: Options) -> dict[str, Column]:
    """The columns that the options and the plan name, by their role."""
    given = {role: getattr(options, role) for role in ("groups", "cluster", "score_weights", "stratify")}
    columns = {
        role: frame.vector(value, role)
        for role, value in given.items()
        if value is not None and not (role == "stratify" and isinstance(value, bool))
    }
    own = plan.column(frame)
    if own is None:
        return columns
    return {**columns, "plan": own}


def reserved_names(extras: dict[str, Column]) -> frozenset[str]:
    """Name those of the `extra_columns` that are no predictors. One that only stratifies may still be one."""
    return frozenset(column.name for role, column in extras.items() if role != "stratify")


def structure_of(
    plan: Plan,
    options: Options,
    extras: dict[str, Column],
    rows: Rows,
    response: Response,
    frequencies: Floats | None,
    timeline: Timeline | None,
) -> Structure:
    """The strata, groups and clusters of the complete rows."""
    taken = {role: rows.take(column) for role, column in extras.items()}
    strata = None
    name = response.name
    default = response.default_strata()
    if "stratify" in taken:
        strata = _strata(taken["stratify"].values)
        name = taken["stratify"].name
    elif default is not None and options.stratify is not False:
        strata, name = default
    elif options.stratify is True:
        strata = _strata(pd.Series(response.strata()))
    groups = taken.get("groups")
    codes, labels = (None, None) if groups is None else sorted_codes(groups)
    return Structure(
        rows.n,
        options.seed,
        response.strata(),
        strata,
        name,
        codes,
        groups.name if groups else "",
        taken.get("plan"),
        labels,
        frequencies,
        sorted_codes(taken["cluster"])[0] if "cluster" in taken else None,
        np.bincount(rows.kept, minlength=rows.frame.n) > 0,
        steps=None if timeline is None else timeline.steps[rows.kept],
    )


def _strata(values: pd.Series) -> Codes:
    """Labels are strata as they are; a measurement is cut at its quantiles."""
    codes, levels = pd.factorize(values, sort=True)
    if values.dtype.kind in "Ob" or len(levels) <= min(_MOST_STRATA, max(len(values) // 10, 2)):
        return codes
    cuts = np.quantile(codes, np.linspace(0, 1, _QUANTILE_STRATA + 1)[1:-1])
    return np.searchsorted(cuts, codes)
