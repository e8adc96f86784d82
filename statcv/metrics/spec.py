"""What the scoring needs to know about a metric."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from statcv.base.arrays import Codes, Floats
from statcv.base.portable import Portable
from statcv.metrics.scored import ScoredRows


@dataclass(frozen=True)
class MetricSpec(Portable):
    """A metric is a function of the mean of a ``loss`` per row, or has only a ``value`` for many rows.

    ``form`` is that function: the ``"mean"``, its ``"root"``, the ``"sum"``, one less the mean
    (``"complement"``), or the share of the response's variance ``"explained"``.
    ``needs`` is what the model must give, and ``responses`` the kinds of response it suits.
    """

    name: str
    label: str
    greater_is_better: bool | None
    loss: Callable[[ScoredRows], Floats] | None = None
    value: Callable[[ScoredRows], float] | None = None
    form: str = "mean"
    needs: str = "prediction"
    responses: tuple[str, ...] = ("numeric", "binary", "multiclass")
    bounds: tuple[float, float] = (0.0, math.inf)
    """The range of the loss, or of the value."""
    is_rate: bool = False
    """Whether the loss is 0 or 1 for each trial."""
    influence: Callable[[ScoredRows, Codes], tuple[Floats, Floats]] | None = None
    """How each row moves the ``value`` of its fold, as in `statcv.metrics.influence`."""
    follows_threshold: bool = False
    """Whether it moves with the share of rows that a fit predicts to be positive, as recall does."""
    pooled: bool = False
    """Whether it is computed over all held-out rows at once, and never by fold."""
    fewest_in_fold: float = 0
    """The rows, or rows of each class, that a fold needs. With fewer, the mean over folds is biased."""
    ranks_within_folds: bool = False
    """Whether it ranks rows against each other, which is fair only among the predictions of one fit."""
    prices: tuple[float, float] | None = None
    """For costs of mistakes, those of a false alarm and of a missed case."""
    target: float | None = None
    """The ideal value, where models rank by their distance from it."""
    horizon: float | None = None
    """The time at which it scores the predicted survival."""
    season: int | None = None
    """The season of the naive forecast by whose error it is scaled."""
    is_integrated: bool = False
    """Whether it scores all the times up to its horizon."""
    weighting_influence: Callable[[ScoredRows, Floats], Floats] | None = None
    """How each row moves the total of these losses through weights that were estimated from the rows."""
    gets_labels: bool = False
    """Whether a user's own function is handed predicted classes, where it might expect probabilities."""
    sorts_classes: bool = True
    """False where a user's own function is handed probabilities in statcv's order of the classes."""
    id: str = ""
    """The name of a built-in metric, which stays if the user renames it. A user's own metric has none."""

    @property
    def builtin(self) -> bool:
        return bool(self.id)

    @property
    def value_range(self) -> tuple[float, float]:
        """The least and the greatest value that the metric can have."""
        if self.form == "explained":
            return (-math.inf, 1.0)
        return self.bounds

    @property
    def break_even(self) -> float | None:
        """For costs of mistakes, the probability above which it is cheaper to predict the positive class."""
        if self.prices is None:
            return None
        return self.prices[0] / sum(self.prices)
