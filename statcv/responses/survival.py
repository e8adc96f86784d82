"""A response of censored times, as in ``Surv(time, event)`` or ``Surv(start, stop, event)``."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask, Positions
from statcv.base.errors import StatcvError, counted
from statcv.data.frame import Rows
from statcv.numerics.families import Family
from statcv.numerics.times import tied
from statcv.responses.prediction import Adjustment, Prediction
from statcv.responses.response import (
    Decision,
    Intervals,
    Lack,
    LikelihoodKind,
    Response,
    Strata,
    WeightMeaning,
)

_OUTPUTS_IN_WORDS = {
    "survival": "survival probabilities",
    "log_score": "a density of the times",
    "partial_likelihood": "the partial likelihood of a Cox model of one cause",
}


@dataclass(frozen=True, eq=False)
class Survival(Response):
    """A response whose ``y`` holds the time of each row's ``event``, or the time at which it was censored.

    With a ``start``, a row is at risk only after that time.
    """

    event: Mask = field(kw_only=True)
    start: Floats | None = field(default=None, kw_only=True)

    default_metric = "c_index"
    outputs = frozenset({"risk"})
    contents = "holds times"

    @property
    def kind(self) -> str:
        if self.start is None:
            return "survival"
        return "start-stop"

    @property
    def ended(self) -> Mask:
        """Whether each row's follow-up ended with an event of any cause, and so was not censored."""
        return self.event

    # The rows and the folds

    @classmethod
    def read(cls, name: str, values: Floats, rows: Rows) -> Survival:
        """Make the response from rows of times, of codes with 1 for an event, and of any start times."""
        time, start = read_times(name, values, rows)
        event = values[1] == 1
        if not event.any():
            raise StatcvError(
                f"The response {name} has no events: every complete row is censored, so there is nothing "
                "to predict. Check how the event is coded, and whether a predictor is missing wherever it "
                "occurs."
            )
        if time.min() == time.max():
            raise StatcvError(
                f"The response {name} has the time {time[0]:g} in every row. Model the event with "
                "statcv.logit."
            )
        return Survival(name, time, event=event, start=start)

    def read_alike(self, values: Any, weights: Floats | None, rows: Rows) -> Response:
        unknown = np.flatnonzero(~np.isin(values[1], (0, 1)))
        if len(unknown):
            place = rows.name(unknown)
            raise StatcvError(
                f"The event in {self.name} has a code in {place} that the training rows did not use. Code it "
                "as they did, by 0 and 1 or by 1 and 2."
            ).naming(place)
        return self.read(self.name, values, rows)

    def take(self, rows: Positions) -> Self:
        start = None if self.start is None else self.start[rows]
        return replace(self, y=self.y[rows], event=self.event[rows], start=start)

    def to_frame(self) -> pd.DataFrame:
        table = pd.DataFrame({"observed": self.y, "event": self.strata()})
        if self.start is None:
            return table
        return table.assign(start=self.start)

    def _is_like(self, other: Response) -> bool:
        if type(other) is not type(self) or not np.array_equal(self.event, other.event):
            return False
        return self.to_frame().iloc[:, 1:].equals(other.to_frame().iloc[:, 1:])

    def intervals(self) -> Intervals | None:
        if self.start is None:
            return None
        return Intervals(self.start, self.y, self.ended)

    def strata(self) -> Floats:
        return self.event.astype(np.intp)

    def default_strata(self) -> Strata:
        return Strata(self.strata(), "event")

    # The models

    def wrong_model(self, name: str, takes: Collection[str], has_parts: bool) -> StatcvError:
        if has_parts:
            return StatcvError(
                f"A model of the censored times {self.name} takes no random or smooth terms. Use a "
                "spline such as ns(x, 4) for a curve, and strata(g) or groups= for clusters."
            )
        if self.start is not None:
            return StatcvError(f"{name} cannot fit the start and stop times {self.name}. Use statcv.cox.")
        return StatcvError(
            f"{name} cannot fit the censored times {self.name}. Use statcv.cox or statcv.aft, a lasso or "
            "ridge with no family, or statcv.custom for another library's model."
        )

    def weight_meaning(self, family: Family | None) -> WeightMeaning:
        """Say that whole weights count rows, as they do in R's survival package."""
        return "cases"

    def likelihood_kind(self, family: Family | None) -> LikelihoodKind:
        """Give a whole likelihood and a partial one the same kind."""
        return "censored"

    # The metrics

    def wrong_metric(self, name: str, takes: Collection[str]) -> StatcvError:
        if self.start is not None:
            return StatcvError(
                f"The metric {name} cannot score the start and stop times {self.name}, since rows that enter "
                "late, or whose predictors change, have no fate by a time to be scored against. Use c_index "
                "or partial_likelihood."
            )
        return StatcvError(
            f"The metric {name} cannot score the censored times {self.name}. Use c_index, a score at a "
            "time, as in 'brier(365)' or 'auc(365)', or log_score for statcv.aft."
        )

    def lack(self, needs: str, predicts: Collection[str], is_rescaled: bool) -> Lack:
        what = _OUTPUTS_IN_WORDS[needs]
        remedies = ["c_index"]
        if "survival" in predicts:
            remedies.append("a score at a time such as 'brier(365)'")
        remedies.append("statcv.aft" if needs == "log_score" else "statcv.cox")
        return Lack(what, f"Use {', or '.join(remedies)}")

    def horizons(self, asked: Sequence[float], weights: Floats, tables: Sequence[slice]) -> tuple[float, ...]:
        """Where no metric asks for a time, survival is predicted at about the median time of an event."""
        if self.start is not None:
            return ()
        end = self._end_of_follow_up(weights, tables)
        for horizon in asked:
            if not horizon < end:
                where = " in one of the two tables" if len(tables) > 1 else ""
                raise StatcvError(
                    f"No row is followed past the time {horizon:g}: follow-up ends at {end:g}{where}. Choose "
                    f"an earlier horizon, in the units of the time in {self.name}."
                )
        if asked:
            return tuple(asked)
        event_times = self.y[self.event & (self.y < end)]
        if not len(event_times):
            return (0.0,)
        median = float(np.median(event_times))
        rounded = float(f"{median:.2g}")
        if event_times.min() <= rounded <= event_times.max():
            return (rounded,)
        return (median,)

    def _end_of_follow_up(self, weights: Floats, tables: Sequence[slice]) -> float:
        """Return the last time to which every table follows some row that is scored."""
        times = np.where(weights > 0, self.y, 0.0)
        return float(min(times[rows].max() for rows in tables))

    # The predictions

    def predicted_columns(self, prediction: Prediction, decision: Decision) -> dict[str, Any]:
        """Return the median time, or the risk score of a model that gives no time."""
        if prediction.median is None:
            return {"predicted": prediction.risk}
        return {"predicted": prediction.median}

    def columns_at(self, prediction: Prediction, times: Sequence[float]) -> dict[str, Floats]:
        """Return the chance of surviving past each time. A model that could predict no row gives no rows."""
        found = np.empty((0, len(times))) if prediction.survival is None else prediction.survival
        return {f"survival_{time:.12g}": found[:, place] for place, time in enumerate(times)}

    def empty_prediction(self) -> Prediction:
        return Prediction(risk=np.empty(0))

    def check_probabilities(self) -> None:
        raise StatcvError("Survival probabilities need a time. Give times=[...] in place of probabilities=.")

    def check_interval(self) -> None:
        raise StatcvError(f"interval= is for numbers, but {self.name} is censored. Use times=.")

    def shared_form(
        self, outputs: frozenset[str], wanted: frozenset[str], decision: Decision
    ) -> list[Adjustment]:
        return [AsSurvival(outputs)]

    # The words

    def counts_in_words(self, frequencies: Floats | None) -> list[str]:
        return [counted(int(self.event.sum()), "event")]

    def prediction_in_words(self, predicts: Collection[str]) -> str:
        if "median" in predicts:
            return "the median time"
        return "a risk score, higher for earlier events"

    # The saved form

    def to_record(self) -> dict[str, Any]:
        record = super().to_record() | {"event": self.event.astype(np.intp)}
        if self.start is None:
            return record
        return record | {"start": self.start}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Response | None:
        if "event" not in record:
            return None
        return cls(record["name"], record["observed"], event=record["event"] == 1, start=record.get("start"))


