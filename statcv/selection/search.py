"""Score candidates on shared folds and choose one. `tune`, `tuned` and `best_of` all do this."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Diagnostic, Note, doubt, merge
from statcv.data.frame import Frame
from statcv.engine import loop
from statcv.engine.loop import Outcome, Work
from statcv.engine.run import shared_response
from statcv.engine.scoring import check_provided, check_rankable, check_suited, default_metric
from statcv.metrics.scored import Observed
from statcv.metrics.scoring import MetricEstimate, Scorer
from statcv.metrics.spec import MetricSpec
from statcv.models.protocol import BoundModel, Fit, FitControl, OuterFit, PathLearner
from statcv.protocol.prediction import Prediction
from statcv.selection.labels import describe

_FAILED = (
    "In choosing within {folds}, these candidates failed and were passed over: {items}. "
    "statcv.tune or statcv.compare shows why."
)
_TIE = 1e-9
_Wrap = Callable[[BoundModel], BoundModel]


@dataclass(frozen=True)
class Branch:
    """One learner of a search. Along a path it stands for a candidate at each alpha.

    ``alphas`` is None if there is no path, and empty if they are to come from the training rows.
    """

    settings: dict[str, Any]
    learner: BoundModel | StatcvError
    alphas: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Candidate:
    settings: dict[str, Any]
    learner: BoundModel | None
    error: StatcvError | None = None
    notes: tuple[Note, ...] = ()
    columns: dict[str, Any] = field(default_factory=dict)
    prediction: Prediction | None = None
    size: float = 0.0
    score: MetricEstimate | None = None

    @property
    def sort_key(self) -> float:
        return math.inf if self.score is None else self.score.sort_key

    @property
    def name(self) -> str:
        return describe(self.settings)


def _along(learner: Any, alphas: Floats) -> PathLearner:
    learner = copy.copy(learner)
    learner.alphas = np.asarray(alphas, dtype=float)
    return learner


def evaluate(
    branches: list[Branch],
    scorer: Scorer,
    rule: MetricSpec,
    control: FitControl,
    on_scale: _Wrap = lambda learner: learner,
    **how: Any,
) -> tuple[list[Candidate], str]:
    """Every candidate with its score or its error, and the engines that ran.

    ``on_scale`` puts a learner on the scorer's scale, and ``how`` goes to the fold loop.
    """
    rows = scorer.splits.rows
    branches = [_with_alphas(branch, rows, control) for branch in branches]
    ready = [on_scale(branch.learner) for branch in branches if isinstance(branch.learner, BoundModel)]
    results = loop.run(Work(ready, scorer.splits, control), **how)
    outcomes = iter(results)
    candidates = [
        candidate
        for branch in branches
        for candidate in _candidates(
            branch,
            next(outcomes) if isinstance(branch.learner, BoundModel) else branch.learner,
            rows,
            on_scale,
        )
    ]
    fitted = [place for place, candidate in enumerate(candidates) if candidate.prediction is not None]
    if not fitted:
        raise candidates[0].error or FitError("no candidate could be fitted")
    predictions: list[Any] = [candidates[place].prediction for place in fitted]
    scores = scorer.score(rule, predictions, [candidates[place].size for place in fitted])
    for place, score in zip(fitted, scores, strict=True):
        candidates[place] = replace(candidates[place], score=score)
    return candidates, ", ".join(dict.fromkeys(r.engine for r in results if isinstance(r, Outcome)))


def _with_alphas(branch: Branch, rows: Positions, control: FitControl) -> Branch:
    if branch.alphas is None or not isinstance(branch.learner, PathLearner):
        return branch
    learner = copy.copy(branch.learner)  # it may keep what it learns in choosing its alphas
    try:
        alphas = branch.alphas or tuple(learner.automatic_alphas(rows, control).tolist())
    except StatcvError as error:
        return replace(branch, learner=error)
    return Branch(branch.settings, _along(learner, np.array(alphas)), alphas)


def _candidates(
    branch: Branch, outcome: Outcome | StatcvError, rows: Positions, on_scale: _Wrap
) -> list[Candidate]:
    settings = [{**branch.settings, "alpha": alpha} for alpha in branch.alphas or ()] or [branch.settings]
    learner = branch.learner
    if isinstance(outcome, StatcvError) or isinstance(learner, StatcvError):
        return [
            Candidate(each, None, outcome if isinstance(outcome, StatcvError) else None) for each in settings
        ]
    on_path = isinstance(learner, PathLearner) and bool(branch.alphas)
    columns = learner.path_columns(outcome.sizes, rows) if isinstance(learner, PathLearner) else {}
    return [
        Candidate(
            each,
            on_scale(_along(learner, np.array([each["alpha"]])) if on_path else learner),
            notes=(*on_scale(learner).notes, *outcome.notes),
            columns={name: values[place] for name, values in columns.items()},
            prediction=outcome.prediction.candidate(place),
            size=float(outcome.sizes[place]),
        )
        for place, each in enumerate(settings)
    ]


@dataclass(frozen=True)
class Chooser:
    """``simplest`` says, for each parameter in order of priority, which of its ends is simpler."""

    rule: str = "min"
    simplest: tuple[tuple[str, str], ...] = ()
    grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def varied(self) -> list[str]:
        return [name for name, values in self.grid.items() if len(values) != 1]

    @property
    def unordered(self) -> list[str]:
        """The parameters that vary, and whose simple end is not known."""
        return [name for name in self.varied if name not in dict(self.simplest)]

    def complexity(self, candidates: list[Candidate]) -> list[tuple[float, ...]] | None:
        """A key by which the simplest candidate sorts first, or None where that is not defined."""
        if self.grid and not self.unordered:
            return [
                tuple(self._rank(c.settings[name], name, end) for name, end in self.simplest)
                if c.score
                else ()
                for c in candidates
            ]
        # Otherwise only a count of coefficients or leaves that tells all the candidates apart will do.
        sizes = [c.size for c in candidates if c.score is not None]
        is_clear = len(self.varied) == 1 and all(sizes) and len(set(sizes)) == len(sizes)
        return [(c.size,) for c in candidates] if is_clear else None

    def _rank(self, value: Any, name: str, end: str) -> float:
        if end in ("first", "last"):
            value = next(place for place, known in enumerate(self.grid[name]) if is_same(known, value))
        return float(value) if end in ("low", "first") else -float(value)

    def choices(self, candidates: list[Candidate]) -> tuple[int, int | None]:
        """The positions of the best candidate, and of the simplest within one standard error of it."""
        sort_key = np.array([candidate.sort_key for candidate in candidates])
        if not np.isfinite(sort_key.min()):
            raise FitError("no candidate has a finite score. Use another metric")
        keys = self.complexity(candidates)
        tied = np.flatnonzero(sort_key <= sort_key.min() + _TIE * abs(sort_key.min()))
        if keys is None:
            return int(tied[0]), None
        best = int(min(tied, key=keys.__getitem__))
        score = candidates[best].score
        assert score is not None
        near = np.flatnonzero(sort_key <= sort_key[best] + np.nan_to_num(score.se))
        return best, int(min(near, key=lambda place: (keys[place], sort_key[place])))

    def choose(self, candidates: list[Candidate]) -> int:
        best, simplest = self.choices(candidates)
        if self.rule == "min":
            return best
        if simplest is None:
            raise no_order(self.unordered)
        return simplest


def is_same(a: Any, b: Any) -> bool:
    """Whether two values of a parameter are one. To an estimator, 1 and 1.0 may differ."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return np.array_equal(a, b) if isinstance(a, np.ndarray | pd.Series) else (a == b) is True


