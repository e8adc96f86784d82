"""The rows, response and folds of a run, as JSON and back."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from statcv.analysis.run_info import RunInfo
from statcv.analysis.sources import SAVED_RUN
from statcv.folds.buffers import Buffered
from statcv.folds.origins import Origins
from statcv.folds.splits import Copies, Splits
from statcv.folds.training_sets import Listed, TrainingSets
from statcv.folds.windows import Windows
from statcv.metrics.censoring import CensoringModel
from statcv.metrics.scored import Observed
from statcv.metrics.scoring import Scorer
from statcv.numerics.geometry import Points
from statcv.saved.codec import FLAG, NUMBERS, POSITIONS, record
from statcv.saved.responses import read_response, write_response
from statcv.saved.values import (
    Json,
    optional,
    read_index,
    read_number,
    read_numbers,
    read_positions,
    read_value,
    write_index,
    write_numbers,
    write_value,
)

_COPIES = record(Copies, {"frequencies": NUMBERS, "withheld": NUMBERS, "scored": NUMBERS}).or_none()
_POINTS = record(Points, {"x": NUMBERS, "y": NUMBERS, "lonlat": FLAG})
_ORIGINS = record(Origins, {"first": POSITIONS, "last": POSITIONS, "ahead": POSITIONS, "are_fixed": FLAG})


def write_info(info: RunInfo, baseline: float, baseline_is_naive: bool) -> Json:
    observed = info.scorer.observed
    dropped = np.setdiff1d(np.arange(info.n_given), info.kept, assume_unique=True)
    in_time = {}
    if info.times is not None:
        in_time = {"baseline_is_naive": baseline_is_naive, "times": write_index(info.times)}
    return {
        **in_time,
        **({} if info.points is None else {"points": _POINTS.write(info.points)}),
        "seed": info.seed,
        "level": info.scorer.level,
        "aggregate": info.scorer.aggregate,
        "baseline": write_numbers(baseline),
        "methods": info.scorer.methods,
        "has_probabilities": info.uses_threshold,
        "rows": {"given": info.n_given, "dropped": dropped.tolist(), "index": write_index(observed.index)},
        "response": _write_observed(observed),
        "folds": _write_splits(info.scorer.splits),
    }


def read_info(document: Json) -> RunInfo:
    rows = document["rows"]
    kept = np.delete(np.arange(rows["given"]), read_positions(rows["dropped"]))
    observed = _read_observed(document)
    points = optional(_POINTS.read, document.get("points"))
    splits = _read_splits(document["folds"], len(kept), points)
    observed = replace(observed, test_from=splits.test_from)
    scorer = Scorer(observed, splits, document["level"], document["aggregate"], document["methods"])
    return RunInfo(
        scorer=scorer,
        seed=document["seed"],
        n_given=rows["given"],
        kept=kept,
        saved_baseline=read_number(document["baseline"]),
        saved_baseline_is_naive=document.get("baseline_is_naive", False),
        saved_times=optional(read_index, document.get("times")),
        saved_points=points,
        uses_threshold=document["has_probabilities"],
        source=SAVED_RUN,
    )


def _write_observed(observed: Observed) -> Json:
    written = {
        **write_response(observed.response),
        "score_weights": optional(write_numbers, observed.score_weights),
        "positive": observed.positive,
        "threshold": observed.threshold,
    }
    if observed.horizons:
        written["horizons"] = list(observed.horizons)
        written["has_timed_metric"] = observed.has_timed_metric
        if observed.grid:
            written["grid"] = list(observed.grid)
        if observed.censoring.is_in_parts:
            written["censoring_parts"] = observed.censoring.parts.tolist()
        if not np.isnan(observed.censoring.log_hazards).all():
            written["censoring_log_hazards"] = write_numbers(observed.censoring.log_hazards)
    return written


def _read_observed(document: Json) -> Observed:
    written = document["response"]
    return Observed(
        response=read_response(written),
        index=read_index(document["rows"]["index"]),
        score_weights=optional(read_numbers, written["score_weights"]),
        positive=written["positive"],
        threshold=written["threshold"],
        horizons=tuple(map(read_number, written.get("horizons", ()))),
        has_timed_metric=written.get("has_timed_metric", False),
        grid=tuple(map(read_number, written.get("grid", ()))),
        censoring_model=CensoringModel(
            log_hazards=optional(read_numbers, written.get("censoring_log_hazards")),
            parts=optional(read_positions, written.get("censoring_parts")),
        ),
    )


def _write_splits(splits: Splits) -> Json:
    return {
        "description": splits.description,
        "repeat": splits.repeat.tolist(),
        "label": write_value(splits.labels),
        "size": splits.sizes.tolist(),
        "held_out": splits.held.tolist(),
        "training": optional(_write_trains, splits.trains),
        "unit": splits.unit,
        "units": optional(np.ndarray.tolist, splits.units),
        "bootstrap": splits.bootstrap,
        "external": splits.external,
        "copies": _COPIES.write(splits.copies),
        **({} if splits.origins is None else {"origins": _ORIGINS.write(splits.origins)}),
    }


def _write_trains(trains: TrainingSets) -> Json:
    if isinstance(trains, Windows):
        return {
            "order": trains.order.tolist(),
            "start": trains.starts.tolist(),
            "stop": trains.stops.tolist(),
        }
    if isinstance(trains, Buffered):
        return {"buffer": trains.distance}
    return [train.tolist() for train in trains]


def _read_trains(folds: Json, points: Points | None) -> TrainingSets | None:
    written = folds["training"]
    if written is None:
        return None
    if isinstance(written, dict) and points is not None:
        tests = np.split(read_positions(folds["held_out"]), np.cumsum(folds["size"])[:-1])
        return Buffered.of(points, written["buffer"], tests)
    if isinstance(written, dict):
        return Windows(*(read_positions(written[key]) for key in ("order", "start", "stop")))
    return Listed([read_positions(train) for train in written])


def _read_splits(written: Json, n: int, points: Points | None) -> Splits:
    return Splits(
        description=written["description"],
        rows=np.arange(n),
        held=read_positions(written["held_out"]),
        bounds=np.cumsum([0, *written["size"]]),
        repeat=read_positions(written["repeat"]),
        labels=read_value(written["label"]),
        trains=_read_trains(written, points),
        units=optional(read_positions, written["units"]),
        unit=written["unit"],
        bootstrap=written["bootstrap"],
        external=written["external"],
        copies=_COPIES.read(written["copies"]),
        origins=optional(_ORIGINS.read, written.get("origins")),
    )
