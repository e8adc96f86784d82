"""Prepare a run: the rows complete for every model, one response, one set of folds, and the metrics."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import TypeVar

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import StatcvError, UnclearData
from statcv.base.notes import Note
from statcv.base.portable import Portable
from statcv.base.quiet import quietly
from statcv.data.checks.totals import refuse_totals
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows, complete_rows
from statcv.data.ordering import row_keys
from statcv.data.timeline import Timeline
from statcv.data.typed import TypedFrame
from statcv.engine.bootstrap_method import suited_to_models
from statcv.engine.bound import BoundModel, bind
from statcv.engine.censoring_model import censoring_model
from statcv.engine.copies import guarded_against_copies
from statcv.engine.default_metrics import default_metric
from statcv.engine.external import External, stacked
from statcv.engine.frequencies import shared_frequencies
from statcv.engine.lost_rows import check_most_rows_kept, default_for_missing, on_dropped
from statcv.engine.one_scale import Key, on_one_scale
from statcv.engine.options import Options
from statcv.engine.past import past_of
from statcv.engine.scoring import InnerFolds, RunControl, Scoring
from statcv.engine.structure import extra_columns, reserved_names, structure_of
from statcv.engine.subjects import subjects_of
from statcv.engine.suitability import check_censoring, check_classes_in_folds, check_provided, check_suited
from statcv.folds.plan import Plan
from statcv.folds.resampling import Bootstrap
from statcv.formula.design.missing import Missing
from statcv.formula.design.right_side import read_vector
from statcv.formula.model_frame import Binding, Request
from statcv.metrics.custom import read_metrics
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.protocol.model import Model
from statcv.responses.comparing import scored_position
from statcv.responses.response import Response

Item = TypeVar("Item")
Done = TypeVar("Done")


@dataclass(frozen=True, eq=False)
class Run(Portable):
    """Some models bound to the same rows, with the folds and the metrics that will validate them.

    ``columns`` are the ones used, on all the rows given, and ``kept`` has the positions of the complete rows.
    For a Dask DataFrame those two describe a sample, and the counts and the scorer describe all the rows.
    """

    models: dict[str, Model]
    bound: dict[str, BoundModel]
    failures: dict[str, StatcvError]
    scorer: Scorer
    control: RunControl
    columns: list[Column]
    n_given: int
    kept: Codes
    notes: list[Note]
    names: list[str]
    """All the data's columns."""
    data: pd.DataFrame
    """The data, for a breakdown by a column that no model used, and for the rows that a rival's gaps cost."""
    changing: frozenset[str] = frozenset()
    """The columns that may change from one of a subject's intervals of time to the next."""
    timeline: Timeline | None = None

    @property
    def may_have_lost_rows(self) -> bool:
        """Whether one formula's gaps may have cost another some rows, which the data still hold."""
        has_rivals = sum(len(model.members) for model in self.bound.values()) > 1
        return has_rivals and len(self.kept) < self.n_given and self.data.shape[1] > 0

    def with_only(self, model: Model, is_rescaled: bool) -> Run:
        """The run of one model by itself, on all the rows that it can use."""
        options = self.scoring.options
        missing = options.missing or default_for_missing(self.models.values())
        options = replace(options, missing=missing, scale="original" if is_rescaled else options.scale)
        return _prepared({model.name(): model}, TypedFrame(self.data), self.control.inner_folds.plan, options)

    def ranked_by(self, metrics: Sequence[MetricSpec]) -> Run:
        """The same run, scored by these metrics."""
        scoring = replace(self.scoring, metrics=tuple(metrics))
        wanted = self.control.wanted | {metric.needs for metric in metrics}
        return replace(self, control=replace(self.control, scoring=scoring, wanted=wanted))

    def _state(self) -> dict[str, object]:
        """A pickle leaves out the data, but for the columns from which a final model may regain rows."""
        used = {column.name for column in self.columns} if self.may_have_lost_rows else set()
        places = [place for place, name in enumerate(self.names) if name in used]
        return {**vars(self), "data": self.data.iloc[:, places]}

    def column(self, given: object) -> Column:
        """A column of the data by name, or one value per row."""
        used = {column.name: column for column in self.columns if column.name in self.names}
        if isinstance(given, str) and given in used:
            return used[given]
        return TypedFrame(self.data).vector(given, "by")

    @property
    def scoring(self) -> Scoring:
        return self.control.scoring


