"""The automatic penalties of ridge, the lasso and the elastic net.

They run from one that leaves almost no slope to one that hardly matters. Where columns are nearly collinear,
as those of a spectrum are, very small penalties still matter, so the end follows the weakest direction.
"""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Floats

GRID_SIZE = 50
_LEAST_SHARE = 1e-7
"""However collinear the columns, a lasso's path ends no lower than this share of its largest penalty."""
_LEAST_SHARE_OF_GLM = 1e-4
"""A GLM's ends no lower than this, since its fit comes ever nearer to separation."""
_WELL_BELOW = 0.1
"""A ridge of this share of the least variance shrinks no direction by more than a tenth."""
_ROWS_PROBED = 500
_COLUMNS_PROBED = 100


def probe_step(n: int) -> int:
    """Return the step between those of ``n`` rows that show how collinear the columns are."""
    return 1 + n // _ROWS_PROBED


def ridge_path(information: float, n: int, probed: Floats) -> list[float]:
    """Return a ridge's penalties, from the null model's mean information and some standardised rows."""
    p = probed.shape[1]
    largest = 1e3 * information * max(1.0, p / n)
    if n > p:
        smallest = largest * min(1e-7, 1e-5 * _weakest_direction(probed, n))
    else:
        smallest = min(1e-5 * largest, _WELL_BELOW * information * _weakest_direction(probed, n))
    return np.geomspace(largest, smallest, GRID_SIZE).tolist()


def sparse_path(
    pull: float, information: float, n: int, probed: Floats, l1_ratio: float, is_linear: bool
) -> list[float]:
    """Return the penalties of a lasso or elastic net. ``pull`` is the null model's largest gradient."""
    is_tall = n > probed.shape[1]
    largest = pull / l1_ratio * (1 + 1e-9)
    weakest = _weakest_direction(probed, n)
    span = min(1e-4 if is_tall else 1e-2, weakest)
    span = max(span, _LEAST_SHARE if is_linear else _LEAST_SHARE_OF_GLM)
    smallest = largest * span
    if l1_ratio < 1:  # The ridge part does not scale with the response, but it must end small too.
        least_ridge = 10 * information * span
        if is_linear:
            least_ridge = min(least_ridge, _WELL_BELOW * weakest)
        smallest = min(smallest, least_ridge / (1 - l1_ratio))
    return np.geomspace(largest, smallest, GRID_SIZE).tolist()


def _weakest_direction(probed: Floats, n: int) -> float:
    """Estimate the least variance in any direction of ``n`` rows. A penalty matters down to about that."""
    if n > probed.shape[1]:
        some = probed[:, :: 1 + probed.shape[1] // _COLUMNS_PROBED]
        products = some.T @ some
    else:
        products = probed @ probed.T
    variances = np.linalg.eigvalsh(products / len(probed))
    return float(variances[variances > 1e-10].min(initial=1.0))
