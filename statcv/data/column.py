"""Conversion of a column from any pandas dtype to one of a few plain ones."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from statcv.base.arrays import Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.data.reading import Reading

EXACT_INTEGERS = 2**53
"""From this size on, a float cannot tell neighbouring integers apart."""

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_ALREADY_PLAIN = (np.dtype(float), np.dtype(np.int64), np.dtype(bool))
_UNSURE = {"mixed", "mixed-integer", "unknown-array"}
_REAL = (numbers.Real, Decimal)


@dataclass(frozen=True, eq=False)
class Column:
    """A private copy of a column, indexed by position.

    ``values`` is a Series of floats, integers, booleans, dates, durations or categories. Text is
    held as categories and flagged ``text``. A matrix from outside the data is a 2-D array.
    ``stored_as`` is the float type in which the data held the values, if that was narrower than float64.
    """

    name: str
    values: Any
    text: bool = False
    stored_as: str | None = None
    reading: Reading = Reading()  # noqa: RUF009
    """How the column's cells were written, and what the user declared about them."""
    written: Column | None = None
    """The text that the values were converted or respelled from, if they were."""
    objection: str | None = None
    """Why text that was left unconverted cannot be taken for a factor unless the user says so."""
    notes: tuple[Note, ...] = ()
    imputed: Mask | None = None
    """The rows whose value was missing, and has been filled."""

    @cached_property
    def kind(self) -> str:
        """NumPy's letter for the kind of its values."""
        return str(self.values.dtype.kind)

    @cached_property
    def is_single(self) -> bool:
        """Whether it has one value for each row, as a matrix does not."""
        return bool(self.values.ndim == 1)

    @property
    def was_missing(self) -> Mask:
        """The rows that had no value in the data, whether or not they have one now."""
        if self.imputed is None:
            return self.missing
        return self.imputed

    @cached_property
    def missing(self) -> Mask:
        if self.kind in "fi" and self.is_single:
            return np.isnan(self.amounts)
        absent = np.asarray(pd.isna(self.values))
        if absent.ndim == 1:
            return absent
        return np.asarray(absent.any(axis=1))

    @cached_property
    def amounts(self) -> Floats:
        """The values of a column that holds no labels as floats, with dates and durations as days."""
        stored = self.values.values
        if isinstance(stored, np.ndarray) and stored.dtype.kind in "fi":
            return stored.astype(float, copy=False)
        values = days(self.values) if self.is_time else self.values
        return values.to_numpy(dtype=float, na_value=np.nan)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest of its `amounts`, which are NaN if all are missing."""
        least, greatest = _extremes(self.amounts)
        return float(least), float(greatest)

    @cached_property
    def is_finite(self) -> bool:
        """Whether it is one column of numbers, none of which is missing or infinite."""
        return self.kind in "fi" and self.is_single and bool(np.isfinite(self.amounts).all())

    @property
    def is_time(self) -> bool:
        return self.kind in "mM"

    @property
    def is_labels(self) -> bool:
        return self.kind == "O" and isinstance(self.values.dtype, pd.CategoricalDtype)

    def take(self, rows: Positions) -> Column:
        if isinstance(self.values, np.ndarray):
            return replace(self, values=self.values[rows])
        values = pd.Series(self.values.array.take(rows), name=self.values.name)
        if values.dtype in ("boolean", "Int64", "UInt64") and not values.hasnans:
            values = values.astype(values.dtype.numpy_dtype)
        imputed = None if self.imputed is None else self.imputed[rows]
        return replace(self, values=values, written=self.written and self.written.take(rows), imputed=imputed)

    def respelled(self) -> dict[str, str]:
        """Return the level that each of the spellings in ``written`` became, where that is another."""
        if self.written is None or not self.is_labels:
            return {}
        first = ~self.written.values.duplicated() & ~self.missing
        pairs = zip(self.written.values[first], self.values[first], strict=True)
        return {spelling: level for spelling, level in pairs if spelling != level}

    def for_table(self) -> Any:
        """Return the values as a DataFrame would hold them, so that text is not a Categorical."""
        if self.text:
            return self.values.astype(object).array
        return self.values.array

    def numbers(self, role: str) -> Floats:
        """Return the column as floats, for a use (``role``) that needs them."""
        if self.is_labels or self.is_time or self.values.ndim > 1:
            raise StatcvError(
                f"{role} must be numbers, one per row, but {self.name!r} is not. Give a numeric column."
            )
        return self.values.to_numpy(dtype=float, na_value=np.nan)


class BlockColumn(Column):
    """One of many columns of plain numbers. Its Series costs more than most uses, so it is made on demand."""

    _numbers: Any

    @classmethod
    def of_block(cls, readings: Mapping[str, Reading], block: Any) -> Iterator[Column]:
        """Yield a column for each row of a block, with the facts that are quicker to find for all at once."""
        amounts = block.astype(float, copy=False)
        missing = np.isnan(amounts)
        is_finite = np.isfinite(amounts).all(axis=1).tolist()
        least, greatest = _extremes(amounts)
        for place, (name, reading) in enumerate(readings.items()):
            column = cls.__new__(cls)
            vars(column).update(
                name=name,
                reading=reading,
                kind=block.dtype.kind,
                is_single=True,
                amounts=amounts[place],
                missing=missing[place],
                is_finite=is_finite[place],
                extremes=(float(least[place]), float(greatest[place])),
                _numbers=block[place],
            )
            yield column

    @cached_property
    def values(self) -> Any:
        return pd.Series(self._numbers, name=self.name, copy=False)


def _extremes(amounts: Floats) -> tuple[Floats, Floats]:
    """Return the least and the greatest along the last axis, passing over missing values."""
    least = np.fmin.reduce(amounts, axis=-1, initial=np.nan)
    greatest = np.fmax.reduce(amounts, axis=-1, initial=np.nan)
    return least, greatest


def days(values: Any) -> Any:
    """Convert dates to days since 1970, as in R, and durations to days."""
    values = pd.Series(values)
    if values.dtype.kind == "M":
        values = values - pd.Timestamp(0, unit="s", tz=values.dt.tz and "UTC")
    return values / pd.Timedelta(days=1).as_unit("s")  # nanoseconds would overflow after the year 2262


def clean(name: str, raw: Any) -> Column:
    """Copy a Series, array or list to a `Column`."""
    if isinstance(raw, pd.Series) and raw.dtype in _ALREADY_PLAIN:
        return Column(name, pd.Series(raw.to_numpy(copy=True), name=name, copy=False))
    try:
        if np.ndim(raw) == 2:
            return Column(name, np.array(raw, dtype=float))
        series = pd.Series(raw.array if isinstance(raw, pd.Series | pd.Index) else raw, name=name)
        values = _plain(series)
        if values is not None:
            return Column(name, values.rename(name), stored_as=_narrow_float(series.dtype))
        return Column(name, _text(series).rename(name), text=True)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise StatcvError(
            f"Column {name!r} holds values that are neither numbers, dates nor labels ({error}). "
            "Convert it, or leave it out of the formula."
        ) from error


def _plain(series: pd.Series) -> pd.Series | None:
    """Return the series in a plain dtype, or None if it is text."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return series.copy()
    if isinstance(dtype, pd.SparseDtype):
        return _plain(series.sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if dtype.kind == "c":
        raise TypeError("complex numbers")
    if dtype.kind == "b":
        return series.astype("boolean" if series.hasnans else bool).copy()
    if dtype.kind in "iu" and not series.hasnans:
        return pd.Series(series.to_numpy(dtype=np.uint64 if dtype == np.uint64 else np.int64, copy=True))
    if narrow := _narrow_float(dtype):
        return pd.Series(_as_written(series.to_numpy(dtype=narrow, na_value=np.nan)))
    if dtype.kind in "iuf":
        floats = pd.Series(series.to_numpy(dtype=float, na_value=np.nan, copy=True))
        if dtype.kind == "f":
            return floats
        return _keeping_digits(series, floats)
    if isinstance(dtype, pd.ArrowDtype) and getattr(dtype.pyarrow_dtype, "ordered", False):
        levels = series.array.__arrow_array__().combine_chunks().dictionary.to_pylist()
        return pd.Series(pd.Categorical(series.astype(object), levels, ordered=True))
    if isinstance(dtype, pd.ArrowDtype) and not types.is_string_dtype(dtype):
        return _from_objects(series.astype(object))
    if dtype.kind in "mM":
        return series.copy()
    if types.is_object_dtype(dtype):
        return _from_objects(series)
    return None


def _narrow_float(dtype: Any) -> str | None:
    """Name the dtype's NumPy type if it is float16 or float32."""
    stored = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    if str(stored) in ("float16", "float32"):
        return str(stored)
    return None


def _as_written(narrow: np.ndarray) -> Floats:
    """Widen each float to the shortest decimal that it stands for, so that a float32 0.2 equals 0.2.

    Going through text gives the same numbers, but takes many times as long.
    """
    wide = narrow.astype(float)
    todo = np.flatnonzero(np.isfinite(wide) & (wide != np.round(wide)))
    magnitude = np.floor(np.log10(abs(wide)[todo]))
    sure_digits = np.finfo(narrow.dtype).precision
    for digits in range(sure_digits, sure_digits + 4):
        scale = 10.0 ** (digits - 1 - magnitude)
        rounded = np.round(wide[todo] * scale) / scale
        fits = rounded.astype(narrow.dtype) == narrow[todo]
        wide[todo[fits]] = rounded[fits]
        todo = todo[~fits]
        magnitude = magnitude[~fits]
    return wide


def _keeping_digits(series: pd.Series, floats: pd.Series) -> pd.Series | None:
    """Return the floats, unless they merge long integers. Those stay integers, or past 64 bits are text."""
    if not (floats.abs() >= EXACT_INTEGERS).any() or floats.nunique() == series.nunique():
        return floats
    whole = [None if pd.isna(value) else int(value) for value in series.astype(object)]
    present = [value for value in whole if value is not None]
    for dtype, low, high in (("Int64", -(2**63), 2**63), ("UInt64", 0, 2**64)):
        if low <= min(present) and max(present) < high:
            return pd.Series(whole, dtype=dtype if None in whole else dtype.lower())
    return None


def _from_objects(series: pd.Series) -> pd.Series | None:
    found = types.infer_dtype(series, skipna=True)
    if found.startswith("mixed"):
        found = types.infer_dtype(series.dropna())
    if found == "integer" and not series.hasnans and -(2**63) <= series.min() <= series.max() < 2**63:
        return series.astype(np.int64)
    if found in _NUMBERS or (found in _UNSURE and all(isinstance(v, _REAL) for v in series.dropna())):
        floats = series.where(series.notna(), np.nan).astype(float)
        if np.isinf(floats).any():
            return floats
        return _keeping_digits(series, floats)
    if found == "boolean":
        return _plain(series.astype("boolean"))
    if found in ("date", "datetime", "datetime64"):
        zones = {getattr(value, "tzinfo", None) for value in series.dropna()}
        try:
            return pd.to_datetime(series, utc=len(zones) > 1)
        except pd.errors.OutOfBoundsDatetime:  # pandas 2 counts nanoseconds, which end in the year 2262
            return series.astype("M8[us]" if zones == {None} else "datetime64[us, UTC]")
    if found.startswith("timedelta"):
        return pd.to_timedelta(series)
    return None


def _text(series: pd.Series) -> pd.Series:
    codes, values = pd.factorize(series)
    levels, recode = np.unique(np.array([str(value) for value in values], dtype=object), return_inverse=True)
    codes = np.append(recode, -1)[codes]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object), validate=False))
