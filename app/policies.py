"""Content security policies. Each names all that a page may run or load, and allows nothing else."""

import base64
import hashlib
import re
from functools import cache

from .assets import assets

_NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'"
_MAP_STYLE = re.compile(rb"textContent=`(\.maplibregl-[^`]*)`")


def page_policy(*, charts: bool) -> str:
    styles = f"'self' {_chart_styles()}" if charts else "'self'"
    return (
        f"{_NOTHING}; script-src 'self'; style-src {styles}; img-src 'self' data:; connect-src 'self'; "
        "frame-ancestors 'none'"
    )


def report_policy(scripts: list[str], style: str) -> str:
    """Just these inline texts."""
    hashes = " ".join(_hash(script.encode()) for script in scripts)
    return f"{_NOTHING}; script-src {hashes}; style-src {_hash(style.encode())} {_chart_styles()}"


@cache
def _chart_styles() -> str:
    """Plotly makes two style elements as it loads: an empty one that it adds rules to, and one for maps."""
    return " ".join(map(_hash, [b"", *_MAP_STYLE.findall(assets()["plotly.js"].read_bytes())]))


def _hash(text: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text).digest()).decode()}'"
