import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import ExtraTreeRegressor

import statcv

FOLDS = KFold(3, shuffle=True, random_state=0)
VOTE = "vote ~ party + self_lr"


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def under_global_seed(seed, run):
    """What ``run`` returns, having checked that it leaves the global generator where it was."""
    np.random.seed(seed)  # noqa: NPY002
    found = run()
    assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    return found


def test_probabilities_equal_scikit_learns_and_settings_name_the_labels(penguins):
    data = penguins.dropna()
    estimator = scaled(LogisticRegression(class_weight={"Chinstrap": 5}))
    x = np.column_stack([data.sex == "male", data.bill_length_mm])
    expected, y = np.empty((len(x), 3)), data.species.to_numpy(object)
    for train, test in FOLDS.split(x):
        expected[test] = clone(estimator).fit(x[train], y[train]).predict_proba(x[test])
    result = statcv.cv(statcv.estimator("species ~ sex + bill_length_mm", estimator), data, folds=FOLDS)
    assert result.predictions.filter(like="p_").to_numpy() == pytest.approx(expected)
    assert not hasattr(estimator[-1], "coef_")


def test_four_kinds_of_model_share_one_reproducible_table(election):
    models = {
        "logit": VOTE,
        "tree": statcv.tuned(statcv.tree(VOTE), k=3),
        "SVM": statcv.estimator(VOTE, scaled(SVC())),
        "network": statcv.estimator(VOTE, scaled(MLPClassifier((3,), solver="lbfgs", max_iter=30))),
    }
    first, second = (under_global_seed(s, lambda: statcv.compare(models, election, k=3)) for s in (1, 2))
    assert str(first.summary()) == str(second.summary())
    assert first.results["network"].predictions.equals(second.results["network"].predictions)
    assert sorted(first.table.index) == sorted(models)
    assert (first.table.estimate < 0.15).all()


def random_scores(x, y):
    return np.random.random(x.shape[1])  # noqa: NPY002


@pytest.mark.parametrize(
    "estimator",
    [
        SVR(),
        GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [4, 5, 6]}, cv=KFold(2, shuffle=True)),
        GridSearchCV(make_pipeline(SVR()), {"svr": [ExtraTreeRegressor()]}, cv=2),
        make_pipeline(SelectKBest(random_scores, k=2), LinearRegression()),
    ],
)
def test_hidden_randomness_follows_the_runs_seed(auto, estimator):
    model = statcv.estimator("mpg ~ .", estimator)
    first, second = (under_global_seed(s, lambda: statcv.cv(model, auto, k=2).estimate) for s in (1, 2))
    assert first == second


@pytest.mark.parametrize(("given", "used"), [(None, 7), (3, 3)])
def test_only_a_missing_random_state_takes_the_runs_seed(auto, given, used):
    search = GridSearchCV(ExtraTreeRegressor(random_state=given), {}, cv=KFold(2, shuffle=True))
    fit = statcv.cv(statcv.estimator("mpg ~ year", search), auto, k=2, seed=7).fit(1)
    assert (fit.estimator.random_state, fit.cv.random_state, search.cv.random_state) == (used, 7, None)


@pytest.mark.parametrize(("metric", "scoring"), [("accuracy", "accuracy"), ("auc", "roc_auc")])
def test_an_estimator_without_probabilities_is_scored_on_classes_and_ranks(election, metric, scoring):
    expected = cross_val_score(
        SVC(), election[["party", "self_lr"]], election.vote, cv=FOLDS, scoring=scoring
    )
    result = statcv.cv(statcv.estimator(VOTE, SVC()), election, folds=FOLDS, metric=metric)
    assert result.scores[metric].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("options", [{"metric": "log_loss"}, {"metric": "brier"}, {"threshold": 0.2}])
def test_what_needs_probabilities_is_refused_without_them(election, options):
    with pytest.raises(statcv.StatcvError, match="needs probabilities"):
        statcv.cv(statcv.estimator(VOTE, SVC()), election, **options)


def test_a_pipeline_can_select_columns_by_name(auto):
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["log(weight)"])), LinearRegression())
    model = pickle.loads(pickle.dumps(statcv.estimator("mpg ~ year + log(weight)", pipeline)))
    assert statcv.cv(model, auto).estimate == pytest.approx(statcv.cv("mpg ~ log(weight)", auto).estimate)


def test_a_column_may_share_its_name_with_a_parameter(election):
    data, grid = election.rename(columns={"party": "C"}), {"C": [1e-4, 1]}
    assert statcv.tune(statcv.estimator("vote ~ C", SVC()), data, grid, k=2).best == {"C": 1}


def test_the_estimators_warnings_become_one(election):
    with pytest.warns(statcv.StatcvWarning, match="every fold: ConvergenceWarning") as heard:
        statcv.cv(statcv.estimator(VOTE, MLPClassifier((2,), max_iter=1)), election, k=3)
    assert len(heard) == 1


@pytest.mark.parametrize(
    ("formula", "estimator", "message"),
    [
        ("species ~ year", SVC, "regressor or classifier"),
        ("species ~ year", StandardScaler(), "regressor or classifier"),
        ("body_mass_g ~ year", KMeans(2), "regressor or classifier"),
        ("species ~ year", scaled(SVC(C=-1)), "'C' parameter"),
        ("species ~ year", SVR(), "Use a classifier"),
        ("bill_length_mm ~ year", SVC(), "predicts classes"),
        ("species ~ 1", SVC(), "at least one predictor"),
    ],
)
def test_an_unsuitable_estimator_is_refused(penguins, formula, estimator, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.cv(statcv.estimator(formula, estimator), penguins)
