"""Ridge, lasso and elastic net for censored times. glmnet's numbers are in oracles/."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from patients import patients
from statsmodels.duration.hazard_regression import PHReg

import statcv
from statcv import StatcvError, StatcvWarning

DATA = patients().assign(time=lambda table: np.ceil(table.time))
FORMULA = "Surv(time, died) ~ x + z + g"


def wide(n, p):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(n, p))).add_prefix("v")
    return pd.concat([DATA[["time", "died", "x", "z"]][:n], noise], axis=1)


@pytest.mark.parametrize(("n", "p"), [(200, 8), (40, 150)])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_the_fit_meets_the_conditions_of_the_optimum_of_efrons_likelihood(n, p, l1_ratio):
    data, alpha = wide(n, p), 0.08
    beta = statcv.fit(statcv.elastic_net("Surv(time, died) ~ .", alpha, l1_ratio), data).coefficients
    x = data[beta.index]
    spread = x.std(ddof=0).to_numpy()
    score = PHReg(data.time, x, data.died, ties="efron").score(beta.to_numpy()) / n / spread
    pull = score - alpha * (1 - l1_ratio) * beta * spread
    assert_allclose(pull[beta != 0], alpha * l1_ratio * np.sign(beta[beta != 0]), atol=1e-7)
    assert (pull[beta == 0].abs() <= alpha * l1_ratio + 1e-7).all()


@pytest.mark.parametrize("terms", ["", "- 1 - g", "- g + strata(g) + offset(x / 3)"])
def test_without_a_penalty_it_is_the_cox_model(terms):
    metrics = ["brier(5)", "c_index", "partial_likelihood"]
    found, expected = (
        statcv.cv(model, DATA.assign(w=1 + DATA.id % 3), folds="fold", metric=metrics)
        for model in (
            statcv.lasso(f"{FORMULA} {terms}", 0, weights="w"),
            statcv.cox(f"{FORMULA} {terms}", "w"),
        )
    )
    assert_allclose(found.table, expected.table, 1e-6)
    assert_allclose(
        found.final.results().baseline.cumulative_hazard,
        expected.final.results().baseline.cumulative_hazard,
        1e-6,
    )


def test_a_path_gives_what_each_penalty_does_alone():
    alphas, options = [0.3, 0.05, 0.001], {"folds": "fold", "metric": "brier(5)"}
    path = statcv.tune(statcv.elastic_net(FORMULA), DATA, {"alpha": alphas}, **options).table
    alone = [statcv.cv(statcv.elastic_net(FORMULA, alpha), DATA, **options).estimate for alpha in alphas]
    assert_allclose(path.set_index("alpha").estimate[alphas], alone, 1e-7)


def test_the_automatic_path_starts_where_the_first_column_enters():
    table = statcv.tune(statcv.lasso(FORMULA), DATA, k=3).table.sort_values("alpha", ascending=False)
    assert table.df.iloc[[0, 1, -1]].tolist() == [0, 1, 4]
    sizes = (
        statcv.tune(statcv.ridge("Surv(time, died) ~ ."), wide(40, 150), k=3).table.sort_values("alpha").df
    )
    assert sizes.is_monotonic_decreasing
    assert sizes.iloc[-1] < 0.1 < 20 < sizes.iloc[0] < 40


def test_the_partial_likelihood_chooses_the_penalty_unless_a_metric_is_named():
    data = wide(150, 12)

    def chosen(model, **options):
        return statcv.cv(model, data, k=2, **options).choices.alpha.tolist()

    lasso = statcv.lasso("Surv(time, died) ~ .")
    assert chosen(lasso) == chosen(statcv.tuned(lasso, metric="partial_likelihood"))
    assert chosen(lasso) != chosen(lasso, metric="c_index")
    assert "partial likelihood gain" in str(statcv.tune(lasso, data, k=3))


def test_the_gain_is_verweij_and_van_houwelingens():
    result = statcv.cv("Surv(time, died) ~ x + z", DATA, folds="fold", metric="partial_likelihood")

    def gain(rows, beta):
        model = PHReg(rows.time, rows[["x", "z"]], rows.died, ties="efron")
        return model.loglike(beta) - model.loglike(0 * beta)

    fits = enumerate(result.coefficients.to_numpy())
    total = sum(gain(DATA, beta) - gain(DATA[DATA.fold != fold], beta) for fold, beta in fits)
    assert result.estimate == pytest.approx(total / len(DATA))
    assert result.baseline == 0


def test_an_unpenalised_term_that_orders_the_events_is_named():
    with pytest.warns(StatcvWarning, match="the unpenalised terms, order"):
        statcv.fit(
            statcv.lasso("Surv(life) ~ x + order", 0.1, unpenalised="order"),
            DATA[:30].assign(order=DATA.life[:30].rank()),
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: statcv.cv(statcv.lasso(FORMULA, family="poisson"), DATA), "with no family"),
        (lambda: statcv.lasso(FORMULA, family="cox"), "Leave it out"),
        (lambda: statcv.cv(statcv.lasso("Surv(time, status) ~ x"), DATA), "cause=1"),
        (lambda: statcv.cv(statcv.lasso("x ~ z + strata(g)"), DATA), "Strata are for Cox models"),
        (lambda: statcv.cv(statcv.aft(FORMULA), DATA, metric="partial_likelihood"), "of a Cox model"),
        (
            lambda: statcv.compare(
                [FORMULA, "Surv(time, died) ~ x + strata(g)"], DATA, metric="partial_likelihood"
            ),
            "different strata",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(StatcvError, match=message):
        call()
