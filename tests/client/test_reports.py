"""HTML reports from the client and the command line."""

import json
import re
import subprocess
import sys

import pytest

from giveortake.client import ServiceError


def content(file):
    return json.loads(re.search(r'id="content">(.*?)</script>', file.read_text())[1])


def test_a_result_a_job_and_a_name_each_give_their_report(client, frame, tmp_path):
    file, mean = tmp_path / "report.html", client.bootstrap(frame, "mean(price)")
    for subject in (mean, mean.job):
        client.report(subject, file, title="Mean & more")
        assert content(file)["title"] == "Mean & more"
        assert content(file)["result"]["estimates"] == mean.as_json()["estimates"]
    first, _ = (client.calibrate(frame, "price", name="job_1", model="linear") for _ in range(2))
    for subject, version in ((first, 1), ("job_1", 2)):
        client.report(subject, file)
        assert content(file)["result"]["version"] == version
    client.predictors.delete("job_1")


@pytest.mark.parametrize(
    ("subject", "code"), [("nobody", "unknown_predictor"), (f"job_{'0' * 23}", "invalid_request")]
)
def test_a_refusal_leaves_the_file_as_it_was(client, tmp_path, subject, code):
    (file := tmp_path / "report.html").write_text("earlier")
    with pytest.raises(ServiceError) as refusal:
        client.report(subject, file, version=1)
    assert (refusal.value.code, file.read_text(), list(tmp_path.iterdir())) == (code, "earlier", [file])


def test_the_command_names_the_file_after_the_predictor(server, homes, tmp_path):
    command = [sys.executable, "-m", "giveortake", "report", homes, f"--url={server.url}", "--api-key=sesame"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "Wrote homes.html.\n"
    assert content(tmp_path / "homes.html")["result"]["name"] == homes
