"""Small final models of every kind, and what each of them says.

The tests of saved models use them, and so does `fixtures/make_models.py`, which also runs under release
6bd1b2a. So `RELEASED` uses only what that release has. The rows come from no random generator, since the
fixtures must find the same new rows under any version of NumPy.
"""

import numpy as np
import pandas as pd

import statcv

KNOTS = [1.5, 2.5]
SIZES = {"a": 1.0, "b": 4.0, "c": 2.5, "new": 0.0}


def uniform(n, salt):
    """Numbers from 0 to 1 that look random, by whole-number arithmetic."""
    return np.array(
        [(pow(row + 2, 5 + 2 * salt, 10_007) * 7_919 % 10_007 + 0.5) / 10_007 for row in range(n)]
    )


def rows(n=72):
    x, z, noise, other = (uniform(n, salt) for salt in range(4))
    place = np.arange(n)
    g = np.array(list("abc"))[(3 * uniform(n, 4)).astype(int)]
    latent = 3 * x + (g == "a") + np.sin(place % 8) + 3 * noise
    hits = np.minimum(latent.astype(int), 5).clip(0)
    table = {
        "x": 0.5 + 3 * x,
        "z": 10 * z,
        "g": g,
        "size": pd.Categorical.from_codes(place // 2 % 3, ["small", "medium", "large"], ordered=True),
        "k": place // 3 % 3 + 1,
        "flag": other > 0.5,
        "site": [f"s{each}" for each in place % 8],
        "day": pd.Timestamp("2021-01-04") + pd.to_timedelta((700 * other).round(), unit="D"),
        "gappy": np.where(place % 7 == 3, np.nan, x + z + other / 4),
        "patchy": np.where(place % 9 == 4, None, np.where(z > 0.4, "hi", "lo")),
        "w": 1 + place % 3,
        "y": 2 + latent,
        "share": (2 + latent) / 11,
        "count": np.where(other < 0.25, 0, np.exp(latent / 2).astype(int)),
        "answer": np.where(latent > 3.4, "yes", "no"),
        "grade": np.array(["low", "mid", "top"])[np.digitize(latent, [2.7, 4])],
        "hits": hits,
        "misses": 5 - hits,
        "days": np.ceil(8 * np.exp(-x) * (1 + 6 * noise)),
        "died": other < 0.8,
    }
    data = pd.DataFrame(table)
    data["moment"] = (data["day"] + pd.to_timedelta(place % 24, unit="h")).dt.tz_localize("Asia/Tokyo")
    return data


def new_rows():
    """Rows with a new level, a new cluster and gaps among them."""
    new = rows(80).iloc[72:].copy()
    new.loc[73, "g"] = "new"
    new.loc[74, "site"] = "s9"
    new.loc[75, "patchy"] = None
    new.loc[76, "z"] = np.nan
    return new.assign(store=[f"m{each}" for each in (0, 1, 2, 3, 50, 103, 104, 999)])


def in_intervals():
    """Two rows for each subject, with another x in the second."""
    whole = rows().assign(subject=np.arange(len(rows())))
    first = whole.assign(start=0.0, days=whole.days / 2, died=False, x=whole.z)
    return pd.concat([first, whole.assign(start=whole.days / 2)], ignore_index=True)


def with_stores():
    """Rows with so many stores that their effects are absorbed."""
    return rows(315).assign(store=[f"m{each % 105}" for each in range(315)])


def fitted(model, **options):
    return lambda: statcv.fit(model, rows(), **options)


def absorbed(model):
    return lambda: statcv.fit(model, with_stores())


def validated(model, **options):
    return lambda: statcv.cv(model, rows(), k=4, **options).final


def from_statsmodels(name, formula, family=None):
    def make():
        import statsmodels.api as sm
        import statsmodels.formula.api as smf

        options = {} if family is None else {"family": family(sm.families)}
        return statcv.fit(getattr(smf, name)(formula, rows(), **options).fit())

    return make


def from_dask(model, **options):
    def make():
        import dask.dataframe as dd

        data = dd.from_pandas(rows()[["x", "z", "g", "y", "answer"]], npartitions=2)
        return statcv.cv(model, data, k=3, **options).final

    return make


def after_results(model):
    def make():
        final = statcv.fit(model, rows())
        final.results()
        return final

    return make


def with_own_function():
    def doubled(values):
        return 2 * np.sqrt(values)

    return statcv.fit("y ~ doubled(x) + g", rows())


def with_estimator():
    from sklearn.linear_model import LogisticRegression

    return statcv.fit(statcv.estimator("answer ~ x + g", LogisticRegression()), rows())


def with_imputer():
    from sklearn.impute import SimpleImputer

    return statcv.fit("y ~ x + gappy", rows(), missing=SimpleImputer())


def with_custom_model():
    model = statcv.custom("y ~ x", lambda d: np.polyfit(d.x, d.y, 1), lambda b, new: np.polyval(b, new.x))
    return statcv.fit(model, rows())


def with_statcv_inside():
    model = statcv.custom("y ~ x", lambda d: statcv.fit("y ~ ns(x, 2)", d), lambda f, new: f.predict(new))
    return statcv.fit(model, rows())


SURVIVAL = "Surv(days, died) ~ x + g"
RELEASED = {
    "formula": fitted("y ~ x * g + size + flag"),
    "ols": after_results(statcv.ols("y ~ x + I(2 * x) + g", weights="w")),
    "glm": fitted(statcv.glm("count ~ x + g", "poisson", exposure="w")),
    "glm_gamma": fitted(statcv.glm("y ~ x + offset(log(w) / 100)", "gamma")),
    "glm_trials": fitted(statcv.glm("cbind(hits, misses) ~ x", "binomial", "cloglog")),
    "logit": fitted(statcv.logit("answer ~ x + g"), threshold=0.3, positive="no"),
    "probit": fitted(statcv.probit("flag ~ x + z")),
    "mnlogit": fitted(statcv.mnlogit("grade ~ x + g")),
    "mnlogit_weighted": after_results(statcv.mnlogit("grade ~ x", weights="w")),
    "ordinal": fitted(statcv.ordinal("grade ~ x + g", levels=["low", "mid", "top"])),
    "negbin": fitted(statcv.negbin("count ~ x + g")),
    "gam": fitted(statcv.gam("y ~ s(x, k=4, bs='cr', by=flag) + s(z, k=4, bs='cc') + g")),
    "zero_inflated": fitted(statcv.zero_inflated("count ~ x + g | z")),
    "hurdle": fitted(statcv.hurdle("count ~ x + offset(log(w))", family="negbin")),
    "beta": fitted(statcv.beta("share ~ x + g")),
    "quantile": fitted(statcv.quantile("log(y) ~ x + g", q=0.8), scale="original"),
    "ridge": fitted(statcv.ridge("y ~ x + z + g", alpha=0.1)),
    "lasso": fitted(statcv.lasso("answer ~ x + z + g")),
    "elastic_net": fitted(statcv.elastic_net("count ~ x + z", alpha=0.05, family="poisson")),
    "tree": fitted(statcv.tree("y ~ x + g + day", alpha=0.05, min_split=8, min_leaf=4)),
    "tree_of_classes": fitted(statcv.tree("grade ~ x + g", min_split=8, min_leaf=4)),
    "stepwise": fitted(statcv.stepwise("y ~ poly(z, 2) + x + g + flag")),
    "cox": fitted(statcv.cox(SURVIVAL)),
    "cox_with_strata": fitted(statcv.cox("Surv(days, died) ~ x + I(2 * x) + strata(g) + offset(z / 10)")),
    "aft": fitted(statcv.aft(SURVIVAL)),
    "aft_lognormal": fitted(statcv.aft(SURVIVAL, "lognormal")),
    "aft_loglogistic": fitted(statcv.aft(SURVIVAL, "loglogistic")),
    "aft_exponential": fitted(statcv.aft(SURVIVAL, "exponential")),
    "mixed": fitted(statcv.mixed("log(y) ~ x + (x | site) + (1 | k)"), scale="original"),
    "mixed_poisson": fitted(statcv.mixed("count ~ x + (1 | site)", family="poisson")),
    "mixed_binomial": fitted(statcv.mixed("answer ~ x + (1 | site)", family="binomial")),
    "robust": fitted(statcv.robust("y ~ x + g")),
    "absorbed": absorbed("y ~ x + g + store"),
    "one_class": fitted(statcv.glm("flag ~ x", "binomial", weights=1.0 * rows()["flag"])),
    "tuned_threshold": fitted(statcv.tuned(statcv.logit("answer ~ x"), {"threshold": [0.2, 0.6]}, k=3)),
    "best_of": fitted(statcv.best_of(["y ~ z", "log(y) ~ x + g"], k=3), scale="original"),
    "best_of_classes": fitted(statcv.best_of(["answer ~ x", statcv.tree("answer ~ z", alpha=0.1)], k=3)),
    "best_of_survival": fitted(statcv.best_of([statcv.cox(SURVIVAL), statcv.aft(SURVIVAL)], k=3)),
    "square_root": fitted("sqrt(y) ~ x", scale="original"),
    "power": fitted("I((y^0.3 - 1) / 0.3) ~ x", scale="original"),
    "splines": fitted("y ~ bs(x, knots=KNOTS, degree=2) + ns(z, 3) + rcs(gappy, 3)"),
    "polynomials": fitted("y ~ poly(x, z, degree=2) + poly(k, 2, raw=TRUE) + scale(w) + boxcox(gappy)"),
    "patsy": fitted("y ~ center(w) + standardize(k) + cr(x, df=3, constraints='center') + cc(z, df=3)"),
    "tensor": fitted("y ~ te(cr(x, df=3), cr(z, df=3), constraints='center')"),
    "contrasts": fitted("y ~ C(g, Sum) + C(k, Treatment(2)) + C(size, Poly) + C(flag, [[-1], [2]])"),
    "factors": fitted("y ~ cut(x, c(0, 1, 2, 9)) + relevel(site, 's3') + as.numeric(size) + I(k %in% 2:3)"),
    "arithmetic": fitted(
        "y ~ np.log1p(x) + round(z, 1) + ifelse(x > 2 & flag, 1, 0) + g.map(SIZES) + abs(k - 2)"
    ),
    "dates": fitted("y ~ day + I(day > as.Date('2022-01-01')) + quarters(day) + moment.dt.hour"),
    "median": fitted("y ~ x + gappy + patchy + z + day", missing="median"),
    "iterative": fitted("y ~ x + gappy + patchy + z", missing="iterative"),
    "validated": validated(statcv.ols("log(y) ~ x + g", weights="w"), scale="original"),
    "validated_mixed": validated("y ~ x + (1 | site)"),
    "imported": from_statsmodels("ols", "y ~ np.log(x) + C(k) + bs(z, df=4) + Q('w')"),
    "imported_glm": from_statsmodels("glm", "y ~ x + g", lambda f: f.Gamma(f.links.Log())),
    "imported_power": from_statsmodels("glm", "y ~ x", lambda f: f.Tweedie(f.links.Power(0.3), 1.4)),
    "imported_negbin": from_statsmodels("glm", "count ~ x", lambda f: f.NegativeBinomial(alpha=0.7)),
    "dask": from_dask("answer ~ scale(x) + poly(z, 2) + g"),
    "dask_ridge": from_dask(statcv.ridge("y ~ x + g", alpha=0.1)),
    "own_function": with_own_function,
    "estimator": with_estimator,
    "imputer": with_imputer,
    "custom": with_custom_model,
    "custom_with_statcv": with_statcv_inside,
}
"""A function for each name, which makes a final model."""
LATER = {
    "summaries": fitted(
        "y ~ I(x - mean(x)) + cut(z, quantile(z), include.lowest=TRUE) + factor(w > median(w))"
    ),
    "forest": lambda: statcv.fit(statcv.forest("answer ~ x + gappy + g", trees=3), rows()),
    "boosting": lambda: statcv.fit(statcv.boosting("grade ~ x + gappy + g", trees=3), rows()),
    "lasso_of_classes": lambda: statcv.fit(statcv.lasso("grade ~ x + z + g", 0.02), rows()),
    "searched": lambda: statcv.fit(statcv.search("y ~ x + z + g + gappy"), rows()),
    "marked_gaps": fitted("log(y, smear=TRUE) ~ x + rcs(x, 3, linear=FALSE) + gappy + is.na(gappy)"),
    "competing_risks": lambda: statcv.fit(
        statcv.cox("Surv(days, died * (1 + (z > 0))) ~ x + strata(answer)", cause=2), rows()
    ),
    "penalised_cox": lambda: statcv.fit(statcv.elastic_net("Surv(days, died) ~ x + z + g", 0.05), rows()),
    "changing_predictors": lambda: statcv.fit("Surv(start, days, died) ~ x", in_intervals()),
    "forecast": lambda: (
        statcv.cv(
            "log(y) ~ log(y.shift(1)) + y.shift(2).rolling(3).mean() + x",
            rows(),
            folds=statcv.folds.forward(initial=30, horizon=8, step=2),
        ).final
    ),
    "naive": lambda: statcv.fit(statcv.naive("y", 3), rows(), folds=statcv.folds.forward()),
    "surfaces": fitted("y ~ s(x, w + k / 4, k=5) + te(z, w, k=3)"),
    "smooth_and_clusters": fitted("y ~ s(z, bs='cc', k=5, period=(0, 10)) + (1 | site)"),
    "absorbed_negbin": absorbed(statcv.negbin("count ~ x + g + store")),
    "mixed_negbin": lambda: statcv.fit(statcv.mixed("count ~ x + (1 | site)", "negbin"), rows()),
}
"""Those that the release could not make."""
NEED_TRUST = ("own_function", "estimator", "imputer", "custom", "custom_with_statcv")


def said(final, intervals=True):
    """All that a final model says of `new_rows` and of itself, as plain values. A refusal is left out."""
    new = new_rows()
    questions = {
        "predicted": lambda: final.predict(new),
        "probabilities": lambda: final.predict(new, probabilities=True),
        "survival": lambda: final.predict(new, times=[5, 12]),
        "coefficients": lambda: final.coefficients.to_frame("coefficient").T,
    }
    if intervals:
        questions["interval"] = lambda: final.predict(new, interval=0.8)
    answers = {"summary": final.summary().as_text()}
    for name, question in questions.items():
        try:
            table = pd.DataFrame(question())
        except statcv.StatcvError:
            continue
        cells = table.astype(object).where(table.notna(), None)
        answers[name] = {str(column): cells[column].tolist() for column in cells}
    return answers


def assert_says(final, expected, intervals=True):
    """Check that a final model says what is ``expected``: the same words, and numbers to ten digits."""
    found = said(final, intervals)
    assert found.keys() == expected.keys()
    assert found["summary"] == expected["summary"]
    for name in expected.keys() - {"summary"}:
        tables = pd.DataFrame(found[name]), pd.DataFrame(expected[name])
        pd.testing.assert_frame_equal(*tables, rtol=1e-10, atol=1e-12, obj=name)
