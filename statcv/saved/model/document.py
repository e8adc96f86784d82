"""A final model as a whole document, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from statcv.analysis.kept.details import Details
from statcv.analysis.kept.model import KeptModel
from statcv.responses.response import Decision
from statcv.saved import envelope, records
from statcv.saved.codec import FLAG, NUMBER, TEXT, WHOLE, record
from statcv.saved.model import results, trust
from statcv.saved.model.columns import HISTOGRAMS, TRAINING_COLUMNS
from statcv.saved.model.constants import SERIES
from statcv.saved.model.fits import FITTED_MODEL
from statcv.saved.model.history import HISTORY
from statcv.saved.model.intervals import INTERVALS
from statcv.saved.model.testing import RESPONSE, TEST_RECORD
from statcv.saved.values import Json

_DETAILS = record(
    Details,
    {
        "standard_errors": SERIES.or_none(),
        "testing": TEST_RECORD.or_none().at("test_record"),
    },
)
_MODEL = record(
    KeptModel,
    {
        "facts": TEXT.each().each(),
        "formula": TEXT.if_present(),
        "changing_predictors": TEXT.each().if_present().at("changing"),
        "notes": records.NOTES,
        "response": RESPONSE,
        "untransformed": TEXT.or_none(),
        "decision": record(Decision, {"positive": WHOLE, "threshold": NUMBER.or_none()}),
        "columns": TRAINING_COLUMNS,
        "model": FITTED_MODEL,
        "history": HISTORY.if_present(),
        "intervals": INTERVALS,
        "histograms": HISTOGRAMS.or_none(),
        "has_standard_errors": FLAG,
        "details": _DETAILS,
    },
)


def write_model(kept: KeptModel) -> Json:
    """Make the sealed document of a model that holds no rows."""
    with trust.collecting() as embedded:
        content = {"versions": envelope.versions(), **_MODEL.write(kept)}
        fit = kept.details.results
        # Results alone must not make a file need trust. An estimator is in the pickle already.
        if results.is_plain(fit) or any(fit is each for each in embedded):
            content["results"] = results.RESULTS.write(fit)
    if embedded:
        content["pickle"] = trust.write_pickle(embedded)
    return envelope.sealed(content, envelope.MODEL)


def read_model(document: Json, trusted: bool) -> KeptModel:
    """Make a model from its document. Unless that is ``trusted``, the model can run no code of its own."""
    embedded: Sequence[Any] | None = [] if trusted else None
    if "pickle" in document:
        embedded = trust.read_pickle(document["pickle"], trusted)
    with trust.trusting(embedded):
        kept = _MODEL.read(document)
        if "results" not in document:
            return kept
        details = replace(kept.details, results=results.RESULTS.read(document["results"]))
    return replace(kept, details=details)
