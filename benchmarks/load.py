"""Load on one address of this machine, from `wrk` in a process of its own."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


@dataclass(frozen=True)
class Load:
    per_second: float
    median_ms: float
    p99_ms: float


def load(url, body, *, key="", connections=8, seconds=5):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "request.lua")
        script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(body)}]==]')
        headers = ["-H", "Content-Type: application/json", "-H", f"Authorization: Bearer {key}"]
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--latency",
            "-s",
            script,
            *headers,
            url,
        ]
        output = subprocess.check_output(command, text=True)
    assert not re.search("Non-2xx|Socket errors", output), output

    def latency(percent):
        value, unit = re.search(rf"{percent}%\s+([\d.]+)(\w+)", output).groups()
        return float(value) * _MILLISECONDS[unit]

    return Load(float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1]), latency(50), latency(99))
