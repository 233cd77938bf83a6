"""The metrics that are read from the database at each scrape."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from service_core.storage import jobs, workers
from service_core.storage.resources import Status
from service_core.storage.store import Store


@dataclass(frozen=True)
class JobMetrics(Collector):
    store: Store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = jobs.count_by_status(self.store)
        by_status = GaugeMetricFamily("giveortake_jobs", "Jobs on record.", labels=["status"])
        for status in get_args(Status):
            by_status.add_metric([status], counts.get(status, 0))
        yield by_status
        alive = workers.count_alive(self.store)
        yield GaugeMetricFamily("giveortake_workers", "Workers with a fresh heartbeat.", alive)
