"""`save` and `load`: the envelope of a saved run, with its format version and checksum."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path

from statcv.base.errors import StatcvError
from statcv.render.writing import write_file
from statcv.results import outcomes
from statcv.results.base import Result
from statcv.results.provenance import provenance
from statcv.results.run_info import read_info, write_info
from statcv.runfile.values import Json

FORMAT, VERSION = "statcv-run", 1
MALFORMED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RecursionError)
"""What reading JSON of the wrong shape can raise."""
_REMEDY = "Get a new copy, or run the analysis again and save it."


def save(result: Result, path: str | os.PathLike[str]) -> None:
    document = _document(result)
    lines = (f"{json.dumps(key)}: {_compact(value)}" for key, value in document.items())
    write_file(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii"))


def _document(result: Result) -> Json:
    info, verb = result._info, outcomes.verb_of(result)
    if info.document is not None and info.document["verb"] == verb:
        return info.document
    content = {
        "format": FORMAT,
        "version": VERSION,
        "verb": verb,
        **provenance(result),
        **write_info(info),
        "result": outcomes.codec(verb, info).write(result),
    }
    return {**content, "checksum": checksum(content)}


def _compact(value: Json, sort_keys: bool = False) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"), sort_keys=sort_keys)


def checksum(document: Json) -> str:
    """Of the content, not the bytes, so that new line ends or indentation do no harm."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(_compact(content, sort_keys=True).encode("ascii")).hexdigest()


def load(path: str | os.PathLike[str]) -> Result:
    """Read a run that ``.save()`` wrote. Nothing in the file is unpickled, imported or evaluated.

    The result has the same summary, table, notes, scores, predictions and plots. What needs the
    data, such as ``.fit()``, ``.coefficients`` or ``.predict()``, is refused.

    Parameters
    ----------
    path : path
        The JSON file.

    Returns
    -------
    CVResult, Comparison or TuneResult

    Raises
    ------
    StatcvError
        If the file is missing, cut short, changed, not a saved run, or from a newer statcv.

    Examples
    --------
    >>> import statcv, tempfile
    >>> result = statcv.cv("mpg ~ weight", statcv.datasets.load("auto"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/run.json")
    ...     statcv.load(f"{folder}/run.json").estimate == result.estimate
    True
    """
    try:
        document = _checked(_parsed(Path(path).expanduser()))
        info = read_info(document)
        return outcomes.codec(document["verb"], info).read(document["result"])
    except StatcvError as error:
        raise StatcvError(f"Cannot load {path}. {error}") from error.__cause__
    except MALFORMED as error:
        raise StatcvError(f"Cannot load {path}. It is damaged ({error!r}). {_REMEDY}") from error


def _parsed(path: Path) -> Json:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise StatcvError(f"It cannot be opened ({error.strerror}). Check the path.") from error
    try:
        return json.loads(content)
    except ValueError as error:
        if FORMAT.encode() in content[:100] or content.strip() in b'{\n"format": "statcv-run':
            raise StatcvError(f"It is cut short or damaged ({error}). {_REMEDY}") from error
        return None


def _checked(document: Json) -> Json:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise StatcvError("It is not a saved statcv run. Name a file written by .save() or --save.")
    if document["version"] > VERSION:
        raise StatcvError(
            f"It has the newer format version {document['version']}, and this statcv reads up to "
            f"version {VERSION}. Upgrade statcv."
        )
    if document["checksum"] != checksum(document):
        raise StatcvError(f"It was damaged or edited after it was saved: its checksum is wrong. {_REMEDY}")
    return document
