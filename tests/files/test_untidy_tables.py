"""Summary rows, footnotes, merged cells, codes, labels and times give the clean table, or are doubted."""

import csv
import datetime
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from click.testing import CliRunner

import statcv
from statcv import StatcvError, StatcvWarning, read
from statcv.cli import main
from statcv.data.column import days
from statcv.data.frame import Frame
from statcv.jobs.toml_file import Analysis

RNG = np.random.default_rng(5)
CLEAN = pd.DataFrame(
    {
        "site": np.repeat(["Oslo", "Bergen", "Molde"], 8).tolist(),
        "count": RNG.integers(10, 90, 24),
        "x": RNG.normal(20, 4, 24).round(2),
        "y": RNG.normal(0, 9, 24).round(1),
    }
)
HEADER, BODY = list(CLEAN), CLEAN.to_numpy().tolist()
BLOCKS = [BODY[:8], BODY[8:16], BODY[16:]]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return io.BytesIO(text.getvalue().encode())


def as_sheet(rows, merge=(), formats=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    for cell, shown in formats:
        book.active[cell].number_format = shown
    book.save(stream)
    return io.BytesIO(stream.getvalue())


def summary(label, statistic=np.sum, rows=BODY):
    return [label, *statistic(np.array([row[1:] for row in rows]), axis=0).round(2).tolist()]


def with_subtotals(label):
    return [row for block in BLOCKS for row in [*block, summary(label(block[0][0]), rows=block)]]


def column(cells, write=as_csv, **options):
    return read(write([["k", "x"], *(["a", cell] for cell in cells)]), **options)["x"]


def doubts(frame):
    return " ".join(note.text for note in Frame(frame).notes)


both_formats = pytest.mark.parametrize("write", [as_csv, as_sheet])
EXTRA_ROWS = {
    "total and source": ([*BODY, summary("Total"), [], ["Source: survey, 2020"]], "line 28.*line 26"),
    "total and average": ([*BODY, summary("Total"), summary("Average", np.mean)], "lines 26 and 27"),
    "spread": ([*BODY, summary("Median", np.median), summary("Max", np.max)], "lines 26 and 27"),
    "bare sum": ([*BODY, summary(None)], "line 26"),
    "bare mean and sum": ([*BODY, summary(None, np.mean), summary(None)], "lines 26 and 27"),
    "one sum": ([*BODY, [None, None, summary(None)[2], None]], "line 26"),
    "other language": ([*BODY, summary("Kokku")], "line 26"),
    "total first": ([summary("Insgesamt"), *BODY], "line 2 "),
    "bare total first": ([summary("Norway"), *BODY], "line 2 "),
    "total of rates": ([*BODY, [*summary("Total")[:3], summary("", np.mean)[3]]], "line 26"),
    "label among numbers": ([*BODY, [None, "Total", *summary("")[2:]]], "line 26"),
    "subtotals": ([*with_subtotals("{} total".format), summary("Grand total")], "lines 10, 19, 28 and 29"),
    "bare subtotals": ([*with_subtotals(lambda site: None), summary(None)], "lines 10, 19, 28 and 29"),
    "bare means of blocks": (
        [row for block in BLOCKS for row in [*block, summary(None, np.mean, block)]],
        "lines 10, 19 and 28",
    ),
    "subtotals first": (
        [row for block in BLOCKS for row in [summary("All", rows=block), *block]],
        "lines 2, 11 and 20",
    ),
    "subtotals together": ([*BODY, *(summary("Total", rows=block) for block in BLOCKS)], "26, 27 and 28"),
    "footnotes": ([*BODY, ["* provisional"], ["Weighed dry", " not wet"]], "lines 26 and 27"),
    "source in two cells": ([*BODY, ["Source:", 2020]], "line 26"),
}


@both_formats
@pytest.mark.parametrize("form", EXTRA_ROWS)
def test_summaries_and_footnotes_are_left_out_with_their_place(form, write):
    rows, place = EXTRA_ROWS[form]
    with pytest.warns(StatcvWarning, match=f"(?s){place}") as caught:
        frame = read(write([HEADER, *rows]))
    pd.testing.assert_frame_equal(frame, CLEAN, check_exact=True)
    assert [note.text for note in Frame(frame[frame.x > 0]).notes] == str(caught[0].message).splitlines()
    assert all(note.warns for note in Frame(frame).notes)


@pytest.mark.parametrize("row", [["Total", 5000, 900.5, 3.0], [None, *summary("")[1:2], 20.5, 3.0]])
def test_a_doubtful_total_is_refused_until_skip_footer_settles_it(row):
    rows = [HEADER, *BODY, row]
    with pytest.raises(StatcvError, match=r"Line 26 .* skip_footer"):
        read(as_csv(rows))
    for write in (as_csv, as_sheet):
        pd.testing.assert_frame_equal(read(write([*rows, [], [None] * 4]), skip_footer=1), CLEAN)
        assert len(read(write(rows), skip_footer=0)) == 25


def test_ordinary_rows_are_not_taken_for_summaries():
    rng = np.random.default_rng(0)
    for n in [6, 12, 30, 100] * 15:
        frame = pd.DataFrame({"rating": rng.choice(["Poor", "Average", "Good", "All", "N", "Max"], n)})
        for name in "abc"[: rng.integers(1, 4)]:
            frame[name] = [rng.integers(1, 6, n), rng.poisson(0.3, n), rng.lognormal(0, 2, n).round(1)][
                rng.integers(3)
            ]
        frame.loc[rng.random(n) < 0.2, "rating"] = None
        frame.loc[[0, n - 1], "rating"] = "Good"
        assert len(read(io.BytesIO(frame.to_csv(index=False).encode()))) == n
    for name in statcv.datasets.names():
        assert not doubts(read(io.BytesIO(statcv.datasets.load(name).to_csv().encode())))


@both_formats
@pytest.mark.parametrize("label", ["Total", "Average", "Median"])
def test_a_last_row_whose_label_and_numbers_disagree_is_refused(label, write):
    rows = [HEADER, *BODY, [label, 40, 21.5, 3.0]]
    with pytest.raises(StatcvError, match=r"Line 26 is labelled as a .* skip_footer=0"):
        read(write(rows))
    assert [len(read(write(rows), skip_footer=count)) for count in (0, 1)] == [25, 24]


def test_a_team_called_min_keeps_its_rows():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(20, (300, 12)), columns=list("abcdefghijkl"))
    counts[::10] = counts[::10] * (np.arange(12) < 2)
    counts.insert(0, "team", np.where(counts.index % 10 == 0, "MIN", "BOS"))
    assert len(read(io.BytesIO(counts.to_csv(index=False).encode()))) == 300


