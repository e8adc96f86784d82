"""The views of a response that has one class in each row."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statcv.analysis.accuracy import Accuracy, Judge
from statcv.analysis.follow_up import calibration
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.smooth_calibration import Outcomes
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.engine.bound import BoundModel
from statcv.engine.default_metrics import has_dominant_class
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.present import words
from statcv.present.quantities import Chances, Drawn
from statcv.present.views.view import View
from statcv.protocol.capabilities import Equation
from statcv.render import numbers, plots
from statcv.render.document import Block, KeyFigures, Paragraph
from statcv.responses.prediction import Prediction

if TYPE_CHECKING:
    from statcv.analysis.kept.model import KeptModel

_AVERAGED_OVER_CLASSES = ("average_precision", "precision", "recall", "specificity", "f1", "auc")
_CHANCES = {
    "logit": "1 / (1 + exp(-LP))",
    "probit": "pnorm(LP)",
    "cloglog": "1 - exp(-exp(LP))",
    "loglog": "exp(-exp(-LP))",
    "cauchit": "0.5 + atan(LP) / pi",
    "log": "exp(LP)",
    "identity": "LP",
}
"""The chance that each link gives to a linear predictor."""


class ClassesView(View):
    """A view whose plain measure is the share of wrong answers."""

    plain_name = "share of wrong answers"

    def show_plain(self, value: float) -> str:
        return numbers.share(value)

    def accuracy(self, judge: Judge) -> Accuracy:
        guesses = judge.guesses
        if guesses is None or guesses.probability is None:
            return judge.accuracy(judge.contest(BUILTIN["mer"], guesses))

        # Guessing answers its likeliest class. A threshold set for the model would make it look worse.
        scored = judge.model.scored
        chances = guesses.probability
        if self.scorer.splits.one_row_each:
            chances = np.average(chances, 0, scored.weights, keepdims=True)
        labels = np.broadcast_to(chances.argmax(axis=1), len(scored.rows))
        found = judge.accuracy(judge.contest(BUILTIN["mer"], Prediction(label=labels)))
        if (labels == labels[0]).all():
            found = replace(found, commonest=self.response.classes[labels[0]])
        if scored.prediction.probability is not None:
            found = replace(found, probabilities=judge.contest(BUILTIN["brier"], guesses))
        return found

    def performance(self, accuracy: Accuracy) -> Iterator[Block]:
        yield from self.key_figures(accuracy, "wrong")
        yield self._how_often_wrong(accuracy)

    def _how_often_wrong(self, accuracy: Accuracy) -> Paragraph:
        wrong = accuracy.plain.score.estimate
        mistakes = self._mistakes(accuracy, accuracy.scored.confusion())
        text = f"It gets {self.outcome} wrong for {numbers.share(wrong)} of {self.case}s. {mistakes}"
        if wrong == 0:
            text += " It made no mistake at all, so check that no predictor gives the answer away."
        return Paragraph(text, "How often is it wrong?")

    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        classes = {str(label): code for code, label in enumerate(self.response.classes)}
        return Chances("Chance of each class (%)", classes)

    @abstractmethod
    def _mistakes(self, accuracy: Accuracy, counts: Floats) -> str:
        """Say which mistakes the model makes, given the ``counts`` of its confusion matrix."""

    def guess(self, accuracy: Accuracy) -> str:
        wrong = self.show_plain(accuracy.plain.guess)
        if accuracy.commonest is None:
            return f"A guess that uses no predictors is wrong for {wrong}."
        return f"Always answering {words.quoted(accuracy.commonest)} is wrong for {wrong}."

    def plot_predictions(self, model: HeldOutModel, ax: Any = None) -> Any:
        return plots.confusion(model.confusion_matrix(), ax=ax)

    def predictions_caption(self, model: HeldOutModel) -> str:
        caption = (
            f"The {self.case}s tested, by their true {self.outcome} (down) and the model's answer (across). "
            "Those on the diagonal from the top left are right."
        )
        return caption + self.on_repeats("Counts are averaged over the repeats of the test.")


class ChanceOfPositiveClass(View):
    """The part of a view that speaks of the chance of one of two classes, in single rows or in trials."""

    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        return calibration.of_classes(model)

    def calibration_curves(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {str(self.response.classes[self.scorer.observed.positive]): table}

    def outcomes(self, model: HeldOutModel, time: float | None) -> list[Outcomes]:
        return _of_each_class(model.scored)

    def risks(self, model: HeldOutModel, time: float | None) -> ScoredRows:
        if time is not None:
            raise StatcvError("time= is for the decision curve of a survival model. Leave it out.")
        if model.prediction.probability is None:
            raise StatcvError(f"A decision curve needs probabilities, which {model.name} does not give.")
        return model.scored

    def risk_in_words(self, time: float | None) -> str:
        return words.positive(self.scorer)

    def calibration_caption(self, model: HeldOutModel) -> str:
        return _calibration_caption(model, self.case, words.positive(self.scorer))

    def on_scoring(self, score: MetricEstimate) -> list[str]:
        observed = self.scorer.observed
        return [
            f"The positive class was {self.response.classes[observed.positive]}; where statcv derived a "
            f"class from a probability, the threshold was {observed.cut:.4g}."
        ]


class TwoClassesView(ChanceOfPositiveClass, ClassesView):
    """The view of two classes, of which one is positive.

    A model is read as a risk score if the user asked for a metric of its probabilities, or asked for none
    and one class is rare. An error rate at one threshold would say little of it.
    """

    def accuracy(self, judge: Judge) -> Accuracy:
        found = super().accuracy(judge)
        first = BUILTIN.get(judge.model.estimate.metric_id)
        if judge.is_asked:
            is_risk = first is not None and first.needs != "prediction"
        else:
            is_risk = has_dominant_class(self.scorer)
        has_chances = judge.model.prediction.probability is not None
        if not (is_risk and has_chances and self.scorer.can_rank_within_folds()):
            return found
        # Guessing gives every row of a fold the same chance, and so has an AUC of one half.
        ranking = judge.contest(
            BUILTIN["auc"], Prediction(probability=np.full((len(found.scored.rows), 2), 0.5))
        )
        if math.isnan(ranking.score.estimate):
            return found
        if found.first_leads and first is not BUILTIN["auc"]:
            return replace(found, ranking=ranking)
        return replace(found, ranking=ranking, first=ranking, first_leads=True)

    def performance(self, accuracy: Accuracy) -> Iterator[Block]:
        if accuracy.ranking is None:
            yield from super().performance(accuracy)
            return
        auc = accuracy.ranking.score
        (slope,) = self.scorer.score(BUILTIN["calibration_slope"], [accuracy.scored.prediction], [auc.size])
        figures = [(f"{auc.estimate:.2f}", "AUC, where guessing has 0.5")]
        if math.isfinite(slope.estimate):
            figures.append((f"{slope.estimate:.2f}", "calibration slope, where 1 is right"))
        if accuracy.lead is not accuracy.ranking:
            yield from self.key_figures(accuracy, "wrong")
        yield KeyFigures(tuple(figures))
        positive = words.positive(self.scorer)
        text = (
            f"Take a {self.case} that is {positive} and one that is not. The model gives the first the "
            f"higher chance in {numbers.share(auc.estimate)} of such pairs, which is called the AUC."
        )
        yield Paragraph(text, "Does it tell them apart?")
        yield Paragraph(self._calibration_in_words(accuracy, slope), "Can its chances be trusted?")
        yield self._how_often_wrong(accuracy)

    def risk_metrics(self, model: HeldOutModel) -> list[MetricSpec]:
        if model.prediction.probability is None:
            return []
        ranking = ["auc"] if self.scorer.can_rank_within_folds() else []
        return [BUILTIN[name] for name in (*ranking, "calibration_slope", "calibration_intercept", "brier")]

    def events_in_words(self) -> str:
        scored = self.scorer.all_rows if not self.scorer.splits.external else self.scorer.scored(Prediction())
        counts = np.ones(len(scored.rows)) if scored.counts is None else scored.counts
        cases = counts @ scored.share(self.scorer.observed.positive)
        tested = " tested" if self.scorer.splits.external else ""
        return (
            f"Of the {counts.sum():,.0f} {self.case}s{tested}, {cases:,.0f} "
            f"({numbers.share(cases / counts.sum())}) are {words.positive(self.scorer)}."
        )

    def equation(self, kept: KeptModel, model: BoundModel) -> Equation | None:
        family = model.family
        encoder = kept.model.encoder
        coefficients = kept.model.fitted.coefficients()
        if family is None or family.name != "binomial" or family.link not in _CHANCES or coefficients is None:
            return None
        if encoder.right_side.parts or encoder.absorbed_count or tuple(coefficients.index) != encoder.names:
            return None
        return Equation(
            {"LP": coefficients}, f"chance of {words.positive(self.scorer)} = {_CHANCES[family.link]}"
        )

    def _calibration_in_words(self, accuracy: Accuracy, slope: MetricEstimate) -> str:
        scored = accuracy.scored
        code = self.scorer.observed.positive
        predicted = np.average(scored.probability[:, code], weights=scored.weights)
        observed = np.average(scored.share(code), weights=scored.weights)
        text = (
            f"It gave {words.positive(self.scorer)} a chance of {numbers.share(predicted)} on average, and "
            f"{numbers.share(observed)} were."
        )
        low, high = slope.ci
        if not math.isfinite(low + high):
            return text
        verdict = "are not shown to be too extreme or too timid"
        if high < 1:
            verdict = "are too extreme"
        elif low > 1:
            verdict = "are too timid"
        return f"{text} Its high and low chances {verdict}: the calibration slope is {low:.2f} to {high:.2f}."

    def drawn(self, kept: KeptModel, model: BoundModel) -> Drawn:
        return Chances(f"Chance of {words.positive(self.scorer)} (%)", {"": self.scorer.observed.positive})

    def _mistakes(self, accuracy: Accuracy, counts: Floats) -> str:
        observed = self.scorer.observed
        said = []
        if accuracy.uses_threshold:
            positive = words.positive(self.scorer)
            said.append(
                f"It answers {positive} where it puts the chance above {numbers.percent(observed.cut)}."
            )
        for code in (observed.positive, 1 - observed.positive):
            label = words.quoted(self.response.classes[code])
            actual = counts[code].sum()
            answered = counts[:, code].sum()
            if not actual:
                said.append(f"None of the {self.case}s tested is {label}.")
            elif answered:
                said.append(
                    f"It finds {numbers.share(counts[code, code] / actual)} of the {self.case}s that are "
                    f"{label}, and that answer is right {numbers.share(counts[code, code] / answered)} of "
                    "the time."
                )
            else:
                said.append(f"It never answered {label}, so it finds none of those {self.case}s.")
        return " ".join(said)


class SeveralClassesView(ClassesView):
    """The view of more than two classes, in no order."""

    has_curve_for_each_class = True

    def _mistakes(self, accuracy: Accuracy, counts: Floats) -> str:
        present = np.flatnonzero(counts.sum(axis=1))
        found = np.diag(counts)[present] / counts.sum(axis=1)[present]
        hardest = words.quoted(self.response.classes[present[found.argmin()]])
        return (
            f"Of the {len(counts)} classes, {hardest} is the hardest: it finds {numbers.share(found.min())} "
            f"of those {self.case}s."
        )

    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        return calibration.of_classes(model)

    def calibration_curves(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {str(name): part for name, part in table.groupby(level=0, sort=False)}

    def outcomes(self, model: HeldOutModel, time: float | None) -> list[Outcomes]:
        return _of_each_class(model.scored)

    def calibration_caption(self, model: HeldOutModel) -> str:
        return _calibration_caption(model, self.case, "each class")

    def on_scoring(self, score: MetricEstimate) -> list[str]:
        if score.metric_id in _AVERAGED_OVER_CLASSES:
            return ["It is the macro average over the classes."]
        return []


class OrderedClassesView(SeveralClassesView):
    """The view of more than two ordered classes, which shows the chance of each class or a lower one."""

    def calibration(self, model: HeldOutModel) -> pd.DataFrame:
        return calibration.of_cumulative_classes(model)

    def calibration_curves(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {f"at most {name}": part for name, part in super().calibration_curves(table).items()}

    def outcomes(self, model: HeldOutModel, time: float | None) -> list[Outcomes]:
        scored = model.scored
        at_most = scored.probability.cumsum(axis=1).T[:-1]
        return [Outcomes(chance, scored.y <= code, scored.weights) for code, chance in enumerate(at_most)]

    def calibration_caption(self, model: HeldOutModel) -> str:
        return _calibration_caption(model, self.case, "each class or a lower one")


def _of_each_class(scored: ScoredRows) -> list[Outcomes]:
    codes = scored.scored_classes
    return [Outcomes(scored.probability[:, code], scored.share(code), scored.weights) for code in codes]


def _calibration_caption(model: HeldOutModel, case: str, event: str) -> str:
    if model.prediction.probability is None:
        return ""
    return (
        f"The {case}s are grouped by their predicted chance of {event}. Where a dot is on the dashed line, "
        "it happened as often as predicted, which is called calibration. A curve shows the same without "
        "groups."
    )
