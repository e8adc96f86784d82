"""Spatial folds, against distances that are worked out for every pair."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import euclidean_distances, haversine_distances

import statcv
from statcv.api.replay import Replay
from statcv.cli import main
from statcv.folds import spatial
from statcv.jobs.output import rendered


def places(n=150, seed=0):
    """The longitudes straddle the date line, far in the north."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(0, 10, (n, 2)), columns=["east", "north"]).assign(x=rng.normal(size=n))
    degrees = {"lon": (3 * data.east + 345) % 360 - 180, "lat": 60 + data.north}
    return data.assign(y=data.x + rng.normal(size=n), **degrees)


DATA = places()
APART = {
    False: euclidean_distances(DATA[["east", "north"]]),
    True: 6371.0088 * haversine_distances(np.radians(DATA[["lat", "lon"]])),
}


def folds_fact(result):
    return dict(result.summary().facts)["Folds"]


def test_blocks_stay_whole_and_standard_errors_count_them():
    result = statcv.cv("y ~ x", DATA, folds=spatial("east", "north", size=2.5))
    blocks = (DATA.east - DATA.east.min()) // 2.5 + 4 * ((DATA.north - DATA.north.min()) // 2.5)
    folds = result.predictions.fold
    assert (folds.groupby(blocks).nunique() == 1).all()
    assert np.ptp(folds.value_counts()) < blocks.value_counts().max()
    as_groups = statcv.cv("y ~ x", DATA, folds=folds, groups=blocks)
    assert (result.estimate, result.se, result.ci) == (as_groups.estimate, as_groups.se, as_groups.ci)
    assert "16 blocks of side 2.5" in folds_fact(result)


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("k", [4, "loo"])
@pytest.mark.parametrize(
    ("columns", "buffer", "lonlat"), [(("east", "north"), 1.1, False), (("lon", "lat"), 130, True)]
)
def test_no_fold_trains_within_its_buffer(columns, buffer, lonlat, k, engine):
    result = statcv.cv("y ~ x", DATA, folds=spatial(*columns, k, buffer=buffer, lonlat=lonlat), engine=engine)
    for fold, held in list(result.predictions.groupby("fold"))[:12]:
        train = DATA[APART[lonlat][held.index].min(axis=0) > buffer]
        assert result.scores.n_train[fold - 1] == len(train)
        assert_allclose(held.predicted, smf.ols("y ~ x", train).fit().predict(DATA.loc[held.index]))


def test_blocks_on_the_globe_are_squares_whatever_the_longitudes_are_called():
    plan = spatial("lon", "lat", k=12, size=300, lonlat=True)
    result = statcv.cv("y ~ x", DATA, folds=plan)
    for other in (DATA.lon % 360, DATA.lon % 360 - 180):
        assert statcv.cv("y ~ x", DATA.assign(lon=other), folds=plan).estimate == result.estimate
    splits = result._info.scorer.splits
    widths = [
        APART[True][np.ix_(*2 * [splits.held[splits.units == block]])].max() for block in set(splits.units)
    ]
    assert 300 < max(widths) < 300 * 1.5


def test_the_default_size_follows_the_map_and_the_reach_of_the_response():
    data = places(600)
    assert "25 blocks of side 2," in folds_fact(statcv.cv("y ~ x", data, folds=spatial("east", "north")))
    in_metres = spatial(1000 * data.east, 1000 * data.north)
    assert "25 blocks of side 2,000," in folds_fact(statcv.cv("y ~ x", data, folds=in_metres))
    smooth = data.assign(y=data.y + data.east)
    assert "9 blocks of side 4," in folds_fact(statcv.cv("y ~ x", smooth, folds=spatial("east", "north")))


def test_the_seed_deals_the_blocks_and_the_order_of_the_rows_does_not():
    plan = spatial("east", "north", buffer=0.5)
    first = statcv.cv("y ~ x", DATA, folds=plan).estimate
    assert statcv.cv("y ~ x", DATA[::-1], folds=plan).estimate == pytest.approx(first)
    assert statcv.cv("y ~ x", DATA, folds=plan, seed=1).estimate != pytest.approx(first)


