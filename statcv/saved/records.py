"""The records that results share. Each table is part of the file format: its keys never change."""

from __future__ import annotations

from typing import Any

import numpy as np

from statcv.base.notes import Note, Severity
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.winner import Corrected
from statcv.procedures.labels import show
from statcv.responses.prediction import Prediction
from statcv.saved.codec import FLAG, NUMBER, NUMBERS, PAIR, TEXT, Codec, record
from statcv.saved.values import Json, opaque_parts, read_positions, read_value, write_opaque, write_value


def _write_parameter(value: Any) -> Json:
    """One that is not plain data, such as an estimator, is kept as the summary shows it."""
    written = write_value(value)
    if opaque_parts(written):
        return write_opaque(show(value))
    return written


PARAMETERS = Codec(_write_parameter, read_value).by_name()


def _write_note(note: Note) -> Json:
    return {
        "text": note.text,
        "doubt": note.warns,
        "code": note.code,
        "severity": _SEVERITY_NAMES[note.severity],
        "subjects": list(note.subjects),
        "models": list(note.models),
        "own_text": note.own_text,
    }


def _read_note(written: Json) -> Note:
    """Read a note. One that was saved without a severity says only whether it raised a warning."""
    if "severity" in written:
        severity = _SEVERITIES[written["severity"]]
    elif written["doubt"]:
        severity = Severity.SERIOUS
    else:
        severity = Severity.ADVICE
    return Note(
        str(written["text"]),
        severity,
        code=str(written["code"]),
        subjects=tuple(written.get("subjects", ())),
        models=tuple(written.get("models", ())),
        own_text=written.get("own_text", ""),
    )


_SEVERITIES = {
    "serious": Severity.SERIOUS,
    "caution": Severity.CAUTION,
    "minor": Severity.MINOR,
    "advice": Severity.ADVICE,
}
_SEVERITY_NAMES = {severity: name for name, severity in _SEVERITIES.items()}
NOTES = Codec(_write_note, _read_note).each()
CORRECTED = record(Corrected, {"estimate": NUMBER, "ci": PAIR})
PREDICTION = record(
    Prediction,
    {
        "mean": NUMBERS.or_none(),
        "median": NUMBERS.or_none(),
        "deviance": NUMBERS.or_none(),
        "log_score": NUMBERS.or_none(),
        "probability": NUMBERS.or_none(),
        "label": Codec(np.ndarray.tolist, read_positions).or_none(),
        "label_is_settled": Codec(np.ndarray.tolist, np.array).if_present().at("is_settled"),
        "score": NUMBERS.or_none().at("decision_value"),
        "q": NUMBERS.if_present(),
        "risk": NUMBERS.if_present(),
        "survival": NUMBERS.if_present(),
        "partial_likelihood": NUMBERS.if_present(),
    },
)
ESTIMATE = record(
    MetricEstimate,
    {
        "name": TEXT,
        "label": TEXT,
        "metric_id": TEXT,
        "greater_is_better": FLAG.or_none(),
        "estimate": NUMBER,
        "se": NUMBER,
        "ci": PAIR,
        "pooled": NUMBER,
        "training": NUMBER,
        "by_fold": NUMBERS,
        "is_pooled": FLAG,
        "method": TEXT,
        "size": NUMBER,
        "evenly": FLAG.at("equal_weights"),
        "slope": NUMBER,
        "root": FLAG,
        "parts": NUMBERS,
        "target": NUMBER.or_none(),
        "correction": NUMBER,
    },
)
