"""Learn from the training rows how to fill missing predictors, and fill any rows in that way."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base import foreign
from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Diagnostic
from statcv.base.portable import Portable
from statcv.data.column import Column, clean, days
from statcv.formula.design.missing import DATE, LEVEL, NUMBER, Imputer, Missing
from statcv.formula.functions.expression import TermColumns

_MOST_INDICATORS = 20
"""Only this many of a factor's commonest levels help to fill numbers, since each costs a regression."""


@dataclass(frozen=True, eq=False)
class Typical:
    """A predictor's training median or commonest level, as a column of one row.

    ``levels`` are those that an imputer gets indicators of, and ``limits`` is the range of a number.
    """

    kind: str
    column: Column
    levels: tuple[object, ...] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def learn(cls, kind: str, column: Column, train: Positions, frequencies: Floats | None) -> Typical:
        present = ~column.missing[train]
        amounts = column.amounts if kind == NUMBER else np.empty(0)
        column = replace(column, written=None)  # the text of every row must not travel with a model
        rows = train[present]
        if kind == NUMBER and frequencies is None:
            numbers = amounts[rows]
            median = pd.Series([np.median(numbers)])
            return cls(kind, replace(column, values=median), limits=(numbers.min(), numbers.max()))
        codes, values = pd.factorize(column.values.take(rows), sort=True)
        counts = np.bincount(codes, None if frequencies is None else frequencies[present])
        if kind == LEVEL:
            ranked = np.argsort(-counts, kind="stable")[: _MOST_INDICATORS + 1]
            commonest = column.take(rows[codes == ranked[0]][:1])
            return cls(kind, commonest, tuple(values[ranked[1:]]))
        reached = np.cumsum(counts)
        lower = np.argmax(reached >= reached[-1] / 2)
        upper = np.argmax(reached > reached[-1] / 2)
        if kind == DATE:  # of two middle dates the earlier, since halfway may have a time of day
            return cls(kind, column.take(rows[codes == lower][:1]))
        median = pd.Series([values[lower] / 2 + values[upper] / 2])
        return cls(kind, replace(column, values=median), limits=(values[0], values[-1]))

    def filled(self, column: Column) -> Column:
        if column.missing.all():  # a column without values has no type of its own
            return self.column.take(np.zeros(len(column.missing), dtype=int))
        if self.kind != NUMBER and not column.missing.any():
            return column
        self._check_type(column)
        if not column.missing.any():
            return column
        values = column.values
        typical = self.column.values.iloc[0]
        if column.is_labels and typical not in values.cat.categories:
            values = values.cat.add_categories([typical])
        elif not column.is_labels and values.dtype != self.column.values.dtype:
            values = values.astype(object)
        filled = clean(column.name, values.where(~column.missing, typical))
        return replace(filled, text=filled.text or column.text)

    def _check_type(self, column: Column) -> None:
        if self.kind == LEVEL:
            agrees = column.is_labels or not self.column.text
        else:
            agrees = not column.is_labels and column.is_time == self.column.is_time
        if not agrees:
            raise StatcvError(
                f"{column.name!r} held {self.kind}s when the model was fitted, but not in the new data. "
                "Convert the column."
            )

    def as_inputs(self, column: Column) -> list[Floats]:
        """The columns that an imputer gets. Only a number still has its gaps."""
        if self.kind == LEVEL:
            values = self.filled(column).values
            return [values.isin([level]).to_numpy(dtype=float) for level in self.levels]
        column = self.filled(column) if self.kind == DATE or column.missing.all() else column
        return [
            days(column.values).to_numpy() if column.is_time else column.numbers("A predictor of numbers")
        ]


