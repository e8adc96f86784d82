"""A few cells of the simulation study, on enough data sets to catch a standard error off by a quarter."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("calibration")


def measured(study, name, datasets):
    measure, cell = next((s.measure, cell) for s in study.SECTIONS for cell in s.cells if cell.name == name)
    return study.percentages(measure, replace(cell, with_refits=False), datasets)


@pytest.mark.parametrize(
    ("name", "least", "greatest"),
    [("n = 40", 0.5, 7.5), ("10 groups of 8", 0.5, 8), ("y = 0.75 x1 + 0.35 x2", 61, 75)],
)
def test_size_and_power_hold_and_the_standard_error_matches_the_spread(study, name, least, greatest):
    """Over 200 data sets, a size of 4% has a standard error of 1.4, the power 3.3 and the ratio 5."""
    found = measured(study, name, 200)
    assert least <= found["statcv"] <= greatest
    assert 85 <= found["SE over SD"] <= 115


def test_a_95_percent_interval_covers_neither_too_seldom_nor_too_often(study):
    """Over 400 data sets, the coverage has a standard error of 1.1."""
    found = measured(study, "Gaussian MSE, n = 100, 3 predictors", 400)
    assert 92.5 <= found["covers"] <= 97.5
    assert 92.5 <= found["covers at n"] <= 97.5


def test_the_t_over_repeated_folds_fails_where_the_default_holds(study):
    found = measured(study, "5 repeats", 100)
    assert found["statcv"] <= 10 < 25 <= found["t over folds"]


def test_a_missed_target_fails_the_run(study, capsys):
    """Of two data sets, 0, 50 or 100% are covered, and none of those lies in 93 to 97%."""
    assert study.main(["--cells", "n = 100, 3 predictors", "--datasets", "2"]) == 1
    assert "outside 93 to 97%" in capsys.readouterr().out
    assert study.main(["--cells", "k = 5", "--datasets", "2"]) == 0
