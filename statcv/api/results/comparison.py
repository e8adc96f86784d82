"""The result of comparing models on the same rows and folds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import pandas as pd

from statcv.analysis.classical import ClassicalTests, FullFit, relation
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.ranking import Standing
from statcv.analysis.run_info import RunInfo
from statcv.api.results import drawing
from statcv.api.results.base import Result
from statcv.api.results.validation import CVResult
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, unknown
from statcv.base.notes import Note, about_winner
from statcv.base.progress import shown
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.predictions import curves
from statcv.metrics.winner import Contenders, Corrected
from statcv.present.summary import comparison as comparison_summary
from statcv.present.views.kinds import view_of
from statcv.render import numbers, plots
from statcv.render.summary import Summary
from statcv.saved import records
from statcv.saved.codec import FLAG, NUMBER, NUMBERS, PAIR, TEXT, Codec, record
from statcv.saved.values import Json

PLOTS = ("differences", "scores", "roc")
_ALL_TESTS = 8
"""Up to this many models, the classical tests of every pair are saved."""
_ALL_NESTING = 100
"""Up to this many, whether each pair is nested is saved, which is all that `Comparison.test` lacks."""
_NOT_SAVED = "With so many models, a saved run keeps only the classical tests of the two leaders."
_STANDING = record(
    Standing, {"name": TEXT, "diff": NUMBER, "se": NUMBER, "ci": PAIR, "p_value": NUMBER, "in_best_set": FLAG}
)
_TESTS = record(ClassicalTests, {"relation": TEXT, "tests": PAIR.by_name(), "reason": TEXT})


@dataclass(frozen=True)
class PairedTest:
    """The cross-validated difference between two models, ``a`` less ``b``, not adjusted for multiplicity."""

    a: str
    b: str
    diff: float
    se: float
    ci: tuple[float, float]
    p_value: float
    nested: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Several models, ranked by the first metric."""

    _results: dict[str, CVResult]
    _standings: tuple[Standing, ...]
    _failures: dict[str, str]
    _notes: tuple[Note, ...]
    _refitting: Floats
    """The second-order error of each pair, in the order of the results."""
    _classical_tests: dict[tuple[str, str], ClassicalTests] = field(default_factory=dict)
    """The classical tests worked out so far."""
    _saved_criteria: dict[str, tuple[float, float]] | None = None
    _saved_corrected: Corrected | None = None

    _verb = "compare"

    @property
    def best(self) -> str:
        """The name of the model with the best estimate. See ``in_best_set`` for those as good.

        If every other model failed, it is merely the one that is left, and the best set is empty.
        """
        return self._leader

    @property
    def _leader(self) -> str:
        """The model with the best estimate, from which the others' differences are taken."""
        return self._standings[0].name

    @cached_property
    @shown("Correcting")
    def corrected(self) -> Corrected:
        """The best model's ``estimate`` and ``ci``, allowing for its having been chosen on these folds.

        The best of many scores flatters, so this is the figure to report for the winner. Nothing is refitted.
        """
        return self._saved_corrected or self._contenders.corrected(self._info.scorer)

    @cached_property
    def _contenders(self) -> Contenders:
        results = self._results.values()
        return Contenders.among(
            [result._scores[0] for result in results],
            [result._prediction for result in results],
            winner=list(self._results).index(self.best),
        )

    @property
    def results(self) -> Mapping[str, CVResult]:
        """Each model's own result, by name."""
        return MappingProxyType(self._results)

    @property
    def failed(self) -> Mapping[str, str]:
        """The error of each model that could not be cross-validated, by name."""
        return MappingProxyType(self._failures)

    @property
    def engine(self) -> str:
        """What ran."""
        return ", ".join(dict.fromkeys(result.engine for result in self._results.values()))

    @property
    def notes(self) -> list[str]:
        return [note.text for note in self._all_notes]

    @property
    def _all_notes(self) -> list[Note]:
        """The notes from the run, and then the advice on reading its ranking."""
        on_ranking = comparison_summary.advice(
            self._info, self._standings, self._ranked_scores, self._leaders
        )
        return [*self._notes, *on_ranking]

    @property
    def _notes_on_winner(self) -> list[Note]:
        return about_winner(self._notes, self.best)

    @property
    def table(self) -> pd.DataFrame:
        """Best first. ``diff`` is each model less the best; failed models come last, with NaN.

        ``p_value`` is that of the model confidence set, which allows for all pairs, and decides
        ``in_best_set``. With two models it is the paired test's. The intervals are not adjusted.
        """
        rows = {
            s.name: (
                self._results[s.name].estimate,
                self._results[s.name].se,
                s.diff,
                s.se,
                *s.ci,
                s.p_value,
                s.in_best_set,
            )
            for s in self._standings
        } | dict.fromkeys(self._failures, (*[math.nan] * 7, False))
        columns = ["estimate", "se", "diff", "diff_se", "diff_lower", "diff_upper", "p_value", "in_best_set"]
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), columns)
        for place, score in enumerate(self._scores(self.best)[1:], start=1):
            others = {name: self._scores(name)[place].estimate for name in self._results}
            table[score.name if score.name not in columns else f"{score.name} (metric)"] = pd.Series(others)
        return table

    def test(self, a: str, b: str) -> PairedTest:
        """The paired difference of two models in the first metric, ``a`` less ``b``."""
        a = self._known(a)
        b = self._known(b)
        names = list(self._results)
        refitting = float(self._refitting[names.index(a), names.index(b)])
        found = self._info.scorer.difference(self._scores(a)[0], self._scores(b)[0], refitting)
        return PairedTest(a, b, found.diff, found.se, found.ci, found.p_value, self._classical(a, b).nested)

    @shown("Fitting")
    def classical(self, a: str, b: str) -> pd.DataFrame:
        """The tests of two models fitted to all rows, with ``statistic`` and ``p_value``.

        A nested pair gets ``F`` or ``LR``. Others get ``Vuong`` and, for least squares, ``J`` and ``Cox``
        with the null model's letter. Where none applies the frame is empty. ``.attrs["reason"]`` says
        why, or what to know of the tests that are given.
        """
        found = self._classical(self._known(a), self._known(b))
        index = pd.Index(list(found.tests), name="test", dtype=object)
        table = pd.DataFrame(list(found.tests.values()), index, ["statistic", "p_value"], dtype=float)
        table.attrs["reason"] = found.reason
        return table

    @shown("Summarising")
    def summary(self) -> Summary:
        """The ranking, the classical tests of the two leading models, and a verdict."""
        scores = self._ranked_scores
        summary = comparison_summary.build(
            self._info,
            self._standings,
            scores,
            [self._results[name]._title for name in scores],
            list(self._failures),
            self._criteria,
            self._leaders,
            self._all_notes,
        )
        first = [each[0] for each in scores.values()]
        show = numbers.formatter([score.se for score in first], [score.estimate for score in first])
        facts = [*summary.facts, *self._baseline_fact(first[0].label, show)]
        can_correct = self._saved_corrected or self._info.run is not None
        if len(first) > 1 and can_correct and self.best == self._leader:
            facts += self._winner_fact(self.corrected, first[0].label, show)
        return Summary(summary.title, tuple(facts), summary.tables, summary._notes, summary.verdict)

    @shown("Drawing")
    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "differences",
        column: Any = None,
        time: float | None = None,
        metric: Any = None,
    ) -> Any:
        """Draw on ``ax``, or a new figure, and return the matplotlib axes.

        ``kind`` is ``"differences"`` (from the best, with intervals), ``"scores"`` (by fold), ``"roc"``,
        ``"calibration"``, ``"decision_curve"`` or ``"folds"`` (the plan). The best model has the calibration
        of several classes, and the other plots of `CVResult.plot`.
        """
        asked = drawing.checked(kind, PLOTS, column=column, time=time, metric=metric)
        kind = asked.kind
        info = self._info
        first = {name: scores[0] for name, scores in self._ranked_scores.items()}
        label = first[self.best].label
        if kind == "differences":
            table = self.table
            ends = [
                table[end].where(table.index != self._leader).to_numpy()
                for end in ("diff_lower", "diff_upper")
            ]
            diff = table["diff"].to_numpy()
            best_set = table["in_best_set"].to_numpy()
            return plots.differences(
                list(table.index),
                diff,
                ends[0],
                ends[1],
                best_set,
                metric=label,
                level=info.scorer.level,
                ax=ax,
            )
        if kind == "scores":
            scores = {n: s.by_fold for n, s in first.items()}
            estimates = {n: s.estimate for n, s in first.items()}
            return plots.fold_scores(scores, info.fold_names(), metric=label, estimates=estimates, ax=ax)
        is_several = view_of(info.scorer).has_curve_for_each_class
        if kind != "roc":
            return drawing.draw(self, asked, ax)
        if is_several:
            raise StatcvError(
                "With more than two classes, draw one model at a time: .results[name].plot(kind='roc')."
            )
        found = {name: curves(self._results[name]._winner.first_repeat) for name in first}
        return plots.roc({name: next(iter(each.values())) for name, each in found.items()}, ax=ax)

    @property
    def _winner(self) -> HeldOutModel:
        return self._results[self.best]._winner

    @property
    def _held_out_models(self) -> dict[str, HeldOutModel]:
        return {standing.name: self._results[standing.name]._winner for standing in self._standings}

    def _scores(self, name: str) -> tuple[MetricEstimate, ...]:
        return self._results[name]._scores

    @property
    def _ranked_scores(self) -> dict[str, tuple[MetricEstimate, ...]]:
        return {standing.name: self._scores(standing.name) for standing in self._standings}

    def _known(self, name: str) -> str:
        if name in self._failures:
            raise StatcvError(f"The model {name!r} failed, so it cannot be tested. {self._failures[name]}")
        if name not in self._results:
            raise unknown("model", name, self._results)
        return name

    def _full_fit(self, name: str) -> FullFit | None:
        return self._results[name]._winner.full_fit

    def _classical(self, a: str, b: str) -> ClassicalTests:
        if (a, b) not in self._classical_tests:
            self._classical_tests[a, b] = self._results[a]._winner.classical_tests(self._results[b]._winner)
        return self._classical_tests[a, b]

    @property
    def _leaders(self) -> ClassicalTests | None:
        """The contrast of the best model and the next."""
        if len(self._standings) > 1:
            return self._classical(self._leader, self._standings[1].name)
        return None

    @cached_property
    def _criteria(self) -> dict[str, tuple[float, float]]:
        """AIC and BIC by name, if they are comparable across all the models; else nothing."""
        if self._saved_criteria is not None:
            return self._saved_criteria
        if self._info.scorer.splits.unit != "row":
            return {}
        fits: dict[str, FullFit] = {}
        for name in self._results:
            fit = self._full_fit(name)
            if (
                fit is None
                or fit.is_imputed
                or fit.train.is_sample
                or not fit.likelihood.is_regular
                or not fit.is_comparable(next(iter(fits.values()), fit))
            ):
                return {}
            fits[name] = fit
        return {name: fit.criteria() for name, fit in fits.items()}

    def _tests_to_save(self) -> dict[tuple[str, str], ClassicalTests]:
        names = [standing.name for standing in self._standings]
        tested = names if len(names) <= _ALL_TESTS else names[:2]
        found = {(a, b): self._classical(a, b) for a, b in itertools.product(tested, repeat=2)}
        for a, b in itertools.product(names if len(names) <= _ALL_NESTING else names[:1], names):
            if (a, b) not in found:
                nesting = relation(self._full_fit(a), self._full_fit(b))
                found[a, b] = found[b, a] = ClassicalTests(nesting, reason=_NOT_SAVED)
        return found

    @classmethod
    def _codec(cls, info: RunInfo) -> Codec:
        keys = {
            "notes": records.NOTES.at("_notes"),
            "standings": _STANDING.each().at("_standings"),
            "failures": TEXT.by_name().at("_failures"),
            "results": CVResult._codec(info).by_name().at("_results"),
            "refitting": NUMBERS.at("_refitting"),
        }
        ranking = record(dict, keys)
        criteria = PAIR.by_name()

        def write(result: Comparison) -> Json:
            pairs = [
                {"a": a, "b": b, **_TESTS.write(tests)} for (a, b), tests in result._tests_to_save().items()
            ]
            return {
                **ranking.write(result),
                "criteria": criteria.write(result._criteria),
                "pairs": pairs,
                "corrected": records.CORRECTED.write(result.corrected),
            }

        def read(written: Json) -> Comparison:
            tests = {(pair["a"], pair["b"]): _TESTS.read(pair) for pair in written["pairs"]}
            saved = criteria.read(written["criteria"])
            corrected = records.CORRECTED.or_none().read(written.get("corrected"))
            return cls(
                _info=info,
                _classical_tests=tests,
                _saved_criteria=saved,
                _saved_corrected=corrected,
                **ranking.read(written),
            )

        return Codec(write, read)
