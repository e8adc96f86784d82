"""Simulated patients, whose events have two causes, for the tests of survival and clinical models."""

import numpy as np
import pandas as pd


def patients(n=300, seed=0, censoring_slope=0.0, sites=6):
    """``status`` is 0 for censored, or a cause; ``life`` and ``fate`` are what censoring hides."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice(list("abc"), n)})
    rates = np.column_stack([0.1 * np.exp(0.8 * data.x + 0.4 * (data.g == "b")), 0.06 * np.exp(0.5 * data.z)])
    lives = rng.exponential(1 / rates)
    lost = rng.exponential(15 * np.exp(-censoring_slope * data.x))
    life, fate = lives.min(axis=1), lives.argmin(axis=1) + 1
    status = fate * (life < lost)
    return data.assign(
        time=np.minimum(life, lost),
        status=status,
        died=(status > 0) * 1,
        life=life,
        fate=fate,
        site=np.arange(n) % sites,
        fold=np.arange(n) // sites % 3,
        id=np.arange(n),
    )


def in_pieces(data, seed=0):
    """Split each patient's time in two. ``dose`` changes between the pieces, and nothing else does."""
    rng = np.random.default_rng(seed)
    cut = data.time * rng.uniform(0.2, 0.8, len(data))
    first = data.assign(start=0.0, time=cut, died=0, status=0)
    both = pd.concat([first, data.assign(start=cut)], ignore_index=True)
    return both.assign(dose=rng.normal(size=len(both))).sample(frac=1, random_state=seed)
