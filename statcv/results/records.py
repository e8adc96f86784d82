"""The small records of a result. Each table below is part of the file format: its keys never change."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statcv.base.notes import Note
from statcv.metrics.scoring import MetricEstimate
from statcv.protocol.prediction import Prediction
from statcv.results.classical import ClassicalTests
from statcv.results.ranking import Standing
from statcv.results.tuning import Entry
from statcv.runfile.values import (
    Json,
    opaque_parts,
    optional,
    read_number,
    read_numbers,
    read_positions,
    read_value,
    write_numbers,
    write_opaque,
    write_value,
)
from statcv.selection.labels import show


@dataclass(frozen=True)
class Codec:
    write: Callable[[Any], Json]
    read: Callable[[Json], Any]
    attribute: str = ""

    def at(self, attribute: str) -> Codec:
        """Name the attribute that holds a record's value, which renaming may change but the key never."""
        return Codec(self.write, self.read, attribute)

    def or_none(self) -> Codec:
        return Codec(lambda value: optional(self.write, value), lambda written: optional(self.read, written))

    def each(self) -> Codec:
        def write(values: Iterable[Any]) -> Json:
            return [self.write(value) for value in values]

        return Codec(write, lambda written: tuple(map(self.read, written)))

    def by_name(self) -> Codec:
        """A dict as a list of pairs, since JSON's objects have no order."""
        return Codec(
            lambda values: [[name, self.write(value)] for name, value in values.items()],
            lambda written: {name: self.read(value) for name, value in written},
        )


def record(make: Callable[..., Any], keys: dict[str, Codec]) -> Codec:
    """An object as a JSON object with these ``keys``. Each is held in the attribute of its name, or `at`."""
    return Codec(
        lambda value: {key: c.write(getattr(value, c.attribute or key)) for key, c in keys.items()},
        lambda written: make(**{c.attribute or key: c.read(written[key]) for key, c in keys.items()}),
    )


def _write_parameter(value: Any) -> Json:
    """One that is not plain data, such as an estimator, is kept as the summary shows it."""
    written = write_value(value)
    return write_opaque(show(value)) if opaque_parts(written) else written


TEXT, FLAG, WHOLE = Codec(str, str), Codec(bool, bool), Codec(int, int)
NUMBER, NUMBERS = Codec(write_numbers, read_number), Codec(write_numbers, read_numbers)
PARAMETERS = Codec(_write_parameter, read_value).by_name()
PAIR = NUMBER.each()

NOTES = record(Note, {"text": TEXT, "doubt": FLAG}).each()
PREDICTION = record(
    Prediction,
    {
        "mean": NUMBERS.or_none(),
        "median": NUMBERS.or_none(),
        "deviance": NUMBERS.or_none(),
        "log_score": NUMBERS.or_none(),
        "probability": NUMBERS.or_none(),
        "label": Codec(np.ndarray.tolist, read_positions).or_none(),
        "score": NUMBERS.or_none().at("decision_value"),
    },
)
SCORE = record(
    MetricEstimate,
    {
        "name": TEXT,
        "label": TEXT,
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
    },
)
STANDING = record(
    Standing, {"name": TEXT, "diff": NUMBER, "se": NUMBER, "ci": PAIR, "p_value": NUMBER, "in_best_set": FLAG}
)
CONTRAST = record(ClassicalTests, {"relation": TEXT, "tests": PAIR.by_name(), "reason": TEXT})
ENTRY = record(Entry, {"settings": PARAMETERS, "columns": PARAMETERS, "estimate": NUMBER, "se": NUMBER})
