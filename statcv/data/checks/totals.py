"""Looking for totals in a table whose columns have types. A quick look comes first, as few have any."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask
from statcv.base.errors import UnclearData
from statcv.data.checks.summaries import LAST_ROWS, find_summaries, names_a_summary
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.data.text.cells import Cells

_CLOSE = 2e-3


def refuse_totals(frame: Frame) -> None:
    """Refuse a table with a row that summarises the others. The quick look is at the columns in use."""
    names = [column.name for column in frame.used_columns if column.is_single]
    for table in frame.tables:
        looked_at = [table.column(name) for name in names if name in table.positions]
        rows = np.flatnonzero(summary_rows(table, looked_at))
        if len(rows):
            raise UnclearData(
                f"The data have a total or other summary of the rest in {table.name_rows(rows)}. Drop it, as "
                "statcv.read(data) does. If it is an observation, use statcv.read(data, skip_footer=0)."
            )


def summary_rows(frame: Frame, looked_at: Iterable[Column]) -> Mask:
    """Mark the rows that summarise others, and refuse a doubtful one."""
    none = np.zeros(frame.n, dtype=bool)
    if (
        frame.reading.all_rows
        or frame.reading.is_spelled
        or frame.data.attrs.get("is_excerpt")
        or frame.n < 3
    ):
        return none
    labels = _labels_of_summaries(frame.data)
    amounts = [column.amounts for column in looked_at if column.kind in "iuf"]
    if not labels and not _may_have_summary(amounts, frame.n):
        return none
    numeric = [values for _, values in frame.data.items() if values.dtype.kind in "iuf"]
    texts = [column.written.values for column in frame.used_columns if column.written is not None]
    columns = [
        Cells("a column", each, frame.reading, frame.name_rows) for each in (*labels, *numeric, *texts)
    ]
    return find_summaries(columns, ())


def _labels_of_summaries(data: pd.DataFrame) -> list[pd.Series]:
    """Return the columns, and levels of the index, that name a summary in their first or last rows."""
    ends = [0, *range(max(len(data) - LAST_ROWS, 1), len(data))]
    places = [place for place, dtype in enumerate(data.dtypes.tolist()) if dtype.kind in "OU"]
    cells = data.take(ends).to_numpy(dtype=object) if places else np.empty(0)
    found = [data.iloc[:, place] for place in places if any(map(names_a_summary, cells[:, place]))]
    for level in range(data.index.nlevels if data.index.dtype.kind == "O" else 0):
        labels = data.index.get_level_values(level)
        if any(map(names_a_summary, labels.take(ends))):
            found.append(labels.to_series())
    return found


@np.errstate(all="ignore")
def _may_have_summary(amounts: list[Floats], n: int) -> bool:
    """Say whether the first row, the largest or one of the last is close to a sum or mean of the others."""
    if not amounts:
        return False
    sums = np.array([values.sum(where=~np.isnan(values)) for values in amounts])
    largest = int(np.nan_to_num(amounts[0]).argmax())
    for row in (0, largest, n - 2, n - 1):
        claimed = np.array([values[row] for values in amounts])
        is_given = np.isfinite(claimed) & (claimed != 0)
        is_sum = may_be_total(claimed, sums)
        is_mean = abs(sums / n - claimed) < np.maximum(_CLOSE * abs(claimed), 0.005)
        if is_given.any() and (is_sum[is_given].mean() >= 0.5 or (row == n - 1 and is_mean[is_given].all())):
            return True
    return False


@np.errstate(all="ignore")
def may_be_total(values: Floats, sums: Floats) -> Mask:
    """Mark each value that is half of its column's sum, as a grand total is, or a third, beside subtotals."""
    return (abs(sums / values - 2) < 2 * _CLOSE) | (abs(sums / values - 3) < 3 * _CLOSE)
