import json
import os
import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.service import free_port, until
from tests.system.environments import CHECKOUT, run

pytestmark = pytest.mark.system

DEMO = [sys.executable, CHECKOUT / "examples" / "demo.py"]


def test_the_demo_covers_90_percent_serves_its_curl_line_and_ends_at_ctrl_c(tmp_path):
    output = tmp_path / "output"
    environment = os.environ | {"GIVEORTAKE_PORT": str(free_port())}
    with output.open("w") as file:
        demo = psutil.Popen(DEMO, env=environment, stdout=file, stderr=file, process_group=0)
    try:
        until(lambda: "Ctrl-C" in output.read_text() or demo.poll() is not None, seconds=300)
        printed = output.read_text()
        assert demo.poll() is None, printed
        assert float(re.search(r"true price of ([\d.]+)%", printed)[1]) == pytest.approx(90, abs=1.3)
        (result,) = json.loads(run("sh", "-c", re.search(r"^curl .*", printed, re.MULTILINE)[0]))["results"]
        assert result["lower"] < result["prediction"] < result["upper"]
        assert f"{result['upper']:,.0f}" in printed

        family = demo.children(recursive=True)
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(30) == 0
        assert psutil.wait_procs(family, timeout=30)[1] == []
        assert output.read_text() == printed
    finally:
        if demo.poll() is None:
            os.killpg(demo.pid, signal.SIGKILL)


def test_the_demo_says_what_to_do_when_its_port_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = subprocess.run(
            DEMO, env=os.environ | {"GIVEORTAKE_PORT": str(port)}, capture_output=True, text=True, timeout=60
        )
    assert ended.returncode == 1
    assert ended.stderr == (
        f"Cannot listen on port {port}: Address already in use. "
        f"Choose another: GIVEORTAKE_PORT={port + 1} make demo\n"
    )
