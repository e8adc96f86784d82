"""The headline number: the mean over folds or the pooled value, and the units of its standard error."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import statcv

UNEVEN = pd.DataFrame({"fold": [1] * 2 + [2] * 2 + [3] * 40, "y": 0.0})
UNEVEN = UNEVEN.assign(a=np.where(UNEVEN.fold == 3, 1.0, 0.1), b=np.where(UNEVEN.fold == 3, 0.5, 1.2))
UNEVEN["y"] = np.resize([0.01, -0.01], 44)


def test_pooled_becomes_the_estimate_and_its_weights_give_the_standard_error(auto):
    labels = np.arange(392) // 150
    folds, pooled = (statcv.cv("mpg ~ weight", auto, folds=labels, aggregate=a) for a in ("folds", "pooled"))
    loss = (pooled.predictions.observed - pooled.predictions.predicted) ** 2
    assert pooled.estimate == folds.pooled == pytest.approx(loss.mean())
    assert pooled.se == pytest.approx(loss.sem(), 0.15)
    assert "pooled" in folds.summary().tables[0].columns
    assert "pooled" not in pooled.summary().tables[0].columns
    assert any("aggregate='pooled'" in note for note in folds.notes)
    assert "pooled" not in statcv.cv("mpg ~ weight", auto, k=8).summary().as_text()


def test_it_ranks_and_tunes_and_a_different_winner_is_noted():
    models = ["y ~ 0 + offset(a)", "y ~ 0 + offset(b)"]
    by_folds, pooled = (
        statcv.compare(models, UNEVEN, folds="fold", aggregate=a) for a in ("folds", "pooled")
    )
    assert (by_folds.best, pooled.best) == tuple(models)
    assert any("Pooled over all held-out rows, 'y ~ 0 + offset(b)'" in note for note in by_folds.notes)
    formula, grid = "y ~ 0 + offset(t * a + (1 - t) * b)", {"t": [0, 1]}
    by_folds, pooled = (
        statcv.tune(formula, UNEVEN, grid, folds="fold", aggregate=a) for a in ("folds", "pooled")
    )
    assert (by_folds.best, pooled.best) == ({"t": 1}, {"t": 0})
    np.testing.assert_allclose(by_folds.table["pooled"], pooled.table["estimate"])
    assert any("Pooled over all held-out rows, 't = 0'" in note for note in by_folds.notes)


def test_a_pooled_metric_of_ones_own_sees_all_rows_at_once(auto):
    size = statcv.Metric(lambda y, p: len(y), greater_is_better=True, pooled=True)
    assert statcv.cv("mpg ~ weight", auto, metric=size).estimate == 392


@pytest.mark.parametrize(
    "options",
    [{"groups": "firm", "k": "loo"}, {"cluster": "firm"}, {"folds": statcv.folds.forward("year")}],
    ids=str,
)
def test_r2_is_pooled_where_a_folds_variance_is_no_baseline(grunfeld, options):
    result = statcv.cv("invest ~ value", grunfeld, metric="r2", **options)
    assert result.estimate == pytest.approx(
        r2_score(result.predictions.observed, result.predictions.predicted)
    )


def test_cluster_changes_the_standard_error_and_not_the_folds(grunfeld):
    plain, clustered = (statcv.cv("invest ~ value", grunfeld, **more) for more in ({}, {"cluster": "firm"}))
    assert clustered.predictions.equals(plain.predictions)
    loss = (plain.predictions.observed - plain.predictions.predicted) ** 2
    assert clustered.se == pytest.approx(loss.groupby(grunfeld.firm).mean().sem(), 0.15)
    assert clustered.se > 2 * plain.se
    assert "standard errors count 11 clusters" in dict(clustered.summary().facts)["Folds"]
