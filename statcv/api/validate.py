"""The external test of a final model, which is the usual run with nothing to fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.kept.drift import are_training_rows, on_drift
from statcv.analysis.kept.model import KeptModel, pickled_without
from statcv.analysis.sources import TEST_OF_KEPT_MODEL
from statcv.api.cv import result_of
from statcv.api.results.final import FinalModel
from statcv.api.results.validation import CVResult
from statcv.base import notes
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note, Severity, doubt
from statcv.data.frame import Frame, name_counts
from statcv.engine.external import AllTested
from statcv.engine.options import Keywords, Options
from statcv.engine.run import Run, prepare
from statcv.metrics.custom import read_metrics
from statcv.metrics.spec import MetricSpec
from statcv.procedures.already_fitted import AlreadyFitted, TestRecord

OPTIONS = ("metric", "level", "cluster", "score_weights", "censoring", "missing")
"""The options of `statcv.cv` that apply to a model which is already fitted."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Tested(HeldOutModel):
    """A kept model with its predictions for the test rows. Its final model is the one that was tested."""

    final: FinalModel

    is_validated = False

    def kept_model(self) -> KeptModel:
        return self.final._with_intervals


def validate(final: FinalModel, data: Any, given: Mapping[str, Any]) -> CVResult:
    """Score a final model on the rows of ``data``, with the options that were ``given``."""
    _check_options(given)
    kept = final._kept
    record = kept.details.test_record
    if record is None:
        raise pickled_without("its response's formula", "be scored on other rows")
    options = Options.read(given)
    metrics = [] if options.metric is None else read_metrics(options.metric)
    frame, ahead = kept.new_rows(data, record.left_side.types, "the test data")
    if not frame.n:
        raise StatcvError("The test data have no rows. Check the file or the filter that produced them.")
    _check_log_score(record, metrics, frame)
    options = replace(
        options,
        folds=AllTested(0, frozenset(frame.positions)),
        missing=kept.model.encoder.right_side.missing.how,
        **_decision(kept, record, metrics),
    )
    recipe = AlreadyFitted(kept.model, kept.response, record)
    run = prepare({recipe.name(): recipe}, frame, options)
    if given.get("missing") is None:
        _check_most_rows_scored(run)
    run = replace(
        run,
        notes=[
            *run.notes,
            *_on_rows(kept, frame, run),
            *_on_costs(run),
            *_on_scale(kept, record),
            *_on_forecasts(kept, ahead),
        ],
    )
    result = result_of(run, TEST_OF_KEPT_MODEL)
    notes.warn(result._notes)
    return replace(result, engine="kept fit", _held_out=_Tested(**vars(result._winner), final=final))


def _check_options(given: Mapping[str, Any]) -> None:
    """Refuse the options that shape a fit or its folds. `Options` refuses those that are unknown."""
    fixed = [name for name in given if name in Keywords.__annotations__ and name not in OPTIONS]
    if fixed:
        raise StatcvError(
            f"validate scores the model as it was kept, so {listing(f'{name}=' for name in fixed)} cannot "
            "apply. Leave that out, or give it to statcv.cv(model, training_data, test=data). For rows that "
            "are not independent, use cluster=."
        )
    if given.get("missing") not in (None, "drop"):
        raise StatcvError(
            "A kept model fills gaps only as it was fitted to, so missing= can only be 'drop', which accepts "
            "the loss of most rows. To fill them, fit the model again with missing=."
        )


def _check_log_score(record: TestRecord, metrics: Sequence[MetricSpec], frame: Frame) -> None:
    """Refuse a log score for which the model has not kept enough, or the test rows lack their weights."""
    if not any(metric.needs == "log_score" for metric in metrics):
        return
    if "log_score" not in record.predicts and "deviance" in record.predicts:
        raise TEST_OF_KEPT_MODEL.refusal("the log score of this model")
    columns = record.left_side.weight_columns
    if "weights" in columns and columns["weights"] not in frame.positions:
        raise StatcvError(
            "The log score of a weighted model needs each test row's weight, from the column that the model "
            "was given by name as weights=. Add that column, or use another metric."
        )


def _decision(kept: KeptModel, record: TestRecord, metrics: Sequence[MetricSpec]) -> dict[str, Any]:
    """Return the options that make a run predict classes just as the final model does."""
    classes = kept.response.classes
    if not kept.response.has_positive_class:
        return {}
    positive, threshold = kept.decision
    if not record.follows_threshold:
        threshold = None
    elif threshold is None and any(metric.break_even is not None for metric in metrics):
        threshold = 0.5  # the costs would otherwise move it
    return {"positive": classes[positive], "threshold": threshold}


def _check_most_rows_scored(run: Run) -> None:
    if 2 * len(run.kept) >= run.n_given:
        return
    lacking = {column.name: int(column.missing.sum()) for column in run.columns if column.missing.any()}
    raise StatcvError(
        f"Only {len(run.kept):,} of the {run.n_given:,} test rows are complete: values are missing in "
        f"{name_counts(lacking)}. Fill them in, or accept the loss with missing='drop'."
    )


def _on_rows(kept: KeptModel, frame: Frame, run: Run) -> list[Note]:
    """Doubt test rows that have drifted far, and those that seem to be the training rows themselves."""
    histograms = kept.histograms or {}
    if are_training_rows(histograms, {name: frame.column(name).take(run.kept) for name in histograms}):
        text = (
            "The test rows match the training rows in their number and in the spread of every predictor. If "
            "they are the same rows, the scores flatter the model. Test it on others, or use statcv.cv."
        )
        return [doubt(text, code="training_rows")]
    return on_drift(kept.given_histograms, kept.columns, frame)


def _on_forecasts(kept: KeptModel, ahead: Floats) -> list[Note]:
    """Say how far ahead a model that reads earlier responses has predicted."""
    if kept.history is None or not kept.history.responses:
        return []
    text = "Lags read the test rows' responses, so each prediction is a forecast of one step."
    if ahead.max() > 1:
        text = (
            f"The predictions are forecasts of up to {ahead.max():,.0f} steps, from the last known response."
        )
    return [Note(text, code="from_origin")]


def _on_costs(run: Run) -> list[Note]:
    """Say if the costs of a metric call for another threshold than the model has."""
    threshold = run.scoring.options.threshold
    for metric in run.scoring.metrics:
        if threshold is not None and metric.break_even not in (None, threshold):
            text = (
                f"The model keeps its threshold of {threshold:.4g}, though the costs in {metric.name} call "
                f"for {metric.break_even:.4g}. For that one, fit it again with this metric."
            )
            return [Note(text, Severity.CAUTION, code="kept_threshold")]
    return []


def _on_scale(kept: KeptModel, record: TestRecord) -> list[Note]:
    """Say on which scale a transformed response is scored."""
    modelled = record.modelled.name
    scored = kept.response.name
    columns = list(record.left_side.column_names.values())
    if record.modelled.classes != () or record.left_side.expression.bare_column or len(columns) > 1:
        return []
    if scored != modelled:
        return [Note(f"{modelled} is scored on the scale of {scored}.", code="original_scale")]
    text = (
        f"Errors are on the scale of {modelled}, as the model predicts it. For the scale of {columns[0]}, "
        "fit it again with scale='original'."
    )
    return [Note(text, code="model_scale")]