def test_groups_and_rows_at_one_place_are_never_parted():
    data = DATA.assign(transect=DATA.east.round())
    found = statcv.cv("y ~ x", data, folds=spatial("east", "north", 3), groups="transect").predictions
    assert (found.fold.groupby(data.transect).nunique() == 1).all()
    twice = statcv.cv("y ~ x", pd.concat([DATA, DATA]), folds=spatial("east", "north", "loo"))
    assert set(twice.scores.n_train) == {298}


def test_a_search_chooses_on_spatial_folds_of_its_training_rows():
    plan = spatial("east", "north", size=2, buffer=0.5)
    grid = {"alpha": [0.01, 0.1, 0.3, 1, 3]}
    model = statcv.ridge("y ~ x * east * north")
    tuned = statcv.tune(model, DATA, grid=grid, folds=plan)
    assert_allclose(
        statcv.fit(statcv.tuned(model, grid), DATA, folds=plan).coefficients, tuned.final.coefficients
    )
    assert np.isfinite(statcv.cv(statcv.tuned(model, grid), DATA, folds=plan).se)


def test_memory_grows_with_the_points_and_not_with_their_pairs():
    data = places(4000)
    tracemalloc.start()
    statcv.cv("y ~ x", data, folds=spatial("east", "north", "loo", buffer=0.3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: spatial("east", "north", buffer=20), "leaves no training rows in fold 1"),
        (lambda: spatial("lat", "lon", lonlat=True), "lon is not a latitude from -90 to 90"),
        (lambda: spatial(100 * DATA.east, "lat", lonlat=True), "not a longitude"),
        (lambda: spatial("east", "north", size=6), "only 4 blocks for 5 folds"),
        (lambda: spatial(0 * DATA.x, 0 * DATA.x), "at one place"),
        (lambda: spatial("east", DATA.x.astype(str) + "N"), "must be numbers"),
        (lambda: spatial("east", "north", size=0), "size must be a number above 0"),
        (lambda: spatial("east", "north", buffer=-1), "buffer must be"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.cv("y ~ x", DATA, folds=make())


def test_a_run_is_saved_replayed_mapped_and_reported(tmp_path):
    data = DATA.assign(lat=DATA.lat.mask(DATA.index == 3))
    result = statcv.cv("y ~ x", data, folds=spatial("lon", "lat", buffer=50, lonlat=True))
    result.save(tmp_path / "run.json")
    loaded = statcv.load(tmp_path / "run.json")
    assert (loaded.n, loaded.summary()) == (149, result.summary())
    assert loaded.scores.n_train.equals(result.scores.n_train)
    assert Replay(tmp_path / "run.json").run(data).results == []
    second = loaded.plot(kind="folds").lines[1]
    rows = result.predictions.query("fold == 2").index
    assert_allclose(second.get_xydata(), np.column_stack([data.lon[rows] % 360, data.lat[rows]]))
    assert "clustered by spatial block" in rendered(result, "html", importance=False).decode()


def test_the_command_line_and_toml_make_the_same_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("places.csv", index=False)
    expected = statcv.cv("y ~ x", DATA, folds=spatial("lon", "lat", 4, 250, 30, True)).estimate
    flags = "--x lon --y lat --k 4 --size 250 --buffer 30 --lonlat true --save run.json"
    assert CliRunner().invoke(main, ["cv", "places.csv", "y ~ x", *flags.split()]).exit_code == 0
    assert statcv.load("run.json").estimate == pytest.approx(expected)
    settings = 'x = "lon"\ny = "lat"\nk = 4\nsize = 250\nbuffer = 30\nlonlat = true'
    (tmp_path / "a.toml").write_text(
        f'data = "places.csv"\nmodels = ["y ~ x"]\nimportance = false\n{settings}'
    )
    assert statcv.write_report("a.toml").estimate == pytest.approx(expected)
