"""One set of checks, run over every entry in the table of kinds."""

import pickle
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression

import statcv
from statcv import models
from statcv.api.replay import Replay
from statcv.cli import main
from statcv.jobs.toml_file import Analysis
from statcv.models import BY_NAME
from statcv.protocol.method import VECTORS

KINDS = {name: kind for name, kind in models.KINDS.items() if name != "naive"}
"""The kinds that take a formula. The naive forecast has its own tests."""
RESPONSES = {
    "numeric": "count",
    "binary": "answer",
    "multiclass": "grade",
    "trials": "cbind(hits, misses)",
    "survival": "Surv(days, died)",
}
ARGUMENTS = {
    "forest": {"trees": 20},
    "glm": {"family": "poisson"},
    "ordinal": {"levels": "low,mid,top,no,yes"},
    "estimator": {"estimator": LinearRegression()},
    "custom": {
        "fit": lambda train: np.polyfit(train.x, train["count"], 1),
        "predict": lambda b, new: np.polyval(b, new.x),
    },
}
"""What a kind needs beside its formula. A kind with a penalty is given one, to keep the checks quick."""
PARTS = {"mixed": " + (1 | g:w)"}
"""What a kind needs in its formula to be more than a plain regression."""
X_AS = {"gam": "s(x)"}
"""How a kind writes its first term, where that is what sets the kind apart."""

pytestmark = pytest.mark.parametrize("kind", KINDS)


def simulated(n):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=n), rng.choice(list("abc"), n)
    latent, hits = x + (g == "a") + rng.normal(size=n), rng.binomial(5, 1 / (1 + np.exp(-x)))
    responses = {
        "count": rng.negative_binomial(3, 3 / (3 + np.exp(1.5 + x / 2))),
        "answer": np.where(latent > 0, "yes", "no"),
        "grade": np.array(["low", "mid", "top"])[np.digitize(latent, [-0.3, 0.8])],
    }
    others = {"hits": hits, "misses": 5 - hits, "w": rng.integers(1, 4, n), "fold": np.arange(n) % 3 + 1}
    others |= {
        "days": np.ceil(20 * rng.exponential(np.exp(-x - (g == "a") / 2))),
        "died": rng.random(n) < 0.8,
        "share": 1 / (1 + np.exp(-latent)),
    }
    return pd.DataFrame({"x": x, "g": g, **responses, **others})


DATA = simulated(120)


def arguments(kind):
    return {**({"alpha": 0.01} if "alpha" in KINDS[kind].keywords else {}), **ARGUMENTS.get(kind, {})}


def make(kind, right="x + g", left=None):
    """The kind's model, by default of the first response that it takes."""
    right = f"{X_AS[kind]} + {right.partition(' + ')[2]}" if kind in X_AS else right
    method = KINDS[kind].make("y ~ x", **arguments(kind)).method
    is_binomial = method.family is not None and method.family.name == "binomial"
    taken = [left for name, left in RESPONSES.items() if name in method.responses]
    right += PARTS.get(kind, "")
    left = left or ("share" if kind == "beta" else "answer" if is_binomial else taken[0])
    return KINDS[kind].make(f"{left} ~ {right}", **arguments(kind))


def run(model, data=DATA, **options):
    return statcv.cv(model, data, folds="fold", **options)


def is_survival(kind):
    return make(kind).formula.text.startswith("Surv")


def loss(kind):
    """A squared error that the kind can give."""
    return "brier(10)" if is_survival(kind) else "mse"


def predicted(result):
    """The held-out numbers: probabilities where there are any."""
    table = result.predictions
    if "event" in table:
        return table[["predicted"]].to_numpy()
    return table.filter(like="p_").to_numpy() if table.shape[1] > 5 else table[["predicted"]].to_numpy()


def test_it_is_exported_and_each_argument_has_a_flag(kind):
    flags = {flag.name for flag in main.commands["cv"].params}
    assert kind == "formula" or getattr(statcv, kind) is KINDS[kind].make
    assert kind not in BY_NAME or set(KINDS[kind].keywords) <= flags
    assert make(kind).kind == kind


def test_it_pickles_and_repeats_under_both_engines_and_moves_no_generator(kind):
    model = make(kind)
    state = np.random.get_state()  # noqa: NPY002
    first = run(model)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    assert_frame_equal(
        run(pickle.loads(pickle.dumps(model))).predictions, first.predictions, check_exact=True
    )
    np.testing.assert_allclose(predicted(run(model, engine="refit")), predicted(first), 1e-6, 1e-9)
    assert first.fit(1) is not None


def test_held_out_rows_are_predicted_as_new_data_are_by_a_fit_that_never_saw_them(kind):
    model, held_out = make(kind, "ns(x, 2) + g"), (DATA.fold == 1).to_numpy()
    found, final = predicted(run(model))[held_out], statcv.fit(model, DATA[~held_out])
    expected = final.predict(DATA.loc[held_out, ["x", "g", "w"]], probabilities=found.shape[1] > 1)
    np.testing.assert_allclose(found, pd.DataFrame(expected), 1e-6, 1e-9)


