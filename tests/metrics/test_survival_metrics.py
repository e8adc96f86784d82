"""The C index and the Brier score at a horizon, against their definitions written out pair by pair."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_squared_error

import statcv
from statcv.metrics.concordance import c_index, c_index_influence
from statcv.metrics.scored import Observed, ScoredRows
from statcv.metrics.survival import named_at
from statcv.numerics.inference.kaplan_meier import KaplanMeier
from statcv.responses.prediction import Prediction
from statcv.responses.survival import Survival

SMOKERS = statcv.datasets.load("smokers")[:400]
FORMULA = "Surv(months, died) ~ age + sex"


def pairs(time, event, risk, weights, fold):
    """The weight of the concordant pairs, and of the comparable ones."""
    time, event, risk, weights, fold = map(np.asarray, (time, event, risk, weights, fold))
    first = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    comparable = first * (event * weights)[:, None] * weights * (fold[:, None] == fold)
    return np.array([(comparable * (1 + np.sign(risk[:, None] - risk)) / 2).sum(), comparable.sum()])


def drawn(seed):
    """Rows with ties in time and in risk, and some of weight zero."""
    rng = np.random.default_rng(seed)
    n = rng.integers(12, 70)
    time, risk = (rng.integers(0, rng.integers(2, 40), n) * 1.0 for _ in range(2))
    return time, rng.random(n) < 0.6, risk, rng.choice([0, 0.3, 1, 2.5], n), np.sort(rng.integers(0, 3, n))


def observed(time, event, weights):
    return Observed(Survival("y", time, event=event), pd.RangeIndex(len(time)), weights)


@pytest.mark.parametrize("seed", range(12))
def test_the_c_index_and_its_derivative_by_each_weight(seed):
    time, event, risk, weights, fold = drawn(seed)
    noise = 1e-14 * np.cos(np.arange(len(time)))  # rounding error must break no tie
    scored = ScoredRows(
        observed(time, event, weights), np.arange(len(time)), Prediction(risk=risk + noise), None, fold
    )

    def literal(weights):
        return np.divide(*pairs(time, event, risk, weights, fold))

    assert c_index(scored) == pytest.approx(literal(weights))
    slopes = [(literal(weights + step) - literal(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(time))]
    assert_allclose(c_index_influence(scored, np.zeros_like(fold))[0], slopes, atol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_censoring_weights_give_the_kaplan_meier_estimate(seed):
    time, event, _, weights, _ = drawn(seed)
    horizon = time[weights > 0].max() // 2
    found = weights * observed(time, event, weights).censoring.weights(horizon)
    assert found.sum() == pytest.approx(weights.sum())
    assert found[time > horizon].sum() / found.sum() == pytest.approx(
        KaplanMeier(time, event, weights).at(horizon)
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_parts_of_the_brier_score_are_its_derivatives_by_each_weight(seed):
    time, event, risk, weights, _ = drawn(seed)
    metric, weights = named_at("brier", time.max() // 2), weights + 0.1
    prediction = Prediction(survival=np.exp(-risk / 20)[:, None])

    def scored(weights):
        given = replace(observed(time, event, weights), horizons=(metric.horizon,))
        return ScoredRows(given, np.arange(len(time)), prediction)

    def total(weights):
        return weights @ metric.loss(scored(weights))

    loss = metric.loss(scored(weights))
    slopes = [(total(weights + step) - total(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(time))]
    assert_allclose(loss + metric.weighting_influence(scored(weights), loss), slopes, atol=1e-6)


def test_pooled_values_and_segments_pair_rows_only_within_a_fold():
    result = statcv.cv(FORMULA, SMOKERS, k=4, repeats=2, aggregate="pooled")
    table = result.predictions.assign(sex=SMOKERS.sex)

    def counts(rows):
        return pairs(
            rows.observed, rows.event, rows.predicted, np.ones(len(rows)), rows.fold + 4 * rows["repeat"]
        )

    by_repeat = [np.divide(*counts(rows)) for _, rows in table.groupby("repeat")]
    assert result.estimate == pytest.approx(np.mean(by_repeat))
    assert result.by("sex").estimate["male"] == pytest.approx(np.divide(*counts(table[table.sex == "male"])))


def test_an_external_test_is_weighted_by_its_own_censoring():
    """The training rows lose most of their follow-up. The test rows lose none, so they need no weights."""
    lost = np.arange(200) % 100 + 1
    train = SMOKERS[:200].assign(
        died=lambda d: d.died * (d.months <= lost), months=lambda d: d.months.clip(upper=lost)
    )
    result = statcv.cv(FORMULA, train, test=SMOKERS[200:], metric="brier(60)")
    table = result.predictions
    assert result.estimate == pytest.approx((((table.observed > 60) - table.survival_60) ** 2).mean())


@pytest.mark.parametrize("metric", ["c_index", "brier(100)"])
def test_a_note_says_when_a_model_is_no_better_than_guessing(metric):
    data = statcv.datasets.load("smokers").assign(noise=lambda d: d.index % 7)
    notes = [statcv.cv(f"Surv(months, died) ~ {x}", data, k=2, metric=metric).notes for x in ("noise", "age")]
    assert ["not clearly" in " ".join(each) for each in notes] == [True, False]


def test_unlike_censoring_is_refused_and_a_horizon_that_few_reach_is_doubted():
    rng = np.random.default_rng(0)
    life, lost = rng.exponential(100, 600), np.linspace(120, 1, 600)  # later rows are followed for less long
    data = pd.DataFrame({"time": np.minimum(life, lost), "event": life < lost, "x": rng.normal(size=600)})
    with pytest.raises(statcv.StatcvError, match="censored differently"):
        statcv.cv("Surv(time, event) ~ x", data, folds=statcv.folds.forward(k=2), metric="brier(70)")
    with pytest.warns(statcv.StatcvWarning, match="scores there are fragile"):
        statcv.cv("Surv(time, event) ~ x", data, k=2, metric="brier(112)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "brier(120)"}, "No row is followed past the time 120: follow-up ends at 120"),
        ({"metric": "brier(-1)"}, "The time of brier must be a number of at least 0"),
        ({"metric": "brier(soon)"}, "takes a time in brackets"),
        ({"metric": "brier"}, "as in 'brier\\(365\\)'"),
        ({"metric": "mse"}, "mse cannot score the censored times"),
        ({"metric": np.subtract}, "with a pandas DataFrame"),
        ({"metric": mean_squared_error}, "cannot score the censored times"),
        ({"metric": "log_score"}, "needs a density of the times, which .*Cox.* lacks"),
        ({"k": "loo"}, "these folds have one row each"),
        ({"threshold": 0.2}, "need two classes, but .* holds times"),
    ],
)
def test_what_cannot_score_censored_times_is_refused(options, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.cv(FORMULA, SMOKERS, **options)


@pytest.mark.parametrize("metric", ["c_index", "brier(60)"])
def test_they_are_refused_for_other_responses(metric):
    with pytest.raises(statcv.StatcvError, match="scores censored times, but died is not"):
        statcv.cv("died ~ age", SMOKERS, metric=metric)