def test_a_person_called_max_is_never_dropped():
    scores = [["name", "score"], *zip("ABCDEF", [4, 3, 5, 1, 2, 4], strict=True)]
    assert len(read(as_csv([*scores, ["Max", 3]]))) == 7
    with pytest.raises(StatcvError, match="Line 8 may be an observation, or the max of the other rows"):
        read(as_csv([*scores, ["Max", 5]]))
    assert len(read(as_csv([*scores, ["Min", 1], ["Max", 5]]))) == 6


def test_merged_cells_fill_their_range():
    rows = [["Trial 7"], HEADER, *([None if n % 8 else row[0], *row[1:]] for n, row in enumerate(BODY))]
    merge = ["A1:D1", "A3:A10", "A11:A18", "A19:A26", "A27:D28"]
    pd.testing.assert_frame_equal(read(as_sheet([*rows, ["Source: a survey"]], merge)), CLEAN)
    across = read(as_sheet([["a", "b", "c"], [1, 2, 3], [4, 5], [6], [7, 8, 9]], ["B3:C4"]))
    assert across.to_numpy().tolist() == [[1, 2, 3], [4, 5, 5], [6, 5, 5], [7, 8, 9]]
    padded = read(as_sheet([["a", "b", None, "c"], [1, 2, None, 3]], ["B1:C1", "B2:C2"]))
    assert padded.to_dict("list") == {"a": [1], "b": [2], "c": [3]}


