"""A smooth curve of how often something happened against its predicted chance, which needs no bins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.quiet import quietly
from statcv.formula.functions.restricted_splines import RestrictedSplines
from statcv.numerics import newton
from statcv.numerics.families import LOGIT
from statcv.numerics.likelihoods.glm import GlmObjective
from statcv.numerics.linear.basis import orthonormalise

_POINTS = 100
_FEWEST_VALUES = 10
_LEAST_CHANCE = 1e-9
_KNOTS_BY_CASES = ((500, 5), (100, 4), (10, 3))
"""The rows of the rarer outcome that a number of knots takes."""


class Outcomes(NamedTuple):
    """The rows' predicted ``chance`` of something, and the share of each that it ``happened`` to."""

    chance: Floats
    happened: Floats
    weights: Floats


def smooth_curve(outcomes: Outcomes) -> pd.DataFrame:
    """Return ``observed`` against ``predicted``, by a logit on a restricted cubic spline of the log odds.

    It spans all but the outer 1% of the chances at each end. Where they are too few, it has no rows.
    """
    chance, happened, weights = (np.asarray(each, float)[outcomes.weights > 0] for each in outcomes)
    cases = min((happened > 0).sum(), (happened < 1).sum())
    knots = next((knots for fewest, knots in _KNOTS_BY_CASES if cases >= fewest), 0)
    none = pd.DataFrame({"predicted": [], "observed": []})
    chance = chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    log_odds = np.log(chance) - np.log1p(-chance)
    if not knots or len(np.unique(log_odds.round(6))) < _FEWEST_VALUES:
        return none
    spline = RestrictedSplines()
    try:
        spline.learn(log_odds, knots)
    except ValueError:  # The chances are too tied for three knots.
        return none

    def design(points: Floats) -> Floats:
        return np.column_stack([np.ones(len(points)), spline.transform(points)])

    with quietly():
        basis, z = orthonormalise(design(log_odds), weights, True)
        optimum = newton.maximise(GlmObjective(LOGIT, z, happened, weights, None))
    if not optimum.converged:
        return none
    low, high = np.quantile(chance, [0.01, 0.99])
    predicted = np.linspace(low, high, _POINTS)
    fitted = basis.rotate(design(np.log(predicted) - np.log1p(-predicted))) @ optimum.parameters
    return pd.DataFrame({"predicted": predicted, "observed": LOGIT.mean(fitted)})
