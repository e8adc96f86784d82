"""One self-contained HTML page, from plain text, tables and images."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace

from statcv.render.summary import Summary

_TEMPLATE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{{ page.title }}</title>
<style>
body { max-width: 54em; margin: 0 auto; padding: 1.5em 1em 3em; color: #1a1a1a; background: #fff;
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.6em; line-height: 1.25; margin: 0 0 .6em; }
h2 { font-size: 1.2em; margin: 1.8em 0 .5em; padding-bottom: .2em; border-bottom: 1px solid #ccc;
  break-after: avoid; }
.verdict { padding: .7em 1em; border-left: 4px solid #0b5394; background: #eef3f9; font-size: 1.1em; }
.statcv-title, .statcv-verdict { display: none; }
li { margin: .3em 0; }
figure { margin: 1.5em 0; break-inside: avoid; }
figure img { display: block; max-width: 100%; }
figcaption { color: #555; font-size: .9em; }
pre { padding: .7em 1em; background: #f4f4f4; font-size: .85em; white-space: pre-wrap; }
@media (max-width: 35em) { body { font-size: 15px; } .statcv-table { font-size: .8em; } }
@media print { body { padding: 0; font-size: 10pt; } }
</style>
</head>
<body>
<main>
<h1>{{ page.title }}</h1>
<p class="verdict">{{ page.summary.verdict }}</p>
<h2>Results</h2>
{{ tables | safe }}
{% if page.summary.notes %}
<h2>Notes</h2>
<ul>
{% for note in page.summary.notes %}
<li>{{ note }}</li>
{% endfor %}
</ul>
{% endif %}
<h2>Plots</h2>
{% for caption, image in figures %}
<figure>
<img alt="{{ caption }}" src="data:image/svg+xml;base64,{{ image }}">
<figcaption>{{ caption }}</figcaption>
</figure>
{% endfor %}
<h2>Methods</h2>
<p id="methods">{{ page.methods }}</p>
<h2>How to reproduce this</h2>
{% for prose, code in page.steps %}
<p>{{ prose }}</p>
{% if code %}
<pre><code>{{ code }}</code></pre>
{% endif %}
{% endfor %}
</main>
</body>
</html>
"""


@dataclass(frozen=True)
class Page:
    """A report page. ``figures`` pair captions with SVG images, and ``steps`` pair sentences with code."""

    title: str
    summary: Summary
    figures: Sequence[tuple[str, bytes]]
    methods: str
    steps: Sequence[tuple[str, str]]

    def as_html(self) -> str:
        from jinja2 import Environment, StrictUndefined

        template = Environment(
            autoescape=True, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
        ).from_string(_TEMPLATE)
        return template.render(
            page=self,
            tables=replace(self.summary, title="", notes=(), verdict="").as_html(),
            figures=[(caption, base64.b64encode(image).decode()) for caption, image in self.figures],
        )
