"""`load`: open a saved run or a saved model."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from statcv.api.results.base import Result
from statcv.api.results.comparison import Comparison
from statcv.api.results.final import FinalModel
from statcv.api.results.suggestion import Suggestion
from statcv.api.results.tuning import TuneResult
from statcv.api.results.validation import CVResult
from statcv.base import inputs
from statcv.base.errors import StatcvError
from statcv.base.progress import shown
from statcv.saved import envelope, pickles
from statcv.saved.format_1 import upgraded
from statcv.saved.info_json import read_info
from statcv.saved.values import Json


@shown("Loading")
def load(path: str | os.PathLike[str], trusted: bool = False) -> Any:
    """Read a run or a final model that ``.save()`` wrote.

    A run has the same summary, table, notes, scores, predictions and plots. What needs the data, such as
    ``.fit()``, ``.coefficients`` or ``.predict()``, is refused. A final model predicts as it did.

    Parameters
    ----------
    path : path
        The JSON file, or with ``trusted=True`` a pickle of a final model.
    trusted : bool
        Whether the file may run code. Without it, loading and predicting run only statcv's own functions.
        A model needs it if it holds an estimator, an imputer or a function of your own, and so does any
        pickle. Give it only for a file whose maker you trust.

    Returns
    -------
    CVResult, Comparison, TuneResult or FinalModel

    Raises
    ------
    StatcvError
        If the file is missing, cut short, changed, not statcv's, from a newer statcv, or in need of trust.

    Examples
    --------
    >>> import statcv, tempfile
    >>> result = statcv.cv("mpg ~ weight", statcv.datasets.load("auto"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/run.json")
    ...     result.final.save(f"{folder}/model.json")
    ...     run, model = statcv.load(f"{folder}/run.json"), statcv.load(f"{folder}/model.json")
    >>> run.estimate == result.estimate
    True
    >>> model.predict({"weight": [2000, 4000]}).round(1).tolist()
    [30.9, 15.6]
    """
    if not isinstance(trusted, bool):
        raise StatcvError(f"trusted must be True or False, not {trusted!r}.")
    try:
        return _opened(path, trusted)
    except StatcvError as error:
        raise StatcvError(f"Cannot load {path}. {error}") from error.__cause__
    except envelope.MALFORMED as error:
        raise StatcvError(f"Cannot load {path}. It is damaged ({error!r}). {envelope.REMEDY}") from error


def _opened(path: str | os.PathLike[str], trusted: bool) -> Result | FinalModel:
    stored = envelope.read_bytes(path)
    if pickles.is_pickle(stored):
        return _unpickled(path, stored, trusted)
    document = envelope.opened(stored)
    format = envelope.format_of(document)
    inputs.remember(path, format.content)
    if format is envelope.RUN:
        return _read_run(document)
    from statcv.saved.model.document import read_model  # it imports every kind of model

    return FinalModel(read_model(document, trusted))


def _unpickled(path: str | os.PathLike[str], stored: bytes, trusted: bool) -> Any:
    if not trusted:
        raise StatcvError(
            "It is not a saved statcv run or model. It may be a pickle, which could run any code. If it is "
            "one and you trust whoever made it, open it with trusted=True."
        )
    inputs.remember(path)
    return pickles.read_pickle(stored, FinalModel)


def _read_run(document: Json) -> Result:
    current = upgraded(document)
    codecs = {kind._verb: kind._codec for kind in (CVResult, Comparison, TuneResult)}
    info = replace(read_info(current), document=document)
    if "suggestion" in current["result"]:
        codecs["compare"] = Suggestion._codec
    return codecs[document["verb"]](info).read(current["result"])
