"""What a report says is true of the run. Its content is tested before anything is drawn."""

import itertools
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support
from sklearn.svm import LinearSVC

import statcv
from statcv.analysis.sources import SAVED_RUN
from statcv.render.content import Table
from statcv.render.document import Figure, Heading, KeyFigures, Paragraph
from statcv.render.numbers import rounded, share
from statcv.report.document import document
from statcv.report.extras import Extras

AUTO, ELECTION, GRUNFELD, PENGUINS = map(statcv.datasets.load, ("auto", "election", "grunfeld", "penguins"))
AUTO = AUTO.assign(noise=np.random.default_rng(0).normal(size=len(AUTO)))
SAVED = sorted((Path(__file__).parents[1] / "fixtures" / "saved_v1").glob("*.json"))


def sections(result, by=(), importance=False):
    """The blocks under each heading. The first screen is under the empty one."""
    found = {"": (blocks := [])}
    for block in document(result, Extras.of(result, by, importance)).blocks:
        if isinstance(block, Heading):
            found[block.text] = blocks = []
        else:
            blocks.append(block)
    return found


def prose(blocks):
    return " ".join(f"{block.lead} {block.text}".strip() for block in blocks if isinstance(block, Paragraph))


def only(kind, blocks):
    (block,) = (each for each in blocks if isinstance(each, kind))
    return block


def test_the_miss_is_in_the_responses_units():
    data = AUTO.assign(**{"sale price": AUTO["mpg"] * 20_000})
    result = statcv.cv("`sale price` ~ weight", data, k=4)
    held, first = result.predictions, sections(result)[""]
    misses = (held["observed"] - held["predicted"]).abs()
    guesses = held["fold"].map(lambda fold: held["observed"][held["fold"] != fold].mean())
    model, guess = misses.mean(), (held["observed"] - guesses).abs().mean()
    assert [number for number, _ in only(KeyFigures, first).items] == [rounded(model), rounded(guess)]
    text = prose(first)
    assert "The model predicts better than guessing." in text
    assert f"predictions of sale price miss by {rounded(model)} on average" in text
    assert f"nine in ten are within {rounded(np.quantile(misses, 0.9, method='inverted_cdf'))}." in text
    assert f"cuts that error by {100 * (1 - model / guess):.0f}%" in text
    low, high = statcv.cv("`sale price` ~ weight", data, k=4, metric="mae").ci
    assert f"between {rounded(low)} and {rounded(high)}" in text
    assert "`" not in text


@pytest.mark.parametrize("metric", ["rmse", "r2", "log_score"])
def test_the_first_screen_answers_in_the_metric_that_was_asked_for(metric):
    result = statcv.cv("mpg ~ weight", AUTO, k=4, metric=metric)
    first = sections(result)[""]
    figures = [float(number) for number, _ in only(KeyFigures, first).items]
    assert figures == pytest.approx([result.estimate, result.baseline], abs=0.01)
    ends = re.search(r"to lie between (\S+) and (\S+),", prose(first)).groups()
    assert list(map(float, ends)) == pytest.approx(result.ci, abs=0.01)
    assert "miss by" in prose(first)


def test_a_cost_leads_and_the_threshold_table_has_it():
    result = statcv.cv("vote ~ self_lr + age", ELECTION, k=4, metric="cost(10, 30)")
    found, held = sections(result), result.predictions
    assert only(KeyFigures, found[""]).items[0] == (
        f"{result.estimate:.2f}",
        "cost for each row with the model",
    )
    assert "expect the cost for each row to lie between" in prose(found[""])
    table = only(Table, found["Finding the rows that are “Dole”"])
    costs = {row[0]: float(row[table.columns.index("cost for each")]) for row in table.rows}
    for label, cut in {"25% (chosen)": 0.25, "50%": 0.5}.items():
        is_case, is_flagged = held.observed == "Dole", held.p_Dole > cut
        expected = (10 * (is_flagged & ~is_case) + 30 * (is_case & ~is_flagged)).mean()
        assert costs[label] == pytest.approx(expected, abs=0.006)


def test_a_rare_class_leads_with_the_auc_and_calibration():
    figures = only(KeyFigures, sections(statcv.cv("y ~ x", rare_cases(), k=3))[""]).items
    table = statcv.cv("y ~ x", rare_cases(), k=3, metric=["auc", "calibration_slope"]).table
    assert [number for number, _ in figures] == [f"{value:.2f}" for value in table.estimate]


def test_each_class_gets_its_precision_and_recall():
    result = statcv.cv("species ~ body_mass_g + bill_length_mm", PENGUINS, k=3)
    held = result.predictions
    precision, recall, _, rows = precision_recall_fscore_support(held.observed, held.predicted)
    table = only(Table, sections(result)["Predictions against what happened"])
    assert [row[1:] for row in table.rows] == list(
        zip(map(str, rows), map(share, recall), map(share, precision), strict=True)
    )


