"""The text of refusals and doubts. To record new text, run with STATCV_WRITE_SNAPSHOTS=1."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statcv

SNAPSHOT = Path(__file__).parents[1] / "snapshots" / "messages.txt"
ROWS = np.arange(40)
DATA = pd.DataFrame(
    {
        "y": 5 + np.sin(ROWS),
        "x": np.cos(1.7 * ROWS),
        "dose": ROWS % 13,
        "site": np.array(list("abc"))[ROWS % 3],
        "cured": np.where(ROWS % 5 < 2, "yes", "no"),
        "day": ROWS,
    }
)
NAMES = {
    **{name: getattr(statcv, name) for name in ("cv", "ols", "glm", "logit", "mnlogit")},
    "np": np,
    "pd": pd,
    "data": DATA,
    "rows": ROWS,
    "few": [1.0, 2.0],
    "forward": statcv.folds.forward("day", k=3),
}

REFUSED_FORMULAS = """
y
y ~ x +
y ~ (x + dose
y ~ log(x
y ~ `body mass
y ~ x dose
y ~ 2 * x
y ~ x ~ dose
y ~ x + x^2
y ~ dsoe
y ~ x + log(Dose)
y ~ lgo(x)
y ~ log(s(x))
y ~ lag(x)
y ~ Q(dose)
y ~ log(.)
y ~ I(3)
y ~ x + (1 | site + x)
y ~ log(dose)
y ~ log(site)
y ~ max(x, 0)
y ~ I(dose & day > 3)
y ~ poly(x, 0)
y ~ poly(dose, 13)
y ~ bs(x, df=2)
y ~ relevel(site, 'z')
y ~ C(site, Treatment('z'))
y ~ x * offset(dose)
y ~ offset(site)
y ~ few
y ~ data.dsoe
y ~ data.groupby('site').y.transform('mean')
y ~ x.head(3)
y ~ x.sort_values()
y ~ log(y)
y ~ y.shift(1)
y ~ rank(x)
y ~ cumsum(x)
y ~ x:dose + x:site
y ~ log(te(x, dose))
y ~ I(dose & 4)
y ~ C(day)
y - x ~ dose
y + x ~ dose
cbind(dose, x) ~ day
cbind(dose, day, dose) ~ x
"""
REFUSED_CALLS = """
cv("y ~ x.shift(-1)", data, folds=forward)
cv("y ~ .^2", data.join(pd.DataFrame(np.ones((40, 300)))))
cv("y ~ bs(x, 200):bs(day, 200)", data)
cv("y ~ x", data.to_numpy())
cv("y ~ x", data.head(0))
cv("y ~ x", data.set_index("x"))
cv("y ~ x", data[["y", "x", "x"]])
cv("y ~ x", data.assign(x=np.nan))
cv("y ~ x", data.assign(x=data.x.mask(rows == 7, np.inf)))
cv("y ~ x", data.assign(x=[[1]] * 40))
cv("y ~ dose", data.assign(dose=data.dose.astype(str).mask(rows == 7, "?")))
cv("y ~ dose", data.assign(dose=data.dose.astype(str)))
cv("y ~ dose", data.assign(dose=data.dose.map("{} mg".format)))
cv("y ~ day", data.assign(day=(data.dose + 1).map("{}/3/2021".format).mask(rows < 3, "unknown")))
cv("y ~ dose", data.assign(dose=data.dose.mask(rows == 7, -999)))
cv("y ~ .", data.assign(id=[f"p{row}" for row in rows]))
cv("y ~ site", data.assign(site=data.site.mask(rows == 7, "z")), unseen="error")
cv("cured ~ x", data.assign(cured="no"))
cv(ols("cured ~ x"), data)
cv(logit("site ~ x"), data)
cv(mnlogit("y ~ x"), data)
cv(ols("y ~ x", weights=few), data)
cv(ols("y ~ x", weights="site"), data)
cv("y ~ x", data, k=1)
cv("y ~ x", data, k=41)
cv("y ~ x", data, groups="site", k=5)
cv("y ~ x", data, groups="sight")
cv(glm("dose ~ x", "poison"), data)
cv("y ~ x", data, metric="rmes")
cv("y ~ x", data, metric="accuracy")
cv(glm("I(dose - 1) ~ x", "poisson"), data)
cv("y ~ x", data, k=5, folds="site")
cv("y ~ x", data, k="loo", repeats=3)
"""
DOUBTED_CALLS = """
cv("y ~ I(site == 'A')", data)
cv("y ~ site", data.assign(site=data.site.mask(rows == 7, "z")))
cv("y ~ cured", data.assign(cured=data.cured.mask(rows < 7, "No")))
cv("y ~ site", data.assign(site=data.site.mask(rows < 7, "nan")))
cv("y ~ dose", data.assign(dose=(data.dose % 3).map("{} mg".format)))
"""
REFUSED = [
    *(f'cv("{formula}", data)' for formula in REFUSED_FORMULAS.strip().splitlines()),
    *REFUSED_CALLS.strip().splitlines(),
]
DOUBTED = DOUBTED_CALLS.strip().splitlines()


def message(call):
    with warnings.catch_warnings():
        warnings.simplefilter("error", statcv.StatcvWarning)
        with pytest.raises(statcv.StatcvWarning if call in DOUBTED else statcv.StatcvError) as caught:
            eval(call, {**NAMES, "__name__": __name__})
    return str(caught.value)


@pytest.fixture(scope="module")
def snapshot():
    if os.environ.get("STATCV_WRITE_SNAPSHOTS"):
        SNAPSHOT.write_text(
            "".join(f">>> {c}\n{message(c)}\n\n" for c in REFUSED + DOUBTED), encoding="utf-8"
        )
    entries = SNAPSHOT.read_text(encoding="utf-8").split(">>> ")[1:]
    return dict(entry.strip().split("\n", 1) for entry in entries)


@pytest.mark.parametrize("call", REFUSED + DOUBTED)
def test_the_message_is_as_recorded(call, snapshot):
    assert message(call) == snapshot[call]


def test_the_snapshot_holds_nothing_else(snapshot):
    assert list(snapshot) == REFUSED + DOUBTED
