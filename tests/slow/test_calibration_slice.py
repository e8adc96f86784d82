"""A few cells of the simulation study, on enough data sets to catch a standard error off by a quarter."""

import importlib
from pathlib import Path

import pytest

import statcv


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("calibration")


def cell_named(study, name):
    return next((s.measure, cell) for s in study.SECTIONS for cell in s.cells if cell.name == name)


def measured(study, name, datasets):
    return study.percentages(*cell_named(study, name), datasets)[""]


@pytest.mark.parametrize(
    ("name", "least", "greatest"),
    [("n = 40", 0.5, 7.5), ("10 groups of 8", 0.5, 8), ("y = 0.75 x1 + 0.35 x2", 61, 75)],
)
def test_size_and_power_hold_and_the_standard_error_matches_the_spread(study, name, least, greatest):
    """Over 200 data sets, a size of 4% has a standard error of 1.4, the power 3.3 and the ratio 5."""
    found = measured(study, name, 200)
    assert least <= found["rejects"] <= greatest
    assert 85 <= found["SE over SD"] <= 115


def test_a_95_percent_interval_covers_neither_too_seldom_nor_too_often(study):
    """Over 400 data sets, the coverage has a standard error of 1.1."""
    found = measured(study, "Gaussian MSE, n = 100, 3 predictors", 400)
    assert 92.5 <= found["covers"] <= 97.5
    assert 92.5 <= found["covers at n"] <= 97.5


def test_the_study_makes_the_tests_that_compare_does(study):
    measures, (_, cell) = importlib.import_module("calibration_measures"), cell_named(study, "30 groups")
    ((data, options),) = measures.runs(cell, 1, seed=0)
    for metric, test, score in measures.tests_of(cell, data, options):
        comparison = statcv.compare(cell.models, data, metric=metric, **options)
        assert (test.p_value, score.ci) == (
            comparison.test(*cell.models).p_value,
            comparison.results[cell.models[0]].ci,
        )


def test_a_missed_target_fails_the_run(study, capsys):
    """Of two data sets, 0, 50 or 100% are covered, and none of those lies in 93 to 97%."""
    assert study.main(["--cells", "n = 100, 3 predictors", "--datasets", "2"]) == 1
    assert "outside 93 to 97%" in capsys.readouterr().out
    assert study.main(["--cells", "not declared", "--datasets", "2"]) == 0
