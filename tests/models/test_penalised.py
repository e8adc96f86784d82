import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcv
from statcv.numerics.solvers.elastic import PenalisedProblem

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}


def simulate(family, n=80, p=4):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, p)) * rng.uniform(0.5, 3, p) + 1
    offset = rng.normal(0, 0.3, n)
    mean = MEANS[family](0.4 * x[:, 0] - 0.3 * x[:, 1] + offset)
    draw = {"gaussian": rng.normal, "binomial": lambda m: rng.binomial(1, m), "poisson": rng.poisson}
    data = pd.DataFrame(x).add_prefix("x")
    return x, data.assign(y=draw[family](mean), w=rng.uniform(0.2, 3, n), o=offset)


def net(family, l1_ratio, alpha=None):
    return statcv.elastic_net("y ~ .", alpha, l1_ratio, family, weights="w", offset="o")


@pytest.mark.parametrize("shape", [(80, 4), (24, 40)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("family", MEANS)
def test_the_fit_meets_the_optimality_conditions(family, l1_ratio, shape):
    x, data = simulate(family, *shape)
    alpha, share = 0.08, (data.w / data.w.sum()).to_numpy()
    params = statcv.tune(net(family, l1_ratio), data, [alpha], k=2).fit().params.to_numpy()
    residuals = share * (data.y - MEANS[family](params[0] + x @ params[1:] + data.o)).to_numpy()
    spread = np.sqrt(share @ (x - share @ x) ** 2)
    slopes = params[1:] * spread
    pull = residuals @ x / spread - alpha * (1 - l1_ratio) * slopes
    active = slopes != 0
    assert active.any()
    assert residuals.sum() == pytest.approx(0, abs=1e-8)
    assert pull[active] == pytest.approx(alpha * l1_ratio * np.sign(slopes[active]), abs=1e-5)
    assert (np.abs(pull[~active]) <= alpha * l1_ratio + 1e-5).all()


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("family", MEANS)
def test_a_path_equals_its_candidates_one_by_one(family, l1_ratio):
    data, alphas = simulate(family)[1], [0.01, 2, 0, 0.1]
    table = statcv.tune(net(family, l1_ratio), data, alphas, k=3, metric="deviance").table
    for row in table.itertuples():
        alone = statcv.cv(net(family, l1_ratio, row.alpha), data, k=3, metric="deviance", engine="refit")
        assert (row.estimate, row.se) == pytest.approx((alone.estimate, alone.se), rel=1e-6)
    assert table.alpha.tolist() == alphas


@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_standardising_is_learned_in_each_fold(auto, l1_ratio):
    reference = make_pipeline(StandardScaler(), ElasticNet(0.2, l1_ratio=l1_ratio, tol=1e-12, max_iter=10**5))
    folds = KFold(5, shuffle=True, random_state=0)
    expected = cross_val_predict(reference, auto.drop(columns="mpg"), auto.mpg, cv=folds)
    result = statcv.cv(statcv.elastic_net("mpg ~ .", 0.2, l1_ratio), auto, k=5)
    assert result.predictions.predicted.to_numpy() == pytest.approx(expected, rel=1e-7)


def test_ridge_has_its_closed_form_and_degrees_of_freedom(auto):
    z = StandardScaler().fit_transform(auto.drop(columns="mpg"))
    hat = z @ np.linalg.solve(z.T @ z + len(z) * 5 * np.eye(7), z.T)
    result = statcv.tune(statcv.ridge("mpg ~ ."), auto, [5])
    assert result.predict(auto).to_numpy() == pytest.approx(auto.mpg.mean() + hat @ auto.mpg.to_numpy())
    assert result.table.df[0] == pytest.approx(1 + np.trace(hat))


@pytest.mark.parametrize("family", MEANS)
def test_no_penalty_is_the_plain_model(family):
    data = simulate(family)[1]
    plain = statcv.cv(statcv.glm("y ~ .", family, weights="w", offset="o"), data, k=3, metric="log_score")
    penalised = statcv.cv(net(family, 1, 0), data, k=3, metric="log_score")
    assert penalised.estimate == pytest.approx(plain.estimate)


@pytest.mark.parametrize(
    ("name", "formula"), [("auto", "mpg ~ ."), ("macro", "gdp ~ ."), ("election", "vote ~ .")]
)
def test_the_automatic_ridge_grid_brackets_the_best(name, formula):
    table = statcv.tune(statcv.ridge(formula), statcv.datasets.load(name), k=5, metric="deviance").table
    assert 0 < table.estimate.argmin() < len(table) - 1
    assert table.df[0] < 1.05


@pytest.mark.parametrize("family", MEANS)
def test_the_automatic_lasso_grid_starts_where_the_first_slope_enters(family):
    table = statcv.tune(net(family, 1), simulate(family)[1], k=2).table
    assert table.df[0] == 1
    assert table.df[1] > 1


def test_a_constant_column_changes_nothing(auto):
    with_it = statcv.cv(statcv.ridge("mpg ~ weight + c", 1), auto.assign(c=0.1))
    assert with_it.estimate == pytest.approx(statcv.cv(statcv.ridge("mpg ~ weight", 1), auto).estimate)


def test_training_rows_of_one_class_predict_that_class():
    data = pd.DataFrame({"x": np.arange(30.0), "y": ["b"] * 4 + ["a"] * 26, "fold": np.arange(30) // 10})
    result = statcv.cv(statcv.tuned(statcv.ridge("y ~ x"), k=2), data, folds="fold")
    assert (result.predictions.p_a[:10] == 1).all()


def test_counts_that_are_all_zero_are_an_error_naming_the_fold():
    data = pd.DataFrame({"x": np.arange(30.0), "y": [3] * 4 + [0] * 26, "fold": np.arange(30) // 10})
    with pytest.raises(statcv.FitError, match="fold 0: every training count is zero"):
        statcv.cv(statcv.ridge("y ~ x", 1, "poisson"), data, folds="fold")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": -1}, "at least 0"),
        ({"alpha": [1, 5]}, "one alpha"),
        ({"l1_ratio": 2}, "between 0 and 1"),
        ({"family": "gamma"}, "gaussian, binomial or poisson"),
        ({"exposure": "n"}, "log link"),
    ],
)
def test_a_bad_recipe_is_refused(arguments, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.elastic_net("y ~ x", **arguments)


def test_a_family_of_two_classes_refuses_three(penguins):
    with pytest.raises(statcv.StatcvError, match="classes"):
        statcv.cv(statcv.ridge("species ~ year", 1, "binomial"), penguins)


@pytest.mark.parametrize("family", MEANS)
def test_a_lasso_of_many_columns_with_a_copy_meets_the_optimality_conditions(family):
    x, data = simulate(family, 300, 130)
    x[:, 5] = data["x5"] = x[:, 0]
    share = (data.w / data.w.sum()).to_numpy()
    params = statcv.fit(net(family, 1, 0.01), data).coefficients.to_numpy()
    residuals = share * (data.y - MEANS[family](params[0] + x @ params[1:] + data.o)).to_numpy()
    pull = residuals @ x / np.sqrt(share @ (x - share @ x) ** 2)
    active = params[1:] != 0
    assert pull[active] == pytest.approx(0.01 * np.sign(params[1:][active]), abs=1e-6)
    assert np.abs(pull).max() <= 0.01 + 1e-6


@pytest.mark.parametrize("l1_ratio", [0, 0.05, 0.5, 1])
@pytest.mark.parametrize("family", MEANS)
def test_a_wide_path_is_optimal_on_all_columns_until_it_is_saturated(monkeypatch, family, l1_ratio):
    solved = []
    solve = PenalisedProblem.solve

    def recorded(problem, alphas):
        solved.append((problem, alphas, solve(problem, alphas)))
        return solved[-1][2]

    monkeypatch.setattr(PenalisedProblem, "solve", recorded)
    data = simulate(family, 30, 300 if l1_ratio != 0.05 else 50)[1]
    statcv.tune(net(family, l1_ratio), data.assign(copy=data.x0), k=2)
    assert len(solved) == 3
    for problem, alphas, path in solved:
        eta = path.intercepts[:, None] + path.slopes @ problem.x.T + problem.offset
        residuals = problem.share * (problem.rows.y - MEANS[family](eta))
        pull = residuals @ problem.x / alphas[:, None] - (1 - l1_ratio) * path.slopes
        active = path.slopes != 0
        assert active[-1].sum() >= 5
        assert pull[active] == pytest.approx(l1_ratio * np.sign(path.slopes[active]), abs=2e-5)
        assert (np.abs(pull[~active]) <= l1_ratio + 2e-5).all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_wide_lasso_does_not_depend_on_the_units_of_the_response(unit):
    data = simulate("gaussian", 30, 300)[1]
    plain, scaled = (
        statcv.tune(statcv.lasso("y ~ ."), data.assign(y=data.y * u), k=3).table for u in (1, unit)
    )
    assert (scaled.estimate / unit**2).tolist() == pytest.approx(plain.estimate.tolist(), rel=1e-7)


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_a_path_on_a_spectrum_converges_and_reaches_its_best_penalty(l1_ratio):
    rng = np.random.default_rng(0)
    bands = np.exp(-(np.subtract.outer(np.linspace(0, 1, 8), np.linspace(0, 1, 40)) ** 2) / 0.2)
    amounts = rng.normal(size=(120, 8))
    data = pd.DataFrame(amounts @ bands + rng.normal(0, 1e-4, (120, 40))).add_prefix("x")
    data["y"] = amounts[:, 3] + rng.normal(0, 0.1, 120)
    result = statcv.tune(statcv.elastic_net("y ~ .", l1_ratio=l1_ratio), data, k=3)
    assert not any("converge" in note for note in result.notes)
    assert result.table.estimate.min() < statcv.cv("y ~ .", data, k=3).estimate * 1.1


def test_a_wide_elastic_net_converges_on_collinear_columns_and_a_large_response():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 70)).cumsum(axis=1).cumsum(axis=1)).add_prefix("x")
    data["y"] = 1e5 * (data.x20 / data.x20.std() + rng.normal(size=60))
    result = statcv.tune(statcv.elastic_net("y ~ ."), data, [1e3, 1, 1e-3, 1e-6], k=3)
    assert not any("converge" in note for note in result.notes)


def test_a_wide_elastic_net_of_a_large_response_equals_scikit_learns():
    x, data = simulate("gaussian", 30, 1200)
    y = 1000 * data.y
    z = StandardScaler().fit_transform(x)
    reference = ElasticNet(50, l1_ratio=0.5, tol=1e-13, max_iter=10**5).fit(z, y)
    fit = statcv.fit(statcv.elastic_net("y ~ .", 50), data.drop(columns=["w", "o"]).assign(y=y))
    slopes = fit.coefficients.to_numpy()[1:] * x.std(axis=0)
    assert np.count_nonzero(slopes) > 10 * len(x)
    assert slopes == pytest.approx(reference.coef_, abs=1e-7)


def test_the_size_of_a_wide_logistic_ridge_is_the_trace_of_its_hat_matrix():
    x, data = simulate("binomial", 30, 60)
    data = data.drop(columns=["w", "o"])
    result = statcv.tune(statcv.ridge("y ~ ."), data, [0.3], k=2)
    params = result.fit().params.to_numpy()
    chance = expit(params[0] + x @ params[1:])
    z = np.column_stack([np.ones(30), StandardScaler().fit_transform(x)])
    information = z.T @ (z * (chance * (1 - chance))[:, None]) / 30
    hat = np.linalg.solve(information + np.diag([0] + [0.3] * 60), information)
    assert result.table.df[0] == pytest.approx(np.trace(hat))


@pytest.mark.parametrize("kind", [statcv.ridge, statcv.lasso, statcv.elastic_net])
def test_the_automatic_grid_reaches_the_weak_directions_of_a_wide_spectrum(kind):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(np.subtract.outer([0.3, 0.5, 0.6], np.linspace(0, 1, 120)) ** 2) / 0.02)
    amounts = rng.normal(size=(40, 3))
    baseline = rng.normal(0, 300, size=(40, 1))
    data = pd.DataFrame(baseline + amounts @ peaks + rng.normal(0, 1e-3, (40, 120))).add_prefix("x")
    table = statcv.tune(kind("y ~ ."), data.assign(y=amounts[:, 1] + baseline[:, 0] / 300), k=5).table
    assert table.estimate.min() < 0.01  # To fit the baseline alone leaves an MSE of 1.


def spectra(seed, n):
    """Smooth curves of 100 points, whose fourth band is the signal."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-(np.subtract.outer(np.linspace(0, 1, 8), np.linspace(0, 1, 100)) ** 2) / 0.2)
    amounts = rng.normal(size=(n, 8))
    curves = amounts @ bands + rng.normal(0, 3, (n, 1)) + rng.normal(0, 1e-4, (n, 100))
    return pd.DataFrame(curves).add_prefix("x"), amounts[:, 3]


@pytest.mark.parametrize("n", [70, 150])
@pytest.mark.parametrize("kind", [statcv.ridge, statcv.lasso])
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_the_automatic_path_of_a_glm_on_a_spectrum_converges_and_beats_its_null_model(family, kind, n):
    data, signal = spectra(0, n)
    if family == "cox":
        model, data = kind("Surv(y, event) ~ ."), data.assign(y=np.exp(signal), event=1)
    else:
        y = 1 * (signal > 0) if family == "binomial" else np.exp(3 + signal / 2).round()
        model, data = kind("y ~ .", family=family), data.assign(y=y)
    result = statcv.tune(model, data, k=3)
    assert not any("converge" in note for note in result.notes)
    assert np.isfinite(result.table.estimate).all()
    assert result.best["alpha"] < result.table.alpha.max() / 10


def test_a_vanishing_penalty_on_wide_rows_with_copies_fits_their_means():
    curves, signal = spectra(0, 20)
    noise = np.random.default_rng(1).normal(0, 0.1, 20)
    data = pd.concat([curves.assign(y=1e4 * (signal + sign * noise)) for sign in (1, -1)], ignore_index=True)
    fit = statcv.fit(statcv.elastic_net("y ~ .", 1e-16), data)
    assert fit.predict(curves).to_numpy() == pytest.approx(1e4 * signal, abs=100)


def test_a_square_design_is_not_taken_for_a_spectrum():
    table = statcv.tune(statcv.lasso("y ~ ."), simulate("gaussian", 60, 58)[1], k=2).table
    assert table.alpha.min() > table.alpha.max() / 1000
