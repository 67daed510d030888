"""Metrics of what sparehost does to a cloud."""

from prometheus_client import CollectorRegistry, Counter

from sparehost.report.evacuation import VMOutcome


class MoveMetrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        self._migrations = Counter(
            "sparehost_migrations_total", "Migrations of drains that have ended.", ["result"], registry=registry
        )
        self._evacuated = Counter(
            "sparehost_evacuated_vms_total", "VMs of evacuations through the API.", ["outcome"], registry=registry
        )
        for result in ("succeeded", "failed"):
            self._migrations.labels(result)
        for outcome in VMOutcome:
            if outcome is not VMOutcome.WAITING:
                self._evacuated.labels(outcome)

    def migrated(self, *, succeeded: bool) -> None:
        self._migrations.labels("succeeded" if succeeded else "failed").inc()

    def evacuated(self, outcome: VMOutcome) -> None:
        self._evacuated.labels(outcome).inc()
