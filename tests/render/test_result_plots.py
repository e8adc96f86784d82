"""Each kind of plot of cv, compare and tune draws the numbers that the result reports."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import statcv

NUMBERS = ["mpg ~ horsepower", "mpg ~ weight + year", "mpg ~ weight + year + acceleration"]
VOTES = ["vote ~ age + income", "vote ~ self_lr + age"]
SPECIES = "species ~ body_mass_g + flipper_length_mm"


def draw(result, kind):
    return result.plot(Figure().subplots(), kind=kind)


def texts(artists):
    return [artist.get_text() for artist in artists]


def line(ax, name):
    """The points of the first line that looks like the legend's entry of that name."""
    legend = ax.get_legend()
    entry = legend.legend_handles[texts(legend.get_texts()).index(name)]

    def look(artist):
        return artist.get_color(), artist.get_marker(), artist.get_linestyle()

    return next(each.get_xydata() for each in ax.lines if look(each) == look(entry))


def bars(ax):
    return np.array([bar for each in ax.collections for bar in each.get_segments() if len(bar)])


def fold_mse(result):
    held = result.predictions
    return ((held["observed"] - held["predicted"]) ** 2).groupby(held["fold"]).mean()


def check_roc(points, held, label):
    is_case, probability = held["observed"] == label, held[f"p_{label}"]
    cuts = np.r_[np.inf, np.unique(probability)]
    rates = np.array([[(probability[rows] >= cut).mean() for rows in (~is_case, is_case)] for cut in cuts])
    assert np.abs(points[:, None] - rates).max(axis=2).min(axis=1).max() < 1e-12
    x, y = points.T
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(roc_auc_score(is_case, probability))


def check_calibration(points, held, label):
    """A row's bin is the tenth in which the middle rank of its probability falls."""
    rows = pd.DataFrame({"probability": held[f"p_{label}"], "is_case": held["observed"] == label})
    tenth = (rows["probability"].rank() - 0.5) * 10 // len(rows)
    assert_allclose(points, rows.groupby(tenth.to_numpy()).mean())


CURVES = pytest.mark.parametrize(("kind", "check"), [("roc", check_roc), ("calibration", check_calibration)])


def test_one_models_scores_are_drawn_with_the_estimate_and_its_interval(auto):
    result = statcv.cv(NUMBERS[0], auto, k=4, metric=["mse", "mae"])
    ax, scores = draw(result, "scores"), fold_mse(result)
    assert_allclose(line(ax, "fold"), np.c_[range(4), scores])
    assert_allclose(line(ax, "estimate")[:, 1], scores.mean())
    (band,) = ax.patches
    heights = band.get_patch_transform().transform(band.get_path().vertices)[:, 1]
    assert_allclose([heights.min(), heights.max()], result.table.loc["mse", ["lower", "upper"]])
    assert (texts(ax.get_xticklabels()), ax.get_ylabel()) == (list("1234"), "MSE")


def test_observed_values_are_drawn_against_the_first_repeats_predictions(auto):
    result = statcv.cv(NUMBERS[0], auto, k=3, repeats=2)
    ax, held = draw(result, "predictions"), result.predictions.query("repeat == 1")
    assert_allclose(
        sorted(ax.lines[0].get_xydata().tolist()), sorted(held[["predicted", "observed"]].to_numpy().tolist())
    )
    assert_allclose(line(ax, "observed = predicted"), [[auto["mpg"].min()] * 2, [auto["mpg"].max()] * 2])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Held-out prediction of mpg", "Observed mpg")


@pytest.mark.parametrize("kind", ["confusion", "predictions"])
def test_classes_are_counted_with_the_observed_ones_in_rows(penguins, kind):
    result = statcv.cv(SPECIES, penguins, k=3)
    ax, held = draw(result, kind), result.predictions
    counts = pd.crosstab(held["observed"], held["predicted"])
    assert_allclose(ax.images[0].get_array(), counts)
    written = {text.get_position(): int(text.get_text()) for text in ax.texts}
    assert written == {(column, row): count for (row, column), count in np.ndenumerate(counts)}
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == list(counts.index)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted", "Observed")


@CURVES
@pytest.mark.parametrize(("positive", "label"), [(None, "Dole"), ("Clinton", "Clinton")])
def test_a_curve_is_of_the_positive_class(election, kind, check, positive, label):
    result = statcv.cv(VOTES[1], election, k=3, repeats=2, positive=positive)
    held = result.predictions.query("repeat == 1") if kind == "roc" else result.predictions
    check(line(draw(result, kind), label), held, label)


