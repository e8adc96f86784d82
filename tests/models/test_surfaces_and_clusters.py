"""Surfaces, stated periods, random intercepts beside smooths, and mixed counts, beyond R's values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import statcv
from statcv.jobs.output import rendered
from statcv.numerics.solvers.mixed_counts import NegativeBinomialLaplace


def simulated(n=240, clusters=12, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(size=(n, 2)), columns=["x", "z"])
    data = data.assign(
        g=np.arange(n) % clusters, day=rng.integers(40, 320, n), fold=np.arange(n) // clusters % 3
    )
    eta = np.sin(4 * data.x) * data.z + rng.normal(0, 0.6, clusters)[data.g]
    responses = {
        "y": eta + rng.normal(0, 0.3, n),
        "count": rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))),
    }
    return data.assign(**responses, even=rng.binomial(6, stats.logistic.cdf(eta / 2)))


DATA = simulated()
NEW = pd.DataFrame({"x": [0.2, 0.7], "z": [0.5, 0.1], "g": [3, 99]})


@pytest.mark.parametrize(
    "model",
    [
        "y ~ s(x, z, k=12)",
        "y ~ te(x, z, k=4) + (1 | g)",
        statcv.gam("count ~ s(x) + (1 | g)", "poisson"),
        statcv.mixed("count ~ x + (1 | g)", "negbin"),
    ],
)
@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_each_fold_is_a_fit_that_never_saw_its_rows(model, engine):
    found = statcv.cv(model, DATA, folds="fold", engine=engine).predictions.predicted
    held = DATA.fold == 1
    assert_allclose(found[held], statcv.fit(model, DATA[~held]).predict(DATA[held]), 1e-6)


def test_a_tensor_product_does_not_depend_on_units_and_a_thin_plate_says_that_it_does():
    other = DATA.assign(z=5000 * DATA.z + 3)
    assert_allclose(
        statcv.fit("y ~ te(x, z)", other).predict(other), statcv.fit("y ~ te(x, z)", DATA).predict(DATA), 1e-5
    )
    assert "use te()" in " ".join(statcv.cv("y ~ s(x, z)", other, k=2).notes)


def test_a_surface_holds_no_training_point_and_is_drawn_as_it_predicts():
    final = statcv.fit("y ~ s(x, z)", DATA)
    (smooth,) = final._kept.model.fitted.smooths
    knots = smooth.functions.knots * smooth.half_range + smooth.middle
    assert np.abs(knots[:, :1] - DATA.x.to_numpy()).min() > 1e-8
    table = final.results().smooths["s(x, z)"]
    assert_allclose(table.effect + final.coefficients["Intercept"], final.predict(table.index.to_frame()))
    assert final.plot().get_ylabel() == "z"


def test_a_stated_period_wraps_and_an_unstated_one_refuses_to():
    data = DATA.assign(y=np.cos(2 * np.pi * DATA.day / 365) + DATA.y / 10)
    final = statcv.fit("y ~ s(day, bs='cc', period=(0, 365))", data)
    with pytest.warns(statcv.StatcvWarning, match="far outside"):
        found = final.predict({"day": [0, 365, 10, 375, -355]})
    assert_allclose(found[[1, 3, 4]], found[[0, 2, 2]])
    assert found[0] == pytest.approx(1, abs=0.15)
    moved = statcv.fit("y ~ s(day, period=365)", data.assign(day=data.day + 365 * data.g))
    assert_allclose(moved.predict(data), final.predict(data), 1e-6, 1e-9)
    with pytest.raises(statcv.StatcvError, match=r"period=\(0, 365\)"):
        statcv.fit("y ~ s(day, bs='cc')", data).predict({"day": [1]})


def test_a_straight_smooth_beside_intercepts_is_the_mixed_model():
    line = DATA.assign(y=DATA.y - np.sin(4 * DATA.x) * DATA.z + DATA.x)
    smooth, mixed = (statcv.fit(f"y ~ {term} + (1 | g)", line) for term in ("s(x, k=3)", "x"))
    assert smooth.results().edf.item() == pytest.approx(1, abs=1e-4)
    assert_allclose(smooth.predict(NEW[:1]), mixed.predict(NEW[:1]), 1e-4)
    assert smooth.results().variances.item() == pytest.approx(
        mixed.results().covariances["(1 | g)"].iloc[0, 0], 1e-3
    )


@pytest.mark.filterwarnings("ignore:.*cluster")
def test_a_new_cluster_gets_the_mean_over_clusters():
    final = statcv.fit(statcv.gam("count ~ s(x) + (1 | g)", "poisson"), DATA)
    results = final.results()
    known, new = final.predict(NEW.assign(x=0.2))
    mode = results.random_effects["g"].Intercept[3]
    assert new == pytest.approx(known * np.exp(results.variances.item() / 2 - mode))


def test_many_clusters_need_no_columns():
    data = simulated(9000, 3000)
    assert statcv.fit("y ~ s(x) + (1 | g)", data).results().variances.item() == pytest.approx(0.36, 0.1)


def test_the_log_score_of_a_new_cluster_averages_the_negative_binomial_over_its_effect():
    model = statcv.mixed("count ~ x + (1 | g)", "negbin")
    train, test = DATA[DATA.g > 0], DATA[DATA.g == 0][:3]
    fit = statcv.fit(model, train).results()
    size, sd = 1 / fit.alpha, fit.covariances["(1 | g)"].iloc[0, 0] ** 0.5

    def density(effect, count, x):
        mean = np.exp(fit.params @ [1, x] + effect)
        return stats.nbinom.pmf(count, size, size / (size + mean)) * stats.norm.pdf(effect, 0, sd)

    chances = [integrate.quad(density, -8, 8, row)[0] for row in zip(test["count"], test.x, strict=True)]
    assert statcv.cv(model, train, test=test, metric="log_score").estimate == pytest.approx(
        -np.log(chances).mean()
    )


@pytest.mark.parametrize("root", [1.2, 0.05, 0.01])
def test_the_gradient_of_mixed_counts_is_that_of_their_deviance(root):
    x = np.column_stack([np.ones(len(DATA)), DATA.x])
    deviance = NegativeBinomialLaplace(
        [DATA.g.to_numpy()], [(0, x[:, :1])], x, DATA["count"].to_numpy(float), 0.0, 1.0
    )
    at = np.array([0.7, 1.0, 0.3, root])
    differences = [(deviance(at + step)[0] - deviance(at - step)[0]) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert_allclose(deviance(at)[1], differences, 1e-4)


def test_counts_that_are_not_overdispersed_get_the_poisson_fit():
    counts, poisson = (
        statcv.fit(statcv.mixed("even ~ x + (1 | g)", family), DATA) for family in ("negbin", "poisson")
    )
    assert counts.results().alpha == 0
    assert_allclose(counts.predict(DATA), poisson.predict(DATA), 1e-5)
    assert "not overdispersed" in " ".join(counts.summary().notes)


def test_negbin_takes_random_terms_and_mixed_takes_none():
    for formula in ("count ~ x + (1 | g)", "count ~ x"):
        one, other = (
            statcv.cv(model, DATA, k=3) for model in (statcv.negbin(formula), statcv.mixed(formula, "negbin"))
        )
        assert (one.estimate, one.baseline) == (other.estimate, other.baseline)


def test_a_report_shows_the_variance_of_the_clusters_but_names_none():
    data = DATA.assign(g=[f"patient{each}" for each in DATA.g])
    page = rendered(statcv.cv("y ~ te(x, z, k=3) + (1 | g)", data, k=3), "html").decode()
    assert "Random effects" in page
    assert "patient" not in page


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "y ~ s(x) + (z | g)", r"can only be an intercept.*\(1 \| g\)"),
        (lambda: "y ~ s(x) + factor(g) + (1 | g)", "already give each cluster"),
        (lambda: statcv.gam("exp(y) ~ s(x) + (1 | g)", "gamma"), "link='log'"),
        (lambda: statcv.gam("y ~ s(x) + (1 | g)", freq_weights="even"), "no freq_weights"),
        (lambda: statcv.gam("count ~ s(x)", "negbin"), "family='tweedie'"),
        (lambda: statcv.mixed("count ~ x + (1 | g)", "negbin", weights="day"), "takes no weights"),
        (lambda: statcv.ols("y ~ te(x, z)"), r"ols cannot fit te\(x, z\)"),
        (lambda: "y ~ s(x, z, day)", r"Use te\(\)"),
        (lambda: "y ~ s(x, z, bs='cr')", r"use te\(\)"),
        (lambda: "y ~ s(x, I(2 * x))", "lie on one line"),
        (lambda: "y ~ te(x, fold)", "only 3 distinct values. Give k=3"),
        (lambda: "y ~ te(x, z, k=c(3, 4, 5))", "one for each column"),
        (lambda: "y ~ s(day, bs='cr', period=(0, 365))", "needs bs='cc'"),
        (lambda: "y ~ s(day, bs='cc', period=(365, 0))", "the start and the end"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.cv(make(), DATA, k=2)
