"""Processes of the service that share nothing but two URLs."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from tests.cluster.disks import fill, on_small_disk, seen_by
from tests.cluster.servers import NO_OTHER_ACCOUNT
from tests.service import Service, until

PATIENCE = 300


class Machine(Service):
    """One command in a session of its own; with `small_disk`, its data folder is 32 MB that only it sees."""

    def __init__(self, folder, role, *flags, database="", storage="", small_disk=False):
        urls = {"GIVEORTAKE_DATABASE_URL": database, "GIVEORTAKE_STORAGE_URL": storage}
        super().__init__(folder, *flags, environment=urls | NO_OTHER_ACCOUNT)
        self.role, self.sessions = role, set()
        self.command = [sys.executable, "-P", "-m", "giveortake", role, f"--port={self.port}", *flags]
        if small_disk:
            self.data_dir.mkdir()
            self.command = [*on_small_disk(self.data_dir, 32), *self.command]

    def start(self):
        """Returns at once; see `ready`."""
        with self.log.open("ab") as log:
            self._logged_before = log.tell()
            self.process = subprocess.Popen(
                self.command,
                env=os.environ | self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.sessions.add(self.process.pid)

    def __exit__(self, *_):
        self.kill(self.ever_started())
        self.process.wait()
        self.api.close()

    def ready(self):
        if self.role != "worker":
            return self._answers()
        assert self.process.poll() is None, self.log.read_text()
        return b"worker ready" in self.log.read_bytes()[self._logged_before :]

    def worker(self):
        return psutil.Process(self.process.pid) if self.role == "worker" else super().worker()

    def fits(self):
        with suppress(psutil.NoSuchProcess):
            return super().fits()
        return []

    def ever_started(self):
        """The living processes that descend from any run of this machine, orphans too."""
        found = []
        for process in psutil.process_iter():
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getsid(process.pid) in self.sessions and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def fill_disk(self):
        """Gives the file to delete."""
        return fill(seen_by(self.process, self.data_dir))


def all_ready(*machines):
    for machine in machines:
        until(machine.ready, PATIENCE)


def two_and_two(stack, folder, **options):
    """Two API processes and two workers, all started at once."""
    roles = [("api",), ("api",), ("worker", "--slots=1"), ("worker", "--slots=1")]
    machines = [
        stack.enter_context(Machine(folder / str(number), *role, **options))
        for number, role in enumerate(roles)
    ]
    all_ready(*machines)
    return machines[:2], machines[2:]
