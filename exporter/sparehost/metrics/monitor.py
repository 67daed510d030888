"""Metrics of the host monitor."""

from collections.abc import Collection
from enum import StrEnum

from prometheus_client import CollectorRegistry, Counter, Gauge


class Method(StrEnum):
    POLLING = "polling"
    NOTIFICATIONS = "notifications"


class Result(StrEnum):
    """What became of a notification."""

    ACCEPTED = "accepted"
    IGNORED = "ignored"
    MALFORMED = "malformed"
    OVERSIZED = "oversized"


class MonitorMetrics:
    def __init__(self, methods: Collection[Method]) -> None:
        """Only the methods that are switched on have series, so that an old timestamp is always bad news."""
        registry = self.registry = CollectorRegistry()
        self._last_success = Gauge(
            "sparehost_monitor_last_success_timestamp_seconds",
            "When the inventory was last read, or the queue for notifications was last seen bound. 0 before that.",
            ["method"],
            registry=registry,
        )
        self._errors = Counter(
            "sparehost_monitor_errors_total",
            "Failed attempts to read the inventory, or to listen to notifications.",
            ["method"],
            registry=registry,
        )
        self._notifications = Counter(
            "sparehost_monitor_notifications_total", "Notifications received from Nova.", ["result"], registry=registry
        )
        for method in methods:
            self._last_success.labels(method)
            self._errors.labels(method)
        for result in Result if Method.NOTIFICATIONS in methods else ():
            self._notifications.labels(result)

    def succeeded(self, method: Method) -> None:
        self._last_success.labels(method).set_to_current_time()

    def failed(self, method: Method) -> None:
        self._errors.labels(method).inc()

    def polled(self, succeeded: bool) -> None:
        (self.succeeded if succeeded else self.failed)(Method.POLLING)

    def received(self, result: Result) -> None:
        self._notifications.labels(result).inc()
