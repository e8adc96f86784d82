"""From flags to a call of the library."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

from statcv.api.compare import compare
from statcv.api.cv import cv
from statcv.api.load import load
from statcv.api.replay import Replay
from statcv.api.results.base import Result
from statcv.api.results.final import FinalModel
from statcv.api.tune import tune
from statcv.base import checks
from statcv.base.errors import StatcvError, counted, listing
from statcv.base.notes import doubt, warn
from statcv.cli.flags import plain_value
from statcv.cli.output import Outputs, show
from statcv.files import datasets
from statcv.formula.parse.names import has_stray_plus
from statcv.jobs import scored_file, settings
from statcv.jobs.settings import Files
from statcv.procedures.grid import MOST_CANDIDATES
from statcv.protocol.model import Model
from statcv.render.writing import check_outputs

_OUTPUT_KEYS = tuple(field.name for field in fields(Outputs))


def run(verb: str, source: str, formulas: list[str], given: dict[str, Any]) -> None:
    outputs = Outputs(**_take(given, _OUTPUT_KEYS))
    command = _command(verb, source, formulas, given | ({"by": outputs.by} if outputs.by else {}))
    copies_data = outputs.predictions is not None and "test" not in given
    files = replace(_files(source, given), copies_data=copies_data)
    outputs.check(files.sources(given.get("test")))
    files.check_outputs(
        save=outputs.save, predictions=outputs.predictions, by=outputs.by, importance=outputs.importance
    )
    if verb == "compare" and len(formulas) < 2:
        raise StatcvError("compare needs at least two formulas. For one, use statcv cv.")
    result = _result(verb, files, formulas, given)
    if outputs.predictions is not None:
        scored_file.held_out_rows(result, files, given.get("test")).write(outputs.predictions)
    outputs.write(result, command)


def validate(path: Path, source: str, given: dict[str, Any]) -> None:
    outputs = Outputs(**_take(given, _OUTPUT_KEYS))
    command = _command("validate", str(path), [source], given | ({"by": outputs.by} if outputs.by else {}))
    final = _saved_model(path, given.pop("trusted", False))
    files = _only_new_rows(source, given)
    outputs.check([path, *files.sources()])
    result = final.validate(files.beside(source), **_options(given))
    if outputs.predictions is not None:
        scored_file.held_out_rows(result, files, source).write(outputs.predictions)
    outputs.write(result, command)


@dataclass(frozen=True)
class _Predictions:
    """The flags that say what `predict` adds to the new rows, and where it writes them."""

    output: Path | None
    interval: float | None
    times: list[Any] | None

    @classmethod
    def take(cls, given: dict[str, Any]) -> _Predictions:
        output = given.pop("output", None)
        if str(output) == "-":
            output = None
        scored_file.check_name(output)
        times = None
        if "times" in given:
            times = [plain_value(each.strip()) for each in given.pop("times").split(",")]
        return cls(output, given.pop("interval", None), times)

    def write(self, final: FinalModel, files: Files, new: str, opening: Sequence[str] = ()) -> None:
        """Write the scored rows, and say on standard error which model scored them."""
        scored = scored_file.new_rows(final, files, new, self.interval, self.times)
        facts = dict(final._kept.facts)
        said = [f"{name}: {facts[name]}" for name in ("Model", "Rows", "Predicts") if name in facts]
        click.echo("\n".join([*opening, *said]), err=True)
        if self.output is None:
            show(scored.as_csv())
        else:
            scored.write(self.output)
            click.echo(f"Wrote {counted(len(scored.added), 'row')} to {self.output}", err=True)


def predict(source: str, new: str, formulas: list[str], given: dict[str, Any]) -> None:
    if given.pop("trusted", False):
        raise StatcvError(
            "--trusted is for a saved model, which needs no formula. Leave out one or the other."
        )
    predictions = _Predictions.take(given)
    saved = given.pop("save_model", None)
    files = _files(source, given, has_new=True)
    check_outputs([predictions.output, saved], files.sources(new, given.get("test")))
    files.check_outputs(interval=predictions.interval)
    if not files.path(new).is_file() and new not in datasets.names():
        raise StatcvError(
            f"There is no file {new!r}. The data come first, then the new rows, then the formula."
        )
    verb = "compare" if len(formulas) > 1 else "cv"
    if given.keys() & {"grid", "rule", "simplest"}:
        if len(formulas) > 1:
            raise StatcvError("--grid, --rule and --simplest take one formula. Give one, or leave them out.")
        verb = "tune"
    result = _result(verb, files, formulas, given)
    if saved is not None:
        result.final.save(saved)
    predictions.write(result.final, files, new, [result.summary().verdict])


def predict_from_saved(path: Path, new: str, given: dict[str, Any]) -> None:
    if "~" in new[1:] and not Path(new).expanduser().exists():
        raise StatcvError(
            f"There is no file {new!r}. The data come first, then the new rows, then the formula."
        )
    if str(path) in datasets.names() or path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise StatcvError(
            f"{path} holds data, so a formula must follow the new rows. Without one, the first file must be "
            "a model from --save-model."
        )
    predictions = _Predictions.take(given)
    final = _saved_model(path, given.pop("trusted", False))
    files = _only_new_rows(new, given)
    if given:
        flags = listing(f"--{name.replace('_', '-')}" for name in given)
        raise StatcvError(f"A saved model is already fitted, so {flags} cannot apply. Leave that out.")
    check_outputs([predictions.output], [path, *files.sources()])
    predictions.write(final, files, new)


def _saved_model(path: Path, trusted: bool) -> FinalModel:
    try:
        final = load(path, trusted)
    except StatcvError as error:
        raise StatcvError(str(error).replace("trusted=True", "--trusted")) from error
    if not isinstance(final, FinalModel):
        raise StatcvError(
            f"{path} is not a saved model. Write one with --save-model; --save keeps only the run."
        )
    return final


def _only_new_rows(source: str, given: dict[str, Any]) -> Files:
    """Return the one file that a saved model is given, to which all the flags for reading apply."""
    files = _files(source, given, has_new=True)
    if files.is_folder:
        raise StatcvError(
            f"{source} is a folder, and a saved model takes one file. In Python, use "
            "data.map_partitions(model.predict) on a Dask DataFrame."
        )
    return replace(files, new_options={**files.options, **files.new_options})


def replay(path: Path, source: str, dry_run: bool, given: dict[str, Any]) -> None:
    saved = Replay(path)
    show(f"The saved run is:\n\n{saved.call()}\n\n")
    saved.check_rebuildable()
    if dry_run:
        return
    files = _files(source, given)
    verdict = saved.run(files.data, **_with_test(given, files))
    show(f"{verdict}\n")
    if verdict.results:
        raise click.exceptions.Exit(1)


def _result(verb: str, files: Files, formulas: list[str], given: dict[str, Any]) -> Result:
    if verb == "suggest":
        from statcv.api.suggest import suggest

        return suggest(files.data, formulas[0], **_with_test(_options(given), files))
    models = _models(formulas, given.pop("model", (None,)), _take(given, settings.MODEL_KEYS))
    options = _with_test(_options(given), files)
    _warn_of_lost_names(formulas, files.data)
    call: Any = {"cv": cv, "compare": compare, "tune": tune}[verb]
    return call(models if verb == "compare" else models[0], files.data, **options)


def _with_test(options: dict[str, Any], files: Files) -> dict[str, Any]:
    if "test" in options:
        return options | {"test": files.beside(options["test"])}
    return options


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
            words.append(f"--{name.replace('_', '-')}")
            if name != "trusted":
                words.append(str(value))
    return shlex.join([*words, "--output", "report.html"])


def _files(source: str, given: dict[str, Any], has_new: bool = False) -> Files:
    if "read_new" in given and not has_new and "test" not in given:
        raise StatcvError("--read-new is for the file of --test, and none is given. Leave it out.")
    if "~" in source[1:] and not Path(source).expanduser().exists():
        raise StatcvError(f"There is no file {source!r}. The data come first, then the formula.")
    new: dict[str, Any] = {}
    for name, text in _by_name(given.pop("read_new", ()), "--read-new", "sheet=March").items():
        name = checks.one_of(name.replace("-", "_"), "--read-new", settings.READ_KEYS)
        new[name] = plain_value(text) if name in ("skip", "skip_footer", "first_year") else text
    both = _take(given, settings.READ_KEYS), new
    for options in both:
        if options.get("sheet", "").isdecimal() and len(options["sheet"]) < 3:  # 2024 is a name
            options["sheet"] = int(options["sheet"])
    return Files(source, Path(), *both)


def _models(formulas: list[str], kinds: tuple[str | None, ...], own: dict[str, Any]) -> list[Model]:
    if len(kinds) not in (1, len(formulas)):
        raise StatcvError(
            f"--model is given {len(kinds)} times for {counted(len(formulas), 'formula')}. "
            "Give it once, or once for each."
        )
    kinds = kinds * len(formulas) if len(kinds) == 1 else kinds
    return [
        settings.make_model(*each, {})
        for each in zip(formulas, kinds, settings.shares(kinds, own), strict=True)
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
