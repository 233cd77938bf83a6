"""Each page's `sh` and `python` examples run in order against a service of its own.

A `json` block that directly follows an `sh` block shows part of what that block printed last.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real_tables import real_table
from tests.service import Service

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```json\n(.*?)^```)?", re.M | re.S)
PRELUDE = """set -eo pipefail
curl() { command curl --noproxy '*' --fail-with-body "$@"; echo; }
API=http://127.0.0.1:8000/api/v1
"""
END_OF_BLOCK = "-- end of block --"
# Other values are only examples.
EXACT_KEYS = {"status", "kind", "scope", "assumes", "method", "score", "code", "compiled"}


def assert_shows(shown, printed, key=None):
    if isinstance(shown, dict):
        assert shown.keys() <= printed.keys()
        for name, value in shown.items():
            assert_shows(value, printed[name], name)
    elif isinstance(shown, list) and shown:
        assert_shows(shown[0], printed[0])
    elif key in EXACT_KEYS and not isinstance(shown, float):
        assert shown == printed


def as_script(examples):
    blocks = [
        code if language == "sh" else f"python - <<'PYTHON'\n{code}PYTHON\n" for language, code, _ in examples
    ]
    return PRELUDE + "".join(f"{block}echo '{END_OF_BLOCK}'\n" for block in blocks)


@pytest.mark.system
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, houses):
    houses.write_csv(tmp_path / "houses.csv")
    for name in ("auto", "diamonds", "penguins"):
        real_table(name).write_csv(tmp_path / f"{name}.csv")
    examples = EXAMPLE.findall(page.read_text())
    with Service(tmp_path) as service:
        run = subprocess.run(
            ["bash", "-c", as_script(examples).replace("http://127.0.0.1:8000", service.url)],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-2000:]
    assert '"status":"failed"' not in run.stdout
    for (_, _, shown), printed in zip(examples, run.stdout.split(END_OF_BLOCK), strict=False):
        if shown:
            assert_shows(json.loads(shown), json.loads(printed.strip().splitlines()[-1]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
