"""Rounding settles no tie, so both engines agree on data that are full of ties."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import statcv
from statcv.metrics.builtin import BUILTIN

PLANS = [{"k": "loo"}, {"k": 4}, {"k": 5, "stratify": False, "threshold": 1 / 3}, {"k": 3, "positive": 0}]


@given(
    st.integers(0, 999),
    st.sampled_from(["g", "g + h", "g * h", "0 + g", "x", "1"]),
    st.sampled_from([statcv.logit, statcv.probit, statcv.ols]),
    st.sampled_from(PLANS),
)
def test_auto_equals_refit_for_every_metric(seed, right, kind, plan):
    rng, row = np.random.default_rng(seed), np.arange(36)
    data = pd.DataFrame({"g": np.array(list("abc"))[row % 3], "h": row % 2 == 0, "x": row % 3})
    data["y"] = np.where(row < 24, row // 6 % 2, rng.integers(0, 2, 36))
    response = "numeric" if kind is statcv.ols else "binary"
    plan = plan if response == "binary" else {"k": plan["k"]}
    names = [name for name, spec in BUILTIN.items() if response in spec.responses and name != "mape"]
    names = [name for name in names if plan["k"] != "loo" or BUILTIN[name].needs != "score"]
    auto, refit = (
        statcv.cv(kind(f"y ~ {right}"), data, metric=names, engine=e, **plan) for e in ("auto", "refit")
    )
    pd.testing.assert_frame_equal(auto.table, refit.table, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize(("positive", "wrong"), [(1, 1.0), (0, 0.4)])
def test_a_probability_at_the_threshold_is_not_above_it(positive, wrong, engine):
    # Leaving out a 1 leaves its level at exactly one half, and leaving out a 0 leaves it at three quarters.
    data = pd.DataFrame({"g": np.repeat(list("abcd"), 5), "y": [1, 1, 1, 0, 0] * 4})
    assert statcv.cv("y ~ g", data, k="loo", positive=positive, engine=engine).estimate == pytest.approx(
        wrong
    )


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_of_equally_likely_classes_the_first_is_predicted(engine):
    data = pd.DataFrame(
        {"g": np.repeat(list("uv"), 14), "y": list("abbbccc") * 4, "fold": np.arange(28) // 7 % 2}
    )
    assert set(statcv.cv("y ~ g", data, folds="fold", engine=engine).predictions["predicted"]) == {"b"}


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("direction", ["both", "backward", "forward"])
@pytest.mark.parametrize("noise", [0, 1])
def test_of_two_aliased_terms_stepwise_keeps_the_first(auto, noise, direction, engine):
    data = auto.assign(
        kilos=auto.weight * 0.4536, y=auto.weight / 100 + noise * auto.acceleration.to_numpy()[::-1]
    )
    model = statcv.stepwise("y ~ weight + kilos", direction=direction)
    assert set(statcv.cv(model, data, engine=engine).choices["terms"]) == {"weight"}
