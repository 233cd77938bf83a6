import io
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from giveortake.cli.calling import READING
from service_core.tables.options import ReadOptions
from tests.client.relay import relay
from tests.service import until

COMMAND = [sys.executable, "-m", "giveortake"]
SLOW = '{"estimator": "random_forest", "params": {"n_estimators": 2000}}'


@pytest.fixture
def start(server, houses, tmp_path):
    houses.write_csv(tmp_path / "houses.csv")
    environment = os.environ | {"GIVEORTAKE_URL": server.url, "GIVEORTAKE_API_KEY": "sesame", "TERM": "xterm"}

    def started(words, *more, stream=subprocess.PIPE):
        # Tests that were started in the background have SIGINT ignored, and would pass that on.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        command = [*COMMAND, *words.split(), *more]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=stream, stderr=stream, text=True
        )
        signal.signal(signal.SIGINT, before)
        return process

    return started


@pytest.fixture
def run(start):
    def ran(*words, code=0):
        out, err = (process := start(*words)).communicate(timeout=120)
        assert (process.returncode, "Traceback" in err, "\x1b" in out + err) == (code, False, False), err
        return err if code in (1, 2, 3) else out

    return ran


def on_a_terminal(start, *words):
    ours, theirs = pty.openpty()
    process, shown = start(*words, stream=theirs), b""
    os.close(theirs)
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


def test_the_readers_flags_are_its_options():
    assert {flag.name for flag in READING} == set(ReadOptions.model_fields)


def test_help_loads_nothing_slow():
    printed = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not {line.split()[-1] for line in printed.stderr.splitlines()} & {
        "pydantic",
        "numpy",
        "httpx",
        "rich",
    }


@pytest.mark.usefixtures("nothing_left")
def test_from_a_file_to_intervals_feedback_and_drift(run, client, houses, tmp_path):
    houses.write_csv(tmp_path / "german.csv", separator=";", decimal_comma=True)
    assert "Published cli, version 1" in run(
        "calibrate german.csv --target price --name cli --model linear --decimal comma --set "
        "calibration_fraction=0.5"
    )
    assert json.loads(run("show cli --json"))["calibration_rows"] == 200
    expected = client.predict("cli", houses, confidence=0.8, keep=["town"])
    assert_frame_equal(
        pl.read_csv(io.StringIO(run("predict cli houses.csv --confidence 0.8 --keep town"))), expected
    )
    assert len(json.loads(run("predict cli houses.csv --json"))["results"]) == 400
    houses.with_columns(pl.col("price") + 500).write_csv(tmp_path / "later.csv")
    assert "drifted" in run("feedback cli later.csv")
    assert "drifted" in run("coverage cli", code=4)
    assert "1, 2" in run("recalibrate cli")
    assert "cli" in run("list")
    run("delete cli")
    assert "unknown_predictor" in run("show cli", code=1)


def test_analyses_print_their_figures(run, houses):
    assert f"{houses['price'].mean():.5g}" in run("bootstrap houses.csv mean(price)")
    lines = run("cross-validate houses.csv --target price --model decision_tree --model linear --folds 3")
    assert "linear" in next(line for line in lines.splitlines() if "best" in line)


def test_mistakes_have_words_and_exit_codes(run, server, homes, tmp_path):
    assert "absent.csv: No such file" in run(f"predict {homes} absent.csv", code=1)
    assert "is not JSON" in run("bootstrap houses.csv --set at=[1", code=2)
    (kept := tmp_path / "kept.csv").write_text("earlier results")
    assert "send 0.9" in run(f"predict {homes} houses.csv --confidence 90 -o kept.csv", code=1)
    assert kept.read_text() == "earlier results"
    with relay(server, "GET") as (closed, _):
        pass
    assert "giveortake serve" in run("list --url", closed, code=3)


def test_a_terminal_gets_a_bar_and_users_text_as_text(start, houses, tmp_path):
    text = "[/b]:cat:\x1b]0;\x9b"
    houses.with_columns(pl.lit(text).alias(text)).write_csv(tmp_path / "odd.csv")
    assert "━" in on_a_terminal(start, "calibrate odd.csv --target price --name odd --model linear")
    for shown in (on_a_terminal(start, "predict odd odd.csv --keep", text), on_a_terminal(start, "show odd")):
        assert r"[/b]:cat:\x1b]0;\x9b" in shown
        assert "\x1b]" not in shown


@pytest.mark.usefixtures("nothing_left")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_job(start, client, number):
    process = start("calibrate houses.csv --target price --name slow --method cv_plus --model", SLOW)
    (job,) = until(lambda: process.poll() or [job for job in client.jobs if not job.ended_at])
    process.send_signal(number)
    _, err = process.communicate(timeout=60)
    assert (process.returncode, client.jobs.get(job.id).status) == (130, "cancelled"), err
