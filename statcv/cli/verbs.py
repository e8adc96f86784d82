"""From flags to a call of the library."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click
import pandas as pd

from statcv.base.errors import StatcvError, counted
from statcv.base.notes import doubt, warn
from statcv.cli.flags import plain_value
from statcv.cli.output import Outputs, show
from statcv.files.reading import read
from statcv.formula.names import has_stray_plus
from statcv.protocol.model import Model
from statcv.reports import settings
from statcv.selection.grid import MOST_CANDIDATES
from statcv.verbs.comparison import compare
from statcv.verbs.replay import Replay
from statcv.verbs.tuning import tune
from statcv.verbs.validation import cv

_OUTPUT_KEYS = ("format", "output", "plot", "plot_kind", "save")


def run(verb: str, source: str, formulas: list[str], given: dict[str, Any]) -> None:
    outputs = Outputs(**_take(given, _OUTPUT_KEYS))
    outputs.check(Path("/dev/stdin" if source == "-" else source).expanduser())
    command = _command(verb, source, formulas, given)
    if verb == "compare" and len(formulas) < 2:
        raise StatcvError("compare needs at least two formulas. For one, use statcv cv.")
    models = _models(formulas, given.pop("model", (None,)), _take(given, settings.MODEL_KEYS))
    reading = _take(given, settings.READ_KEYS)
    options, data = _options(given), _data(source, reading)
    _warn_of_lost_names(formulas, data)
    call: Any = {"cv": cv, "compare": compare, "tune": tune}[verb]
    outputs.write(call(models if verb == "compare" else models[0], data, **options), command)


def replay(path: Path, source: str, dry_run: bool, given: dict[str, Any]) -> None:
    saved = Replay(path)
    show(f"The saved run is:\n\n{saved.call()}\n\n")
    saved.check_rebuildable()
    if dry_run:
        return
    data = _data(source, _take(given, settings.READ_KEYS))
    verdict = saved.run(data, **given)
    show(f"{verdict}\n")
    if verdict.results:
        raise click.exceptions.Exit(1)


def _warn_of_lost_names(formulas: list[str], data: pd.DataFrame) -> None:
    """Inside double quotes, a shell runs a `name` as a command and leaves nothing in its place."""
    warn(
        doubt(
            f"The formula {formula!r} has a + with no term before it. Inside double quotes, the shell "
            "removes a name in `backticks` or after a $. Put the formula in single quotes."
        )
        for formula in formulas
        if has_stray_plus(formula, map(str, data.columns))
    )


def _take(given: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: given.pop(name) for name in names if name in given}


def _command(verb: str, source: str, formulas: list[str], given: dict[str, Any]) -> str:
    """The command, without the flags that cannot change its result."""
    words = ["statcv", verb, source, *formulas]
    for name in sorted(given.keys() - {"n_jobs", "progress"}):
        for value in given[name] if isinstance(given[name], tuple) else [given[name]]:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return shlex.join([*words, "--output", "report.html"])


def _data(source: str, options: dict[str, Any]) -> pd.DataFrame:
    if options.get("sheet", "").isdecimal() and len(options["sheet"]) < 3:  # 2024 is a name
        options["sheet"] = int(options["sheet"])
    if source == "-":
        return read(sys.stdin.buffer, **options)
    if "~" in source[1:] and not Path(source).expanduser().exists():
        raise StatcvError(f"There is no file {source!r}. The data come first, then the formula.")
    return settings.read_data(source, Path(), options)


def _models(formulas: list[str], kinds: tuple[str | None, ...], own: dict[str, Any]) -> list[Model]:
    if len(kinds) not in (1, len(formulas)):
        raise StatcvError(
            f"--model is given {len(kinds)} times for {counted(len(formulas), 'formula')}. "
            "Give it once, or once for each."
        )
    kinds = kinds * len(formulas) if len(kinds) == 1 else kinds
    return [
        settings.make_model(formula, kind, own, {}) for formula, kind in zip(formulas, kinds, strict=True)
    ]


def _options(given: dict[str, Any]) -> dict[str, Any]:
    options = settings.with_plan(given)
    if "metric" in options:
        options["metric"] = [
            name.strip() for each in options["metric"] for name in re.split(r",(?![^()]*\))", each)
        ]
    if options.get("stratify", "").lower() in ("true", "false"):
        options["stratify"] = plain_value(options["stratify"])
    if "simplest" in options:
        options["simplest"] = _by_name(options["simplest"], "--simplest", "d=low")
    if "grid" in options:
        grid = _by_name(options["grid"], "--grid", "alpha=0.1,1,10")
        options["grid"] = {name: _grid_values(text) for name, text in grid.items()}
    return options


def _by_name(pairs: tuple[str, ...], flag: str, example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text or name in found:
            raise StatcvError(f"Cannot use {flag} {pair}. Name each parameter once, as in {flag} {example}.")
        found[name] = text
    return found


def _grid_values(text: str) -> list[Any]:
    values: list[Any] = []
    for item in map(str.strip, text.split(",")):
        if ends := re.fullmatch(r"(-?\d+):(-?\d+)", item):
            first, last = map(int, ends.groups())
            step = 1 if first <= last else -1
            values += range(first, last + step, step)[: MOST_CANDIDATES + 1]
        else:
            values.append(plain_value(item))
    return values
