"""A report as one self-contained HTML page."""

from __future__ import annotations

import base64

from statcv.render.content import Table
from statcv.render.document import Document, Figure
from statcv.render.images import image

_FITS_A_PHONE = 50  # characters; a wider table is shown there as one card for each row
_LONG_CELL = 32
_LEAST_OF_LONG_CELL = 14
_TEMPLATE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{{ document.title }}</title>
<style>
body { max-width: 46em; margin: 0 auto; padding: 1.5em 1em 3em; color: #1a1a1a; background: #fff;
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; print-color-adjust: exact; }
h1, h2, h3 { line-height: 1.25; break-after: avoid; }
h1 { font-size: 1.7em; margin: 0 0 .2em; }
h2 { font-size: 1.4em; margin: 2em 0 .5em; padding-bottom: .2em; color: #0b5394; border-bottom: 2px solid; }
h3 { font-size: 1.15em; margin: 1.8em 0 .4em; }
p { margin: .6em 0; }
.answer, .warning { padding: .6em .9em; border-left: 4px solid; break-inside: avoid; }
.answer { border-color: #0b5394; background: #eef3f9; font-size: 1.1em; }
.warning { border-color: #d55e00; background: #fdf1e7; }
.aside, figcaption { color: #555; font-size: .9em; }
h1 + .aside { margin-top: 0; }
.numbers { display: flex; gap: .7em; margin: .9em 0; break-inside: avoid; }
.numbers p { flex: 1; margin: 0; padding: .6em .9em; border: 1px solid #ccc; border-radius: 6px;
  color: #555; line-height: 1.3; }
.numbers b { display: block; font-size: 1.9em; }
.numbers p:first-child b { color: #0b5394; }
figure { margin: 1.2em 0; break-inside: avoid; }
figure img { display: block; max-width: 100%; margin-bottom: .3em; }
.table { overflow-x: auto; margin: .8em 0; }
table { border-collapse: collapse; border: solid #555; border-width: 1px 0; font-size: .92em;
  font-variant-numeric: tabular-nums; }
th, td { padding: .3em .6em; text-align: right; vertical-align: top; overflow-wrap: normal; }
th { border-bottom: 1px solid #555; vertical-align: bottom; }
tr { break-inside: avoid; }
tbody tr:nth-child(even) { background: #f4f4f4; }
.l { text-align: left; }
td.long { min-width: 9em; overflow-wrap: anywhere; }
.wide table { font-size: .78em; }
pre { padding: .7em 1em; background: #f4f4f4; font-size: .85em; white-space: pre-wrap; }
@media screen and (min-width: 40em) { figure img { zoom: 1.15; } }
@media screen and (max-width: 35em) {
  body { padding: 1em .8em; font-size: 15px; line-height: 1.4; }
  h1 { font-size: 1.45em; }
  .numbers { font-size: .85em; }
  table { font-size: .82em; }
  th, td { padding: .3em .4em; }
  td.long { min-width: 7em; }
  .cards table, .cards tbody, .cards tr { display: block; font-size: 13px; }
  .cards thead { display: none; }
  .cards tr { padding: .3em 0; }
  .cards td { display: flex; justify-content: space-between; gap: 1em; padding: .1em .4em; text-align: right;
    overflow-wrap: anywhere; }
  .cards td::before { content: attr(data-column); max-width: 50%; flex: none; color: #555; text-align: left; }
  .cards td:first-child { font-weight: bold; }
  .cards td:empty { display: none; }
}
@page { margin: 18mm; }
@media print {
  body { max-width: none; padding: 0; font-size: 10pt; }
  figure img { max-height: 22cm; zoom: .85; }
  .table { overflow: visible; }
  td.long { min-width: 6em; }
  .table.short { break-inside: avoid; }
  h3 + p { break-after: avoid; }
}
</style>
</head>
<body>
<main>
<h1>{{ document.title }}</h1>
{% for kind, block in blocks %}
{% if kind == "Heading" %}
<h{{ block.level }}>{{ block.text }}</h{{ block.level }}>
{% elif kind == "Paragraph" and block.look == "code" %}
<pre><code>{{ block.text }}</code></pre>
{% elif kind == "Paragraph" %}
<p class="{{ block.look }}">{% if block.lead %}<strong>{{ block.lead }}</strong> {% endif %}
{{- block.text }}</p>
{% elif kind == "KeyFigures" %}
<div class="numbers">
{% for number, words in block.items %}
<p><b>{{ number }}</b> {{ words }}</p>
{% endfor %}
</div>
{% elif kind == "Figure" %}
<figure>
<img alt="{{ block.caption }}" src="data:image/svg+xml;base64,{{ encoded(block) }}">
<figcaption>{{ block.caption }}</figcaption>
</figure>
{% else %}
{% if block.caption %}
<p>{{ block.caption }}</p>
{% endif %}
{% if block.columns %}
{% set classes = looks(block) %}
<div class="table{{ classes }}" tabindex="0"><table>
<thead><tr>
{%- for cell in block.columns %}<th scope="col" class="{{ block.align[loop.index0] }}">{{ cell }}</th>
{%- endfor %}</tr></thead>
<tbody>
{% for row in block.rows %}
<tr>
{%- for cell in row %}<td class="{{ block.align[loop.index0] }}{{ " long" if is_long(cell) }}"
{%- if "cards" in classes %} data-column="{{ block.columns[loop.index0] }}"{% endif %}>
{{- cell }}</td>
{%- endfor %}</tr>
{% endfor %}
</tbody>
</table></div>
{% endif %}
{% if block.footer %}
<p class="aside">{{ block.footer }}</p>
{% endif %}
{% endif %}
{% endfor %}
</main>
</body>
</html>
"""


def render(document: Document) -> bytes:
    """Return the page, which has no script and makes no network request."""
    from jinja2 import Environment, StrictUndefined

    template = Environment(
        autoescape=True, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
    ).from_string(_TEMPLATE)
    blocks = [(type(block).__name__, block) for block in document.blocks]
    page = template.render(document=document, blocks=blocks, encoded=_encoded, looks=_looks, is_long=_is_long)
    return page.encode(errors="backslashreplace")


def _looks(table: Table) -> str:
    """Return a table's CSS classes. A short one stays on one printed page, and a wide one gets small type."""
    classes = ""
    if len(table.rows) <= 16:
        classes += " short"
    if sum(table.longest_words) + 2 * len(table.columns) > 60:
        classes += " wide"
    if _narrowest(table) > _FITS_A_PHONE:
        classes += " cards"
    return classes


def _is_long(cell: str) -> bool:
    """Whether a cell may be broken anywhere, and not only between its words."""
    return len(cell) > _LONG_CELL


def _narrowest(table: Table) -> int:
    """Return about how many characters wide a table is, with every cell wrapped as far as it can be."""
    width = 0
    for column in zip(table.columns, *table.rows, strict=True):
        words = [word for cell in column if not _is_long(cell) for word in cell.split()]
        least = _LEAST_OF_LONG_CELL if any(map(_is_long, column)) else 0
        width += max(least, *map(len, [*words, *column[0].split(), ""])) + 2
    return width


def _encoded(figure: Figure) -> str:
    return base64.b64encode(image(figure.draw, "svg")).decode()
