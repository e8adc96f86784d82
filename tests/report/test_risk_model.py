"""The report of a risk model: its equation must give the model's own predictions when worked by hand."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from patients import in_pieces, patients
from scipy.special import ndtr

import statcv
from statcv.jobs.output import rendered
from statcv.render.content import Table
from statcv.render.document import Paragraph
from statcv.report import final_model, risk_model

DATA = patients().assign(
    case=lambda table: np.where(table.life < 4, "ill", "well"),
    year=lambda table: 2000 + 8 * table.z,
    size=lambda table: np.exp(np.cos(table.id) + table.x / 2),
    h=lambda table: table.id % 2 == 0,
)
FUNCTIONS = {"max": np.maximum, "exp": np.exp, "log": np.log, "pnorm": ndtr}


def blocks_of(result):
    blocks = list(risk_model.section(result))
    code = [block.text for block in blocks if isinstance(block, Paragraph) and block.look == "code"]
    text = " ".join(block.text for block in blocks if isinstance(block, Paragraph))
    return "".join(code), [block for block in blocks if isinstance(block, Table)], text


def worked_out(code, **values):
    """Evaluate an equation's statements on the rows. They are returned by name, and the last as chance."""
    known = {**FUNCTIONS, **{name: DATA[name].to_numpy() for name in DATA}, **values}
    for name, formula in re.findall(r"^(\S.*?) = (.*(?:\n  [+-].*)*)", code, re.MULTILINE):
        known[name] = known["chance"] = eval(formula.replace("\n", "").replace("^", "**"), known)
    return known


@pytest.mark.parametrize(
    "terms",
    [
        "rcs(x, 4) + g + h",
        "ns(year, 3) * g + scale(z):h",
        "bs(year, df=5) + poly(x, 3) + C(g, Sum)",
        "poly(x, 2, raw=TRUE):g + boxcox(size) + offset(z / 3)",
        "rcs(log(size), 3, linear=FALSE) + I(x + z) + factor(site) - 1",
        "rcs(x, 3):ns(z + 1, 2) + I(2 * x) + x",
    ],
)
@pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
def test_the_equation_of_two_classes_gives_their_probabilities(terms):
    result = statcv.cv(f"case ~ {terms}", DATA, k=2, positive="ill")
    expected = result.predict(DATA, probabilities=True).iloc[:, 0]
    assert_allclose(worked_out(blocks_of(result)[0])["chance"], expected, atol=1e-5)


@pytest.mark.parametrize("make", [statcv.cox, lambda formula: statcv.lasso(formula, 0.02)])
def test_a_cox_equation_with_its_baseline_survival_gives_the_chances(make):
    result = statcv.cv(
        make("Surv(time, died) ~ rcs(x, 3) + offset(z / 3) + strata(g) + strata(h)"),
        DATA,
        k=2,
        metric="brier(4)",
    )
    code, tables, _ = blocks_of(result)
    baseline = {(g, h, time): float(survival) for g, h, time, survival in tables[-1].rows}
    at_four = np.array([baseline[g, str(h), "4"] for g, h in zip(DATA.g, DATA.h, strict=True)])
    found = worked_out(code.replace("(baseline survival at that time)", "S"), S=at_four)["chance"]
    assert_allclose(found, 1 - result.predict(DATA, times=4)[4], atol=1e-5)


@pytest.mark.parametrize("distribution", ["weibull", "lognormal", "loglogistic", "exponential"])
def test_an_aft_equation_gives_the_chances(distribution):
    result = statcv.cv(statcv.aft("Surv(time, died) ~ x + g", distribution), DATA, k=2)
    found = worked_out(blocks_of(result)[0], time=4)["chance"]
    assert_allclose(found, 1 - result.predict(DATA, times=4)[4], atol=1e-6)


def test_the_steps_for_competing_risks_come_close_to_the_chances():
    result = statcv.cv(statcv.cox("Surv(time, status) ~ x + z", cause=2), DATA, k=2, metric="brier(5)")
    code, tables, _ = blocks_of(result)
    known = worked_out(code.partition("Start with")[0])
    free, chance = 1, 0
    for first, second in np.diff(np.array(tables[-1].rows, dtype=float)[:, 1:], axis=0, prepend=0):
        h1 = first * np.exp(known["LP1"])
        h = h1 + second * np.exp(known["LP2"])
        chance, free = chance + free * (1 - np.exp(-h)) * h1 / h, free * np.exp(-h)
    assert_allclose(chance, result.predict(DATA, times=5)[5], atol=0.01)


