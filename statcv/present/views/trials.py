"""The view of successes in trials."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from statcv.analysis.accuracy import Accuracy, Judge
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base.arrays import Floats
from statcv.engine.bound import BoundModel
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.present.quantities import Chances, Drawn
from statcv.present.views.classes import ChanceOfPositiveClass
from statcv.present.views.numbers import SCATTER
from statcv.render import numbers, plots
from statcv.render.document import Block, Paragraph

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel


def _share_error(scored: ScoredRows) -> Floats:
    return np.abs(scored.y - scored.probability[:, 1])


_SHARE_ERROR = MetricSpec("share_error", "miss", False, _share_error, bounds=(0.0, 1.0))


class TrialsView(ChanceOfPositiveClass):
    """A view whose plain measure is the average miss in a row's share of successes."""

    plain_name = "average miss"
    case = "trial"

    @property
    def outcome(self) -> str:
        return f"the share of successes in {super().outcome}"

    def show_plain(self, value: float) -> str:
        return f"{numbers.rounded(100 * value, 2)} points"

    def accuracy(self, judge: Judge) -> Accuracy:
        return judge.accuracy(judge.contest(_SHARE_ERROR, judge.guesses))

    def performance(self, accuracy: Accuracy) -> Iterator[Block]:
        yield from self.key_figures(accuracy, self.plain_name)
        points = numbers.rounded(100 * accuracy.plain.score.estimate, 2)
        text = f"Its predictions of {self.outcome} miss by {points} percentage points on average."
        yield Paragraph(text, "How far off is it?")

    def guess(self, accuracy: Accuracy) -> str:
        miss = self.show_plain(accuracy.plain.guess)
        return f"A guess that uses no predictors, only the average, misses by {miss}."

    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        return Chances("Chance of a success (%)", {"": 1})

    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        scored = model.first_repeat
        return plots.observed_predicted(scored.y, scored.predicted, response="share of successes", ax=ax)

    def predictions_caption(self, model: HeldOutModel) -> str:
        return SCATTER + self.on_repeats()

    def on_rows(self) -> list[str]:
        return ["Each trial was scored as one observation."]
