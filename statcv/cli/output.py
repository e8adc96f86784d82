"""Where a command's result goes, and in which format."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from statcv.base.errors import StatcvError
from statcv.cli.flags import FORMATS
from statcv.render import images
from statcv.render.csv import as_csv
from statcv.render.writing import check_outputs, write_file
from statcv.reports.page import page
from statcv.results.base import Result

_SUFFIXES = {suffix: name for name, suffix in FORMATS.items()} | {".htm": "html"}


def show(text: str) -> None:
    """To standard output, as UTF-8 whatever the locale."""
    try:
        click.echo(_encoded(text), nl=False)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        raise StatcvError(f"Cannot write the result ({error.strerror}). Try --output.") from error


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def without_windows() -> None:
    import matplotlib

    matplotlib.use("agg")


@dataclass(frozen=True)
class Outputs:
    format: str | None = None
    output: Path | None = None
    plot: Path | None = None
    plot_kind: str | None = None
    save: Path | None = None

    def check(self, source: Path) -> None:
        check_outputs([self.output, self.plot, self.save], [source])
        if self.plot is None and self.plot_kind is not None:
            raise StatcvError("--plot-kind needs a file to draw in. Add --plot plot.png.")
        if self.plot is not None and self.plot.suffix[1:].lower() not in images.FORMATS:
            raise StatcvError(f"Cannot draw {self.plot}. End its name with .png, .svg or .pdf.")
        if (
            self.output
            and not self.format
            and self.output.suffix.lower() in (".pdf", ".docx", ".xlsx", ".png")
        ):
            raise StatcvError(f"Cannot write {self.output.suffix} files. Use {', '.join(FORMATS.values())}.")

    def write(self, result: Any, command: str) -> None:
        """Files come first, since the reader of a pipe may leave early."""
        if self.save is not None:
            result.save(self.save)
        if self.plot is not None:
            without_windows()
            draw = partial(result.plot, kind=self.plot_kind) if self.plot_kind else result.plot
            write_file(self.plot, images.image(draw, self.plot.suffix[1:].lower()))
        implied = _SUFFIXES.get(self.output.suffix.lower()) if self.output else None
        text = _rendered(result, self.format or implied or "text", command).rstrip("\n") + "\n"
        if self.output is None or str(self.output) == "-":
            show(text)
        else:
            write_file(self.output, _encoded(text))


def _rendered(result: Any, name: str, command: str) -> str:
    if name == "html":
        without_windows()
        return page(result, steps=[("With the data in place, run:", command)])
    if name == "csv":
        warned = {note.text for note in result._notes if note.doubt}
        for text in (text for text in result.notes if text not in warned):
            click.echo(f"Note: {text}", err=True)
        return as_csv(result.table)
    return _as_json(result) if name == "json" else getattr(result.summary(), f"as_{name}")()


def _as_json(result: Result) -> str:
    summary, table = result.summary(), result.table
    rows = (table.reset_index() if table.index.name else table).to_dict("records")
    content = {
        "title": summary.title,
        "verdict": summary.verdict,
        "n": result.n,
        "seed": result.seed,
        "facts": dict(summary.facts),
        "table": [{name: _finite(value) for name, value in row.items()} for row in rows],
        "notes": result.notes,
    }
    is_alone = bool(getattr(result, "failed", None)) and len(getattr(result, "results", ())) == 1
    chosen = {"best": None if is_alone else result.best} if hasattr(result, "best") else {}
    return json.dumps(content | chosen, indent=2, ensure_ascii=False, allow_nan=False)


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
