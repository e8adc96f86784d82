"""Simulated series and panels, for the tests of forecasts."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def series(n=80, seed=0, rho=0.8):
    """A positive monthly series that keeps ``rho`` of its last value, and follows x."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = 30 + lfilter([1], [1, -rho], x + rng.normal(size=n))
    return pd.DataFrame(
        {"t": np.arange(n), "month": pd.date_range("2000-01-01", periods=n, freq="MS"), "x": x, "y": y}
    )


def panel(n=30, units="abcd", seed=0):
    """Several such series at the same times, each at its own level, in no order."""
    parts = [series(n, seed + place).assign(unit=unit) for place, unit in enumerate(units)]
    data = pd.concat(
        [part.assign(y=part.y + 9 * place) for place, part in enumerate(parts)], ignore_index=True
    )
    return data.sample(frac=1, random_state=seed)