def test_all_that_follows_the_ranking_works(kind):
    result = run(make(kind), metric=loss(kind))
    assert result.estimate < result.baseline
    assert result.importance().index[0] == X_AS.get(kind, "x")
    assert result.by("g").n.sum() == result.calibration().n.sum() == len(DATA)
    assert result.learning_curve().estimate.iloc[-1] == result.estimate
    if is_survival(kind):
        assert 0.5 < result.predict(DATA, times=[10])[10].mean() / (DATA.days > 10).mean() < 1.5
    elif predicted(result).shape[1] == 1:
        found = result.predict(DATA, interval=0.8)
        assert 0.75 < result.predictions.observed.between(found.lower, found.upper).mean() < 0.95
    metric = "c_index" if is_survival(kind) else "mse"  # test rows have their own censoring weights
    external = statcv.cv(make(kind), DATA[DATA.fold != 1], test=DATA[DATA.fold == 1], metric=metric)
    assert external.estimate == pytest.approx(run(make(kind), metric=metric).scores[metric].iloc[0], 1e-6)


def test_its_fit_holds_no_training_rows(kind):
    data = simulated(600)
    stored = pickle.dumps(statcv.fit(make(kind, "x + ns(w, 2) + g"), data))
    assert not any(value.tobytes() in stored for value in data.x.to_numpy())
    assert kind in ("tree", "forest", "boosting", "cox") or len(stored) < 1.1 * len(
        pickle.dumps(statcv.fit(make(kind, "x + ns(w, 2) + g"), DATA))
    )


def test_it_saves_loads_and_replays(kind, tmp_path):
    result = run(make(kind))
    result.save(tmp_path / "run.json")
    saved = Replay(tmp_path / "run.json")
    assert saved.saved.summary() == result.summary()
    assert kind == "formula" or f"statcv.{kind}(" in saved.call()
    if any(map(callable, arguments(kind).values())):
        with pytest.raises(statcv.StatcvError, match="holds no code"):
            saved.run(DATA)
    else:
        assert saved.run(DATA).results == []


def test_its_final_model_is_saved_and_predicts_the_same(kind, tmp_path):
    final = run(make(kind)).final
    final.save(tmp_path / "model.json")
    loaded = statcv.load(tmp_path / "model.json", trusted=kind in ("estimator", "custom"))
    pd.testing.assert_series_equal(loaded.predict(DATA), final.predict(DATA))


def test_it_runs_from_the_command_line_and_from_toml(kind, tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    model, given = make(kind), arguments(kind) if kind in BY_NAME else {}
    flags = [word for name, value in given.items() for word in (f"--{name}", str(value))]
    words = ["cv", str(tmp_path / "data.csv"), model.formula.text, "--folds", "fold", "--model", kind, *flags]
    outcome = CliRunner().invoke(main, words)
    if kind not in BY_NAME:
        assert (outcome.exit_code, f"Unknown model {kind!r}" in outcome.stderr) == (1, True), shlex.join(
            words
        )
        return
    assert outcome.stdout.strip() == run(model).summary().as_text().strip()
    keys = {"formula": model.formula.text, "model": kind, **given}
    lines = ['data = "data.csv"', 'folds = "fold"', "[[models]]", *(f"{k} = {v!r}" for k, v in keys.items())]
    (tmp_path / "analysis.toml").write_text("\n".join(lines))
    assert Analysis(tmp_path / "analysis.toml").run().summary() == run(model).summary()


@pytest.mark.parametrize("role", [*VECTORS, "offset()"])
def test_what_it_accepts_has_an_effect_and_all_else_is_refused(kind, role):
    model = make(kind)
    has_log_link = model.method.family is not None and model.method.family.link == "log"

    def changed():
        return run(
            make(kind, "x + g + offset(w)") if role == "offset()" else replace(model, vectors={role: "w"})
        )

    if role.removesuffix("()") in model.method.accepts and (role != "exposure" or has_log_link):
        assert np.abs(predicted(changed()) - predicted(run(model))).max() > 1e-3
    else:
        with pytest.raises(statcv.StatcvError, match=r"cannot use|takes no|exposure needs a log link"):
            changed()


@pytest.mark.parametrize("response", RESPONSES)
def test_a_response_that_it_does_not_declare_is_refused(kind, response):
    model = make(kind, left="I(count / 7)" if response == "numeric" else RESPONSES[response])
    leaves_it_to_the_response = kind in ("formula", "stepwise", "ridge", "lasso", "elastic_net")
    if response == "survival" and leaves_it_to_the_response:
        assert "(Cox" in dict(run(model).summary().facts)["Model"]
    elif response not in model.method.responses:
        cause = "the censored times" if response == "survival" else r"numeric|classes|not counts"
        with pytest.raises(statcv.StatcvError, match=cause):
            run(model)
    elif model.method.family is None and kind != "custom":  # a family, or the user's function, narrows them
        assert np.isfinite(run(model).estimate)


def test_it_can_be_compared_and_chosen(kind):
    models = {"own": make(kind), "null": f"{make(kind).formula.text.partition('~')[0]} ~ 1"}
    assert statcv.compare(models, DATA, folds="fold", metric=loss(kind)).best == "own"
    assert set(run(statcv.best_of(models, k=3), metric=loss(kind)).choices["model"]) == {"own"}
