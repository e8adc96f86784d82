"""A breakdown into many segments, computed at once, is that of one segment after another."""

import numpy as np
import pandas as pd
import pytest

import statcv
from statcv.analysis.follow_up import segments

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=400), "g": RNG.geometric(0.06, 400), "w": RNG.uniform(1, 3, 400)})
DATA = DATA.assign(
    y=DATA.x + RNG.standard_t(4, 400), z=DATA.x + RNG.logistic(size=400) > 0, g="g" + DATA.g.astype(str)
)


@pytest.mark.parametrize(
    ("formula", "metric"), [("y ~ x", "mse"), ("y ~ x", "rmse"), ("z ~ x", "accuracy"), ("z ~ x", "log_loss")]
)
@pytest.mark.parametrize(
    "options",
    [{}, {"repeats": 3}, {"groups": "g"}, {"score_weights": "w"}, {"folds": statcv.folds.bootstrap(20)}],
)
def test_all_segments_at_once_equal_each_alone(monkeypatch, formula, metric, options):
    result = statcv.cv(formula, DATA, metric=metric, **options)
    singly = []
    one_segment = segments.estimate_on
    monkeypatch.setattr(segments, "estimate_on", lambda *given: singly.append(1) or one_segment(*given))
    at_once = result.by("g")
    assert len(singly) < len(at_once) * 0.7
    monkeypatch.setattr(segments, "estimates_at_once", lambda *given: {})
    pd.testing.assert_frame_equal(at_once, result.by("g"), rtol=1e-9)