def test_a_sparse_model_lists_only_what_it_kept():
    result = statcv.cv(statcv.lasso("Surv(time, died) ~ x + rcs(fold + id, 3) + site", 0.15), DATA, k=2)
    said = [blocks_of(result)[0]]
    for block in list(final_model.section(result))[2:]:
        said.append(str(block.rows) if isinstance(block, Table) else getattr(block, "text", ""))
    assert "* x" in said[0]
    assert not re.search("site|fold", " ".join(said))


def test_it_counts_the_events_and_says_what_became_of_missing_values():
    data = DATA.assign(x=DATA.x.mask(DATA.id < 30), case=DATA.case.mask(DATA.id >= 290))
    _, tables, text = blocks_of(statcv.cv("case ~ x", data, missing="median", positive="ill"))
    median = data.x[:290].median()
    assert tables[0].rows == (
        ("x", f"filled with {median:.6g}", "30 (10.0%)"),
        ("case", "rows dropped", "10 (3.3%)"),
    )
    assert f"Of the 290 rows, {(data.case == 'ill').sum()} " in text


def test_a_bootstraps_measures_are_corrected_whether_or_not_they_were_asked_for():
    plan, metrics = statcv.folds.bootstrap(20), ["auc", "calibration_slope", "calibration_intercept", "brier"]
    asked, unasked = (
        statcv.cv("case ~ x * z * g", DATA, folds=plan, metric=each) for each in (metrics, "brier")
    )
    assert blocks_of(unasked)[1] == blocks_of(asked)[1]
    assert float(blocks_of(asked)[1][0].rows[0][1]) == pytest.approx(asked.estimate, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "options", "why"),
    [
        (statcv.tree("case ~ x", 0.01), {}, "not a plain sum"),
        ("case ~ s(x)", {}, "not a plain sum"),
        ("case ~ cr(x, df=3) - 1", {}, "has no short form"),
        ("Surv(time, died) ~ x + strata(site)", {"cluster": "site"}, "would name the groups"),
    ],
)
def test_an_equation_that_cannot_be_written_says_why(model, options, why):
    code, _, text = blocks_of(statcv.cv(model, DATA, k=2, **options))
    assert not code
    assert why in text


def test_predictors_that_change_get_no_baseline_and_numbers_no_section(tmp_path):
    result = statcv.cv("Surv(start, time, died) ~ x + dose", in_pieces(DATA), groups="id", k=2)
    code, tables, _ = blocks_of(result)
    assert "hazard" in code
    assert [row[0] for row in tables[-1].rows] == ["C index"]
    for ending in ("html", "xlsx", "docx"):
        statcv.write_report(result, tmp_path / f"report.{ending}", importance=False)
    assert not list(risk_model.section(statcv.cv("x ~ z", DATA)))


@pytest.mark.parametrize(
    ("metric", "label"),
    [
        ("auc(4)", "AUC at 4"),
        ("integrated_brier(4)", "integrated Brier score to 4"),
        ("calibration_slope(4)", "calibration slope at 4"),
        ("partial_likelihood", "partial likelihood"),
    ],
)
@pytest.mark.parametrize("verb", ["cv", "compare", "tune"])
def test_any_metric_of_censored_times_may_lead_a_report(verb, metric, label, tmp_path):
    formula = "Surv(time, died) ~ x + z"
    models = {"cv": formula, "compare": [formula, "Surv(time, died) ~ z"], "tune": statcv.ridge(formula)}
    options = {"grid": {"alpha": [0.01, 1]}} if verb == "tune" else {}
    result = getattr(statcv, verb)(models[verb], DATA[:120], k=3, metric=metric, **options)
    result.save(tmp_path / "run.json")
    for each in (result, statcv.load(tmp_path / "run.json")):
        assert label in rendered(each, "text").decode()
        assert label in rendered(each, "html", importance=False).decode()
