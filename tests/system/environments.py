"""Virtual environments beside the one that runs the tests.

The package is also installed on the latest Python, and MLServer runs on nothing after 3.12. Both are looked
for on PATH, unless the variables LATEST_PYTHON and MLSERVER_PYTHON give their paths.
"""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
LOCK = CHECKOUT / "requirements.lock"
LATEST_PYTHON = os.environ.get("LATEST_PYTHON", "3.15")
MLSERVER_PYTHON = os.environ.get("MLSERVER_PYTHON", "3.12")


def run(*command, cwd=None):
    """What a command that must succeed prints."""
    ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--no-python-downloads", *arguments)


def environment(folder, *requirements, python=sys.executable, locked=True):
    """The interpreter of a new environment in `folder`. With `locked`, versions are those of the lock."""
    uv("venv", "--no-project", "--python", python, folder)
    interpreter = folder / "bin" / "python"
    constraints = ["--constraints", LOCK] if locked else []
    uv("pip", "install", "--python", interpreter, *constraints, *requirements)
    return interpreter


def installed(interpreter):
    """The version of each package from an index, by its name."""
    lines = uv("pip", "freeze", "--python", interpreter).splitlines()
    return dict(line.split("==") for line in lines if "==" in line)