@dataclass(frozen=True, eq=False)
class Imputation(Portable):
    """How one training set fills its predictors. It holds no rows, unless the user's ``imputer`` does."""

    missing: Missing
    typical: dict[str, Typical]
    imputer: Imputer | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    centre: Floats | float = 0.0
    spread: Floats | float = 1.0
    """The imputer works on its inputs less ``centre``, divided by ``spread``."""

    @classmethod
    def learn(
        cls,
        missing: Missing,
        kinds: Mapping[str, str],
        table: TermColumns,
        train: Positions,
        frequencies: Floats | None,
        expanded: Positions,
    ) -> Imputation:
        """Learn the values to fill in from the training rows.

        ``expanded`` has each row of ``train`` as often as it occurs, since an imputer takes no weights.
        """
        learned = cls(
            missing, {k: Typical.learn(kind, table[k], train, frequencies) for k, kind in kinds.items()}
        )
        if missing.how == "median" or NUMBER not in kinds.values():
            return learned
        imputer = _unfitted(missing)
        x = learned._inputs(table, expanded)
        if _compares_columns(imputer):
            learned = learned._standardising(x)
            _standardise_limits(imputer, learned.centre, learned.spread)
        _, warned = foreign.call("imputer", missing.seed, imputer.fit, learned._standard(x))
        # "iterative" means at most ten rounds, so stopping there is no cause for doubt.
        return replace(learned, imputer=imputer, diagnostics=() if missing.how == "iterative" else warned)

    @property
    def _numbers(self) -> list[str]:
        return [key for key, typical in self.typical.items() if typical.kind == NUMBER]

    @property
    def _input_keys(self) -> list[str]:
        numbers = self._numbers
        return [*numbers, *(key for key in self.typical if key not in numbers)]

    def _is_indicator(self) -> list[bool]:
        """Return, for each of the imputer's inputs, whether it stands for a level of a factor."""
        found: list[bool] = []
        for typical in (self.typical[key] for key in self._input_keys):
            if typical.kind == LEVEL:
                found.extend(True for _ in typical.levels)
            else:
                found.append(False)
        return found

    def _standardising(self, x: Floats) -> Imputation:
        """The imputation with the centre and spread of the training inputs ``x``."""
        is_constant = np.nanmin(x, axis=0) == np.nanmax(x, axis=0)
        spread = np.where(is_constant, 1.0, np.nanstd(x, axis=0))
        # A factor's indicators have no units, and those of rare levels must not count for more.
        spread[self._is_indicator()] = 1.0
        return replace(self, centre=np.nanmean(x, axis=0), spread=spread)

    def _standard(self, x: Floats) -> Floats:
        if np.ndim(self.spread) == 0:
            return x
        # The last digits depend on the units, and would decide between neighbours that are equally near.
        return np.round((x - self.centre) / self.spread, 10)

    def _inputs(self, table: TermColumns, rows: Positions) -> Floats:
        """The numbers in the formula's order, then the dates and the factors' indicators."""
        keys = self._input_keys
        x = np.column_stack(
            [each for key in keys for each in self.typical[key].as_inputs(table[key].take(rows))]
        )
        for place, key in enumerate(self._numbers):
            x[table[key].missing[rows], place] = np.nan
        return x

    def filled(self, table: TermColumns) -> dict[str, Column]:
        """The table without gaps. What a row gets does not depend on the other rows."""
        filled = dict(table)
        for key, column in table.items():
            if key in self.typical:
                filled[key] = self.typical[key].filled(column)
            if filled[key] is not column:
                filled[key] = replace(filled[key], imputed=column.missing)
        if self.imputer is None:
            return filled
        rows = np.flatnonzero(np.any([table[key].missing for key in self._numbers], axis=0))
        for key, imputed in zip(self._numbers, self._imputed(table, rows) if len(rows) else (), strict=False):
            if (absent := table[key].missing).any():
                values = filled[key].values.to_numpy(dtype=float, copy=True)
                # A regression can leave the range, and log(x) would then be undefined.
                within = (
                    np.clip(imputed, *self.typical[key].limits)
                    if self.missing.how == "iterative"
                    else imputed
                )
                values[absent] = within[absent[rows]]
                filled[key] = replace(filled[key], values=pd.Series(values, name=filled[key].name))
        return filled

    def _imputed(self, table: TermColumns, rows: Positions) -> Floats:
        """The imputer's values, with one row for each column."""
        assert self.imputer is not None
        # IterativeImputer skips its regressions if it is given only gaps, so a complete row goes along.
        complete = self._inputs({key: typical.column for key, typical in self.typical.items()}, np.arange(1))
        x = self._standard(np.vstack([self._inputs(table, rows), complete]))
        returned = foreign.call("imputer", self.missing.seed, self.imputer.transform, x.copy())[0]
        values = np.asarray(returned)
        known = ~np.isnan(x)
        if (
            values.shape != x.shape
            or not np.isfinite(values).all()
            or not np.allclose(values[known], x[known])
        ):
            raise FitError(
                "the imputer did not return its columns with the gaps filled and the rest unchanged",
                "Give missing= an imputer alone. To scale or select columns as well, put the pipeline in "
                "statcv.estimator and use missing='keep'.",
            )
        return (values[:-1] * self.spread + self.centre).T


def _unfitted(missing: Missing) -> Imputer:
    from sklearn.base import clone

    if missing.how == "iterative":
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer

        return IterativeImputer(random_state=missing.seed)
    imputer = clone(missing.how)
    foreign.seed_parts(imputer, missing.seed)
    return imputer


def _compares_columns(imputer: Imputer) -> bool:
    """Whether an imputer takes distances or penalised regressions, and so depends on the columns' units."""
    kinds = {kind.__name__ for part in foreign.parts(imputer) for kind in type(part).__mro__}
    return not kinds.isdisjoint({"IterativeImputer", "KNNImputer"})


def _standardise_limits(imputer: Imputer, centre: Floats | float, spread: Floats | float) -> None:
    """Restate, in place, the limits that a user gave to an ``IterativeImputer`` in the data's own units."""
    for part in foreign.parts(imputer):
        for name in ("min_value", "max_value"):
            limit = getattr(part, name, None)
            if limit is not None and np.size(limit) in (1, np.size(centre)):
                part.set_params(**{name: (np.asarray(limit) - centre) / spread})


def check_observed(column: Column, rows: Positions | slice, where: str) -> None:
    if column.missing[rows].all():
        raise StatcvError(
            f"{column.name!r} is missing in every {where}, so nothing can be learned about it. Leave it out "
            "of the formula."
        )


def with_filled(data: pd.DataFrame, table: TermColumns, filled: TermColumns) -> pd.DataFrame:
    """The data's own columns, for a custom model, with those that had gaps replaced."""
    data = data.copy(deep=False)
    names = [str(name) for name in data.columns]
    for key, column in filled.items():
        if table[key].missing.any():
            values = column.values.astype(object) if column.text else column.values
            data.isetitem(names.index(column.name), values.array)
    return data
