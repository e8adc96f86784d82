"""The option missing=, against literal loops over scikit-learn's imputers."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcv
from statcv import StatcvError
from statcv.api.replay import Replay
from statcv.report.methods import paragraph

N = 90
FOLD = np.arange(N) % 3
FORMULA = "y ~ np.log(a) + b + g"
WAYS = ["median", "iterative", KNNImputer(n_neighbors=3)]
PIPELINE = make_pipeline(SimpleImputer(), LinearRegression())


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 5, N)
    frame = pd.DataFrame({"a": a, "b": a + rng.normal(size=N), "g": rng.choice(list("pqqqr"), N)})
    frame["y"] = frame["a"] + frame["b"] + (frame["g"] == "q") + rng.normal(size=N)
    for name, count in {"a": 12, "b": 9, "g": 6}.items():
        frame.loc[rng.choice(N, count, replace=False), name] = np.nan
    return frame


def predicted(model, data, **options):
    return statcv.cv(model, data, folds=FOLD, **options).predictions["predicted"].to_numpy()


def literally_filled(data, train, way):
    filled = data.assign(g=data["g"].fillna(data["g"][train].mode()[0]))
    levels = data["g"][train].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    x = np.column_stack([data["a"], data["b"], *(filled["g"] == level for level in levels[1:])])
    imputer = {"median": SimpleImputer(strategy="median"), "iterative": IterativeImputer()}.get(way, way)
    centre = np.nanmean(x[train], axis=0)
    spread = np.append(np.nanstd(x[train, :2], axis=0), np.ones(len(levels) - 1))
    x_standard = np.round((x - centre) / spread, 10)
    values = (imputer.fit(x_standard[train]).transform(x_standard) * spread + centre)[:, :2]
    values = np.clip(values, np.nanmin(x[train, :2], axis=0), np.nanmax(x[train, :2], axis=0))
    return filled.assign(
        a=data["a"].fillna(pd.Series(values[:, 0])), b=data["b"].fillna(pd.Series(values[:, 1]))
    )


@pytest.mark.filterwarnings("ignore:.*Early stopping")
@pytest.mark.parametrize("way", WAYS, ids=str)
def test_filling_equals_a_literal_loop(data, way):
    found = predicted(FORMULA, data, missing=way)
    for fold in range(3):
        filled = literally_filled(data, fold != FOLD, way)
        expected = smf.ols(FORMULA, filled[fold != FOLD]).fit().predict(filled[fold == FOLD])
        np.testing.assert_allclose(found[fold == FOLD], expected, rtol=1e-7)


@pytest.mark.parametrize("way", [*WAYS, IterativeImputer(), make_pipeline(KNNImputer())], ids=str)
def test_filling_is_the_same_in_any_units(data, way):
    other = data.assign(a=data["a"] * 20_000 + 60_000, b=0.2 - data["b"] / 50)
    found, expected = (predicted("y ~ a + b + g", each, missing=way) for each in (other, data))
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_an_imputers_own_settings_stay_in_the_datas_units(data):
    def filled(imputer):
        model = statcv.custom("y ~ a + b", lambda train: None, lambda _, new: new["a"])
        return predicted(model, data, missing=imputer)[data["a"].isna()]

    assert filled(IterativeImputer(min_value=3.5)).min() == pytest.approx(3.5)
    assert set(filled(SimpleImputer(strategy="constant", fill_value=7))) == {7}


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_held_out_values_never_change_the_fit(data, way):
    changed = data.copy()
    changed.loc[FOLD == 0, ["a", "b", "y"]] *= 7
    changed.loc[FOLD == 0, "g"] = "r"
    changed.loc[[0, 3], "a"] = np.nan
    first, second = (
        statcv.cv("y ~ rcs(a, 3) + b + g", each, folds=FOLD, missing=way).coefficients.iloc[0]
        for each in (data, changed)
    )
    np.testing.assert_array_equal(first, second)


def test_no_column_of_the_response_helps_to_fill(data):
    def filled_a(frame):
        model = statcv.custom("I(y - c) ~ a + b + c", lambda train: None, lambda _, new: new["a"])
        return predicted(model, frame, missing="iterative")

    np.testing.assert_array_equal(
        filled_a(data.assign(c=data["y"] / 2)), filled_a(data.assign(y=FOLD, c=0.5))
    )


def test_rows_without_a_response_weight_offset_or_group_are_dropped(data):
    data = data.assign(w=1.0, o=0.0, s=np.arange(N) // 3)
    for row, name in enumerate("ywos"):
        data[name] = data[name].mask(data.index == row)
    result = statcv.cv(statcv.ols("y ~ a + offset(o)", weights="w"), data, groups="s", missing="median")
    assert result.predictions.index.tolist() == list(range(4, N))


@pytest.mark.parametrize("way", ["median", "iterative"])
def test_counts_weigh_as_repeated_rows(data, way):
    data = data.assign(n=1 + np.arange(N) % 4, fold=FOLD)
    counted = statcv.cv(statcv.glm(FORMULA, freq_weights="n"), data, folds="fold", missing=way)
    expanded = statcv.cv(FORMULA, data.loc[data.index.repeat(data["n"])], folds="fold", missing=way)
    assert counted.estimate == pytest.approx(expanded.estimate)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_dates_booleans_and_codes_get_values_that_occur(data, way):
    rng = np.random.default_rng(1)
    odd = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 99, N), "D"),
            "flag": pd.array(rng.random(N) < 0.8, "boolean"),
            "code": pd.array(rng.choice([1, 4, 9, 9], N), "Int64"),
            "size": pd.Categorical(rng.choice(["s", "l", "l"], N), ["s", "l"], ordered=True),
        }
    )
    data = data.join(odd[np.arange(N) % 7 > 0])
    formula, seen = "y ~ a + day + flag + factor(code) + size", []
    predicted(statcv.custom(formula, seen.append, lambda _, new: new["a"]), data, missing=way)
    for name in odd:
        assert seen[0][name].isin(data[name].dropna()).all()
    assert seen[0].loc[7, ["flag", "code", "size"]].tolist() == [True, 9, "l"]
    tuning = statcv.tune(statcv.ridge(formula), data, {"alpha": [0.1]}, k=2, missing=way)
    assert not any("training rows lack" in note for note in tuning.notes)
    assert np.isfinite(tuning.predict(pd.DataFrame(dict.fromkeys(data, np.nan), [0]))).all()


@pytest.mark.parametrize("way", [*WAYS, "keep"], ids=str)
def test_new_rows_are_filled_independently(data, way):
    model = statcv.estimator("y ~ ns(a, d) + b + g", PIPELINE)
    tuning = pickle.loads(pickle.dumps(statcv.tune(model, data, {"d": [2]}, k=2, missing=way)))
    new = pd.DataFrame({"a": [None, 2, None, 3], "b": [None, None, 1, 3], "g": [None, "p", None, "r"]})
    together = tuning.predict(new)
    assert together.notna().all()
    np.testing.assert_allclose(together, [tuning.predict(new.iloc[[row]]).iloc[0] for row in range(4)])


def test_new_data_of_another_type_are_refused(data):
    tuning = statcv.tune(statcv.ridge("y ~ a + g"), data, {"alpha": [1]}, k=2, missing="iterative")
    with pytest.raises(StatcvError, match="but not in the new data"):
        tuning.predict(pd.DataFrame({"a": ["x", None], "g": ["p", "q"]}))
    with pytest.raises(StatcvError, match="g held labels such as 'p'"):
        tuning.predict(pd.DataFrame({"a": [1, 2], "g": [1, None]}))


def test_searches_fill_inside_their_training_rows(data):
    changed = data.assign(a=data["a"].mask(FOLD == 0, data["a"] * 50))
    for model in (statcv.tuned("y ~ poly(a, d) + b", {"d": [1, 2]}, k=3), statcv.stepwise(FORMULA)):
        fits = [statcv.cv(model, each, folds=FOLD, missing="median").fit(0) for each in (data, changed)]
        np.testing.assert_array_equal(fits[0].params, fits[1].params)


def test_a_resample_fills_from_its_own_repeated_rows(data):
    def fit(train):
        absent = data["a"][train.index].isna()
        assert (train["a"][absent] == data["a"][train.index].median()).all()
        sizes.append(train.index.nunique())

    sizes = []
    model = statcv.custom("y ~ a", fit, lambda _, new: new["a"])
    statcv.cv(model, data, folds=statcv.folds.bootstrap(3), missing="median")
    assert min(sizes) < N


def test_keep_hands_nan_to_an_estimator(data):
    found = predicted(statcv.estimator("y ~ np.log(a) + scale(b) + g", PIPELINE), data, missing="keep")
    dummies = pd.get_dummies(data["g"], drop_first=True, dtype=float).mask(data["g"].isna(), axis=0)
    x, train = np.column_stack([np.log(data["a"]), data["b"], dummies]), FOLD != 0
    np.testing.assert_allclose(found[~train], PIPELINE.fit(x[train], data["y"][train]).predict(x[~train]))


def test_keep_hands_nan_to_a_custom_model(data):
    model = statcv.custom("y ~ a", lambda train: None, lambda _, new: new["a"].isna())
    assert predicted(model, data, missing="keep").sum() == 12


@pytest.mark.parametrize("estimator", [PIPELINE, HistGradientBoostingRegressor(max_iter=1)])
def test_an_estimator_that_takes_gaps_gets_them_unasked(data, estimator):
    model = statcv.estimator("y ~ a", estimator)
    assert [statcv.cv(model, data, k=2, missing=how).n for how in (None, "drop")] == [N, N - 12]


def test_classical_tests_are_withheld_only_where_values_were_filled(data):
    data = data.assign(c=np.sin(np.arange(N)))
    comparison = statcv.compare({"0": "y ~ 1", "c": "y ~ c", "a": "y ~ c + a"}, data, missing="median")
    assert "imputed values" in comparison.classical("c", "a").attrs["reason"]
    assert comparison.classical("0", "c").index.tolist() == ["F"]
    assert "AIC" not in str(comparison.summary())
    assert [result.engine for result in comparison.results.values()][1:] == ["least-squares update", "direct"]


@pytest.mark.parametrize("way", ["median", IterativeImputer(max_iter=2, tol=1)], ids=str)
def test_a_saved_run_replays_and_reports_its_imputation(data, way, tmp_path):
    result = statcv.cv(FORMULA, data, k=2, missing=way)
    (note,) = (note for note in result.notes if "filled a total of 27 missing values" in note)
    assert "a (12) and b (9) by " in note
    assert note.endswith("g (6) by the commonest level.")
    result.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert Replay(tmp_path / "run.json").run(data).results == []
    assert note in paragraph(
        loaded, {"versions": dict.fromkeys(("statcv", "statsmodels", "scikit-learn", "python"))}
    )
    assert Replay(tmp_path / "run.json").run(data.fillna({"a": 2.0})).data == ["other values in 'a'"]


@pytest.mark.parametrize(
    ("model", "way", "message"),
    [
        (FORMULA, "mean", "Unknown value for missing"),
        (FORMULA, KNNImputer, "or a scikit-learn imputer"),
        (FORMULA, SimpleImputer(add_indicator=True), "add_indicator"),
        (FORMULA, IterativeImputer(sample_posterior=True), "sample_posterior"),
        (FORMULA, make_pipeline(StandardScaler(), KNNImputer()), "the rest unchanged"),
        (FORMULA, "keep", "cannot take missing values"),
        (statcv.tree(FORMULA), "keep", "tree cannot take missing values"),
        (
            statcv.estimator(FORMULA, make_pipeline(StandardScaler(), LinearRegression())),
            "keep",
            "cannot take",
        ),
        ("y ~ rare", "median", "fold 0: 'rare' is missing in every training row"),
        ("y ~ a + empty", "iterative", "'empty' is missing in every row"),
        ("y ~ is.na(a)", "drop", "could never mark one"),
        ("y ~ is.na(log(a))", "median", "takes the name of one of the data's columns"),
    ],
)
def test_refusals(data, model, way, message):
    with pytest.raises(StatcvError, match=message):
        predicted(model, data.assign(rare=data["y"].where(FOLD == 0), empty=np.nan), missing=way)


@pytest.mark.parametrize("model", [statcv.ols, statcv.boosting])
def test_is_na_marks_the_rows_as_they_were_before_any_filling(model, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=90), "g": rng.choice(["a", "b", None], 90)})
    data["x"] = data.x.mask(rng.random(90) < 0.3)
    data["y"] = data.x.fillna(3) + data.g.isna() + rng.normal(size=90)
    marked = data.assign(no_x=data.x.isna(), no_g=data.g.isna())
    by_hand = model("y ~ x + g + no_x + no_g")
    missing = "median" if model is statcv.ols else "keep"
    result = statcv.cv(model("y ~ x + g + is.na(x) + is.na(g)"), data, k=3)
    expected = statcv.cv(by_hand, marked, k=3, missing=missing)
    pd.testing.assert_frame_equal(result.predictions, expected.predictions)
    result.final.save(tmp_path / "model.json")
    np.testing.assert_allclose(statcv.load(tmp_path / "model.json").predict(data), expected.predict(marked))
