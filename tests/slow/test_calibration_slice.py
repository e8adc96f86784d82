"""A few cells of the simulation study, on just enough data sets to catch a gross error."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest
from scipy import stats

DATASETS = 100


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("calibration")


def find(study, name):
    return next((s.measure, cell) for s in study.SECTIONS for cell in s.cells if cell.name == name)


@pytest.mark.parametrize(
    "name", ["n = 40", "10 groups of 8", "y = 0.75 x1 + 0.35 x2", "Gaussian MSE, n = 100, 3 predictors"]
)
def test_a_slice_is_consistent_with_its_targets(study, name):
    measure, cell = find(study, name)
    found = study.percentages(measure, replace(cell, with_refits=False), DATASETS)
    for what, (least, greatest) in cell.targets.items():
        count = round(found[what] * DATASETS / 100)
        likely = stats.binomtest(count, DATASETS).proportion_ci(0.99)
        assert likely.low <= greatest / 100
        assert likely.high >= least / 100


def test_the_t_over_repeated_folds_fails_where_the_default_holds(study):
    found = study.percentages(*find(study, "5 repeats"), DATASETS)
    assert found["statcv"] <= 10 < 25 <= found["t over folds"]


def test_a_missed_target_fails_the_run(study, capsys):
    """Of two data sets, 0, 50 or 100% are covered, and none of those lies in 93 to 97%."""
    assert study.main(["--cells", "n = 100, 3 predictors", "--datasets", "2"]) == 1
    assert "outside 93 to 97%" in capsys.readouterr().out
    assert study.main(["--cells", "k = 5", "--datasets", "2"]) == 0
