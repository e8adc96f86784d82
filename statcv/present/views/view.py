"""The questions that the view of every kind of response answers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from statcv.analysis.accuracy import Accuracy, Contest, Judge
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.smooth_calibration import Outcomes
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.engine.bound import BoundModel
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.present import words
from statcv.present.quantities import Drawn
from statcv.protocol.capabilities import Equation
from statcv.render import numbers
from statcv.render.document import Block, KeyFigures, Paragraph

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel


class View(ABC):
    """The words and plots for the results of one run, as they suit its kind of response.

    Every view has a plain measure, such as the average miss, which a report's reader can understand
    whatever the run's metrics are.
    """

    has_units = False
    """Whether predictions are numbers in the response's own units, so that a miss can be given in them."""
    has_curve_for_each_class = False
    """Whether one model's calibration or ROC plot has several curves, and so no room for another model's."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.response = scorer.observed.response

    # The names

    @property
    def outcome(self) -> str:
        """The name of what is predicted."""
        return words.name(self.response.name)

    @property
    def case(self) -> str:
        """The noun for what is counted as one."""
        if self.scorer.splits.is_table_of_counts:
            return "observation"
        return "row"

    # The plain measure

    @property
    @abstractmethod
    def plain_name(self) -> str:
        """The name of the plain measure, as it follows "the" in a sentence."""

    def show_plain(self, value: float) -> str:
        """Write a value of the plain measure."""
        return numbers.rounded(value)

    @abstractmethod
    def accuracy(self, judge: Judge) -> Accuracy:
        """Set the model against guessing in the plain measure."""

    @abstractmethod
    def performance(self, accuracy: Accuracy) -> Iterator[Block]:
        """Yield the key figures of a report's first screen, and the paragraph that explains them."""

    @abstractmethod
    def guess(self, accuracy: Accuracy) -> str:
        """Say how a guess that uses no predictors does in the plain measure."""

    def key_figures(self, accuracy: Accuracy, caption: str) -> Iterator[Block]:
        """Yield the score that leads. Unless another does, that is the plain one under its ``caption``."""
        if accuracy.lead is accuracy.plain:
            yield beside_guessing(accuracy.plain, caption, self.show_plain)
            return
        score = accuracy.lead.score
        show = words.formatter(score)
        yield beside_guessing(accuracy.lead, self.lead_name(accuracy), show)
        if score.metric_id == "cost":
            text = (
                f"At the prices given, its mistakes cost {show(score.estimate)} for each {self.case}, or "
                f"{numbers.rounded(1000 * score.estimate)} for every thousand."
            )
            yield Paragraph(text, "What does it cost?")
        else:
            yield Paragraph(f"It is scored by its {words.scored_by(score)}", "How is it scored?")

    def lead_name(self, accuracy: Accuracy) -> str:
        """Return the name of the measure that leads, as it follows "the" in a sentence."""
        if accuracy.lead is accuracy.plain:
            return self.plain_name
        if accuracy.lead.score.metric_id == "cost":
            return f"cost for each {self.case}"
        return words.name(accuracy.lead.score.label)

    @abstractmethod
    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        """Return what to draw of a final model's predictions, against each of its predictors."""

    # The plots

    @property
    def has_plot_of_predictions(self) -> bool:
        """Whether `plot_predictions` has anything to draw."""
        return True

    @abstractmethod
    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        """Draw a model's held-out predictions against what happened."""

    @abstractmethod
    def predictions_caption(self, model: HeldOutModel) -> str:
        """Explain what `plot_predictions` draws."""

    def on_repeats(self, sentence: str = "The first repeat of the test is shown.") -> str:
        """Return a sentence to end a caption with if the folds were repeated, and otherwise no text."""
        if len(self.scorer.splits.repeats) > 1:
            return f" {sentence}"
        return ""

    @abstractmethod
    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        """Return what was observed beside what was predicted, in bins of the predictions."""

    def calibration_at(self, model: HeldOutModel, time: float) -> pd.DataFrame:
        """Return the `calibration` of the chance of surviving past a time."""
        raise StatcvError("time= is for the calibration of a survival model. Leave it out.")

    def outcomes(self, model: HeldOutModel, time: float | None) -> list[Outcomes]:
        """Return the chances behind each of the `calibration_curves`. Numbers have none."""
        return []

    def calibration_axes(self, time: float | None) -> tuple[str, str]:
        """Return the names of what is predicted and what is observed in the calibration plot."""
        return "Mean predicted probability", "Observed share"

    def risks(self, model: HeldOutModel, time: float | None) -> ScoredRows:
        """Return a model's held-out predictions as the chances of two classes, by a time if it needs one."""
        raise StatcvError(
            f"A decision curve needs the chance of one of two classes, or of an event by a time, but "
            f"{self.response.name} {self.response.contents}. Model a condition, such as I(y > 10)."
        )

    def risk_in_words(self, time: float | None) -> str:
        """Name that of which `risks` has the chance, as it follows "the chance of"."""
        return ""

    def risk_metrics(self, model: HeldOutModel) -> list[MetricSpec]:
        """Return the measures by which a risk model is reported. Any other model has none."""
        return []

    def events_in_words(self) -> str:
        """Say how many of the rows had the outcome of a risk model."""
        return ""

    def equation(self, kept: KeptModel, model: BoundModel) -> Equation | None:
        """Return a risk model's equation, if it has one."""
        return None

    def calibration_curves(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Split one model's `calibration` into the curves to draw, each under its name."""
        return {"model": table}

    def calibration_caption(self, model: HeldOutModel) -> str:
        """Explain the calibration plot of a model's probabilities. Without probabilities there is no text."""
        return ""

    # The advice

    def notes(self, metrics: Sequence[MetricSpec]) -> list[Note]:
        """Return the notes that only this kind of response can call for."""
        return []

    def reasons_for_narrow_interval(self, metric: MetricSpec, score: MetricEstimate) -> list[str]:
        """Return the clauses that say why a score's interval may be too narrow for such a response."""
        return []

    # The methods section

    @property
    def scale(self) -> str:
        """The words that follow a metric's name to give its units, if it has any."""
        return ""

    def on_rows(self) -> list[str]:
        """Return the sentences on what was scored as one observation, where that is not a row."""
        return []

    def on_scoring(self, score: MetricEstimate) -> list[str]:
        """Return the sentences on how a metric was computed for such a response."""
        return []


def beside_guessing(contest: Contest, caption: str, show: Callable[[float], str]) -> KeyFigures:
    """Return a model's score and that of guessing as key figures, without any that is undefined."""
    figures = []
    for value, how in ((contest.score.estimate, "with the model"), (contest.guess, "by guessing")):
        if not math.isnan(value):
            figures.append((show(value), f"{caption} {how}"))
    return KeyFigures(tuple(figures))
