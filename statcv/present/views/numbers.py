"""The view of a numeric response."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from statcv.analysis.accuracy import Accuracy, Judge
from statcv.analysis.follow_up import calibration
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.engine.bound import BoundModel
from statcv.engine.rescaling import ToOriginalScale
from statcv.metrics.builtin import BUILTIN
from statcv.present.advice.distributions import on_quantile
from statcv.present.quantities import Drawn, Mean
from statcv.present.views.view import View
from statcv.render import numbers, plots
from statcv.render.document import Block, Paragraph

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel

SCATTER = (
    "Each dot is a row, predicted by a model that had not seen it: that is what held-out means. Dots above "
    "the line were predicted too low, and dots below it too high."
)


class NumbersView(View):
    """A view whose plain measure is the average miss, in the response's own units."""

    plain_name = "average miss"
    has_units = True

    def accuracy(self, judge: Judge) -> Accuracy:
        return judge.accuracy(judge.contest(BUILTIN["mae"], judge.guesses))

    def performance(self, accuracy: Accuracy) -> Iterator[Block]:
        yield from self.key_figures(accuracy, self.plain_name)
        yield Paragraph(self._misses(accuracy), "How far off is it?")

    def _misses(self, accuracy: Accuracy) -> str:
        miss = accuracy.plain.score.estimate
        subject = f"Its predictions of {self.outcome}"
        if miss == 0:
            return f"{subject} are exact. Check that no predictor gives the answer away."
        half = numbers.rounded(accuracy.within(0.5))
        most = numbers.rounded(accuracy.within(0.9))
        text = (
            f"{subject} miss by {numbers.rounded(miss)} on average. Half of them are within {half} of the "
            f"truth, and nine in ten are within {most}."
        )
        aim = " ".join(note.text for note in on_quantile(accuracy.scored))
        if aim:
            text += f" It predicts a quantile, a value that a set share of rows should fall below. {aim}"
        return text

    def guess(self, accuracy: Accuracy) -> str:
        known = "average" if accuracy.scored.prediction.q is None else "same quantile of all rows"
        miss = self.show_plain(accuracy.plain.guess)
        if accuracy.is_naive:
            return f"A guess that only copies the last value seen, the naive forecast, misses by {miss}."
        return f"A guess that uses no predictors, only the {known}, misses by {miss}."

    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        scales = [each.transform for each in kept.model.adjustments if isinstance(each, ToOriginalScale)]
        is_logged = any(scale.power == 0 and scale.shift == 0 for scale in scales)
        if not scales:
            is_logged = model.family is not None and model.family.link == "log"
        return Mean(f"Predicted {self.outcome}", is_logged)

    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        scored = model.first_repeat
        return plots.observed_predicted(scored.y, scored.predicted, response=self.response.name, ax=ax)

    def predictions_caption(self, model: HeldOutModel) -> str:
        caption = SCATTER
        if model.prediction.q is not None:
            share = numbers.percent(float(model.prediction.q.mean()))
            caption += f" This model aims to have {share} of the dots below the line."
        return caption + self.on_repeats()

    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        if model.prediction.q is not None:
            return calibration.of_quantiles(model)
        return calibration.of_means(model)

    @property
    def scale(self) -> str:
        return f" on the scale of {self.response.name}"