def test_two_classes_are_both_described_and_guess_the_commonest_whatever_the_threshold():
    result = statcv.cv("vote ~ self_lr + age", ELECTION, k=4, threshold=0.3)
    held, found = result.predictions, sections(result)
    is_case, is_flagged, text = held["observed"] == "Dole", held["predicted"] == "Dole", prose(found[""])
    assert f"wrong for {share((is_case != is_flagged).mean())} of rows" in text
    assert "It answers “Dole” where it puts the chance above 30%." in text
    assert f"finds {share(is_flagged[is_case].mean())} of the rows that are “Dole”" in text
    assert f"finds {share(1 - is_flagged[~is_case].mean())} of the rows that are “Clinton”" in text
    assert f"is right {share(is_case[is_flagged].mean())} of the time" in text
    assert f"Always answering “Clinton” is wrong for {share(is_case.mean())}." in text
    row = next(
        row for row in only(Table, found["Finding the rows that are “Dole”"]).rows if row[0] == "30% (chosen)"
    )
    assert row[1:5] == tuple(
        share(each.mean())
        for each in (is_flagged, is_flagged[is_case], ~is_flagged[~is_case], is_case[is_flagged])
    )


def rare_cases():
    random = np.random.default_rng(0)
    x = random.uniform(size=2000)
    return pd.DataFrame({"x": x, "y": np.where(random.uniform(size=2000) < 0.3 * x**2, "yes", "no")})


def trials():
    wins = np.random.default_rng(0).binomial(20, np.linspace(0.1, 0.9, 40))
    return pd.DataFrame({"x": range(40), "wins": wins, "losses": 20 - wins})


DEGREES = "mpg ~ poly(horsepower, d)"
CLAIMS = {
    "a clear winner": (
        lambda: statcv.compare(["mpg ~ weight + year", "mpg ~ acceleration"], AUTO),
        ["Use “mpg ~ weight + year”.", "better than “mpg ~ acceleration”, by more than chance"],
        ["flatters"],
    ),
    "close rivals": (
        lambda: statcv.compare(["mpg ~ weight + year", "mpg ~ weight + year + acceleration"], AUTO, k=4),
        ["no clear winner", "could be as good", "flatters"],
        ["Use "],
    ),
    "a lone survivor": (
        lambda: statcv.compare(["mpg ~ weight", "mpg ~ absent"], AUTO),
        ["Only “mpg ~ weight” could be fitted", "Warning. The model 'mpg ~ absent' failed"],
        ["Use “"],
    ),
    "a winner that is only guessing": (
        lambda: statcv.compare(["mpg ~ 1", "mpg ~ 0 + noise"], AUTO),
        ["“mpg ~ 1” is not shown to be better than guessing."],
        ["Use ", "cuts"],
    ),
    "worse than guessing": (
        lambda: statcv.cv("mpg ~ 0 + noise", AUTO),
        ["does worse than guessing"],
        ["cuts"],
    ),
    "a rare class": (
        lambda: statcv.cv("y ~ x", rare_cases(), k=3),
        ["predicts better than guessing", "never answered “yes”", "expect the AUC"],
        ["cuts"],
    ),
    "the error rate of a rare class": (
        lambda: statcv.cv("y ~ x", rare_cases(), k=3, metric="mer"),
        ["by some measures", "never answered “yes”", "Its probabilities do beat guessing"],
        ["cuts"],
    ),
    "tuning": (
        lambda: statcv.tune(DEGREES, AUTO, {"d": [1, 2]}),
        ["Use d = 2.", "Warning. The best d is on the edge"],
        [],
    ),
    "one candidate": (lambda: statcv.tune(DEGREES, AUTO, {"d": [2]}), ["no choice"], ["Use ", "optimistic"]),
    "several classes": (
        lambda: statcv.cv("species ~ body_mass_g", PENGUINS, k=3),
        ["Of the 3 classes, “Chinstrap” is the hardest", "Always answering “Adelie”"],
        [],
    ),
    "trials": (lambda: statcv.cv("cbind(wins, losses) ~ x", trials(), k=4), ["percentage points"], ["wrong"]),
    "no probabilities": (
        lambda: statcv.cv(statcv.estimator("vote ~ self_lr", LinearSVC()), ELECTION, k=3),
        ["better than guessing", "rows that are “Dole”"],
        ["puts the chance"],
    ),
    "the bootstrap": (
        lambda: statcv.cv("mpg ~ weight", AUTO, folds=statcv.folds.bootstrap(10)),
        ["random resamples of the 392 rows"],
        [],
    ),
    "an external test": (
        lambda: statcv.cv("mpg ~ weight", AUTO[::2], test=AUTO[1:100:2]),
        ["50 rows of separate data"],
        [],
    ),
}


@pytest.mark.parametrize(("make", "said", "unsaid"), CLAIMS.values(), ids=CLAIMS)
def test_the_first_screen_claims_no_more_than_was_shown(make, said, unsaid):
    text = prose(sections(make())[""])
    assert [words for words in [*said, *unsaid] if words in text] == said


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, ""),
        ({"cluster": "firm"}, ""),
        ({"groups": "firm"}, "its group"),
        ({"folds": statcv.folds.forward("year", 3)}, "its period"),
    ],
)
def test_folds_are_described_and_drawn_only_if_they_keep_groups_or_times_apart(options, said):
    found = sections(statcv.cv("invest ~ value", GRUNFELD, **options))
    assert "".join(each for each in ("its group", "its period") if each in prose(found[""])) == said
    captions = [block.caption for block in found["Cross-validation"] if isinstance(block, Figure)]
    assert any("trains on" in caption for caption in captions) == bool(said)