def prepare(models: Mapping[str, Model], data: object, options: Options, uses_folds: bool = True) -> Run:
    """Prepare a run. A model that cannot be prepared goes into ``failures``, unless none is left."""
    plan = options.plan()
    if options.test is None:
        frame = data if isinstance(data, Frame) else TypedFrame(data)
        return _prepared(models, frame, plan, options, uses_folds)
    options.check_external()
    frame, plan = stacked(data, options.test)
    return _prepared(models, frame, plan, replace(options, test=None))  # the plan stands for the test rows


def _prepared(
    models: Mapping[str, Model], frame: Frame, plan: Plan, options: Options, uses_folds: bool = True
) -> Run:
    metrics = None if options.metric is None else read_metrics(options.metric)
    extras = extra_columns(frame, plan, options)
    request = Request(
        frame,
        reserved=reserved_names(extras),
        timeline=plan.timeline(frame),
        refuse_unseen=options.unseen == "error",
        missing=Missing(options.missing or default_for_missing(models.values()), options.seed),
        steps_ahead=plan.steps_ahead(frame),
        test_from=plan.training if isinstance(plan, External) else None,
        positive=options.positive,
        score_weights=extras.get("score_weights"),
    )
    matched = _match(models, request, plan, extras)
    rows = matched.rows
    if options.missing is None and matched.lacking:
        check_most_rows_kept(rows.n, frame.n, matched.lacking, matched.could_fill(extras.values()))
    bound = on_one_scale(matched.bound, options.scale)
    response = shared_response(list(bound.values()))
    frequencies, doubts = shared_frequencies(bound)
    structure = structure_of(plan, options, extras, rows, response, frequencies, request.timeline)
    changing: frozenset[str] = frozenset()
    if subjects := subjects_of(response, extras, rows):
        if uses_folds:
            subjects.check_kept_whole(structure, rows, request.test_from)
        changing = subjects.changing_predictors(bound.values())
        if changing:
            response.check_changing_predictors()
    structure, on_copies = guarded_against_copies(structure, plan, matched.used, rows, request)
    splits = plan.split(structure)
    if isinstance(plan, Bootstrap):
        splits = suited_to_models(splits, plan, bound.values(), options)

    default, on_default = default_metric(bound.values(), response)
    scoring = Scoring(
        options,
        rows.index,
        _score_weights(extras, rows, frequencies),
        tuple(metrics or [default]),
        test_from=splits.test_from,
        is_default_error_rate=not metrics and default.id == "mer",
        censoring_model=censoring_model(options, bound.values(), structure),
        followed_until=min(model.followed_until for model in bound.values()),
        past=past_of(request.timeline, list(bound.values()), response, rows, extras.get("cluster")),
    ).suited_to(response)
    check_suited(scoring.metrics, response, splits)
    for model in bound.values():
        check_provided(scoring.metrics, model)
    find_keys = partial(row_keys, response.y, matched.used, rows.kept, frequencies)
    scorer = scoring.scorer(response, splits, find_keys)
    check_classes_in_folds(scoring.metrics, scorer)
    check_censoring(scoring.metrics, scorer)

    control = RunControl(
        frozenset(metric.needs for metric in scoring.metrics),
        options.seed,
        options.engine == "auto",
        scorer.observed.positive,
        scoring,
        InnerFolds(plan, structure),
        horizons=scorer.observed.predicted_times,
    )
    notes = [
        *frame.notes,
        *on_dropped(frame.n - rows.n, matched.lacking, len(bound)),
        *request.missing.notes(matched.optional, rows),
        *doubts,
        *on_copies,
    ]
    if not metrics:
        notes += on_default
    return Run(
        models=dict(models),
        bound=bound,
        failures=matched.failures,
        scorer=scorer,
        control=control,
        columns=[*matched.complete, *(column for column, _ in matched.optional), *plan.columns_read(frame)],
        n_given=frame.n,
        kept=rows.kept,
        notes=notes,
        names=frame.names,
        data=frame.data.copy(deep=bool(matched.lacking)),  # later edits must not reach the final model
        changing=changing,
        timeline=request.timeline,
    )


