"""Summaries in each format, CSV output, and the digits that numbers get."""

import csv
import io
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from statcv.render.content import Content
from statcv.render.formats import markdown
from statcv.render.formats.csv import as_csv
from statcv.render.formats.latex_text import escape
from statcv.render.numbers import formatter, p_value, percent
from statcv.render.summary import Summary, Table

NAN, INF = float("nan"), float("inf")
FORMATS = ["as_text", "as_html", "as_latex", "as_markdown"]
LONG = "y ~ " + " + ".join(f"predictor_{i}" for i in range(11))
AWKWARD = [
    "<b>x</b> &amp; 5% of a_b_c ~ d|e",
    r"$x^2$ #1 {a} \(b\) *c* `d` [e](f) ~~g~~",
    "- \"one\" 'two'",
    "1. café α",
    "# 007",
    "---",
]


def summary_of(*tables, notes=(), verdict="Done."):
    return Summary("Title", (("Model", "y ~ x"), ("Rows", "392")), tables, notes, verdict)


def named(*names):
    return Table(("model", "estimate"), tuple((name, "1.50") for name in names), "lr")


def everywhere(text):
    table = Table((text,), ((text,),), "l", caption=text, footer=text)
    return Summary(text, (("Model", text),), (table,), (text,), text)


class Page(HTMLParser):
    """The tags of some HTML, and the text that it shows."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("method", FORMATS)
def test_parts_come_in_order(method):
    table = Table(("Header",), (("Cell",),), "l", caption="Above", footer="Below")
    output = getattr(summary_of(table, notes=("Doubt",)), method)()
    places = [
        output.index(word) for word in ["Title", "392", "Above", "Header", "Cell", "Below", "Doubt", "Done"]
    ]
    assert places == sorted(places)


@pytest.mark.parametrize("method", FORMATS)
def test_tables_without_columns_or_rows(method):
    prose = getattr(summary_of(Table((), (), "", "Above", "Below")), method)()
    assert re.search("Above.*Below", prose, re.DOTALL)
    assert not re.search(r"<table|begin\{tabular|\|", prose)
    assert "estimate" in getattr(summary_of(named()), method)()


@pytest.mark.parametrize("method", FORMATS)
def test_cells_are_not_parsed_as_numbers(method):
    output = getattr(summary_of(named("007", "1e3")), method)()
    assert all(cell in output for cell in ["007", "1e3", "1.50"])


def test_a_summary_prints_as_text_and_pickles():
    summary = summary_of(named("a"))
    assert str(summary) == repr(summary) == summary.as_text()
    assert summary._repr_html_() == summary.as_html()
    assert pickle.loads(pickle.dumps(summary)) == summary


@pytest.mark.parametrize(("rows", "align"), [((), "l"), ((), "lc"), ((("a",),), "lr")])
def test_a_ragged_table_is_refused(rows, align):
    with pytest.raises(ValueError, match="needs one"):
        Table(("a", "b"), rows, align)


def test_text_is_aligned():
    table = Table(("model", "mse"), (("a", "10.5"), ("two\nlines", "-0.25")), "lr")
    assert "model        mse\na           10.5\ntwo lines  -0.25\n" in summary_of(table).as_text()


def test_text_wraps_prose_but_not_words_or_the_verdict():
    prose = " ".join(["leave-one-out"] * 20)
    *lines, last = summary_of(notes=(prose,), verdict=prose).as_text().splitlines()
    assert last == prose
    assert max(map(len, lines)) <= 88
    assert sum(line.count("leave-one-out") for line in lines) == 20


@pytest.mark.parametrize("name", [LONG, LONG.replace(" ", ""), "x" * 150])
def test_text_wraps_long_names_in_their_cell(name):
    text = summary_of(named(name)).as_text()
    assert max(map(len, text.splitlines())) <= 88
    assert name.replace(" ", "") in "".join(text.replace("1.50", "").split())


@pytest.mark.parametrize("text", AWKWARD)
def test_html_shows_text_literally(text):
    page = Page(everywhere(text).as_html())
    assert page.text.count(text) == 8
    assert not page.tags & {"b", "script", "link", "img"}


def test_html_hides_dollars_from_mathjax():
    assert "<span>$</span>x<span>$</span>" in summary_of(named("$x$")).as_html()


@pytest.mark.parametrize("text", AWKWARD)
def test_markdown_shows_text_literally(text):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    assert Page(parser.render(everywhere(text).as_markdown())).text.count(text) == 8


def test_markdown_keeps_a_row_on_one_line():
    assert r"| a\|b \$c\$ |       1.50 |" in summary_of(named("a|b\n$c$")).as_markdown()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5% & a_b #{$}", r"5\% \& a\_b \#\{\$\}"),
        ("y ~ a<b|c", r"y $\sim$ a$<$b$|$c"),
        (r"\input x^2", r"$\backslash$input x\textasciicircum{}2"),
        ("[a]*b--c\n\nd", "{[}a{]}{*}b-{}-c d"),
        ("é e\u0301 ß λ", r"\'{e} \'{e} \ss{} $\lambda$"),
        ("中", "{[U+4E2D]}"),
    ],
)
def test_latex_escapes(text, expected):
    assert escape(text) == expected


def test_latex_is_ascii_whatever_the_text():
    assert escape("".join(map(chr, range(0x2400)))).isascii()


def test_latex_sets_a_small_table_plainly():
    latex = summary_of(Table(("model", "diff"), (("a-1", "-0.5"),), "lr")).as_latex()
    assert "{@{}lr@{}}\n\\toprule\nmodel & diff \\\\\n\\midrule\na-1 & $-$0.5 \\\\\n\\bottomrule" in latex


def test_latex_wraps_long_names_and_splits_a_tall_table():
    latex = summary_of(named(*[LONG] * 50)).as_latex()
    assert latex.count(r"p{\dimexpr(\linewidth") == latex.count("model & estimate") > 1
    assert latex.count("1.50") == 50


def test_latex_splits_a_wide_table_and_repeats_its_names():
    table = Table(("model", *["estimate"] * 20), (("ridge", *["1.50"] * 20),), "l" + "r" * 20)
    latex = summary_of(table).as_latex()
    assert latex.count("ridge") == latex.count(r"\toprule") > 1
    assert latex.count("1.50") == 20


def test_csv_neutralises_text_but_not_numbers():
    index = pd.Index(["=a", "b\r=c"], name="@name")
    columns = {"+x": [-1 / 3, NAN], "mixed": ["-y", -2], "level": pd.Categorical(["\tz", 'q"\r\n'])}
    assert list(csv.reader(io.StringIO(as_csv(pd.DataFrame(columns, index)), newline=""))) == [
        ["'@name", "'+x", "mixed", "level"],
        ["'=a", repr(-1 / 3), "'-y", "'\tz"],
        ["b\r=c", "", "-2", 'q"\r\n'],
    ]


def test_csv_leaves_out_an_unnamed_index():
    assert as_csv(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}, index=[5, 5])) == "a,b\n1,x\n2,y\n"


@pytest.mark.parametrize(
    ("errors", "values", "expected"),
    [
        ([1.84, 0.26, 0, NAN, INF], [19.2468, -3], ["19.25", "-3.00"]),
        ([0.0996], [1.2345], ["1.23"]),
        ([1234], [56789.1], ["56,800"]),
        ([0.5], [-0.001, NAN, INF, -INF], ["0.00", "", "inf", "-inf"]),
        ([], [19.2468, 1], ["19.25", "1.00"]),
        ([0], [0], ["0.000"]),
        ([1e-15], [1234.56789, 2], ["1234.568", "2.000"]),
        ([5.6e7], [1.23456e9, 5.6e7, 0], ["1,235,000,000", "56,000,000", "0"]),
        ([5.6e17], [1.23456e19, 0], ["1.235e+19", "0"]),
        ([2.5e-9], [1.23456e-7], ["1.235e-07"]),
        ([0.012, 4e11], [0.2512, 0.2634, 5e11], ["0.251", "0.263", "500,000,000,000"]),
    ],
)
def test_digits_follow_the_standard_error(errors, values, expected):
    show = formatter(iter(errors), np.array(values))
    assert [show(value) for value in np.array(values)] == expected


def test_p_values_and_percentages():
    assert [p_value(p) for p in (0.0341, 0.001, 0.0009, 1, NAN)] == ["0.034", "0.001", "<0.001", "1.000", ""]
    assert [percent(level) for level in (0.95, 0.975, 0.57)] == ["95%", "97.5%", "57%"]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("(a) x and (b) z", r"\(a) x and (b) z"),
        ("A. one", r"A\. one"),
        ("iv) four", r"iv\) four"),
        ("Table: cars", r"Table\: cars"),
        ("it's --k...", r"it\'s -\-k.\.\."),
    ],
)
def test_markdown_escapes_what_pandoc_would_read_as_a_list_a_caption_or_typography(text, escaped):
    assert markdown.render(Content("", (), (Table((), (), "", text),), (), "")) == escaped
