"""Word and Excel files hold what the result does, and importance and segments reach every format."""

import io
import json
from pathlib import Path

import docx
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import statcv
from statcv.cli import main
from statcv.jobs.output import rendered
from statcv.render.content import Table
from statcv.render.document import Document, Figure, Heading, Paragraph
from statcv.render.formats import word
from statcv.report.document import document
from statcv.report.extras import Extras


@pytest.fixture(scope="module")
def result():
    models = {"=1+1 <b>": "mpg ~ weight + year", "age": "mpg ~ year"}
    return statcv.compare(models, statcv.datasets.load("auto"), k=3)


def test_a_word_file_has_the_reports_headings_prose_tables_and_pictures(result, tmp_path):
    statcv.write_report(result, tmp_path / "report.DOCX", importance=False)
    file, blocks = docx.Document(tmp_path / "report.DOCX"), document(result, Extras(None, {})).blocks
    headings = [each.text for each in file.paragraphs if each.style.name.startswith("Heading")]
    assert headings == [block.text for block in blocks if isinstance(block, Heading)]
    assert file.paragraphs[2].text.startswith("Use “=1+1 <b>”.")
    cells = [tuple(tuple(cell.text for cell in row.cells) for row in table.rows) for table in file.tables]
    assert cells[1:] == [(each.columns, *each.rows) for each in blocks if isinstance(each, Table)]
    assert len(file.inline_shapes) == sum(isinstance(block, Figure) for block in blocks) == 5


def test_a_word_file_has_no_clock_time_and_survives_control_characters():
    content = word.render(Document("a\x00", (Paragraph("b\x1b"),)))
    file = docx.Document(io.BytesIO(content))
    assert [each.text for each in file.paragraphs] == ["a\ufffd", "b\ufffd"]
    assert file.core_properties.modified.year == 2000


def test_a_workbook_has_a_sheet_for_each_table(result, tmp_path):
    statcv.write_report(result, tmp_path / "tables.xlsx", by="origin")
    sheets = pd.read_excel(tmp_path / "tables.xlsx", sheet_name=None, index_col=0)
    assert list(sheets) == [
        "summary",
        "results",
        "folds",
        "importance",
        "by origin",
        "coefficients",
        "calibration",
    ]
    expected = {"results": result.table, "importance": result.importance(), "by origin": result.by("origin")}
    for name, table in expected.items():
        pd.testing.assert_frame_equal(sheets[name], table.assign(metric="MSE"), check_index_type=False)
    assert sheets["summary"].loc["Verdict", "value"] == result.summary().verdict
    assert (tmp_path / "tables.xlsx").read_bytes() == rendered(result, "xlsx", by=["origin"])


def test_the_command_line_and_toml_write_a_workbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.toml").write_text(
        'data = "auto"\nmodels = ["vote ~ age"]\noutput = "b.xlsx"'.replace("auto", "election")
    )
    for words in (["cv", "election", "vote ~ age", "-o", "a.xlsx"], ["report", "a.toml"]):
        assert CliRunner().invoke(main, words, catch_exceptions=False).exit_code == 0
    assert Path("a.xlsx").read_bytes() == Path("b.xlsx").read_bytes()
    assert pd.ExcelFile("a.xlsx").sheet_names[-5:] == [
        "confusion",
        "classes",
        "calibration",
        "thresholds",
        "decision curve",
    ]
    piped = CliRunner().invoke(main, ["cv", "auto", "mpg ~ year", "--format", "xlsx"])
    assert "Add --output report.xlsx" in piped.output


def test_text_and_json_add_importance_and_segments_only_when_asked(result):
    assert rendered(result, "text").decode() == f"{result}\n"
    text = rendered(result, "text", by=["origin"], importance=True).decode()
    assert all(words in text for words in ("without each term", "The MSE by origin."))
    content = json.loads(rendered(result, "json", by=["origin"], importance=True))
    assert [row["diff"] for row in content["importance"]] == result.importance()["diff"].tolist()
    assert [row["n"] for row in content["by"]["origin"]] == result.by("origin")["n"].tolist()
    with pytest.raises(statcv.StatcvError, match="holds one table"):
        rendered(result, "csv", importance=True)


@pytest.mark.parametrize(
    ("options", "message"), [({"by": "orign"}, "origin"), ({"importance": "no"}, "always")]
)
def test_a_mistaken_argument_is_refused_and_nothing_is_written(result, tmp_path, options, message):
    with pytest.raises(statcv.StatcvError, match=message):
        statcv.write_report(result, tmp_path / "report.html", **options)
    assert not list(tmp_path.iterdir())


def test_a_workbook_shows_few_digits_and_a_word_file_numbers_its_pages(result):
    sheet = openpyxl.load_workbook(io.BytesIO(rendered(result, "xlsx")))["results"]
    assert sheet["B2"].value == pytest.approx(result.table.estimate.iloc[0], rel=1e-14)
    assert sheet["B2"].number_format == "0.00"
    footer = docx.Document(io.BytesIO(rendered(result, "docx"))).sections[0].footer
    assert 'w:instr="PAGE"' in footer.paragraphs[0]._p.xml
