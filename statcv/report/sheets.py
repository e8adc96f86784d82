"""A result as the sheets of a workbook."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.thresholds import class_table
from statcv.api.results.comparison import Comparison
from statcv.api.results.suggestion import Suggestion
from statcv.api.results.tuning import TuneResult
from statcv.api.results.validation import CVResult
from statcv.base.errors import StatcvError
from statcv.report.answer import AnyResult
from statcv.report.coefficients import coefficient_table
from statcv.report.document import held_out
from statcv.report.extras import Extras


def sheets(result: AnyResult, extras: Extras) -> dict[str, pd.DataFrame]:
    """The first sheet has the summary's words, and says what is left out. The others are the tables."""
    tables: dict[str, pd.DataFrame | str] = {"results": result.table}
    if not isinstance(result, TuneResult):
        models = result.results if isinstance(result, Comparison) else {result._name: result}
        # Without the times, which would make equal runs differ.
        scores = {name: each.scores.drop(columns=["fit_time", "score_time"]) for name, each in models.items()}
        folds = pd.concat(scores, names=["model"]).droplevel(1)
        tables["folds"] = folds.assign(fold=np.tile(result._info.scorer.splits.shared_labels, len(models)))
    tables |= extras.tables
    if not isinstance(result, CVResult):
        tables["results"] = result.table.assign(metric=_metric(result))
    for name, table in extras.tables.items():
        if not isinstance(table, str):
            tables[name] = table.assign(metric=_metric(result))
    tables |= {f"between {column}": table for column, table in extras.sites.items()}
    if isinstance(result, Suggestion) and result.excluded:
        tables["left out"] = pd.DataFrame(result.excluded.items(), columns=["column", "reason"])
    possible: dict[str, Callable[[], pd.DataFrame]] = {
        "coefficients": lambda: coefficient_table(result),
        "confusion": lambda: result._winner.confusion_matrix().add_prefix("predicted "),
        "classes": lambda: class_table(result._winner),
        "calibration": result.calibration,
        "thresholds": result.thresholds,
        "decision curve": result.decision_curve,
    }
    for name, make in possible.items():
        with suppress(StatcvError):  # which says that this model has no such table
            tables[name] = make()
    for table in tables.values():
        if isinstance(table, pd.DataFrame) and "time" in table.attrs:
            table.insert(0, "time", table.attrs["time"], allow_duplicates=True)
    if not result._info.source.has_final_model:
        tables["coefficients"] = result._info.source.left_out
    summary = result.summary()
    winner = held_out(result)
    lines = [
        *(("Analysis", summary.title), ("Verdict", summary.verdict), *summary.facts),
        ("Metric", _metric(result)),
        *([("Model in the later sheets", winner.name)] if winner else []),
        *(("Note", note) for note in summary.notes),
        *((name.capitalize(), why) for name, why in tables.items() if isinstance(why, str)),
    ]
    found = {name: table for name, table in tables.items() if not isinstance(table, str)}
    return {"summary": pd.DataFrame(lines, columns=["item", "value"]), **found}


def _metric(result: AnyResult) -> str:
    """Return the label of the metric that the estimates and differences are in."""
    if isinstance(result, TuneResult):
        return result._metric
    return result._winner.estimate.label
