"""Self-contained HTML pages: one style sheet, inline figures, and escaped text."""

import base64
import io
from typing import TYPE_CHECKING

import jinja2

from .formatting import replace_invalid_characters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAGE_TEMPLATE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ title }}</title>
<style>
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1f2933; background: #fff;
       font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; line-height: 1.25; }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #d9dee4; }
table { border-collapse: collapse; margin: .8rem 0; font-size: .92rem; }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #e4e7eb; text-align: left;
         vertical-align: top; }
th[scope="row"] { white-space: nowrap; }
thead th { position: sticky; top: 0; background: #f0f3f6; }
a { color: #1f5f94; }
code { padding: .1em .3em; border-radius: 3px; background: #f0f3f6; font-size: .9em; }
figure { margin: 1.2rem 0; }
img { max-width: 100%; height: auto; }
figcaption, .muted { color: #5f6b78; }
figcaption { font-size: .92rem; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.pass { color: #17702f; font-weight: 600; }
.fail { color: #b3261e; font-weight: 600; }
.note { padding: .4rem .8rem; border-left: 4px solid #d99a00; background: #fff8e6; }
.info { margin: .3rem 0; padding: 0 .8rem; border-left: 4px solid #d9dee4; font-size: .92rem; }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr));
          gap: 0 2.5rem; }
.panels h3 { margin: 1rem 0 .2rem; }
.panels h3 span, .panels summary { font-size: .88rem; font-weight: 400; }
.panels table { width: 100%; margin: 0; table-layout: fixed; font-size: .85rem; }
.panels th, .panels td { padding: .1rem .3rem; vertical-align: middle; }
.panels col.number { width: 4.6rem; }
.panels col.correlation { width: 5.9rem; }
.panels col.interval { width: 7.4rem; }
.panels.wide { grid-template-columns: minmax(0, 50rem); }
.wide col.bar { width: 28%; }
.wide table { min-width: 42rem; }
.bar { width: 18%; }
.bar span { display: block; height: .7rem; }
.positive { background: #1f77b4; }
.negative { background: #d9622b; }
.axis { position: relative; height: .7rem; border: solid #d9dee4; border-width: 0 1px;
        background: linear-gradient(#9aa5b1, #9aa5b1) center / 1px 100% no-repeat; }
.axis span { position: absolute; top: 50%; height: 2px; transform: translateY(-50%); }
.axis .point { width: 6px; height: 6px; border-radius: 50%;
               transform: translate(-50%, -50%); }
.overflow { overflow-x: auto; }
.scroll { max-height: 34rem; overflow: auto; }
@media print { .scroll { max-height: none; } figure { break-inside: avoid; } }
</style>
</head>
<body>
<h1>{{ title }}</h1>
{% include body %}
</body>
</html>
"""


def render_page(title: str, body_template: str, **context: object) -> str:
    """Return a whole page, headed by ``title``, that refers to no other file.

    ``body_template`` is Jinja2 source. Every value of ``context`` is escaped, and a name that
    the context lacks is an error. The style sheet has the classes ``number``, ``pass``,
    ``fail``, ``muted``, ``note``, ``info``, ``scroll``, ``overflow``, and
    ``panels`` with ``bar`` and ``axis``.
    """
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    body = environment.from_string(body_template)
    page = environment.from_string(_PAGE_TEMPLATE).render({**context, "title": title, "body": body})
    return replace_invalid_characters(page)


def encode_figure(figure: Figure) -> str:
    """Return ``figure`` as a PNG data URI, for the ``src`` of an ``<img>``."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode("ascii")
