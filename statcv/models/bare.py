"""A bare formula, whose response and terms decide the kind of model."""

from __future__ import annotations

from collections.abc import Collection

from statcv.formula.model import formula_model
from statcv.models.mixed import Mixed
from statcv.models.regression import Regression
from statcv.protocol.method import Method
from statcv.protocol.model import Model


class Bare(Regression):
    def for_parts(self, roles: Collection[str]) -> Method:
        return Mixed() if "random" in roles else self


def bare(formula: str) -> Model:
    return formula_model("formula", formula, Bare())
