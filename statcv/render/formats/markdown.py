"""A summary as Markdown with pipe tables."""

from __future__ import annotations

import re

from statcv.render.content import Content, Table
from statcv.render.wrapping import one_line, pieces

_LONGEST_WORD = 60  # a longer one, such as a formula without spaces, is given places to break

# CommonMark's inline marks, and those that GitHub, Jupyter and Pandoc add to them.
_INLINE_MARK = re.compile(r"[\\`*_\[\]<>|~^$#&{}@]")
# The place for a backslash where a line would otherwise open a list, a rule or a fenced block.
# To Pandoc, "(a)", "a." and "iv)" open lists too, "%" a title, and "Table:" a caption.
_BLOCK_MARK = re.compile(
    r"^((?:\d+|[A-Za-z]|[ivxlcdm]+|[IVXLCDM]+)(?=[.)](?: |$))|[Tt]able(?=:)|(?=[-+:(%]))"
)
# What Pandoc would turn into a dash, an ellipsis or a curly quotation mark.
_SMART_MARK = re.compile(r"""['"]|(?<=-)-|(?<=\.)\.""")


def render(summary: Content) -> str:
    """Return a summary as Markdown."""
    blocks = []
    if summary.title:
        blocks.append(f"### {_escape(summary.title)}")
    blocks.append("\n".join(_fact(label, text) for label, text in summary.facts))
    for table in summary.tables:
        blocks += [_paragraph(table.caption), _grid(table), _paragraph(table.footer)]
    blocks += [f"*Note:* {_escape(note)}" for note in summary.notes]
    if summary.verdict:
        blocks.append(f"**{_escape(summary.verdict)}**")
    return "\n\n".join(filter(None, blocks))


def _escape(text: str) -> str:
    escaped = _INLINE_MARK.sub(r"\\\g<0>", one_line(text))
    return _SMART_MARK.sub(r"\\\g<0>", escaped)


def _cell(text: str) -> str:
    words = one_line(text).split(" ")
    return " ".join("<wbr>".join(map(_escape, pieces(word, _LONGEST_WORD))) for word in words)


def _paragraph(text: str) -> str:
    return _BLOCK_MARK.sub(r"\1\\", _escape(text))


def _fact(label: str, text: str) -> str:
    if label:
        return f"- **{_escape(label)}:** {_escape(text)}"
    return f"- {_paragraph(text)}"


def _grid(table: Table) -> str:
    from tabulate import tabulate

    if not table.columns:
        return ""
    header = [_cell(cell) for cell in table.columns]
    if not table.rows:  # tabulate cannot align a table that has no rows
        return tabulate([], header, "pipe")
    rows = [[_cell(cell) for cell in row] for row in table.rows]
    return tabulate(rows, header, "pipe", colalign=table.sides, disable_numparse=True)
