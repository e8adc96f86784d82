"""The automatic penalties of ridge, the lasso and the elastic net.

They run from one that leaves almost no slope to one that hardly matters. Where columns are nearly collinear,
as those of a spectrum are, very small penalties still matter, so the end follows the weakest direction.
"""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Floats

GRID_SIZE = 50
_LARGEST_RIDGE = 1e3
"""A ridge of this many times the information leaves almost no slope."""
_TALL_RIDGE_SPAN = 1e-7
_WIDE_RIDGE_SPAN = 1e-5
_TALL_LASSO_SPAN = 1e-4
_WIDE_LASSO_SPAN = 1e-2
"""The smallest penalty over the largest, for columns that are not collinear."""
_LEAST_LINEAR_SPAN = 1e-7
_LEAST_GLM_SPAN = 1e-4
"""A lasso's span is never below these. A GLM's fit may come ever nearer to separation, so it stops sooner."""
_LEAST_GLM_RIDGE = 1e-6
"""For that reason a GLM's ridge ends no lower than this share of its information."""
_TALL_MARGIN = 0.01
_WIDE_MARGIN = 0.1
"""A ridge ends at these shares of the least variance, where it hardly shrinks even that direction."""
_NO_VARIANCE = 1e-10
_ROWS_PROBED = 500
_COLUMNS_PROBED = 100


def probe_step(n: int) -> int:
    """Return the step between those of ``n`` rows that show how collinear the columns are."""
    return 1 + n // _ROWS_PROBED


def ridge_path(information: float, n: int, probed: Floats, is_linear: bool) -> list[float]:
    """Return a ridge's penalties, from the null model's mean information and some standardised rows."""
    p = probed.shape[1]
    span, margin = (_TALL_RIDGE_SPAN, _TALL_MARGIN) if n > p else (_WIDE_RIDGE_SPAN, _WIDE_MARGIN)
    largest = _LARGEST_RIDGE * max(1.0, p / n)
    smallest = min(largest * span, margin * _weakest_direction(probed, n))
    if not is_linear:
        smallest = max(smallest, _LEAST_GLM_RIDGE)
    return np.geomspace(largest * information, smallest * information, GRID_SIZE).tolist()


def sparse_path(
    pull: float, information: float, n: int, probed: Floats, l1_ratio: float, is_linear: bool
) -> list[float]:
    """Return the penalties of a lasso or elastic net. ``pull`` is the null model's largest gradient."""
    largest = pull / l1_ratio * (1 + 1e-9)
    weakest = _weakest_direction(probed, n)
    if n > probed.shape[1]:
        span = min(_TALL_LASSO_SPAN, weakest)
    else:
        span = min(_WIDE_LASSO_SPAN, _WIDE_MARGIN * weakest)
    span = max(span, _LEAST_LINEAR_SPAN if is_linear else _LEAST_GLM_SPAN)
    smallest = largest * span
    if l1_ratio < 1:  # The ridge part does not scale with the response, but it must end small too.
        least_ridge = _LARGEST_RIDGE * _TALL_MARGIN * information * span
        if is_linear:
            least_ridge = min(least_ridge, _WIDE_MARGIN * weakest)
        smallest = min(smallest, least_ridge / (1 - l1_ratio))
    return np.geomspace(largest, smallest, GRID_SIZE).tolist()


def _weakest_direction(probed: Floats, n: int) -> float:
    """Estimate the least variance in any direction of ``n`` rows. A penalty matters down to about that.

    In a wide design a few directions may be weak by chance, so there the first decile is taken.
    """
    is_tall = n > probed.shape[1]
    if is_tall:
        some = probed[:, :: 1 + probed.shape[1] // _COLUMNS_PROBED]
        products = some.T @ some
    else:  # The rows' cross products have the same eigenvalues as the columns', and are fewer.
        products = probed @ probed.T
    variances = np.linalg.eigvalsh(products / len(probed))
    variances = variances[variances > _NO_VARIANCE]
    if not len(variances):
        return 1.0
    weakest = variances.min() if is_tall else np.quantile(variances, 0.1, method="lower")
    return min(1.0, float(weakest))
