"""A result as one HTML file, which holds the console's own views and loads nothing."""

import json
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from .assets import assets
from .policies import report_policy

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.M)
_EXPORT = re.compile(r"^export (?=(?:async function|function|const) (\w+))", re.M)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>giveortake</title>
<style>{style}</style>
<main></main>
<noscript>This report is drawn by its own script. Allow JavaScript to read it.</noscript>
<script type="application/json" id="content">{content}</script>
<script>{views}</script>
<script>{plotting}</script>
</html>
"""


def report_html(content: Mapping[str, Any]) -> str:
    """`content` is what `web/report.js` reads."""
    style, plotting, views = _text("style.css"), _text("plotly.js"), _linked("report.js")
    return _PAGE.format(
        policy=report_policy([views, plotting], style),
        style=style,
        # With no "<", nothing in a name or a label can end the element.
        content=json.dumps(content).replace("<", "\\u003c"),
        views=views,
        plotting=plotting,
    )


def _linked(entry: str) -> str:
    """A module and all that it imports, as one script: a lone file has no address to import from."""
    scripts: dict[str, str] = {}

    def add(name: str) -> None:
        def imported(found: re.Match[str]) -> str:
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), found[2]))
            if other not in scripts:
                add(other)
            return f'const {found[1]} = modules["{other}"];'

        source = _IMPORT.sub(imported, _text(name))
        exports = ", ".join(_EXPORT.findall(source))
        scripts[name] = (
            f'modules["{name}"] = (() => {{\n{_EXPORT.sub("", source)}return {{ {exports} }};\n}})();'
        )

    add(entry)
    return '"use strict";\n{\nconst modules = {};\n' + "\n".join(scripts.values()) + "\n}"


def _text(name: str) -> str:
    return assets()[name].read_text(encoding="utf-8")