def test_the_findings_show_what_matters_what_a_lasso_kept_and_the_segments():
    result = statcv.cv(statcv.lasso("mpg ~ weight + year + noise", alpha=1), AUTO, k=3)
    found = sections(result, ["origin"], None)
    assert "clearly needs weight and year." in prose(found["What matters"])
    assert "drops 1 of 4 coefficients, and keeps" in prose(found["The final model"])
    assert [row[0] for row in only(Table, found["The final model"]).rows] == ["Intercept", "weight", "year"]
    shown = only(Table, found["How it does by origin"]).rows
    assert [float(row[3]) for row in shown] == pytest.approx(
        result.by("origin")["estimate"].tolist(), abs=0.05
    )


def test_segments_of_a_number_have_their_average_miss():
    result = statcv.cv("mpg ~ weight", AUTO, k=3)
    table, held = only(Table, sections(result, ["origin"])["How it does by origin"]), result.predictions
    misses = (held["observed"] - held["predicted"]).abs().groupby(AUTO["origin"]).mean()
    assert table.columns[:4] == ("origin", "rows", "average miss", "MSE")
    assert [row[2] for row in table.rows] == [rounded(miss) for miss in misses]


def test_a_tree_is_drawn():
    found = sections(statcv.tune(statcv.tree("mpg ~ weight"), AUTO, {"alpha": [20]}, k=3))["The final model"]
    assert "into 2 groups" in prose(found)
    assert only(Figure, found).draw.__self__.leaves == 2


@pytest.mark.parametrize("seconds", [0.01, 2])
def test_importance_is_left_out_if_one_fit_is_slow(seconds, monkeypatch):
    clock = SimpleNamespace(perf_counter=itertools.count(step=seconds).__next__)
    monkeypatch.setattr("statcv.report.extras.time", clock)
    found = sections(statcv.cv(statcv.tree("vote ~ self_lr + age", 0.01), ELECTION, k=3), importance=None)[
        "What matters"
    ]
    assert ("--importance" in prose(found)) == (seconds == 2)


def test_a_loaded_run_leaves_out_what_needs_the_data_and_says_so(tmp_path):
    result = statcv.cv("vote ~ self_lr", ELECTION, k=3)
    result.save(tmp_path / "run.json")
    live, loaded = sections(result), sections(statcv.load(tmp_path / "run.json"), ["age"], None)
    assert only(KeyFigures, loaded[""]) == only(KeyFigures, live[""])
    assert "does not hold the data" in prose(loaded[""])
    assert "more than chance" not in prose(loaded[""])
    assert {prose(loaded[name]) for name in ("What matters", "The final model", "How it does by age")} == {
        SAVED_RUN.left_out
    }


@pytest.mark.parametrize("verb", ["compare", "tune"])
def test_a_loaded_run_recommends_nothing_that_scored_worse_than_its_baseline(tmp_path, verb):
    given = {
        "compare": [["mpg ~ 0 + weight", "mpg ~ 0 + noise"]],
        "tune": ["mpg ~ 0 + I(noise**d)", {"d": [1, 3]}],
    }
    model, *grid = given[verb]
    getattr(statcv, verb)(model, AUTO, *grid, k=3).save(tmp_path / "run.json")
    text = prose(sections(statcv.load(tmp_path / "run.json"))[""])
    assert "is not shown to be better than guessing" in text
    assert "Use " not in text


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_file_of_the_first_format_gives_a_report(path):
    result = statcv.load(path)
    found = sections(result, importance=None)
    assert "saved run does not hold" in prose(found[""])
    assert result.summary().verdict in prose(found[result.summary().title])


@pytest.mark.parametrize("metric", ["mer", "accuracy"])
def test_the_range_for_an_overfitted_classifier_is_as_wide_as_in_its_table(metric, tmp_path):
    model, diabetes = statcv.tree("diabetic ~ .", 0.0), statcv.datasets.load("diabetes")
    low, high = statcv.cv(model, diabetes).table.loc["mer", ["lower", "upper"]]
    result = statcv.cv(model, diabetes, metric=metric)
    result.save(tmp_path / "run.json")
    for each in (result, statcv.load(tmp_path / "run.json")):
        assert f"between {share(low)} and {share(high)}" in prose(sections(each)[""])


def test_the_range_for_the_c_index_is_that_of_its_table():
    formula, smokers = "Surv(months, died) ~ age + sex + cigarettes", statcv.datasets.load("smokers")
    low, high = statcv.cv(formula, smokers, k=5).table.loc["c_index", ["lower", "upper"]]
    first = sections(statcv.cv(formula, smokers, k=5))[""]
    assert f"between {share(low)} and {share(high)}" in prose(first)