@CURVES
def test_each_of_three_classes_has_a_curve_against_the_rest(penguins, kind, check):
    result = statcv.cv(SPECIES, penguins, k=3)
    ax = draw(result, kind)
    for label in ("Adelie", "Chinstrap", "Gentoo"):
        check(line(ax, label), result.predictions, label)


@CURVES
def test_each_compared_model_has_its_own_curve(election, kind, check):
    comparison = statcv.compare(VOTES, election, k=3)
    ax = draw(comparison, kind)
    for name in VOTES:
        check(line(ax, name), comparison.results[name].predictions, "Dole")


def test_differences_are_drawn_in_their_models_rows(auto):
    comparison = statcv.compare(NUMBERS, auto, k=4)
    ax, table = draw(comparison, "differences"), comparison.table
    estimates = pd.Series({name: fold_mse(comparison.results[name]).mean() for name in NUMBERS}).sort_values()
    assert texts(ax.get_yticklabels()) == list(estimates.index)
    assert table["in_best_set"].tolist() == [True, True, False]
    points = [line(ax, name)[0] for name in ("best", "in the best set", "outside the best set")]
    assert_allclose(points, np.c_[estimates - estimates.min(), range(3)])
    assert_allclose(bars(ax)[:, :, 0], table[["diff_lower", "diff_upper"]][1:])
    assert bars(ax)[:, :, 1].tolist() == [[1, 1], [2, 2]]


def test_a_few_models_scores_are_lines_that_end_beside_their_estimates(auto):
    comparison = statcv.compare(NUMBERS, auto, k=4)
    ax = draw(comparison, "scores")
    for name in NUMBERS:
        assert_allclose(line(ax, name), np.c_[range(4), fold_mse(comparison.results[name])])
    alone = [each.get_xydata()[0] for each in ax.lines if len(each.get_xydata()) == 1]
    assert_allclose(alone, np.c_[[4] * 3, comparison.table["estimate"]])
    assert texts(ax.get_xticklabels()) == [*"1234", "all"]


def test_with_many_folds_each_model_has_a_row_of_scores(auto):
    comparison = statcv.compare(NUMBERS, auto, k=40)
    ax = draw(comparison, "scores")
    points = line(ax, "fold")
    for row, name in enumerate(texts(ax.get_yticklabels())):
        assert_allclose(points[points[:, 1] == row, 0], np.sort(fold_mse(comparison.results[name])))
    assert_allclose(line(ax, "estimate"), np.c_[comparison.table["estimate"], range(3)])


@pytest.mark.parametrize(("metric", "worse"), [("mse", 1), ("r2", -1)])
def test_the_tuning_curve_marks_both_choices_and_the_threshold(auto, metric, worse):
    result = statcv.tune("mpg ~ poly(horsepower, d)", auto, {"d": [5, 1, 2, 3]}, metric=metric)
    ax, table = draw(result, "curve"), result.table
    d, estimate, se = (table[column] for column in ("d", "estimate", "se"))
    assert_allclose(ax.lines[0].get_xydata(), table.sort_values("d")[["d", "estimate"]])
    assert_allclose(bars(ax).reshape(-1, 4), np.c_[d, estimate - se, d, estimate + se])
    best = (worse * estimate).idxmin()
    threshold = estimate[best] + worse * se[best]
    simplest = d[worse * estimate <= worse * threshold].idxmin()
    assert simplest != best
    assert_allclose(line(ax, "best"), [[d[best], estimate[best]]])
    assert_allclose(line(ax, "one-SE choice"), [[d[simplest], estimate[simplest]]])
    assert_allclose(line(ax, "one SE from the best")[:, 1], threshold)
    assert ax.get_xlabel() == "d"


def test_a_second_parameter_gives_one_tuning_curve_for_each_value(auto):
    result = statcv.tune(statcv.ridge("mpg ~ poly(weight, d)"), auto, {"alpha": [0.1, 1, 3], "d": [1, 2]})
    ax = draw(result, "curve")
    for d, rows in result.table.groupby("d"):
        assert_allclose(line(ax, f"d = {d}"), rows.sort_values("alpha")[["alpha", "estimate"]])


def test_each_drawn_leaf_has_the_mean_of_the_rows_that_its_branch_describes(auto):
    result = statcv.tune(statcv.tree("mpg ~ weight"), auto, {"alpha": [20]})
    ax = draw(result, "tree")
    conditions = {text.xy[1]: text.get_text() for text in ax.texts if hasattr(text, "xy")}
    leaves = {text.get_position()[1]: text.get_text() for text in ax.texts if not hasattr(text, "xy")}
    assert len(leaves) == result.table["leaves"].item() == 2
    for height, label in leaves.items():
        rows = auto.query(conditions[height])
        assert label == f"{rows['mpg'].mean():.4g} (n = {len(rows)})"


