"""`suggest`: from a table and a target to a readable model, beside a black box."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

import joblib
import numpy as np
import pandas as pd

from statcv.analysis.screening import dependence
from statcv.analysis.screening.offer import Offer
from statcv.api.compare import compare
from statcv.api.results.suggestion import Suggestion
from statcv.base.errors import StatcvError
from statcv.base.notes import Note, warn
from statcv.base.progress import shown
from statcv.base.quiet import quietly
from statcv.data.containers import is_dask
from statcv.data.typed import TypedFrame
from statcv.engine.options import Keywords, Options, showing_options
from statcv.engine.structure import extra_columns, reserved_names
from statcv.formula.parse.source import using_variables
from statcv.models.bare import bare
from statcv.models.external.ensembles import boosting
from statcv.models.glm.penalised import lasso
from statcv.partitioned.unavailable import refusal
from statcv.procedures.formula_search.model import search
from statcv.procedures.selection import tuned

_INNER_FOLDS = 5
_CELLS_FOR_WORKERS = 20_000
"""With this many rows times columns, the work is worth the start of other processes."""
_MOST_WORKERS = 4
_OWN_FOLDS = ("groups", "cluster", "folds", "test")


@showing_options
@shown("Searching")
def suggest(
    data: Any,
    target: str,
    *,
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    **options: Unpack[Keywords],
) -> Suggestion:
    """Find a good model of one column from the others, and say what it loses beside boosting.

    It compares four models on the same folds: ``"plain"`` has every usable column as it is, ``"search"`` is
    `search`, ``"lasso"`` is `lasso`, and ``"boosting"`` is `boosting`. The best is the first of them, in
    that order, that is not shown to be worse than another.

    Identifiers, free text, constants, nearly empty columns and columns that give the target away are left
    out. Other gaps are filled within each fold, and marked by ``is.na()``. A date also gives its month,
    weekday and hour. Where an identifier such as ``patient_id`` repeats, its rows are held out together.

    Parameters
    ----------
    data : DataFrame
    target : str
        The name of the column to predict, which holds numbers or classes.
    keep, drop : str or list of str, optional
        Columns to use although they would be left out, and columns to leave out.
    **options
        As in `cv`, but ``missing`` is ``"median"`` by default, and a large table uses up to four cores.

    Returns
    -------
    Suggestion
        A `Comparison` with the searched ``formula`` and the ``excluded`` columns.

    Examples
    --------
    >>> import statcv
    >>> cars = statcv.datasets.load("auto")[["mpg", "weight"]].assign(car_id=range(392))
    >>> list(statcv.suggest(cars, "mpg", k=3).excluded)
    ['car_id']
    """
    if is_dask(data):
        raise refusal("suggest", "Give it a sample of the rows, as a pandas DataFrame.")
    if isinstance(data, str) and not isinstance(target, str):
        raise StatcvError("The data come first, then the name of the target.")
    given: dict[str, Any] = {
        name: value for name, value in options.items() if value is not None or name == "seed"
    }
    given.setdefault("missing", "median")
    read = Options.read(given)
    frame = TypedFrame(data)
    plan = read.plan()
    extras = extra_columns(frame, plan, read)
    with quietly():
        offer = Offer.of(frame, target, reserved_names(extras), _names(keep), _names(drop))
        runs_forward = plan.timeline(frame) is not None
        notes = [*offer.notes, *_on_structure(offer, given, runs_forward)]
    clock = None
    if runs_forward and extras["plan"].name in frame.positions.keys() - _names(drop):
        clock = frame.column(extras["plan"].name)
    formula = offer.formula(clock, marks_gaps=read.missing != "drop")
    warn(notes)
    if len(offer.target.values) * len(offer.predictors) >= _CELLS_FOR_WORKERS:
        given.setdefault("n_jobs", min(joblib.cpu_count(), _MOST_WORKERS))

    with using_variables({}):
        models = {
            "plain": bare(formula),
            "search": search(formula),
            "lasso": tuned(lasso(formula), k=_INNER_FOLDS),
            "boosting": boosting(formula),
        }
    return Suggestion.of(compare(models, data, **given), offer.excluded, notes)


def _names(given: str | Iterable[str]) -> list[str]:
    if isinstance(given, str):
        return [given]
    return [str(name) for name in given]


def _on_structure(offer: Offer, options: dict[str, Any], runs_forward: bool) -> list[Note]:
    """Return the notes on subjects and time. A subject that is beyond doubt joins the ``options``."""
    notes = []
    if options.keys().isdisjoint(_OWN_FOLDS):
        subject = dependence.subject_of([c for c in offer.columns if c.name in offer.excluded])
        if subject is None:
            notes += dependence.on_repeated_subjects(offer.columns)
        else:
            options["groups"] = subject.name
            notes.append(dependence.on_grouping(subject))
    if not runs_forward and "test" not in options:
        ranks = pd.factorize(offer.target.values, sort=True)[0].astype(np.float64)
        notes += dependence.on_time(ranks, offer.columns)
    return notes
