"""The flags, by section. Each has the name of the option that it sets, and the library checks its value."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from statcv.base.errors import listing
from statcv.cli.frame import Flag
from statcv.models import BY_NAME

FORMATS = {
    "text": ".txt",
    "markdown": ".md",
    "html": ".html",
    "latex": ".tex",
    "csv": ".csv",
    "json": ".json",
    "docx": ".docx",
    "xlsx": ".xlsx",
}
FILE = click.Path(path_type=Path, readable=False)


def plain_value(text: str) -> Any:
    """A number or a truth value if the text spells one, else the text."""
    if text.lower() in ("true", "false"):
        return json.loads(text.lower())
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _section(title: str, *flags: tuple[str, Any, str, str] | dict[str, Any]) -> Callable[[Any], Any]:
    """A decorator for flags, each given as its name, type, placeholder and help, or as click's arguments."""

    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            given = dict(flag if isinstance(flag, dict) else _flag(*flag))
            command = click.option(*given.pop("names"), cls=Flag, section=title, **given)(command)
        return command

    return decorate


def _flag(name: str, kind: Any, placeholder: str, text: str, **more: Any) -> dict[str, Any]:
    if kind is list:
        kind = str
        more = {**more, "multiple": True}
    return {"names": name.split(), "type": kind, "metavar": placeholder, "help": text, **more}


_repeatable = partial(_flag, multiple=True)

