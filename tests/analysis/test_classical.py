"""Nesting, the classical tests, AIC and BIC, against statsmodels' formula interface and closed forms."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import statcv
from statcv import glm, logit, negbin, ols, probit


@pytest.fixture
def auto(auto):
    return auto.reset_index(drop=True)


def pair(a, b, data, **options):
    return statcv.compare({"a": a, "b": b}, data, **{"k": 5, **options})


def classical(a, b, data, **options):
    return pair(a, b, data, **options).classical("a", "b")


def words(comparison):
    return " ".join(comparison.summary().as_text().split())


def vuong(a, b):
    z = np.sqrt(len(a)) * np.mean(a - b) / np.std(a - b, ddof=1)
    return z, 2 * stats.norm.sf(abs(z))


def normal_rows(fit):
    return stats.norm.logpdf(fit.resid, scale=np.sqrt(fit.ssr / fit.nobs))


RAW = " + ".join(f"I(horsepower**{power})" for power in range(1, 9))


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("mpg ~ horsepower + I(horsepower**2)", "mpg ~ poly(horsepower, 3)", True),
        ("mpg ~ poly(horsepower, 7)", f"mpg ~ {RAW}", True),
        (f"mpg ~ {RAW}", "mpg ~ poly(horsepower, 9)", True),
        ("mpg ~ I(weight + 100 * year)", "mpg ~ weight + year", True),
        ("mpg ~ cylinders", "mpg ~ C(cylinders)", True),
        ("mpg ~ weight", "mpg ~ ns(weight, df=3)", True),
        ("mpg ~ 0 + weight", "mpg ~ weight", True),
        ("mpg ~ 0", "mpg ~ 1", True),
        ("mpg ~ weight + offset(year)", "mpg ~ weight + year", True),
        ("mpg ~ weight", glm("mpg ~ weight + year"), True),
        ("log10(mpg) ~ weight", "log(mpg) ~ weight + year", True),
        ("I(2 * mpg + 5) ~ weight", "mpg ~ weight + year", True),
        ("I(mpg + 5) ~ 0 + weight", "mpg ~ 0 + weight + year", False),
        ("mpg ~ weight", "log(mpg) ~ weight + year", False),
        ("log1p(mpg) ~ weight", "log(mpg) ~ weight + year", False),
        ("mpg ~ weight", "mpg ~ 0 + weight + year", False),
        ("mpg ~ weight", "mpg ~ log(weight) + year", False),
        ("mpg ~ weight + offset(year)", "mpg ~ weight + horsepower", False),
        (ols("mpg ~ weight", weights="cylinders"), "mpg ~ weight + year", False),
        (glm("mpg ~ weight", "gamma"), glm("mpg ~ weight + year", "gamma", "log"), False),
        (glm("mpg ~ weight", "gaussian", "log"), glm("mpg ~ weight + year", "gamma", "log"), False),
    ],
)
def test_nesting_comes_from_the_spans(auto, small, large, nested):
    comparison = pair(small, large, auto)
    assert comparison.test("a", "b").nested is comparison.test("b", "a").nested is nested
    assert comparison.classical("a", "b").index[0] == ("F" if nested else "Vuong")


@pytest.mark.parametrize("weighted", [False, True])
def test_f_is_anovas(auto, weighted):
    formulas = "mpg ~ weight", "mpg ~ weight + C(origin)"
    weights = auto.cylinders * (auto.year > 70) if weighted else np.ones(len(auto))
    fits = [smf.wls(f, auto[weights > 0], weights=weights[weights > 0]).fit() for f in formulas]
    found = classical(*(ols(f, weights=weights) for f in formulas), auto)
    np.testing.assert_allclose(found.loc["F"], fits[1].compare_f_test(fits[0])[:2])
    assert f"2 and {fits[1].df_resid:.0f} degrees" in found.attrs["reason"]


def test_f_does_not_depend_on_the_base_of_the_log(auto):
    table = sm.stats.anova_lm(
        *(smf.ols(f"np.log(mpg) ~ weight{more}", auto).fit() for more in ("", "+ origin"))
    )
    found = classical("log10(mpg) ~ weight", "log2(mpg) ~ weight + origin", auto)
    np.testing.assert_allclose(found.loc["F"], table.loc[1, ["F", "Pr(>F)"]].astype(float))


def test_a_gamma_glm_has_the_f_of_its_deviances(auto):
    formulas, family = ("mpg ~ weight", "mpg ~ weight + origin"), sm.families.Gamma(sm.families.links.Log())
    small, large = (smf.glm(f, auto, family=family).fit(tol=1e-12) for f in formulas)
    f = (small.deviance - large.deviance) / large.scale
    found = classical(*(glm(f, "gamma", "log") for f in formulas), auto)
    np.testing.assert_allclose(found.loc["F"], (f, stats.f.sf(f, 1, large.df_resid)), rtol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        (logit, smf.logit, "I(1 * (tv_news > 3))"),
        (probit, smf.probit, "I(1 * (tv_news > 3))"),
        (statcv.mnlogit, smf.mnlogit, "party"),
        (lambda f: glm(f, "poisson"), smf.poisson, "tv_news"),
        (negbin, smf.negativebinomial, "tv_news"),
    ],
)
def test_lr_aic_and_bic_are_statsmodels(election, ours, theirs, y):
    formulas = f"{y} ~ age", f"{y} ~ age + education + self_lr"
    small, large = (theirs(f, election).fit(disp=False, maxiter=200) for f in formulas)
    comparison, lr = pair(*map(ours, formulas), election), 2 * (large.llf - small.llf)
    expected = lr, stats.chi2.sf(lr, large.df_model - small.df_model)
    np.testing.assert_allclose(comparison.classical("b", "a").loc["LR"], expected, rtol=1e-3)
    assert f"{large.aic:.1f} {large.bic:.1f}" in words(comparison)


def test_lr_warns_of_overdispersed_counts(visits):
    models = [glm(f"visits ~ {terms}", "poisson") for terms in ("1", "diseases")]
    fit = smf.glm("visits ~ diseases", visits, family=sm.families.Poisson()).fit()
    assert f"vary {fit.pearson_chi2 / fit.df_resid:.1f} times" in words(pair(*models, visits))


def test_counts_of_successes_give_the_lr_of_their_trials(election):
    election["dole"] = (election.vote == "Dole") * 1
    counts = election.groupby(["self_lr", "education"]).dole.agg(["sum", "size"]).reset_index()
    counts.columns = ["self_lr", "education", "k", "n"]
    terms = "self_lr", "self_lr + education"
    found = classical(*(glm(f"cbind(k, n - k) ~ {each}", "binomial") for each in terms), counts)
    np.testing.assert_allclose(found, classical(*(f"dole ~ {each}" for each in terms), election), rtol=1e-6)


def test_j_cox_and_vuong_of_two_least_squares_fits(auto):
    formulas = "mpg ~ horsepower", "mpg ~ weight"
    a, b = (smf.ols(f, auto).fit() for f in formulas)
    found = classical(*formulas, auto)
    # J and Cox as R's lmtest::jtest and coxtest print them.
    np.testing.assert_allclose(found.statistic[1:], [11.53463, 4.26725, -14.70836, -4.81347], atol=1e-5)
    assert found.index.tolist() == ["Vuong", "J (a)", "J (b)", "Cox (a)", "Cox (b)"]
    np.testing.assert_allclose(found.loc["Vuong"], vuong(normal_rows(a), normal_rows(b)))


def test_weighted_j_is_the_t_of_the_rivals_fitted_values(auto):
    auto["rival"] = smf.wls("mpg ~ weight + year", auto, weights=auto.cylinders).fit().fittedvalues
    both = smf.wls("mpg ~ horsepower + rival", auto, weights=auto.cylinders).fit()
    models = [ols(f, weights="cylinders") for f in ("mpg ~ horsepower", "mpg ~ weight + year")]
    np.testing.assert_allclose(
        classical(*models, auto).loc["J (a)"], (both.tvalues.rival, both.pvalues.rival)
    )


def test_likelihoods_of_y_and_its_log_meet_through_the_jacobian(auto):
    plain, logged = (smf.ols(f"{y} ~ weight", auto).fit() for y in ("mpg", "np.log(mpg)"))
    comparison, jacobian = pair("mpg ~ weight", "log(mpg) ~ weight", auto), np.log(auto.mpg)
    expected = vuong(normal_rows(plain), normal_rows(logged) - jacobian)
    np.testing.assert_allclose(comparison.classical("a", "b"), [expected])
    # As in R, the variance counts as a parameter.
    assert f"{plain.aic + 2:.1f} {plain.bic + np.log(392):.1f}" in words(comparison)
    assert f"{logged.aic + 2 + 2 * jacobian.sum():.1f}" in words(comparison)


def test_vuong_of_logit_against_probit(election):
    election["dole"] = (election.vote == "Dole") * 1
    fits = [model("dole ~ self_lr", election).fit(disp=False) for model in (smf.logit, smf.probit)]
    found = classical(logit("dole ~ self_lr"), probit("dole ~ self_lr"), election)
    np.testing.assert_allclose(found, [vuong(*(fit.model.loglikeobs(fit.params) for fit in fits))], rtol=1e-5)


def test_frequency_weights_give_the_tests_of_repeated_rows(auto):
    repeated = auto.iloc[np.arange(len(auto)).repeat(auto.origin)]
    for formulas in (("mpg ~ weight", "mpg ~ weight + acceleration"), ("mpg ~ weight", "mpg ~ horsepower")):
        found = classical(*(glm(f, freq_weights="origin") for f in formulas), auto)
        np.testing.assert_allclose(found, classical(*formulas, repeated)[:1], rtol=1e-6)


def test_poisson_is_not_called_non_nested_with_the_negative_binomial(visits):
    text = words(pair(glm("visits ~ diseases", "poisson"), negbin("visits ~ diseases"), visits))
    assert "boundary" in text
    assert "not nested" not in text


@pytest.mark.parametrize(
    ("a", "b", "options", "reason"),
    [
        ("visits ~ diseases", statcv.tree("visits ~ diseases", 0.1), {}, "unpenalised likelihood"),
        ("visits ~ diseases", statcv.ridge("visits ~ diseases", 0.1), {}, "unpenalised likelihood"),
        ("visits ~ diseases", statcv.stepwise("visits ~ diseases"), {}, "fixed in advance"),
        ("visits ~ diseases", glm("visits ~ diseases", "poisson"), {}, "not comparable"),
        ("visits ~ diseases", glm("visits ~ diseases", "tweedie"), {}, "not comparable"),
        ("visits ~ diseases", "sqrt(visits) ~ diseases", {}, "not comparable"),
        ("visits ~ diseases", "visits ~ 1", {"groups": "coinsurance"}, "withheld with groups"),
        ("visits ~ diseases", "visits ~ 1", {"k": None, "folds": statcv.folds.forward()}, "forward folds"),
        ("visits ~ diseases", "visits ~ copy", {}, "fits exactly"),
        ("I(visits > 2) ~ diseases", "I(visits > 2) ~ copy", {}, "not a regular maximum"),
    ],
)
def test_tests_and_criteria_are_withheld_where_they_do_not_hold(visits, a, b, options, reason):
    comparison = pair(a, b, visits.assign(copy=visits.visits / 3), **options)
    assert comparison.classical("a", "b").empty
    assert reason in comparison.classical("a", "b").attrs["reason"]
    is_expected = reason not in ("unpenalised likelihood", "fixed in advance")
    assert (reason in words(comparison)) == is_expected
    assert "AIC" not in comparison.summary().tables[1].columns


def test_the_summary_sets_anova_beside_cross_validation(auto):
    others = "mpg ~ weight + year", "mpg ~ year", statcv.tree("mpg ~ weight", 0.1)
    nested, rival, tree = (words(pair("mpg ~ weight", other, auto)) for other in others)
    assert "are nested" in nested
    assert "different questions" in nested
    assert "are not nested, so ANOVA does not apply" in rival
    assert "ANOVA" not in tree
    assert "nested" not in tree
