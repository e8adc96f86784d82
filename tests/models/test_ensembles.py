"""Forests and boosting predict what scikit-learn's own estimators do."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statcv
from statcv.saved import envelope

pytestmark = pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["a", "b", "c"])
DATA["y"] = DATA.a + DATA.b**2 + RNG.normal(size=200)
DATA["two"] = np.where(DATA.y > 1, "yes", "no")
DATA["three"] = pd.cut(DATA.y, [-np.inf, 0, 2, np.inf], labels=["low", "mid", "top"]).astype(str)
DATA["b"] = DATA.b.mask(DATA.y > 3)
X = DATA[["a", "b", "c"]]
AS_GIVEN = (X - X.median()).to_numpy(np.float32)


@pytest.mark.parametrize("response", ["y", "two", "three"])
def test_boosting_predicts_as_scikit_learn_does(response):
    final = statcv.fit(statcv.boosting(f"{response} ~ a + b + c"), DATA)
    if response == "y":
        assert_allclose(final.predict(X), final.results().predict(AS_GIVEN))
    else:
        assert_allclose(final.predict(X, probabilities=True), final.results().predict_proba(AS_GIVEN))


@pytest.mark.parametrize("response", ["y", "two", "three"])
def test_a_forest_predicts_as_scikit_learn_does_with_one_more_vote(response):
    final = statcv.fit(statcv.forest(f"{response} ~ a + b + c", 20), DATA)
    if response == "y":
        assert_allclose(final.predict(X), final.results().predict(AS_GIVEN))
        return
    shares = DATA[response].value_counts(normalize=True).sort_index().to_numpy()
    expected = (20 * final.results().predict_proba(AS_GIVEN) + shares) / 21
    assert_allclose(final.predict(X, probabilities=True), expected)


def test_boosting_stops_early_on_noise_and_takes_a_class_of_one_row():
    noise = DATA.assign(y=RNG.normal(size=200))
    assert statcv.fit(statcv.boosting("y ~ a + c"), noise).results().n_iter_ < 15
    lonely = DATA.assign(three=DATA.three.mask(DATA.index == 0, "odd"))
    assert statcv.fit(statcv.boosting("three ~ a + b"), lonely).predict(X, probabilities=True).shape == (
        200,
        4,
    )


@pytest.mark.parametrize("kind", [statcv.forest, statcv.boosting])
def test_times_a_second_apart_are_told_apart(kind):
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(np.arange(60), unit="s")
    data = pd.DataFrame({"time": times, "y": 5.0 * (np.arange(60) >= 30)})
    assert statcv.fit(kind("y ~ time", 60), data).predict(data)[[10, 50]].tolist() == pytest.approx(
        [0, 5], abs=0.1
    )


def test_a_file_whose_tree_goes_in_a_circle_is_refused(tmp_path):
    statcv.fit(statcv.boosting("y ~ a + b", 3), DATA).save(tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text())
    assert "pickle" not in document
    document["model"]["fit"]["nodes"]["if_missing"][0] = 0
    content = {key: value for key, value in document.items() if key != "checksum"}
    envelope.write(envelope.sealed(content, envelope.MODEL), tmp_path / "loop.json")
    with pytest.raises(statcv.StatcvError, match="before its parent"):
        statcv.load(tmp_path / "loop.json")