@dataclass(frozen=True)
class _Matched:
    """The models that suit the data, built on the ``rows`` that have all the ``complete`` columns."""

    bindings: dict[str, Binding[BoundModel]]
    bound: dict[str, BoundModel]
    failures: dict[str, StatcvError]
    complete: list[Column]
    rows: Rows
    lacking: dict[str, int]

    @property
    def optional(self) -> list[tuple[Column, str]]:
        """The predictors that may have gaps, each with its kind."""
        return [pair for binding in self.bindings.values() for pair in binding.optional]

    @property
    def used(self) -> list[Column]:
        """The columns that the models read, as opposed to those of the folds."""
        needed = [column for binding in self.bindings.values() for column in binding.columns]
        return list(dict.fromkeys([*needed, *(column for column, _ in self.optional)]))

    def could_fill(self, extras: Collection[Column]) -> bool:
        """Whether to fill the predictors' gaps would leave most of the rows complete."""
        frames = [member.frame for model in self.bound.values() for member in model.members]
        responses = {name for frame in frames for name in frame.right_side.response_columns}
        is_lost = np.zeros(self.rows.frame.n, dtype=bool)
        for column in self.complete:
            if column.name in responses or column in extras:
                is_lost |= column.missing
        return bool(is_lost.mean() <= 0.5)


def _match(models: Mapping[str, Model], request: Request, plan: Plan, extras: dict[str, Column]) -> _Matched:
    frame = request.frame
    failures: dict[str, StatcvError] = {}
    with quietly():
        bindings = each(models, lambda model: bind(model, request), failures)
        refuse_totals(frame)
        while True:  # a model that fails must not cost the others their rows
            needed = [column for binding in bindings.values() for column in binding.columns]
            complete = list(dict.fromkeys([*needed, *extras.values()]))
            if isinstance(plan, External):
                optional = [column for binding in bindings.values() for column, _ in binding.optional]
                plan.check_columns(frame, [*complete, *optional])
            rows, lacking = complete_rows(frame, complete)
            bound: dict[str, BoundModel] = each(bindings, methodcaller("build", rows), failures)
            if len(bound) == len(bindings):
                break
            bindings = {name: bindings[name] for name in bound}
    for model in bound.values():
        if isinstance(plan, External) and model.origin is not None:
            plan.check_response(model.origin.column, rows.kept)
    return _Matched(bindings, bound, failures, complete, rows, lacking)


def _score_weights(extras: dict[str, Column], rows: Rows, frequencies: Floats | None) -> Floats | None:
    if "score_weights" not in extras:
        return None
    weights = read_vector("score_weights", extras["score_weights"], rows)
    if frequencies is not None and np.array_equal(weights, frequencies):
        return None  # the counts weigh the errors already
    return weights


def each(
    items: Mapping[Key, Item], step: Callable[[Item], Done], failures: dict[Key, StatcvError]
) -> dict[Key, Done]:
    """Apply ``step`` to every item, setting aside those it refuses. If it refuses all, raise the first."""
    done = {}
    for name, item in items.items():
        try:
            done[name] = step(item)
        except UnclearData:
            raise
        except StatcvError as error:
            failures[name] = error
    if not done:
        raise failures[next(iter(items))]
    return done


def shared_response(models: list[BoundModel]) -> Response:
    """Return the response against which all the models are scored."""
    responses = [model.response for model in models]
    return responses[scored_position(responses)]
