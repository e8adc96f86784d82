"""What a result knows of its run: the rows, the folds and the response."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.sources import IN_MEMORY, Source
from statcv.base.arrays import Floats, Positions
from statcv.engine.bound import BoundModel
from statcv.engine.run import Run
from statcv.folds.resampling import METHODS
from statcv.metrics.scoring import Scorer
from statcv.numerics.geometry import Points
from statcv.render import plots
from statcv.responses.response import Decision

_FOLDS_DRAWN = 50
_ROWS_DRAWN = 2_000
_FOLDS_MAPPED = 10


@dataclass(frozen=True, eq=False)
class RunInfo:
    """The rows, folds and response of a run. ``kept`` has the positions of its rows among the ``n_given``.

    Its ``source`` says what more can be asked. A loaded result has no ``run``, but the ``document`` that it
    was read from.
    """

    scorer: Scorer
    seed: int
    n_given: int
    kept: Positions
    run: Run | None = None
    document: dict[str, Any] | None = None
    uses_threshold: bool = True
    saved_baseline: float = math.nan
    saved_baseline_is_naive: bool = False
    saved_times: pd.Index | None = None
    saved_points: Points | None = None

    source: Source = IN_MEMORY

    @classmethod
    def of(cls, run: Run, source: Source = IN_MEMORY) -> RunInfo:
        """Describe a run that has just been made."""
        uses_threshold = any(follows_threshold(model, run) for model in run.bound.values())
        return cls(
            run.scorer,
            run.control.seed,
            run.n_given,
            run.kept,
            run,
            uses_threshold=uses_threshold,
            source=source,
        )

    def live(self, what: str) -> Run:
        """Return the run with its data, or refuse ``what`` needs them."""
        if self.run is None or not self.source.has_data:
            raise self.source.refusal(what)
        return self.run

    def refittable(self, what: str) -> Run:
        """Return the run with its training rows, or refuse ``what`` must fit something new to them."""
        if not self.source.can_refit:
            raise self.source.refusal(what)
        return self.live(what)

    @property
    def times(self) -> pd.Index | None:
        """Under forward folds, the time of each of the run's rows."""
        if self.run is None or self.run.timeline is None:
            return self.saved_times
        timeline = self.run.timeline
        values = timeline.steps if timeline.column.is_labels else timeline.column.values.array
        return pd.Index(values[self.kept], name=timeline.column.name)

    @property
    def points(self) -> Points | None:
        """Under spatial folds, the place of each of the run's rows."""
        if self.run is None:
            return self.saved_points
        inner = self.run.control.inner_folds
        return None if inner.structure.own is None else inner.plan.points(inner.structure.own)

    @property
    def noun(self) -> str:
        """What was done, in words that follow "by"."""
        if self.scorer.splits.external:
            return "an external test"
        if self.scorer.splits.bootstrap:
            return "the bootstrap"
        return "cross-validation"

    @property
    def adjective(self) -> str:
        """The word for the run's estimates, such as "cross-validated"."""
        return METHODS.get(
            self.scorer.splits.bootstrap,
            "external test's" if self.scorer.splits.external else "cross-validated",
        )

    @property
    def article(self) -> str:
        if self.scorer.splits.bootstrap in ("optimism", "out_of_bag"):
            return "an"
        return "a"

    @property
    def heading(self) -> str:
        """The short word for the estimates, above a column."""
        if self.scorer.splits.bootstrap:
            return "bootstrap"
        if self.scorer.splits.external:
            return "test"
        return "CV"

    @property
    def title(self) -> str:
        splits = self.scorer.splits
        if splits.bootstrap:
            return "Bootstrap validation"
        if splits.external:
            return "External test"
        return "Cross-validation"

    def facts(self, with_folds: bool = True) -> list[tuple[str, str]]:
        """Return the lines above a summary's table. Without the folds, they describe the training rows."""
        observed = self.scorer.observed
        threshold = observed.cut if self.uses_threshold else None
        facts = observed.response.facts(Decision(observed.positive, threshold))
        facts.append(("Rows", "; ".join(self._on_rows(with_folds))))
        if with_folds:
            description = self.scorer.splits.description
            if self.scorer.aggregate == "pooled":
                description += "; scores are pooled over the folds"
            facts.append(("Folds", description))
        if with_folds and observed.has_timed_metric:
            facts.append(("Censoring", observed.censoring.in_words))
        return facts

    def _on_rows(self, with_test_rows: bool) -> list[str]:
        """Return the clauses that count the rows, and what they stand for."""
        observed = self.scorer.observed
        splits = self.scorer.splits
        response = observed.response
        frequencies = splits.copies.frequencies if splits.is_table_of_counts and splits.copies else None
        dropped = self.n_given - splits.row_count
        if splits.external and not with_test_rows:
            clauses = [f"{len(splits.whole.rows):,} used, and none of the test rows"]
            response = response.take(splits.whole.rows)
        elif dropped:
            clauses = [f"{splits.row_count:,} used, {dropped:,} dropped"]
        else:
            clauses = [f"{splits.row_count:,} used, none dropped"]
        if frequencies is not None:
            clauses.append(f"they stand for {frequencies.sum():,.0f} observations")
            frequencies = frequencies[: len(response.y)]
        clauses += response.counts_in_words(frequencies)
        if observed.score_weights is not None:
            clauses.append("errors are weighted")
        return clauses

    def fold_columns(self, folds: Positions | slice = slice(None)) -> dict[str, Any]:
        splits = self.scorer.splits
        return {"repeat": splits.repeat[folds], "fold": splits.labels[folds]}

    def for_sharing(self) -> RunInfo:
        """The same run, with no cluster's id as the label of a fold."""
        splits = self.scorer.splits
        if splits.shared_labels is splits.labels:
            return self
        scorer = copy.copy(self.scorer)
        scorer.splits = replace(splits, labels=splits.shared_labels)
        return replace(self, scorer=scorer)

    def fold_names(self) -> list[str]:
        splits = self.scorer.splits
        if len(splits.repeats) == 1:
            return [str(label) for label in splits.labels]
        return [f"{repeat}.{label}" for repeat, label in zip(splits.repeat, splits.labels, strict=True)]

    def plot_plan(self, ax: Any) -> Any:
        """Draw the rows that each fold trains on and holds out."""
        if not self.source.has_held_out_rows:
            raise self.source.refusal("the plot of the folds")
        splits = self.scorer.splits
        if self.points is not None:
            return self._plot_map(self.points, ax)
        folds = _thinned(len(splits), _FOLDS_DRAWN)
        n = len(splits.rows)
        shown = np.union1d(_thinned(n, _ROWS_DRAWN), [splits.test(fold)[0] for fold in folds])
        roles = np.zeros((len(folds), n), dtype=np.int8)
        for place, fold in enumerate(folds):
            roles[place, splits.train(fold)] = 1
            roles[place, splits.test(fold)] = 2
        names = self.fold_names()
        return plots.fold_plan(
            roles[:, shown], [names[fold] for fold in folds], rows=self.kept[shown] + 1, xlabel="Row", ax=ax
        )

    def _plot_map(self, points: Points, ax: Any) -> Any:
        """Draw each row in its fold's colour. Of many folds, draw the one that leaves out most."""
        splits = self.scorer.splits
        if len(splits) <= _FOLDS_MAPPED:
            sets = {f"fold {name}": splits.test(fold) for fold, name in enumerate(self.fold_names())}
        else:
            fold = int(splits.train_sizes.argmin())
            held_out = splits.test(fold)
            sets = {
                "training": splits.train(fold),
                "in the buffer": np.setdiff1d(splits.excluded(fold), held_out),
                f"held out by fold {splits.label(fold)}": held_out,
            }
        x = points.longitudes if points.lonlat else points.x
        by_name = {name: (x[rows], points.y[rows]) for name, rows in sets.items() if len(rows)}
        return plots.fold_map(by_name, lonlat=points.lonlat, ax=ax)


def follows_threshold(model: BoundModel, run: Run) -> bool:
    """Say whether the run's threshold turns the model's probabilities into classes."""
    if "probability" not in model.predicts:
        return False
    if run.scoring.options.threshold is not None or "label" not in model.predicts:
        return True
    return run.scorer.observed.threshold is not None and not model.has_own_threshold


def _thinned(count: int, most: int) -> Floats:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))