@pytest.mark.parametrize(("corner", "merge"), [(("id", None), ["A1:A2"]), ((None, "id"), [])])
def test_a_merged_header_names_the_columns_under_it(corner, merge):
    tiers = [[corner[0], "Weight", None, "Height"], [corner[1], "before", "after", "before", "after"]]
    frame = read(as_sheet([*tiers, [1, 2, 3, 4, 5], [6, 7, 8, 9, 0]], [*merge, "B1:C1", "D1:E1"]))
    assert list(frame) == ["id", "Weight before", "Weight after", "Height before", "Height after"]
    assert frame.iloc[0].tolist() == [1, 2, 3, 4, 5]


def test_a_column_with_formulas_that_have_no_saved_result_is_refused_when_it_is_used():
    rows = [HEADER, *BODY[:20], *([*row[:3], "=C2*2"] for row in BODY[20:])]
    frame = read(as_sheet(rows))
    assert "formulas in D22," in doubts(frame)
    assert statcv.cv("count ~ x", frame).n == 24
    for formula in ("y ~ x", "x ~ factor(y)"):
        with pytest.raises(StatcvError, match=r"formulas of column 'y' in lines 22, .* na='#UNSAVED!'"):
            statcv.compare([formula, "count ~ x"], frame)
    assert statcv.cv("y ~ x", read(as_sheet(rows), na="#UNSAVED!")).n == 20


@both_formats
@pytest.mark.parametrize(
    "codes",
    [[f"1.{n}" for n in range(1, 13)], ["7", "007", "12"], ["1E2", "100", "10E1"], ["00417", "90210"]],
)
def test_distinct_codes_stay_distinct(codes, write):
    assert column(codes * 2, write).tolist() == codes * 2


@both_formats
@pytest.mark.parametrize("start", [2**60, 2**63, 10**25])
def test_long_integers_with_a_gap_stay_distinct(start, write):
    ids = [str(start + n // 4) for n in range(23)]
    frame = CLEAN.assign(id=column([*ids, None], write))
    expected = statcv.cv("y ~ x", CLEAN[:23].assign(id=np.arange(23) // 4), groups="id", k="loo")
    assert statcv.cv("y ~ x", frame, groups="id", k="loo").estimate == pytest.approx(expected.estimate)


def test_a_measurement_spelled_two_ways_stays_a_number():
    frame = read(io.BytesIO(b"x,y\n1.5,2\n1.50,2.0\n2.05,3\n"))
    assert frame.to_dict("list") == {"x": [1.5, 1.5, 2.05], "y": [2, 2, 3]}
    assert doubts(frame).count("Column") == 1


@pytest.mark.parametrize("sep", ["\t", ","])
@pytest.mark.parametrize("place", [0, 3])
def test_ditto_marks_are_refused(place, sep):
    rows = [list(map(str, row)) for row in [HEADER, *BODY]]
    rows[3][place] = rows[9][place] = '"'
    with pytest.raises(StatcvError, match="quotation mark on line 4"):
        read(io.BytesIO("\n".join(map(sep.join, rows)).encode()))


@pytest.mark.parametrize("words", [["<0.5"], ["ND"], [f"<0.{n}" for n in range(1, 20)]])
@pytest.mark.parametrize("share", [0.45, 0.55, 0.85])
def test_numbers_among_many_words_are_refused(share, words):
    lead = [words[n % len(words)] if n < 100 * share else str(n / 8) for n in range(100)]
    with pytest.raises(StatcvError, match="'lead' holds numbers, but also"):
        statcv.cv("lead ~ x", {"lead": column(lead), "x": np.arange(100)})


@both_formats
@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["#N/A", "($18.80)", "$-", " $ -  ", "$(1,200.5)", 3.5], {}, [np.nan, -18.8, 0, 0, -1200.5, 3.5]),
        (["(1,5 €)", "- €", "2 €", "#NV"], {}, [-1.5, 0, 2, np.nan]),
        (["(3)", "4"], {}, [-3, 4]),
        (["3.50-", "4"], {}, [-3.5, 4]),
        (["(5%)", "7%"], {}, [-0.05, 0.07]),
        (["n/a", "-99.0", -99, "2.5"], {"na": ["n/a", -99]}, [np.nan, np.nan, np.nan, 2.5]),
        ([" . ", "1"], {"na": "."}, [np.nan, 1]),
    ],
)
def test_spreadsheet_spellings(cells, options, numbers, write):
    np.testing.assert_array_equal(column(cells, write, **options).to_numpy(), numbers)


@both_formats
def test_text_keeps_a_column_as_written(write):
    assert column(["007", "1.10", "1,234"], write, text="x").tolist() == ["007", "1.10", "1,234"]
    assert column(["(1)", "(2)"], write).tolist() == ["(1)", "(2)"]
    with pytest.raises(StatcvError, match="Unknown column 'X' given as text"):
        column([1], write, text=["X"])


def test_the_options_work_as_flags_and_in_toml(tmp_path):
    rows = [HEADER, *BODY, ["Oslo", 3, -99, "?"], ["checked", 1, 2, 3]]
    (tmp_path / "a.csv").write_bytes(as_csv(rows).getvalue())
    flags = ["--na", "-99", "--na", "?", "--text", "site", "--skip-footer", "1", "--format", "json"]
    printed = CliRunner().invoke(main, ["cv", str(tmp_path / "a.csv"), "y ~ x", *flags]).stdout
    expected = statcv.cv("y ~ x", CLEAN).estimate
    assert json.dumps(expected)[:12] in printed
    (tmp_path / "a.toml").write_text(
        'data = "a.csv"\nmodels = ["y ~ x"]\n[read]\nna = [-99, "?"]\ntext = ["site"]\nskip_footer = 1\n'
    )
    assert Analysis(tmp_path / "a.toml").run().estimate == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "options", "years"),
    [
        (["3/15/55", "4/20/62", "5/21/75", "6/22/88"], {}, [1955, 1962, 1975, 1988]),
        (["20/01/25", "20/01/45", "03/02/72", "29/02/00"], {"first_year": 1920}, [1925, 1945, 1972, 2000]),
        (["3/15/48", "3/15/71", "3/15/99", "3/15/04"], {}, [1948, 1971, 1999, 2004]),
        (["Aug-23", "Dec-99"], {}, [2023, 1999]),
        (["3/15/24", "3/15/54"], {"first_year": 2000}, [2024, 2054]),
    ],
)
def test_years_of_two_digits(cells, options, years):
    assert column(cells, **options).dt.year.tolist() == years