def read_times(name: str, values: Floats, rows: Rows) -> tuple[Floats, Floats | None]:
    """Return the times and any start times of a response, with those that only rounding parts made equal."""
    given = np.delete(values, 1, axis=0)
    if (given < 0).any():
        place = rows.name(np.flatnonzero((given < 0).any(axis=0)))
        raise StatcvError(
            f"The response {name} has a negative time in {place}. Correct or drop those rows."
        ).naming(place)
    times = tied(given.ravel()).reshape(given.shape)
    if len(times) == 1:
        return times[0], None
    stop, start = times
    if (stop <= start).any():
        place = rows.name(np.flatnonzero(stop <= start))
        raise StatcvError(
            f"The response {name} has a stop that is not after its start in {place}. The start comes first, "
            "as in Surv(start, stop, event). Correct or drop those rows; if an event came on the day of "
            "entry, add half a day to its stop."
        ).naming(place)
    return stop, start


@dataclass(frozen=True)
class AsSurvival:
    """A step that leaves in a search's survival prediction only what every candidate ``predicts``."""

    predicts: frozenset[str]

    def __call__(self, predictions: list[Prediction]) -> list[Prediction]:
        (each,) = predictions
        median = each.median if "median" in self.predicts else None
        survival = each.survival if "survival" in self.predicts else None
        return [replace(each, median=median, survival=survival)]