models = _section(
    "Model",
    _repeatable(
        "--model",
        str,
        "KIND",
        f"One of {listing([*BY_NAME, 'search'], 99)}. Left out, the response decides. Give it once, or once "
        "per formula.",
    ),
    ("--search", bool, "true|false", "Search for the terms of any model with a likelihood [false]."),
    *(flag for kind in BY_NAME.values() for flag in kind.flags or ()),
)
search = _section(
    "Search",
    _repeatable(
        "--grid",
        str,
        "NAME=V1,V2",
        "A parameter's values; 1:5 is 1,2,3,4,5. Repeatable. Penalties and trees have an automatic grid.",
    ),
    ("--rule", str, "RULE", "min (default), or 1se: the simplest within one standard error."),
    _repeatable("--simplest", str, "NAME=END", "A parameter's simple end: low, high, first or last."),
)
columns = _section(
    "Columns",
    _repeatable("--keep", str, "COLUMN", "Use a column although it would be left out. Repeatable."),
    _repeatable("--drop", str, "COLUMN", "Leave a column out. Repeatable."),
)
_TEST = ("--test", str, "FILE", "An external test: fit to DATA, and score on the rows of this file.")
test = _section("Folds", _TEST)
folds = _section(
    "Folds",
    ("--k -k", plain_value, "N|loo", "The number of folds [10], or loo to leave one out."),
    ("--repeats", int, "N", "How many times to reshuffle [1]."),
    ("--seed", int, "N", "The same seed gives the same folds [0]."),
    ("--stratify", str, "COLUMN|true|false", "By default, classes and events are stratified."),
    ("--groups", str, "COLUMN", "Rows of a group stay together."),
    ("--cluster", str, "COLUMN", "Independent units for standard errors, which folds may split."),
    ("--folds", str, "COLUMN", "Take the folds from a column."),
    _TEST,
    ("--plan", str, "NAME", "holdout, monte_carlo, forward, spatial or bootstrap, in place of k-fold."),
    ("--test-size", plain_value, "X", "The share or number held out by holdout and monte_carlo [0.25]."),
    ("--splits", int, "N", "The number of monte_carlo splits [20]."),
    ("--resamples", int, "N", "The number of bootstrap resamples [200]."),
    (
        "--method",
        str,
        "NAME",
        "The bootstrap's method: optimism, 632+ or out_of_bag. By default the models decide.",
    ),
    ("--time", str, "COLUMN", "Forward folds in this column's order; --k of them [5]."),
    ("--gap", int, "N", "Distinct times left out before each forward fold [0]."),
    ("--window", int, "N", "Train on only the latest N distinct times."),
    (
        "--initial",
        int,
        "N",
        "Distinct times in the first training window; without --k, every origin is used.",
    ),
    ("--horizon", int, "N", "Distinct times that each forward fold holds out."),
    ("--step", int, "N", "Distinct times from one origin to the next [the horizon]."),
    ("--x", str, "COLUMN", "Spatial folds, with this first coordinate or longitude; --k of them [5]."),
    ("--y", str, "COLUMN", "The second coordinate, or the latitude."),
    ("--size", float, "X", "The side of a spatial block. By default it follows from the data."),
    ("--buffer", float, "X", "Train on no row within this distance of a held-out one [0]."),
    ("--lonlat", bool, "true|false", "Whether --x and --y are degrees; distances are then kilometres."),
)
_METRIC = _repeatable(
    "--metric",
    str,
    "NAME",
    "mse, rmse, sse, mae, median_ae, mape, 'mase(12)', 'pinball(0.9)', r2, deviance, log_score, mer, "
    "accuracy, balanced_accuracy, precision, recall, specificity, f1, mcc, 'cost(1, 5)', auc, "
    "average_precision, log_loss, brier, rps, calibration_slope, calibration_intercept, c_index, "
    "partial_likelihood, 'brier(365)', 'auc(365)' or 'integrated_brier(365)'. "
    "Repeatable; the first ranks [mse, mer, or the model's own].",
)
_SCORE_WEIGHTS = ("--score-weights", str, "COLUMN", "Weights for the loss.")
_LEVEL = ("--level", float, "P", "The confidence level [0.95].")
testing = _section(
    "Scoring",
    _METRIC,
    _SCORE_WEIGHTS,
    ("--cluster", str, "COLUMN", "Independent units for standard errors."),
    _LEVEL,
    ("--missing", str, "drop", "Accept the loss of over half of the rows to missing values."),
)
scoring = _section(
    "Scoring",
    _METRIC,
    (
        "--aggregate",
        str,
        "NAME",
        "folds averages the folds' scores; pooled scores all rows at once [folds, unless it is biased].",
    ),
    ("--scale", str, "NAME", "Score log(y) ~ x on the model or the original scale."),
    _SCORE_WEIGHTS,
    (
        "--threshold",
        float,
        "P",
        "Predict the positive class above this probability [0.5, or as the costs say].",
    ),
    ("--positive", str, "LABEL", "The positive class [the second]."),
    _LEVEL,
    (
        "--missing",
        str,
        "NAME",
        "For missing predictors: drop, or fill by median or iterative [drop, up to half of the rows; "
        "median in suggest].",
    ),
    ("--censoring", str, "NAME", "What weighs censored times at a horizon: auto (default), km or cox."),
    ("--unseen", str, "NAME", "For a level that the training rows lack: average (default) or error."),
    ("--engine", str, "NAME", "auto (default) takes exact shortcuts; refit never does."),
)
reading = _section(
    "Reading DATA",
    ("--sheet", str, "NAME|N", "The sheet of a workbook."),
    ("--sep", str, "CHAR", "The character between cells, or tab."),
    ("--decimal", str, "CHAR", "The decimal mark."),
    ("--encoding", str, "NAME", "The text's encoding, such as cp1250."),
    ("--skip", int, "N", "The number of lines above the header."),
    ("--date-order", str, "ORDER", "dmy, mdy or ymd."),
    ("--first-year", int, "YEAR", "The earliest year that two digits can mean, such as 1920."),
    _repeatable("--na", str, "TEXT", "A cell or value label that stands for a missing value. Repeatable."),
    _repeatable("--real", str, "COLUMN", "A column in which no number is a code for missing. Repeatable."),
    _repeatable("--text", str, "COLUMN", "A column to keep as text. Repeatable."),
    ("--skip-footer", int, "N", "The number of lines below the data; 0 reads every row as data."),
    _repeatable("--read-new", str, "NAME=VALUE", "One of these for NEW or --test, as in sheet=March."),
)
_STRICT = {"names": ["--strict"], "is_flag": True, "help": "Exit with 1 after any warning or failed model."}
strict = _section("Running", _STRICT)
trusted = _section(
    "Reading MODEL",
    {
        "names": ["--trusted"],
        "is_flag": True,
        "default": None,
        "help": "Open a model that could run code, as an estimator can. You must trust its maker.",
    },
)
running = _section(
    "Running",
    _STRICT,
    ("--n-jobs", int, "N", "Processes to use; -1 is one per core [1]."),
    {
        "names": ["--progress/--no-progress"],
        "default": None,
        "help": "By default, shown on long runs in a terminal.",
    },
)
_SAVE_MODEL = ("--save-model", FILE, "FILE", "Save the final model as JSON, for statcv predict and validate.")
_RESULT_FLAGS = (
    (
        "--format",
        click.Choice(list(FORMATS)),
        "NAME",
        "text, markdown, latex, csv, json, xlsx, or a whole report as html or docx. By default --output's "
        "name decides.",
    ),
    ("--output -o", FILE, "FILE", "Write the result here, not to standard output."),
    ("--plot", FILE, "FILE", "Draw the main plot as .png, .svg or .pdf."),
    ("--plot-kind", str, "KIND", "Another plot, such as scores, roc or folds."),
    ("--predictions", FILE, "FILE", "Write the rows with their held-out predictions, as .csv or .xlsx."),
    _repeatable("--by", str, "COLUMN", "Show the metric for each level or quartile of a column. Repeatable."),
)
test_output = _section("Output", *_RESULT_FLAGS)
output = _section(
    "Output",
    *_RESULT_FLAGS,
    ("--save", FILE, "FILE", "Save the run as JSON, for statcv replay."),
    _SAVE_MODEL,
    {
        "names": ["--importance/--no-importance"],
        "default": None,
        "help": "Show how much each term matters. Reports do so by default, unless it is slow.",
    },
)
scored = _section(
    "Output",
    ("--output -o", FILE, "FILE", "Write a .csv or .xlsx file, not CSV to standard output."),
    ("--interval", float, "P", "Add a prediction interval that covers this share, such as 0.9."),
    (
        "--times",
        str,
        "T,T...",
        "For a survival model, add the chance of surviving each time, or of its cause by then.",
    ),
    _SAVE_MODEL,
)
report = _section(
    "Options",
    ("--data", str, "FILE", "Run the analysis on this file, not on the one that it names."),
    (
        "--output -o",
        FILE,
        "FILE",
        "The report: .html, .docx or .xlsx. By default, the file's name with .html.",
    ),
    _STRICT,
)
dry_run = _section(
    "Running", {"names": ["--dry-run"], "is_flag": True, "help": "Only show what would be run."}
)


def shared(command: Any) -> Any:
    """The flags of every command that validates."""
    return models(validating(command))


def validating(command: Any) -> Any:
    """The same, for a command that makes its own models."""
    return folds(scoring(reading(running(command))))
