"""A report as a Word file, with real headings, tables and pictures."""

from __future__ import annotations

import io
from typing import Any

from statcv.base.extras import library
from statcv.render.content import Table
from statcv.render.document import Document, Figure, Heading, Numbers, Paragraph
from statcv.render.images import image
from statcv.render.office import NO_DATE, storable, undated

_WIDTH, _TALLEST = 6.5, 8.0  # inches
_BLUE, _GREY = "0B5394", "555555"
_LOOKS = {  # each style's size in points, its colour and its background
    "plain": (10.5, None, None),
    "answer": (12, None, "EEF3F9"),
    "warning": (10.5, None, "FDF1E7"),
    "aside": (9.5, _GREY, None),
    "code": (9, None, "F4F4F4"),
    "cell": (9, None, None),
    "number": (22, _BLUE, None),
}
_SHORT = 16  # rows; such a table stays on one page
_WIDEST_CELL = 36  # characters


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
        elif isinstance(block, Numbers):
            _numbers(file, block)
        elif isinstance(block, Figure):
            _figure(file, block)
        else:
            _table(file, block)
    archive = io.BytesIO()
    file.save(archive)
    return undated(archive)


def _set_up(file: Any, title: str) -> None:
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Inches, Pt, RGBColor

    about = file.core_properties
    about.title, about.author, about.comments = storable(title)[:255], "statcv", ""
    about.created = about.modified = NO_DATE
    file.sections[0].left_margin = file.sections[0].right_margin = Inches(1)
    for name, (size, colour, background) in _LOOKS.items():
        style = file.styles.add_style(f"Report {name}", WD_STYLE_TYPE.PARAGRAPH)
        if background:  # first, since the schema puts shading before spacing
            style.element.get_or_add_pPr().append(_element("shd", val="clear", fill=background))
        style.font.name, style.font.size = "Consolas" if name == "code" else "Calibri", Pt(size)
        style.font.color.rgb = RGBColor.from_string(colour) if colour else None
        spacing, gap = style.paragraph_format, Pt(2 if name in ("cell", "number") else 5)
        spacing.space_before, spacing.space_after, spacing.line_spacing = gap, gap, 1.05


def _element(tag: str, **attributes: str) -> Any:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


def _paragraph(file: Any, block: Paragraph) -> None:
    paragraph = file.add_paragraph(style=f"Report {block.look}")
    if block.lead:
        paragraph.add_run(storable(f"{block.lead} ")).bold = True
    paragraph.add_run(storable(block.text))


def _numbers(file: Any, block: Numbers) -> None:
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
    picture.width, picture.height = int(scale * picture.width), int(scale * picture.height)
    picture._inline.docPr.set("descr", storable(block.caption))
    _paragraph(file, Paragraph(block.caption, look="aside"))


def _table(file: Any, block: Table) -> None:
    if block.caption:
        _paragraph(file, Paragraph(block.caption))
    if block.columns:
        _grid(file, block)
    # Even when it is empty, this paragraph keeps Word from joining two tables into one.
    _paragraph(file, Paragraph(block.footer, look="aside"))


def _grid(file: Any, block: Table) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Inches

    table, style = file.add_table(0, len(block.columns), "Light List Accent 1"), file.styles["Report cell"]
    table.autofit = False
    table._tbl.tblPr.xpath("w:tblLook")[0].attrib.update(_element("tblLook", firstColumn="0").attrib)
    needs = [
        4 + max(*map(len, name.split() or [""]), min(max(map(len, [name[:16], *cells])), _WIDEST_CELL))
        for name, *cells in zip(block.columns, *block.rows, strict=True)
    ]
    for column, need in zip(table.columns, needs, strict=True):
        column.width = Inches(need * min(0.075, _WIDTH / sum(needs)))
    for place, texts in enumerate((block.columns, *block.rows)):
        row = table.add_row()
        row._tr.get_or_add_trPr().extend(
            map(_element, ["cantSplit"] if place else ["cantSplit", "tblHeader"])
        )
        for cell, text, align in zip(row.cells, texts, block.align, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style.style_id
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if align == "r" else None
            paragraph.paragraph_format.keep_with_next = not place or len(block.rows) <= _SHORT
            paragraph.add_run(storable(text))
