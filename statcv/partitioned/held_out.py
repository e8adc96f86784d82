"""The pass that predicts every held-out row, and adds up the losses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic
from statcv.engine.adjustments import ByThreshold
from statcv.engine.fit import FoldFit
from statcv.engine.fitted_model import FittedModel
from statcv.engine.loop import ALL_ROWS
from statcv.metrics.builtin import is_impossible
from statcv.metrics.scored import Observed, ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.partitioned.blocks import RowBlock
from statcv.partitioned.designs import BlockDesign
from statcv.partitioned.scoring import Losses, SummedScorer, centred, influence_sums
from statcv.partitioned.sums import Best, ByUnit, Sums, added
from statcv.responses.prediction import Prediction
from statcv.responses.response import Decision

_ITEMS_KEPT = 100


@dataclass(frozen=True, eq=False)
class Observer:
    """A reader of the run's response and score weights on a block. ``like`` says how classes are decided."""

    reader: BlockDesign
    like: Observed
    score_weights: str | None

    def __call__(self, block: RowBlock) -> Observed:
        weights = block.weights("score_weights", self.score_weights)
        response = self.reader.observed(block)[0]
        index = block.frame.data.index
        return replace(self.like, response=response, index=index, score_weights=weights)


@dataclass(frozen=True, eq=False)
class FoldModels:
    """One model's fit in each fold. It has ``count`` candidates: each alpha at each threshold."""

    reader: BlockDesign
    fits: Mapping[int, FittedModel]
    count: int
    thresholds: tuple[float, ...]
    positive: int
    wanted: frozenset[str]

    def predict(self, block: RowBlock, rows: Mapping[int, Positions]) -> tuple[list[Prediction], Sums]:
        """Each candidate's predictions for each fold's ``rows`` in turn, and the doubts or the error."""
        on_block = {}
        parts = []
        said: dict[tuple[int, Diagnostic], dict[str, Any]] = {}
        for fold, own in rows.items():
            model = self.fits[fold]
            if model.encoder not in on_block:
                on_block[model.encoder] = self.reader.on(block, model.encoder)
            try:
                parts.append(FoldFit(model, *on_block[model.encoder]).predict(own, self.wanted))
            except StatcvError as error:
                return [], {"error": Best((fold, error), -fold if fold != ALL_ROWS else -np.inf)}
            counted_rows: dict[str, set[int]] = defaultdict(set)
            for prediction in parts[-1]:
                for each in prediction.diagnostics:
                    # A row counts once in a note, though it has new levels of several factors.
                    new_rows = set(each.rows) - counted_rows[each.template]
                    counted_rows[each.template] |= new_rows
                    kind = replace(each, items=(), rows=())
                    counts = said.setdefault((fold, kind), {"items": {}, "rows": 0})
                    counts["items"] |= dict.fromkeys(each.items[:_ITEMS_KEPT], 1)
                    counts["rows"] += len(new_rows)
        found = [Prediction.joined(candidate) for candidate in zip(*parts, strict=True)]
        cut = [
            ByThreshold(self.positive, threshold)([each])[0]
            for each in found
            for threshold in self.thresholds
        ]
        return cut or found, {"said": said}


def diagnostics_in(said: Sums) -> list[tuple[int, Diagnostic]]:
    return [
        (fold, replace(kind, items=tuple(sorted(counts["items"])), unlisted=counts["rows"]))
        for (fold, kind), counts in said.items()
    ]


