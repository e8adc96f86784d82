"""Additive models, against mgcv and against what any penalised spline must satisfy."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.stats import norm

import statcv
from statcv.cli import main
from statcv.numerics.linear.splines import penalised_curves
from statcv.numerics.solvers import smoothness

R = json.loads((Path(__file__).parents[1] / "oracles" / "gam.json").read_text())
DATA, NEW = pd.DataFrame(R["data"]), pd.DataFrame(R["new"])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore:.*far outside the range")
@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['formula']}, {case['link']}")
def test_the_fit_is_mgcvs(case):
    model = statcv.gam(
        case["formula"], case["family"], case["link"], weights="w" if case["weighted"] else None
    )
    final = statcv.fit(model, DATA)
    new = NEW
    if "'cc'" in case["formula"]:  # mgcv wraps any value into the training range
        new = NEW.assign(hour=DATA.hour.min() + (NEW.hour - DATA.hour.min()) % np.ptp(DATA.hour))
    predicted = pd.DataFrame(final.predict(new, probabilities=case["family"] == "binomial")).iloc[:, -1]
    results = final.results()
    assert_allclose(predicted, case["predicted"], 2e-4, 1e-4)
    assert_allclose(results.edf, case["edf"], atol=1e-3)
    assert_allclose([results.params.iloc[0], results.bse.iloc[0]], case["intercept"], 2e-4)
    assert results.dispersion == pytest.approx(case["dispersion"], 1e-4)
    if case["ends"]:
        assert_allclose(next(iter(results.smooths.values())).iloc[[0, -1]], case["ends"], 2e-4, 1e-4)


@pytest.mark.parametrize("term", ["s(day, bs='cc')", "cc(day, df=6, constraints='center')"])
def test_a_cycle_that_the_training_rows_do_not_cover_needs_its_period(term):
    day = np.random.default_rng(7).uniform(45, 320, 300)
    data = pd.DataFrame({"day": day, "y": 10 * np.cos(2 * np.pi * (day - 200) / 365) + np.sin(day * 99)})
    winter = {"day": [1.0, 360.0]}
    result = statcv.cv(f"y ~ {term}", data)
    with pytest.raises(statcv.StatcvError, match="as its period") as refusal:
        result.predict(winter)
    remedy = str(refusal.value).partition("as in ")[2].partition(".")[0]
    assert_allclose(statcv.fit(f"y ~ {remedy}", data).predict(winter), [-9.6, -9.3], atol=1)


@pytest.mark.parametrize(("y", "family", "link"), [("y", "gaussian", None), ("size", "gamma", "log")])
def test_the_criterion_has_the_derivatives_that_the_search_uses(y, family, link, monkeypatch):
    seen, minimise = [], smoothness.Criterion.minimise
    monkeypatch.setattr(smoothness.Criterion, "minimise", lambda self: seen.append(self) or minimise(self))
    statcv.fit(statcv.gam(f"{y} ~ s(x) + s(z)", family, link, weights="w"), DATA)
    criterion, logs = seen[0], np.array([-7.0, -5.0])
    gradient, hessian, _, _ = criterion.derivatives(criterion.at(logs))
    pairs = [(criterion.at(logs + step), criterion.at(logs - step)) for step in 1e-3 * np.eye(2)]
    assert_allclose(gradient, [(up.value - down.value) / 2e-3 for up, down in pairs], 1e-5)
    bends = [(criterion.derivatives(up)[0] - criterion.derivatives(down)[0]) / 2e-3 for up, down in pairs]
    assert_allclose(hessian, bends, atol=1e-5 if link is None else 5e-3)


@pytest.mark.parametrize("count", [30, 600, 5000])
def test_a_thin_plate_basis_spans_the_leading_eigenfunctions(count):
    points = np.sort(np.random.default_rng(0).normal(size=count))
    points = np.interp(points, points[[0, -1]], [-1, 1])
    knots = points[np.linspace(0, count - 1, min(count, 2000)).round().astype(int)]
    kernel = np.abs(knots[:, None] - knots) ** 3
    vectors = np.random.default_rng(1).normal(size=(len(knots), 16))
    for _ in range(8):
        vectors = np.linalg.qr(kernel @ vectors)[0]
    values, turn = np.linalg.eigh(vectors.T @ kernel @ vectors)
    vectors = vectors @ turn[:, np.argsort(-np.abs(values))]
    lines = np.vander(knots, 2)
    expected = kernel @ vectors[:, :8] @ np.linalg.svd(lines.T @ vectors[:, :8])[2][2:].T
    own = np.hstack([lines, penalised_curves(points, "tp", 8)[0](knots)])
    assert np.abs(own @ np.linalg.lstsq(own, expected, rcond=None)[0] - expected).max() < 1e-5 * np.ptp(
        expected
    )


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_straight_truth_gets_the_straight_line(noise):
    wobble = noise * (-1.0) ** DATA.x.rank(method="first")
    data = DATA.assign(y=2 * DATA.x + wobble)
    final = statcv.fit("y ~ s(x)", data)
    assert_allclose(final.predict(data), statcv.fit("y ~ x", data).predict(data), atol=1e-7)
    assert final.results().edf.iloc[0] == pytest.approx(1, abs=1e-4)


@settings(max_examples=5)
@given(st.sampled_from(["tp", "cr", "cc"]), st.integers(-12, 12), st.integers(-12, 12), st.integers(0, 99))
def test_units_and_the_order_of_rows_change_nothing(basis, x_power, y_power, seed):
    formula = f"y ~ s(x, bs='{basis}') + z"
    changed = DATA.assign(x=(1e4 - DATA.x) * 10.0**x_power, y=(DATA.y + 1e5) * 10.0**y_power)
    found = statcv.fit(formula, changed.sample(frac=1, random_state=seed)).predict(changed)
    assert_allclose(found / 10.0**y_power - 1e5, statcv.fit(formula, DATA).predict(DATA), atol=1e-5)


def test_counts_are_the_expanded_table():
    data = DATA.assign(n=DATA.hits + 1)
    counted = statcv.fit(statcv.gam("size ~ s(x)", "gamma", freq_weights="n"), data)
    expanded = statcv.fit(statcv.gam("size ~ s(x)", "gamma"), data.loc[data.index.repeat(data.n)])
    assert_allclose(counted.results().smooths["s(x)"], expanded.results().smooths["s(x)"], atol=1e-6)


def test_the_log_score_is_the_normal_density_with_the_training_dispersion():
    train, test = DATA[:100], DATA[100:]
    final = statcv.fit("y ~ s(x)", train)
    spread = np.sqrt(((train.y - final.predict(train)) ** 2).sum() / (99 - final.results().edf.sum()))
    expected = -norm.logpdf(test.y, final.predict(test), spread).mean()
    assert statcv.cv("y ~ s(x)", train, test=test, metric="log_score").estimate == pytest.approx(expected)


def test_a_grid_tunes_k_and_classical_tests_are_withheld():
    assert statcv.tune("y ~ s(x, k=most)", DATA, {"most": [3, 8]}, k=3).best == {"most": 8}
    tests = statcv.compare(["y ~ s(x)", "y ~ x"], DATA, k=3).classical("y ~ s(x)", "y ~ x")
    assert "Classical tests need two unpenalised likelihood models" in tests.attrs["reason"]


def test_a_new_level_gets_the_average_of_the_levels():
    final, shares = statcv.fit("y ~ g + s(x, by=g)", DATA), DATA.g.value_counts(normalize=True)
    with pytest.warns(statcv.StatcvWarning, match="training rows lack"):
        found = final.predict(DATA.assign(g="new"))
    assert_allclose(found, sum(share * final.predict(DATA.assign(g=g)) for g, share in shares.items()))


@pytest.mark.parametrize("left", ["I(x > 0.5)", "I(abs(x - 0.5) < 0.2)"])
def test_separation_gives_finite_predictions_and_a_note(left):
    with pytest.warns(statcv.StatcvWarning, match="Separation in"):
        result = statcv.cv(f"{left} ~ s(copy)", DATA.assign(copy=DATA.x), k=2, metric="brier")
    assert result.estimate < 0.05


def test_a_fold_with_too_few_values_gets_a_smaller_basis_and_a_note():
    with pytest.warns(statcv.StatcvWarning, match="than basis functions for s\\(rare\\)"):
        result = statcv.cv("y ~ s(rare)", DATA.assign(rare=[9, *(DATA.hour[1:] % 9)]), k=2)
    assert np.isfinite(result.estimate)


def test_a_pickled_model_draws_its_smooths_with_their_bands_and_dates():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.x * 1000, unit="D")
    final = pickle.loads(pickle.dumps(statcv.fit("y ~ s(day) + g + s(z, by=g)", DATA.assign(day=days))))
    results, first = final.results(), final.plot()
    curve = results.smooths["s(day)"]
    assert_allclose(results.edf, statcv.fit("y ~ s(x) + g + s(z, by=g)", DATA).results().edf, atol=1e-4)
    assert abs(curve.index[0] - days.min()) < pd.Timedelta("1s")
    assert_allclose(first.lines[0].get_ydata(), curve.effect)
    top = first.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx((curve.effect + 1.96 * curve.se).max())
    assert [len(ax.collections) for ax in first.figure.axes] == [1, 3]
    assert final.plot(term="s(z,by = g)").get_xlabel() == "z"
    assert f"{results.edf['s(z, by=g)[b]']:.2f}" in final.summary().as_text()
    with pytest.raises(statcv.StatcvError, match="2 smooths, and ax holds one"):
        final.plot(first)


def test_bands_are_withheld_for_dependent_rows_and_other_models_have_no_smooths():
    assert not statcv.cv("y ~ s(x)", DATA, groups="hour", k=2).plot(kind="smooths").collections
    with pytest.raises(statcv.StatcvError, match="no smooths to draw"):
        statcv.fit("y ~ x", DATA).plot()


def test_the_report_shows_the_smooths(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    words = ["cv", str(tmp_path / "data.csv"), "y ~ s(x) + g", "-k", "2", "--output"]
    assert CliRunner().invoke(main, [*words, str(tmp_path / "report.html")]).exit_code == 0
    page = (tmp_path / "report.html").read_text()
    assert "What s(x) adds to the equation" in page
    assert "effective degrees of freedom" in page


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y ~ s(hits)", "10 basis functions, but hits has only 6 distinct values. Give k=6 or less"),
        ("y ~ s(g)", "needs numbers or dates, but g holds labels"),
        ("y ~ s(poly(x, 2))", "needs one number per row"),
        ("y ~ s(x, k=2)", "k in .* at least 3"),
        ("y ~ s(x, k=4.5)", "k in .* whole number"),
        ("y ~ s(x, k=z)", "k in .* whole number"),
        ("y ~ s(x, k=3, bs='cc')", "at least 4"),
        ("y ~ s(x, bs='ps')", "bs in .* must be 'tp'"),
        ("y ~ s(x, fx=TRUE)", "has fx="),
        ("y ~ s(x, 5)", "must be named once"),
        ("y ~ s(x, by='g')", "without quotes"),
        (statcv.mixed("y ~ s(x) + (1 | g)"), "statcv.gam"),
        ("y ~ s(x, k=100, by=factor(hour))", "the limits are 2,000 coefficients"),
        ("g ~ s(x)", "gam takes at most two classes"),
        (statcv.stepwise("y ~ s(x) + z"), r"stepwise cannot fit s\(x\)"),
    ],
)
def test_bad_smooths_are_refused(model, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.cv(model, DATA)


def test_a_data_set_named_s_is_no_part_of_the_model(tmp_path):
    s = statcv.datasets.load("auto")
    statcv.cv("mpg ~ s(weight)", s, k=2).save(tmp_path / "run.json")
    assert json.loads((tmp_path / "run.json").read_text())["recipe"]["models"][0][1]["variables"] == {}
