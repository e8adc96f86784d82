"""How far off the chosen model is, in the response's own units and beside guessing."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.metrics.builtin import BUILTIN, absolute_error
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.metrics.winner import Contenders, Corrected
from statcv.responses.prediction import Prediction

AgainstGuessing = Literal["better", "unclear", "worse", "untested", "no better"]
"""The last two are without a test. ``"no better"`` has a score that needs none."""


@dataclass(frozen=True)
class Contest:
    """The model against guessing in one metric. ``guess`` is NaN where it is not known.

    For a model that was chosen among others, the ``score`` and the ``standing`` allow for that.
    """

    score: MetricEstimate
    guess: float
    standing: AgainstGuessing


@dataclass(frozen=True)
class Accuracy:
    """How a model compares with guessing, in each measure that a report speaks of."""

    scored: ScoredRows
    plain: Contest
    """The contest in a measure that anyone can read, such as the average miss."""
    first: Contest | None
    """The contest in the run's first metric, unless that says the same."""
    is_loaded: bool
    uses_threshold: bool
    """Whether the model's classes come from setting its probabilities against the run's threshold."""
    probabilities: Contest | None = None
    """The contest in the Brier score. A model that never answers a class may tell where it is likelier."""
    commonest: object | None = None
    """The class that guessing answers, if it is always the same."""
    first_leads: bool = False
    """Whether the answer is given in ``first``, since the user asked for it or the plain measure misleads."""
    ranking: Contest | None = None
    """The contest in the AUC, for a model that is to be read as a risk score."""
    is_naive: bool = False
    """Whether guessing is the naive forecast, which copies the last value seen."""

    @property
    def standing(self) -> AgainstGuessing | Literal["mixed"]:
        """Whether the model beats guessing, by the run's own metric where that can tell.

        It is ``"mixed"`` if its classes are no better than guessing, but its probabilities are.
        """
        standing: AgainstGuessing
        if self.first and self.first.standing != "untested":
            standing = self.first.standing
        elif (
            self.plain.standing != "better" and self.probabilities and self.probabilities.standing == "better"
        ):
            return "mixed"
        else:
            standing = self.plain.standing
        if standing == "no better":
            return "unclear"
        return standing

    @property
    def lead(self) -> Contest:
        """The contest in which the answer is given."""
        if self.first and self.first_leads:
            return self.first
        return self.plain

    def within(self, share: float) -> float:
        """Return the miss that this share of the predictions of a number stay within."""
        errors = absolute_error(self.scored)
        order = np.argsort(errors)
        reached = np.cumsum(self.scored.weights[order])
        return float(errors[order[np.searchsorted(reached, share * reached[-1])]])


