import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest

from service_core.errors import Problem, Unavailable
from service_core.tables.formats import isolation
from service_core.tables.formats.isolation import isolated
from tests.service import until
from tests.tables.files import FORMATS, overstated

COLUMNAR = ["parquet", "arrow_file", "arrow_stream"]
SOUND = pl.DataFrame({"x": [1.5, None, 3], "word": ["a", "more than twelve bytes", None]})


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("form", COLUMNAR)
def test_a_file_that_aborts_polars_spoils_no_read_beside_it(refusal, form):
    with ThreadPoolExecutor(1) as pool:
        refused = pool.submit(refusal, overstated(form))
        while not refused.done():
            assert isolated(pl.read_parquet, FORMATS["parquet"](SOUND)).equals(SOUND)
    assert refused.result() == (
        "damaged_file: the file is damaged or cut short (it states a size or a place that cannot be right)"
    )


@pytest.mark.parametrize("form", COLUMNAR)
def test_a_file_with_any_byte_changed_is_read_or_refused_by_name(read, form):
    generator, sound = np.random.default_rng(0), FORMATS[form](SOUND)
    for place in generator.integers(len(sound), size=100):
        content = bytearray(sound)
        content[place] ^= int(generator.integers(1, 256))
        with suppress(Problem):
            read(bytes(content))
    assert read(sound).frame.equals(SOUND)


def test_a_frame_that_travels_in_parts_arrives_whole():
    frame = SOUND.sample(600_000, with_replacement=True, seed=0).with_row_index()
    frame = frame.with_columns(kind=pl.col("word").cast(pl.Categorical))
    assert frame.estimated_size() > isolation._PART_BYTES
    found = isolated(pl.read_parquet, FORMATS["parquet"](frame))
    assert found.equals(frame)
    assert found.schema == frame.schema


def test_a_process_is_used_again_until_it_has_been_idle_too_long(monkeypatch):
    child = psutil.Process(isolated(os.getpid))
    with pytest.raises(FileNotFoundError):
        isolated(os.stat, "")
    monkeypatch.setattr(isolation, "_IDLE_SECONDS", 0.01)
    assert isolated(os.getpid) == child.pid != os.getpid()
    until(lambda: not child.is_running())


def test_a_kill_from_outside_is_not_blamed_on_the_file():
    with pytest.raises(Unavailable, match="ended with code -9"):
        isolated(signal.raise_signal, signal.SIGKILL)
    (idle := psutil.Process(isolated(os.getpid))).kill()
    os.waitid(os.P_PID, idle.pid, os.WEXITED | os.WNOWAIT)
    assert isolated(abs, -1) == 1


def test_a_busy_process_ends_with_its_killed_parent(tmp_path):
    work = f"import time; open({str(tmp_path / 'busy')!r}, 'w'); time.sleep(100)"
    program = f"from {isolation.__name__} import isolated; isolated(exec, {work!r})"
    with subprocess.Popen([sys.executable, "-c", program]) as parent:
        until((tmp_path / "busy").exists)
        (child,) = psutil.Process(parent.pid).children()
        parent.kill()
    until(lambda: has_ended(child))
