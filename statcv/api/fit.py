"""`fit`: fit a model or a procedure to all rows."""

from __future__ import annotations

from typing import Any, Unpack

from statcv.analysis.kept.fitting import fit_to_keep
from statcv.analysis.run_info import RunInfo
from statcv.api.results.final import FinalModel
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import warn
from statcv.base.progress import shown
from statcv.engine.options import Keywords
from statcv.procedures.given import as_model, prepare_run
from statcv.procedures.selection import Selection, complete

_VALIDATION_ONLY = ("k", "repeats", "test", "level")
_SEARCH_ONLY = ("stratify", "aggregate", "censoring")


@shown("Fitting")
def fit(model: Any, data: Any = None, **options: Unpack[Keywords]) -> FinalModel:
    """Fit a model to all rows, ready to predict new ones. A procedure such as `tuned` makes its choice first.

    Parameters
    ----------
    model : str, Model, or statsmodels model or results
        As in `cv`.
    data : DataFrame
    **options
        As in `cv`. ``missing``, ``scale``, ``threshold``, ``positive`` and ``unseen`` shape the
        predictions. ``metric``, ``groups``, ``seed`` and forward ``folds`` guide a procedure's search.

    Returns
    -------
    FinalModel

    Examples
    --------
    >>> import statcv
    >>> final = statcv.fit("mpg ~ weight", statcv.datasets.load("auto"))
    >>> final.predict({"weight": [2000, 4000]}).round(1).tolist()
    [30.9, 15.6]
    """
    if given := listing(f"{name}=" for name in _VALIDATION_ONLY if name in options):
        raise StatcvError(
            f"fit validates nothing, so {given} cannot apply. For a search's folds, use "
            "statcv.tuned(..., k=); to validate the model, use statcv.cv."
        )
    model = complete(as_model(model))
    given = listing(f"{name}=" for name in _SEARCH_ONLY if options.get(name) is not None)
    if given and not isinstance(model, Selection):
        raise StatcvError(f"This model makes no search, so {given} cannot apply to its fit. Leave it out.")
    if options.get("folds") is None:
        options = {"k": 2, **options}
    run = prepare_run({model.name(): model}, data, options, uses_folds=isinstance(model, Selection))
    (bound,) = run.bound.values()
    on_the_model = [note for note in bound.notes if note.code not in ("one_step", "from_origin")]
    kept = fit_to_keep(RunInfo.of(run), bound, (*on_the_model, *run.notes))
    warn(kept.notes)
    return FinalModel(kept)
