"""Forward folds with a first training window and a horizon."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import statcv
from statcv.api.replay import Replay
from statcv.data.column import Column
from statcv.folds import forward
from statcv.folds.plan import Structure
from statcv.jobs.settings import with_plan


def split(plan, times):
    own, steps = Column("t", pd.Series(times)), pd.factorize(pd.Series(times), sort=True)[0]
    return plan.split(Structure(len(times), 0, np.zeros(len(times)), own=own, steps=steps))


def spans(plan, n):
    """The first and last training time, then the first and last held-out time, of each fold."""
    splits = split(plan, np.arange(n))
    return [(*splits.train(f)[[0, -1]], *splits.test(f)[[0, -1]]) for f in range(len(splits))]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"initial": 9}, [(0, 8, 9, 9), (0, 9, 10, 10), (0, 10, 11, 11)]),
        ({"initial": 5, "horizon": 3}, [(0, 4, 5, 7), (0, 7, 8, 10)]),
        ({"initial": 7, "horizon": 3, "step": 1}, [(0, 6, 7, 9), (0, 7, 8, 10), (0, 8, 9, 11)]),
        ({"k": 2, "horizon": 3, "step": 2}, [(0, 6, 7, 9), (0, 8, 9, 11)]),
        ({"initial": 4, "horizon": 2, "step": 5}, [(0, 3, 4, 5), (0, 8, 9, 10)]),
        ({"initial": 4, "k": 2}, [(0, 3, 4, 7), (0, 7, 8, 11)]),
        ({"initial": 4, "k": 2, "horizon": 1}, [(0, 3, 4, 4), (0, 4, 5, 5)]),
        ({"initial": 4, "horizon": 3, "gap": 2, "window": 4}, [(0, 3, 6, 8), (3, 6, 9, 11)]),
        ({"initial": 3, "horizon": 3, "window": 6}, [(0, 2, 3, 5), (0, 5, 6, 8), (3, 8, 9, 11)]),
    ],
)
def test_origins(settings, expected):
    assert spans(forward(**settings), 12) == expected


def test_a_horizon_alone_is_scikit_learns_test_size():
    theirs = TimeSeriesSplit(5, test_size=4, gap=2, max_train_size=15).split(np.arange(40))
    expected = [(*train[[0, -1]], *test[[0, -1]]) for train, test in theirs]
    assert spans(forward(horizon=4, gap=2, window=15), 40) == expected


def test_times_are_counted_not_rows():
    splits = split(forward("t", initial=5, horizon=3), np.tile(np.arange(12)[::-1], 2))
    assert (splits.train_sizes.tolist(), splits.sizes.tolist()) == ([10, 16], [6, 6])
    assert splits.description.endswith(
        "first trained on 5 times, horizon of 3, leaving the last 1 time unused"
    )


@pytest.mark.parametrize(
    "settings",
    [{"initial": 12}, {"horizon": 3}, {"initial": 8, "k": 5}, {"initial": 8, "k": 2, "horizon": 3}],
)
def test_folds_that_do_not_fit_are_refused(settings):
    with pytest.raises(statcv.StatcvError, match="12 distinct times are too few"):
        spans(forward(**settings), 12)


def test_a_window_shorter_than_the_first_is_refused():
    with pytest.raises(statcv.StatcvError, match="make them equal"):
        forward(initial=10, window=5)


def test_inner_folds_keep_the_horizon_and_the_gap():
    inner = forward(initial=20, horizon=3, gap=1).inner(None)
    assert spans(inner, 20) == [(0, 9, 11, 13), (0, 12, 14, 16), (0, 15, 17, 19)]
    assert spans(forward(initial=7, horizon=50).inner(None), 7) == [(0, 2, 3, 4), (0, 4, 5, 6)]


def test_many_origins_take_linear_memory():
    assert len(pickle.dumps(split(forward(initial=10), np.arange(3000)))) < 300_000


def test_one_step_forecasts_match_a_loop_and_replay(macro, tmp_path):
    options = with_plan({"time": "date", "initial": 150})
    result = statcv.cv("inflation ~ unemployment", macro, **options)
    x, y = macro["unemployment"].to_numpy(), macro["inflation"].to_numpy()
    errors = [y[t] - np.polyval(np.polyfit(x[:t], y[:t], 1), x[t]) for t in range(150, 203)]
    assert result.estimate == pytest.approx(np.mean(np.square(errors)))
    result.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert loaded.scores["n_train"].tolist() == list(range(150, 203))
    assert Replay(tmp_path / "run.json").run(macro).results == []
