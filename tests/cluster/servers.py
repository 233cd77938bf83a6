"""A real PostgreSQL and moto's S3 server, on 127.0.0.1."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.cluster.disks import on_small_disk, seen_by
from tests.service import free_port, until

PASSWORD, S3_SECRET = "hush-hush%2Fdatabase", "hush-hush%2Fbucket"
# It will not run as root.
POSTGRES_USER = "nobody" if os.getuid() == 0 else None
# With these, no S3 client looks anywhere else for an account.
NO_OTHER_ACCOUNT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": "127.0.0.1",
}


def postgres_program(name):
    return shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self, small_disk=False):
        self._small_disk = small_disk

    def __enter__(self):
        # Another user cannot enter pytest's folders.
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        self._as = {"cwd": self.folder, "user": POSTGRES_USER}
        (self.folder / "password").write_text(PASSWORD.replace("%2F", "/"))
        if POSTGRES_USER:
            shutil.chown(self.folder, POSTGRES_USER)
        self.disk = self._mount() if self._small_disk else self.folder
        # English order, as most installations have: it ignores case and punctuation.
        flags = "-U tester -A scram-sha-256 --pwfile=password -E UTF8 --locale=C --no-sync"
        flags += " --locale-provider=icu --icu-locale=en" + " --wal-segsize=1" * self._small_disk
        subprocess.run(
            [postgres_program("initdb"), self.disk / "data", *flags.split()],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        if self._small_disk:
            self._mounter.communicate()
        shutil.rmtree(self.folder)

    def _mount(self):
        """The disk is another process's, so that it outlasts a server that stops."""
        (folder := self.folder / "disk").mkdir()
        command = [*on_small_disk(folder, 96), "sh", "-c", "echo mounted && exec cat"]
        self._mounter = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **self._as)
        assert self._mounter.stdout.readline()
        return seen_by(self._mounter, folder)

    def start(self):
        flags = ["-D", self.disk / "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", ""]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([postgres_program("postgres"), *flags], stderr=log, **self._as)
        until(self._answers, 120)

    def crash(self):
        """Stop at once, with no checkpoint."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
        return self.url(name)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


class S3:
    def __enter__(self):
        self.port = free_port()
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(lambda: listens(self.port), 120)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def new_place(self, port=None):
        endpoint = f"http://127.0.0.1:{port or self.port}"
        return f"s3://tester:{S3_SECRET}@b{uuid.uuid4().hex}/some/prefix?endpoint={endpoint}&region=us-east-1"


class Wire:
    """A relay to a port of this machine, which can be cut and mended."""

    def __init__(self, target):
        self.port, self._target = free_port(), target

    def __enter__(self):
        self.mend()
        return self

    def __exit__(self, *_):
        self.cut()

    def mend(self):
        self.process = subprocess.Popen([sys.executable, "-c", _RELAY, str(self.port), str(self._target)])
        until(lambda: listens(self.port))

    def cut(self):
        self.process.kill()
        self.process.wait()


_RELAY = """
import asyncio, contextlib, sys

async def pour(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()

async def relay(reader, writer):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

async def main():
    await (await asyncio.start_server(relay, "127.0.0.1", int(sys.argv[1]))).serve_forever()

asyncio.run(main())
"""
