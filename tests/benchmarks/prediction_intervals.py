"""How often 90% prediction intervals cover new rows. Exits non-zero outside 88 to 93%."""

import sys

import numpy as np
import pandas as pd

import statcv

RUNS, NEW_ROWS = 200, 500
ERRORS = {
    "normal": lambda rng, x: rng.normal(size=len(x)),
    "lognormal": lambda rng, x: rng.lognormal(size=len(x)),
    "growing with x": lambda rng, x: rng.exponential(np.exp(x / 2)),
}
MODELS = {
    "OLS": "y ~ x + z + noise",
    "OLS of the log": "log(y) ~ x + z + noise",
    "gamma GLM": statcv.glm("y ~ x + z + noise", "gamma", "log"),
    "tree": statcv.tree("y ~ x + z + noise", alpha=0.1),
}


def simulated(rng, n, errors):
    x, z, noise = rng.normal(size=(3, n))
    return pd.DataFrame({"x": x, "z": z, "noise": noise, "y": 12 + x + z + errors(rng, x)})


def coverage(model, n, errors):
    shares = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        result = statcv.cv(model, simulated(rng, n, errors), scale="original")
        new = simulated(rng, NEW_ROWS, errors)
        found = result.predict(new, interval=0.9)
        shares.append(new.y.between(found.lower, found.upper).mean())
    return 100 * np.mean(shares)


if __name__ == "__main__":
    table = pd.DataFrame(
        {
            name: {
                (kind, n): coverage(model, n, errors) for kind, errors in ERRORS.items() for n in (50, 400)
            }
            for name, model in MODELS.items()
        }
    )
    print(table.round(1))
    sys.exit(not table.stack().between(88, 93).all())
