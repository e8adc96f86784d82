"""What sums over partitions cannot give is refused by name."""

import re

import numpy as np
import pandas as pd
import pytest
from partitioned.same import split, table
from sklearn.linear_model import LinearRegression

import statcv
from statcv import cv
from statcv.models import BY_NAME
from statcv.partitioned import study, survey

DATA = table(300).assign(
    event=lambda data: data["y"] > 0, grade=lambda data: pd.cut(data["y"], 3, labels=["low", "mid", "high"])
)
PARTS = split(DATA, 2)
TAKEN = {"ols", "glm", "logit", "probit", "ridge"}


def refused(what):
    return pytest.raises(statcv.StatcvError, match=f"With a Dask DataFrame.*{re.escape(what)}.*not available")


@pytest.mark.parametrize("kind", sorted(BY_NAME.keys() - TAKEN))
def test_every_other_kind_of_model(kind):
    with refused(f"the model {kind}("):
        cv(BY_NAME[kind].make("y" if kind == "naive" else "y ~ x"), PARTS)


@pytest.mark.parametrize(
    ("model", "what"),
    [
        ("y ~ x + (1 | firm)", "the term (1 | firm)"),
        (statcv.glm("count ~ s(z)", "poisson"), "the term s(z)"),
        ("y ~ x + strata(g)", "the term strata(g)"),
        ("Surv(cost, event) ~ x", "the survival response Surv(cost, event)"),
        ("grade ~ x", "more than two classes, as grade has"),
        ("g ~ x", "more than two classes, as g has"),
        ("scale(y) ~ x", "the response scale(y)"),
        *(
            (f"y ~ {term}", f"the term {term}")
            for term in (
                "ns(z, 3)",
                "rcs(z, 3)",
                "boxcox(z)",
                "poly(scale(z), 2)",
                "I(scale(z) > 0)",
                "I(z - median(z))",
            )
        ),
        (statcv.ridge("y ~ x"), "a choice inside each training set"),
        (statcv.tuned("y ~ poly(z, d)", {"d": [1, 2]}), "a choice inside each training set"),
        (statcv.ridge("y ~ x + z", 1, unpenalised=["x"]), "unpenalised="),
        (statcv.glm("count ~ x", "poisson", freq_weights="trials"), "freq_weights="),
        (statcv.ols("y ~ x", weights=np.ones(300)), "weights= as values"),
        (statcv.estimator("y ~ x", LinearRegression()), "the model LinearRegression"),
        (statcv.custom("y ~ x", len, len), "the model custom"),
    ],
)
def test_models_and_terms(model, what):
    with refused(what):
        cv(model, PARTS)


@pytest.mark.parametrize(
    ("options", "what"),
    [
        ({"metric": ["mse", "median_ae"]}, "the metric median_ae"),
        ({"metric": "auc"}, "the metric auc"),
        ({"test": DATA}, "test="),
        ({"repeats": 2}, "repeats="),
        ({"k": "loo"}, "leave-one-out"),
        ({"k": 201}, "more than 200 folds"),
        ({"stratify": "g"}, "stratify="),
        ({"folds": statcv.folds.bootstrap(5)}, "folds= as a plan"),
        ({"groups": DATA["firm"]}, "groups= as values"),
        ({"missing": "median"}, "missing="),
        ({"n_jobs": 2}, "n_jobs="),
        ({"progress": True}, "progress=True"),
        ({"scale": "original"}, "its original scale"),
    ],
)
def test_options(options, what):
    with refused(what):
        cv("log(cost) ~ x", PARTS, **options)


def test_one_such_model_stops_a_comparison_or_a_search():
    with refused("the term s(z)"):
        statcv.compare(["y ~ x", "y ~ s(z)"], PARTS)
    with refused("its original scale"):
        statcv.compare(["cost ~ x", "log(cost) ~ x"], PARTS)
    with refused("the model elastic_net"):
        statcv.tune(statcv.elastic_net("y ~ x"), PARTS, {"l1_ratio": [0, 0.5]})
    with refused("more than 1,000 candidates"):
        statcv.tune(statcv.ridge("y ~ x"), PARTS, {"alpha": np.arange(1, 1002)})


def test_what_needs_the_rows_after_the_run(tmp_path):
    result = cv("count ~ x", PARTS, k=2)
    for what, ask in {
        "importance": result.importance,
        "the learning curve": result.learning_curve,
        "the held-out rows": result.calibration,
        "a breakdown by a column": lambda: result.by("g"),
        "a fold's fit": lambda: result.fit(1),
        "the adjusted estimate": lambda: result.adjusted,
        "a prediction interval": lambda: result.predict(DATA.head(), interval=0.9),
        "the plot of the folds": lambda: result.plot(kind="folds"),
        "saving the run": lambda: result.save(tmp_path / "run.json"),
    }.items():
        with refused(what):
            ask()
    with pytest.raises(statcv.StatcvError, match=r"need the training rows.*Dask DataFrame"):
        result.final.results()


def test_other_verbs_name_those_that_take_it():
    with pytest.raises(statcv.StatcvError, match="only be the data of cv, compare or tune"):
        statcv.fit("y ~ x", PARTS)


@pytest.mark.parametrize("term", ["name", "factor(number)"])
@pytest.mark.parametrize("levels", [3_000, 20_000])
def test_a_factor_of_many_levels_is_refused_before_any_design_is_made(levels, term, monkeypatch):
    monkeypatch.undo()
    monkeypatch.delattr(study, "prepare_run")
    number = np.arange(2 * levels) % levels
    data = pd.DataFrame({"y": np.sin(np.arange(2 * levels)), "number": number, "name": number.astype(str)})
    with refused(f"the term {term}, which has more than 1,000 columns"):
        cv(f"y ~ {term}", split(data, 2))


def test_terms_that_together_have_too_many_columns(monkeypatch):
    monkeypatch.undo()
    rows = np.arange(4 * survey.SAMPLE_ROWS)
    with refused("more than 1,000 columns"):
        cv("y ~ factor(a) + factor(b)", split(pd.DataFrame({"y": rows, "a": rows % 601, "b": rows % 599})))


@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        ("y ~ I(1 / (z - 3))", {"z": 3.0}, "undefined or infinite in row 250 and perhaps others"),
        (statcv.glm("count ~ z", "poisson"), {"count": -1}, "negative count in row 250"),
        ("cbind(wins, trials - wins) ~ z", {"wins": 5, "trials": 4}, "negative count in row 250"),
        (statcv.ols("y ~ z", weights="w"), {"w": -1.0}, "not negative, but 'w' is not in row 250"),
    ],
)
def test_one_bad_row_is_found_and_named(model, value, message):
    data = DATA.copy()
    data.loc[250, list(value)] = list(value.values())
    with pytest.raises(statcv.StatcvError, match=message):
        cv(model, split(data, 2))


def test_no_rows_or_no_complete_rows():
    with pytest.raises(statcv.StatcvError, match="no rows"):
        cv("y ~ x", PARTS[PARTS["z"] < 0])
    with pytest.raises(statcv.StatcvError, match="No row is complete"):
        cv("y ~ x", split(DATA.assign(x=np.nan)))
