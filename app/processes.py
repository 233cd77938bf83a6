"""Starting and stopping the service's processes: the API, and the worker beside it."""

import asyncio
import gc
import os
import shutil
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from multiprocessing.util import get_temp_dir

import structlog
from starlette.types import ASGIApp

from .settings import Settings

_SUPERVISOR = "GIVEORTAKE_SUPERVISOR_PID"
_DRAIN_SECONDS = 5
# Within the ten seconds that Docker waits.
_WORKER_DRAIN_SECONDS = 8
_RESTART_SECONDS = 1

log = structlog.get_logger()


def run_api(settings: Settings, app: ASGIApp) -> None:
    """Serve until told to stop."""
    import uvicorn

    # While a thread works through a large request, a small one waits this long each time it needs the GIL.
    sys.setswitchinterval(0.0002)
    # A full collection would otherwise walk every imported library, with all requests waiting.
    gc.freeze()
    log.info("starting", host=settings.host, port=settings.port)
    uvicorn.run(
        app,
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )


def prepare_storage(settings: Settings) -> None:
    """Migrate, or raise a `Problem` that tells the operator why this process cannot start."""
    from service_core.jobs.queue import migrate
    from service_core.storage.database import as_refusal
    from service_core.storage.store import Store

    with (
        as_refusal(),
        closing(Store(settings.data_dir, settings.database_url, settings.storage_url)) as store,
    ):
        migrate(store)


def run_worker(settings: Settings) -> None:
    from joblib import cpu_count

    from service_core.jobs.processes import Limits
    from service_core.jobs.worker import drain, working
    from service_core.storage.chores import repeating
    from service_core.storage.store import Store

    from .chores import worker_chores

    signals: list[int] = []
    for request_to_stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request_to_stop, lambda number, _: signals.append(number))
    store = Store(settings.data_dir, settings.database_url, settings.storage_url)
    count = settings.slots or cpu_count()
    limits = Limits(count, settings.job_seconds, settings.job_memory_mb, settings.upstreams())
    supervisor = os.environ.get(_SUPERVISOR)
    with working(store, limits) as slots, repeating(*worker_chores(settings, store)):
        while not signals and supervisor in (None, str(os.getppid())):
            time.sleep(0.1)
        if signals == [signal.SIGTERM]:
            drain(slots, _WORKER_DRAIN_SECONDS)
    # The exit below skips multiprocessing's own removal of the fork server's socket.
    shutil.rmtree(get_temp_dir(), ignore_errors=True)
    # Shards that still run are another worker's now. They die with this process, unseen by its threads.
    os._exit(0)


@asynccontextmanager
async def supervised_worker(settings: Settings) -> AsyncIterator[None]:
    """A worker process that is started again whenever it dies, and ends when this process does."""
    keeper = asyncio.create_task(_keep_worker(settings))
    try:
        yield
    finally:
        keeper.cancel()
        with suppress(asyncio.CancelledError):
            await keeper


async def _keep_worker(settings: Settings) -> None:
    environment = os.environ | settings.as_environment() | {_SUPERVISOR: str(os.getpid())}
    while True:
        # -P keeps the working directory, which may hold any of the user's modules, off the import path.
        command = ("-P", "-m", __package__, "worker")
        worker = await asyncio.create_subprocess_exec(sys.executable, *command, env=environment)
        try:
            log.warning("worker died", exit_code=await worker.wait())
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                worker.terminate()
            await worker.wait()
            raise
        await asyncio.sleep(_RESTART_SECONDS)