@dataclass(frozen=True, eq=False)
class ScoringPass:
    """The pass that predicts and scores the held-out rows of each block.

    Every candidate of the ``models`` has a place, in their order.

    Before their powers are summed, losses are put in ``units`` of a centre and a scale that the sample
    suggests. That guards against rounding, and has no other effect.
    """

    observer: Observer
    models: Mapping[Any, FoldModels]
    metrics: Sequence[MetricSpec]
    scorer: SummedScorer
    with_training: frozenset[Any]
    units: Sequence[tuple[Floats, Floats]] = ()

    def scaled_to(self, sample: RowBlock) -> ScoringPass:
        scored = self._scored(sample, self.observer(sample), sample.held)[0]
        units = []
        for metric in self.metrics:
            losses = np.nan_to_num(_losses(metric, scored, sample.frame.n), posinf=0.0, neginf=0.0)
            centre = np.median(losses, axis=1)
            scale = np.abs(losses - centre[:, None]).mean(axis=1)
            units.append((centre, np.where(scale > 0, scale, 1.0)))
        return replace(self, units=units)

    def _scored(
        self, block: RowBlock, observed: Observed, rows: Mapping[int, Positions]
    ) -> tuple[list[ScoredRows | None], Sums]:
        scored: list[ScoredRows | None] = []
        order = np.concatenate(list(rows.values()))
        found = {}
        for key, model in self.models.items():
            is_wanted = ALL_ROWS not in rows or key in self.with_training
            predictions, found[key] = model.predict(block, rows) if is_wanted else ([], {})
            scored += [ScoredRows(observed, order, each) for each in predictions] or [None] * model.count
        return scored, found

    def _has_equal_weights(self, metric: MetricSpec) -> bool:
        return self.scorer.pools(metric) or metric.form == "sum"

    def share(self, block: RowBlock) -> Sums:
        assert block.positions is not None
        observed = self.observer(block)
        rows = block.held
        n = block.frame.n
        scored, events = self._scored(block, observed, rows)
        trained, more = self._scored(block, observed, {ALL_ROWS: np.arange(n)})
        order = np.concatenate(list(rows.values()))
        weights = observed.weights[order]
        fold = block.fold[order]

        def influences(equal_weights: bool, losses: Floats) -> Any:
            shares = weights * self.scorer.row_shares(equal_weights)[fold]
            if block.unit is None:
                return influence_sums(shares, losses)
            return ByUnit.of(block.unit[order], np.vstack([shares, shares * losses]).T)

        found: Sums = {"events": added(events, more), "units": influences(True, np.empty((0, n)))}
        for place, (metric, (centre, scale)) in enumerate(zip(self.metrics, self.units, strict=True)):
            losses = _losses(metric, scored, n)
            weighted = weights * losses
            shifted = np.where(np.isfinite(losses), (losses - centre[:, None]) / scale[:, None], 0.0)
            worst = weighted.argmax(axis=1)
            positions = block.positions[order[worst]].tolist()
            found["metric", place] = {
                "by_fold": np.array([np.bincount(fold, each, len(self.scorer.splits)) for each in weighted]),
                "training": _losses(metric, trained, n) @ observed.weights if self.with_training else 0.0,
                "others": ((losses != 0) & (losses != 1)).sum(axis=1),
                "influences": influences(self._has_equal_weights(metric), shifted),
                "largest": {j: Best(value, value) for j, value in enumerate(losses.max(axis=1))},
                "least": {j: Best(value, -value) for j, value in enumerate(losses.min(axis=1))},
                "worst": {j: Best((positions[j], weights[i]), weighted[j, i]) for j, i in enumerate(worst)},
            }
        for place, each in enumerate(scored):
            if each is not None and each.class_count:
                found["classes", place] = {
                    "confusion": each.confusion(),
                    "impossible": is_impossible(each).sum(),
                }
        return {"scoring": found}

    def losses(self, found: Sums, which: int) -> list[Losses]:
        """Each candidate's losses in one of the metrics, from the total of the pass."""
        own = found["metric", which]
        scorer = self.scorer
        (centre, scale) = self.units[which]
        equal_weights = self._has_equal_weights(self.metrics[which])
        sums = _over_units(own["influences"])
        scorer.set_units(True, _over_units(found["units"]))
        scorer.set_units(equal_weights, sums)
        results = []
        for j, key in enumerate(key for key, model in self.models.items() for _ in range(model.count)):
            by_fold = own["by_fold"][j]
            least = own["least"][j].value
            worst = own["worst"][j]
            mean = float(by_fold @ scorer.row_shares(equal_weights))
            influences, shape = centred(sums, j, (mean - centre[j]) / scale[j])
            position, weight = worst.value
            share = (worst.rank - weight * least) / (by_fold.sum() - scorer.fold_totals.weights.sum() * least)
            training = float(own["training"][j]) if key in self.with_training else None
            parts = np.append(mean, scale[j] * influences)
            largest = own["largest"][j].value
            losses = Losses(
                by_fold=by_fold,
                training=training,
                largest=largest,
                are_binary=not own["others"][j],
                worst=(position, share),
                parts=parts,
                shape=shape,
                **found.get(("classes", j), {}),
            )
            results.append(losses)
        return results


def _losses(metric: MetricSpec, scored: Sequence[ScoredRows | None], n: int) -> Floats:
    """One row per candidate. A row of weight zero has no loss, and nor has a candidate that failed."""
    assert metric.loss is not None
    losses = np.zeros((len(scored), n))
    for place, each in enumerate(scored):
        if each is not None:
            np.copyto(losses[place], metric.loss(each), where=each.weights > 0)
    return losses


def _over_units(found: ByUnit | Sums) -> Sums:
    """A group's loss is the weighted mean of its rows', which is known only once all partitions are in."""
    if not isinstance(found, ByUnit):
        return found
    return influence_sums(found.sums[:, 0], (found.sums[:, 1:] / found.sums[:, :1]).T)


def prediction_table(observer: Observer, model: FoldModels, labels: Any, block: RowBlock) -> pd.DataFrame:
    """A block's held-out predictions, in the order of its rows."""
    observed = observer(block)
    rows = block.held
    predictions, events = model.predict(block, rows)
    if "error" in events:
        raise events["error"].value[1]
    back = np.argsort(np.concatenate(list(rows.values())))
    prediction = predictions[0].take(back)
    given = observed.response.to_frame()
    columns = {
        "repeat": np.ones(len(back), dtype=int),
        "fold": labels[block.fold],
        "observed": given.pop("observed").array,
        **observed.response.predicted_columns(prediction, Decision(observed.positive, observed.threshold)),
        **{name: column.array for name, column in given.items()},
    }
    return pd.DataFrame(columns, observed.index)
