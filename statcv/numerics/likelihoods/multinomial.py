"""The likelihood of a multinomial logit, in which each class but the first has a linear predictor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.numerics.likelihoods.chain import ChainedObjective, Linear
from statcv.numerics.likelihoods.rows import RowDerivatives, RowLikelihood


def log_softmax(etas: Sequence[Floats] | Floats) -> Floats:
    """Return the log probabilities, with a row for each class, from the predictors of all but the first."""
    logs = np.zeros((len(etas) + 1, len(etas[0])))  # Sums over a few classes are quickest along this axis.
    for row, eta in zip(logs[1:], etas, strict=True):
        row[:] = eta
    logs -= logs.max(axis=0)
    logs -= np.log(np.exp(logs).sum(axis=0))
    return logs


class MultinomialLikelihood(RowLikelihood):
    """The likelihood of the classes ``y``, whose predictors are the log odds against the first class."""

    def __init__(self, y: Codes) -> None:
        self._observed = y.astype(np.intp) * len(y) + np.arange(len(y))
        """Where each row's own class stands in the flattened result of `log_softmax`."""
        self._last_eta: Floats | None = None
        self._last_logs = np.empty(0)

    def _log_probabilities(self, etas: Sequence[Floats]) -> Floats:
        """The loss and the derivatives are wanted at the same point, so the last result is kept."""
        if etas[0] is not self._last_eta:
            self._last_eta = etas[0]
            self._last_logs = log_softmax(etas)
        return self._last_logs

    def loss(self, *etas: Floats) -> Floats:
        return -self._log_probabilities(etas).take(self._observed)

    def derivatives(self, *etas: Floats) -> RowDerivatives:
        probability = np.exp(self._log_probabilities(etas))
        scores = -probability
        scores.ravel()[self._observed] += 1
        return RowDerivatives(list(scores[1:]), _information(probability[1:]))


class SymmetricMultinomialLikelihood(RowLikelihood):
    """The same likelihood with a predictor for every class, so that a penalty treats all classes alike."""

    def __init__(self, y: Codes, classes: int) -> None:
        self._indicators = (np.arange(classes)[:, None] == y).astype(float)
        self._observed = y.astype(np.intp) * len(y) + np.arange(len(y))

    def loss(self, *etas: Floats) -> Floats:
        centred = np.array(etas)
        centred -= centred.max(axis=0)
        return np.log(np.exp(centred).sum(axis=0)) - centred.take(self._observed)

    def derivatives(self, *etas: Floats) -> RowDerivatives:
        probability = softmax(np.array(etas))
        return RowDerivatives(list(self._indicators - probability), _information(probability))


def softmax(etas: Floats) -> Floats:
    """Return the probabilities, from a row of predictors for each class."""
    odds = np.exp(etas - etas.max(axis=0))
    odds /= odds.sum(axis=0)
    return odds


def _information(probability: Floats) -> Iterator[tuple[int, int, Floats]]:
    """Yield the information for each pair of classes in turn, since all at once could fill the memory."""
    for a, own in enumerate(probability):
        yield a, a, own * (1 - own)
        minus_own = -own
        for b in range(a + 1, len(probability)):
            yield a, b, minus_own * probability[b]


class MultinomialObjective(ChainedObjective):
    """A multinomial logit's likelihood. Its parameters are the coefficients of ``z``, class by class."""

    information = 0.25

    def __init__(self, z: Floats, y: Codes, classes: int, weights: Floats | None) -> None:
        z = np.asfortranarray(z)
        predictors = [Linear(place * z.shape[1], z) for place in range(classes - 1)]
        super().__init__(MultinomialLikelihood(y), predictors, len(y), weights)

    def start(self) -> Floats:
        return np.zeros(self.size)
