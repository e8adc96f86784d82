"""`write_report`: a result as one page to hand to a colleague."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from statcv.base.errors import StatcvError, counted, listing
from statcv.render.images import image
from statcv.render.page import Page
from statcv.render.writing import check_outputs, write_file
from statcv.reports import methods
from statcv.reports.toml_file import Analysis
from statcv.results.base import Result
from statcv.results.comparison import Comparison
from statcv.results.tuning import TuneResult
from statcv.results.validation import CVResult
from statcv.runfile import fingerprint
from statcv.verbs.call import call

_CAPTIONS = {
    "differences": "Each model's paired difference from the best, with its unadjusted interval.",
    "scores": "The score on each fold's held-out rows.",
    "predictions": "Observed values against their held-out predictions.",
    "confusion": "Observed classes against their held-out predictions.",
    "roc": "ROC curves of the held-out predictions.",
    "calibration": "Observed shares against held-out probabilities.",
    "curve": "Each candidate's cross-validated score, with its standard error.",
    "folds": "The rows that each fold trains on and holds out.",
}


def write_report(
    source: Result | str | os.PathLike[str], path: str | os.PathLike[str] | None = None
) -> Result:
    """Write one self-contained HTML page: verdict, tables, notes, plots, methods, and how to reproduce it.

    The page has no script and makes no network request. Equal runs give equal bytes.

    Parameters
    ----------
    source : result or path
        A result of `cv`, `compare`, `tune` or `load`; or a TOML file that describes an analysis to run.
    path : path, optional
        The page. For a TOML file the default is its ``output`` key, or else its own name with ``.html``.

    Returns
    -------
    CVResult, Comparison or TuneResult
        The result that the page shows.

    Examples
    --------
    >>> import statcv, tempfile
    >>> result = statcv.compare(["mpg ~ weight", "mpg ~ year"], statcv.datasets.load("auto"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     statcv.write_report(result, f"{folder}/report.html").best
    'mpg ~ weight'
    """
    if isinstance(source, str | os.PathLike):
        return run_analysis(source, path)[0]
    if not isinstance(source, Result):
        raise StatcvError(f"write_report takes a result or a TOML file's path, not {type(source).__name__}.")
    if path is None:
        raise StatcvError("The report needs a file name, as in write_report(result, 'report.html').")
    write_file(path, page(source).encode())
    return source


def run_analysis(source: str | os.PathLike[str], path: str | os.PathLike[str] | None) -> tuple[Result, Path]:
    """Run a TOML file and write what it asks for. Also returns where the page went."""
    analysis = Analysis(source)
    target = Path(path) if path is not None else analysis.file("output") or analysis.path.with_suffix(".html")
    check_outputs([target, analysis.file("save")], filter(None, [analysis.path, analysis.file("data")]))
    result = analysis.run()
    steps = [
        (f"Save this as {analysis.path.name}:", analysis.text.strip()),
        ("With the data in place, run:", shlex.join(["statcv", "report", analysis.path.name])),
    ]
    write_file(target, page(result, analysis.given.get("title"), steps).encode())
    if saved := analysis.file("save"):
        result.save(saved)
    return result, target


def page(result: Result, title: str | None = None, steps: Sequence[tuple[str, str]] = ()) -> str:
    """``steps`` say how the result was made; by default, with a Python call."""
    origin, summary = result._provenance(), result.summary()
    steps = steps or [
        ("In Python, with the data in a frame named data:", call(result._verb, origin["recipe"]))
    ]
    columns = [column["name"] for column in origin["data"]["used"]]
    data = (
        f"The data have {counted(result._info.n_given, 'row')}. "
        f"The columns used are {listing(columns, 30)}, and their fingerprint is "
        f"{fingerprint.overall(origin['data'])}. The seed is {result.seed}."
    )
    software = listing((f"{name} {version}" for name, version in origin["versions"].items()), 20)
    return Page(
        title or summary.title,
        summary,
        [_figure(result, kind) for kind in (*_kinds(result), "folds")],
        methods.paragraph(result, origin),
        [*steps, (data, ""), (f"The versions are {software}.", "")],
    ).as_html()


def _figure(result: Any, kind: str) -> tuple[str, bytes]:
    is_part = len(result._info.scorer.splits.repeats) > 1 and kind in ("predictions", "roc", "calibration")
    caption = _CAPTIONS[kind] + (" The first repeat is shown." if is_part else "")
    return caption, image(partial(result.plot, kind=kind), "svg")


def _kinds(result: Result) -> list[str]:
    """The plots that suit a result."""
    if isinstance(result, TuneResult):
        return ["curve"]
    response = result._info.scorer.observed.response
    parts: list[Any] = list(result.results.values()) if isinstance(result, Comparison) else [result]
    has_curves = bool(response.classes) and all(part._prediction.probability is not None for part in parts)
    if isinstance(result, CVResult):
        own = ["scores", "confusion" if response.has_labels else "predictions"]
    else:
        own, has_curves = ["differences", "scores"], has_curves and response.kind == "binary"
    return [*own, *(("roc", "calibration") if has_curves else ())]
