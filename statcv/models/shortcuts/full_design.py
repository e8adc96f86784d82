"""The design of all rows, from which the folds of an unpenalised model are derived."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.models import diagnostics
from statcv.models.rotated import rotate
from statcv.protocol.capabilities import AllFolds, ShortcutResult

_WORST_CONDITION = 1e7
"""Beyond this, rounding alone can make two exact methods differ in the eighth digit."""


class FullDesign:
    def __init__(self, request: AllFolds) -> None:
        self.names = request.rows.predictors.columns.names
        self.basis, self.z = rotate(request.rows)
        self.is_usable = 0 < self.z.shape[1] < len(self.z) and self.basis.condition < _WORST_CONDITION
        self.rotated_coefs: list[Floats] = []

    def constraints(self, without: Sequence[Sequence[int]]) -> list[Floats]:
        """For each set of columns, orthonormal rows that are zero where those columns' coefficients are.

        There are none if a column is aliased, since it may stand in for one that is left out.
        """
        if not without or len(self.basis.aliased):
            return []
        rotation = self.basis.coefficients(np.eye(self.z.shape[1]))
        return [np.linalg.qr(rotation[list(columns)].T)[0].T for columns in without]

    def finished(self, result: ShortcutResult) -> ShortcutResult:
        """Add the aliased columns, which every fold shares, and any coefficients that were kept."""
        table = None
        if self.rotated_coefs:
            table = pd.DataFrame(
                self.basis.coefficients(np.vstack(self.rotated_coefs).T).T, columns=self.names
            )
        return replace(
            result, diagnostics=tuple(diagnostics.aliasing(self.basis, self.names)), coefficients=table
        )
