"""The commands and their help."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from statcv import __version__
from statcv.cli import flags
from statcv.cli.frame import Group


@click.group(
    "statcv", cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="statcv", message="%(prog)s %(version)s")
def main() -> None:
    """Cross-validation for R-style formulas.

    DATA is a CSV, TSV, Excel, Parquet, Stata or SPSS file, - for standard input, or a bundled set:
    auto, diabetes, election, grunfeld, macro, penguins, smokers or visits. Put formulas in single quotes.

    \b
    Examples:
      statcv suggest auto mpg -o report.html
      statcv cv auto 'mpg ~ poly(horsepower, 2)'
      statcv compare auto 'mpg ~ horsepower' 'log(mpg) ~ weight + year' -o report.html
      statcv tune auto 'mpg ~ .' --model lasso
      statcv predict cars.xlsx new.xlsx 'mpg ~ weight + year' -o scored.xlsx
    """


@main.command(short_help="Find a good model of one column.")
@click.argument("data")
@click.argument("target")
@flags.columns
@flags.validating
@flags.output
def suggest(data: str, target: str, **given: Any) -> None:
    """Find a model that predicts the column TARGET of DATA from its other columns.

    It compares the plain model, a searched formula, the lasso and boosting, and takes the simplest that is
    not shown to be worse. It says which columns it left out, and why.

    \b
    Examples:
      statcv suggest penguins body_mass_g --output report.html --save-model model.json
      statcv predict model.json penguins -o scored.csv
    """
    _run("suggest", data, [target], given)


@main.command(short_help="Estimate how well one model predicts.")
@click.argument("data")
@click.argument("formula")
@flags.shared
@flags.output
def cv(data: str, formula: str, **given: Any) -> None:
    """Estimate how well FORMULA predicts rows of DATA that it has not seen.

    DATA is a file, a folder of Parquet files, - for standard input, or a bundled set's name.

    \b
    Examples:
      statcv cv auto 'mpg ~ poly(horsepower, 2)' --k loo
      statcv cv election 'vote ~ party + age' --metric auc --metric mer
      statcv cv visits 'visits ~ diseases' --family poisson --metric deviance
    """
    _run("cv", data, [formula], given)


@main.command(short_help="Rank several models, nested or not.")
@click.argument("data")
@click.argument("formulas", nargs=-1, required=True, metavar="FORMULA...")
@flags.shared
@flags.output
def compare(data: str, formulas: tuple[str, ...], **given: Any) -> None:
    """Rank two or more formulas on the same rows and folds of DATA, with paired tests.

    DATA is a file, a folder of Parquet files, - for standard input, or a bundled set's name.

    \b
    Examples:
      statcv compare auto 'mpg ~ horsepower' 'log(mpg) ~ weight + year'
      statcv compare auto 'mpg ~ .' 'mpg ~ .' --model ols --model tree
      statcv compare grunfeld 'invest ~ value' 'invest ~ capital' --groups firm -o report.html
    """
    _run("compare", data, list(formulas), given)


@main.command(short_help="Choose a penalty or another parameter.")
@click.argument("data")
@click.argument("formula")
@flags.search
@flags.shared
@flags.output
def tune(data: str, formula: str, **given: Any) -> None:
    """Choose the parameters of FORMULA by cross-validation on DATA.

    DATA is a file, a folder of Parquet files, - for standard input, or a bundled set's name.

    \b
    Examples:
      statcv tune auto 'mpg ~ poly(horsepower, d)' --grid d=1:5 --rule 1se
      statcv tune auto 'mpg ~ .' --model ridge --grid alpha=0.01,0.1,1 --plot curve.png
    """
    _run("tune", data, [formula], given)


@main.command(short_help="Predict the rows of a new file.")
@click.argument("data", metavar="DATA|MODEL")
@click.argument("new")
@click.argument("formulas", nargs=-1, metavar="[FORMULA]...")
@flags.search
@flags.shared
@flags.scored
@flags.trusted
def predict(data: str, new: str, formulas: tuple[str, ...], **given: Any) -> None:
    """Write the rows of NEW with their predictions, from a saved MODEL or from FORMULA fitted to DATA.

    MODEL is a file from --save-model. Of several formulas, the one that compare ranks first is used. A row
    that cannot be predicted stays, with an empty prediction.

    \b
    Examples:
      statcv predict auto auto 'mpg ~ horsepower' 'log(mpg) ~ weight + year' --interval 0.9
      statcv cv election 'vote ~ party + age' --save-model model.json
      statcv predict model.json election -o scored.csv
    """
    from statcv.cli import verbs

    if formulas:
        verbs.predict(data, new, list(formulas), _set(given))
    else:
        verbs.predict_from_saved(Path(data), new, _set(given))


@main.command(short_help="Score a saved model on rows with a known response.")
@click.argument("model", type=flags.FILE)
@click.argument("data")
@flags.testing
@flags.reading
@flags.strict
@flags.test_output
@flags.trusted
def validate(model: Path, data: str, **given: Any) -> None:
    """Score a saved MODEL on the rows of DATA, without fitting it again.

    MODEL is a file from --save-model. The result is that of an external test, so DATA should be rows that
    the model was not fitted to. The examples reuse their rows only so that they run.

    \b
    Examples:
      statcv cv auto 'mpg ~ weight + year' --save-model model.json
      statcv validate model.json auto --metric mae --by origin
    """
    from statcv.cli import verbs

    verbs.validate(model, data, _set(given))


def _run(verb: str, data: str, formulas: list[str], given: dict[str, Any]) -> None:
    from statcv.cli import verbs

    verbs.run(verb, data, formulas, _set(given))


def _set(given: dict[str, Any]) -> dict[str, Any]:
    """Return only the flags that were given, so that the defaults are the library's."""
    return {name: value for name, value in given.items() if value is not None and value != ()}


@main.command(short_help="Write a report from a TOML file.")
@click.argument("analysis", type=flags.FILE, metavar="ANALYSIS.toml")
@flags.report
def report(analysis: Path, data: str | None, output: Path | None) -> None:
    """Run the analysis in a TOML file, and write its report and any predictions.

    Its keys have the names of the other commands' flags, and its paths are relative to it.

    \b
    An analysis:
      data = "auto"
      models = ["mpg ~ horsepower", "log(mpg) ~ weight + year"]
      metric = ["rmse", "mae"]
      k = 5
    """
    from statcv.cli.output import show, without_windows
    from statcv.jobs.write_report import run_analysis

    without_windows()
    result, written = run_analysis(analysis, output, data=data)
    show(f"{result.summary().verdict}\n")
    for path in written:
        click.echo(f"Wrote {path}", err=True)


@main.command(short_help="Run a saved run again, and check its numbers.")
@click.argument("run", type=flags.FILE, metavar="RUN.json")
@click.argument("data")
@flags.test
@flags.reading
@flags.running
@flags.dry_run
def replay(run: Path, data: str, dry_run: bool, **given: Any) -> None:
    """Run a saved run again on DATA. Exit with 0 only if the numbers match.

    Formulas are Python code, and replaying runs them. Read a stranger's with --dry-run first.

    \b
    Examples:
      statcv cv auto 'mpg ~ weight' --save run.json
      statcv replay run.json auto
    """
    from statcv.cli import verbs

    verbs.replay(run, data, dry_run, _set(given))
