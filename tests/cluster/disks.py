"""Disks small enough to fill: memory, mounted where only one process and its children see it."""

import subprocess
from functools import cache
from pathlib import Path


def on_small_disk(folder, megabytes):
    """What to put before a command."""
    mount = f'mount -t tmpfs -o size={megabytes}m disk "$0" && exec "$@"'
    return ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, str(folder)]


@cache
def can_make_disks(user=None):
    try:
        command = [*on_small_disk("/mnt", 1), "true"]
        return subprocess.run(command, capture_output=True, user=user, cwd="/").returncode == 0
    except FileNotFoundError:
        return False


def seen_by(process, folder):
    return Path(f"/proc/{process.pid}/root{folder}")


def fill(folder, user=None):
    """Gives the file to delete. Only the user who mounted the disk can write to it."""
    command = ["dd", "if=/dev/zero", f"of={(ballast := folder / 'ballast')}", "bs=64k", "count=2048"]
    subprocess.run(command, capture_output=True, user=user, cwd="/")
    assert ballast.exists()
    return ballast
