"""What each plot draws, from plain arrays."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from statcv.render import plots
from statcv.render.plots.labels import labels

NAN = float("nan")
AWKWARD = r"_a $\nonsense{$"


@pytest.fixture
def ax():
    return Figure(figsize=(4, 3), dpi=40).subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def points(ax, marker):
    return [point for line in ax.lines if line.get_marker() == marker for point in line.get_xydata().tolist()]


def segments(collection):
    return np.array([segment for segment in collection.get_segments() if len(segment)]).tolist()


def png(ax):
    buffer = io.BytesIO()
    ax.figure.savefig(buffer, format="png", dpi=30)
    return buffer.getvalue()


def curve(n):
    rng = np.random.default_rng(0)
    probability = rng.random(n)
    return rng.random(n) < probability, probability, rng.uniform(0.5, 2, n)


def tuning(ax, values, estimate=None, **options):
    estimate = np.arange(1.0, len(values) + 1) if estimate is None else estimate
    options = {"parameter": "alpha", "metric": "mse", "best_min": 0, "best_1se": None} | options
    return plots.tuning_curve(values, estimate, np.full(len(values), 0.5), ax=ax, **options)


def one_of_each(name):
    pair = np.array([1.0, 2.0])
    columns = "n estimate se lower upper predicted observed threshold flagged precision recall lift"
    table = pd.DataFrame(dict.fromkeys(columns.split(), (0.5, NAN)), [name, "b"])
    series = pd.Series(pair, pd.Index(pair, name=name))
    pooled = pd.Series(0.5, ["pooled", "lower", "upper", "new_lower", "new_upper"])
    return {
        "differences": lambda ax: plots.differences(
            [name], [0], [NAN], [NAN], [True], metric=name, level=0.9, ax=ax
        ),
        "fold_scores": lambda ax: plots.fold_scores(
            {name: pair, "b": pair}, [name, "2"], metric=name, estimates={}, ax=ax
        ),
        "profile": lambda ax: plots.profile(
            {name: table, "b": table}, predictor=name, quantity=name, is_levels=True, limits=(0, 1), ax=ax
        ),
        "observed_predicted": lambda ax: plots.observed_predicted(pair, pair, response=name, ax=ax),
        "confusion": lambda ax: plots.confusion(pd.DataFrame([[0]], [name], [name]), ax=ax),
        "roc": lambda ax: plots.roc({name: curve(30), "empty": curve(0)}, ax=ax),
        "calibration": lambda ax: plots.calibration(
            {name: table}, axes=(name, name), are_chances=True, level=0.9, curves=[table], ax=ax
        ),
        "decision_curve": lambda ax: plots.decision_curve(
            pd.DataFrame(0.1, pair / 4, [name, "all", "none"]), risk=name, ax=ax
        ),
        "forest": lambda ax: plots.forest(table, pooled, xlabel=name, ax=ax),
        "intervals": lambda ax: plots.intervals(table, "estimate", xlabel=name, guide=(1.0, "all"), ax=ax),
        "learning_curve": lambda ax: plots.learning_curve(table, metric=name, ax=ax),
        "thresholds": lambda ax: plots.thresholds(table, positive=name, ax=ax),
        "lift": lambda ax: plots.lift(table, positive=name, ax=ax),
        "tuning_curve": lambda ax: tuning(ax, [name], series=[name], parameter=name, metric=name),
        "survival_curves": lambda ax: plots.survival_curves({name: (pair, 1 / pair)}, ax=ax),
        "fold_map": lambda ax: plots.fold_map({name: (pair, pair)}, lonlat=True, ax=ax),
        "forecasts": lambda ax: plots.forecasts(series, {name: [series]}, ylabel=name, ax=ax),
        "by_horizon": lambda ax: plots.by_horizon({name: table.set_axis(pair)}, metric=name, ax=ax),
        "fold_plan": lambda ax: plots.fold_plan(np.array([[1, 2]]), [name], rows=pair, xlabel=name, ax=ax),
    }


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("kind", plots.__all__)
def test_a_plot_draws_on_the_given_axes_and_parses_no_mathtext(kind, ax):
    before = pyplot.get_fignums()
    assert one_of_each(AWKWARD)[kind](ax) is ax
    assert png(ax)
    assert pyplot.get_fignums() == before


def test_new_figures_are_laid_out_and_repeatable():
    pyplot.switch_backend("agg")
    settings = dict(mpl.rcParams)
    first, second = (one_of_each("a")["roc"](None) for _ in range(2))
    assert first.figure.get_constrained_layout()
    assert png(first) == png(second)
    assert dict(mpl.rcParams) == settings
    pyplot.close(first.figure)
    pyplot.close(second.figure)


def test_long_formulas_keep_the_terms_that_differ():
    common = " + ".join(f"x{i}" for i in range(30))
    names = [f"y ~ {common} + {term} + {common}" for term in ("age", "sex")]
    assert labels([*names, "y ~ x1"], 40, 2) == ["y ~ … + age …", "y ~ … + sex …", "y ~ x1"]


def test_shortened_labels_stay_distinct():
    short = labels([f"{'a' * 80}{i}{'b' * 80}" for i in range(50)], 30, 2)
    assert len(set(short)) == 50
    assert max(map(len, short)) < 70


def test_differences_mark_the_best_set_and_failures(ax):
    diff, lower, upper = [0, 1, 3, NAN], [NAN, -1, 2, NAN], [NAN, 3, 4, NAN]
    plots.differences(
        list("abcd"), diff, lower, upper, [True, True, False, False], metric="mse", level=0.9, ax=ax
    )
    assert [points(ax, marker) for marker in "Dos"] == [[[0, 0]], [[1, 1]], [[3, 2]]]
    assert [segments(each) for each in ax.collections[1:]] == [[[[-1, 1], [3, 1]]], [[[2, 2], [4, 2]]]]
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("failed", 3)]
    assert ax.yaxis_inverted()
    assert "90%" in ax.get_xlabel()


def test_one_models_fold_scores(ax):
    scores = {"a": np.array([1, NAN, 3])}
    plots.fold_scores(scores, list("xyz"), metric="mse", estimates={"a": 2}, interval=(1, 3), ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), scores["a"])
    assert list(ax.lines[1].get_ydata()) == [2, 2]
    assert legend(ax) == ["fold", "estimate", "interval", "no score"]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == list("xyz")


def test_a_few_models_differ_by_more_than_colour(ax):
    scores = {"_a": np.array([1, 2]), "b": np.array([3, 4])}
    plots.fold_scores(scores, ["1", "2"], metric="mse", estimates={"_a": 1.5, "b": 3.5}, ax=ax)
    assert points(ax, "o") == [[0, 1], [1, 2], [2, 1.5]]
    assert points(ax, "s") == [[0, 3], [1, 4], [2, 3.5]]
    assert legend(ax) == ["_a", "b"]


def test_leave_one_out_scores_are_thinned_but_keep_their_extremes(ax):
    scores = {"a": np.arange(5000.0), "b": np.full(5000, NAN)}
    plots.fold_scores(scores, list(map(str, range(5000))), metric="mse", estimates={"a": 2500}, ax=ax)
    shown = ax.lines[0].get_xdata()
    assert (len(shown), shown.min(), shown.max()) == (500, 0, 4999)
    assert [text.get_text() for text in ax.texts] == ["no score"]


@pytest.mark.parametrize(("n", "rasterized"), [(50, False), (100_000, True)])
def test_observed_is_drawn_against_predicted(ax, n, rasterized):
    cloud = plots.observed_predicted(np.arange(n), np.zeros(n), response="y", ax=ax).lines[0]
    assert cloud.get_xydata()[-1].tolist() == [0, n - 1]
    assert cloud.get_rasterized() is rasterized


def test_confusion_has_observed_rows(ax):
    plots.confusion(pd.DataFrame([[10.5, 2], [3, 40]], ["no", "yes"], ["no", "yes"]), ax=ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "10.5", (1, 0): "2.0", (0, 1): "3.0", (1, 1): "40.0"}
    assert ax.get_ylabel() == "Observed"


def test_a_thinned_roc_curve_keeps_its_weighted_area(ax):
    positive, score, weights = curve(50_000)
    weights = weights * np.where(score > 0.5, 5, 1)
    x, y = plots.roc({"a": (positive, score, weights)}, ax=ax).lines[0].get_data()
    assert len(x) <= 2002
    area = np.sum(np.diff(x) * (y[1:] + y[:-1]) / 2)
    assert area == pytest.approx(roc_auc_score(positive, score, sample_weight=weights), abs=1e-4)


def test_roc_says_when_there_is_no_curve(ax):
    plots.roc({"a": (np.ones(3, bool), np.arange(3.0), np.ones(3))}, ax=ax)
    assert legend(ax) == ["a\n(no curve)", "chance"]


def test_many_curves_share_a_legend_entry(ax):
    plots.roc({f"m{i}": curve(20) for i in range(50)}, ax=ax)
    assert legend(ax)[-3:] == ["m5", "44 others", "chance"]


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        ([0, 2.5e5, 1.25e6, 5e9], ["0", "250,000", "1.25M", "5B"]),
        ([1990, 2000], ["1990", "2000"]),
        ([-0.1, 1e-17, 0.30000000000000004], ["−0.1", "0", "0.3"]),
        ([1e5, 1e5 + 0.5], ["100,000", "100,000.5"]),
    ],
)
def test_ticks_are_plain_numbers_and_labels_have_no_backticks(ax, ticks, expected):
    plots.observed_predicted(ticks, ticks, response="`sale price`", ax=ax)
    assert ax.yaxis.get_major_formatter().format_ticks(ticks) == expected
    assert ax.get_ylabel() == "Observed sale price"


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([1, 5, 10, 20], "linear"),
        (list(range(1, 201)), "linear"),
        ([0.01, 1, 100], "log"),
        ([0, 0.01, 1, 100], "symlog"),
        ([None, 1, 1000], "linear"),
    ],
)
def test_the_tuning_axis_suits_the_values(ax, values, scale):
    assert tuning(ax, values).get_xscale() == scale


def test_integers_get_integer_ticks(ax):
    assert all(tick == round(tick) for tick in tuning(ax, [1, 2, 3]).get_xticks())


@pytest.mark.parametrize(
    ("estimate", "threshold"), [([2, 1, NAN], 1.5), ([1, 2, NAN], 1.5), ([4, 5, 3], 4.5)]
)
def test_the_threshold_lies_towards_worse_candidates(ax, estimate, threshold):
    tuning(ax, [1, 2, 3], estimate, best_min=1)
    (line,) = (line for line in ax.lines if line.get_linestyle() == "--")
    assert line.get_ydata()[0] == threshold
    assert ("failed" in legend(ax)) == np.isnan(estimate).any()


def test_tuning_series_are_sorted_lines_and_both_choices_show(ax):
    tuning(ax, [2, 1, 2, 1], series=["a", "a", "b", "b"], best_1se=0)
    assert [line.get_xydata().tolist() for line in ax.lines[:4]] == [
        [[1, 2], [2, 1]],
        [[1, 4], [2, 3]],
        [[2, 1]],
        [[2, 1]],
    ]
    assert legend(ax)[:4] == ["a", "b", "best", "one-SE choice"]


def test_a_runaway_candidate_does_not_flatten_the_rest(ax):
    assert tuning(ax, [1, 2, 3], [19, 24, 1e9]).get_yscale() == "symlog"


def test_the_fold_plan_shows_each_role(ax):
    plots.fold_plan(np.array([[1, 1, 0, 2]]), ["1"], rows=np.arange(1, 5), xlabel="Row", ax=ax)
    used, held_out = (
        [tuple(path.get_extents().intervalx) for path in band.get_paths()] for band in ax.collections
    )
    assert (used, held_out) == ([(0.5, 2.5), (3.5, 4.5)], [(3.5, 4.5)])
    assert legend(ax) == ["training", "held out", "unused"]
