"""The chain rule, which turns a row likelihood and its linear predictors into an objective to maximise.

There are three sorts of predictor: `Linear` for the columns of a design, `Constant` for a parameter that
all rows share, such as a dispersion, and `Lookup` for one that depends on a row's class, such as a cut point.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.likelihoods.rows import RowLikelihood
from statcv.numerics.linear.basis import cross_product, weighted_product
from statcv.numerics.linear.sandwich import sandwich
from statcv.numerics.newton import Objective


@dataclass(frozen=True, eq=False)
class Linear:
    """A predictor that is the columns ``z`` times the parameters from position ``first``, plus any offset."""

    first: int
    z: Floats
    offset: Floats | None = None

    @property
    def width(self) -> int:
        return self.z.shape[1]

    def at(self, own: Floats) -> Floats:
        """Return each row's value, given this predictor's own parameters."""
        eta = self.z @ own
        if self.offset is not None:
            eta += self.offset
        return eta

    def columns(self, rows: int) -> Floats:
        """Return the derivatives of each row's value in the parameters."""
        return self.z

    def total(self, values: Floats) -> Floats:
        """Return the sum over rows of ``values`` times the `columns`."""
        return values @ self.z


@dataclass(frozen=True, eq=False)
class Constant:
    """A predictor that is the parameter at position ``first``, for every row."""

    first: int

    width = 1

    def at(self, own: Floats) -> Floats:
        return own[0]

    def columns(self, rows: int) -> Floats:
        return np.ones((rows, 1))

    def total(self, values: Floats) -> Floats:
        return values.sum(keepdims=True)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A predictor that is the parameter at position ``first`` plus each row's code, plus an offset.

    A row whose code equals ``width`` has no parameter, and only its offset.
    """

    first: int
    width: int
    codes: Codes
    offset: Floats

    def at(self, own: Floats) -> Floats:
        return np.append(own, 0.0)[self.codes] + self.offset

    def columns(self, rows: int) -> Floats:
        return np.eye(self.width + 1)[self.codes, :-1]

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, self.width + 1)[:-1]


Predictor = Linear | Constant | Lookup


def _product(a: Predictor, weights: Floats, b: Predictor) -> Floats:
    """Return ``A' diag(weights) B`` for the columns of two predictors, building none that are not stored."""
    if isinstance(b, Constant):
        return a.total(weights)[:, None]
    if isinstance(a, Linear) and isinstance(b, Linear):
        return weighted_product(a.z, weights, b.z)
    if isinstance(a, Lookup) and isinstance(b, Lookup):
        shape = (a.width + 1, b.width + 1)
        cells = np.bincount(a.codes * shape[1] + b.codes, weights, shape[0] * shape[1])
        return cells.reshape(shape)[:-1, :-1]
    return np.array([b.total(weights * column) for column in a.columns(len(weights)).T])


class ChainedObjective(Objective):
    """The weighted mean loss of a row likelihood, as a function of the parameters of its predictors.

    Predictors may share parameters. A subclass chooses them and gives the start.
    """

    has_positive_information = False
    """Whether no row's information is ever negative, which allows a quicker product."""

    def __init__(
        self, rows: RowLikelihood, predictors: Sequence[Predictor], count: int, weights: Floats | None
    ) -> None:
        self.rows = rows
        self.predictors = predictors
        self._places = [slice(each.first, each.first + each.width) for each in predictors]
        self.size = max(place.stop for place in self._places)
        if weights is None:
            self.total_weight = float(count)
            self.share = np.full(count, 1 / count)
        else:
            self.total_weight = float(weights.sum())
            self.share = weights / self.total_weight
        self._is_weighted = weights is not None
        self._last_parameters: Floats | None = None
        self._last_values: list[Floats] = []

    def predictors_at(self, parameters: Floats) -> list[Floats]:
        """Return the values of the predictors. Those of the last point are kept, for its derivatives."""
        if parameters is not self._last_parameters:
            pairs = zip(self.predictors, self._places, strict=True)
            self._last_values = [predictor.at(parameters[place]) for predictor, place in pairs]
            self._last_parameters = parameters
        return self._last_values

    def value(self, parameters: Floats) -> float:
        return float(self.share @ self.rows.loss(*self.predictors_at(parameters)))

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        scores, information = self.rows.derivatives(*self.predictors_at(parameters))
        gradient = np.zeros(self.size)
        for predictor, place, score in zip(self.predictors, self._places, scores, strict=True):
            gradient[place] -= predictor.total(self._weighted(score))
        hessian = np.zeros((self.size, self.size))
        for a, b, values in information:
            block = self._block(self.predictors[a], self._weighted(values), self.predictors[b])
            hessian[self._places[a], self._places[b]] += block
            if a != b:
                hessian[self._places[b], self._places[a]] += block.T
        if self._is_weighted:
            return gradient, hessian
        return gradient / self.total_weight, hessian / self.total_weight

    def expansion(self, parameters: Floats, designs: int) -> Expansion:
        """Expand the likelihood in its first linear predictors, of which there are as many as ``designs``."""
        scores, entries = self.rows.derivatives(*self.predictors_at(parameters))
        own = np.column_stack(scores[:designs])
        information = np.zeros((len(own), designs, designs))
        for a, b, values in entries:
            if b < designs:
                information[:, a, b] = information[:, b, a] = values
        if not self.is_concave:  # A row's information may then be negative, which its scores' square is not.
            information = own[:, :, None] * own[:, None, :]
        linear = []
        for predictor, place in zip(self.predictors[:designs], self._places, strict=False):
            linear.append(predictor.columns(len(own)) @ parameters[place])
        weights = self.share * self.total_weight
        return Expansion(
            np.column_stack(linear), own * weights[:, None], information * weights[:, None, None]
        )

    def _weighted(self, values: Floats) -> Floats:
        """Multiply by the rows' shares. Equal shares are left until after the sum, which saves a pass."""
        if self._is_weighted:
            return self.share * values
        return values

    def _block(self, a: Predictor, weights: Floats, b: Predictor) -> Floats:
        if self.has_positive_information and a is b and isinstance(a, Linear):
            return cross_product(a.z, weights)
        return _product(a, weights, b)

    def scores(self, parameters: Floats) -> Floats:
        """Return the derivatives of each row's log likelihood in the parameters."""
        count = len(self.share)
        in_predictors = self.rows.derivatives(*self.predictors_at(parameters)).scores
        scores = np.zeros((count, self.size))
        for predictor, place, score in zip(self.predictors, self._places, in_predictors, strict=True):
            scores[:, place] += predictor.columns(count) * score[:, None]
        return scores

    def covariance(self, parameters: Floats, *, robust: bool, frequencies: Floats | None = None) -> Floats:
        """Return the covariance of the estimates: the inverse information, or if ``robust`` a sandwich."""
        inverse = np.linalg.pinv(self.derivatives(parameters)[1], hermitian=True)
        if robust:
            return sandwich(inverse, self.scores(parameters), self.share, frequencies)
        return inverse / self.total_weight
