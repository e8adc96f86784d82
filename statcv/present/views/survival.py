"""The view of censored times."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statcv.analysis.accuracy import Accuracy, Judge
from statcv.analysis.follow_up import calibration
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.smooth_calibration import Outcomes
from statcv.analysis.follow_up.survival import curves_by_risk, observed_risk, survival_at
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.engine.bound import BoundModel
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.metrics.survival import named_at
from statcv.numerics.inference.kaplan_meier import KaplanMeier
from statcv.numerics.times import as_written
from statcv.present import words
from statcv.present.advice import survival as advice
from statcv.present.quantities import Drawn, Lifetime, RiskByHorizon
from statcv.present.views.view import View
from statcv.protocol.capabilities import Equation, HasEquation
from statcv.render import numbers, plots
from statcv.render.document import Block, Paragraph
from statcv.responses.competing import CompetingRisks
from statcv.responses.prediction import Prediction

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel


class SurvivalView(View):
    """A view whose plain measure is the C index.

    Where no fold holds out two rows, no pairs can be put in order, and the Brier score takes its place.
    """

    _baseline_steps = 4
    """The number of times, up to the horizon, at which a report lists the baseline."""

    @property
    def _has_pairs(self) -> bool:
        return not self.scorer.splits.one_row_each

    @property
    def plain_name(self) -> str:
        if self._has_pairs:
            return "share of pairs in the right order"
        return "Brier score"

    def show_plain(self, value: float) -> str:
        if self._has_pairs:
            return numbers.share(value)
        return numbers.rounded(value)

    def accuracy(self, judge: Judge) -> Accuracy:
        scored = judge.model.scored
        if not self._has_pairs and scored.prediction.survival is not None and self.scorer.observed.horizons:
            at_horizon = named_at("brier", self.scorer.observed.horizons[0])
            return judge.accuracy(judge.contest(at_horizon, judge.guesses))
        equal_risks = Prediction(risk=np.zeros(len(scored.rows)))
        return judge.accuracy(judge.contest(BUILTIN["c_index"], judge.guesses or equal_risks))

    def performance(self, accuracy: Accuracy) -> Iterator[Block]:
        score = accuracy.plain.score
        question = "Does it tell who is at risk?"
        if score.metric_id != "c_index":
            yield Paragraph(f"It is scored by its {words.scored_by(score)}", "How far off is it?")
        elif math.isnan(score.estimate):
            yield Paragraph("No fold held out two rows whose order is known.", question)
        else:
            yield from self.key_figures(accuracy, "in the right order")
            text = (
                "Take two rows of which one is known to have had the event first. The model gives that one "
                f"the higher risk in {numbers.share(score.estimate)} of such pairs. A row whose follow-up "
                "ended without the event, which is called censored, counts for as long as it was followed."
            )
            yield Paragraph(text, question)

    def guess(self, accuracy: Accuracy) -> str:
        plain = accuracy.plain
        guessed = self.show_plain(plain.guess)
        if self._has_pairs:
            return f"A guess that uses no predictors puts {guessed} of pairs in the right order."
        own = self.show_plain(plain.score.estimate)
        return f"The model scores {own}, and a guess that uses no predictors scores {guessed}."

    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        if "median" in model.predicts:
            return Lifetime("Median time until the event", has_median=True)
        if all(member.method.ratio for member in model.members):
            return Lifetime("Hazard, over the typical row's", has_median=False)
        raise StatcvError("Its risk score has no units.")

    @property
    def has_plot_of_predictions(self) -> bool:
        return self.response.intervals() is None

    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        curves = {
            name: (times, 1 - shares) for name, (times, shares) in curves_by_risk(model.first_repeat).items()
        }
        return plots.survival_curves(curves, ax=ax)

    def predictions_caption(self, model: HeldOutModel) -> str:
        caption = (
            "The rows are sorted into thirds by the risk that a model gave them without having seen them. "
            "Each line is the share still without the event as time passes. The further apart the lines, "
            "the better the model tells them apart."
        )
        return caption + self.on_repeats()

    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        return calibration.of_survival(model, None)

    def calibration_at(self, model: HeldOutModel, time: float) -> pd.DataFrame:
        return calibration.of_survival(model, time)

    def calibration_axes(self, time: float | None) -> tuple[str, str]:
        observed = "Kaplan-Meier" if self.scorer.observed.censoring.is_one_curve else "Observed"
        return f"Mean predicted survival at time {time:g}", f"{observed} survival"

    def outcomes(self, model: HeldOutModel, time: float | None) -> list[Outcomes]:
        scored = self.risks(model, time)
        return [Outcomes(scored.probability[:, 0], scored.share(0), scored.weights)]

    def risks(self, model: HeldOutModel, time: float | None) -> ScoredRows:
        return model.scored.at(*survival_at(model, time))

    def risk_in_words(self, time: float | None) -> str:
        return f"the event by time {time:g}"

    def risk_metrics(self, model: HeldOutModel) -> list[MetricSpec]:
        metrics = [BUILTIN["c_index"]] if self._has_pairs else []
        horizons = self.scorer.observed.horizons
        if model.prediction.survival is None or not horizons:
            return metrics
        ranking = ["auc"] if self._has_pairs else []
        names = (*ranking, "calibration_slope", "calibration_intercept", "brier")
        return metrics + [named_at(name, horizons[0]) for name in names]

    def events_in_words(self) -> str:
        observed = self.scorer.observed
        rows = np.arange(observed.test_from, len(observed.index))
        response = observed.times.take(rows)
        tested = " tested" if self.scorer.splits.external else ""
        text = f"The {len(rows):,} rows{tested} have {response.counts_in_words(None)[0]}."
        if not observed.horizons:
            return text
        time = observed.horizons[0]
        uncensored = KaplanMeier(response.y, response.ended, np.ones(len(rows)), reverse=True)
        past_half = uncensored.times[uncensored.chances[1:] <= 0.5]
        if len(past_half):
            text += f" The median follow-up is {numbers.rounded(past_half[0])}."
        risk = observed_risk(time, ScoredRows(observed, rows, Prediction()))
        return f"{text} Allowing for censoring, {numbers.share(risk)} have {self.risk_in_words(time)}."

    def equation(self, kept: KeptModel, model: BoundModel) -> Equation | None:
        fitted = kept.model.fitted
        if not isinstance(fitted, HasEquation):
            return None
        observed = self.scorer.observed
        end = max(observed.horizons, default=float(np.median(observed.times.y[observed.times.event])))
        times = np.unique(
            [*as_written(np.linspace(0, end, self._baseline_steps + 1)[1:]), *observed.horizons]
        )
        equation = fitted.equation(times)
        if kept.changing:
            return Equation(equation.linear, "hazard, over the mean row's at the same time = exp(LP)")
        return equation

    def _calibrated_in_words(self, time: float) -> str:
        return f"passing time {time:g} without the event"

    def calibration_caption(self, model: HeldOutModel) -> str:
        horizons = self.scorer.observed.horizons
        if model.prediction.survival is None or not horizons:
            return ""
        return (
            f"The rows are grouped by their predicted chance of {self._calibrated_in_words(horizons[0])}. "
            "Where a dot is on the dashed line, that happened as often as predicted, allowing for the rows "
            "that left follow-up early. This is called calibration. A curve shows the same without groups."
        )

    def notes(self, metrics: Sequence[MetricSpec]) -> list[Note]:
        return advice.on_horizons(self.scorer, metrics)

    def reasons_for_narrow_interval(self, metric: MetricSpec, score: MetricEstimate) -> list[str]:
        return advice.little_evidence(self.scorer, metric, score)

    def on_scoring(self, score: MetricEstimate) -> list[str]:
        observed = self.scorer.observed
        if not observed.has_timed_metric:
            return []
        source = "each table's own rows" if self.scorer.splits.external else "all rows"
        if observed.censoring.is_in_parts:
            source = "each group's own rows"
        if observed.censoring.follows_predictors:
            return [
                "At a horizon, rows were weighted by their inverse chance of being uncensored, from a Cox "
                f"model of censoring on the predictors in {source}."
            ]
        return [
            f"Rows were weighted by their inverse Kaplan-Meier chance of being uncensored, from {source}."
        ]


class CompetingRisksView(SurvivalView):
    """The view of one cause among several, which speaks of the chance of that cause and not of survival."""

    _baseline_steps = 10

    @property
    def _cause(self) -> str:
        assert isinstance(self.response, CompetingRisks)
        return words.name(self.response.cause)

    @property
    def outcome(self) -> str:
        return f"{self._cause} of {super().outcome}"

    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        time = self.scorer.observed.horizons[:1]
        if not time:
            raise StatcvError("With late entry, its chances have no one time to be drawn at.")
        return RiskByHorizon(f"Chance of {self.risk_in_words(time[0])} (%)")

    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        curves = curves_by_risk(model.first_repeat)
        return plots.survival_curves(curves, ylabel=f"Share that has had {self._cause}", ax=ax)

    def predictions_caption(self, model: HeldOutModel) -> str:
        caption = (
            "The rows are sorted into thirds by the risk that a model gave them without having seen them. "
            f"Each line is the share that has had {self._cause} as time passes, before any other cause. The "
            "further apart the lines, the better the model tells them apart."
        )
        return caption + self.on_repeats()

    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        return calibration.of_risk(model, None)

    def calibration_at(self, model: HeldOutModel, time: float) -> pd.DataFrame:
        return calibration.of_risk(model, time)

    def calibration_axes(self, time: float | None) -> tuple[str, str]:
        return f"Mean predicted chance of {self.risk_in_words(time)}", "Observed share"

    def outcomes(self, model: HeldOutModel, time: float | None) -> list[Outcomes]:
        scored = self.risks(model, time)
        return [Outcomes(scored.probability[:, 1], scored.share(1), scored.weights)]

    def risk_in_words(self, time: float | None) -> str:
        return f"{self._cause} by time {time:g}"

    def _calibrated_in_words(self, time: float) -> str:
        return self.risk_in_words(time)

    def on_scoring(self, score: MetricEstimate) -> list[str]:
        return [
            f"The outcome was {self._cause}; a row that ended by another cause counted as never having it.",
            *super().on_scoring(score),
        ]