@pytest.mark.parametrize("cells", [["3/15/55", "4/20/62"], ["3/15/24", "3/15/54"]])
def test_a_century_that_nothing_shows_is_refused(cells):
    with pytest.raises(StatcvError, match=r"may lie in 195\d or in 205\d.* first_year="):
        column(cells)


@pytest.mark.parametrize(
    "zone", ["UTC", "Asia/Kolkata", "America/Chicago", "Europe/Oslo", "Australia/Sydney"]
)
def test_times_with_a_zone_keep_their_moment_and_their_clock(zone):
    times = pd.date_range("2023-01-01", periods=400, freq="23h", tz=zone)
    found = column(times.astype(str))
    assert (found.tolist(), found.dt.hour.tolist()) == (times.tolist(), times.hour.tolist())


def test_times_of_several_zones_are_put_in_utc():
    found = column(["2024-02-01 09:00+09:00", "2024-02-01T09:00:00-0330"])
    assert found.astype(str).tolist() == ["2024-02-01 00:00:00+00:00", "2024-02-01 12:30:00+00:00"]


def test_durations_keep_their_days(tmp_path):
    hours = [5, 29, 100.5]
    pyreadstat.write_sav(
        pd.DataFrame({"x": np.multiply(hours, 3600)}), str(tmp_path / "a.sav"), variable_format={"x": "TIME8"}
    )
    serials = [["x"], *([hour / 24] for hour in hours)]
    for found in (
        column(["5:00:00", "29:00:00", "100:30:00"]),
        column([datetime.timedelta(hours=hour) for hour in hours]),
        *(read(as_sheet(serials, formats=[(f"A{n}", f) for n in (2, 3, 4)])).x for f in ("[h]:mm", "h:mm")),
        read(tmp_path / "a.sav").x,
    ):
        assert found.dt.total_seconds().tolist() == [hour * 3600 for hour in hours]


