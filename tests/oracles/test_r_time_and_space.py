"""Forecasts, surfaces, smooths with clusters and mixed counts against the values of make_time_and_space.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statcv

R = json.loads((Path(__file__).parent / "time_and_space.json").read_text())
DATA = pd.DataFrame(R["d"])
MONTHS = pd.date_range("2001-01-01", periods=102, freq="MS")
SERIES = pd.DataFrame({"month": MONTHS[:96], "y": R["forecasts"]["y"]})
ORIGINS = statcv.folds.forward("month", initial=60, horizon=6, step=1)
FORECASTERS = {
    "naive": statcv.naive("y"),
    "seasonal": statcv.naive("y", 12),
    "ar": "y ~ y.shift(1) + y.shift(2)",
}


def each(cases):
    return pytest.mark.parametrize("case", R[cases], ids=lambda case: case["formula"])


@pytest.mark.parametrize("name", FORECASTERS)
def test_the_errors_by_origin_and_horizon_are_those_of_tscv(name):
    result = statcv.cv(FORECASTERS[name], SERIES, folds=ORIGINS, metric="mae")
    found = result.predictions.assign(error=lambda rows: rows.observed - rows.predicted)
    expected = np.array(R["forecasts"][name])
    assert_allclose(found.pivot(index="fold", columns="horizon", values="error"), expected, atol=1e-7)
    assert_allclose(result.by("horizon").estimate, np.abs(expected).mean(axis=0))


def test_mase_and_the_final_forecasts_are_those_of_the_forecast_package():
    scores = statcv.cv(statcv.naive("y"), SERIES, folds=ORIGINS, metric="mase(12)").scores
    assert_allclose(scores["mase(12)"], R["forecasts"]["mase"])
    final = statcv.fit(FORECASTERS["ar"], SERIES, folds=ORIGINS)
    assert_allclose(final.predict({"month": MONTHS[96:]}), R["forecasts"]["future"])


@each("additive")
def test_surfaces_cycles_and_random_intercepts_agree_with_mgcv(case):
    final = statcv.fit(
        statcv.gam(case["formula"], case["family"], case["link"], weights=case["weights"]), DATA
    )
    is_class = case["family"] == "binomial"
    fitted = final.predict(DATA[:25], probabilities=True).iloc[:, 1] if is_class else final.predict(DATA[:25])
    tolerance = 3e-3 if "s(x, y" in case["formula"] else 3e-4
    assert_allclose(fitted, case["fitted"], tolerance, tolerance)
    assert_allclose(final.results().edf, case["edf"], atol=0.05)
    assert_allclose(final.results().bse, case["se"], 0.02)


@each("counts")
def test_mixed_counts_agree_with_glmmtmb(case):
    final = statcv.fit(statcv.mixed(case["formula"], "negbin"), DATA)
    results = final.results()
    order = np.argsort(results.params.to_numpy())
    assert results.llf == pytest.approx(case["log_likelihood"], abs=1e-5)
    assert results.alpha == pytest.approx(case["alpha"], 1e-3)
    assert_allclose(results.params.iloc[order], case["coefficients"], atol=2e-4)
    assert_allclose(results.bse.iloc[order], case["se"], 2e-3)
    assert_allclose(final.predict(DATA[:25]), case["fitted"], 1e-3)
