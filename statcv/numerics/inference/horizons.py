"""How the size of a forecast's errors grows with the number of steps ahead."""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Codes, Floats

_WORTH_OF_A_POWER = 10
"""With this many origins, a horizon's own errors count as much as the power of the horizon that fits all."""


def spreads_by_horizon(errors: Floats, ahead: Codes, weights: Floats, origins: float) -> Floats:
    """Return the size of the errors at 1, 2, ... steps ahead, over that of all. It never falls.

    It is an isotonic regression of the absolute errors. Where the independent ``origins`` are few, it is
    shrunk towards a power of the number of steps.
    """
    from sklearn.isotonic import isotonic_regression

    steps, which = np.unique(ahead, return_inverse=True)
    totals = np.bincount(which, weights)
    sizes = np.bincount(which, weights * np.abs(errors)) / totals
    if len(steps) < 2 or not sizes.any():
        return np.ones(steps[-1])
    logs = np.log(np.maximum(sizes / np.average(sizes, weights=totals), 0.01))
    rising = np.log(isotonic_regression(np.exp(logs), sample_weight=totals))
    centred = np.log(steps) - np.average(np.log(steps), weights=totals)
    power = np.exp(centred * max((totals * centred) @ logs / ((totals * centred) @ centred), 0.0))
    share = origins / (origins + _WORTH_OF_A_POWER)
    blended = share * rising + (1 - share) * np.log(power / np.average(power, weights=totals))
    return np.exp(np.interp(np.arange(1, steps[-1] + 1), steps, blended))
