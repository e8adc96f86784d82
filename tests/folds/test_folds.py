"""Fold plans, as seen in a result's predictions and scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.linear_model import LinearRegression

import statcv
from statcv import StatcvError
from statcv.folds import holdout, monte_carlo

seeds, counts, sizes = st.integers(0, 2**32 - 1), st.integers(2, 8), st.integers(24, 90)


def table(n):
    """``label`` is sorted and uneven; ``subject`` has groups of growing size."""
    rows = np.arange(n)
    label = np.array(list("cab"))[np.searchsorted([n // 2 - 4, n - 8], rows, side="right")]
    subject = np.sqrt(3 * rows).astype(int)
    return pd.DataFrame({"y": np.sin(rows), "x": np.cos(3 * rows), "label": label, "subject": subject})


def held(result):
    """The rows of each fold."""
    return [sorted(part.index) for _, part in result.predictions.groupby(["repeat", "fold"])]


def of_splitter(splitter, data, *more):
    return [sorted(test) for _, test in splitter.split(data, *more)]


@given(sizes, counts, st.integers(1, 3), seeds, st.sampled_from([None, "label"]), st.booleans())
def test_each_row_is_held_out_once_a_repeat(n, k, repeats, seed, stratify, grouped):
    data, groups = table(n), "subject" if grouped else None
    result = statcv.cv("y ~ x", data, k=k, repeats=repeats, seed=seed, stratify=stratify, groups=groups)
    assert result.predictions.index.tolist() == [*range(n)] * repeats
    assert result.scores.fold.tolist() == [*range(1, k + 1)] * repeats
    assert (result.scores.n_train + result.scores.n_test == n).all()
    if grouped:
        assert result.predictions.join(data.subject).groupby(["repeat", "subject"]).fold.nunique().max() == 1
    else:
        assert np.ptp(result.scores.n_test.to_numpy()) <= 1


@given(sizes, counts, seeds)
def test_a_seed_gives_scikit_learns_folds(n, k, seed):
    data, options = table(n), {"n_splits": k, "random_state": seed}
    plain, repeated = (held(statcv.cv("y ~ x", data, k=k, seed=seed, repeats=r)) for r in (1, 3))
    assert plain == of_splitter(model_selection.KFold(shuffle=True, **options), data)
    assert repeated == of_splitter(model_selection.RepeatedKFold(n_repeats=3, **options), data)


@given(sizes, counts, seeds)
def test_classes_get_scikit_learns_stratified_folds(n, k, seed):
    data = table(n)
    result = statcv.cv("label ~ 1", data, k=k, seed=seed, repeats=2)
    splitter = model_selection.RepeatedStratifiedKFold(n_splits=k, n_repeats=2, random_state=seed)
    assert held(result) == of_splitter(splitter, data, data.label)


def test_data_sorted_by_class(penguins):
    result = statcv.cv("species ~ body_mass_g", penguins.sort_values("species"))
    by_class = pd.crosstab(result.predictions.fold, result.predictions.observed)
    assert (by_class.max() - by_class.min() <= 1).all()


def test_stratification_can_be_turned_off():
    data = table(60)
    assert held(statcv.cv("label ~ 1", data, stratify=False)) == held(statcv.cv("y ~ x", data))


def test_a_number_is_stratified_by_its_quantiles():
    data = table(100)
    result = statcv.cv("y ~ x", data, stratify=True)
    assert (pd.crosstab(result.predictions.fold, pd.qcut(data.y, 5)) == 2).all(axis=None)


def test_grouped_folds_share_out_the_classes():
    data = table(120).assign(subject=np.arange(120) // 4, label=np.arange(120) < 20)
    result = statcv.cv("label ~ x", data, groups="subject", k=5)
    assert result.predictions.groupby("fold")["observed"].sum().tolist() == [4] * 5


def test_the_drawn_seed_repeats_the_run():
    data = table(40)
    first, second = (statcv.cv("y ~ x", data, seed=None) for _ in range(2))
    assert first.seed != second.seed
    assert held(statcv.cv("y ~ x", data, seed=first.seed)) == held(first)


def test_leave_one_out():
    assert held(statcv.cv("y ~ x", table(24), k="loo")) == [[row] for row in range(24)]


def test_one_group_out_names_its_folds(grunfeld):
    result = statcv.cv("invest ~ value", grunfeld, k="loo", groups="firm")
    assert result.predictions.fold.tolist() == grunfeld.firm.tolist()
    assert result.estimate == pytest.approx(result.scores.mse.mean())
    assert set(grunfeld.firm.drop(result.fit("IBM").resid.index)) == {"IBM"}
    assert result.fit(1).params.equals(result.fit(result.scores.fold[0]).params)


@given(sizes, st.sampled_from([0.125, 0.25, 0.5, 7]), seeds)
def test_holdout_is_scikit_learns_split(n, size, seed):
    data = table(n)
    result = statcv.cv("y ~ x", data, folds=holdout(size), seed=seed)
    _, test = model_selection.train_test_split(data, test_size=size, random_state=seed)
    assert held(result) == [sorted(test.index)]


@given(seeds)
def test_monte_carlo_stratifies_classes_and_keeps_groups(seed):
    data = table(80)
    for rows in held(statcv.cv("label ~ 1", data, folds=monte_carlo(0.25, 3), seed=seed)):
        assert data.label[rows].value_counts().to_dict() == {"c": 9, "a": 9, "b": 2}
    folds = held(statcv.cv("y ~ x", data, folds=monte_carlo(4, 5), groups="subject", seed=seed))
    assert len(folds) == 5
    for rows in folds:
        assert data.subject[rows].nunique() == 4
        assert not set(data.subject[rows]) & set(data.subject.drop(rows))


@pytest.mark.parametrize(
    "labels", [[30, 10, 20], [0.5, 1.5, 0.0], ["z", "split", "a"], pd.date_range("2020", periods=3)]
)
def test_folds_carry_the_users_labels(labels):
    data = table(30).assign(part=[*labels] * 10)
    for folds in ("part", data.part, data.part.tolist(), data.part[::-1]):
        result = statcv.cv("y ~ x", data, folds=folds)
        assert result.predictions.fold.tolist() == data.part.tolist()
    assert result.scores.fold.tolist() == sorted(labels)
    assert result.fit(labels[1]).resid.index.tolist() == data.index[data.part != labels[1]].tolist()


def test_fold_labels_follow_their_rows_when_rows_are_dropped():
    data = table(30).assign(x=lambda d: d.x.where(d.index % 7 > 0))
    result = statcv.cv("y ~ x", data, folds=np.arange(30) % 4)
    assert result.predictions.fold.tolist() == [row % 4 for row in range(30) if row % 7]


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (model_selection.KFold(4), None),
        (model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=1), None),
        (model_selection.ShuffleSplit(4, train_size=0.4, test_size=0.2, random_state=1), None),
        (model_selection.TimeSeriesSplit(3, gap=2), None),
        (model_selection.PredefinedSplit(np.arange(40) % 3 - 1), None),
        (model_selection.GroupKFold(3), "subject"),
        (model_selection.LeavePGroupsOut(2), "subject"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_splitter_gives_scikit_learns_scores(splitter, groups):
    data = table(40)
    expected = model_selection.cross_val_score(
        LinearRegression(),
        data[["x"]],
        data.y,
        groups=data.get(groups),
        cv=splitter,
        scoring="neg_mean_squared_error",
    )
    for engine in ("auto", "refit"):
        result = statcv.cv("y ~ x", data, folds=splitter, groups=groups, engine=engine)
        np.testing.assert_allclose(result.scores.mse, -expected)


def test_an_unseeded_splitter_takes_the_runs_seed():
    data, splitter = table(40), model_selection.KFold(4, shuffle=True)
    assert held(statcv.cv("y ~ x", data, folds=splitter, seed=7)) == held(
        statcv.cv("y ~ x", data, k=4, seed=7)
    )
    assert splitter.random_state is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "at least 2"),
        ({"k": 2.5}, "whole number"),
        ({"k": 41}, "there are 40"),
        ({"k": 4, "groups": "label"}, "4 label groups, but there are 3"),
        ({"k": model_selection.KFold()}, "as folds="),
        ({"k": "loo", "repeats": 2}, "cannot be repeated"),
        ({"k": "loo", "stratify": True}, "or stratified"),
        ({"k": "loo", "groups": [1] * 40}, "at least 2 groups"),
        ({"folds": "label", "k": 3}, "k= cannot apply"),
        ({"folds": "label", "repeats": 2, "stratify": True}, "repeats= and stratify="),
        ({"folds": np.int64(5)}, "use k="),
        ({"folds": holdout}, "such as statcv.folds.holdout"),
        ({"folds": [1] * 40}, "all the same"),
        ({"folds": [1, 2]}, "one value for each"),
        ({"folds": "lable"}, "Did you mean 'label'"),
        ({"folds": holdout(40)}, "holds out all"),
        ({"folds": [*model_selection.KFold(3).split(range(40))]}, "Give the splitter itself"),
        ({"folds": model_selection.KFold(3).split(range(40))}, "Give the splitter itself"),
        ({"folds": model_selection.GroupKFold(3)}, "also needs groups="),
        ({"folds": model_selection.KFold(3), "groups": "label"}, "split a label group"),
        ({"folds": [1, 2] * 20, "groups": "subject"}, "split a subject group"),
        ({"repeats": 0}, "repeats must be"),
        ({"seed": -1}, "seed must be"),
        ({"level": 95}, "level must be"),
        ({"engine": "fast"}, "Unknown engine"),
        ({"n_jobs": 0}, "must not be 0"),
        ({"progress": "yes"}, "progress must be"),
        ({"random_state": 1}, "Use seed"),
        ({"family": "poisson"}, "belongs to the model"),
        ({"groups": [None] * 40}, "No row is complete"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(StatcvError, match=message):
        statcv.cv("y ~ x", table(40), **options)


@pytest.mark.parametrize("size", [0, 0.0, 1.0, -3, True, "half"])
def test_a_bad_test_size(size):
    with pytest.raises(StatcvError, match="test_size"):
        holdout(size)


def test_a_splitter_made_for_all_rows_works_when_some_are_dropped(penguins):
    labels = np.arange(len(penguins)) % 4
    found = statcv.cv("body_mass_g ~ sex", penguins, folds=model_selection.PredefinedSplit(labels))
    expected = statcv.cv("body_mass_g ~ sex", penguins, folds=labels + 1)
    pd.testing.assert_frame_equal(found.predictions, expected.predictions)
