"""What Prometheus can scrape. No label takes its value from a request."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "giveortake_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.rows = Counter("giveortake_predicted_rows", "Rows answered.", ["predictor"], registry=registry)
        self.warnings = Counter(
            "giveortake_warnings", "Warnings in predictions.", ["predictor", "code"], registry=registry
        )
