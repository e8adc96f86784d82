"""From an untidy table and a target to a model."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import statcv
from statcv.analysis.screening.offer import Offer
from statcv.api.replay import Replay
from statcv.base.quiet import quietly
from statcv.cli import main
from statcv.data.typed import TypedFrame
from statcv.jobs.toml_file import Analysis

pytestmark = pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
N = 300
RNG = np.random.default_rng(0)
WORDS = ["bright", "flat", "near", "the", "old", "station", "garden", "view"]


def houses():
    area = np.exp(RNG.normal(4.5, 0.4, N)).round(1)
    age = RNG.uniform(0, 90, N).round()
    is_unknown = RNG.random(N) < 0.2
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 1200, N), unit="D")
    logs = 7 + np.log(area) + ((age - 45) / 60) ** 2 - 0.4 * is_unknown + 0.3 * (sold.day_of_week >= 5)
    columns = {
        "floor area": area,
        "age": np.where(is_unknown, np.nan, age),
        "sold": sold,
        "side": RNG.choice(["north", "south"], N),
    }
    return pd.DataFrame({**columns, "price": np.exp(logs + RNG.normal(0, 0.1, N)).round()})


CLEAN = houses()
CLEAN_CLASSES = CLEAN.assign(price=np.where(CLEAN.price * RNG.lognormal(0, 0.3, N) > 1.4e5, "dear", "cheap"))
IS_DEAR = CLEAN_CLASSES.price == "dear"
USELESS = {
    "row": (RNG.permutation(N), "identifier"),
    "listingID": (RNG.choice(10**8, N, replace=False), "identifier"),
    "ref": ([f"A{number}x" for number in range(N)], "identifier"),
    "advert": ([" ".join(RNG.choice(WORDS, 7)) for _ in range(N)], "free text"),
    "country": ("NL", "constant"),
    "pool": (np.where(np.arange(N) < 8, RNG.random(N), np.nan), "nearly empty"),
    "blank": (np.nan, "empty"),
    "street": ([f"street {number % 110}" for number in range(N)], "too few rows"),
    "tax": ((CLEAN.price * 0.02).round(), "gives the target away"),
    "log price": (np.log(CLEAN.price) + RNG.normal(0, 0.01, N), "gives the target away"),
    "band": (pd.qcut(CLEAN.price, 3, labels=["low", "mid", "top"]), "bands of the target"),
}
UNTIDY = CLEAN.assign(**{name: values for name, (values, _) in USELESS.items()})


def excluded(data, **columns):
    with quietly():
        return Offer.of(TypedFrame(data.assign(**columns)), "price", (), (), ()).excluded


@pytest.fixture(scope="module")
def result():
    return statcv.suggest(UNTIDY, "price", k=3)


def test_it_leaves_out_what_is_useless_and_says_why(result):
    assert list(result.excluded) == list(USELESS)
    for name, (_, reason) in USELESS.items():
        assert reason in result.excluded[name]
        assert " ".join(result.excluded[name].split()[:3]) in " ".join(str(result).split())
    pd.testing.assert_frame_equal(result.table, statcv.suggest(CLEAN, "price", k=3).table)


def test_it_keeps_every_row_and_finds_the_gaps_and_the_weekday(result):
    assert result.n == N
    assert list(result.results) == ["plain", "search", "lasso", "boosting"]
    assert result.best == "search"
    for term in ("log(price", "log(`floor area`)", "is.na(age)", "weekdays(sold)", "rcs(age"):
        assert term in result.formula
    pd.testing.assert_series_equal(statcv.fit(result.formula, CLEAN).predict(CLEAN), result.predict(CLEAN))


def test_the_best_is_the_simplest_in_the_best_set_though_another_scored_better():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(120, 3)), columns=["a", "b", "c"])
    found = statcv.suggest(data.assign(y=data.a + rng.normal(size=120)), "y", k=3)
    assert found.table.index[0] != "plain"
    assert found.best == "plain"
    assert found.final.formula == "y ~ a + b + c"
    assert found.corrected.estimate == found.results["plain"].estimate
    assert found.summary().verdict.startswith("Use plain")


def test_a_plain_model_whose_errors_are_too_wild_to_test_is_not_chosen():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(45, 29))).add_prefix("x")
    found = statcv.suggest(data.assign(y=data.x0 + rng.normal(size=45) / 2), "y", k=3)
    assert found.table.loc["plain", "p_value"] > 0.05
    assert found.results["plain"].estimate > found.baseline
    assert found.best == "search"


@pytest.mark.parametrize(
    "leak",
    [
        np.where(IS_DEAR, "luxury", "standard"),
        np.where(IS_DEAR, 5, 1) + RNG.random(N),
        np.where(IS_DEAR, RNG.random(N), np.nan),
        np.where(IS_DEAR, "yes", None),
        IS_DEAR ^ (np.arange(N) == 0),
    ],
)
def test_a_column_that_tells_the_class_is_left_out(leak):
    assert list(excluded(CLEAN_CLASSES, later=leak)) == ["later"]


def test_the_parts_of_a_sum_or_product_are_left_out():
    land = (CLEAN.price * RNG.uniform(0.1, 0.9, N)).round()
    assert list(excluded(CLEAN, land=land, building=CLEAN.price - land)) == ["land", "building"]
    assert list(excluded(CLEAN, rate=(CLEAN.price / CLEAN["floor area"]).round())) == ["floor area", "rate"]


def test_strong_predictors_and_measurements_that_all_differ_are_kept():
    valuation = (CLEAN.price * RNG.lognormal(0, 0.08, N)).round()
    assert excluded(CLEAN, valuation=valuation, year=np.arange(1700, 2000), paid=RNG.random(N)) == {}
    assert (
        excluded(CLEAN_CLASSES, hint=IS_DEAR ^ (RNG.random(N) < 0.05), customer_age=RNG.integers(18, 90, N))
        == {}
    )
    penguins = statcv.datasets.load("penguins").rename(columns={"species": "price"})
    assert excluded(penguins) == {}


def test_keep_and_drop_overrule_it():
    found = statcv.suggest(UNTIDY[["price", "tax", "side", "age"]], "price", keep="tax", drop=["side"], k=2)
    assert found.excluded == {"side": "It was left out on request."}
    assert "tax" in found.formula


def test_a_repeated_subject_is_held_out_whole():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"patient_id": range(40), "height": rng.normal(size=40), "y": rng.normal(size=40)})
    data = people.loc[people.index.repeat(4)].reset_index(drop=True)
    data["y"] += rng.normal(size=160) / 4
    with pytest.warns(statcv.StatcvWarning, match=r"repeat a subject.*groups='patient_id'"):
        found = statcv.suggest(data, "y", k=4)
    declared = statcv.suggest(data, "y", k=4, groups="patient_id")
    pd.testing.assert_frame_equal(found.table, declared.table)
    assert found.results["boosting"].estimate > 0.9 * found.baseline
    assert not any("repeat a subject" in note for note in declared.notes)


def test_a_panel_is_named_and_takes_forward_folds():
    panel = statcv.datasets.load("grunfeld")
    assert any("repeat a subject: 'firm'" in note for note in statcv.suggest(panel, "invest", k=2).notes)
    in_order = CLEAN.sort_values("sold")
    assert any("run in time, by 'sold'" in note for note in statcv.suggest(in_order, "price", k=2).notes)
    forward = statcv.suggest(in_order, "price", folds=statcv.folds.forward("sold", 2))
    assert not any("run in time" in note for note in forward.notes)
    assert "weekdays(sold)" in forward.formula


def test_rows_in_no_order_get_no_such_note(result):
    assert not any("seem to" in note for note in result.notes)


def test_more_than_two_classes_get_all_four_models():
    found = statcv.suggest(statcv.datasets.load("penguins"), "species", k=2)
    assert not found.failed
    assert found.results[found.best].estimate < 0.03
    assert found.table.estimate.max() < found.baseline / 2


def test_it_saves_loads_and_replays(result, tmp_path):
    result.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert (loaded.best, loaded.formula, loaded.excluded) == (result.best, result.formula, result.excluded)
    assert loaded.summary() == result.summary()
    assert Replay(tmp_path / "run.json").run(UNTIDY).results == []


def test_two_commands_do_the_whole_job(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    UNTIDY.to_excel("houses.xlsx", index=False)
    CLEAN.drop(columns="price").head(20).to_excel("new.xlsx", index=False)
    first = "suggest houses.xlsx price -k 3 --output report.html --save-model model.json"
    for command in (first, "predict model.json new.xlsx -o scored.csv"):
        assert CliRunner().invoke(main, command.split()).exit_code == 0
    np.testing.assert_allclose(pd.read_csv("scored.csv").predicted, result.predict(CLEAN.head(20)))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in (
        "Use the searched formula.",
        "Columns that were left out",
        "age is missing",
        "Predicted price by floor area",
    ):
        assert words in page
    (tmp_path / "houses.toml").write_text('data = "houses.xlsx"\ntarget = "price"\nk = 3\n')
    pd.testing.assert_frame_equal(Analysis("houses.toml").run().table, result.table)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("Price", "Unknown target 'Price'. Did you mean 'price'"),
        ("country", "is constant"),
        ("ref", "seems to be an identifier"),
        ("listingID", "seems to be an identifier"),
        ("street", "110 classes"),
        ("pool", "has a value in 8 rows"),
        ("sold", "holds dates"),
        ("price ~ .", "not a formula"),
    ],
)
def test_a_target_that_is_of_no_use_is_refused(target, cause):
    with pytest.raises(statcv.StatcvError, match=cause):
        statcv.suggest(UNTIDY, target)


def test_a_table_with_nothing_to_predict_from_is_refused():
    with pytest.raises(statcv.StatcvError, match=r"No column is left.*'tax'.*keep="):
        statcv.suggest(UNTIDY[["price", "tax"]], "price")


@pytest.mark.parametrize("column", ["price", "floor area"])
def test_numbers_with_a_stray_word_or_a_unit_are_not_taken_for_an_identifier(column):
    text = CLEAN[column].astype(str)
    with pytest.raises(statcv.StatcvError, match=f"'{column}' holds numbers, but also 'ask'"):
        excluded(CLEAN, **{column: text.mask(text.index == 3, "ask")})
    with pytest.raises(statcv.StatcvError, match=f"'{column}' holds numbers with units"):
        excluded(CLEAN, **{column: text + " sqm"})


def test_codes_that_mix_numbers_and_words_are_an_identifier():
    tickets = [f"PC {number}" if number % 4 == 0 else str(1000 + number) for number in range(N)]
    assert list(excluded(CLEAN, ticket=tickets)) == ["ticket"]
