"""An imported model reproduces the user's own fitted values, or is refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.literal import no_warnings

import statcv

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=90), "w": RNG.integers(1, 6, 90), "o": RNG.normal(size=90) / 2})
DATA["count"] = RNG.negative_binomial(3, 3 / (3 + np.exp(1 + DATA.x / 2 + DATA.o)))
DATA["any"] = (DATA["count"] > 2) * 1
CLASSES = {
    "ols": lambda **more: smf.ols("count ~ x", DATA, **more).fit(),
    "wls": lambda **more: smf.wls("count ~ x", DATA, **more).fit(),
    "rlm": lambda **more: smf.rlm("count ~ x", DATA, **more).fit(),
    "glm": lambda **more: smf.glm("count ~ x", DATA, family=sm.families.Poisson(), **more).fit(),
    "poisson": lambda **more: smf.poisson("count ~ x", DATA, **more).fit(disp=False),
    "negbin": lambda **more: smf.negativebinomial("count ~ x", DATA, **more).fit(disp=False),
    "logit": lambda **more: smf.logit("any ~ x", DATA, **more).fit(disp=False),
    "probit": lambda **more: smf.probit("any ~ x", DATA, **more).fit(disp=False),
}
VECTORS = {"offset": "o", "weights": "w", "var_weights": "w", "freq_weights": "w", "exposure": "w"}


def training_error(fit):
    """statcv's training MSE beside that of the user's own fitted values."""
    weights = fit.model.freq_weights if isinstance(fit.model, sm.GLM) else None
    theirs = np.average((fit.model.endog - fit.model.predict(np.asarray(fit.params))) ** 2, weights=weights)
    return statcv.cv(fit, k=2, metric="mse").table["training"].iloc[0], theirs


@settings(max_examples=40)
@given(st.sampled_from(list(CLASSES)), st.sets(st.sampled_from(list(VECTORS)), max_size=2))
def test_whatever_it_is_given_it_is_reproduced_or_refused(kind, roles):
    with no_warnings():
        fit = CLASSES[kind](**{role: DATA[VECTORS[role]] for role in sorted(roles)})
    try:
        ours, theirs = training_error(fit)
    except statcv.StatcvError:
        assert roles
    else:
        assert ours == pytest.approx(theirs, 1e-4)


@pytest.mark.parametrize(("kind", "role"), [("ols", "offset"), ("ols", "weights"), ("logit", "freq_weights")])
def test_an_argument_that_statsmodels_ignored_is_named(kind, role):
    with no_warnings():
        fit = CLASSES[kind](**{role: DATA[VECTORS[role]]})
    for given_as in (fit, fit.model):
        with pytest.raises(statcv.StatcvError, match=f"may have ignored {role}="):
            statcv.cv(given_as)


def test_a_fit_that_stopped_early_or_had_its_own_settings_is_refused():
    with no_warnings():
        early = smf.poisson("count ~ x", DATA).fit(start_params=[0, 0], maxiter=1, disp=False)
    with pytest.raises(statcv.StatcvError, match="did not converge"):
        statcv.cv(early)
    with pytest.raises(statcv.StatcvError, match="differs from this RLM's"):
        statcv.cv(smf.rlm("count ~ x", DATA).fit(maxiter=1))


def test_a_family_whose_variance_was_replaced_is_refused():
    family = sm.families.Poisson()
    family.variance = sm.families.varfuncs.mu_squared
    fit = smf.glm("count ~ x", DATA, family=family).fit()
    for make in (lambda: statcv.cv(fit), lambda: statcv.glm("count ~ x", family)):
        with pytest.raises(statcv.StatcvError, match="variance replaced"):
            make()
