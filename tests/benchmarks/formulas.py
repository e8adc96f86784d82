"""The error of the formula search, the lasso and boosting on public data, over that of the plain model.

The data come from R's packages modeldata, MASS, mlbench, AER and carData, so this needs Rscript and those.
It prints the table of docs/suggest.md, and exits with 1 if the search misses a target.
"""

import io
import subprocess
import sys
import warnings

import numpy as np
from tabulate import tabulate

import statcv

MEAN_TARGET = 0.88
WORST_TARGET = 1.08
DEVELOPED_ON = [
    ("modeldata", "ames", "Sale_Price", []),
    ("modeldata", "concrete", "compressive_strength", []),
    ("modeldata", "car_prices", "Price", []),
    ("MASS", "Boston", "medv", []),
    ("AER", "CPS1985", "wage", []),
    ("MASS", "Cars93", "Price", ["Min.Price", "Max.Price", "Cylinders"]),
    ("modeldata", "mlc_churn", "churn", []),
    ("modeldata", "credit_data", "Status", []),
    ("modeldata", "attrition", "Attrition", []),
    ("modeldata", "hpc_data", "class", []),
]
"""The search's constants were chosen with these sets in view, among some forty others."""
FRESH = [
    ("modeldata", "check_times", "check_time", []),
    ("carData", "SLID", "wages", []),
    ("carData", "UN", "infantMortality", []),
    ("AER", "CollegeDistance", "score", []),
    ("modeldata", "lending_club", "Class", []),
    ("modeldata", "parabolic", "class", []),
    ("AER", "HealthInsurance", "insurance", []),
    ("mlbench", "Vowel", "Class", []),
]


def from_r(package, name):
    script = f"data({name}, package='{package}'); write.csv({name}, row.names=FALSE)"
    written = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout
    return statcv.read(io.BytesIO(written))


def ratios(package, name, target, drop):
    """Return a set's row of the table. The errors are RMSE for numbers, and log loss for classes."""
    data = from_r(package, name)
    is_number = data[target].dtype.kind in "if"
    result = statcv.suggest(data, target, drop=drop, metric="rmse" if is_number else "log_loss")
    errors = result.table["estimate"]
    kind = "number" if is_number else f"{data[target].nunique()} classes"
    columns = data.shape[1] - 1 - len(result.excluded)
    relative = errors[["search", "lasso", "boosting"]] / errors["plain"]
    return [f"{package}::{name}", f"{result.n:,} × {columns}", kind, *relative, result.best]


def main():
    warnings.simplefilter("ignore", statcv.StatcvWarning)
    rows = [ratios(*each) for each in DEVELOPED_ON]
    fresh = [ratios(*each) for each in FRESH]
    rows += [[f"{name} †", *others] for name, *others in fresh]
    errors = np.array([row[3:6] for row in rows])
    means = np.exp(np.log(errors).mean(axis=0))
    rows.append(["Geometric mean", "", "", *means, ""])
    rows.append(["Of the sets marked †", "", "", *np.exp(np.log(errors[-len(fresh) :]).mean(axis=0)), ""])
    print(
        tabulate(
            rows, ["Data", "Size", "Target", "Search", "Lasso", "Boosting", "Chosen"], "pipe", floatfmt=".2f"
        )
    )
    return int(means[0] > MEAN_TARGET or errors[:, 0].max() > WORST_TARGET)


if __name__ == "__main__":
    sys.exit(main())
