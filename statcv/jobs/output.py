"""A result in any of the output formats."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from statcv.api.results.suggestion import Suggestion
from statcv.api.results.tuning import TuneResult
from statcv.base.errors import StatcvError
from statcv.base.extras import library
from statcv.base.progress import shown
from statcv.render.formats import excel, page, word
from statcv.render.formats.csv import as_csv
from statcv.report.answer import AnyResult
from statcv.report.document import Steps, document
from statcv.report.extras import Extras, formatted, spread_between_sites
from statcv.report.sheets import sheets

_OFFICE = {"docx": ("docx", "word"), "xlsx": ("openpyxl", "excel")}


def report_format(path: str | os.PathLike[str]) -> str:
    """The format of a report with this name: Word, Excel, or else a web page."""
    suffix = Path(path).suffix[1:].lower()
    if suffix in _OFFICE:
        return suffix
    return "html"


def check_format(name: str, by: Sequence[str] = (), importance: bool | None = None) -> None:
    """Refuse, before any work is done, an output that cannot be written."""
    if name in _OFFICE:
        library(*_OFFICE[name])
    if name == "csv" and (by or importance):
        raise StatcvError("A CSV file holds one table. For importance or segments, write .xlsx or .json.")


@shown("Writing")
def rendered(
    result: Any,
    name: str,
    *,
    by: Sequence[str] = (),
    importance: bool | None = None,
    title: str | None = None,
    steps: Steps = (),
) -> bytes:
    """The bytes of a result in the format of this ``name``, with its metric ``by`` each of some columns.

    With ``importance=None``, html, docx and xlsx have it unless it would be slow, and the others do not.
    ``title`` and ``steps`` are for html and docx.
    """
    check_format(name, by, importance)
    is_report = name in ("html", *_OFFICE)
    extras = Extras.of(result, by, importance if is_report else bool(importance))
    if name == "xlsx":
        return excel.workbook(sheets(result, extras), rounds=True)
    if is_report:
        return (page.render if name == "html" else word.render)(document(result, extras, title, steps))
    tables = {key: table for key, table in extras.tables.items() if not isinstance(table, str)}
    if name == "csv":
        text = as_csv(result.table)
    elif name == "json":
        text = _as_json(result, tables, extras.sites)
    else:
        summary = result.summary()
        level = result._info.scorer.level
        more = [_summary_table(result._winner.estimate.label, level, table) for table in tables.values()]
        for column, table in extras.sites.items():
            more.append(spread_between_sites(table, level, f"The spread from one {column} to another."))
        text = getattr(replace(summary, tables=(*summary.tables, *more)), f"as_{name}")()
    return (text.rstrip("\n") + "\n").encode(errors="backslashreplace")


def _summary_table(metric: str, level: float, table: pd.DataFrame) -> Any:
    if "diff" in table:
        caption = (
            f"Importance: how much worse the {metric} is without each term. Correlated terms hide each other."
        )
        return formatted(table, "diff", "diff", level, caption)
    return formatted(table, "estimate", metric, level, f"The {metric} by {table.index.name}.")


def _as_json(result: AnyResult, tables: dict[str, pd.DataFrame], sites: dict[str, pd.DataFrame]) -> str:
    summary = result.summary()
    content: dict[str, Any] = {
        "title": summary.title,
        "verdict": summary.verdict,
        "n": result.n,
        "seed": result.seed,
        "facts": dict(summary.facts),
        "table": _records(result.table),
        "notes": result.notes,
        "baseline": _finite(result.baseline),
    }
    if hasattr(result, "best"):
        is_alone = bool(getattr(result, "failed", None)) and len(getattr(result, "results", ())) == 1
        content["best"] = None if is_alone else _parameter(result.best)
    if isinstance(result, Suggestion):
        content |= {"formula": result._formula, "excluded": result.excluded}
    if isinstance(result, TuneResult):
        for record, row in zip(content["table"], result.table.to_dict("records"), strict=True):
            record.update({name: _parameter(row[name]) for name in result.best if name in row})
    for key, table in tables.items():
        if key == "importance":
            content[key] = _records(table)
        else:
            content.setdefault("by", {})[str(table.index.name)] = _records(table.rename_axis("level"))
    if sites:
        content["heterogeneity"] = {column: _records(table) for column, table in sites.items()}
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=str)


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    rows = (table.reset_index() if table.index.name else table).to_dict("records")
    return [{name: _finite(value) for name, value in row.items()} for row in rows]


def _parameter(value: Any) -> Any:
    """Return a parameter as JSON can hold it. Infinity is text, since null would read as the value None."""
    if isinstance(value, dict):
        return {str(name): _parameter(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_parameter(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        if value > 0:
            return "Infinity"
        return "-Infinity"
    return _finite(value)


def _finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
