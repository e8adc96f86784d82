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
from statcv.analysis.follow_up.survival import curves_by_risk
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.engine.bound import BoundModel
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.spec import MetricSpec
from statcv.metrics.survival import brier_at
from statcv.present import words
from statcv.present.advice import survival as advice
from statcv.present.quantities import Drawn, Lifetime
from statcv.present.views.view import View
from statcv.render import numbers, plots
from statcv.render.document import Block, Paragraph
from statcv.responses.prediction import Prediction

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel


class SurvivalView(View):
    """A view whose plain measure is the C index.

    Where no fold holds out two rows, no pairs can be put in order, and the Brier score takes its place.
    """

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
        if not self._has_pairs and scored.prediction.survival is not None:
            at_horizon = brier_at(self.scorer.observed.horizons[0])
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

    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        return plots.survival_curves(curves_by_risk(model.first_repeat), ax=ax)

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

    def calibration_caption(self, model: HeldOutModel) -> str:
        if model.prediction.survival is None:
            return ""
        return (
            f"The rows are grouped by their predicted chance of passing time "
            f"{self.scorer.observed.horizons[0]:g} without the event. Where a dot is on the dashed line, "
            "that happened as often as predicted, allowing for the rows that left follow-up early. This is "
            "called calibration."
        )

    def notes(self, metrics: Sequence[MetricSpec]) -> list[Note]:
        return advice.on_horizons(self.scorer, metrics)

    def reasons_for_narrow_interval(self, metric: MetricSpec, score: MetricEstimate) -> list[str]:
        return advice.little_evidence(self.scorer, metric, score)

    def on_scoring(self, score: MetricEstimate) -> list[str]:
        if score.metric_id != "brier_at":
            return []
        source = "each table's own rows" if self.scorer.splits.external else "all rows"
        return [
            f"Rows were weighted by their inverse Kaplan-Meier chance of being uncensored, from {source}."
        ]
