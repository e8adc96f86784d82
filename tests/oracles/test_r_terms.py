"""Terms against the fitted values that make_terms.R computed, and new rows against the fitted ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statcv
from statcv.data.frame import Frame, complete_rows
from statcv.folds.splits import Subset
from statcv.formula.model_frame import Request, bind_frame

FOLDER = Path(__file__).parent
R = json.loads((FOLDER / "terms.json").read_text())
DATA = pd.read_csv(FOLDER / "terms.csv", parse_dates=["date", "end"], converters={"word": str})
DATA["grade"] = pd.Categorical(DATA.g, ["low", "high", "top"], ordered=True)
OTHERS = """
as.numeric(factor(g)); relevel(factor(g), ref='low'); factor(x > 0, labels=c('a', 'b')); ifelse(x > 0, g, 0)
as.numeric(grade); I(grade > 'low'); grade.cat.codes; relevel(grade, 'top'); g.astype('category').cat.codes
factor(grade, labels=c('a', 'b', 'c')); np.where(x > 0, g, 0); C(g, Treatment('top')); C(k, Sum); paste(g, k)
interaction(g, b); bs(x, 4); cr(z, df=3); center(x > 0); scale(x):g; g.str[0]; date.dt.month; k.astype(str)
"""


def fitted(right, data=DATA):
    frame = Frame(data)
    binding = bind_frame(statcv.ols(f"y ~ {right}"), Request(frame, frozenset(), None, False))
    model_frame, _ = binding.build(complete_rows(frame, [])[0])
    x, offset = model_frame.training(Subset(np.arange(36))).predictors.matrix(), model_frame.design.offset
    offset = 0 if offset is None else offset
    x = x / np.abs(x).max(axis=0).clip(1e-9)
    return (offset + x @ np.linalg.lstsq(x, data.y - offset, rcond=1e-10)[0])[:8], model_frame.notes


def tuned(right, data=DATA):
    return statcv.tune(statcv.ridge(f"y ~ {right}"), data, {"alpha": [0.1]}, k=2, seed=0)


@pytest.mark.parametrize("right", R["same"])
def test_the_fit_is_rs_and_is_not_doubted(right):
    found, notes = fitted(right)
    np.testing.assert_allclose(found, R["same"][right], atol=1e-8)
    assert not [note for note in notes if note.warns]


AWKWARD = DATA.assign(
    cased=DATA.g.replace("top", "Top"),
    unused=pd.Categorical(DATA.g, ["low", "none", "high", "top"]),
    first=pd.date_range("2015-01-01", periods=36, freq="MS").strftime("%d/%m/%Y"),
    short=DATA.date.dt.strftime("%m/%d/%y"),
    start=DATA.date + pd.to_timedelta(DATA.z, "h"),
    stop=DATA.date + pd.to_timedelta(DATA.z + 9 * DATA.k, "h"),
)
LEVELS = "levels=c('high', 'low', 'Top')"
COMBINATIONS = "levels=c('high.p', 'low.p', 'top.p', 'high.q', 'low.q', 'top.q')"


@pytest.mark.parametrize(
    ("right", "words", "remedy"),
    [
        ("x:z + x:g", r"Add \+ x,", "x:z + x:g + x"),
        ("x:z:u + x:g:u", r"Add \+ x:u \+ x:g,", "x:z:u + x:g:u + x:u + x:g"),
        ("ifelse(x > 0, factor(k * 3), 0.5)", "as.numeric", "ifelse(x > 0, as.numeric(factor(k * 3)), 0.5)"),
        ("cbind(x, factor(k^2))", "as.numeric", "cbind(x, as.numeric(factor(k^2)))"),
        (
            "as.numeric(interaction(g, u))",
            "levels=",
            f"as.numeric(factor(interaction(g, u), {COMBINATIONS}))",
        ),
        ("as.numeric(factor(cased))", "levels=", f"as.numeric(factor(cased, {LEVELS}))"),
        (
            "as.integer(factor(unused))",
            "levels=",
            "as.integer(factor(unused, levels=c('low', 'high', 'top')))",
        ),
        ("factor(cased, labels=c(1, 1, 2))", "levels=", f"factor(cased, {LEVELS}, labels=c(1, 1, 2))"),
        ("I(ordered(cased) > 'high')", "levels=", f"I(ordered(cased, {LEVELS}) > 'high')"),
        ("I(cased < 'j')", "levels=", f"I(ordered(cased, {LEVELS}) < 'low')"),
        ("I(k & 2)", "np.bitwise_and", "np.bitwise_and(k, 2)"),
        ("I(k & 2 == 2)", "np.bitwise_and", "I(np.bitwise_and(k, 2) == 2)"),
        ("I((k & j) > 0)", "np.bitwise_and", "I(np.bitwise_and(k, j) > 0)"),
        ("I(k == '4.0')", "without quotes", "I(k == 4)"),
        ("I(b == 'True')", "without quotes", "I(b == TRUE)"),
        ("I(x * x[1])", r"iloc\[0\]", "I(x * x.iloc[0])"),
        ("abs(x - quantile(x)[2])", "one quantile", "abs(x - quantile(x, 0.25))"),
        ("x - offset(z)", "minus inside", "x + offset(-z)"),
        (
            "as.numeric(cut(date, 'month'))",
            "no rows",
            "I(12 * as.numeric(format(date, '%Y')) + as.numeric(format(date, '%m')))",
        ),
        ("as.Date(first)", "needs a format", "as.Date(first, '%d/%m/%Y')"),
        ("as.Date(short)", "needs a format", "as.Date(short, '%m/%d/%y')"),
        ("months(first)", "needs a format", "months(as.Date(first, '%d/%m/%Y'))"),
        ("I(date > '06/07/2020')", "needs a format", "I(date > as.Date('06/07/2020', '%d/%m/%Y'))"),
        ("I(date > as.Date('06/07/2020'))", "needs a format", "I(date > as.Date('06/07/2020', '%d/%m/%Y'))"),
        ("sin(as.numeric(start) / 3600)", "Give the units", "sin(difftime(start, min(start), units='days'))"),
        ("I(stop - start > 10)", "Give the units", "I(difftime(stop, start, units='hours') > 10)"),
        (
            "log1p(as.numeric(difftime(stop, start)))",
            "Give the units",
            "log1p(difftime(stop, start, 'hours'))",
        ),
    ],
)
def test_a_term_with_two_readings_is_refused_with_a_remedy_that_works(right, words, remedy):
    with pytest.raises(statcv.StatcvError, match=words):
        fitted(right, AWKWARD)
    found, notes = fitted(remedy, AWKWARD)
    assert np.ptp(found) > 0
    assert not [note for note in notes if note.warns]


@pytest.mark.parametrize(
    "right", ["as.numeric(start)", "poly(as.numeric(start), 1)", "I(start - min(start))"]
)
def test_a_time_of_day_needs_no_units_where_they_cannot_change_the_fit(right):
    np.testing.assert_allclose(fitted(right, AWKWARD)[0], fitted("start", AWKWARD)[0])


def test_dates_that_show_their_order_need_no_format():
    data = DATA.assign(v=DATA.date.dt.strftime("%m/%d/%Y"))
    np.testing.assert_allclose(fitted("as.Date(v)", data)[0], fitted("date")[0])


def test_an_ambiguous_date_in_new_rows_is_refused():
    with pytest.raises(statcv.StatcvError):
        tuned("as.Date(iso)").predict(DATA.head(1).assign(iso="01/02/2020"))


@pytest.mark.parametrize(
    "right",
    sorted(
        {
            *(right.removeprefix("0 + ") for right in list(R["same"])[::5]),
            *(each.strip() for each in OTHERS.strip().replace("\n", ";").split(";")),
        }
    ),
)
def test_a_rows_prediction_does_not_depend_on_the_rows_predicted_with_it(right):
    search, rng = tuned(right), np.random.default_rng(len(right))
    together = search.predict(DATA)
    for size in (1, 3):
        new = DATA.iloc[rng.choice(36, size, replace=False)]
        # New data know nothing of the fitted levels: a Categorical comes back as text, or with fewer.
        new = new.assign(grade=new.g if size == 1 else new.g.astype("category"))
        np.testing.assert_allclose(search.predict(new), together[new.index], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("right", ["as.numeric(factor(g))", "factor(g, labels=c('a', 'b', 'c'))"])
def test_a_new_level_has_no_position(right):
    with pytest.raises(statcv.StatcvError, match="no level 'new'"):
        tuned(right).predict(DATA.head(1).assign(g="new"))


def test_a_new_level_of_a_relevelled_factor_gets_the_average():
    with pytest.warns(statcv.StatcvWarning, match="average over the training levels"):
        tuned("relevel(factor(g), 'top')").predict(DATA.head(1).assign(g="new"))


def test_a_median_hidden_by_ties_is_not_computed_again_on_new_rows():
    data = DATA.assign(k=np.where(DATA.index % 12 == 5, 7, 0))
    found = tuned("x + I(k - median(k))", data).predict(data.iloc[[5]])
    np.testing.assert_allclose(found, tuned("x + k", data).predict(data.iloc[[5]]))


@pytest.mark.parametrize(
    ("right", "column"),
    [
        ("pd.to_datetime(date).dt.month", DATA.date.dt.month),
        ("I(date == pd.Timestamp('2020-03-01'))", DATA.index == 1),
        ("date.isin([pd.Timestamp('2020-03-01')])", DATA.index == 1),
        ("I(date %in% c('2020-03-01'))", DATA.index == 1),
        ("abs(date - end).dt.days", (DATA.end - DATA.date).dt.days),
        ("I((date + (end - date) / 2).dt.month)", (DATA.date + (DATA.end - DATA.date) / 2).dt.month),
        ("I((as.Date(iso) - date) %/% 7)", (DATA.end - DATA.date).dt.days // 7),
        ("I((as.Date(iso) - date)^2)", (DATA.end - DATA.date).dt.days ** 2),
        ("I(-g.str.startswith('t') * z)", -1.0 * (DATA.g == "top") * DATA.z),
    ],
)
def test_a_term_equals_the_column_computed_beforehand(right, column):
    np.testing.assert_allclose(fitted(f"0 + {right}")[0], fitted("0 + v", DATA.assign(v=column))[0])


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("as.Date(dmy)", "needs a format"),
        ("as.Date(dmy, '%Y-%m-%d')", "does not have the format"),
        ("as.numeric(cut(z, c(0, 2, 3)))", "undefined"),
        ("as.logical(g)", "undefined"),
        ("I(format(date, '%Y') == 2020)", "compares numbers with text"),
    ],
)
def test_values_that_cannot_be_converted_are_refused(right, words):
    with pytest.raises(statcv.StatcvError, match=words):
        fitted(right)