def test_far_dates_are_right_in_every_format(tmp_path):
    dates = [datetime.date(9999, 12, 31), datetime.date(1600, 1, 2)]
    expected = [(date - datetime.date(1970, 1, 1)).days for date in dates]
    found = [column(dates), column(["31/12/9999", "02/01/1600"]), pd.Series(dates, dtype=object)]
    stamps = pa.array(np.array(dates, dtype="M8[us]"))
    for values, int96 in ((dates, False), (stamps, False), (stamps, True)):
        pq.write_table(pa.table({"x": values}), tmp_path / "a.pq", use_deprecated_int96_timestamps=int96)
        found.append(read(tmp_path / "a.pq").x)
    for values in found:
        assert days(Frame({"x": values}).column("x").values).tolist() == expected


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    def write_and_read(codes, labels, **options):
        frame, path = pd.DataFrame({"v": codes}), tmp_path / f"a.{request.param}"
        if request.param == "dta":
            frame.to_stata(path, write_index=False, value_labels={"v": labels})
        else:
            pyreadstat.write_sav(frame, str(path), variable_value_labels={"v": labels})
        return read(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("codes", "labels", "numbers", "doubt"),
    [
        ([30, 41, 52], {999: "Refused"}, [30, 41, 52], ""),
        ([30, 999, 52], {999: "Refused"}, [30, np.nan, 52], "taken as missing"),
        ([0, -1, -8, -9, 2], {-1: "n/a", -8: "?", -9: "no"}, [0, np.nan, np.nan, np.nan, 2], "as missing"),
        ([30, 999, 1500], {999: "Verweigert"}, [30, np.nan, 1500], "taken as missing"),
        ([1, 2, 3, 4, 6], {6: "Don't know"}, [1, 2, 3, 4, np.nan], "taken as missing"),
        ([-4, -99, 12], {-99: "?"}, [-4, np.nan, 12], "taken as missing"),
        ([30, 99, 52], {99: "99 or older"}, [30, 99, 52], "kept as measured"),
        ([1, 2, 3, 4, 5, 9], {1: "never", 5: "always", 9: "?"}, [1, 2, 3, 4, 5, np.nan], "kept as measured"),
    ],
)
def test_a_measurement_with_a_few_labels_is_a_number(codes, labels, numbers, doubt, labelled):
    frame = labelled(codes, labels)
    np.testing.assert_array_equal(frame.v.to_numpy(), numbers)
    assert doubt in doubts(frame) if doubt else not doubts(frame)


def test_levels_keep_the_order_of_their_codes(labelled):
    codes, labels = [4, 10, 2, 3, 1, 9], {1: "well", 2: "ill", 3: "Other", 4: "Other", 9: "Refused"}
    assert labelled(codes, labels).v.cat.categories.tolist() == ["well", "ill", "Other", "Refused", "10"]
    for na in ("Refused", 9):
        assert labelled(codes, labels, na=na).v.isna().tolist() == [False] * 5 + [True]
    assert labelled(codes, labels, text="v").v.tolist() == ["Other", "10", "ill", "Other", "well", "Refused"]


def test_declared_missing_codes_are_missing(tmp_path):
    ages, labels = pd.DataFrame({"age": [30.0, 77.0, 52.0]}), {"age": {77: "Refused"}}
    pyreadstat.write_sav(
        ages, str(tmp_path / "a.sav"), variable_value_labels=labels, missing_ranges={"age": [77]}
    )
    pyreadstat.write_dta(
        pd.DataFrame({"age": [30, "a", 52]}),
        str(tmp_path / "a.dta"),
        variable_value_labels={"age": {"a": "Refused"}},
        missing_user_values={"age": ["a"]},
    )
    for name in ("a.sav", "a.dta"):
        np.testing.assert_array_equal(read(tmp_path / name).age.to_numpy(), [30, np.nan, 52])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_empty_row_of_quoted_cells_is_skipped(end, tmp_path):
    lines = ['"x","g"', '"1.5","a"', '"",""', '"2.5","b"', ""]
    (tmp_path / "quoted.csv").write_bytes(end.join(lines).encode())
    assert statcv.read(tmp_path / "quoted.csv")["x"].tolist() == [1.5, 2.5]