class Judge:
    """The maker of contests between one model and guessing.

    ``contenders`` are the models among which it was chosen, if any. A loaded run knows nothing of guessing
    but its ``baseline`` in the first metric. That metric ``is_asked`` if the user named it.
    """

    def __init__(
        self, model: HeldOutModel, baseline: float, contenders: Contenders | None, is_asked: bool
    ) -> None:
        self.is_asked = is_asked
        self.model = model
        self.baseline = baseline
        self.contenders = contenders
        self.scorer = model.info.scorer
        self.null = None
        with suppress(StatcvError):
            self.null = model.null

    @property
    def guesses(self) -> Prediction | None:
        """The held-out predictions of a model without predictors, if they can be had."""
        if self.null is None:
            return None
        return self.null.prediction

    def contest(self, metric: MetricSpec, guesses: Prediction | None) -> Contest:
        """Score the model and the ``guesses`` by one metric, and test their difference."""
        prediction = self.model.scored.prediction
        size = self.model.estimate.size
        guessed = None
        if guesses is None:
            (own,) = self.scorer.score(metric, [prediction], [size])
        else:
            own, guessed = self.scorer.score(metric, [prediction, guesses], [size, 1.0])
        if metric.id in ("mer", "c_index"):
            own = _with_instability(self.model, own)
        corrected = self.contenders.corrected_in(self.scorer, metric, own) if self.contenders else None
        return contest_of(self.scorer, own, guessed, corrected)

    def accuracy(self, plain: Contest) -> Accuracy:
        """Add the contest in the run's first metric to one in a ``plain`` measure."""
        info = self.model.info
        estimate = self.model.estimate
        is_same = estimate.metric_id == plain.score.metric_id
        is_complement = (estimate.metric_id, plain.score.metric_id) == ("accuracy", "mer")

        lacks_guess = self.null is None and math.isnan(plain.guess) and not self.scorer.splits.bootstrap
        if lacks_guess and is_same:
            plain = _untested(plain.score, self.baseline)
        elif lacks_guess and is_complement:
            plain = _untested(plain.score, 1 - self.baseline)

        # A measure of calibration is no contest, since guessing is well calibrated.
        is_moot = is_same or is_complement or estimate.target is not None
        return Accuracy(
            scored=self.model.scored,
            plain=plain,
            first=None if is_moot else self._in_first_metric(),
            first_leads=self.is_asked and not is_moot,
            is_loaded=info.run is None,
            is_naive=self.null.is_naive if self.null else info.saved_baseline_is_naive,
            uses_threshold=info.uses_threshold and self.model.scored.prediction.label is None,
        )

    def _in_first_metric(self) -> Contest:
        estimate = self.model.estimate
        corrected = self.contenders.corrected(self.scorer) if self.contenders else None
        if self.null is None:
            return _untested(_with_correction(estimate, corrected), self.baseline)
        return contest_of(self.scorer, estimate, self.null.estimate, corrected)


def _with_instability(model: HeldOutModel, score: MetricEstimate) -> MetricEstimate:
    """Widen the interval as the run's table does, which takes the score on the training rows."""
    scorer = model.info.scorer
    first = model.estimate
    metric = BUILTIN[score.metric_id]
    training = math.nan
    if first.metric_id == score.metric_id:
        training = first.training
    elif (first.metric_id, score.metric_id) == ("accuracy", "mer"):
        training = 1 - first.training
    if math.isnan(training) and scorer.splits.train_on_each_other:
        training = float(bool(metric.greater_is_better))  # with no model to fit, assume the most overfitting
        with suppress(StatcvError), quietly():
            splits = scorer.splits
            control = model.info.live("another fit").control
            fit = model.model("another fit").fit(splits.whole, control)
            training = scorer.overall(metric, *fit.predict(splits.rows, control.wanted))
    return scorer.uncertainty.with_training(metric, score, training)


def _untested(score: MetricEstimate, guess: float) -> Contest:
    is_ranked = score.greater_is_better is not None and math.isfinite(guess)
    is_behind = is_ranked and score.sort_key >= replace(score, estimate=guess).sort_key - 1e-9 * abs(guess)
    return Contest(score, guess, "no better" if is_behind else "untested")


def _with_correction(score: MetricEstimate, corrected: Corrected | None) -> MetricEstimate:
    if corrected is None:
        return score
    return replace(score, estimate=corrected.estimate, ci=corrected.ci)


def contest_of(
    scorer: Scorer, score: MetricEstimate, guess: MetricEstimate | None, corrected: Corrected | None
) -> Contest:
    """Test a score against guessing. ``corrected`` is its value corrected for its having been chosen."""
    shown = _with_correction(score, corrected)
    if guess is None or math.isnan(guess.estimate):
        return Contest(shown, math.nan, "untested")
    is_paired = (
        score.greater_is_better is not None
        and score.parts.shape == guess.parts.shape
        and math.isfinite(score.estimate)
    )
    if not is_paired:
        return _untested(shown, guess.estimate)
    found = scorer.difference(score, guess)
    centre = found.diff + shown.estimate - score.estimate
    # Refitting can add as much variance again for a weak model, and is not measured here.
    low, high = (centre + math.sqrt(2) * (end - found.diff) for end in found.ci)
    if not found.p_value < 1 - scorer.level or low <= 0 <= high:
        return Contest(shown, guess.estimate, "unclear")
    return Contest(shown, guess.estimate, "better" if shown.sort_key < guess.sort_key else "worse")