def no_order(names: Sequence[str]) -> StatcvError:
    example = ", ".join(f"{name!r}: 'low'" for name in names)
    return StatcvError(
        "The one-SE rule takes the simplest candidate, but which is simplest here is not defined. Say so "
        f"with simplest={{{example}}}, using 'low', 'high', 'first' or 'last' for each; or use rule='min'."
    )


def failure_note(error: StatcvError) -> Note:
    return doubt(f"Failed, and not ranked. {error}")


class Search(BoundModel):
    """Chooses among its branches by cross-validation within each training set, then fits the choice."""

    def __init__(
        self,
        branches: list[Branch],
        chooser: Chooser,
        description: str,
        k: int | None,
        rule: MetricSpec | None,
    ):
        self.branches, self.chooser, self.description, self.k, self.rule = (
            branches,
            chooser,
            description,
            k,
            rule,
        )
        self.learners = [branch.learner for branch in branches if isinstance(branch.learner, BoundModel)]
        self.response, self.origin = shared_response(self.learners), self.learners[0].origin
        self.provides = frozenset.intersection(*(learner.provides for learner in self.learners))
        families = {learner.family and learner.family.key for learner in self.learners}
        self.family = self.learners[0].family if len(families) == 1 else None
        if self.family is None and not self.response.classes:
            self.provides -= {"deviance"}
        notes: dict[str, Sequence[Note]] = {
            describe(branch.settings): branch.learner.notes
            if isinstance(branch.learner, BoundModel)
            else [failure_note(branch.learner)]
            for branch in branches
        }
        self.notes = merge(notes, "candidate")

    def fit(self, train: Positions, control: FitControl) -> Fit:
        judge = control.judge
        first = judge.metrics[0]
        rule = self.rule or (default_metric(self.response) if first.greater_is_better is None else first)
        scorer = judge.scorer(self.response, judge.inner_splits(train, self.k))
        check_suited([rule], self.response, scorer.splits)
        check_provided([rule], self)
        check_rankable(rule, self.learners)
        branches = [branch for branch in self.branches if isinstance(branch.learner, BoundModel)]
        candidates, _ = evaluate(
            branches, scorer, rule, replace(control, wants=frozenset({rule.needs})), inner=True
        )
        chosen = candidates[self.chooser.choose(candidates)]
        assert chosen.learner is not None
        failed = tuple(candidate.name for candidate in candidates if candidate.error)
        found = (Diagnostic(_FAILED, items=failed),) if failed else ()
        return Chosen(
            chosen.learner.fit(train, control), chosen.settings, found, self, scorer.observed, control
        )


