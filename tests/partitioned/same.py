"""Small data in partitions, and the check that a run on them equals the run in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

import statcv


def table(n=900, seed=0):
    rng = np.random.default_rng(seed)
    x, z, g = rng.normal(size=n), rng.uniform(1, 5, n), rng.choice(list("abc"), n)
    eta, trials = 0.6 * x - 0.2 * z + 0.5 * (g == "b"), rng.integers(1, 9, n)
    data = pd.DataFrame(
        {
            "y": eta + rng.normal(size=n),
            "yes": np.where(rng.random(n) < 1 / (1 + np.exp(-2 * eta)), "yes", "no"),
            "count": rng.poisson(np.exp(eta) * z),
            "cost": rng.gamma(3, np.exp(eta) / 3),
            "wins": rng.binomial(trials, 1 / (1 + np.exp(-eta))),
            "trials": trials,
            "x": np.where(rng.random(n) < 0.02, np.nan, x),
            "z": z,
            "noise": rng.normal(size=n),
            "g": g,
            "w": rng.uniform(0.5, 2, n) * (rng.random(n) > 0.05),
            "fold": rng.choice(4, n, p=[0.1, 0.2, 0.3, 0.4]),
            "firm": rng.integers(0, 60, n),
        }
    )
    data.loc[[n - 1, n - 2], ["g", "fold", "x", "w"]] = ["rare", 2, 0.5, 1.0]
    return data


def split(data, parts=3):
    return dd.from_pandas(data, npartitions=parts, sort=False)


def close(a, b, rtol=1e-7):
    pd.testing.assert_frame_equal(a, b, rtol=rtol, atol=1e-11, check_dtype=False)


def both(verb, model, data, *more, parts=3, rtol=1e-7, **options):
    """The result from partitions and that in memory, which must have the same numbers and notes."""
    options = options if "groups" in options else {"folds": "fold", **options}
    ours, usual = (verb(model, each, *more, **options) for each in (split(data, parts), data))
    close(ours.table, usual.table, rtol)
    assert (ours.n, ours.notes) == (usual.n, usual.notes), (ours.notes, usual.notes)
    if "threshold" not in ours.table:  # that baseline is itself a search
        assert ours.summary().facts == usual.summary().facts
        np.testing.assert_allclose(ours.baseline, usual.baseline, rtol, 1e-12)
    if verb is statcv.cv:
        close(ours.scores.iloc[:, :-2], usual.scores.iloc[:, :-2], rtol)
    return ours, usual
