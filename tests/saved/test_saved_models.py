"""A final model of every kind is saved as plain JSON, and says the same when it is loaded."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import kept_models
import pandas as pd
import pytest
from kept_models import LATER, NEED_TRUST, RELEASED, assert_says, rows, said

import statcv
from statcv.saved import envelope

pytestmark = pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
MODELS = {**RELEASED, **LATER}
FIXTURES = Path(__file__).parents[1] / "fixtures" / "model_v1"
LINES = (FIXTURES / "expected.jsonl").read_text(encoding="utf-8").splitlines()
FIXED = {entry["name"]: entry["said"] for entry in map(json.loads, LINES)}


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_says_what_it_said_and_saves_the_same_file(name, tmp_path):
    final = MODELS[name]()
    final.save(tmp_path / "model.json")
    loaded = statcv.load(tmp_path / "model.json", trusted=name in NEED_TRUST)
    assert_says(loaded, said(final))
    assert_says(pickle.loads(pickle.dumps(loaded)), said(final))
    test = kept_models.with_stores().iloc[200:].assign(start=0.0)
    pd.testing.assert_frame_equal(loaded.drift(test), final.drift(test))
    pd.testing.assert_frame_equal(loaded.validate(test).table, final.validate(test).table)
    assert loaded.validate(test).baseline == pytest.approx(final.validate(test).baseline, nan_ok=True)
    if name not in NEED_TRUST:
        loaded.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()


@pytest.mark.parametrize("name", [name for name in FIXED if name not in NEED_TRUST])
def test_a_file_of_format_1_says_what_it_said(name):
    assert_says(statcv.load(FIXTURES / f"{name}.json"), FIXED[name])


def test_every_kind_of_fit_has_a_file_of_format_1():
    from statcv.saved.model.fits import FITS

    documents = [json.loads(path.read_bytes()) for path in FIXTURES.glob("*.json")]
    assert {document["model"]["fit"]["kind"] for document in documents} == set(FITS)


def test_a_new_process_predicts_the_same(tmp_path):
    final = statcv.cv("log(y) ~ ns(x, 3) + g", rows(), scale="original").final
    final.save(tmp_path / "model.json")
    code = (
        "import statcv, sys; new = {'x': [1.0, 3.0], 'g': ['a', 'c']}; "
        "print(statcv.load(sys.argv[1]).predict(new, interval=0.9).round(9).values.tolist())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "model.json"], capture_output=True, check=True
    )
    expected = final.predict({"x": [1.0, 3.0], "g": ["a", "c"]}, interval=0.9)
    assert json.loads(done.stdout) == expected.round(9).values.tolist()


@pytest.mark.parametrize("name", NEED_TRUST)
def test_a_file_that_could_run_code_needs_trust(name):
    with pytest.raises(statcv.StatcvError, match=r"as a pickle, and so could run any code.*trusted=True"):
        statcv.load(FIXTURES / f"{name}.json")


def resealed(path, change):
    """Write a copy of a fixture that someone has edited, with a checksum to match."""
    document = json.loads((FIXTURES / "arithmetic.json").read_bytes())
    change(document)
    path.write_text(json.dumps({**document, "checksum": envelope.checksum(document)}))
    return path


@pytest.mark.parametrize(
    "code",
    [
        "open('{marker}', 'w')",
        "__import__('pathlib').Path('{marker}').touch()",
        "np.save('{marker}', 1)",
        "{column}.to_csv('{marker}')",
        "{column}.apply('to_csv', args=('{marker}',))",
        "{column}.__class__",
        "(lambda: 1)()",
        "[each for each in {column}]",
    ],
)
def test_a_term_that_does_more_than_compute_is_refused_before_it_runs(code, tmp_path):
    marker = tmp_path / "marker"

    def change(document):
        term = document["model"]["encoder"]["right_side"]["factors"][0]
        term["code"] = code.format(marker=marker, column=term["columns"][0])

    with pytest.raises(statcv.StatcvError, match="which is not known to be safe"):
        statcv.load(resealed(tmp_path / "model.json", change))
    assert not list(tmp_path.glob("marker*"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document: document.update(version=2), "newer format version 2"),
        (lambda document: document["model"]["fit"].update(kind="network"), "kind of fit 'network'"),
        (lambda document: document["model"].pop("encoder"), "It is damaged"),
    ],
)
def test_a_file_that_this_release_cannot_read_is_refused_with_the_cause(change, cause, tmp_path):
    with pytest.raises(statcv.StatcvError, match=cause):
        statcv.load(resealed(tmp_path / "model.json", change))


def test_a_file_that_is_cut_short_or_edited_is_refused(tmp_path):
    whole = (FIXTURES / "glm.json").read_bytes()
    path = tmp_path / "model.json"
    for size in (0, 10, 100, len(whole) // 2, len(whole) - 3):
        path.write_bytes(whole[:size])
        with pytest.raises(statcv.StatcvError, match="cut short"):
            statcv.load(path)
    path.write_bytes(whole.replace(b'"poisson"', b'"gaussian"'))
    with pytest.raises(statcv.StatcvError, match="checksum is wrong"):
        statcv.load(path)


@pytest.mark.parametrize(
    "model", ["y ~ ns(x, 3) + g", "sqrt(y) ~ x", statcv.tree("y ~ x + z", alpha=0.1)], ids=str
)
def test_a_file_holds_no_rows(model, tmp_path):
    sizes = []
    for count in (2_000, 8_000):
        data = rows(count).set_axis([f"patient{number}" for number in range(count)])
        statcv.cv(model, data, k=3, scale="original").final.save(tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
        assert b"patient" not in (tmp_path / "model.json").read_bytes()
    assert sizes[1] < 1.3 * sizes[0]


def test_a_model_does_not_replace_its_data_but_may_replace_itself(tmp_path):
    rows().to_csv(tmp_path / "data.csv")
    final = statcv.fit("y ~ x", statcv.read(tmp_path / "data.csv"))
    with pytest.raises(statcv.StatcvError, match="is an input"):
        final.save(tmp_path / "data.csv")
    final.save(tmp_path / "model.json")
    statcv.load(tmp_path / "model.json").save(tmp_path / "model.json")
    assert statcv.load(tmp_path / "model.json").coefficients.equals(final.coefficients)
