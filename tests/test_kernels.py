import importlib.util
import subprocess
import sys

import pytest
from numba.core import config

SOURCE = """
from service_core.kernels import kernel

@kernel
def double(number):
    return 2 * number
"""


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Imports one file anew at each call, as a new process would."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "doubling.py").write_text(SOURCE)

    def imported():
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.double

    monkeypatch.syspath_prepend(tmp_path)
    return imported


def refuse_writes(monkeypatch):
    # Permission bits would not stop a test that runs as root.
    def refuse(*_, **__):
        raise PermissionError

    for writer in ("os.makedirs", "numba.core.caching.IndexDataCacheFile._open_for_write"):
        monkeypatch.setattr(writer, refuse)


def test_a_read_only_install_loads_its_precompiled_kernels(fresh_kernel, monkeypatch):
    fresh_kernel()(1)
    refuse_writes(monkeypatch)
    double = fresh_kernel()
    assert double(2) == 4
    assert double.stats.cache_hits


def test_a_read_only_install_compiles_in_memory(fresh_kernel, monkeypatch, tmp_path):
    refuse_writes(monkeypatch)
    assert fresh_kernel()(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_cache_folder_that_cannot_be_read_is_passed_over(fresh_kernel, tmp_path):
    (tmp_path / "__pycache__").write_text("not a folder")
    assert fresh_kernel()(2) == 4


def test_serving_from_cached_kernels_loads_no_heavy_library():
    script = (
        "import sys, giveortake.main, service_core.models.warmup as warmup; warmup.warm_kernels(); "
        "print(*sys.modules)"
    )
    _, cached = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert not {"scipy.linalg", "sklearn", "polars"} & set(cached.split())
