"""What an operator can set. Each field is a flag, and an environment variable `GIVEORTAKE_…`."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from service_core.models.upstream.servers import Upstreams

_PREFIX = "GIVEORTAKE_"
KEY_VARIABLES = ("GIVEORTAKE_API_KEY", "GIVEORTAKE_KEYS_FILE")


def _flag(name: str, meaning: str, **rules: Any) -> Any:
    return typer.Option(f"--{name}", envvar=_PREFIX + name.upper().replace("-", "_"), help=meaning, **rules)


@dataclass(frozen=True)
class Settings:
    host: Annotated[str, _flag("host", "The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, _flag("port", "The port to listen on.", min=0, max=65535)] = 8000
    data_dir: Annotated[Path, _flag("data-dir", "Where everything is stored.", file_okay=False)] = Path(
        "giveortake-data"
    )
    database_url: Annotated[
        str, _flag("database-url", "PostgreSQL, to keep the records in.", show_default=False)
    ] = ""
    storage_url: Annotated[
        str, _flag("storage-url", "A shared folder or s3://BUCKET, to keep files in.", show_default=False)
    ] = ""
    disk_cache_mb: Annotated[int, _flag("disk-cache-mb", "Disk for copies of datasets in S3.", min=1)] = 4096
    api_key: Annotated[str, _flag("api-key", "The key that requests must carry.", show_default=False)] = ""
    keys_file: Annotated[
        Path | None, _flag("keys-file", "Lines of SCOPE KEY, read again when they change.", readable=False)
    ] = None
    allow_no_key: Annotated[
        bool, _flag("allow-no-key", "Listen beyond this machine without a key, open to all who reach it.")
    ] = False
    bundle: Annotated[
        Path | None,
        _flag("bundle", "Serve this file alone, with no database or worker.", exists=True, dir_okay=False),
    ] = None
    predictor: Annotated[
        str, _flag("predictor", "The one that /invocations uses; a bundle's name.", show_default=False)
    ] = ""
    trusted_models: Annotated[
        Path | None,
        _flag("trusted-models", "A folder of models that may be pickles.", exists=True, file_okay=False),
    ] = None
    allow_pickle: Annotated[
        bool, _flag("allow-pickle", "Load uploaded pickles. Whoever can upload can then run any code.")
    ] = False
    upstream: Annotated[
        list[str] | None,
        _flag("upstream", "A model server, by kserve_v2, kserve_v1 or mlflow.", metavar="NAME=PROTOCOL:URL"),
    ] = None
    upstream_key: Annotated[
        list[str] | None, _flag("upstream-key", "A model server's bearer token.", metavar="NAME=KEY")
    ] = None
    upstream_seconds: Annotated[
        float, _flag("upstream-seconds", "How long a model server may take over a batch.", min=0.01)
    ] = 10
    upstream_batch_rows: Annotated[
        int, _flag("upstream-batch-rows", "The most rows in one call to a model server.", min=3)
    ] = 1000
    max_upload_mb: Annotated[int, _flag("max-upload-mb", "The largest file.", min=1)] = 2048
    max_body_mb: Annotated[int, _flag("max-body-mb", "The largest JSON request.", min=1)] = 128
    cache_mb: Annotated[int, _flag("cache-mb", "Memory for loaded predictors.", min=1)] = 1024
    slots: Annotated[
        int, _flag("slots", "How many fits a worker runs at once; 0 is one for each core.", min=0)
    ] = 0
    max_queue: Annotated[int, _flag("max-queue", "The most jobs that wait or run.", min=1)] = 10_000
    job_seconds: Annotated[float, _flag("job-seconds", "How long a job may compute.", min=0.1)] = 3600
    job_memory_mb: Annotated[int, _flag("job-memory-mb", "Memory for each fit's process.", min=256)] = 8192
    job_days: Annotated[
        float, _flag("job-days", "How long ended jobs and their results are kept.", min=1e-6, max=36500)
    ] = 90
    feedback_days: Annotated[
        float,
        _flag("feedback-days", "How long the scores and ids of feedback are kept.", min=1e-6, max=36500),
    ] = 90
    log_level: Annotated[
        Literal["info", "warning", "error"], _flag("log-level", "At info, each request is logged.")
    ] = "info"

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.keys_file)

    def as_environment(self) -> dict[str, str]:
        """The variables that give a worker these settings, less the keys."""
        return {
            _PREFIX + name.upper(): " ".join(value) if isinstance(value, list) else str(value)
            for name, value in vars(self).items()
            if value is not None and _PREFIX + name.upper() not in KEY_VARIABLES
        }

    def upstreams(self) -> Upstreams:
        """Each call gives new ones, with connections of their own."""
        from service_core.models.upstream.servers import parse_upstreams

        return parse_upstreams(
            self.upstream or (), self.upstream_key or (), self.upstream_seconds, self.upstream_batch_rows
        )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
