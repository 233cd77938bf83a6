"""The metrics that are read from the database at each scrape, so that every process agrees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from service_core.storage import jobs, watches, workers
from service_core.storage.database import OUTAGES
from service_core.storage.resources import Status
from service_core.storage.store import Store

_COUNTERS = {
    "feedback_rows": "Rows of feedback accepted.",
    "feedback_covered_rows": "Those whose interval or set held the true value.",
}
_GAUGES = {
    "confidence": "The confidence at which these figures are counted.",
    "coverage": "The share of all feedback that was covered.",
    "recent_coverage": "The share of the last 1,000 rows that was covered.",
    "recent_size": "The mean width, or number of labels, over the last 1,000 rows.",
    "drifted": "1 while answers carry the drift warning.",
    "current": "1 for the version that answers when none is pinned.",
}


@dataclass(frozen=True)
class StoredMetrics(Collector):
    store: Store

    def collect(self) -> list[Metric]:
        """In an outage the figures are left out, since zeros would be taken for facts."""
        try:
            found = [*_of_jobs(self.store), *_of_feedback(self.store)]
        except OUTAGES:
            found = []
        meaning = "1 if the database answered this scrape."
        return [GaugeMetricFamily("giveortake_database_up", meaning, int(bool(found))), *found]


def _of_jobs(store: Store) -> Iterator[Metric]:
    counts = jobs.count_by_status(store)
    by_status = GaugeMetricFamily("giveortake_jobs", "Jobs on record.", labels=["status"])
    for status in get_args(Status):
        by_status.add_metric([status], counts.get(status, 0))
    yield by_status
    alive = len(workers.alive(store))
    yield GaugeMetricFamily("giveortake_workers", "Workers with a fresh heartbeat.", alive)


def _of_feedback(store: Store) -> Iterator[Metric]:
    families = {
        name: family(f"giveortake_{name}", meaning, labels=["predictor", "version"])
        for family, meanings in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES))
        for name, meaning in meanings.items()
    }
    for record, watch in watches.every(store):
        rows, covered, _ = watch.ledger.overall[watch.level]
        recent_rows, recent_covered, recent_sizes = watch.ledger.recent[watch.level]
        values = {
            "feedback_rows": rows,
            "feedback_covered_rows": covered,
            "confidence": watch.confidence,
            "coverage": covered / rows,
            "recent_coverage": recent_covered / recent_rows,
            "recent_size": recent_sizes / recent_rows,
            "drifted": bool(watch.drift),
            "current": record.version == record.current,
        }
        for name, value in values.items():
            families[name].add_metric([record.name, str(record.version)], float(value))
    yield from families.values()
