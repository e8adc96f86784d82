"""The definition of a cross-validated number, written out: a statsmodels formula fit in each fold."""

import warnings
from contextlib import contextmanager

import numpy as np

TIGHT = {"tol_criterion": "params", "atol": 1e-12, "rtol": 1e-11, "maxiter": 500}
"""Arguments for ``GLM.fit``, whose default tolerance leaves errors near 1e-5."""


@contextmanager
def no_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def with_folds(data, k=4):
    """The complete rows, with a ``fold`` column that deals them round ``k`` folds."""
    data = data.dropna().reset_index(drop=True)
    return data.assign(fold=np.arange(len(data)) % k + 1)


def held_out(data, predict):
    """What ``predict(train, test)`` gives for each row of ``data`` when its ``fold`` is held out."""
    parts, rows = [], []
    for fold in data["fold"].unique():
        test = (data["fold"] == fold).to_numpy()
        with no_warnings():
            parts.append(np.asarray(predict(data[~test], data[test])))
        rows.append(np.flatnonzero(test))
    return np.concatenate(parts)[np.argsort(np.concatenate(rows))]


def by_fold(predictions, metric):
    """``metric`` of each fold's part of a result's ``predictions``."""
    return np.array([metric(part) for _, part in predictions.groupby(["repeat", "fold"])])
