"""What becomes of rows with missing values where the user has not said, and how their loss is reported."""

from __future__ import annotations

from collections.abc import Collection

from statcv.base.errors import StatcvError, counted
from statcv.base.notes import Note
from statcv.data.frame import name_counts
from statcv.protocol.model import Model


def default_for_missing(models: Collection[Model]) -> str:
    """Gaps are kept only if every model takes them, since all must be scored on the same rows."""
    if all(model.takes_missing for model in models):
        return "keep"
    if any(model.marks_missing for model in models):
        return "median"
    return "drop"


def check_most_rows_kept(kept: int, given: int, lacking: dict[str, int], can_fill: bool) -> None:
    """Refuse to drop over half of the rows unasked. ``lacking`` counts each column's missing values."""
    if 2 * kept >= given:
        return
    fill = " fill the predictors' gaps with missing='median'," if can_fill else ""
    raise StatcvError(
        f"Only {kept:,} of the {given:,} rows are complete: values are missing in {name_counts(lacking)}. "
        f"Leave out the columns with most gaps,{fill} or accept the loss with missing='drop'."
    )


def on_dropped(count: int, lacking: dict[str, int], models: int) -> list[Note]:
    if not count:
        return []
    shared = " Every model uses the same rows." if models > 1 else ""
    text = f"Dropped {counted(count, 'row')} with missing values in {name_counts(lacking)}.{shared}"
    return [Note(text, code="dropped", subjects=tuple(lacking))]
