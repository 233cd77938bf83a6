"""Jobs that look small have queues of their own, so that no number of long ones can stand before them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lane:
    jobs: str
    shards: str


QUICK = Lane("quick jobs", "quick shards")
LONG = Lane("jobs", "shards")
QUEUES = (QUICK.jobs, QUICK.shards, LONG.jobs, LONG.shards)


def priority_of(size: int) -> int:
    """Jobs of about one size keep their order of arrival."""
    return len(str(size))


def lane_of(priority: int, shards: int) -> Lane:
    # Slow shards would take the spare slots beside their own siblings, only to be turned out again.
    return QUICK if priority < priority_of(10**5 if shards else 10**7) else LONG
