"""The recipe that users hand to a verb."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from statcv.base.portable import Portable


class Dependence(NamedTuple):
    """How rows belong together. ``role`` is ``"groups"`` or ``"time"``.

    ``values`` is a column's name or one value per row, or None for the order of the rows. ``distinct`` is
    the number of clusters or times.
    """

    role: str
    values: str | pd.Series | None
    distinct: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Portable, ABC):
    """An immutable recipe for a model, as made by `ols`, `glm`, `tree` and the like."""

    frames: tuple[pd.DataFrame, ...] = ()
    """The data of any statsmodels fits inside it, so that a verb needs no ``data``."""
    dependence: tuple[Dependence, ...] = ()
    """The clusters or the order in time that the standard errors of such fits declare."""

    @abstractmethod
    def name(self, detailed: bool = False) -> str:
        """A name for tables. ``detailed`` adds whatever tells it from similar models."""

    @property
    def takes_missing(self) -> bool:
        """Whether it is known to deal with missing predictors by itself."""
        return False

    @property
    def marks_missing(self) -> bool:
        """Whether a term such as ``is.na(x)`` marks the rows with gaps, so that they must not be dropped."""
        return False

    def __repr__(self) -> str:
        return f"<statcv model {self.name(detailed=True)}>"
