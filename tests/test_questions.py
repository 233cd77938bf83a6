"""Every request in docs/questions.md, sent in order to a real server, has the fields that its row names."""

import json
import re
from pathlib import Path
from string import Template

import pandas as pd
import skops.io
from sklearn.linear_model import LinearRegression

from tests.real_tables import real_table
from tests.service import Service, codes, ok

DOCS = Path(__file__).parent.parent / "docs"
SECTIONS = (DOCS / "questions.md").read_text().split("\n## ")[1:]
ROWS = [
    re.findall(r"^\| (.*\?) \| (.*) \| (.*) \| \[.*\]\((.*)\) \|$", section, re.M) for section in SECTIONS
]


def spans(text, names):
    return [Template(span).substitute(names) for span in re.findall(r"`([^`]+)`", text)]


def send(service, parts, files):
    """A route starts a request afresh, and what follows it is a file's name or fields of the body."""
    for part in parts:
        if re.match("(GET|POST|PUT) /", part):
            (method, path), fields, content = part.split(), {}, None
        elif part in files:
            content = files[part]
        else:
            fields |= json.loads(f"{{{part}}}")
    is_job = path in ("/bootstraps", "/calibrations", "/cross-validations", "/models", "/scorings")
    answer = ok(
        service.api.request(method, path + "?wait=280" * is_job, content=content, json=fields or None)
    )
    assert not is_job or answer["status"] == "succeeded", answer
    return answer["result"] if is_job else answer


def field(answer, path):
    for step in re.findall(r"\w+", path):
        answer = answer[int(step) if step.isdigit() else step]
    return answer


def own_model():
    """Fitted to made-up rows, so that none of the table's has trained it."""
    cars = pd.DataFrame({"horsepower": [60, 100, 200], "weight": [2000, 3100, 4500]})
    return skops.io.dumps(LinearRegression().fit(cars, [32, 22, 12]))


def test_each_request_gives_the_fields_that_its_row_names(tmp_path):
    files = {"auto.csv": real_table("auto").write_csv(), "model.skops": own_model()}
    with Service(tmp_path) as service:
        names = {"PENGUINS": service.upload(real_table("penguins"))}
        for section, rows in zip(SECTIONS, ROWS, strict=True):
            for question, request, read, _ in rows:
                answer = send(service, spans(section.split("\n|")[0] + request, names), files)
                for path, link, word in re.findall(r"`([^`]+)`(?:( has |, below )`([^`]+)`)?", read):
                    assert field(answer, path) not in (None, [], {}), (question, path)
                    if link == " has ":
                        assert word in codes(answer), question
                    elif link:
                        names[word.removeprefix("$")] = field(answer, path)


def test_no_row_is_passed_over_and_each_links_to_a_heading():
    for section, rows in zip(SECTIONS, ROWS, strict=True):
        assert len(rows) == section.count("\n|") - 2
        for *_, link in rows:
            page, _, anchor = link.partition("#")
            headings = re.findall(r"^#+ (.*)", (DOCS / page).read_text(), re.M)
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], link
