"""Fit and score all the models of a `Study`, on all folds, in shared passes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from statcv.base.errors import StatcvError
from statcv.base.notes import gather
from statcv.base.quiet import quietly
from statcv.engine.bound import SingleModel
from statcv.engine.fit import fitted_model
from statcv.engine.guessing import threshold_for_guessing
from statcv.engine.loop import ALL_ROWS, Outcome, failure_in
from statcv.formula.design.encoder import Encoder
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.spec import MetricSpec
from statcv.models.glm.penalised import ElasticNet
from statcv.models.glm.penalty_grid import GRID_SIZE, ridge_path
from statcv.models.shared.means import needs_dispersion
from statcv.partitioned import refusals
from statcv.partitioned.designs import training
from statcv.partitioned.fitting import SummedProblem, cross_products, likelihood_sums
from statcv.partitioned.held_out import FoldModels, ScoringPass, diagnostics_in
from statcv.partitioned.passes import stacked
from statcv.partitioned.scoring import SummedScorer
from statcv.partitioned.study import ModelKey, Study
from statcv.partitioned.sums import Sums
from statcv.partitioned.unavailable import refusal
from statcv.procedures.reduced import null_model


class Fits:
    """Each model's fits in every fold and on all rows. ``failures`` has those that stopped.

    Folds share the design of all rows where that gives the same fit. A fold that lacks a level has its own,
    and so has every fold where ``poly`` or ``scale`` would change the fit, or if ``exact_columns``.
    """

    def __init__(
        self, study: Study, models: Mapping[ModelKey, SingleModel], exact_columns: bool = False
    ) -> None:
        self.study = study
        self.models = dict(models)
        self.splits = study.dealer.splits
        self.readers = {key: study.readers.get(key) or study.reader(key[:1], m) for key, m in models.items()}
        self.failures: dict[ModelKey, StatcvError] = {}
        self.encoders: dict[ModelKey, dict[int, Encoder]] = {key: {} for key in models}
        self.problems: dict[ModelKey, dict[int, SummedProblem]] = {key: {} for key in models}
        for key, model in models.items():
            side = model.frame.right_side
            is_ridge = isinstance(model.method, ElasticNet)
            may_share = side.is_fixed or (side.has_fixed_span and not (is_ridge or exact_columns))
            census = study.censuses.get(key, {"levels": {}, "moments": {}})
            own = self.readers[key].own_folds(census, len(self.splits), may_share)
            for fold in (*range(len(self.splits)), ALL_ROWS):
                with self.guarding(key, fold):  # a fold that shares must still be able to learn its own
                    encoder = self.readers[key].encoder(census, fold)
                    if fold in own:
                        self.encoders[key][fold] = encoder
        shares = [partial(cross_products, key, self.readers[key], self.encoders[key]) for key in self.left()]
        self.moments = study.sum(shares, study.width)

    def left(self) -> list[ModelKey]:
        return [key for key in self.models if key not in self.failures]

    @contextmanager
    def guarding(self, key: ModelKey, fold: int) -> Iterator[None]:
        try:
            with quietly():
                yield
        except (StatcvError, np.linalg.LinAlgError, ArithmeticError) as error:
            self.fail(key, fold, error)

    def fail(self, key: ModelKey, fold: int, error: Exception) -> None:
        place = "the fit to all rows" if fold == ALL_ROWS else f"fold {self.splits.label(fold)}"
        self.failures.setdefault(key, failure_in(error, place))

    def pose(self, key: ModelKey, fold: int) -> SummedProblem:
        model = self.models[key]
        owner = fold if fold in self.encoders[key] else ALL_ROWS
        family = model.family
        y = model.response.y
        assert family is not None
        has_zeros = family.link == "log" and family.name != "gaussian" and not y.all()
        moments = training(self.moments[key][owner], fold)
        return SummedProblem(
            model.method, self.encoders[key][owner], moments, family.name == "binomial" or has_zeros
        )

    def solve(self, keys: Sequence[ModelKey]) -> None:
        """Fit these models in every fold.

        Each round is one pass, which takes every unfinished fit of these models one step further.
        """
        keys = [key for key in keys if not self.problems[key]]
        for key in keys:
            for fold in () if key in self.failures else (*range(len(self.splits)), ALL_ROWS):
                with self.guarding(key, fold):
                    self.problems[key][fold] = self.pose(key, fold)
        while shares := [share for key in keys if key not in self.failures and (share := self._next(key))]:
            found = self.study.sum(shares, self.study.width)
            for key in keys:
                for (fold, point), sums in found.get(key, {}).items():
                    problem = self.problems[key][fold]
                    problem.known[point] = sums / problem.moments.weight

    def _next(self, key: ModelKey) -> Callable[..., Sums] | None:
        asked: dict[Encoder, dict[int, Any]] = {}
        for fold, problem in self.problems[key].items():
            with self.guarding(key, fold):
                if points := problem.advance():
                    asked.setdefault(problem.encoder, {})[fold] = problem.basis, points
        if not asked or key in self.failures:
            return None
        family = self.problems[key][ALL_ROWS].family
        return partial(likelihood_sums, key, self.readers[key], family, list(asked.items()))

    def choose_path(self, key: ModelKey, null: ModelKey) -> None:
        """Give a ridge the automatic penalties that it would have in memory."""
        model = self.models[key]
        encoder = self.encoders[key][ALL_ROWS]
        information = 1.0
        assert isinstance(model.method, ElasticNet) and model.family is not None  # noqa: PT018
        if not model.family.is_linear:
            if not encoder.has_intercept:
                raise refusal("the automatic grid of a GLM without an intercept", "Give a grid.")
            self.solve([null])
            if null in self.failures:
                self.failures[key] = self.failures[null]
                return
            known = self.problems[null][ALL_ROWS]
            information = known.solutions[0].information.item() / known.moments.weight
        with self.guarding(key, ALL_ROWS):
            problem = self.pose(key, ALL_ROWS)
            frame = self.study.types.frame(stacked(self.study.censuses["stepped"]))
            x = self.readers[key].on(self.study.dealer.block(frame, 0), encoder)[1].matrix()
            centre, spread = problem.scaling
            standardised = (x[:, encoder.has_intercept :] - centre) / spread
            path = ridge_path(information, problem.moments.count, standardised, model.method.is_linear)
            self.models[key] = replace(model, method=model.method.along(path))

    def fold_models(self, key: ModelKey, thresholds: tuple[float, ...]) -> FoldModels:
        control = self.study.run.control
        fits = {}
        for fold, problem in self.problems[key].items():
            with self.guarding(key, fold):
                fits[fold] = fitted_model(
                    self.models[key].frame,
                    problem.encoder,
                    problem.fit(needs_dispersion(problem.family, control)),
                )
        count = len(self.problems[key][ALL_ROWS].solutions) * (len(thresholds) or 1)
        return FoldModels(self.readers[key], fits, count, thresholds, control.positive, control.wanted)


@dataclass(frozen=True, eq=False)
class Scored:
    """One model on all folds. ``scores`` has a list for each metric, with an estimate for each candidate."""

    model: SingleModel
    outcome: Outcome
    scores: list[list[MetricEstimate]]
    folds: FoldModels
    whole: SummedProblem
    baseline: MetricEstimate | None = None


def validate(
    study: Study, models: Mapping[ModelKey, SingleModel], metrics: Sequence[MetricSpec]
) -> dict[ModelKey, Scored | StatcvError]:
    """Each model's scores, or its error. The models with no predictors that give baselines go along."""
    started = time.perf_counter()
    grid = study.tunes.grid if study.tunes else None
    thresholds, is_automatic = (grid.thresholds, grid.alphas == ()) if grid else ((), False)
    path = 1
    if is_automatic:
        path = GRID_SIZE
    elif grid and grid.alphas:
        path = len(grid.alphas)
    count = len(models) * (len(thresholds) or 1) * path
    refusals.check_most(count, refusals.MOST_CANDIDATES, "candidates", "Use a smaller grid.")
    first: dict[Any, ModelKey] = {}
    null_of = {key: first.setdefault(_null_kind(study, key), (*key, "null")) for key in models}
    nulls = {null: cast(SingleModel, null_model(models[null[:1]], "")) for null in first.values()}
    fits = Fits(study, {**models, **nulls}, exact_columns=study.options.engine == "refit")
    for key in models if is_automatic else ():
        if key not in fits.failures:
            fits.choose_path(key, null_of[key])
    fits.solve(fits.left())
    guess = threshold_for_guessing(study.run.scorer, metrics[0])
    for_guessing = () if guess is None else (guess,)
    folds = {key: fits.fold_models(key, thresholds if key in models else for_guessing) for key in fits.left()}
    folds = {key: folds[key] for key in fits.left()}
    if folds.keys().isdisjoint(models):
        raise fits.failures[next(iter(models))]
    found = _score(study, fits, folds, metrics, time.perf_counter() - started)
    for key in found.keys() & models.keys():
        if null_of[key] in found and not thresholds:
            found[key] = replace(found[key], baseline=found[null_of[key]].scores[0][0])
    return {key: fits.failures.get(key) or found[key] for key in models}


