"""A report as a Word file, with real headings, tables and pictures."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from statcv.base.extras import library
from statcv.render.content import Table
from statcv.render.document import Document, Figure, Heading, KeyFigures, Paragraph
from statcv.render.formats.office import NO_DATE, storable, undated
from statcv.render.images import image

_WIDTH = 6.5  # inches
_TALLEST = 8.0  # inches
_BLUE = "0B5394"
_GREY = "555555"
_LOOKS = {  # each style's size in points, its colour and its background
    "plain": (10, None, None),
    "answer": (12, None, "EEF3F9"),
    "warning": (10, None, "FDF1E7"),
    "aside": (9, _GREY, None),
    "code": (9, None, "F4F4F4"),
    "cell": (9, None, None),
    "small cell": (7, None, None),
    "number": (22, _BLUE, None),
}
_SHORT = 16  # rows; such a table stays on one page
_WIDEST_CELL = 48  # characters
_CHARACTER = 0.07  # inches


def render(document: Document) -> bytes:
    """Return the bytes of a ``.docx`` file."""
    file = library("docx", "word").Document()
    _set_up(file, document.title)
    file.add_heading(storable(document.title), 0)
    for block in document.blocks:
        if isinstance(block, Heading):
            file.add_heading(storable(block.text), block.level - 1)
        elif isinstance(block, Paragraph):
            _paragraph(file, block)
        elif isinstance(block, KeyFigures):
            _numbers(file, block)
        elif isinstance(block, Figure):
            _figure(file, block)
        else:
            _table(file, block)
    archive = io.BytesIO()
    file.save(archive)
    return undated(archive)


def _set_up(file: Any, title: str) -> None:
    """Give a new file its properties, margins and styles."""
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Inches, Pt, RGBColor

    about = file.core_properties
    about.title = storable(title)[:255]
    about.author = "statcv"
    about.comments = ""
    about.created = about.modified = NO_DATE
    file.sections[0].left_margin = file.sections[0].right_margin = Inches(1)
    _number_pages(file.sections[0].footer.paragraphs[0])
    for name, (size, colour, background) in _LOOKS.items():
        style = file.styles.add_style(f"Report {name}", WD_STYLE_TYPE.PARAGRAPH)
        if background:  # first, since the schema puts shading before spacing
            style.element.get_or_add_pPr().append(_element("shd", val="clear", fill=background))
        style.font.name = "Consolas" if name == "code" else "Arial"
        style.font.size = Pt(size)
        if colour:
            style.font.color.rgb = RGBColor.from_string(colour)
        spacing = style.paragraph_format
        gap = Pt(2 if name in ("cell", "small cell", "number") else 5)
        spacing.space_before = gap
        spacing.space_after = gap
        spacing.line_spacing = 1.05


def _number_pages(footer: Any) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH

    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    field = _element("fldSimple", instr="PAGE")
    field.append(footer.add_run("1")._r)
    footer._p.append(field)


def _element(tag: str, **attributes: str) -> Any:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _paragraph(file: Any, block: Paragraph) -> None:
    paragraph = file.add_paragraph(style=f"Report {block.look}")
    if block.lead:
        paragraph.add_run(storable(f"{block.lead} ")).bold = True
    paragraph.add_run(storable(block.text))


def _numbers(file: Any, block: KeyFigures) -> None:
    cells = file.add_table(1, len(block.items)).rows[0].cells
    for cell, (number, words) in zip(cells, block.items, strict=True):
        cell.paragraphs[0].style = "Report number"
        cell.paragraphs[0].add_run(number).bold = True
        cell.add_paragraph(storable(words), "Report aside")


def _figure(file: Any, block: Figure) -> None:
    from docx.shared import Inches

    paragraph = file.add_paragraph(style="Report plain")
    paragraph.paragraph_format.keep_with_next = True
    picture = paragraph.add_run().add_picture(io.BytesIO(image(block.draw, "png")))
    scale = min(0.85, Inches(_WIDTH) / picture.width, Inches(_TALLEST) / picture.height)
    picture.width = int(scale * picture.width)
    picture.height = int(scale * picture.height)
    picture._inline.docPr.set("descr", storable(block.caption))
    _paragraph(file, Paragraph(block.caption, look="aside"))


def _table(file: Any, block: Table) -> None:
    if block.caption:
        _paragraph(file, Paragraph(block.caption))
    if block.columns:
        _grid(file, block)
    # Even when it is empty, this paragraph keeps Word from joining two tables into one.
    _paragraph(file, Paragraph(block.footer, look="aside"))


def _widths(block: Table) -> tuple[list[float], bool]:
    """Return the columns' widths in inches, and whether they need small type so that no number is broken."""
    columns = list(zip(block.columns, *block.rows, strict=True))
    least = np.minimum(block.longest_words, _WIDEST_CELL // 2) + 3.0
    most = np.maximum(least, [3 + min(max(map(len, column)), _WIDEST_CELL) for column in columns])
    is_wide = bool(least.sum() > 0.85 * _WIDTH / _CHARACTER)
    room = _WIDTH / (_CHARACTER * (0.82 if is_wide else 1))
    spare = np.clip((room - least.sum()) / max((most - least).sum(), 1), 0, 1)
    widths = least + spare * (most - least)
    return (widths * _WIDTH / max(room, widths.sum())).tolist(), is_wide


def _grid(file: Any, block: Table) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Inches

    widths, is_wide = _widths(block)
    table = file.add_table(0, len(widths), "Light List Accent 1")
    style = file.styles["Report small cell" if is_wide else "Report cell"]
    table.autofit = False
    (look,) = table._tbl.tblPr.xpath("w:tblLook")
    look.attrib.update(_element("tblLook", firstColumn="0", val="0420").attrib)  # only the header is bold
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Inches(width)
    for place, texts in enumerate((block.columns, *block.rows)):
        row = table.add_row()
        is_header = place == 0
        properties = row._tr.get_or_add_trPr()
        properties.append(_element("cantSplit"))
        if is_header:
            properties.append(_element("tblHeader"))
        for cell, text, align in zip(row.cells, texts, block.align, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style.style_id
            if align == "r":
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            paragraph.paragraph_format.keep_with_next = is_header or len(block.rows) <= _SHORT
            paragraph.add_run(storable(text))
