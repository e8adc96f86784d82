"""A response of censored times whose events have several causes, of which one is to be predicted."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError, counted
from statcv.data.frame import Rows
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response
from statcv.responses.survival import Survival, read_times


class Causes(NamedTuple):
    """The ``codes`` of the causes of an event, and their ``labels``. The one to predict is first."""

    codes: tuple[int, ...]
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CompetingRisks(Survival):
    """Censored times whose ``event`` is the first of the ``causes``. A ``status`` of 0 is censoring.

    A row that ends by another cause is known never to have the event.
    """

    status: Codes = field(kw_only=True)
    causes: Causes = field(kw_only=True)

    @property
    def ended(self) -> Mask:
        return self.status > 0

    @property
    def cause(self) -> str:
        """The name of the cause that is predicted, such as "cause 1"."""
        return self.causes.labels[0]

    @classmethod
    def with_causes(cls, name: str, values: Floats, rows: Rows, causes: Causes) -> CompetingRisks:
        """Make the response from rows of times, of the causes' codes, and of any start times."""
        time, start = read_times(name, values, rows)
        unknown = np.flatnonzero(~np.isin(values[1], (0, *causes.codes)))
        if len(unknown):
            place = rows.name(unknown)
            raise StatcvError(
                f"The status in {name} has a code in {place} that the training rows did not use. Code it as "
                "they did."
            ).naming(place)
        status = values[1].astype(np.intp)
        event = status == causes.codes[0]
        if not event.any():
            raise StatcvError(
                f"No complete row of {name} ends by {causes.labels[0]}, so there is nothing to predict. "
                "Check whether a predictor is missing wherever it occurs."
            )
        return cls(name, time, event=event, start=start, status=status, causes=causes)

    def read_alike(self, values: Any, weights: Floats | None, rows: Rows) -> Response:
        return self.with_causes(self.name, values, rows, self.causes)

    def of_cause(self, code: int) -> Survival:
        """Return the times of one cause, with the others as censoring, from which its hazard is estimated."""
        return Survival(self.name, self.y, event=self.status == code, start=self.start)

    def take(self, rows: Positions) -> Self:
        return replace(super().take(rows), status=self.status[rows])

    def strata(self) -> Floats:
        return self.status

    def check_changing_predictors(self) -> None:
        raise StatcvError(
            f"The chance of {self.cause} cannot be predicted from predictors that change with time, since "
            "their later values are not known at the start. Keep one row for each subject; or model that "
            "cause's hazard alone, with no cause= and a condition such as Surv(start, stop, status == 1)."
        )

    def columns_at(self, prediction: Prediction, times: Sequence[float]) -> dict[str, Floats]:
        """Return the chance of the cause by each time."""
        survival = super().columns_at(prediction, times)
        return {name.replace("survival", "risk"): 1 - values for name, values in survival.items()}

    def to_frame(self) -> pd.DataFrame:
        return super().to_frame().assign(event=self.event.astype(np.intp), status=self.status)

    @property
    def coefficient_labels(self) -> tuple[object, ...]:
        return self.causes.labels

    def counts_in_words(self, frequencies: Floats | None) -> list[str]:
        own = counted(int(self.event.sum()), "event")
        others = int(self.ended.sum() - self.event.sum())
        return [f"{own} of {self.cause}, {others:,} of other causes and {(~self.ended).sum():,} censored"]

    def prediction_in_words(self, predicts: Collection[str]) -> str:
        return f"a risk score, higher where {self.cause} is likelier to come first"

    def to_record(self) -> dict[str, Any]:
        codes, labels = self.causes
        return super().to_record() | {"status": self.status, "cause_codes": np.array(codes), "causes": labels}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Response | None:
        if "status" not in record:
            return None
        return cls(
            record["name"],
            record["observed"],
            event=record["event"] == 1,
            start=record.get("start"),
            status=record["status"].astype(np.intp),
            causes=Causes(tuple(map(int, record["cause_codes"])), record["causes"]),
        )