def _null_kind(study: Study, key: ModelKey) -> Any:
    """Models that agree in all this have the same model with no predictors."""
    model = study.bound[key]
    assert model.family is not None
    offsets = (offset.name for offset in model.frame.right_side.offsets)
    variables = repr(model.frame.constants) if model.frame.right_side.offsets else ""
    return model.family.key, variables, *offsets, *study.recipes[key].vectors.items()


def _score(
    study: Study, fits: Fits, folds: dict[ModelKey, FoldModels], metrics: Sequence[MetricSpec], seconds: float
) -> dict[ModelKey, Scored]:
    scorer = study.run.scorer
    splits = study.dealer.splits
    started = time.perf_counter()
    assert isinstance(scorer, SummedScorer)
    trained = frozenset(() if study.tunes else folds.keys() & study.bound.keys())
    with quietly():
        scoring = ScoringPass(study.observer, folds, metrics, scorer, trained).scaled_to(study.block)
        width = study.width + 4 * sum(model.count for model in folds.values())
        total = study.sum([scoring.share], width)["scoring"]
        losses = [scoring.losses(total, which) for which in range(len(metrics))]
    while study.search and study.search.share:
        study.sum([], study.width)
    times = np.tile([seconds, time.perf_counter() - started], (len(splits), 1)) / len(splits)
    found = {}
    end = 0
    for key, model in folds.items():
        events = total["events"][key]
        places = range(end, end + model.count)
        end = end + model.count
        if "error" in events:
            fits.fail(key, *events["error"].value)
            continue
        whole = fits.problems[key][ALL_ROWS]
        df = np.repeat([each.df for each in whole.solved()], len(model.thresholds) or 1)
        said = [(fold, each) for fold, fit in model.fits.items() for each in fit.fitted.diagnostics]
        said = [pair for pair in (*said, *diagnostics_in(events["said"])) if pair[0] != ALL_ROWS]
        of_no_rows = [scorer.observed.response.empty_prediction()] * model.count
        engine = f"partitions ({study.passes} passes)"
        notes = gather(said, splits.name, id_columns=study.options.id_columns)
        outcome = Outcome(of_no_rows, [], df, times, notes, engine, [], None, [])
        with quietly():
            scores: Any = [
                [scorer.estimate(metric, own[place], size) for place, size in zip(places, df, strict=True)]
                for metric, own in zip(metrics, losses, strict=True)
            ]
        found[key] = Scored(fits.models[key], outcome, scores, model, whole)
    return found