class Chosen(OuterFit):
    """The fit of a chosen candidate. It predicts in one form, whichever candidate that is."""

    def __init__(
        self,
        inner: Fit,
        choice: Mapping[str, Any],
        found: tuple[Diagnostic, ...],
        search: BoundModel,
        observed: Observed,
        control: FitControl,
    ) -> None:
        self.inner, self.provides, self.observed, self.wants = inner, search.provides, observed, control.wants
        self.diagnostics, self.is_direct = (*found, *inner.diagnostics), inner.is_direct
        self.choice = {**choice, **{(f"inner {n}" if n in choice else n): v for n, v in inner.choice.items()}}

    def predict(self, rows: Positions) -> Prediction:
        return self._uniform(self.inner.predict(rows))

    def predict_new(self, frame: Frame) -> tuple[Positions, Prediction]:
        rows, prediction = self.inner.predict_new(frame)
        return rows, self._uniform(prediction)

    def _uniform(self, prediction: Prediction) -> Prediction:
        probability = prediction.probability
        if not self.observed.response.classes:
            mean = prediction.mean if probability is None else probability[..., 1]
            median = mean if prediction.median is None else prediction.median
            return replace(
                prediction, mean=mean, probability=None, median=median if "median" in self.wants else None
            )
        if "probability" in self.provides:
            return prediction
        score = prediction.decision_value if probability is None else probability[..., 1] - 0.5
        label = self.observed.classify(prediction)
        return Prediction(
            label=label,
            decision_value=score if "score" in self.provides else None,
            diagnostics=prediction.diagnostics,
        )