@pytest.mark.parametrize("options", [{"k": 3}, {"folds": statcv.folds.forward(k=3, gap=2)}])
@pytest.mark.parametrize("verb", ["cv", "compare", "tune"])
def test_the_plan_shows_the_rows_that_each_fold_trains_on_and_holds_out(auto, verb, options):
    data, rows = auto[:40].reset_index(drop=True), np.arange(1, 41)
    arguments = {
        "cv": (NUMBERS[0], data),
        "compare": (NUMBERS, data),
        "tune": (statcv.ridge(NUMBERS[0]), data, {"alpha": [1, 2]}),
    }
    ax = draw(getattr(statcv, verb)(*arguments[verb], **options), "folds")
    fold_of_row = statcv.cv(NUMBERS[0], data, **options).predictions["fold"]

    def covered(band, height):
        return [row for row in rows if any(path.contains_point((row, height)) for path in band.get_paths())]

    assert texts(ax.get_yticklabels()) == list("123")
    for height in range(3):
        used, held_out = (covered(band, height) for band in ax.collections[2 * height : 2 * height + 2])
        assert held_out == list(fold_of_row.index[fold_of_row == height + 1] + 1)
        assert used == (list(rows) if "k" in options else [*range(1, held_out[0] - 2), *held_out])


@pytest.fixture(scope="module", params=["cv", "compare", "tune"])
def voting(request):
    given = {"cv": [VOTES[1]], "compare": [VOTES], "tune": ["vote ~ poly(self_lr, d) + age", {"d": [1, 2]}]}
    model, *grid = given[request.param]
    return getattr(statcv, request.param)(model, statcv.datasets.load("election"), *grid, k=3)


@pytest.mark.parametrize(
    ("kind", "column", "value"), [("importance", None, "diff"), ("by", "age", "estimate")]
)
def test_terms_and_segments_are_drawn_in_their_rows(voting, kind, column, value):
    table = voting.by(column) if column else voting.importance()
    ax = voting.plot(Figure().subplots(), kind=kind, column=column)
    assert texts(ax.get_yticklabels()) == list(table.index)
    assert_allclose(ax.lines[0].get_xydata(), np.c_[table[value], range(len(table))])
    assert_allclose(bars(ax)[:, :, 0], table[["lower", "upper"]])


def test_thresholds_lift_and_calibration_are_drawn_from_their_tables(voting):
    table, ax = voting.thresholds(), draw(voting, "thresholds")
    names = {"precision": "flags that are right", "recall": "cases found", "flagged": "rows flagged"}
    for column, name in names.items():
        assert_allclose(line(ax, name), table[["threshold", column]])
    flagged = table.query("flagged > 0").sort_values("flagged")
    assert_allclose(line(draw(voting, "lift"), "model"), flagged[["flagged", "lift"]])
    table, ax = voting.calibration(), draw(voting, "calibration")
    assert_allclose(ax.lines[0].get_xydata(), table[["predicted", "observed"]])
    assert_allclose(bars(ax)[: len(table), :, 1], table[["lower", "upper"]])


def test_the_learning_curve_is_drawn_with_its_standard_errors(voting):
    (n, estimate, se), ax = voting.learning_curve().to_numpy().T, draw(voting, "learning_curve")
    assert_allclose(ax.lines[0].get_xydata(), np.c_[n, estimate])
    assert_allclose(bars(ax).reshape(-1, 4), np.c_[n, estimate - se, n, estimate + se])


def test_numbers_are_calibrated_in_their_own_units(auto):
    result = statcv.cv(NUMBERS[0], auto, k=3)
    ax, table = draw(result, "calibration"), result.calibration()
    assert_allclose(line(ax, "model"), table[["predicted", "observed"]])
    assert_allclose(line(ax, "perfect calibration")[:, 1], table["predicted"].agg(["min", "max"]))
    assert ax.get_xlabel() == "Mean prediction of mpg"


@pytest.mark.parametrize(("kind", "column"), [("by", None), ("lift", "age")])
def test_a_column_goes_with_the_kind_by_and_no_other(voting, kind, column):
    with pytest.raises(statcv.StatcvError, match="kind='by'"):
        voting.plot(kind=kind, column=column)
